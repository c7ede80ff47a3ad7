//! Reply time when the group's container must be started first.

use std::time::Duration;

use rockpool_container::{Backend, Config, Sandboxes};
use rockpool_testkit::says;

use crate::{reply_time, report, runtime, timed, world};

/// Each has a group of its own. The first only warms the caches.
const CHATS: std::ops::Range<i64> = 5000..5021;
/// The engine goes on working for a moment after it answers.
const PAUSE: Duration = Duration::from_millis(150);
const TYPING: Duration = Duration::from_secs(1);

pub fn run() {
    let mut world = world();
    // Otherwise a start would wait for another group's container to be removed.
    world.configure("sandbox", &format!("max_live = {}", CHATS.count()));
    for chat in CHATS {
        world.configure(
            &format!("groups.cold{chat}"),
            &format!("chats = ['telegram:{chat}', 'telegram:-{chat}']"),
        );
    }
    world.start();
    let (runtime, home) = (runtime(), tempfile::tempdir().unwrap());
    let config = Config { backend: Backend::Docker, ..Config::default() };
    let engine = Sandboxes::new(config, home.path(), env!("CARGO_BIN_EXE_rockpool-runner").as_ref());

    let pairs = CHATS.map(|chat| {
        std::thread::sleep(PAUSE);
        let time = reply_time(&world.telegram, chat);
        std::thread::sleep(PAUSE);
        (time, runtime.block_on(engine.floor()).unwrap())
    });
    let (times, floors): (Vec<_>, Vec<_>) = pairs.unzip();
    report::beside_floor("Cold reply", &times[1..], &floors[1..], 1.25);
    world.restart();

    let ahead = CHATS.map(|chat| {
        world.telegram.post(says(-chat, "who is cooking?"));
        std::thread::sleep(TYPING);
        timed(&world.telegram, -chat, says(-chat, "@Rocky do you know?"))
    });
    let ahead: Vec<_> = ahead.collect();
    report::beside_floor("First reply, a second after other talk", &ahead[1..], &floors[1..], 1.25);
    world.stop();
}
