//! The memory of 100 live groups, with the processes that the engine keeps for each. Linux only, and as root,
//! who alone may read those. `ROCKPOOL_BENCH_ENGINE=podman` measures that engine.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rockpool_testkit::{Crowd, World, says};

use crate::{report, world};

const GROUPS: usize = 100;

pub fn run() {
    let (mut world, engine) = (world(), std::env::var("ROCKPOOL_BENCH_ENGINE").unwrap_or("docker".into()));
    world.configure("sandbox", &format!("backend = '{engine}'"));
    let crowd = Crowd::new(&mut world, GROUPS as i64, GROUPS);
    let services = processes(|pid| ["dockerd", "containerd", "podman"].contains(&read(pid, "comm").trim()));
    let services_before = pss(&services);
    world.start();
    for &chat in &crowd.chats {
        world.telegram.post(says(chat, "@Rocky hello there"));
        assert_eq!(world.telegram.wait_for_message(chat, 1).text, "OK", "is {engine} running?");
    }
    std::thread::sleep(Duration::from_secs(2));

    let folders = fs::read_dir(world.home().join("groups")).unwrap().flatten();
    let folders: HashSet<_> = folders.filter_map(|it| identity(it.path().to_str()?)).collect();
    let inside =
        processes(|pid| identity(&format!("/proc/{pid}/cwd")).is_some_and(|it| folders.contains(&it)));
    let parents = inside.iter().map(|pid| field(*pid, "status", "PPid:"));
    let monitors: Vec<_> = parents.filter(|pid| !inside.contains(pid)).collect();
    assert_eq!(monitors.iter().collect::<HashSet<_>>().len(), GROUPS, "not every group is live");
    // Where the kernel's overlay can't be used, a process serves each root. Its last argument is the mount point.
    let roots: HashSet<_> = inside.iter().filter_map(|pid| identity(&format!("/proc/{pid}/root"))).collect();
    let mounters = processes(|pid| {
        let mounted = || read(pid, "cmdline").split_terminator('\0').next_back().and_then(identity);
        read(pid, "comm").starts_with("fuse") && mounted().is_some_and(|it| roots.contains(&it))
    });

    let parts = [
        ("the daemon", vec![world.pid()]),
        ("inside the containers", inside),
        ("the engine's monitors", monitors),
        ("the engine's FUSE servers", mounters),
    ];
    let (name, mut total) = (format!("{GROUPS} live groups on {engine}"), 0.0);
    for (part, processes) in parts {
        let size = pss(&processes);
        println!("| {name}, {part} ({}) | {size:.1} MiB | | | |", processes.len());
        total += size;
    }
    report::amount(&format!("{name}, in all"), total, 700.0, "MiB");
    let growth = pss(&services) - services_before;
    println!("| Not in that: the growth of the engine's shared services | {growth:.1} MiB | | | |");
    end(world);
}

/// A daemon that is stopping waits only so long for the engine, which would work on into the next benchmark.
pub fn end(mut world: World) {
    world.configure("sandbox", "idle_seconds = 0");
    world.wait_for_status("the containers to go", |status| status["sandboxes"][0].is_null());
    world.stop();
}

fn processes(wanted: impl Fn(u32) -> bool) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().flatten().filter_map(|it| it.file_name().to_str()?.parse().ok());
    all.filter(|pid| wanted(*pid)).collect()
}

fn identity(path: &str) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|found| (found.dev(), found.ino()))
}

fn pss(processes: &[u32]) -> f64 {
    processes.iter().map(|pid| mebibytes(*pid, "smaps_rollup", "Pss:")).sum()
}

pub fn mebibytes(pid: u32, file: &str, name: &str) -> f64 {
    f64::from(field(pid, file, name)) / 1024.0
}

fn field(pid: u32, file: &str, name: &str) -> u32 {
    let text = read(pid, file);
    let value =
        text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    value.unwrap_or_else(|| panic!("cannot read /proc/{pid}/{file}; run this benchmark as root"))
}

/// Empty if the process has ended.
fn read(pid: u32, file: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}
