//! One scenario from start to end, with the daemon killed, or the power cut, at the given points.

use std::collections::{HashMap, HashSet};
use std::os::unix::process::ExitStatusExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rockpool_testkit::{
    Block, FAMILY, Gate, OWNER, PATIENCE, Reply, Server, Settings, World, eventually, history, says,
};
use rusqlite::{Connection, OpenFlags};
use rustix::process::{Pid, Signal, kill_process};

use super::power::{self, Disk};
use super::scenarios::{NOW, Scenario};
use crate::ROCKPOOL;

const SETTLED: &str = "SELECT NOT EXISTS (
    SELECT 1 FROM cursors c JOIN messages m USING (grp, chat) WHERE role = 'trigger' AND m.seq > c.seq
    UNION ALL SELECT 1 FROM turns WHERE state = 'open'
    UNION ALL SELECT 1 FROM outbox WHERE state IN ('pending', 'sending')
    UNION ALL SELECT 1 FROM drafts
    UNION ALL SELECT 1 FROM tasks WHERE state = 'active'
    UNION ALL SELECT 1 FROM sop_runs WHERE ended_at IS NULL)";

/// No call that is said to have had its effect may lack one.
const EFFECTS_KEPT: &str = "SELECT count(*) <= :effects FROM receipts WHERE outcome = 'ok' AND (input GLOB '*effects*' OR input GLOB '*paid*')";

/// A crash point's name, and which visit to it.
pub type Visit = (String, u32);

/// When a daemon dies.
#[derive(Clone, Debug)]
pub enum End {
    At(Visit),
    /// So long after it began to serve, wherever it and its sandboxes are by then.
    After(Duration),
}

#[derive(Clone, Copy)]
pub struct Rig {
    pub backend: &'static str,
    /// Whether each death is a power cut. One more then comes at the story's end.
    pub power_cuts: bool,
}

pub struct Outcome {
    /// How many of the crashes happened. Timing may take a daemon past a point fewer times than before.
    pub crashes: usize,
    /// Those of the last daemon.
    pub visits: Vec<Visit>,
    /// How long it served.
    pub took: Duration,
}

struct Run<'a> {
    world: World,
    /// After the world, which must go first.
    disk: Option<Disk>,
    scenario: &'a Scenario,
    gate: Gate,
    posted: usize,
    answered: HashSet<String>,
    deadline: Instant,
    serving_since: Instant,
}

/// Each crash is for the next daemon. Panics unless the history is sound.
pub fn run(scenario: &Scenario, rig: Rig, crashes: &[End]) -> Outcome {
    let effects = Arc::new(Mutex::new(Vec::new()));
    let record = effects.clone();
    let handler = move |body: String| async move { record.lock().unwrap().push(body) };
    let outside = Server::start(0, axum::Router::new().route("/", axum::routing::post(handler)));
    let mut run = Run::new(scenario, rig, &outside);

    let mut died = 0;
    let visits = loop {
        let earlier = run.world.log().len();
        if run.serve(crashes.get(died)) {
            break visits(&run.world.log()[earlier..]);
        }
        died += 1;
        assert!(died <= crashes.len(), "the daemon was killed unasked");
    };
    let took = run.serving_since.elapsed();
    if rig.power_cuts {
        run.remembers();
    }

    let effects = effects.lock().unwrap();
    assert_eq!(history::check(&run.world, &effects), []);
    let count = effects.len() + run.world.read("groups/family/effects").unwrap_or_default().lines().count();
    for sql in
        [EFFECTS_KEPT, scenario.always, if run.world.deaths() == 0 { scenario.undisturbed } else { NOW }]
    {
        assert!(run.holds(&sql.replace(":effects", &count.to_string())), "with {count} effects, not {sql}");
    }
    Outcome { crashes: died, visits, took }
}

fn visits(log: &str) -> Vec<Visit> {
    let mut counts = HashMap::new();
    let points = log.lines().filter_map(|line| line.strip_prefix("crash point "));
    points.map(|it| (it.into(), *counts.entry(it).and_modify(|count| *count += 1).or_insert(1))).collect()
}

impl<'a> Run<'a> {
    fn new(scenario: &'a Scenario, rig: Rig, outside: &Server) -> Self {
        let mut world = World::new(ROCKPOOL, Settings { backend: rig.backend, ..Settings::default() });
        world.configure("groups.family", &format!("private_hosts = ['{}']", outside.address));
        scenario.config.iter().for_each(|(table, toml)| world.configure(table, toml));
        let disk = rig.power_cuts.then(|| Disk::under(&world));
        (scenario.prepare)(&world);
        disk.iter().for_each(Disk::sync);

        let (gate, calls) = (Gate::default(), (scenario.calls)(&format!("http://{}/", outside.address)));
        let (stall, padding) = (gate.clone(), scenario.padding);
        world.model.answers(move |request| {
            let asked = history::asked(request);
            let blocks = request.turns.iter().flat_map(|turn| &turn.blocks);
            let made = blocks.filter(|block| matches!(block, Block::Call { .. })).count();
            let reply = match calls.get(made).filter(|_| asked.contains(&1)) {
                Some((tool, input)) => Reply::tool(tool, input.clone()),
                None => {
                    let lines = (0..padding).map(|line| format!("\nline {line} {}", asked[0]));
                    Reply::text(history::naming(&asked) + &lines.collect::<Vec<_>>().concat())
                }
            };
            reply.held_midway(&stall)
        });
        let (deadline, serving_since) = (Instant::now() + PATIENCE, Instant::now());
        Self { world, disk, scenario, gate, posted: 0, answered: HashSet::new(), deadline, serving_since }
    }

    /// One daemon's life. Returns whether it got to the story's end.
    fn serve(&mut self, end: Option<&End>) -> bool {
        let (crash_at, lifetime) = match end {
            Some(End::At((point, visit))) => (format!("{visit} {point}"), Duration::MAX),
            Some(End::After(lifetime)) => ("list".into(), *lifetime),
            None => ("list".into(), Duration::MAX),
        };
        self.world.env.insert("ROCKPOOL_CRASH_AT".into(), crash_at);
        let mut serving = self.world.try_start();
        self.world.env.remove("ROCKPOOL_CRASH_AT");
        self.serving_since = Instant::now();
        loop {
            if let Some(status) = self.world.exited() {
                assert!(status.success() || status.signal() == Some(9), "the daemon ended with {status}");
                self.cut_power();
                return status.success();
            }
            if self.serving_since.elapsed() >= lifetime {
                self.cut_power();
                return false;
            }
            if serving && self.play() {
                if self.cut_power() {
                    return true;
                }
                kill_process(Pid::from_raw(self.world.pid().cast_signed()).unwrap(), Signal::TERM).unwrap();
                serving = false;
            }
            assert!(Instant::now() < self.deadline, "it never settled");
            std::thread::sleep(
                Duration::from_millis(15).min(lifetime.saturating_sub(self.serving_since.elapsed())),
            );
        }
    }

    /// Returns whether this rig can.
    fn cut_power(&mut self) -> bool {
        self.disk.as_mut().map(|disk| power::cut(&mut self.world, disk)).is_some()
    }

    /// After the last cut, the model is still sent its instructions, and all that was asked and answered.
    fn remembers(&mut self) {
        self.world.start();
        // The cut may have taken the record of a run's end.
        eventually("the story to end again", || self.play());
        self.world.telegram.post(says(FAMILY, "@Rocky #m9"));
        self.world.settle();
        assert!(self.world.stop().success());
        let request = self.world.model.requests().pop().unwrap();
        assert!(history::asked(&request).contains(&9));
        let shown = self.world.telegram.texts(FAMILY);
        for (_, _, text) in self.scenario.posts.iter().filter(|post| post.1 == FAMILY) {
            let Some(mark) = text.strip_prefix("@Rocky ") else { continue };
            assert!(request.mentions(mark), "{mark} is not in the history");
            let answers =
                shown.iter().filter(|it| it.starts_with("Re #m") && it.contains(mark) && !it.contains("#m9"));
            for answer in answers.filter_map(|it| it.lines().next()) {
                assert!(request.mentions(answer), "{answer:?} is not in the history");
            }
        }
        for group in ["family", "global"] {
            let instructions = self.world.read(&format!("groups/{group}/AGENTS.md")).unwrap_or_default();
            assert!(!instructions.is_empty(), "{group} lost its instructions");
        }
    }

    /// Does what people and the model would do by now. Returns whether the story is over.
    fn play(&mut self) -> bool {
        let Scenario { posts, stalls_until, owner_answers, .. } = self.scenario;
        while let Some((_, chat, text)) = posts.get(self.posted).filter(|post| self.holds(post.0)) {
            self.world.telegram.post(says(*chat, text));
            self.posted += 1;
        }
        if self.holds(stalls_until) {
            self.gate.open();
        }
        if *owner_answers {
            self.answer();
        }
        self.world.telegram.acknowledged().len() == posts.len() && self.holds(SETTLED)
    }

    /// Allows all but a repeat: by its button, or on the command line if the question was lost.
    fn answer(&mut self) {
        let sql = "SELECT token, tool LIKE '% again' FROM approvals WHERE state = 'pending'
                   AND NOT EXISTS (SELECT 1 FROM outbox WHERE state IN ('pending', 'sending'))";
        let Ok((token, again)) = self.database().query_row(sql, [], |row| <(String, bool)>::try_from(row))
        else {
            return;
        };
        if self.answered.insert(token.clone()) {
            let (telegram, label) = (&self.world.telegram, if again { "Deny" } else { "Approve" });
            match telegram.prompts(FAMILY).iter().find(|it| it.token() == token) {
                Some(prompt) => drop(telegram.press(prompt, label, OWNER)),
                None => drop(self.world.succeeds(&["approvals", &label.to_lowercase(), &token])),
            }
        }
    }

    fn holds(&self, sql: &str) -> bool {
        if sql == NOW {
            return true;
        }
        let database = self.database();
        if sql.contains("kept.") {
            let kept = self.world.home().join("data/upgrades/format-1/rockpool.db");
            database.execute("ATTACH ? AS kept", [kept.to_str()]).unwrap();
        }
        database.query_row(&format!("SELECT ({sql})"), [], |row| row.get(0)).unwrap()
    }

    /// Read-only and never kept open, so that mending after a crash is left to the daemon.
    fn database(&self) -> Connection {
        let path = self.world.home().join("data/rockpool.db");
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }
}
