//! `just bench [NAME...]`: the real executable through Docker, beside floors from the same run.
//!
//! A benchmark is a file with a `run` function, and a line in [`BENCHMARKS`].
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a panic is how a benchmark fails")]

mod big;
mod burst;
mod checkpoints;
mod cold;
mod footprint;
mod groups;
mod history;
mod hub;
mod instant;
mod memory;
mod proxy;
mod receipts;
mod relay;
mod reminders;
mod report;
mod runner;
mod start;
mod warm;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use rockpool_testkit::{Post, Settings, Telegram, World, says};

const BENCHMARKS: &[(&str, fn())] = &[
    ("warm", warm::run),
    ("cold", cold::run),
    ("start", start::run),
    ("footprint", footprint::run),
    ("receipts", receipts::run),
    ("checkpoints", checkpoints::run),
    ("memory", memory::run),
    ("history", history::run),
    #[cfg(feature = "starter")]
    ("meaning", history::run_with_meaning),
    ("proxy", proxy::run),
    ("runner", runner::run),
    ("groups", groups::run),
    ("big", big::run),
    ("burst", burst::run),
    ("reminders", reminders::run),
    ("events", hub::events::run),
    ("readings", hub::readings::run),
    ("routine", hub::routine::run),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let known: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no benchmark {name:?}; choose from {}", known.join(", "));
        return ExitCode::FAILURE;
    }
    report::heading();
    for (name, run) in BENCHMARKS {
        if names.is_empty() || names.iter().any(|chosen| chosen == name) {
            run();
        }
    }
    report::machine();
    ExitCode::SUCCESS
}

/// An install on Docker, not yet started.
fn world() -> World {
    World::new(binary(), Settings { backend: "docker", ..Settings::default() })
}

/// `ROCKPOOL_BENCH_BINARY` names another build to measure.
fn binary() -> String {
    std::env::var("ROCKPOOL_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_rockpool").into())
}

/// From a message's arrival at Telegram to its answer's.
fn reply_time(telegram: &Telegram, chat: i64) -> Duration {
    timed(telegram, chat, says(chat, "hello there"))
}

fn timed(telegram: &Telegram, chat: i64, post: Post) -> Duration {
    let nth = telegram.sent(chat).len() + 1;
    let began = Instant::now();
    telegram.post(post);
    let answer = telegram.wait_for_message(chat, nth);
    assert_eq!(answer.text, "OK", "that was no answer; is Docker running?");
    answer.at - began
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
