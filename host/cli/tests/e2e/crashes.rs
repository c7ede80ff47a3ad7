//! The daemon or a sandbox ends at a bad moment. Every message is answered, and no reply comes twice.

mod checker;
mod power;
mod run;
mod scenarios;
mod sweep;

use rockpool_testkit::{FAMILY, Fault, Gate, OWNER, Reply, World, eventually, says};
use serde_json::json;

use crate::{ask, is_alive, running, running_with};

fn never() -> Reply {
    Reply::text("Never sent.").held(&Gate::default())
}

fn crash(world: &mut World) {
    world.kill();
    world.start();
    world.settle();
}

#[test]
fn killed_before_the_reply_it_answers_without_running_finished_tools_again() {
    let mut world = running();
    world.model.will([Reply::shell("echo x >> ran; echo $PPID"), never(), Reply::text("Done.")]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    let runner = world.model.wait_for_request(2).tool_results().remove(0);
    world.kill();
    eventually("the sandbox to end with its daemon", || !is_alive(&runner));
    world.start();
    world.settle();

    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Done."]);
    assert_eq!(world.model.wait_for_request(3).tool_results(), [runner]);
    assert_eq!(world.read("groups/family/ran").unwrap(), "x\n");
}

#[test]
fn killed_after_the_reply_it_does_not_answer_again_even_if_the_message_is_repeated() {
    let mut world = running();
    let message = world.telegram.post(says(FAMILY, "@Rocky go"));
    world.wait_for_status("the reply to be sent", |status| status["outbox"]["sent"] == 1);
    world.telegram.deliver(json!({ "message": message }));
    world.settle();
    crash(&mut world);
    world.telegram.deliver(json!({ "message": message }));
    world.settle();

    assert_eq!(world.telegram.texts(FAMILY), ["OK"]);
    assert_eq!(world.model.requests().len(), 1);
    assert_eq!(world.status()["messages"]["stored"], 1);
}

#[test]
fn killed_with_a_follow_up_handed_in_it_answers_both() {
    let mut world = running();
    let gate = Gate::default();
    world.model.will([Reply::shell("sleep 0.3").held(&gate), never(), Reply::text("Both.")]);
    world.telegram.post(says(FAMILY, "@Rocky apple"));
    world.model.wait_for_request(1);
    world.telegram.post(says(FAMILY, "@Rocky berry"));
    world.telegram.wait_until_confirmed();
    gate.open();
    assert!(world.model.wait_for_request(2).prompt().contains("berry"));
    crash(&mut world);

    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Both."]);
    let history = world.model.wait_for_request(3).body.to_string();
    assert_eq!(["apple", "berry"].map(|text| history.matches(text).count()), [1, 1]);
}

#[test]
fn killed_in_mid_send_it_asks_the_owner_who_can_resend() {
    let mut world = running();
    world.telegram.fail("sendMessage", [Fault::Hang]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.telegram.wait_for_call("sendMessage", 1);
    crash(&mut world);

    world.telegram.wait_for_text(OWNER, "rockpool outbox resend 1");
    assert!(world.telegram.texts(FAMILY).is_empty());
    assert!(world.succeeds(&["outbox", "list", "--json"]).contains("\"unknown\""));
    world.succeeds(&["outbox", "resend", "1"]);
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["OK"]);
    assert!(world.fails(&["outbox", "resend", "1"]).contains("neither failed nor unknown"));
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn killed_inside_a_tool_it_pairs_the_call_with_a_result_and_does_not_repeat_it() {
    let mut world = running();
    world.model.will([Reply::shell("echo x >> ran; sleep 60")]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    eventually("the tool to start", || world.read("groups/family/ran").is_some_and(|it| !it.is_empty()));
    crash(&mut world);

    assert_eq!(world.model.wait_for_request(2).tool_results().len(), 1);
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["OK"]);
    assert_eq!(world.read("groups/family/ran").unwrap(), "x\n");
}

#[test]
fn killed_after_the_agent_spoke_it_answers_without_saying_that_again() {
    let mut world = running();
    world.model.will([Reply::tool("send_message", json!({ "text": "Looking." })), never()]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.model.wait_for_request(2);
    world.wait_for_status("the message to be sent", |status| status["outbox"]["sent"] == 1);
    crash(&mut world);

    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["Looking.", "OK"]);
}

#[test]
fn a_long_reply_goes_on_from_the_part_that_failed() {
    let mut world = running();
    world
        .telegram
        .fail("sendMessage", [Fault::None, Fault::Status(503, "Unavailable"), Fault::RetryAfter(2)]);
    let parts = ["a", "b", "c"].map(|letter| letter.repeat(4000));
    world.model.will([Reply::text(parts.join("\n\n"))]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.telegram.wait_for_call("sendMessage", 2);
    world.restart();

    assert_eq!(world.telegram.wait_for_texts(FAMILY, 3), parts);
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_sandbox_that_dies_is_replaced_and_an_answered_message_stays_answered() {
    let world = running_with("limits", "retry_ms = 1");
    ask(&world, FAMILY, "@Rocky one");
    world.model.will([Reply::shell("kill -9 $PPID"), Reply::text("Again.")]);
    ask(&world, FAMILY, "@Rocky two");
    assert_eq!(world.telegram.texts(FAMILY), ["OK", "Again."]);
    world.wait_for_log("is failed");
}

#[test]
fn a_damaged_transcript_is_repaired() {
    let mut world = running();
    world.model.will([Reply::shell("echo hi")]);
    ask(&world, FAMILY, "@Rocky apple");
    world.stop();
    let files: Vec<_> = world.home().join("data/state/family").read_dir().unwrap().flatten().collect();
    assert!(!files.is_empty());
    for file in files {
        let bytes = std::fs::read(file.path()).unwrap();
        std::fs::write(file.path(), &bytes[..bytes.len() - 20]).unwrap();
    }
    world.start();
    let request = ask(&world, FAMILY, "@Rocky berry");
    assert!(request.mentions("apple") && request.prompt().contains("berry"));
}

#[test]
fn a_clean_stop_in_mid_turn_leaves_the_message_due() {
    let mut world = running();
    world.model.will([never()]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.model.wait_for_request(1);
    assert!(world.stop().success());

    let status = world.status();
    assert!(status["running"] == false && status["messages"]["due"] == 1, "{status}");
    world.start();
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["OK"]);
}

#[test]
fn a_home_has_one_daemon() {
    let world = running();
    assert!(world.fails(&["run"]).contains("already running"));
    assert_eq!(world.succeeds(&["chat", "-m", "still there?"]), "OK\n");
}
