//! Each limit of docs/limits.md that no other test goes past.

mod commands;
mod core_calls;
mod core_chats;
mod core_config;
pub mod edge;
mod gateway;
mod mcp;
mod memory;
mod outside;
mod page;
mod procedures;
mod skills;
mod tasks;
