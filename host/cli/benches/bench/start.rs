//! From starting `rockpool run` to its first poll of Telegram, in a home that exists already.

use std::time::Instant;

use crate::{report, world};

const STARTS: usize = 21;

pub fn run() {
    let mut world = world();
    let mut start = || {
        let (polls, began) = (world.telegram.calls("getUpdates").len(), Instant::now());
        world.start();
        let took = world.telegram.wait_for_call("getUpdates", polls + 1).at - began;
        world.stop();
        took
    };
    start();
    let times: Vec<_> = (0..STARTS).map(|_| start()).collect();
    report::amount("Daemon start, median", report::percentile_ms(&times, 50), 15.0, "ms");
}
