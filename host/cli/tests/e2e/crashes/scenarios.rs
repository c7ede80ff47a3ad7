//! The stories that crashes interrupt. Each step waits for a state of the database, so any daemon can carry it on.

use rockpool_supervisor::{Store, store};
use rockpool_testkit::{FAMILY, GUEST, OWNER, World};
use serde_json::{Value, json};

pub struct Scenario {
    pub name: &'static str,
    pub config: &'static [(&'static str, &'static str)],
    /// Runs before the first daemon.
    pub prepare: fn(&mut World),
    /// The family has the output `heater`, on a stand-in board.
    pub has_heater: bool,
    /// Each is posted once its SQL condition holds: in which chat, by whom, and what.
    pub posts: &'static [(&'static str, i64, i64, &'static str)],
    /// What the model calls for `#m1`, one at a time, given an outside server's address. It repeats none.
    pub calls: fn(&str) -> Vec<(&'static str, Value)>,
    /// The model stalls in mid-answer to `#m1` until this holds.
    pub stalls_until: &'static str,
    /// `#m2` gets a run of its own, with a shell's effect, and the model stalls only once its calls for `#m1` are made.
    pub side_by_side: bool,
    /// Once this holds and the model is stalling, the daemon's clock skips an aside's wait.
    pub hurried_when: Option<&'static str>,
    /// Lines that are added to each answer.
    pub padding: usize,
    pub owner_answers: bool,
    /// Holds at the end, whatever crashed. `:effects` counts those of shells and of the outside server.
    pub always: &'static str,
    /// Holds at the end if nothing crashed, which shows that the story is the one intended.
    pub undisturbed: &'static str,
}

pub const NOW: &str = "true";
const DRAFTED: &str = "SELECT count(*) FROM drafts WHERE tried";
const BEGUN: &str = "SELECT count(*) FROM turns";
const FIRST: (&str, i64, i64, &str) = (NOW, FAMILY, OWNER, "@Rocky #m1");
const LIVE: &[(&str, &str)] = &[("channels.telegram", "live_replies = true")];

const PLAIN: Scenario = Scenario {
    name: "",
    config: &[],
    prepare: make_database,
    has_heater: false,
    posts: &[FIRST],
    calls: |_| Vec::new(),
    stalls_until: NOW,
    side_by_side: false,
    hurried_when: None,
    padding: 0,
    owner_answers: true,
    // A job's own row ends with its daemon, and the tries at its work go on.
    always: "SELECT count(*) = 0 FROM turns WHERE state IN ('cut_short', 'set_aside') AND (job IS NULL OR work IS NOT NULL)",
    undisturbed: "SELECT count(*) FROM outbox WHERE state = 'sent' AND text LIKE 'Re #m1%'",
};

pub const FOLLOW_UP: Scenario = Scenario {
    name: "follow-up",
    posts: &[FIRST, (BEGUN, FAMILY, OWNER, "@Rocky #m2")],
    calls: |_| vec![shell("one")],
    stalls_until: "SELECT count(*) = 2 FROM messages",
    undisturbed: ":effects = 1",
    ..PLAIN
};

const SIDE_BY_SIDE: Scenario = Scenario {
    side_by_side: true,
    undisturbed: "SELECT :effects = 1 AND group_concat(text, ', ' ORDER BY id) GLOB '*Re #m2, Re #m1' FROM outbox",
    ..PLAIN
};

pub const ALL: &[Scenario] = &[
    Scenario {
        name: "two chats",
        posts: &[(NOW, FAMILY, OWNER, "chatter"), FIRST, (NOW, OWNER, OWNER, "#m2")],
        ..PLAIN
    },
    FOLLOW_UP,
    Scenario {
        name: "long replies",
        posts: &[FIRST, ("SELECT count(*) FROM outbox", FAMILY, OWNER, "@Rocky #m2")],
        padding: 500,
        undisturbed: "SELECT count(*) = 4 FROM outbox",
        ..PLAIN
    },
    Scenario {
        name: "outside effects",
        calls: |outside| vec![post(outside), ("send_message", json!({"text": "Paid."}))],
        always: "SELECT count(*) >= :effects FROM receipts WHERE tool = 'http_request'",
        undisturbed: "SELECT count(*) = 2 AND :effects = 1 FROM outbox",
        ..PLAIN
    },
    Scenario {
        name: "a write through the proxy",
        // Only in a real sandbox does a program's request pass the proxy.
        config: &[("sandbox", "backend = 'bubblewrap'")],
        calls: |outside| {
            vec![("shell", json!({"command": format!("curl -sf --noproxy '' -d paid {outside}")}))]
        },
        always: "SELECT count(*) >= :effects FROM receipts WHERE tool = 'network'",
        undisturbed: ":effects = 1",
        ..PLAIN
    },
    Scenario {
        name: "a sandbox dies",
        config: &[("limits", "retry_ms = 1")],
        calls: |_| vec![("shell", json!({"command": "echo one >> effects; kill -9 $PPID"}))],
        undisturbed: "SELECT count(*) = 1 FROM turns WHERE state = 'failed'",
        ..PLAIN
    },
    Scenario {
        name: "approval",
        config: &[("autonomy", "always_ask = ['shell']")],
        calls: |_| vec![shell("one")],
        always: "SELECT count(*) >= :effects FROM approvals WHERE state = 'approved' AND taken",
        undisturbed: ":effects = 1",
        ..PLAIN
    },
    Scenario {
        name: "no approval",
        config: &[("autonomy", "always_ask = ['shell']"), ("limits", "approval_seconds = 1")],
        calls: |_| vec![shell("one")],
        owner_answers: false,
        always: ":effects = 0",
        undisturbed: "SELECT count(*) FROM approvals WHERE state = 'expired'",
        ..PLAIN
    },
    Scenario { name: "draft", config: LIVE, stalls_until: DRAFTED, padding: 150, ..PLAIN },
    Scenario {
        name: "buried draft",
        padding: 150,
        config: LIVE,
        posts: &[FIRST, (DRAFTED, FAMILY, OWNER, "/why@rocky_bot")],
        stalls_until: "SELECT count(*) FROM outbox WHERE state IN ('sent', 'unknown')",
        ..PLAIN
    },
    Scenario {
        name: "task",
        calls: |_| vec![("schedule_task", json!({"prompt": "#m2", "at": "in 1s", "check": "echo found"}))],
        always: "SELECT count(*) <= 1 AND count(*) = (SELECT count(*) FROM task_runs WHERE outcome = 'ran') FROM tasks",
        undisturbed: "SELECT count(*) FROM outbox WHERE text = 'Re #m2'",
        ..PLAIN
    },
    Scenario {
        name: "procedure",
        prepare: write_procedure,
        calls: |outside| vec![("sop_run", json!({"name": "pay", "payload": {"url": outside}}))],
        // The owner denies the repeat of a step that was cut off. Only that fails a run.
        // After a crash just past the denial, they are asked again.
        always: "SELECT count(*) <= 1 AND count(*) = total(state = 'done' AND :effects = 2)
                    + (SELECT count(*) > 0 FROM approvals WHERE state = 'denied')
                 FROM sop_runs",
        undisturbed: ":effects = 2",
        ..PLAIN
    },
    Scenario {
        name: "procedure: no approval",
        config: &[("limits", "approval_seconds = 1")],
        prepare: write_procedure,
        calls: |outside| vec![("sop_run", json!({"name": "pay", "payload": {"url": outside}}))],
        owner_answers: false,
        always: "SELECT :effects = 0 AND count(*) <= 1 AND count(*) = total(state = 'failed') FROM sop_runs",
        undisturbed: "SELECT count(*) FROM sop_runs",
        ..PLAIN
    },
    Scenario {
        name: "procedure: an alarm",
        prepare: write_alarm,
        posts: &[("SELECT count(*) FROM acknowledgement_sends", FAMILY, OWNER, "/ack@rocky_bot")],
        always: "SELECT count(*) = 1 AND state = 'done' AND (SELECT value = '1' FROM sop_variables) FROM sop_runs",
        undisturbed: "SELECT count(*) = 1 FROM outbox WHERE text = 'Olive is coming'",
        ..PLAIN
    },
    #[cfg(feature = "hardware")]
    Scenario {
        name: "procedure: a failed sensor",
        prepare: write_thermostat,
        has_heater: true,
        // It only marks the story's end.
        posts: &[(
            "SELECT count(*) FROM sop_failed_sensors, sop_outputs WHERE wanted IS NULL",
            FAMILY,
            OWNER,
            "chatter",
        )],
        always: "SELECT (SELECT value = '1' FROM sop_variables)
                    AND (SELECT count(*) FROM receipts WHERE tool = 'gpio_write' AND outcome = 'ok')
                    AND (SELECT count(*) FROM outbox WHERE text LIKE '%A sensor has failed%')",
        undisturbed: "SELECT count(*) = 1 FROM outbox",
        ..PLAIN
    },
    Scenario {
        name: "side by side: two chats of a group",
        config: &[("groups.family", "chats = ['telegram:-1002003', 'telegram:-1002004']")],
        posts: &[FIRST, (BEGUN, -1002004, OWNER, "@Rocky #m2")],
        stalls_until: "SELECT count(*) FROM turns WHERE state = 'answered'",
        ..SIDE_BY_SIDE
    },
    Scenario {
        name: "side by side: a task",
        calls: |_| vec![("schedule_task", json!({"prompt": "#m2", "at": "in 1s", "context": "chat"}))],
        stalls_until: "SELECT count(*) FROM task_runs WHERE outcome != 'running'",
        always: "SELECT count(*) <= 1 AND count(*) = (SELECT count(*) FROM task_runs WHERE outcome = 'ran') FROM tasks",
        ..SIDE_BY_SIDE
    },
    Scenario {
        name: "side by side: a background job",
        calls: |_| vec![("job_start", json!({"title": "Chore #m2", "prompt": "#m2"}))],
        stalls_until: "SELECT count(*) FROM jobs WHERE state != 'open'",
        always: "SELECT count(*) <= 1 AND count(*) = total(state = 'done') FROM jobs",
        ..SIDE_BY_SIDE
    },
    Scenario {
        name: "side by side: an aside",
        posts: &[FIRST, (BEGUN, FAMILY, GUEST, "@Rocky #m2")],
        // A turn that starts again before there is an aside takes both messages. A repeat may have used up a number.
        stalls_until: "SELECT count(*) FROM turns WHERE state = 'answered' OR through >= 2",
        hurried_when: Some(
            "SELECT count(*) > (SELECT count(*) FROM jobs) FROM meta WHERE key = 'watermark' AND value >= 2",
        ),
        ..SIDE_BY_SIDE
    },
    Scenario { name: "first start", prepare: |_| (), ..PLAIN },
    Scenario {
        name: "upgrade",
        prepare: make_old_database,
        always: "SELECT (SELECT count(*) = 1 FROM outbox WHERE markdown LIKE 'Re #m0%')
                    AND (SELECT count(*) = 1 FROM kept.messages)
                    AND (SELECT count(*) = 0 FROM kept.sqlite_schema WHERE name = 'approvals')",
        undisturbed: NOW,
        ..PLAIN
    },
];

pub fn shell(effect: &str) -> (&'static str, Value) {
    ("shell", json!({"command": format!("echo {effect} >> effects")}))
}

fn post(url: &str) -> (&'static str, Value) {
    ("http_request", json!({"url": url, "method": "POST", "body": "paid"}))
}

fn make_database(world: &mut World) {
    world.status();
}

/// Of the first format, with a message that is due.
fn make_old_database(world: &mut World) {
    let path = world.home().join("data/rockpool.db");
    std::fs::create_dir_all(world.home().join("data")).unwrap();
    Store::open(&path, &[store::SCHEMA]).unwrap();
    let sql = format!(
        "INSERT INTO messages VALUES
             (1, 'telegram:{FAMILY}', '900', 0, '{OWNER}', '', 'family', 'trigger', NULL, 'Olive', 1, '#m0', NULL,
              unixepoch() * 1000, unixepoch() * 1000);
         INSERT INTO cursors VALUES ('family', 'telegram:{FAMILY}', 0, 'old')"
    );
    rusqlite::Connection::open(path).unwrap().execute_batch(&sql).unwrap();
}

fn write_procedure(world: &mut World) {
    make_database(world);
    let manifest = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'\n[[triggers]]\ntype = 'manual'\n\
                    [[triggers]]\ntype = 'cron'\nexpression = '0 0 29 2 *'";
    let steps = [shell("one"), post("{{$.url}}")].into_iter().zip(1..);
    let steps =
        steps.map(|((tool, input), number)| format!("{number}. **Work**\n   - call: {tool} {input}\n"));
    world.write("sops/pay/SOP.toml", manifest);
    world.write("sops/pay/SOP.md", format!("## Steps\n{}", steps.collect::<Vec<_>>().concat()));
}

const COUNT: &str = r#"set: {"count": "{{(vars.count | default(0)) + 1}}"}"#;

/// The sensor is wet from the start.
fn write_alarm(world: &mut World) {
    world.write("sensor", "1");
    let steps = format!(
        "1. **Count**\n   - {COUNT}\n2. **Wait**\n   - wait: 1s\n3. **Raise**\n   - acknowledge: Water!\n\
         4. **Tell**\n   - call: send_message {}",
        json!({"text": "{{steps.3}} is coming"})
    );
    approve_on_sensor(world, "condition = '> 0'\nedge = true", &steps);
}

/// The sensor's file is missing.
#[cfg(feature = "hardware")]
fn write_thermostat(world: &mut World) {
    let call = json!({"name": "heater", "value": "{{$.value < 19}}"});
    let steps =
        format!("1. **Switch**\n   - call: gpio_write {call}\n## On failure\n1. **Count**\n   - {COUNT}");
    approve_on_sensor(world, "", &steps);
}

fn approve_on_sensor(world: &mut World, trigger: &str, steps: &str) {
    let table = format!("path = {:?}\ngroups = ['family']", world.home().join("sensor"));
    world.configure("hardware.sensors.room", &table);
    let head = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'";
    world.write(
        "sops/room/SOP.toml",
        format!("{head}\n[[triggers]]\ntype = 'device'\nname = 'room'\n{trigger}"),
    );
    world.write("sops/room/SOP.md", format!("## Steps\n{steps}\n"));
    world.succeeds(&["sop", "approve", "room"]);
}
