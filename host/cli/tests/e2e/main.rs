//! The real executable, driven through a stand-in Telegram and a scripted model.
#![cfg(test)]

mod telegram;

use rockpool_testkit::{Settings, World};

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
