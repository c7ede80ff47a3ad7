//! A personal AI assistant for group chats, with a sandbox for each group.
fn main() {}
