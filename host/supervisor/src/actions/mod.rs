//! What a run does outside its own thoughts. Every action goes one way: [`RunContext::authorize`] applies policy,
//! asks if need be and gives a [`Permit`]; the work takes that; and finishing it signs the receipt.

pub mod approvals;
mod ask_choice;
mod authorize;
mod checkpoint;
mod context;
mod doubts;
mod download;
mod egress;
mod exposed;
mod on_demand;
mod people;
mod questions;
mod react;
mod record;
mod requests;
mod send_file;
mod send_message;
mod send_voice;
mod told;
mod tool;

use std::sync::Arc;

pub use ask_choice::{AskChoice, is_button_data};
pub(crate) use ask_choice::{FIRST_OPTION, chosen_by};
pub(crate) use authorize::{Action, Permit};
pub use context::RunContext;
pub(crate) use context::{MAX_TEXT_BYTES, OpenRun};
pub(crate) use on_demand::stand_ins;
pub use react::React;
pub use record::Called;
pub(crate) use record::ToolCall;
pub use send_file::SendFile;
pub use send_message::SendMessage;
pub use send_voice::SendVoice;
pub(crate) use told::CHOSE;
pub use tool::{Bearing, Found, HostTool, Toolbox};

use crate::host::Host;
use crate::sandbox::Pool;

/// All that it takes to carry out a run.
#[derive(Clone)]
pub(crate) struct Core {
    pub host: Arc<Host>,
    pub pool: Arc<Pool>,
    pub tools: Toolbox,
}
