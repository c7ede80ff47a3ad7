//! Kills the daemon at every crash point of every scenario, and again while it recovers.
//! See docs/internals/testing.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::run::{End, Outcome, Rig, Visit, run};
use super::scenarios::{ALL, FOLLOW_UP, Scenario};

/// Runs mostly wait.
const AT_ONCE: usize = 6;
/// How often a point may be passed by before that is a failure.
const TRIES: usize = 5;
/// Most points are passed in every scenario. A short sweep kills a daemon at each in only so many runs.
const SHORT_RUNS: usize = 8;

/// Every commit under these is a crash point of some scenario, unless it is listed below.
const SWEPT: &[&str] = &["host/supervisor/src", "host/tools/src/tasks", "host/tools/src/sop"];
/// The end of a file's path, and the commits in it that no scenario makes: by function, by words of the line, or all.
const UNSWEPT: &[(&str, &[&str])] = &[
    // These only pass a commit on, or are tests.
    ("src/host.rs", &["commit"]),
    ("jobs/mod.rs", &["commit", "write_when_able"]),
    ("store/mod.rs", &[]),
    ("receipts/tests.rs", &[]),
    ("receipts/tests/pruning.rs", &[]),
    ("runs/tests.rs", &[]),
    ("tasks/year.rs", &[]),
    ("tasks/tools.rs", &["self.0.write"]),
    // Other channels' ways, and a chat that moves.
    ("inbox.rs", &["undelivered", "move_chat", "keep", "keep_durably", "collected", "stop"]),
    ("run/attachments.rs", &["write_durably(note)"]),
    // Notices of what is broken or being built.
    ("inbox.rs", &["alert", "missed"]),
    ("src/host.rs", &["health"]),
    ("src/supervisor.rs", &["configure"]),
    ("scheduler/mod.rs", &["host.commit("]),
    ("sop/notices.rs", &[]),
    ("sop/outages.rs", &[]),
    ("tasks/serve.rs", &["jobs.commit(|tx| losses::tell", ".and(claim::mend_times"]),
    ("sandbox/builder.rs", &[]),
    ("sandbox/warm.rs", &["watch"]),
    ("scheduler/chat.rs", &["recover"]),
    ("regroup.rs", &[]),
    // Outages, a full disk, an older database and the emergency stop. The soak has all but the last.
    ("jobs/asking.rs", &["self.settle"]),
    ("jobs/waiting.rs", &[]),
    ("alarm.rs", &[]),
    ("disk/mod.rs", &[]),
    ("disk/guard.rs", &[]),
    ("older_database.rs", &[]),
    ("estop.rs", &[]),
    // A job that the agent cancels.
    ("jobs/tools.rs", &[".commit(|tx| {"]),
    // Instructions of unknown origin, and someone who leaves a chat. Each step is repeated until its record goes.
    ("instructions/guard.rs", &[]),
    ("scheduler/strays.rs", &[]),
    ("inbox.rs", &["left"]),
    // The mark of outside content, which is written before the content goes in, and the addresses that are known.
    ("actions/exposed.rs", &[]),
    ("actions/told.rs", &[]),
    ("actions/doubts.rs", &[]),
    // Files and pruning.
    ("run/attachments.rs", &[]),
    ("run/unreadable.rs", &[]),
    ("run/links.rs", &[]),
    // Local transcription, whose own tests kill the daemon.
    ("hearing/mod.rs", &[]),
    ("run/recordings.rs", &[]),
    ("store/pruning.rs", &[]),
    // The pruning of receipts, whose own test kills the daemon.
    ("receipts/prune.rs", &[]),
    // Forgetting, whose every step is repeated until its record goes. Its own tests kill the daemon.
    ("forget/fact.rs", &[]),
    ("forget/sweep.rs", &[]),
    ("erasing/purge.rs", &[]),
    // An undo, which has a sweep of its own.
    ("src/undo.rs", &[]),
    // A private chat's opening, which has a sweep of its own.
    ("private/mod.rs", &[]),
    ("private_request.rs", &[]),
    // Procedures that are proposed, managed from a chat, removed, or ended by the emergency stop.
    ("proposing/submit.rs", &[]),
    ("managing/tool.rs", &[]),
    ("sop/feature.rs", &["start"]),
    ("runs/serve.rs", &["jobs.commit(runs::stop_all)"]),
    // Outputs that go safe at a shutdown or the emergency stop.
    ("safety/stopping.rs", &["follow_emergency_stop", "leave_safe"]),
    // An event that its sender wants acknowledged, at which `bad_day::events::queue` kills the daemon, and a flood.
    ("triggers/hearing.rs", &["store.write_durably(", "unless_flooding"]),
    // A hold whose trigger has gone or whose clock was set, and an edge that may fire again. Each is one write, which
    // no effect follows.
    ("triggers/holds.rs", &[]),
    ("triggers/recent.rs", &[]),
    ("safety/stopping.rs", &["pin_went_safe", "rearm_for_pins"]),
];

type Case = (&'static Scenario, Vec<Visit>);

#[derive(Default)]
struct Sweep {
    /// The points that were reached, and those at which a daemon died.
    reached: BTreeSet<String>,
    killed: BTreeSet<String>,
    failed: Vec<String>,
}

#[test]
#[ignore = "takes minutes, and needs bubblewrap and libfaketime"]
fn no_crash_loses_or_repeats_anything() {
    let (only, seed) = (setting("SCENARIO", String::new()), setting("SEED", 1));
    let scenarios = ALL.iter().filter(|it| it.name.contains(&only));
    let mut sweep = Sweep::default();
    let singles = sweep.round("none", scenarios.map(|it| (it, Vec::new())).collect());
    // The moment after each step stands for the one before the next, at which `finish` kills a daemon only once.
    // A long sweep tries both, except for runs side by side.
    let is_long = setting("PAIRS", 0) > 0;
    let is_wanted =
        |(scenario, crashes): &&Case| is_long && !scenario.side_by_side || !crashes[0].0.contains(" before ");
    let (mut random, mut runs) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
    let mut wanted: Vec<_> = singles.iter().filter(is_wanted).cloned().collect();
    random.shuffle(&mut wanted);
    wanted.retain(|(_, crashes)| {
        is_long || *runs.entry(crashes[0].0.clone()).and_modify(|it| *it += 1).or_insert(1) <= SHORT_RUNS
    });
    let mut pairs = sweep.round("none", wanted);
    println!("There are {} pairs.", pairs.len());
    random.shuffle(&mut pairs);
    sweep.round("none", pairs.iter().take(setting("PAIRS", 40)).cloned().collect());
    sweep.finish("none", [singles, pairs].concat());

    let is_swept = |site: &String| sweep.killed.contains(&format!("{site} after commit"));
    let unswept: Vec<_> = commit_sites().due.into_iter().filter(|site| !is_swept(site)).collect();
    println!("No daemon died at these commits: {unswept:#?}");
    assert!(!only.is_empty() || unswept.is_empty(), "add a scenario for each, or list it in UNSWEPT");
}

#[test]
#[ignore = "needs Docker"]
fn no_crash_leaves_a_container() {
    let mut sweep = Sweep::default();
    let mut singles = sweep.round("docker", vec![(&FOLLOW_UP, Vec::new())]);
    let mut pairs = sweep.round("docker", keep_near_containers(&mut singles));
    // The second crash comes with a new container made, and not yet started.
    pairs.retain(|(_, crashes)| crashes[1].0.ends_with("after create"));
    assert!(!pairs.is_empty());
    sweep.round("docker", pairs);
    assert_eq!(sweep.failed, [""; 0]);
}

fn keep_near_containers(cases: &mut Vec<Case>) -> Vec<Case> {
    let near =
        |point: &str| ["after create", "after post", "src/sandbox/"].iter().any(|it| point.contains(it));
    cases.extract_if(.., |(_, crashes)| crashes[0].1 == 1 && near(&crashes[0].0)).collect()
}

pub fn setting<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str, default: T) -> T {
    std::env::var(format!("ROCKPOOL_SWEEP_{name}")).map_or(default, |it| it.parse().unwrap())
}

impl Sweep {
    /// Runs the cases. Returns each with one more crash, for each point that its last daemon reached.
    fn round(&mut self, backend: &'static str, cases: Vec<Case>) -> Vec<Case> {
        let (mut longer, mut missed) = (Vec::new(), 0);
        let ends = cases
            .iter()
            .map(|(scenario, crashes)| (*scenario, crashes.iter().cloned().map(End::At).collect()));
        let outcomes = run_all(Rig { backend, power_cuts: false }, &ends.collect::<Vec<_>>());
        for ((scenario, crashes), outcome) in cases.iter().zip(outcomes) {
            let Some(Outcome { crashes: died, visits, .. }) = outcome else {
                self.failed.push(format!("{}: {crashes:?}", scenario.name));
                continue;
            };
            self.killed.extend(crashes[..died].iter().map(|it| it.0.clone()));
            if died < crashes.len() {
                missed += 1;
            } else if died < 2 {
                self.reached.extend(visits.iter().map(|it| it.0.clone()));
                longer.extend(visits.into_iter().map(|it| (*scenario, [&crashes[..], &[it]].concat())));
            }
        }
        println!("{} runs, of which {missed} did not reach their last crash.", cases.len());
        longer
    }

    /// Goes back for the points at which no daemon has died yet. Fails if any run failed, or a point is left that a
    /// first daemon passes. Whether a later one reaches a point may hang on a race.
    fn finish(&mut self, backend: &'static str, mut known: Vec<Case>) {
        for attempt in 0..TRIES {
            let case_for = |point: &String| {
                let ends_there = |case: &&Case| case.1.last().is_some_and(|it| it.0 == *point);
                let mut cases: Vec<_> = known.iter().filter(ends_there).collect();
                // The first daemon's first visit depends least on timing.
                cases.sort_by_key(|(_, crashes)| (crashes.len(), crashes.last().map(|it| it.1)));
                cases.into_iter().cycle().nth(attempt).cloned()
            };
            let cases: Vec<_> = self.reached.difference(&self.killed).filter_map(case_for).collect();
            if !cases.is_empty() {
                known.extend(self.round(backend, cases));
            }
        }
        println!("Daemons died at {} points.", self.killed.len());
        assert!(self.failed.is_empty(), "these runs failed: {:#?}", self.failed);
        // A commit that no scenario makes may still be reached now and then.
        let excused = commit_sites().excused;
        let is_due = |point: &&String| {
            known.iter().any(|(_, crashes)| matches!(&crashes[..], [only] if only.0 == **point))
                && !excused.iter().any(|site| point.starts_with(&format!("{site} ")))
        };
        let spared: Vec<_> = self.reached.difference(&self.killed).filter(is_due).collect();
        assert!(spared.is_empty(), "no daemon died at {spared:#?}");
    }
}

/// A run that fails has printed why, under its name.
pub fn run_all(rig: Rig, cases: &[(&Scenario, Vec<End>)]) -> Vec<Option<Outcome>> {
    let mut outcomes: Vec<_> = cases.iter().map(|_| None).collect();
    let queue = Mutex::new(cases.iter().zip(&mut outcomes));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some(((scenario, crashes), outcome)) = next() {
                    let thread = std::thread::Builder::new().name(format!("{}: {crashes:?}", scenario.name));
                    *outcome =
                        thread.spawn_scoped(scope, || run(scenario, rig, crashes)).unwrap().join().ok();
                }
            });
        }
    });
    outcomes
}

/// Each as `file:line`.
#[derive(Default)]
struct Sites {
    due: Vec<String>,
    /// By [`UNSWEPT`].
    excused: Vec<String>,
}

fn commit_sites() -> Sites {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mut paths, mut sites): (Vec<PathBuf>, _) =
        (SWEPT.iter().map(PathBuf::from).collect(), Sites::default());
    while let Some(path) = paths.pop() {
        if let Ok(entries) = root.join(&path).read_dir() {
            paths.extend(entries.map(|it| path.join(it.unwrap().file_name())));
            continue;
        }
        let (source, mut function) = (std::fs::read_to_string(root.join(&path)).unwrap(), "");
        for (line, number) in source.lines().take_while(|it| *it != "mod tests {").zip(1..) {
            if let Some((_, rest)) = line.split_once("fn ") {
                function = rest.split(['(', '<']).next().unwrap();
            }
            let commits = [".write(", ".write_durably(", ".commit("].iter().any(|it| line.contains(it));
            let excused = |(file, names): &(&str, &[&str])| {
                let is_named = |name: &&str| *name == function || name.contains('.') && line.contains(name);
                path.ends_with(file) && (names.is_empty() || names.iter().any(is_named))
            };
            if commits && !line.contains("OpenOptions") {
                let list = if UNSWEPT.iter().any(excused) { &mut sites.excused } else { &mut sites.due };
                list.push(format!("{}:{number}", path.display()));
            }
        }
    }
    assert!(sites.due.len() > 30, "the search for commits no longer finds them");
    sites
}
