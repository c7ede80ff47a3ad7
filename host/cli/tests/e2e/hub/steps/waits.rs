//! Runs that wait.

use rockpool_testkit::{FAMILY, eventually};
use serde_json::json;

use super::{MANUAL, approved, begin, ended, have_the_agent_start, last, runs, say, shell, trace, waiting};
use crate::{running, running_with, stopped};

#[test]
fn a_wait_keeps_its_end_across_a_kill_and_holds_up_only_its_own_source() {
    let mut world = running();
    let count = r#"set: {"n": "{{(vars.n | default(0)) + 1}}"}"#;
    let steps = [count, "if: $.long == true\nwait: 1h", "wait: 2s", &say("Off, {{vars.n}}")];
    approved(&world, "light", MANUAL, &steps);
    let mut long = begin(&world, "light", json!({"long": true}));
    let until = waiting(&world, "light", "waits until ");
    world.kill();
    long.wait().unwrap();
    world.start();

    have_the_agent_start(&world, "light", json!({"long": false}));
    eventually("the short wait", || {
        runs(&world, "light").get(1).is_some_and(|it| it["steps"][2].is_object())
    });
    world.kill();
    world.start();
    world.telegram.wait_for_text(FAMILY, "Off, 2");
    assert_eq!(trace(&ended(&world, "light")), ["1 done", "2 skipped", "3 done", "4 done"]);
    let short = last(&world, "light");
    assert_eq!(short["steps"][1]["note"], "$.long == true does not hold");
    let [from, to] = ["started_at", "ended_at"]
        .map(|it| short["steps"][2][it].as_str().unwrap().parse::<jiff::Timestamp>().unwrap());
    assert!(to.duration_since(from).as_millis() > 1900);
    assert_eq!(runs(&world, "light")[0]["detail"], until, "no restart moves it");

    world.succeeds(&["estop"]);
    eventually("the stop", || runs(&world, "light")[0]["state"] == "cancelled");
    assert_eq!(world.telegram.texts(FAMILY).iter().filter(|it| it.contains("Off")).count(), 1);
}

#[test]
fn a_newer_run_restarts_one_that_waits() {
    let world = running();
    let steps = ["if: $.stay == true\nwait: 1h", &say("Nobody is there")];
    approved(&world, "hall", "admission_policy = 'restart'", &steps);
    let first = begin(&world, "hall", json!({"stay": true}));
    waiting(&world, "hall", "waits until ");
    world.succeeds(&["sop", "run", "hall", "--payload", r#"{"stay": false}"#]);
    let said = String::from_utf8(first.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("a newer one took its place"), "{said}");
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["Nobody is there"]);
}

#[test]
#[cfg(feature = "hardware")]
fn a_press_ends_a_wait_for_it_and_its_absence_takes_the_other_branch() {
    let (board, mut world) = (rockpool_testkit::Board::start(), stopped());
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    world.configure(
        "hardware.pins.bell",
        "board = 'bench'\npin = 4\ndirection = 'input'\ngroups = ['family']",
    );
    let steps = |timeout: &str| {
        let wait = format!("wait_for: devices.bell.value == 1\ntimeout: {timeout}\non_timeout: goto:3");
        [wait, format!("{}\nnext: end", say("Rung")), say("Silence: {{error}}")]
    };
    world.start();
    board.wait_for_watch(4);
    eventually("the bell's level", || world.succeeds(&["device", "list"]).contains("value"));
    approved(&world, "door", "", &steps("200ms").each_ref().map(String::as_str));
    world.succeeds(&["sop", "run", "door"]);
    assert_eq!(trace(&last(&world, "door")), ["1 timed_out", "3 done"]);
    world.telegram.wait_for_text(FAMILY, "did not come about within 200ms");

    approved(&world, "door", "", &steps("1h").each_ref().map(String::as_str));
    let mut run = begin(&world, "door", json!({}));
    waiting(&world, "door", "waits for devices.bell.value == 1, until ");
    board.drive(4, true);
    assert!(run.wait().unwrap().success());
    assert_eq!(trace(&last(&world, "door")), ["1 done", "2 done"]);
}

#[test]
fn approving_a_newer_version_lets_a_run_that_waits_finish_unasked() {
    let world = running_with("autonomy", "always_ask = ['shell']");
    approved(&world, "fan", MANUAL, &["acknowledge: The fan is on", &shell("echo old")]);
    have_the_agent_start(&world, "fan", json!({}));
    world.telegram.wait_for_text(FAMILY, "The fan is on");
    approved(&world, "fan", MANUAL, &[&shell("echo new")]);
    world.telegram.post(rockpool_testkit::says(FAMILY, "/ack"));
    assert_eq!(ended(&world, "fan")["steps"][1]["output"].as_str().unwrap().trim(), "old");
}

#[test]
fn events_queue_while_as_many_runs_wait_for_an_owner_as_may() {
    let world = running();
    approved(&world, "pay", &format!("max_pending_approvals = 1\n{MANUAL}"), &["kind: checkpoint"]);
    let mut first = begin(&world, "pay", json!({}));
    let token = world.wait_for_approval();
    have_the_agent_start(&world, "pay", json!({}));
    world.model.wait_for_request(2);
    assert_eq!(last(&world, "pay")["state"], "queued");
    world.succeeds(&["approvals", "approve", &token]);
    assert!(first.wait().unwrap().success());
    waiting(&world, "pay", "asks an owner");
}
