//! Scheduled tasks.

use rockpool_testkit::{Reply, eventually};
use serde_json::json;

use super::core_chats::database;
use super::edge::{command, holds, tool, unhindered};
use crate::stopped;

#[test]
fn a_tasks_texts_and_pace_are_bounded() {
    let world = stopped();
    let add = |arguments: &[&str]| command(&world, &[&["task", "add"], arguments].concat());
    let too_long = "over 16384 bytes; put the rest in a file";
    holds(16 << 10, too_long, |n| add(&[&"x".repeat(n), "--every", "1h"]));
    holds(16 << 10, too_long, |n| add(&["x", "--every", "1h", "--check", &"x".repeat(n)]));
    holds(400, "at most 400", |n| add(&["x", "--cron", &format!("0 7 * *{}*", " ".repeat(n - 8))]));
    add(&["x", "--every", "60s"]).unwrap();
    assert!(add(&["x", "--every", "59s"]).unwrap_err().contains("the least is 60 s"));
}

#[test]
fn a_checks_long_output_is_cut_for_the_model() {
    let world = unhindered(&[]);
    world.succeeds(&["task", "add", "Look", "--at", "in 2s", "--check", "printf %8193s | tr ' ' x"]);
    assert!(world.model.wait_for_request(1).prompt().contains(&format!("\"{}…\"", "x".repeat(8192))));
}

#[test]
fn a_hundred_tasks_are_listed_and_a_hundred_ended_ones_kept() {
    let world = unhindered(&[("tasks", "max_per_group = 101")]);
    let task = |n: usize| json!({"prompt": format!("task {n}"), "every": "1d"});
    tool(&world, "schedule_task", (1..=100).map(task)).unwrap();
    holds(101, "can raise max_per_group", |n| tool(&world, "schedule_task", [task(n)]));
    assert!(
        tool(&world, "task_list", [json!({})])
            .unwrap()
            .ends_with("\n1 more; `rockpool task list` shows all.")
    );
    tool(&world, "task_change", (1..=101).map(|id| json!({"id": id, "action": "cancel"}))).unwrap();
    assert_eq!(world.succeeds(&["task", "list", "--all"]).lines().count(), 100);
}

#[test]
fn a_tasks_log_keeps_500_bytes_of_a_reply_and_counts_1000_missed_runs() {
    for (past, missed, shown) in [(0, 999, " 999 before"), (1, 1001, " 1000 or more before")] {
        let mut world = stopped();
        world.succeeds(&["task", "add", "Look", "--every", "1h"]);
        // As if the daemon had been off for so many runs and one more.
        let sql = "UPDATE tasks SET at = at - ?1 * 1000, next_at = next_at - ?1 * 1000,
                   place = json_object('next', strftime('%FT%TZ', next_at / 1000 - ?1, 'unixepoch'))";
        assert_eq!(database(&world).execute(sql, [(missed + 1) * 3600]), Ok(1));
        world.model.will([Reply::text("z".repeat(500 + past))]);
        world.start();
        let sql = "SELECT detail FROM task_runs WHERE outcome = 'ran'";
        let detail = || database(&world).query_row(sql, (), |row| row.get::<_, String>(0));
        eventually("the run", || detail().is_ok());
        assert_eq!(detail(), Ok("z".repeat(500) + &"…".repeat(past)));
        let log = world.succeeds(&["task", "runs"]);
        assert!(log.contains(shown), "{log}");
    }
}
