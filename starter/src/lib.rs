//! The built-in starter model: a small model on the CPU, for trying Rockpool without a key.
//!
//! In the daemon, `provider` turns a request into a job (`request`) and hands it to a child process. There,
//! `child` passes it to `answer`, which asks `route` whether it needs a tool and runs `prompt`s through `engine`
//! and `model`.

mod answer;
mod child;
mod coaching;
mod download;
mod engine;
mod markup;
mod memory;
mod model;
mod prompt;
mod provider;
mod request;
mod route;
mod wire;

pub use child::serve;
pub use download::download;
pub use memory::check_memory;
pub use provider::provider;
