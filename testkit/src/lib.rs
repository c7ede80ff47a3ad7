//! Stand-in servers and a throwaway install, for tests and benchmarks.
//!
//! Everything here blocks, so a test is a plain `#[test]` that reads as a story:
//!
//! ```no_run
//! use rockpool_testkit::{FAMILY, Reply, Settings, World, says};
//!
//! let mut world = World::new("target/debug/rockpool", Settings::default());
//! world.start();
//! world.model.will([Reply::shell("cat dinner.txt"), Reply::text("Seven.")]);
//!
//! world.telegram.post(says(FAMILY, "@rocky_bot when is dinner?"));
//!
//! assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Seven."]);
//! ```
//!
//! Each `wait_for_…` returns as soon as it can, and panics after [`PATIENCE`]. To show that something
//! did *not* happen, call [`World::settle`] first. A failing test prints the daemon's log.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how test code fails")]

mod board;
mod crowd;
pub mod discord;
pub mod email;
pub mod history;
mod home_assistant;
mod install;
pub mod irc;
pub mod matrix;
mod model;
mod reminders;
mod server;
pub mod slack;
mod telegram;
mod tls_front;
mod transcriber;
pub mod voice;
pub mod webhook;
pub mod whatsapp_cloud;
mod world;

use std::time::{Duration, Instant};

pub use board::Board;
pub use crowd::{Crowd, past};
pub use home_assistant::HomeAssistant;
pub use install::{Install, Output};
pub use model::{API_KEY, Block, Dialect, Gate, Model, Reply, Request, SIGNATURE, ToolUse, Turn};
pub use reminders::add_reminders;
pub use server::Server;
pub use telegram::{
    BOT_ID, BOT_NAME, BOT_TOKEN, Call, FAMILY, Fault, GUEST, OWNER, PIXEL, Post, Sent, Telegram, Upload, says,
};
pub use tls_front::TlsFront;
pub use transcriber::{Heard, Transcriber};
pub use world::{Settings, World};

/// Long enough for a busy machine and a cold container. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls for something that sends no signal, such as a file appearing.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
