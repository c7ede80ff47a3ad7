//! Limits on what config.toml may hold.

use super::edge::{command, holds};
use crate::stopped;

/// A table's name, and what it holds.
type Make = fn(usize) -> (String, String);

fn family(toml: String) -> (String, String) {
    ("groups.family".into(), toml)
}

#[test]
fn a_setting_is_refused_just_past_its_limit() {
    let cases: [(usize, usize, Make, _); _] = [
        (64, 65, |n| (format!("groups.{}", "z".repeat(n)), String::new()), "use up to 64"),
        (65_536, 65_537, |n| family(format!("env.A = '{}'", "z".repeat(n - 1))), "exceed 64 KiB"),
        (200, 201, |n| family(format!("packages = [{}]", "'jq',".repeat(n))), "up to 200 names"),
        (255, 256, |n| family(format!("packages = ['{}']", "z".repeat(n))), "one Debian name"),
        (16, 15, |n| ("sandbox".into(), format!("memory_mb = {n}")), "at least 16"),
        (16, 15, |n| ("sandbox".into(), format!("processes = {n}")), "at least 16"),
        (10, 9, |n| ("sandbox".into(), format!("cpus = {n}e-3")), "at least 0.01"),
        (1, 0, |n| ("sandbox".into(), format!("max_live = {n}")), "at least 1"),
        (1024, 1023, |n| ("providers.main".into(), format!("context_window = {n}")), "at least 1024"),
        (
            1999,
            2000,
            |n| ("providers.main".into(), format!("context_window = 2000\nmax_tokens = {n}")),
            "below context_window",
        ),
    ];
    for (limit, past, make, words) in cases {
        let mut world = stopped();
        let (table, toml) = make(limit);
        world.configure(&table, &toml);
        world.succeeds(&["config", "check"]);
        let (table, toml) = make(past);
        world.configure(&table, &toml);
        let error = world.fails(&["config", "check"]);
        assert!(error.contains(words), "{words}: {error}");
    }
}

#[test]
fn a_mounts_name_and_a_hosts_are_bounded() {
    let check = |toml: String| {
        let mut world = stopped();
        world.configure("sandbox", "backend = 'docker'");
        world.configure("groups.family", &toml);
        command(&world, &["config", "check"])
    };
    let folder = tempfile::tempdir().unwrap();
    holds(64, "a `name` of up to 64", |n| {
        check(format!("mounts = [{{ path = {:?}, name = '{}' }}]", folder.path(), "z".repeat(n)))
    });
    let host = |n: usize| format!("{}{}.test", "z.".repeat(100), "z".repeat(n - 205));
    holds(253, "up to 253 bytes", |n| check(format!("network = ['{}']", host(n))));
    holds(253, "up to 253 bytes", |n| check(format!("private_hosts = ['{}:80']", host(n))));
}
