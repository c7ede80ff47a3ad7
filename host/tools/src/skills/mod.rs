//! Skills: folders of instructions and scripts in the Agent Skills format, which an agent loads on demand.

mod bundle;
mod install;
mod load;
mod manifest;
mod shelf;

use std::sync::Arc;

use rockpool_supervisor::{Home, HostTool};

pub use bundle::Bundle;
pub use manifest::Manifest;
pub use shelf::Shelf;

pub fn tools(home: &Home) -> [Arc<dyn HostTool>; 2] {
    [Arc::new(load::Load::new(home)), Arc::new(install::Install::default())]
}
