//! Printing what a command found, as text or as JSON.

use std::io::Write;
use std::sync::LazyLock;

use anyhow::Result;
use jiff::tz::TimeZone;
use rockpool_daemon::config;
use rockpool_daemon::install::Install;
use serde::Serialize;

use crate::screen::plain;

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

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
pub fn print_lines(lines: &[String]) -> Result<()> {
    lines.iter().try_for_each(|line| print_exactly((plain(line) + "\n").as_bytes()))
}

pub fn print_exactly(text: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(text) {
        // The reader has what it wanted, as in `rockpool why | head`.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

/// The start of someone's text, on one line.
pub fn preview(text: &str) -> String {
    rockpool_ipc::text::shorten(text, 70).replace('\n', " ")
}

/// The assistant's, unless the config is broken.
pub static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
    Install::open().and_then(|it| config::timezone(&it.home)).unwrap_or_else(|_| TimeZone::system())
});

pub fn local(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(ZONE.clone()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
