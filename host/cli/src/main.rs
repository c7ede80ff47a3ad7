//! The `rockpool` command.
#![forbid(unsafe_code)]

// Its `println!` and `eprintln!` replace the standard ones, which panic once the reader has left, as after `| head`.
#[macro_use]
extern crate anstream;

mod acp;
mod args;
mod chat;
mod checks;
mod commands;
mod ops;
mod output;
mod piped;
mod question;
mod screen;
mod serve;
mod setup;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use rockpool_daemon::install::Install;
use rockpool_daemon::{Control, pairing};

use crate::args::{Args, Command};

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // As a shell reports a command that Ctrl-C ended.
        Err(error) if error.is::<chat::Interrupted>() => ExitCode::from(130),
        Err(error) => {
            eprintln!("error: {}", screen::plain(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

fn run(args: Args) -> Result<()> {
    rockpool_proxy::install_tls();
    let install = Install::open;
    match args.command.unwrap_or_else(|| Command::Chat(chat::Args::parse_from(["chat"]))) {
        Command::Onboard(args) => block_on(commands::onboard::run(&install()?, *args)),
        Command::Service(command) => commands::service::run(command),
        Command::Run => block_on(serve::run(&install()?)),
        Command::Chat(args) => block_on(chat::run(&install()?, args)),
        Command::Acp => block_on(commands::acp::run(&install()?)),
        Command::Status(format) => commands::status::run(&install()?, format),
        Command::Why(args) => commands::why::run(&install()?, &args),
        Command::Doctor(format) => block_on(commands::doctor::run(&install()?, format)),
        Command::Logs(args) => commands::logs::run(&install()?, &args),
        Command::Outbox(command) => commands::outbox::run(&install()?, command),
        Command::Undo(args) => commands::checkpoint::undo(&install()?, args),
        Command::Checkpoint(command) => commands::checkpoint::run(&install()?, command),
        Command::Group(command) => block_on(commands::group::run(&install()?, command)),
        Command::Person(command) => block_on(commands::person::run(&install()?, command)),
        Command::Image(command) => block_on(commands::image::run(&install()?, command)),
        Command::Skill(command) => commands::skill::run(&install()?, command),
        Command::Completions { shell } => commands::manual::completions(&Args::command(), shell),
        Command::Manual(args) => commands::manual::manual(Args::command(), args),
        Command::Config(command) => commands::config::run(command),
        Command::Pair { seconds } => {
            pairing::invitation(&install()?.store()?, seconds).map(|it| println!("{it}"))
        }
        Command::Policy(args) => commands::policy::run(&install()?, args),
        Command::Approvals(command) => commands::approvals::approvals(&install()?, command),
        Command::Grants(command) => commands::approvals::grants(&install()?, command),
        Command::Secret(command) => commands::secret::run(&install()?, command),
        Command::Totp(command) => commands::totp::run(&install()?, command),
        Command::Receipts(command) => commands::receipts::run(&install()?, command),
        Command::Memory(command) => block_on(commands::memory::run(&install()?, command)),
        #[cfg(feature = "whatsapp")]
        Command::Whatsapp(command) => block_on(commands::whatsapp::run(&install()?, command)),
        #[cfg(not(feature = "whatsapp"))]
        Command::Whatsapp { .. } => Err(rockpool_daemon::wiring::not_built("whatsapp")),
        Command::Reminder(command) => commands::reminder::run(&install()?, command),
        Command::Task(command) => commands::task::run(&install()?, command),
        Command::Sop(command) => block_on(commands::sop::run(&install()?, command)),
        Command::Dashboard(args) => commands::dashboard::run(&install()?, args),
        Command::Token(command) => commands::token::run(&install()?, command),
        Command::Device(command) => block_on(commands::device::run(&install()?, command)),
        Command::Hardware(command) => block_on(commands::hardware::run(&install()?, command)),
        Command::Usage(args) => commands::usage::run(&install()?, &args),
        Command::Backup(args) => ops::backup::run(&install()?, &args),
        Command::Restore(args) => ops::restore::run(&install()?, &args),
        Command::Import(command) => commands::import::run(&install()?, command),
        Command::Estop => commands::estop::stop(&Control::new(&install()?)),
        Command::Resume { code } => commands::estop::resume(&Control::new(&install()?), code.as_deref()),
        #[cfg(feature = "starter")]
        Command::StarterModel { folder } => rockpool_starter::serve(&folder),
        #[cfg(feature = "starter")]
        Command::EmbeddingModel { folder } => rockpool_starter::serve_embeddings(&folder),
        #[cfg(feature = "voice")]
        Command::SpeechModel { folder } => rockpool_voice::serve(&folder),
        #[cfg(feature = "voice")]
        Command::VoiceNote => rockpool_voice::encode_note(),
    }
}

/// One thread serves everything: the work is all waiting, and it keeps the daemon small.
fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A thread may still be blocked on the terminal or on a name lookup.
    runtime.shutdown_background();
    result
}
