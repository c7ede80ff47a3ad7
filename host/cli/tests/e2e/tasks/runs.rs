//! What happens when a task's time comes.

use rockpool_testkit::{Dialect, FAMILY, Fault, Gate, OWNER, Reply, World, eventually};
use serde_json::{Value, json};

use super::{let_pass, log, task};
use crate::{ask, running, running_with, stopped};

fn outcomes(log: &[Value]) -> Vec<&str> {
    log.iter().map(|it| it["outcome"].as_str().unwrap()).collect()
}

fn add(world: &World, prompt: &str, options: &[&str]) {
    task(world, &[&["add", prompt, "--group", "family"], options].concat());
}

#[test]
fn after_three_days_away_each_task_runs_at_most_once_and_the_rest_is_recorded() {
    let mut world = stopped();
    add(&world, "reminder", &["--at", "in 1h"]);
    add(&world, "often", &["--every", "5m"]);
    add(&world, "stale", &["--every", "7h", "--missed", "skip"]);
    (1..=3).for_each(|id| let_pass(&world, id, 72));
    world.succeeds(&["chat", "-m", "hello"]);
    assert_eq!(task(&world, &["runs"]), json!([]), "a passing chat starts no task");
    world.start();

    let (reminder, often, stale) = (log(&world, "1", 1), log(&world, "2", 2), log(&world, "3", 2));
    assert_eq!((outcomes(&reminder), &reminder[0]["late"]), (vec!["ran"], &json!(true)));
    assert_eq!((outcomes(&often), &often[0]["count"]), (vec!["missed", "ran"], &json!(863)));
    assert_eq!(outcomes(&stale), ["missed", "skipped"]);
    world.telegram.wait_for_text(FAMILY, "Late: this was due");
    assert!(world.succeeds(&["task", "runs"]).contains("ran late, sent"));
    world.restart();
    world.settle();
    assert_eq!((world.model.requests().len(), world.telegram.sent(FAMILY).len()), (3, 2));
}

#[test]
fn a_run_never_overlaps_itself_and_one_that_a_crash_cuts_off_goes_on() {
    let (mut world, gate) = (running_with("tasks", "min_interval_seconds = 1"), Gate::default());
    world.model.will([Reply::text("never").held(&gate), Reply::text("never").held(&gate)]);
    add(&world, "slow", &["--every", "1s"]);
    world.model.wait_for_request(1);
    eventually("a skip", || world.succeeds(&["task", "runs", "1"]).contains("still going"));
    task(&world, &["cancel", "1"]);
    assert_eq!(log(&world, "1", 2).iter().filter(|it| it["detail"] == "it was cancelled").count(), 1);

    add(&world, "once", &["--at", "in 1s"]);
    world.model.wait_for_request(2);
    world.kill();
    world.start();
    assert_eq!(outcomes(&log(&world, "2", 1)), ["ran"]);
    assert!(world.telegram.wait_for_text(OWNER, "still going").text.contains("slow"));
    assert_eq!(world.telegram.sent(FAMILY).len(), 1);
}

#[test]
fn a_check_wakes_the_model_only_when_it_has_something() {
    let world = running();
    add(&world, "Report", &["--every", "1h", "--check", ". ./check.sh"]);
    let scripts =
        ["true", "grep frost /dev/null", "echo hm; echo '{\"wakeAgent\":false}'", "echo oops; exit 3"];
    for (script, rows) in scripts.into_iter().chain(["echo frost"]).zip(1..) {
        assert!(world.model.requests().is_empty() && world.telegram.sent(FAMILY).is_empty());
        world.write("groups/family/check.sh", script);
        let_pass(&world, 1, 1);
        world.succeeds(&["task", "resume", "1"]);
        log(&world, "1", rows);
    }
    let log = log(&world, "1", 5);
    assert_eq!(outcomes(&log), ["quiet", "quiet", "quiet", "failed", "ran"]);
    assert!(log[3]["detail"].as_str().unwrap().contains("oops") && log[0]["delivery"].is_null());
    assert!(world.model.wait_for_request(1).prompt().contains("frost"));
    assert!(world.succeeds(&["receipts", "list", "--json"]).contains("check.sh"));
}

#[test]
fn a_refused_delivery_is_no_failed_run_and_repeated_failures_pause_with_one_alert() {
    let mut world = running_with("tasks", "min_interval_seconds = 1\npause_after_failures = 2");
    world.telegram.fail("sendMessage", [Fault::Status(403, "Forbidden: bot was kicked")]);
    add(&world, "lost", &["--at", "in 1s"]);
    let run = &log(&world, "1", 1)[0];
    assert_eq!((&run["outcome"], &run["delivery"]), (&json!("ran"), &json!("failed")));

    world.model.answers(|_| Reply::error(400, "not that"));
    add(&world, "doomed", &["--every", "1s"]);
    world.telegram.wait_for_text(OWNER, "2 runs in a row failed");
    let requests = world.model.requests().len();
    world.restart();
    world.settle();
    assert_eq!(outcomes(&log(&world, "2", 2)).iter().filter(|it| **it == "failed").count(), 2);
    assert_eq!(world.telegram.texts(OWNER).iter().filter(|it| it.contains("task resume 2")).count(), 1);
    assert_eq!(
        (world.model.requests().len(), &task(&world, &["show", "2"])["state"]),
        (requests, &json!("paused"))
    );
}

#[test]
fn a_task_has_its_own_provider_and_context_and_only_its_groups_memories() {
    let mut world = stopped();
    let url = world.model.url(Dialect::Anthropic);
    let cheap =
        format!("kind = 'anthropic'\nmodel = 'small'\napi_key = '${{MODEL_KEY}}'\nbase_url = '{url}'");
    world.configure("providers.cheap", &cheap);
    world.start();
    for (chat, content) in [(OWNER, "The greenhouse code is 4711"), (FAMILY, "The greenhouse faces south")] {
        world.model.will([
            Reply::tool("memory_store", json!({"key": "k", "content": content})),
            Reply::text("Kept."),
        ]);
        ask(&world, chat, "@Rocky the word is plum");
    }
    add(&world, "Look at the greenhouse", &["--every", "1h", "--provider", "cheap"]);
    for rows in 1..=3 {
        let_pass(&world, 1, 1);
        world.succeeds(&["task", "resume", "1"]);
        log(&world, "1", rows);
    }
    let (first, last) = (world.model.wait_for_request(5), world.model.wait_for_request(7));
    assert!(last.mentions("faces south") && !last.mentions("4711") && !last.mentions("plum"));
    assert!(last.body["model"] == "small" && last.size <= first.size + 20);

    add(&world, "Go on", &["--at", "in 1s", "--context", "chat"]);
    log(&world, "2", 1);
    let in_chat = world.model.wait_for_request(8);
    assert!(in_chat.mentions("plum") && in_chat.body["model"] == "scripted");
}

#[test]
fn a_task_waits_out_the_emergency_stop_follows_its_chat_and_pauses_when_its_group_goes() {
    const MOVED: i64 = -1009009;
    let mut world = running();
    add(&world, "bins", &["--every", "1h", "--chat", &format!("telegram:{FAMILY}")]);
    world.telegram.migrate(FAMILY, MOVED);
    world.telegram.post(rockpool_testkit::says(FAMILY, "").with("migrate_to_chat_id", MOVED));
    eventually("the move", || task(&world, &["show", "1"])["chat"] == format!("telegram:{MOVED}"));
    world.succeeds(&["estop"]);
    world.stop();
    let_pass(&world, 1, 1);
    world.start();
    world.settle();
    assert_eq!(task(&world, &["runs"]), json!([]));
    world.succeeds(&["resume"]);
    world.telegram.wait_for_text(MOVED, "OK");
    log(&world, "1", 1);

    world.succeeds(&["group", "remove", "family"]);
    world.restart();
    let_pass(&world, 1, 1);
    eventually("the pause", || world.succeeds(&["task", "show", "1"]).contains("family was removed"));
    assert!(world.fails(&["task", "resume", "1"]).contains("no group family"));
    assert_eq!(world.model.requests().len(), 1);
}
