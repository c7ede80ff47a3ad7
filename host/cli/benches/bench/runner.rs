//! What a group's own agent adds to a start, and how long a one-line edit takes to build.

use std::time::{Duration, Instant};

use rockpool_supervisor::runners::Runner;
use rockpool_supervisor::{GroupConfig, Home};
use rockpool_testkit::World;

use crate::{reply_time, report, runtime, world};

const ROUNDS: usize = 61;
const STOCK: i64 = 5000;
const CUSTOM: i64 = 5001;
const PAUSE: Duration = Duration::from_millis(400);

pub fn run() {
    let mut world = world();
    // Every reply needs a start.
    world.configure("sandbox", "idle_seconds = 0");
    world.configure("limits", "messages_per_minute = 1000");
    world.configure("groups.stock", &format!("chats = ['telegram:{STOCK}']"));
    world.configure("groups.custom", &format!("chats = ['telegram:{CUSTOM}']"));
    world.succeeds(&["group", "customize", "custom"]);
    println!("| Custom agent, first build | {:.0} s | | | |", build(&world).as_secs_f64());

    let path = "runners/custom/src/main.rs";
    let (main, start) = (world.read(path).unwrap(), "Result<()> {\n");
    assert!(main.contains(start), "the edit has no place in {path}");
    world.write(path, main.replacen(start, &format!("{start}    std::hint::black_box(1);\n"), 1));
    report::amount("Custom agent, one-line rebuild", build(&world).as_secs_f64(), 15.0, "s");

    let (runtime, home) = (runtime(), Home::open(world.home()).unwrap());
    let runner = Runner::of(&home, &"custom".parse().unwrap(), &GroupConfig::default());
    let checks = [(); ROUNDS].map(|()| {
        let began = Instant::now();
        runtime.block_on(runner.current()).unwrap().unwrap();
        began.elapsed()
    });
    report::amount("Custom agent, finding it unchanged", report::percentile_ms(&checks, 50), 5.0, "ms");

    world.start();
    let cold = |chat| {
        std::thread::sleep(PAUSE);
        reply_time(&world.telegram, chat)
    };
    let (stock, custom): (Vec<_>, Vec<_>) = (0..ROUNDS).map(|_| (cold(STOCK), cold(CUSTOM))).unzip();
    let target = report::percentile_ms(&stock[1..], 50) + 5.0;
    report::within("Custom agent, cold reply", &custom[1..], &stock[1..], (target * 10.0).round() / 10.0);
    world.stop();
}

fn build(world: &World) -> Duration {
    let began = Instant::now();
    let output = world.command(&["group", "build", "custom"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    began.elapsed()
}
