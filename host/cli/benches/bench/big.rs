//! An install with a long past, beside one that has none.

use std::time::{Duration, Instant};

use rockpool_testkit::{World, past};

use crate::report::percentile_ms;
use crate::{reply_time, world};

const MESSAGES: usize = 1_000_000;
const FACTOR: f64 = 1.2;
const STARTS: usize = 200;
const CHATS: std::ops::Range<i64> = 5000..5030;
/// Under the limit on one sender's messages in a minute.
const MESSAGES_PER_CHAT: usize = 15;
/// Lets one side finish what follows its work before the other is timed.
const PAUSE: Duration = Duration::from_millis(15);

pub fn run() {
    let mut worlds = [(); 2].map(|()| used());
    let database = rusqlite::Connection::open(worlds[0].home().join("data/rockpool.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000").unwrap();
    database.execute_batch(&past(MESSAGES)).unwrap();
    drop(database);
    assert_eq!(worlds[0].status()["messages"]["stored"], MESSAGES + CHATS.count());

    let starts: Vec<_> = (0..=STARTS).map(|_| worlds.each_mut().map(start_time)).collect();
    compare("Start", &starts[1..]);

    worlds.iter_mut().for_each(|world| world.start());
    let pair = |chat| {
        worlds.each_ref().map(|world| {
            std::thread::sleep(PAUSE);
            reply_time(&world.telegram, chat)
        })
    };
    pair(CHATS.start);
    let replies: Vec<_> = CHATS.flat_map(|chat| [chat; MESSAGES_PER_CHAT]).map(pair).collect();
    compare("Warm reply", &replies);
}

/// Stopped, after one answer in each chat.
fn used() -> World {
    let mut world = world();
    let chats: Vec<_> = CHATS.map(|chat| format!("telegram:{chat}")).collect();
    world.configure("groups.warm", &format!("chats = {chats:?}"));
    world.start();
    for chat in CHATS {
        reply_time(&world.telegram, chat);
    }
    world.settle();
    world.stop();
    world
}

fn start_time(world: &mut World) -> Duration {
    std::thread::sleep(PAUSE);
    let (polls, began) = (world.telegram.calls("getUpdates").len(), Instant::now());
    world.start();
    let took = world.telegram.wait_for_call("getUpdates", polls + 1).at - began;
    // The second poll is the one that waits. Were it still on its way, the next start would take it for its own.
    world.telegram.wait_for_call("getUpdates", polls + 2);
    world.stop();
    took
}

fn compare(name: &str, pairs: &[[Duration; 2]]) {
    let (big, empty): (Vec<_>, Vec<_>) = pairs.iter().map(|pair| (*pair).into()).unzip();
    for (label, percent) in [("median", 50), ("p99", 99)] {
        let (time, floor) = (percentile_ms(&big, percent), percentile_ms(&empty, percent));
        let (ratio, verdict) = (time / floor, time / floor / FACTOR);
        let measured = format!("{time:.1} ms ({ratio:.2} × floor) | {floor:.1} ms");
        println!(
            "| {name} after {MESSAGES} messages, {label} | {measured} | {FACTOR} × floor | {verdict:.2} |"
        );
    }
}
