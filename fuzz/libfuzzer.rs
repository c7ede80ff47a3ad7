//! Runs the target named in `$TARGET`, with its corpus in the current folder. `fuzz/run` sets both up.
#![no_main]
#![allow(clippy::unwrap_used, reason = "a panic is how test code fails")]

use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, process};

use rockpool_fuzz::{TARGETS, Target, stretch};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let named = TARGETS.iter().find(|it| env::var("TARGET").is_ok_and(|name| name == it.name));
    named.unwrap_or_else(|| {
        TARGETS.iter().for_each(|it| println!("{}", it.name));
        process::exit(0)
    })
});

libfuzzer_sys::fuzz_target!(
    init: (0..).zip(TARGET.seeds).for_each(|(n, seed)| fs::write(format!("corpus/seed-{n}"), seed).unwrap()),
    |input: &[u8]| {
        (TARGET.check)(input);
        if crc32fast::hash(input).is_multiple_of(128) {
            let [small, large] = [4 << 10, 32 << 10].map(|size| cost(&stretch(input, size)));
            // Room for the larger to draw chunks of a byte or two, where the smaller drew long ones.
            let allowed = small * 24 + Duration::from_millis(500);
            assert!(large < allowed, "stretched 8 times as far, it took {large:?} for {small:?}");
        }
    }
);

/// In CPU time, which the machine's other work does not change.
fn cost(input: &[u8]) -> Duration {
    let used = || {
        let counts = fs::read_to_string("/proc/thread-self/schedstat").unwrap();
        Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())
    };
    let before = used();
    (TARGET.check)(input);
    used() - before
}
