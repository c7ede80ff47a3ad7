//! The history checker passes a sound history, and fails one that was doctored to break each of its rules.

use std::fs;
use std::process::Command;

use rockpool_testkit::history::{self, Rule};
use rockpool_testkit::{BOT_TOKEN, FAMILY, Reply, World};
use serde_json::json;

use crate::{ask, running};

/// Two answered messages, each with an effect and its receipt.
fn sound() -> World {
    let mut world = running();
    world.model.answers(history::answer);
    for mark in ["#m1", "#m2"] {
        world.model.will([Reply::shell(&format!("echo '{mark}' >> effects"))]);
        ask(&world, FAMILY, &format!("@Rocky {mark}"));
    }
    world.stop();
    assert_eq!(history::check(&world, &[]), []);
    world
}

#[track_caller]
fn assert_breaks(world: &World, effects: &[String], rule: Rule, words: &str) {
    let found = history::check(world, effects);
    assert!(found.iter().any(|it| it.0 == rule && it.1.contains(words)), "{rule:?}, {words}: {found:?}");
}

#[test]
fn it_finds_what_was_doctored_in_the_database() {
    let cases = [
        ("DELETE FROM messages WHERE seq = 1", Rule::Fate, "is not stored"),
        ("UPDATE turns SET state = 'interrupted' WHERE id = 2", Rule::Fate, "settled by 0 turns"),
        ("UPDATE turns SET state = 'open' WHERE id = 2", Rule::Fate, "never ended"),
        ("UPDATE turns SET state = 'cut_short' WHERE id = 2", Rule::Fate, "with 0 notices"),
        ("UPDATE outbox SET markdown = 'Re' WHERE id = 2", Rule::Fate, "counts as answered"),
        ("UPDATE outbox SET state = 'unknown' WHERE id = 2", Rule::Fate, "nobody was told"),
        ("UPDATE outbox SET state = 'sending' WHERE id = 2", Rule::Fate, "nobody was told"),
        ("UPDATE outbox SET platform_id = '99' WHERE id = 2", Rule::Fate, "is not shown"),
        ("UPDATE turns SET after = 0", Rule::Once, "settled by 2 turns"),
        ("DELETE FROM outbox WHERE id = 2", Rule::Once, "shown more often"),
        ("UPDATE messages SET seq = 3 WHERE seq = 1", Rule::Order, "stored ahead"),
        ("UPDATE outbox SET position = 0 WHERE id = 2", Rule::Order, "overtook"),
        ("UPDATE receipts SET outcome = 'failed' WHERE seq = 1", Rule::Receipts, "edited"),
        ("DELETE FROM receipts WHERE seq = 2", Rule::Receipts, "removed"),
        (
            "PRAGMA writable_schema = ON;
             UPDATE sqlite_schema SET sql = replace(sql, '(turn)', '(chat)') WHERE name = 'outbox_by_turn'",
            Rule::Database,
            "missing from index",
        ),
    ];
    let world = sound();
    let database = world.home().join("data/rockpool.db");
    let original = fs::read(&database).unwrap();
    for (sql, rule, words) in cases {
        rusqlite::Connection::open(&database).unwrap().execute_batch(sql).unwrap();
        assert_breaks(&world, &[], rule, words);
        fs::write(&database, &original).unwrap();
    }
    assert_eq!(history::check(&world, &[]), []);
}

#[test]
fn it_finds_what_was_doctored_outside_it() {
    let world = sound();
    assert_breaks(&world, &["paid".into(), "paid".into()], Rule::Once, "\"paid\" happened again");
    world.write("groups/family/effects", "#m1\n#m2\n#m1\n");
    assert_breaks(&world, &[], Rule::Once, "\"#m1\" happened again");

    let url = format!("{}/bot{BOT_TOKEN}/sendMessage", world.telegram.url());
    for (text, rule, words) in
        [("Re #m2", Rule::Once, "answered again"), ("Re #m0", Rule::Order, "after a later")]
    {
        let body = json!({ "chat_id": FAMILY, "text": text }).to_string();
        let curl = ["--noproxy", "*", "-fH", "content-type: application/json", "-d", &body, &url];
        assert!(Command::new("curl").args(curl).output().unwrap().status.success());
        assert_breaks(&world, &[], rule, words);
    }

    let mut stray =
        Command::new("sleep").arg("60").current_dir(world.home().join("groups/family")).spawn().unwrap();
    assert_breaks(&world, &[], Rule::Stray, "sleep");
    stray.kill().and_then(|()| stray.wait()).unwrap();
}
