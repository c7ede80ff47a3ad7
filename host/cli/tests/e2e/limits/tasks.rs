//! Scheduled tasks.

use serde_json::json;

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
