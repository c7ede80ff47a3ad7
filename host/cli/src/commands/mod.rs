//! The commands that look at or change an install. They work whether or not the daemon runs.

pub mod acp;
pub mod approvals;
pub mod checkpoint;
pub mod config;
pub mod dashboard;
pub mod device;
pub mod doctor;
pub mod estop;
pub mod group;
pub mod hardware;
pub mod image;
pub mod import;
pub mod logs;
pub mod manual;
pub mod memory;
pub mod onboard;
pub mod outbox;
pub mod person;
pub mod policy;
pub mod receipts;
pub mod reminder;
pub mod secret;
pub mod service;
pub mod skill;
pub mod sop;
pub mod status;
pub mod task;
pub mod token;
pub mod totp;
pub mod usage;
#[cfg(feature = "whatsapp")]
pub mod whatsapp;
pub mod why;

/// How the records name whoever uses a command.
const BY: &str = "command line";
