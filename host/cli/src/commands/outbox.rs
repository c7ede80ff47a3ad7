//! `rockpool outbox`

use anyhow::{Result, ensure};

use super::preview;
use crate::args::Format;
use crate::install::Install;

#[derive(Clone, Copy, clap::Subcommand)]
pub enum Command {
    /// List what is waiting, was refused, or may not have arrived
    List(Format),
    /// Send a failed or unknown message again
    Resend {
        /// Its number in `outbox list`
        id: i64,
    },
}

pub fn run(install: &Install, command: Command) -> Result<()> {
    let store = install.store()?;
    match command {
        Command::List(format) => format.list(&store.read(|tx| tx.unsent())?, "Everything was sent.", |row| {
            let cause = row.error.as_ref().map(|error| format!("\n       {error}")).unwrap_or_default();
            format!("{:<6} {:<8} {}  {}{cause}", row.id, row.state, row.chat, preview(&row.text))
        }),
        Command::Resend { id } => {
            let queued = store.write(|tx| tx.resend(id))?;
            ensure!(queued, "send {id} is neither failed nor unknown; see `rockpool outbox list`");
            install.wake_daemon();
            println!("Send {id} is queued again.");
            Ok(())
        }
    }
}
