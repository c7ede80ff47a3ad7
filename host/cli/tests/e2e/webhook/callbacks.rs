//! What no request waits for, with a callback and without.

use rockpool_testkit::webhook::Callback;
use rockpool_testkit::{Gate, OWNER, Reply, World};
use serde_json::json;

use super::{Open, ask, replied, serving};

fn calling(callback: &Callback, seconds: u32) -> World {
    serving(&[(
        "channels.webhook",
        &format!("callback_url = '{}'\nwait_seconds = {seconds}", callback.url()),
    )])
}

/// A request makes a task, which then says "Tick".
fn schedule(world: &World) {
    let task = Reply::tool("schedule_task", json!({"prompt": "tick", "at": "in 1h"}));
    world.model.will([task, Reply::text("Set"), Reply::text("Tick")]);
    assert_eq!(ask(world, "orders", "plan", "remind me"), replied("Set"));
    world.succeeds(&["task", "update", "1", "--at", "in 2s"]);
}

#[test]
fn a_slow_turn_gets_202_and_its_reply_is_posted_under_one_key_even_after_a_crash() {
    let (callback, gate) = (Callback::start(false), Gate::default());
    let mut world = calling(&callback, 1);
    world.model.will([Reply::text("Late").held(&gate)]);
    let (status, body) = ask(&world, "orders", "7", "take your time");
    assert!(status == 202 && ["queued", "running"].contains(&body["status"].as_str().unwrap()), "{body}");
    callback.set_offline(true);
    gate.open();
    world.wait_for_log("the callback answered 503");
    world.kill();
    callback.set_offline(false);
    callback.fail_next(500);
    let tries = callback.tries();
    world.start();
    world.settle();

    let key = &callback.wait_for_post(1)["key"];
    let expected = json!({"key": key, "chat": "orders", "id": "7", "kind": "reply", "text": "Late"});
    assert_eq!(callback.posts(), [expected]);
    assert!(callback.tries() >= tries + 2);
    assert_eq!(ask(&world, "orders", "7", "take your time"), replied("Late"));
}

#[test]
fn the_callback_gets_scheduled_messages_and_what_a_caller_left_but_no_reply_twice() {
    let (callback, gate) = (Callback::start(false), Gate::default());
    let world = calling(&callback, 500);
    schedule(&world);
    let post = callback.wait_for_post(1);
    assert_eq!((&post["text"], &post["id"]), (&json!("Tick"), &json!(null)));

    let file = Reply::tool("send_file", json!({"path": "a.txt", "caption": "Here"}));
    world.model.will([Reply::shell("printf hello > a.txt").held(&gate), file, Reply::text("Left")]);
    let open = Open::new(&world, "orders", "gone", "hi");
    world.model.wait_for_request(4);
    drop(open);
    gate.open();
    let post = callback.wait_for_post(2);
    assert_eq!([&post["id"], &post["text"], &post["file"]["base64"]], ["gone", "Here", "aGVsbG8="]);
    assert_eq!(callback.wait_for_post(3)["text"], "Left");
    world.settle();
    assert_eq!(callback.tries(), 3);
}

#[test]
fn a_refused_callback_is_told_to_the_owner_and_can_be_sent_again() {
    let callback = Callback::start(false);
    let world = calling(&callback, 0);
    callback.fail_next(404);
    assert_eq!(ask(&world, "orders", "1", "hi").0, 202);
    world.telegram.wait_for_text(OWNER, "the callback answered 404");
    world.succeeds(&["outbox", "resend", "1"]);
    assert_eq!(callback.wait_for_post(1)["text"], "OK");
}

#[test]
fn with_no_callback_a_reply_waits_for_its_repeat_and_a_scheduled_message_fails_aloud() {
    let mut world = serving(&[("channels.webhook", "wait_seconds = 0")]);
    world.model.will([Reply::text("Kept")]);
    assert_eq!(ask(&world, "orders", "1", "hi"), (202, json!({"status": "queued"})));
    world.wait_for_status("the reply", |it| it["outbox"]["pending"] == 1);
    world.configure("channels.webhook", "wait_seconds = 500");
    world.restart();

    schedule(&world);
    world.telegram.wait_for_text(OWNER, "callback_url");
    let list = world.succeeds(&["outbox", "list"]);
    let has = |state: &str, text: &str| list.lines().any(|it| it.contains(state) && it.contains(text));
    assert!(has("pending", "Kept") && has("failed", "Tick"), "{list}");
    assert_eq!(ask(&world, "orders", "1", "hi"), replied("Kept"));
    assert_eq!(ask(&world, "orders", "plan", "remind me"), replied("Set"));
    assert!(!world.succeeds(&["outbox", "list"]).contains("Kept"));
}
