//! The store, cursors, turns and outbox.
//!
//! A message's way runs forward through `inbox` (stored), `poll` (noticed), `worker` (queued), `attempt`
//! (handed to the agent) and `sender` (the reply goes out). `failure` decides what a failed attempt leaves.
#![forbid(unsafe_code)]

mod attempt;
mod channel;
mod failure;
mod home;
mod host;
mod ids;
mod inbox;
mod live;
mod mailboxes;
mod notice;
mod poll;
mod send_message;
mod sender;
mod settings;
mod slots;
pub mod store;
mod tool;
mod trigger;
mod worker;

pub use channel::*;
pub use home::Home;
pub use host::{Parts, Supervisor};
pub use ids::{ChatId, GroupId};
pub use inbox::Inbox;
pub use settings::{ChannelSettings, GroupConfig, LimitsConfig, Settings, Trigger};
pub use store::Store;
pub use tool::{Caller, HostTool};

/// Locks a mutex. None of ours guards data that a panic could leave half-changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// An unguessable id of letters and digits.
fn random_id() -> anyhow::Result<String> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("the system gave no randomness: {error}"))?;
    Ok(hex::encode(bytes))
}
