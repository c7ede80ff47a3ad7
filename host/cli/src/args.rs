//! Every command and flag.

use clap::{Parser, Subcommand};
use rockpool_daemon::pairing;

use crate::output::Format;
use crate::{chat, commands, ops};

/// A personal AI assistant for group chats, with a sandbox for each group.
///
/// With no command, it sets itself up if need be and opens a chat.
/// Its files are in $ROCKPOOL_HOME, by default ~/.rockpool.
#[derive(Parser)]
#[command(name = "rockpool", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Set up the model, sandbox, channel and voice notes, trying each for real
    Onboard(Box<commands::onboard::Args>),
    /// Keep the daemon running, with systemd or launchd
    #[command(subcommand)]
    Service(commands::service::Command),
    /// Run the daemon in the foreground
    Run,
    /// Talk to a group's agent, through the daemon if one is running
    Chat(chat::Args),
    /// Serve a code editor: the Agent Client Protocol on stdin and stdout
    Acp,
    /// Show what is waiting and what is broken
    Status(Format),
    /// Tell what became of recent messages
    Why(commands::why::Args),
    /// Try each part for real, and say how to mend what fails
    Doctor(Format),
    /// Show the daemon's log
    Logs(commands::logs::Args),
    /// Look at what has not reached its chat
    #[command(subcommand)]
    Outbox(commands::outbox::Command),
    /// Take back a run's changes to files, and keep later edits. A second undo takes back the first
    Undo(commands::checkpoint::UndoArgs),
    /// See what has changed files, and go back to how they were
    #[command(subcommand)]
    Checkpoint(commands::checkpoint::Command),
    /// Manage groups and their chats
    #[command(subcommand)]
    Group(commands::group::Command),
    /// See who is who, and link their accounts
    #[command(subcommand)]
    Person(commands::person::Command),
    /// Install, list and remove skills
    #[command(subcommand)]
    Skill(commands::skill::Command),
    /// Manage the container image
    #[command(subcommand)]
    Image(commands::image::Command),
    /// Print a script that completes commands in a shell
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
    /// Print the manual page, as in `rockpool manual | man -l -`
    Manual(commands::manual::Args),
    /// Check config.toml, or describe its keys
    #[command(subcommand)]
    Config(commands::config::Command),
    /// Show tokens and cost by day, group and model
    Usage(commands::usage::Args),
    /// Look through what the groups remember
    #[command(subcommand)]
    Memory(commands::memory::Command),
    /// List and cancel reminders
    #[command(subcommand)]
    Reminder(commands::reminder::Command),
    /// Manage scheduled tasks
    #[command(subcommand)]
    Task(commands::task::Command),
    /// Manage and run procedures
    #[command(subcommand)]
    Sop(commands::sop::Command),
    /// Print a one-time link that opens the dashboard
    Dashboard(commands::dashboard::Args),
    /// Manage the gateway's bearer tokens
    #[command(subcommand)]
    Token(commands::token::Command),
    /// See the states and history of sensors and switches
    #[command(subcommand)]
    Device(commands::device::Command),
    /// Look at pins, sensors and boards
    #[command(subcommand)]
    Hardware(commands::hardware::Command),
    /// Link Rockpool to a WhatsApp account
    #[cfg(feature = "whatsapp")]
    #[command(subcommand)]
    Whatsapp(commands::whatsapp::Command),
    /// Say how to add WhatsApp, which this build lacks
    // install.sh takes a working `whatsapp --help` to mean that a build has it.
    #[cfg(not(feature = "whatsapp"))]
    #[command(disable_help_flag = true)]
    Whatsapp {
        #[arg(hide = true, allow_hyphen_values = true)]
        ignored: Vec<String>,
    },
    /// Show a one-time code with which someone becomes an owner
    Pair {
        /// How long the code works
        #[arg(long, default_value_t = pairing::SECONDS)]
        seconds: u32,
    },
    /// Show the rules in force, and where each comes from
    Policy(commands::policy::Args),
    /// See and answer what waits for an owner
    #[command(subcommand)]
    Approvals(commands::approvals::Approvals),
    /// See and end what was allowed for always
    #[command(subcommand)]
    Grants(commands::approvals::Grants),
    /// Keep keys and tokens in the encrypted store
    #[command(subcommand)]
    Secret(commands::secret::Command),
    /// Set up one-time codes from an authenticator app
    #[command(subcommand)]
    Totp(commands::totp::Command),
    /// List and verify the signed record of tool calls
    #[command(subcommand)]
    Receipts(commands::receipts::Command),
    /// Write the install to one file, even while the daemon runs
    Backup(ops::backup::Args),
    /// Fill an empty home from a backup, or replace a damaged database
    Restore(ops::restore::Args),
    /// Take over another assistant's install
    #[command(subcommand)]
    Import(commands::import::Command),
    /// End every sandbox, model call and approval, until `resume`
    Estop,
    /// Lift the emergency stop
    Resume {
        /// The one-time code, if resuming needs one
        #[arg(long)]
        code: Option<String>,
    },
    /// The starter model's own process
    #[cfg(feature = "starter")]
    #[command(hide = true)]
    StarterModel { folder: std::path::PathBuf },
    /// The embedding model's own process
    #[cfg(feature = "starter")]
    #[command(hide = true)]
    EmbeddingModel { folder: std::path::PathBuf },
    /// The speech model's own process
    #[cfg(feature = "voice")]
    #[command(hide = true)]
    SpeechModel { folder: std::path::PathBuf },
    /// The process that encodes a voice note
    #[cfg(feature = "voice")]
    #[command(hide = true)]
    VoiceNote,
}
