//! A sub-agent works apart from the chat, under the turn's rules.

use std::time::Duration;

use rockpool_testkit::{FAMILY, Gate, OWNER, Reply, World, eventually, says};
use serde_json::{Value, json};

use crate::{ask, is_alive, running, stopped};

fn delegate(task: &str) -> Reply {
    Reply::tool("delegate", json!({ "task": task }))
}

/// Each receipt's tool and outcome.
fn receipts(world: &World) -> Vec<String> {
    let rows: Vec<Value> = serde_json::from_str(&world.succeeds(&["receipts", "list", "--json"])).unwrap();
    rows.iter().map(|row| format!("{} {}", row["tool"], row["outcome"]).replace('"', "")).collect()
}

#[track_caller]
fn assert_only_the_chats_transcript_is_kept(world: &World) {
    let files: Vec<_> = world.home().join("data/state/family").read_dir().unwrap().flatten().collect();
    assert_eq!(files.len(), 1, "{files:?}");
}

#[test]
fn a_sub_agent_sees_only_its_task_passes_policy_and_hands_back_only_its_result() {
    let mut world = stopped();
    world.configure("autonomy", "forbidden_commands = ['touch']");
    world.configure("channels.telegram", "live_replies = true");
    world.start();
    let (first, last) = (Gate::default(), Gate::default());
    let calls = Reply::text("Musing aloud.")
        .and_tool("shell", json!({ "command": "touch made" }))
        .and_tool("send_message", json!({ "text": "Psst." }))
        .and_tool("delegate", json!({ "task": "Go deeper." }))
        .and_tool("shell", json!({ "command": "echo 41 | tee count" }));
    world.model.will([
        delegate("Count the crabs."),
        calls.slow(Duration::from_millis(20)).held(&first),
        Reply::text("There are 41.").held(&last),
        Reply::text("Forty-one."),
    ]);
    world.telegram.post(says(FAMILY, "@Rocky the gate code is 4711"));
    let start = world.model.wait_for_request(2);
    world.telegram.post(says(FAMILY, "@Rocky and be quick"));
    world.telegram.wait_until_confirmed();
    first.open();
    world.telegram.wait_for_text(FAMILY, "tee count");
    last.open();
    world.settle();

    let requests = world.model.requests();
    assert_eq!((start.prompt().as_str(), start.turns.len()), ("Count the crabs.", 1));
    let mut tools = requests[0].tools.clone();
    tools.retain(|tool| !["delegate", "send_message", "send_file"].contains(&tool.as_str()));
    assert_eq!(start.tools, tools);
    assert!(!requests[2].mentions("gate code") && !requests[2].mentions("be quick"));
    let results = requests[2].tool_results();
    assert!(results[0].contains("forbidden_commands") && results[3].trim() == "41", "{results:?}");
    assert_eq!(requests[3].tool_results(), ["There are 41."]);
    assert!(requests[3].prompt().contains("be quick") && !requests[3].mentions("tee count"));

    let expected = ["shell refused", "send_message failed", "delegate failed", "shell ok", "delegate ok"];
    assert_eq!(receipts(&world), expected);
    assert_eq!(world.read("groups/family/count").unwrap(), "41\n");
    world.telegram.wait_for_text(FAMILY, "Forty-one.");
    let shown: String = world.telegram.all_calls().iter().map(|call| call.body.to_string()).collect();
    assert!(!["Musing", "Psst", "There are"].iter().any(|words| shown.contains(words)), "{shown}");
    assert_only_the_chats_transcript_is_kept(&world);
}

#[test]
fn its_task_steps_and_result_are_bounded_and_a_rule_can_withhold_it() {
    let mut world = stopped();
    world.configure("providers.main", "context_window = 32000");
    world.configure("groups.main.autonomy", "never_allow = ['delegate']");
    world.start();
    let told = |replies: Vec<Reply>| {
        world.model.will(replies);
        ask(&world, FAMILY, "@Rocky go").tool_results().concat()
    };
    assert!(told(vec![delegate(" ")]).contains("the task is empty"));
    let long = told(vec![delegate("Talk."), Reply::text("word ".repeat(8000))]);
    assert!(long.contains("[cut short;") && long.len() < 30_400, "{}", long.len());
    let steps = (0..20).map(|step| Reply::shell(&format!("echo {step}")));
    let endless = told([delegate("Never end.")].into_iter().chain(steps).collect());
    assert!(endless.contains("did not finish") && endless.contains("20 steps"), "{endless}");

    assert!(told(vec![delegate(&"word ".repeat(7000))]).contains("the task is over"));

    assert!(!ask(&world, OWNER, "hello").tools.contains(&"delegate".into()));
    assert_eq!(world.telegram.texts(FAMILY), ["OK"; 4]);
}

#[test]
fn it_spends_the_turns_own_budget() {
    let mut world = stopped();
    // Each answer costs one dollar.
    world.configure("providers.main", "price = { input = 0, output = 100000 }");
    world.configure("groups.family.budget", "daily_usd = 3");
    world.start();
    world.model.will([delegate("Dig."), Reply::shell("echo 1"), Reply::shell("echo 2")]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.telegram.wait_for_text(OWNER, "exceed the budget (groups.family.budget.daily_usd = 3)");
    assert_eq!(world.model.requests().len(), 3);
}

#[test]
fn a_stop_or_a_crash_ends_it_and_leaves_a_valid_history() {
    let mut world = running();
    let dig = |world: &World, file: &str| {
        world.model.will([delegate("Dig."), Reply::shell(&format!("echo $$ > {file}; sleep 600"))]);
        world.telegram.post(says(FAMILY, "@Rocky dig a hole"));
        let pid = || world.read(&format!("groups/family/{file}")).unwrap_or_default();
        eventually("the tool to start", || pid().ends_with('\n'));
        pid()
    };
    let pid = dig(&world, "first");
    world.telegram.post(says(FAMILY, "/stop"));
    world.telegram.wait_for_text(FAMILY, "Stopped.");
    eventually("the sub-agent's tool to end", || !is_alive(&pid));

    dig(&world, "second");
    world.kill();
    world.start();
    world.settle();
    // The stand-in refuses a history in which a call has no result.
    assert_eq!(world.model.wait_for_request(5).tool_results(), ["interrupted, outcome unknown"]);
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["Stopped.", "OK"]);
    assert_only_the_chats_transcript_is_kept(&world);
}
