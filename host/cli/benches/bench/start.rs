//! From starting `rockpool run` to its first poll of Telegram, in a home that exists already.

use std::time::Instant;

use crate::{report, world};

const STARTS: usize = 100;

pub fn run() {
    let mut world = world();
    let mut start = || {
        let (polls, began) = (world.telegram.calls("getUpdates").len(), Instant::now());
        world.start();
        let took = world.telegram.wait_for_call("getUpdates", polls + 1).at - began;
        world.stop();
        let began = Instant::now();
        assert!(world.command(&["--version"]).output().unwrap().status.success());
        (took, began.elapsed())
    };
    start();
    let (times, floors): (Vec<_>, Vec<_>) = (0..STARTS).map(|_| start()).unzip();
    report::within("Daemon start", &times, &floors, 15.0);
}
