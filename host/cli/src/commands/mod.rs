//! The commands that look at or change an install. They work whether or not the daemon runs.

pub mod acp;
pub mod approvals;
pub mod backup;
pub mod config;
pub mod dashboard;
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
pub mod pair;
pub mod policy;
pub mod receipts;
pub mod restore;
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

use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::args::Format;
use crate::install::Install;
use crate::screen::plain;

impl Format {
    /// Prints `value` as JSON, or as the lines that `describe` makes of it.
    pub fn print<T: Serialize>(self, value: &T, describe: impl FnOnce(&T) -> Vec<String>) -> Result<()> {
        let lines = if self.json { vec![serde_json::to_string_pretty(value)?] } else { describe(value) };
        print_lines(&lines)
    }

    /// Prints `rows` as JSON, or a line for each, or else says `nothing`.
    pub fn list<T: Serialize>(self, rows: &[T], nothing: &str, line: impl Fn(&T) -> String) -> Result<()> {
        self.print(&rows, |rows| {
            if rows.is_empty() { vec![nothing.into()] } else { rows.iter().map(line).collect() }
        })
    }
}

/// Drops control characters.
fn print_lines(lines: &[String]) -> Result<()> {
    lines.iter().try_for_each(|line| print_exactly((plain(line) + "\n").as_bytes()))
}

fn print_exactly(text: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(text) {
        // The reader has what it wanted, as in `rockpool why | head`.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

/// The start of someone's text, on one line.
fn preview(text: &str) -> String {
    rockpool_ipc::text::shorten(text, 70).replace('\n', " ")
}

/// In the assistant's zone, unless the config is broken.
fn local(time: jiff::Timestamp) -> String {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        Install::open()
            .and_then(|it| crate::config::timezone(&it.home))
            .unwrap_or_else(|_| TimeZone::system())
    });
    time.to_zoned_datetime(ZONE.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
