//! 10,000 messages at once over 50 groups, with a slot for each group and with one for every five. Linux only.

use std::time::Instant;

use rockpool_testkit::Crowd;

use crate::groups::{end, mebibytes};
use crate::{report, world};

const GROUPS: i64 = 50;
const ROUNDS: usize = 200;

pub fn run() {
    burst(50, 1);
    // Each turn needs a new container here, so most of the messages are chatter.
    burst(10, 4);
}

fn burst(slots: usize, nth: usize) {
    let mut world = world();
    let mut crowd = Crowd::new(&mut world, GROUPS, slots);
    world.start();
    // A tenth as many first, so that what each group costs is in the peak already.
    crowd.post(&world, ROUNDS / 10, nth);
    let earlier = crowd.check(&world).len();
    let peak = || mebibytes(world.pid(), "status", "VmHWM:");
    let (before, began) = (peak(), Instant::now());

    crowd.post(&world, ROUNDS, nth);
    world.telegram.wait_until_confirmed();
    let stored = began.elapsed();
    let turns = crowd.check(&world).split_off(earlier);
    let answered =
        crowd.chats.iter().flat_map(|chat| world.telegram.sent(*chat)).map(|it| it.at - began).max();

    let name = format!("Burst, {slots} slots");
    println!("| {name}, all stored in order | {:.1} s | | | |", stored.as_secs_f64());
    println!(
        "| {name}, all answered, in {} turns | {:.1} s | | | |",
        turns.len(),
        answered.unwrap().as_secs_f64()
    );
    report::amount(
        &format!("{name}, the daemon's peak RSS over a tenth's {before:.1} MiB"),
        peak() / before,
        1.25,
        "×",
    );
    let wait = crowd.longest_wait(&turns) as f64;
    report::amount(&format!("{name}, most turns of one group while another waited"), wait, 2.0, "turns");
    end(world);
}
