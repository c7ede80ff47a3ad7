//! Steps that fail, run out of time or are cut off.

use rockpool_testkit::{FAMILY, OWNER, eventually};
use serde_json::json;

use super::{approved, begin, ended, last, say, shell, trace, write};
use crate::{running, running_with, stopped};

#[test]
fn a_step_is_retried_and_then_every_step_for_a_failure_is_taken() {
    let world = running();
    let steps = [
        format!("{}\nretry: 3", shell("test -e tried || { touch tried; exit 1; }")),
        format!("{}\ntimeout: 300ms\non_timeout: continue", shell("sleep 20")),
        format!("{}\non_failure: goto:5", shell("exit 2")),
        say("Passed over"),
        shell("echo jammed; exit 3"),
        say("Never reached"),
        format!("## On failure\n{}", shell("exit 4")),
        say("Stopped: {{error}}"),
    ];
    approved(&world, "pump", "", &steps.each_ref().map(String::as_str));
    assert!(world.fails(&["sop", "run", "pump"]).contains("step 5 (Step): jammed"));
    let run = last(&world, "pump");
    assert_eq!(
        trace(&run),
        ["1 failed", "1 done", "2 timed_out", "3 failed", "5 failed", "7 failed", "8 done"]
    );
    let note = |index: usize| run["steps"][index]["note"].as_str().unwrap();
    assert!(note(0).ends_with("it is tried again in 1s") && note(3).ends_with("goes on at step 5"), "{run}");
    assert_eq!((&run["steps"][1]["tries"], &run["steps"][6]["for_failure"]), (&json!(2), &json!(true)));
    world.telegram.wait_for_text(FAMILY, "Stopped: step 5 (Step): jammed");
    assert_eq!(world.telegram.texts(FAMILY).len(), 1);
}

#[test]
fn a_loop_ends_by_its_condition_or_at_its_limit() {
    let world = stopped();
    let count = r#"set: {"n": "{{(vars.n | default(0)) + 1}}"}"#;
    approved(
        &world,
        "count",
        "",
        &[count, "if: vars.n < $.most\nnext: 1\non_failure: continue", "## On failure\nset: {\"n\": 0}"],
    );
    world.succeeds(&["sop", "run", "count", "--payload", r#"{"most": 2}"#]);
    assert_eq!(trace(&last(&world, "count")), ["1 done", "2 done", "1 done", "2 skipped"]);
    let said = world.fails(&["sop", "run", "count", "--payload", r#"{"most": 9999}"#]);
    assert!(said.contains("a run may come to one step 256 times"), "{said}");
    assert_eq!(trace(&last(&world, "count"))[511..], ["2 done", "1 failed", "3 done"]);
}

#[test]
fn a_checkpoint_that_nobody_answers_branches_but_a_no_is_not_asked_again() {
    let world = running_with("limits", "approval_seconds = 600");
    let steps = |timeout: &str| {
        let ask = format!("kind: checkpoint\ntimeout: {timeout}\non_timeout: goto:3\non_failure: retry:2");
        [ask, format!("{}\nnext: end", say("Opened")), say("Left shut")]
    };
    approved(&world, "gate", "", &steps("300ms").each_ref().map(String::as_str));
    world.succeeds(&["sop", "run", "gate"]);
    assert_eq!(trace(&last(&world, "gate")), ["1 timed_out", "3 done"]);
    assert_eq!(world.succeeds(&["approvals", "list", "--json"]).trim(), "[]");

    approved(&world, "gate", "", &steps("1h").each_ref().map(String::as_str));
    let mut run = begin(&world, "gate", json!({}));
    world.succeeds(&["approvals", "deny", &world.wait_for_approval()]);
    assert!(!run.wait().unwrap().success());
    assert_eq!(trace(&last(&world, "gate")), ["1 failed"]);
}

#[test]
#[cfg(feature = "hardware")]
fn an_alarm_that_is_cut_off_goes_on_with_no_owner() {
    let (board, mut world) = (rockpool_testkit::Board::start(), stopped());
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    world.configure(
        "hardware.pins.valve",
        "board = 'bench'\npin = 5\ndirection = 'output'\ngroups = ['family']",
    );
    let steps = [
        "wait: 1s".into(),
        r#"call: gpio_write {"name": "valve", "value": 1}"#.into(),
        format!("{}\non_failure: continue", shell("echo once >> log; sleep 20")),
        say("A leak!"),
    ];
    approved(&world, "leak", "", &steps.each_ref().map(String::as_str));
    world.start();
    eventually("the board", || !board.writes(5).is_empty());
    let mut run = begin(&world, "leak", json!({}));
    board.set_replies_lost(true);
    eventually("the write", || board.writes(5).contains(&true));
    world.kill();
    run.wait().unwrap();
    board.set_replies_lost(false);
    world.start();
    eventually("the command", || world.read("groups/family/log").is_some());
    world.kill();
    world.start();

    world.telegram.wait_for_text(FAMILY, "A leak!");
    assert_eq!(trace(&ended(&world, "leak")), ["1 done", "2 done", "3 failed", "4 done"]);
    assert_eq!(board.writes(5).iter().filter(|it| **it).count(), 2);
    assert_eq!(world.read("groups/family/log").unwrap(), "once\n");
    assert!(world.telegram.prompts(OWNER).is_empty());
}

#[test]
#[cfg(feature = "hardware")]
fn a_second_try_at_on_does_not_undo_a_later_off() {
    let (board, mut world) = (rockpool_testkit::Board::start(), stopped());
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    world.configure(
        "hardware.pins.heater",
        "board = 'bench'\npin = 5\ndirection = 'output'\ngroups = ['family']",
    );
    approved(&world, "on", "", &[r#"call: gpio_write {"name": "heater", "value": 1}"#]);
    approved(&world, "off", "", &[r#"call: gpio_write {"name": "heater", "value": 0}"#]);
    world.start();
    eventually("the board", || !board.writes(5).is_empty());
    board.set_replies_lost(true);
    let mut run = begin(&world, "on", json!({}));
    eventually("the write", || board.writes(5).contains(&true));
    world.kill();
    run.wait().unwrap();
    board.set_replies_lost(false);
    world.succeeds(&["sop", "run", "off"]);
    world.start();
    assert!(ended(&world, "on")["detail"].as_str().unwrap().contains("has set heater otherwise since"));
    assert!(!board.level(5));
}

#[test]
fn a_message_is_sent_once_whether_the_kill_comes_before_or_after_it_is_queued() {
    let mut world = stopped();
    approved(&world, "bell", "", &[&say("Ring {{$.n}}")]);
    world.env.insert("ROCKPOOL_CRASH_AT".into(), "nowhere".into());
    world.start();
    world.succeeds(&["sop", "run", "bell", "--payload", r#"{"n": 0}"#]);
    world.settle();
    let log = world.log();
    for (n, file) in [(1, "run/calling.rs"), (2, "actions/context.rs")] {
        world.stop();
        let point = log.lines().find(|it| it.contains(file) && it.ends_with("after commit")).unwrap();
        world.env.insert("ROCKPOOL_CRASH_AT".into(), point.replace("crash point", "1"));
        world.start();
        begin(&world, "bell", json!({"n": n})).wait().unwrap();
        eventually("the crash", || world.exited().is_some());
        world.env.remove("ROCKPOOL_CRASH_AT");
        world.start();
        assert!(ended(&world, "bell")["steps"][0]["note"].as_str().unwrap().starts_with("it was cut off"));
        world.settle();
    }
    assert_eq!(world.telegram.texts(FAMILY), ["Ring 0", "Ring 1", "Ring 2"]);
}

#[test]
fn a_command_that_is_cut_off_is_not_retried_for_lack_of_a_reading() {
    let mut world = stopped();
    world.write("tank", "7");
    let sensor = format!("path = '{}'\ngroups = ['family']", world.home().join("tank").display());
    world.configure("hardware.sensors.tank", &sensor);
    let dose = json!({"command": "echo $A >> doses; sleep 20", "env": {"A": "{{devices.tank.value}}"}});
    approved(&world, "dose", "", &[&format!("call: shell {dose}\nretry: 1")]);
    world.start();
    let mut run = begin(&world, "dose", json!({}));
    eventually("the dose", || world.read("groups/family/doses").is_some());
    world.kill();
    run.wait().unwrap();
    world.configure("hardware.sensors.tank", &sensor.replace("family", "main"));
    world.start();
    let run = ended(&world, "dose");
    assert_eq!(trace(&run), ["1 failed"]);
    assert!(run["detail"].as_str().unwrap().contains("nobody knows whether it happened"), "{run}");
}

#[test]
fn a_run_takes_only_so_many_steps() {
    let world = stopped();
    let mut steps = vec!["if: $.skip == false\nnext: end"; 9];
    steps.push("next: 1");
    approved(&world, "round", "", &steps);
    let said = world.fails(&["sop", "run", "round", "--payload", r#"{"skip": true}"#]);
    assert!(said.contains("a run may take 2000 steps"), "{said:.300}");
}

#[test]
fn steps_that_cannot_work_are_refused_by_line() {
    let world = stopped();
    for (step, cause) in [
        ("wait: 10", "line 3: \"10\" is not a length of time"),
        ("delay: 10m", "`delay` is not a setting"),
        ("wait: 1m\nacknowledge: Hi", "line 2: a step does one thing"),
        ("wait_for: $.contact == true", "nothing that this `wait_for` reads can change"),
        ("wait: 1m\non_timeout: continue", "needs a `timeout`"),
        ("wait: 1m\nnext: 2", "can't go to step 2"),
        ("wait: 1m\nretry: 11", "retried 10 times"),
        ("wait: 1m\non_failure: contine", "none of fail, continue"),
        ("wait: 1m\nescalate: Anna", "goes with `acknowledge"),
        ("acknowledge: Hi\nescalate: a,b,c,d,e,f,g,h,i,j,k", "may name 10 people"),
        ("acknowledge: {{error}}", "known only once something has failed"),
        ("acknowledge: {{vars.tpyo}}", "no step has a `set` for vars.tpyo"),
    ] {
        write(&world, "p", "", &[step]);
        let said = world.fails(&["sop", "show", "p"]);
        assert!(said.contains(cause), "{step}: {said}");
    }
}
