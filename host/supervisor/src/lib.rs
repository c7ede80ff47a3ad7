//! The core: it stores what people write, has it answered in a sandbox, and sends the answer.
//!
//! A message's way runs forward through `intake` (stored), `scheduler` (noticed and queued), `run` (handed to the
//! agent, in a `sandbox`), `actions` (what the agent asks for) and `delivery` (the reply goes out). `jobs` starts the
//! runs that no chat's conversation holds, and `failure` decides what a failed try leaves.
#![forbid(unsafe_code)]

mod actions;
pub mod checkpoints;
mod delivery;
mod disk;
pub mod editors;
pub mod estop;
pub mod expiry;
mod exposure;
mod failure;
pub mod forget;
mod hearing;
mod host;
pub mod injection;
pub mod instructions;
mod intake;
pub mod jobs;
mod leak;
mod media;
mod mentions;
mod notice;
pub mod older_database;
pub mod pairing;
mod paste;
pub mod people;
pub mod policy;
mod private;
pub mod retention;
mod run;
pub mod runners;
mod sandbox;
mod scheduler;
mod settings;
pub mod store;
mod supervisor;
mod totp;
mod traces;
mod types;
mod undo;

pub use actions::{
    AskChoice, Bearing, Found, HostTool, React, RunContext, SendFile, SendMessage, SendVoice, Toolbox,
    approvals, is_button_data,
};
pub use host::{ConfigEditor, ProcedureDesk, ReminderCommand, ReminderDesk, TakePrivate, Voice};
pub use intake::{Adapter, DAMAGE_MARK, Inbox, is_command, is_command_name, menu};
pub use leak::LeakCheck;
pub use media::{ChatFile, MediaConfig, uploads};
use rockpool_ipc::lock;
pub use rockpool_proxy::{certificate_trouble, request_failed};
pub use settings::{ChannelSettings, ConfigChange, GroupConfig, LimitsConfig, Location, Settings, Trigger};
pub use store::{Store, receipts};
pub use supervisor::{Parts, Supervisor};
pub use totp::Totp;
pub use traces::Traces;
pub use types::*;
