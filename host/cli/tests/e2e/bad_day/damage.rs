//! Rows that can't be read, pages that are gone, and a database that is older than the conversations.

use std::fs;
use std::os::unix::fs::FileExt;

use rockpool_testkit::{FAMILY, OWNER, Reply, World, eventually, says};
use rusqlite::Connection;

use crate::tasks::{let_pass, log, task};
use crate::{ask, is_alive, running, stopped};

fn database(world: &World) -> Connection {
    Connection::open(world.home().join("data/rockpool.db")).unwrap()
}

fn with_two_due_tasks() -> World {
    let world = stopped();
    for (id, prompt) in [(1, "Water the plants"), (2, "Put the bins out")] {
        task(&world, &["add", prompt, "--group", "family", "--every", "24h"]);
        let_pass(&world, id, 24);
    }
    world
}

#[test]
fn after_a_return_to_an_earlier_database_each_message_gets_its_own_answer() {
    for lost_messages in [1, 3] {
        let mut world = running();
        world.model.answers(|request| {
            Reply::text(format!("About {}", request.prompt().rsplit('#').next().unwrap().get(..1).unwrap()))
        });
        ask(&world, FAMILY, "@Rocky #a");
        let (earlier, file) = (world.home().join("earlier.db"), world.home().join("data/rockpool.db"));
        database(&world).execute("VACUUM INTO ?", [earlier.to_str()]).unwrap();
        (0..lost_messages).for_each(|_| drop(ask(&world, FAMILY, "@Rocky #b")));
        world.stop();
        for suffix in ["db-wal", "db-shm"] {
            fs::remove_file(file.with_extension(suffix)).ok();
        }
        fs::rename(earlier, file).unwrap();
        world.start();

        assert!(ask(&world, FAMILY, "@Rocky #c").mentions("About b"));
        ask(&world, FAMILY, "@Rocky #d");
        assert_eq!(world.telegram.texts(FAMILY)[1 + lost_messages..], ["About c", "About d"]);
        world.restart();
        world.settle();
        let told = world.telegram.texts(OWNER);
        assert!(told.len() == 1 && told[0].contains("older than the conversations"), "{told:?}");
    }
}

#[test]
fn a_task_whose_time_is_unreadable_is_paused_and_reported_and_the_others_run() {
    for damage in ["place = 'soon'", "zone = 'Middle/Earth'", "place = '{\"next\":7}', next_at = -9e18"] {
        let mut world = with_two_due_tasks();
        database(&world).execute(&format!("UPDATE tasks SET {damage} WHERE id = 1"), ()).unwrap();
        assert_eq!(task(&world, &["list"]).as_array().unwrap().len(), 2);
        world.succeeds(&["status"]);
        world.start();

        assert_eq!(log(&world, "2", 1)[0]["outcome"], "ran");
        assert!(world.telegram.wait_for_text(OWNER, "Water the plants").text.contains("task resume 1"));
        if damage.starts_with("place") {
            assert!(task(&world, &["resume", "1"])["next"].is_string());
        }
        task(&world, &["cancel", "1"]);
    }
}

#[test]
fn a_task_whose_index_entry_is_wrong_still_runs() {
    for next_at in ["9e18", "-9e18", "NULL"] {
        let mut world = with_two_due_tasks();
        database(&world).execute(&format!("UPDATE tasks SET next_at = {next_at}"), ()).unwrap();
        world.start();
        assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["OK", "OK"]);
    }
}

#[test]
fn a_bad_row_in_any_table_is_set_aside_and_reported_and_the_rest_go_on() {
    const NOT_TEXT: &str = "CAST(x'ff' AS TEXT)";
    let message = |text: &str, sender: &str| {
        format!(
            "INSERT INTO messages (chat, platform_id, revision, sender, account, grp, role, sender_name, owner, text, sent_at, received_at)
             VALUES ('telegram:{FAMILY}', '900', 0, '7', '7', 'family', 'trigger', {sender}, 0, '{text}', 0, 0)"
        )
    };
    let send = |chat: &str, kind: &str| {
        format!(
            "INSERT INTO outbox (chat, kind, markdown, queued_at) VALUES ('{chat}', '{kind}', 'Dinner is at seven', 0)"
        )
    };
    for (table, damage, quoted) in [
        ("tasks", "UPDATE tasks SET context = 'stale' WHERE id = 1".into(), "Water the plants"),
        ("tasks", "UPDATE tasks SET state = 'activ' WHERE id = 1".into(), "Water the plants"),
        ("messages", message("Is the door locked?", NOT_TEXT), "Is the door locked?"),
        ("outbox", send("nowhere", "reply"), "Dinner is at seven"),
        ("outbox", send(&format!("telegram:{FAMILY}"), "letter"), "Dinner is at seven"),
        ("cursors", format!("UPDATE cursors SET conversation = {NOT_TEXT}"), "family"),
        ("faults", format!("INSERT INTO faults VALUES ('model', {NOT_TEXT}, 0)"), "model"),
        ("meta", "UPDATE meta SET value = 'high' WHERE key = 'watermark'".into(), "watermark"),
    ] {
        let mut world = running();
        ask(&world, FAMILY, "@Rocky the first");
        world.stop();
        for (id, prompt) in [(1, "Water the plants"), (2, "Put the bins out")] {
            task(&world, &["add", prompt, "--group", "family", "--every", "24h"]);
            let_pass(&world, id, 24 * i64::from(id - 1));
        }
        database(&world).execute(&damage, ()).unwrap();
        world.start();

        let told = world.telegram.wait_for_text(OWNER, &format!("table {table}")).text;
        assert!(told.contains(quoted), "{told}");
        assert_eq!(log(&world, "2", 1)[0]["outcome"], "ran", "{damage}");
        assert!(!ask(&world, FAMILY, "@Rocky the second").prompt().contains("the first"), "{damage}");
        let (answers, notices): (Vec<_>, Vec<_>) =
            world.telegram.texts(FAMILY).into_iter().partition(|it| it == "OK");
        assert_eq!((answers.len(), notices.len()), (3, usize::from(table == "messages")), "{damage}");
        assert!(world.succeeds(&["status"]).contains(&format!("table {table}")));
    }
}

/// Zeroes the first page of a table, as a failing card does.
fn zero(world: &World, table: &str) {
    let database = database(world);
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = ?";
    let page: u32 = database.query_row(sql, [table], |row| row.get(0)).unwrap();
    database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let file = fs::File::options().write(true).open(world.home().join("data/rockpool.db")).unwrap();
    file.write_all_at(&[0; 4096], u64::from(page - 1) * 4096).unwrap();
}

#[test]
fn a_daemon_whose_database_is_damaged_under_it_tells_the_owner_and_exits() {
    let mut world = running();
    ask(&world, FAMILY, "@Rocky hello");
    zero(&world, "messages");
    world.telegram.post(says(FAMILY, "@Rocky are you there?"));

    world.telegram.wait_for_text(OWNER, "rockpool restore");
    eventually("the exit", || world.exited().inspect(|status| assert!(!status.success())).is_some());
    assert_eq!(world.telegram.acknowledged().len(), 1, "a message was taken that could not be kept");
}

#[test]
fn the_stop_works_with_a_damaged_database() {
    let world = running();
    world.model.will([Reply::shell("echo $$ > pid; sleep 600")]);
    world.telegram.post(says(FAMILY, "@Rocky work"));
    eventually("the command", || world.read("groups/family/pid").is_some_and(|it| it.ends_with('\n')));
    zero(&world, "turns");

    assert!(world.succeeds(&["estop"]).contains("Stopped"));
    eventually("the command to end", || !is_alive(&world.read("groups/family/pid").unwrap()));
    assert!(world.read("data/stopped").is_some(), "the stop would not outlast a restore");
}

#[test]
fn a_forged_transcript_holds_up_no_waiting_work() {
    let mut world = running();
    ask(&world, FAMILY, "@Rocky hello");
    world.stop();
    let transcript =
        fs::read_dir(world.home().join("data/state/family")).unwrap().next().unwrap().unwrap().path();
    let forged = r#"{"seq":99999999999,"kind":"reply","content":[]}"#;
    fs::write(&transcript, format!("{}{forged}\n", fs::read_to_string(&transcript).unwrap())).unwrap();
    task(&world, &["add", "Put the bins out", "--every", "24h"]);
    let_pass(&world, 1, 24);
    world.start();

    assert_eq!(log(&world, "1", 1)[0]["outcome"], "ran");
}

#[test]
fn a_cursor_past_the_newest_message_is_mended() {
    let mut world = running();
    ask(&world, FAMILY, "@Rocky the first");
    world.stop();
    database(&world).execute("UPDATE cursors SET seq = 999999", ()).unwrap();
    world.start();

    world.telegram.wait_for_text(OWNER, "was damaged, and is mended");
    assert!(!ask(&world, FAMILY, "@Rocky the second").prompt().contains("the first"));
}
