//! One scenario from start to end, with the daemon killed, or the power cut, at the given points.

use std::collections::{HashMap, HashSet};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rockpool_testkit::{
    Block, Board, FAMILY, Gate, OWNER, PATIENCE, Reply, Server, Settings, World, eventually, history, says,
};
use rusqlite::{Connection, OpenFlags};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::power::{self, Disk};
use super::scenarios::{NOW, Scenario, shell};
use crate::ROCKPOOL;
use crate::soak::clock::Clock;

/// How long another person's message waits for a busy turn.
const ASIDE_SECONDS: i64 = 10;

const SETTLED: &str = "SELECT NOT EXISTS (
    SELECT 1 FROM cursors c JOIN messages m USING (grp, chat) WHERE role = 'trigger' AND m.seq > c.seq
    UNION ALL SELECT 1 FROM turns WHERE state = 'open'
    UNION ALL SELECT 1 FROM outbox WHERE state IN ('pending', 'sending')
    UNION ALL SELECT 1 FROM drafts
    UNION ALL SELECT 1 FROM jobs WHERE state = 'open'
    UNION ALL SELECT 1 FROM tasks WHERE state = 'active'
    UNION ALL SELECT 1 FROM sop_runs WHERE ended_at IS NULL)";

/// No call that is said to have had its effect may lack one. A `network` receipt says only that a request was allowed.
const EFFECTS_KEPT: &str = "SELECT count(*) <= :effects FROM receipts
    WHERE outcome = 'ok' AND tool != 'network' AND (input GLOB '*effects*' OR input GLOB '*paid*')";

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
    _board: Option<Board>,
    scenario: &'a Scenario,
    gate: Gate,
    /// Whether the model has stalled for this daemon, since the clock was last set.
    stalled: Arc<AtomicBool>,
    /// With how far ahead it is.
    clock: Option<(Clock, i64)>,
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

fn holds(database: &Connection, sql: &str) -> bool {
    database.query_row(&format!("SELECT ({sql})"), [], |row| row.get(0)).unwrap()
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
        let board = scenario.has_heater.then(Board::start);
        if let Some(board) = &board {
            world
                .configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
            world.configure(
                "hardware.pins.heater",
                "board = 'bench'\npin = 5\ndirection = 'output'\ngroups = ['family']",
            );
        }
        let disk = rig.power_cuts.then(|| Disk::under(&world));
        (scenario.prepare)(&mut world);
        disk.iter().for_each(Disk::sync);

        let clock = scenario.hurried_when.map(|_| (Clock::with_timers(&mut world), 0));

        let Scenario { padding, side_by_side, .. } = *scenario;
        let calls = (scenario.calls)(&format!("http://{}/", outside.address)).into_iter().map(|it| (1, it));
        let calls: Vec<_> = calls.chain(side_by_side.then(|| (2, shell("two")))).collect();
        let (gate, stalled) = (Gate::default(), Arc::<AtomicBool>::default());
        let (stall, stalling) = (gate.clone(), stalled.clone());
        world.model.answers(move |request| {
            let asked = history::asked(request);
            let was_made = |wanted: &Value| {
                let mut blocks = request.turns.iter().flat_map(|turn| &turn.blocks);
                blocks.any(|block| matches!(block, Block::Call { input, .. } if input == wanted))
            };
            let call = calls.iter().find(|(mark, (_, input))| asked.contains(mark) && !was_made(input));
            let reply = match call {
                Some((_, (tool, input))) => Reply::tool(tool, input.clone()),
                None => {
                    let lines = (0..padding).map(|line| format!("\nline {line} {}", asked[0]));
                    Reply::text(history::naming(&asked) + &lines.collect::<Vec<_>>().concat())
                }
            };
            if !asked.contains(&1) || side_by_side && call.is_some() {
                return reply;
            }
            stalling.store(true, Ordering::Relaxed);
            reply.held_midway(&stall)
        });
        let (deadline, serving_since) = (Instant::now() + PATIENCE, Instant::now());
        Self {
            world,
            disk,
            _board: board,
            scenario,
            gate,
            stalled,
            clock,
            posted: 0,
            answered: HashSet::new(),
            deadline,
            serving_since,
        }
    }

    /// One daemon's life. Returns whether it got to the story's end.
    fn serve(&mut self, end: Option<&End>) -> bool {
        let (crash_at, lifetime) = match end {
            Some(End::At((point, visit))) => (format!("{visit} {point}"), Duration::MAX),
            Some(End::After(lifetime)) => ("list".into(), *lifetime),
            None => ("list".into(), Duration::MAX),
        };
        self.world.env.insert("ROCKPOOL_CRASH_AT".into(), crash_at);
        self.stalled.store(false, Ordering::Relaxed);
        let serving = self.world.try_start();
        self.world.env.remove("ROCKPOOL_CRASH_AT");
        let pid = self.world.pid();
        let got_to_the_end = self.follow(serving, lifetime);
        if self.clock.is_some() {
            Clock::clean_up_after(pid);
        }
        got_to_the_end
    }

    /// Plays the story until the daemon ends. Returns whether the story did.
    fn follow(&mut self, mut serving: bool, lifetime: Duration) -> bool {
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
                Duration::from_millis(25).min(lifetime.saturating_sub(self.serving_since.elapsed())),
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
        // A turn that was cut short may never have started the run that the model stalls for.
        self.gate.open();
        self.world.telegram.post(says(FAMILY, "@Rocky #m9"));
        self.world.settle();
        assert!(self.world.stop().success());
        let request = self.world.model.requests().pop().unwrap();
        assert!(history::asked(&request).contains(&9));
        let shown = self.world.telegram.texts(FAMILY);
        for (.., text) in self.scenario.posts.iter().filter(|post| post.1 == FAMILY) {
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
        let Scenario { posts, stalls_until, hurried_when, owner_answers, .. } = self.scenario;
        let database = self.database();
        while let Some((_, chat, sender, text)) = posts.get(self.posted).filter(|it| holds(&database, it.0)) {
            self.world
                .telegram
                .post(says(*chat, text).from(*sender, if *sender == OWNER { "Olive" } else { "Gus" }));
            self.posted += 1;
        }
        if holds(&database, stalls_until) {
            self.gate.open();
        }
        if hurried_when.is_some_and(|sql| holds(&database, sql))
            && self.stalled.swap(false, Ordering::Relaxed)
            && let Some((clock, ahead)) = &mut self.clock
        {
            *ahead += ASIDE_SECONDS;
            clock.set(*ahead);
        }
        if *owner_answers {
            self.answer(&database);
        }
        self.world.telegram.acknowledged().len() == posts.len() && holds(&database, SETTLED)
    }

    /// Allows all but a repeat: by its button, or on the command line if the question was lost.
    fn answer(&mut self, database: &Connection) {
        let sql = "SELECT token, tool LIKE '% again' FROM approvals WHERE state = 'pending'
                   AND NOT EXISTS (SELECT 1 FROM outbox WHERE state IN ('pending', 'sending'))";
        let Ok((token, again)) = database.query_row(sql, [], |row| <(String, bool)>::try_from(row)) else {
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
        let database = self.database();
        if sql.contains("kept.") {
            let kept = self.world.home().join("data/upgrades/format-1/rockpool.db");
            database.execute("ATTACH ? AS kept", [kept.to_str()]).unwrap();
        }
        holds(&database, sql)
    }

    /// Read-only and never kept open, so that mending after a crash is left to the daemon.
    fn database(&self) -> Connection {
        let path = self.world.home().join("data/rockpool.db");
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
    }
}
