//! Receipts, from a tool call to `rockpool receipts verify`.

use rockpool_testkit::{FAMILY, OWNER, Reply, World};
use serde_json::{Value, json};

use crate::{ask, running, running_with};

/// One turn, with three receipts.
fn work(world: &World) -> rockpool_testkit::Request {
    let calls = Reply::shell("echo hi").and_tool("teleport", json!({})).and_tool("send_message", json!({}));
    world.model.will([calls, Reply::text("Done.")]);
    ask(world, FAMILY, "@Rocky work")
}

fn list(world: &World, arguments: &[&str]) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&[&["receipts", "list", "--json"], arguments].concat())).unwrap()
}

fn sql(world: &World, sql: &str) {
    rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap().execute_batch(sql).unwrap();
}

#[test]
fn every_call_gets_a_receipt_that_the_model_sees_and_that_verifies() {
    let world = running();
    world.succeeds(&["receipts", "verify"]);
    let request = work(&world);
    let rows = list(&world, &[]);
    let column = |name| rows.iter().map(|row| row[name].as_str().unwrap()).collect::<Vec<_>>();
    assert_eq!(column("tool"), ["shell", "teleport", "send_message"]);
    assert_eq!(column("executor"), ["runner", "runner", "host"]);
    assert_eq!(column("outcome").iter().map(|it| *it == "ok").collect::<Vec<_>>(), [true, false, false]);
    assert_eq!(column("input")[0], r#"{"command":"echo hi"}"#);
    assert!(column("id").iter().all(|id| request.mentions(&format!("[receipt: {id}]"))));

    assert_eq!(list(&world, &["--group", "family", "-n", "1"]), rows[2..]);
    assert!(list(&world, &["--group", "main"]).is_empty());
    assert!(world.succeeds(&["receipts", "list"]).contains("echo hi"));
    assert_eq!(world.succeeds(&["receipts", "verify"]).trim(), "Receipts: 3. Faults: 0.");
    assert_eq!(world.telegram.texts(FAMILY), ["Done."]);
}

#[test]
fn editing_removing_reordering_and_truncating_are_detected_offline() {
    let mut world = running();
    work(&world);
    world.stop();
    sql(&world, "CREATE TABLE original AS SELECT * FROM receipts");
    for (change, first_bad) in [
        ("UPDATE receipts SET outcome = 'ok' WHERE seq = 2", 2),
        ("DELETE FROM receipts WHERE seq = 2", 2),
        ("DELETE FROM receipts WHERE seq = 1; UPDATE receipts SET seq = seq - 1", 1),
        ("UPDATE receipts SET seq = -seq WHERE seq > 1; UPDATE receipts SET seq = 5 + seq WHERE seq < 0", 2),
        ("DELETE FROM receipts WHERE seq = 3", 3),
        ("DELETE FROM receipts", 1),
    ] {
        sql(&world, change);
        let error = world.fails(&["receipts", "verify"]);
        assert!(error.contains(&format!("first bad entry is {first_bad}:")), "{change}: {error}");
        sql(&world, "DELETE FROM receipts; INSERT INTO receipts SELECT * FROM original");
        world.succeeds(&["receipts", "verify"]);
    }
}

#[test]
fn a_daemon_that_goes_on_after_a_cut_keeps_the_evidence() {
    let mut world = running();
    work(&world);
    world.stop();
    sql(&world, "DELETE FROM receipts WHERE seq = 3");
    world.start();
    work(&world);
    let found: Value = serde_json::from_str(&world.run(&["receipts", "verify", "--json"]).stdout).unwrap();
    assert_eq!([&found["receipts"], &found["faults"], &found["first_fault"]["seq"]], [5, 1, 3]);
}

#[test]
fn a_reply_that_cites_an_invented_or_another_groups_receipt_is_marked() {
    let world = running();
    work(&world);
    let id = list(&world, &[])[0]["id"].as_str().unwrap().to_owned();
    world.model.will([Reply::text(format!("{id} and rcpt-0123456789abcdef")), Reply::text(&id)]);
    ask(&world, FAMILY, "@Rocky prove it");
    ask(&world, OWNER, "prove it");
    let mark = "(no such receipt was issued)";
    assert_eq!(world.telegram.texts(FAMILY)[1], format!("{id} and rcpt-0123456789abcdef {mark}"));
    assert_eq!(world.telegram.texts(OWNER), [format!("{id} {mark}")]);
}

#[test]
fn receipts_are_shown_in_the_chat_when_asked_for() {
    let world = running_with("autonomy", "show_receipts = true");
    work(&world);
    let (reply, rows) = (world.telegram.texts(FAMILY).remove(0), list(&world, &[]));
    assert!(rows.len() == 3 && rows.iter().all(|row| reply.contains(row["id"].as_str().unwrap())), "{reply}");
}
