//! `rockpool sop`

mod approve;
mod files;
mod follow;
mod log;
mod manage;
mod record;

use anyhow::Result;
use rockpool_daemon::Control;
use rockpool_daemon::install::Install;
use rockpool_tools::sop::managing::Change;

pub use self::files::{Finding, examine};
use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the procedures, and what is wrong with any that can't run
    List(Format),
    /// Print a procedure as it is understood
    Show {
        /// The procedure's name
        name: String,
        #[command(flatten)]
        format: Format,
    },
    /// Say in plain words what a procedure does, when it runs next and what it waits for
    Explain(manage::Args),
    /// Check one procedure, or all: its tools, arguments, topics, devices, people, variables and time limits
    Check {
        /// The procedure's name
        name: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Tell what a procedure would have done last week, from the devices' history
    DryRun(manage::Args),
    /// Turn the tool calls of a group's last turn into a procedure that needs no model
    Record(record::Args),
    /// Start a procedure, and follow it to its end
    Run(follow::Args),
    /// List what has run, is running or was skipped
    Runs(log::Args),
    /// Check a procedure and approve it as it stands, so that its tool calls run unasked
    Approve {
        /// The procedure's name
        name: String,
        /// Even if the check finds faults, as for a device that is yet to be paired
        #[arg(long)]
        anyway: bool,
    },
    /// End a procedure's approval
    Revoke {
        /// The procedure's name
        name: String,
    },
    /// Let nothing start a procedure until it is resumed
    Pause(manage::Args),
    /// End a procedure's pause
    Resume(manage::Args),
    /// Delete a procedure, and keep its folder for `sop restore`
    Delete(manage::Args),
    /// Bring back a procedure that was deleted
    Restore(manage::Args),
    /// End a run that is under way
    Cancel {
        /// Its number in `sop runs`
        run: i64,
    },
}

pub async fn run(install: &Install, command: Command) -> Result<()> {
    if matches!(command, Command::Check { .. } | Command::Approve { .. }) {
        // A running daemon saves the devices' states, which the check goes by.
        Control::new(install).current_devices().await?;
    }
    match command {
        Command::Explain(args) => manage::explain(install, &args),
        Command::DryRun(args) => manage::dry_run(install, &args).await,
        Command::Pause(args) => manage::change(install, &args, Change::Pause),
        Command::Resume(args) => manage::change(install, &args, Change::Resume),
        Command::Delete(args) => manage::change(install, &args, Change::Delete),
        Command::Restore(args) => manage::restore(install, &args),
        Command::List(format) => files::list(install, format),
        Command::Show { name, format } => files::show(install, &name, format),
        Command::Check { name, format } => files::check(install, name.as_deref(), format),
        Command::Record(args) => record::run(install, args),
        Command::Run(args) => follow::run(install, args).await,
        Command::Runs(args) => log::list(install, args),
        Command::Approve { name, anyway } => approve::approve(install, &name, anyway),
        Command::Revoke { name } => approve::revoke(install, name),
        Command::Cancel { run } => log::cancel(install, run),
    }
}
