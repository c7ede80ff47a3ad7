//! Each limit of docs/limits.md that no other test goes past.

mod core_calls;
mod core_chats;
mod core_config;
mod page;
