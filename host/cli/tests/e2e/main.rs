//! The real executable, driven through a stand-in Telegram and a scripted model.
#![cfg(test)]
#![allow(clippy::string_slice, reason = "a panic is how a test fails")]

mod access;
mod acp;
mod ahead;
mod api;
mod approvals;
mod as_a_member;
mod backup;
mod bad_day;
mod browser;
mod budgets;
mod builds;
mod channels;
mod chat_commands;
mod checkpoints;
#[cfg(all(feature = "discord", feature = "email", feature = "irc", feature = "matrix", feature = "slack"))]
mod compat;
mod config;
mod contract;
mod crashes;
mod customize;
mod dashboard;
mod delegate;
mod delivery;
mod dialects;
#[cfg(feature = "discord")]
mod discord;
mod doctor;
mod egress;
#[cfg(feature = "email")]
mod email;
mod estop;
mod every_kind;
mod exposure;
mod fallback;
mod first_run;
mod foreign_agents;
mod forgetting;
mod gateway;
mod hardware;
mod history;
mod hostile;
mod hub;
mod images;
mod import;
#[cfg(feature = "irc")]
mod irc;
mod jobs;
mod leaks;
mod limits;
mod live_replies;
mod long_conversations;
#[cfg(feature = "matrix")]
mod matrix;
mod mcp;
mod media;
mod memory;
mod models;
mod mounts;
mod mqtt;
mod on_demand;
mod onboard;
mod pastes;
mod people;
mod policy;
mod previews;
mod procedure_files;
mod procedures;
mod proposals;
mod reading;
mod receipts;
mod references;
mod reminders;
mod retention;
mod sandboxes;
mod scale;
mod sdk;
mod secrets;
mod service;
mod side_by_side;
mod skills;
#[cfg(feature = "slack")]
mod slack;
mod soak;
mod standing;
mod surroundings;
mod tasks;
mod telegram;
mod telegram_groups;
mod terminal;
#[cfg(feature = "voice")]
mod voice;
mod webhook;
mod whatsapp_cloud;
#[cfg(feature = "whatsapp")]
mod whatsapp_linked;

use rockpool_testkit::{Request, Settings, World, says};

const ROCKPOOL: &str = env!("CARGO_BIN_EXE_rockpool");

/// An install with the standard config, not yet started.
fn stopped() -> World {
    World::new(ROCKPOOL, Settings::default())
}

/// The same, with its daemon serving.
fn running() -> World {
    let mut world = stopped();
    world.start();
    world
}

fn running_with(table: &str, toml: &str) -> World {
    let mut world = stopped();
    world.configure(table, toml);
    world.start();
    world
}

/// Posts a trigger and waits for its turn to end. Returns the turn's last request to the model.
#[track_caller]
fn ask(world: &World, chat: i64, text: &str) -> Request {
    let earlier = world.telegram.sent(chat).len();
    world.telegram.post(says(chat, text));
    world.telegram.wait_for_message(chat, earlier + 1);
    world.settle();
    world.model.requests().pop().unwrap()
}

/// A port for a program to bind later. It lies below those that the system hands out, so no other test is given it.
fn spare_address() -> std::net::SocketAddr {
    static TAKEN: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    loop {
        let number = std::process::id() * 97 + TAKEN.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let address: std::net::SocketAddr = ([127, 0, 0, 1], 20_000 + (number % 12_000) as u16).into();
        if std::net::TcpListener::bind(address).is_ok() {
            return address;
        }
    }
}

/// A process that has ended counts as gone even while nothing has reaped it.
fn is_alive(pid: &str) -> bool {
    let pid: u32 = pid.trim().parse().unwrap();
    let ps = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    ps.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
}
