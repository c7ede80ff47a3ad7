//! What an install costs at rest, after one answer and with that group's container still warm. Linux only.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rockpool_testkit::OWNER;

use crate::{reply_time, report, world};

const IDLE: Duration = Duration::from_secs(20);

pub fn run() {
    let mut world = world();
    world.start();
    reply_time(&world.telegram, OWNER);
    sleep(Duration::from_secs(1));
    let daemon = [PathBuf::from(format!("/proc/{}", world.pid()))];
    let group = working_in(&world.home().join("groups/main"));
    assert!(!group.is_empty(), "the group's processes are not visible; Docker must run on this machine");

    let both = [&daemon[..], &group].concat();
    let (before, began) = (threads_cpu(&both), Instant::now());
    sleep(IDLE);
    // A thread that ended meanwhile was a parked one.
    let spent = |(thread, now): (PathBuf, u64)| now - before.get(&thread).unwrap_or(&0);
    let busy = Duration::from_nanos(threads_cpu(&both).into_iter().map(spent).sum());
    let idle_percent = busy.div_duration_f64(began.elapsed()) * 100.0;
    let requests = world.model.requests();
    assert_eq!(requests.len(), 1, "an idle daemon called the model");

    report::amount("Daemon at rest, RSS", mebibytes(&daemon, "VmRSS:"), 20.0, "MiB");
    report::amount("Daemon at rest, anonymous", mebibytes(&daemon, "RssAnon:"), 4.0, "MiB");
    report::amount("A live group, RSS", mebibytes(&group, "VmRSS:"), 5.0, "MiB");
    report::amount("Idle CPU, daemon and a live group", idle_percent, 0.05, "%");
    report::amount("First request", requests[0].size as f64 / 1e3, 10.0, "KB");
}

fn working_in(folder: &Path) -> Vec<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let all = fs::read_dir("/proc").unwrap().flatten().map(|process| process.path());
    all.filter(|process| identity(&process.join("cwd")) == identity(folder)).collect()
}

fn mebibytes(processes: &[PathBuf], field: &str) -> f64 {
    let kibibytes = |process: &PathBuf| {
        let status = fs::read_to_string(process.join("status")).unwrap();
        first_number(status.lines().find_map(|line| line.strip_prefix(field)).unwrap())
    };
    processes.iter().map(kibibytes).sum::<u64>() as f64 / 1024.0
}

/// In nanoseconds. A process's own total counts in ticks of 10 ms, which is all that the target allows.
fn threads_cpu(processes: &[PathBuf]) -> std::collections::HashMap<PathBuf, u64> {
    let threads = processes.iter().flat_map(|process| fs::read_dir(process.join("task")).unwrap().flatten());
    let cpu = |thread: PathBuf| {
        let text = fs::read_to_string(thread.join("schedstat")).ok()?;
        Some((thread, first_number(&text)))
    };
    threads.filter_map(|thread| cpu(thread.path())).collect()
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
