//! Starting a sandbox before anything needs it.

use rockpool_testkit::{FAMILY, OWNER, World, says};

use crate::{ask, running, running_with};

fn live(world: &World) -> Vec<(String, String)> {
    let entry = |it: &serde_json::Value| (it["group"].as_str().unwrap().into(), it["since"].to_string());
    world.status()["sandboxes"].as_array().unwrap().iter().map(entry).collect()
}

fn wait_for_family(world: &World) {
    world.wait_for_status("the sandbox", |status| status["sandboxes"][0]["group"] == "family");
}

#[test]
fn chatter_starts_the_sandbox_that_the_next_trigger_uses_and_calls_no_model() {
    let world = running();
    world.telegram.post(says(FAMILY, "who is cooking?"));
    wait_for_family(&world);
    let started = live(&world);
    assert!(world.model.requests().is_empty() && world.telegram.sent(FAMILY).is_empty());

    assert!(ask(&world, FAMILY, "@Rocky do you know?").prompt().contains("who is cooking?"));
    assert_eq!(live(&world), started);
}

#[test]
fn chatter_takes_no_slot_from_another_group_and_a_sandbox_started_ahead_gives_way() {
    let world = running_with("sandbox", "max_live = 1");
    world.telegram.post(says(FAMILY, "anyone home?"));
    wait_for_family(&world);
    ask(&world, OWNER, "hello");
    let mains = live(&world);
    assert_eq!(mains[0].0, "main");

    world.telegram.post(says(FAMILY, "it seems not"));
    world.settle();
    ask(&world, OWNER, "hello again");
    assert_eq!(live(&world), mains);
}

#[test]
fn nothing_starts_for_a_stranger_or_during_the_emergency_stop() {
    for (allowed, stop) in [("[]", false), ("['2002']", true)] {
        let world = running_with("groups.family", &format!("allowed_senders = {allowed}"));
        if stop {
            world.succeeds(&["estop"]);
        }
        world.telegram.post(says(FAMILY, "psst").from(2002, "Gus"));
        world.settle();
        if stop {
            world.succeeds(&["resume"]);
        }
        ask(&world, OWNER, "hello");
        assert_eq!(live(&world).iter().map(|it| it.0.as_str()).collect::<Vec<_>>(), ["main"]);
    }
}

#[test]
fn a_tasks_sandbox_is_started_before_it_falls_due() {
    let world = running();
    world.succeeds(&["task", "add", "water the tomatoes", "--group", "family", "--at", "in 7s"]);
    world.telegram.wait_for_message(FAMILY, 1);

    let time = |it: &serde_json::Value| it.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let runs: serde_json::Value = serde_json::from_str(&world.succeeds(&["task", "runs", "--json"])).unwrap();
    let (since, due) = (time(&world.status()["sandboxes"][0]["since"]), time(&runs[0]["due"]));
    assert!(since < due, "{since} is not before {due}");
}
