//! Each thing that can become of a request.

use rockpool_testkit::{Gate, OWNER, Reply, eventually};
use serde_json::json;

use super::{Open, ask, assert_refused, replied, serving};

#[test]
fn an_unknown_chat_silence_context_and_commands() {
    let world = serving(&[("groups.log", "chats = ['webhook:log']\ntrigger = 'mention'")]);
    assert_refused(ask(&world, "Orders", "1", "hi"), 404, "rockpool group add NAME webhook:Orders");
    assert_eq!(ask(&world, "log", "1", "door open"), (200, json!({"reply": "", "status": "context"})));
    let help = ask(&world, "orders", "1", "/help");
    assert!(help.0 == 200 && help.1["reply"].as_str().unwrap().contains("/status"), "{help:?}");
    assert_eq!(ask(&world, "orders", "1", "/help"), help);
    assert!(world.model.requests().is_empty());

    let elsewhere = Reply::tool("send_message", json!({"text": "Dinner", "group": "family"}));
    world.model.will([elsewhere, Reply::text("")]);
    assert_eq!(ask(&world, "me", "2", "tell them"), (200, json!({"reply": "", "status": "silent"})));
}

#[test]
fn only_a_chat_in_main_or_in_owners_is_an_owner() {
    let world = serving(&[
        ("channels.webhook", "owners = ['admin']"),
        ("groups.closed", "chats = ['webhook:closed']\nallowed_senders = ['telegram:7']"),
    ]);
    assert_refused(ask(&world, "closed", "1", "hi"), 403, "allowed_senders");
    assert_refused(ask(&world, "orders", "1", "/estop"), 403, "`owners`");
    assert_refused(ask(&world, "orders", "2", "/pair abcdefgh"), 403, "rockpool pair");
    assert_refused(ask(&world, "new", "1", "/register new"), 404, "in no group");
    assert_eq!(world.status()["stopped"], false);
    assert_eq!(ask(&world, "admin", "1", "/register desk").0, 200);
    assert_eq!(ask(&world, "admin", "2", "hi"), replied("OK"));

    assert_eq!(ask(&world, "me", "1", "/estop").0, 200);
    assert_refused(ask(&world, "orders", "3", "hi"), 503, "it is kept");
    assert_eq!(ask(&world, "admin", "3", "/resume").0, 200);
    assert_eq!(ask(&world, "orders", "3", "hi").1["reply"], "OK");
}

#[test]
fn an_id_that_was_over_the_rate_can_be_sent_again() {
    let mut world = serving(&[("groups.shop", "messages_per_minute = 1")]);
    assert_eq!(ask(&world, "orders", "1", "hi"), replied("OK"));
    for _ in 0..2 {
        assert_refused(ask(&world, "orders", "2", "hi"), 429, "messages_per_minute");
    }
    assert_eq!(ask(&world, "orders", "1", "hi"), replied("OK"));
    world.configure("groups.shop", "messages_per_minute = 9");
    world.restart();
    for _ in 0..2 {
        assert_eq!(ask(&world, "orders", "2", "hi"), replied("OK"));
    }
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn failed_stopped_and_parked_turns_say_so_and_keep_the_cause_for_the_owner() {
    let (world, gate) = (serving(&[("limits", "retry_ms = 1")]), Gate::default());
    world.model.will([Reply::text("never").held(&gate)]);
    let open = Open::new(&world, "orders", "1", "hi");
    world.model.wait_for_request(1);
    assert_eq!(ask(&world, "orders", "2", "/stop").0, 200);
    assert_refused(open.answer(), 409, "stopped");

    world.model.answers(|_| Reply::error(400, "confused"));
    // Its sandbox dies within a call that has had an effect, so it can't be tried again.
    world.model.will([
        Reply::tool("send_message", json!({"text": "Starting"})),
        Reply::tool("delegate", json!({"task": "go"})),
        Reply::tool("schedule_task", json!({"prompt": "later", "at": "in 1h"})),
        Reply::shell("kill -9 $PPID"),
    ]);
    let (status, body) = ask(&world, "orders", "3", "hi");
    assert_eq!((status, &body["status"], &body["reply"]), (502, &json!("cut_short"), &json!("Starting")));
    let (status, body) = ask(&world, "orders", "4", "hi");
    assert_eq!((status, &body["status"]), (502, &json!("set_aside")));
    assert!(!body.to_string().contains("confused"));

    world.model.answers(|_| Reply::error(401, "invalid x-api-key"));
    let (status, body) = ask(&world, "orders", "5", "hi");
    assert_eq!((status, &body["status"]), (503, &json!("parked")));
    assert!(!body.to_string().contains("x-api-key"));
    world.model.answers(|_| Reply::text("Mended"));
    eventually("the reply", || ask(&world, "orders", "5", "hi").1["reply"] == "Mended");
}

#[test]
fn a_waiting_approval_is_shown_and_only_an_owner_answers_it() {
    let world = serving(&[("autonomy", "always_ask = ['shell']")]);
    world.model.will([Reply::shell("echo ran > ran.txt"), Reply::text("Ran")]);
    let (status, body) = ask(&world, "orders", "1", "run it");
    assert_eq!(
        (status, &body["status"], &body["approval"]["tool"]),
        (202, &json!("approval"), &json!("shell"))
    );
    let approve = format!("{} approve", body["approval"]["token"].as_str().unwrap());
    world.telegram.wait_for_text(OWNER, &approve);

    assert_eq!(ask(&world, "orders", "2", &approve).0, 403);
    assert_eq!(ask(&world, "orders", "1", "run it"), (status, body));
    assert_eq!(world.read("groups/shop/ran.txt"), None);
    assert_eq!(ask(&world, "me", "1", &approve).0, 200);
    assert_eq!(ask(&world, "orders", "1", "run it").1["reply"], "Ran");
    assert_eq!(world.read("groups/shop/ran.txt").unwrap(), "ran\n");
}

#[test]
fn an_id_whose_reply_was_pruned_runs_nothing() {
    let mut world = serving(&[("retention", "message_days = 1")]);
    assert_eq!(ask(&world, "orders", "1", "hi"), replied("OK"));
    world.stop();
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    database.execute("UPDATE messages SET sent_at = 0, received_at = 0", ()).unwrap();
    world.start();
    world.wait_for_status("the pruning", |it| it["messages"]["stored"] == 0);
    assert_refused(ask(&world, "orders", "1", "hi"), 410, "use a new id");
    assert_eq!(world.model.requests().len(), 1);
}
