//! `[retention]`: what goes, and what never does.

mod receipts;

use std::fs::File;
use std::time::{Duration, SystemTime};

use rockpool_testkit::{FAMILY, Fault, Gate, OWNER, Reply, World, eventually, says};
use rusqlite::Connection;
use serde_json::json;

use crate::{ask, running, stopped};

fn database(world: &World) -> Connection {
    Connection::open(world.home().join("data/rockpool.db")).unwrap()
}

fn column(world: &World, sql: &str) -> Vec<String> {
    let database = database(world);
    let mut rows = database.prepare(sql).unwrap();
    rows.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Moves all that is stored 40 days into the past.
fn let_time_pass(world: &World) {
    let sql = "UPDATE messages SET sent_at = sent_at - AGO, received_at = received_at - AGO;
               UPDATE turns SET started_at = started_at - AGO, ended_at = ended_at - AGO;
               UPDATE outbox SET queued_at = queued_at - AGO";
    database(world).execute_batch(&sql.replace("AGO", "40 * 86400000")).unwrap();
    for path in transcripts(world, "main").into_iter().chain(transcripts(world, "family")) {
        let file = File::open(world.home().join(path)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(40 * 86_400)).unwrap();
    }
}

fn transcripts(world: &World, group: &str) -> Vec<String> {
    let files = std::fs::read_dir(world.home().join("data/state").join(group)).into_iter().flatten();
    files.map(|it| format!("data/state/{group}/{}", it.unwrap().file_name().display())).collect()
}

#[test]
fn old_messages_go_only_when_asked_and_are_not_answered_again() {
    let mut world = running();
    world.model.will([Reply::text("Noted."), Reply::tool("history_search", json!({"query": "walrus"}))]);
    let first = world.telegram.post(says(FAMILY, "@Rocky the walrus is called Wanda"));
    world.settle();
    ask(&world, FAMILY, "@Rocky what is it called?");
    (0..250).for_each(|_| drop(world.telegram.post(says(FAMILY, "chatter"))));
    world.settle();
    let indexed = "SELECT 'x' FROM remark_words WHERE remark_words MATCH '\"family:wanda\"'";
    assert_eq!(column(&world, indexed).len(), 1);
    let_time_pass(&world);
    world.restart();
    assert_eq!(world.status()["messages"]["stored"], 252);

    world.configure("retention", "message_days = 30\ntranscript_days = 30");
    world.wait_for_log("retention: pruned");
    assert_eq!(world.status()["messages"]["stored"], 0);
    assert_eq!(world.status()["outbox"]["sent"], 0);
    assert_eq!(world.status()["turns"]["answered"], 1);
    assert!(column(&world, indexed).is_empty() && transcripts(&world, "family").is_empty());
    assert!(world.succeeds(&["receipts", "verify"]).contains("Receipts: 1. Faults: 0"));

    world.model.take_requests();
    world.telegram.deliver(json!({ "message": first }));
    world.telegram.edit(&first, "@Rocky the seal is called Sam");
    world.settle();
    assert!(world.model.requests().is_empty());
    assert!(!ask(&world, FAMILY, "@Rocky hello").mentions("Wanda"));
    assert_eq!(column(&world, "SELECT seq || role FROM messages"), ["253context", "254trigger"]);
}

#[test]
fn nothing_due_open_or_unsent_goes() {
    let (mut world, gate) = (running(), Gate::default());
    ask(&world, FAMILY, "@Rocky settled");
    world.telegram.fail("sendMessage", [Fault::Status(400, "Bad Request: no")]);
    world.telegram.post(says(FAMILY, "@Rocky unsent"));
    world.settle();
    world.model.take_requests();
    world.model.will([Reply::text("At last.").held(&gate)]);
    world.telegram.post(says(FAMILY, "before open"));
    world.telegram.post(says(FAMILY, "@Rocky open"));
    world.model.wait_for_request(1);
    world.telegram.post(says(FAMILY, "@Rocky due"));
    world.telegram.wait_until_confirmed();
    let_time_pass(&world);

    world.configure("retention", "message_days = 1\ntranscript_days = 1");
    world.wait_for_log("retention: pruned");
    let kept = column(&world, "SELECT text FROM messages");
    assert_eq!(kept, ["@Rocky unsent", "before open", "@Rocky open", "@Rocky due"]);
    assert_eq!(transcripts(&world, "family").len(), 1);
    assert!(world.succeeds(&["why", "2"]).contains("is failed"));
    gate.open();
    world.settle();
    assert!(world.model.requests().pop().unwrap().prompt().contains("due"));
    world.succeeds(&["outbox", "resend", "2"]);
}

#[test]
fn an_archive_keeps_its_end_and_no_link_is_followed() {
    let mut world = stopped();
    world.write("data/state/family/talk.archive.jsonl", "old\n".repeat(400_000) + "newest\n");
    world.write("precious.jsonl", "mine\n".repeat(400_000));
    let link = world.home().join("data/state/family/link.archive.jsonl");
    std::os::unix::fs::symlink(world.home().join("precious.jsonl"), link).unwrap();
    world.configure("retention", "archive_mb = 1");
    world.start();
    world.wait_for_log("1 transcript files");
    let archive = world.read("data/state/family/talk.archive.jsonl").unwrap();
    assert!(archive.len() == 1 << 20 && archive.ends_with("old\nnewest\n"));
    assert_eq!(world.read("precious.jsonl").unwrap().len(), 2_000_000);
    assert_eq!(transcripts(&world, "family").len(), 2);
}

#[test]
fn finished_jobs_are_bounded_with_no_setting() {
    let mut world = running();
    ask(&world, OWNER, "hello");
    world.stop();
    let sql = "
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10500)
        INSERT INTO turns (grp, chat, after, through, state, started_at, ended_at, job)
        SELECT 'main', 'terminal:main', -1, -1, 'answered', 0, iif(i = 10400, 0, unixepoch() * 1000), 'task 1' FROM n;
        INSERT INTO outbox (chat, kind, turn, markdown, state, queued_at) VALUES ('terminal:main', 'reply', 2, 'Hi', 'sent', 0);
        INSERT INTO approvals (token, grp, chat, tool, scope, action, digest, needs_code, state, asked_at, expires_at, job)
        SELECT column1, 'main', 'terminal:main', 't', '', '', '', 0, 'denied', 0, 0, column2
        FROM (VALUES ('of a job', 'task 1'), ('of a chat', NULL))";
    database(&world).execute_batch(sql).unwrap();
    world.start();
    eventually("the pruning", || column(&world, "SELECT token FROM approvals") == ["of a chat"]);
    // The newest 10,000 but for the old one, and the one that said something.
    assert_eq!(column(&world, "SELECT job FROM turns WHERE job IS NOT NULL").len(), 10_000);
    assert_eq!(column(&world, "SELECT state FROM turns WHERE id <= 3").len(), 2);
}
