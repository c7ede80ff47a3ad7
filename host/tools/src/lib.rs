//! The features that run on the host, which `registry` lists. The supervisor checks policy before each call of
//! their tools, and signs its receipt after.
#![forbid(unsafe_code)]

mod admin;
pub mod dates;
pub mod devices;
pub mod feature;
pub mod grants;
pub mod hardware;
mod history;
pub mod homeassistant;
mod instructions;
pub mod mcp;
mod membership;
pub mod memory;
pub mod mqtt;
pub mod pasted;
pub mod payload;
mod people;
mod refused;
mod registry;
pub mod reminders;
pub mod schedule;
pub mod skills;
pub mod sop;
pub mod sources;
mod spec;
pub mod tasks;
pub mod web;

pub use refused::Refused;
pub use registry::Features;
pub use web::SearchConfig;
