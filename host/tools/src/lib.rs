//! Tools that run on the host. The supervisor checks policy before each call and signs its receipt after.
#![forbid(unsafe_code)]

pub mod admin;
pub mod hardware;
pub mod mcp;
pub mod memory;
pub mod mqtt;
pub mod pasted;
pub mod payload;
pub mod schedule;
pub mod skills;
pub mod sop;
mod spec;
pub mod tasks;
pub mod web;

pub use web::SearchConfig;
