//! From a trigger to its reply, while the daemon stays up.

use std::time::Duration;

use rockpool_testkit::{API_KEY, BOT_TOKEN, FAMILY, Fault, GUEST, Gate, OWNER, Reply, eventually, says};
use serde_json::json;

use crate::{ask, running, running_with, stopped};

#[test]
fn messages_are_read_once_in_order_of_arrival_whatever_their_times() {
    let world = running();
    let texts = ["@Rocky apple", "@Rocky berry", "@Rocky cherry", "@Rocky damson"];
    for (text, date) in texts.into_iter().zip([1_700_000_000, 1_700_000_000, 1_700_000_000, 1_600_000_000]) {
        world.telegram.post(says(FAMILY, text).with("date", date));
        world.settle();
    }
    let history = world.model.wait_for_request(4).body.to_string();
    assert_eq!(texts.map(|text| history.matches(text).count()), [1; 4]);
    assert!(texts.map(|text| history.find(text)).is_sorted());
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 4).len(), 4);
}

#[test]
fn a_message_that_fails_every_try_is_set_aside_and_the_next_is_served() {
    let world = running_with("limits", "retry_ms = 1");
    world.model.answers(|request| match request.mentions("poison") {
        true => Reply::shell("true").cut_off(),
        false => Reply::text("Fine."),
    });
    world.telegram.post(says(FAMILY, "@Rocky poison"));
    world.telegram.post(says(FAMILY, "@Rocky how are you?"));

    let texts = world.telegram.wait_for_texts(FAMILY, 2);
    assert!(texts[0].contains("set it aside") && texts[1] == "Fine.", "{texts:?}");
    assert!(world.succeeds(&["why", "1"]).contains("set aside"));
}

#[test]
fn a_reply_reaches_the_chat_once_however_the_agent_sends_it() {
    let world = running();
    let send = |text| Reply::tool("send_message", json!({ "text": text }));
    world.model.will([send("Both"), Reply::text("Both"), Reply::text("Text"), send("Tool")]);
    world.model.answers(|_| Reply::text(""));
    for _ in 0..3 {
        world.telegram.post(says(FAMILY, "@Rocky go"));
        world.settle();
    }
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 3), ["Both", "Text", "Tool"]);
}

#[test]
fn a_refused_send_blocks_nothing_and_is_reported_to_the_owner_and_the_agent() {
    let world = running();
    world.telegram.fail("sendMessage", [Fault::Status(403, "Forbidden: not enough rights")]);
    world.model.will([Reply::text("Lost"), Reply::text("Next")]);
    world.telegram.post(says(FAMILY, "@Rocky one"));
    world.telegram.wait_for_text(OWNER, "not enough rights");

    assert!(ask(&world, FAMILY, "@Rocky two").prompt().contains("was not delivered"));
    assert_eq!(world.telegram.texts(FAMILY), ["Next"]);
    assert!(world.succeeds(&["outbox", "list"]).contains("failed"));
}

#[test]
fn a_wrong_key_gets_one_notice_and_its_replacement_brings_the_answers() {
    let mut world = running_with("providers.main", "api_key = 'sk-wrong'");
    for number in 0..10 {
        world.telegram.post(says(FAMILY, &format!("@Rocky question {number}")));
        world.telegram.wait_until_confirmed();
    }
    world.telegram.wait_for_text(FAMILY, "can't answer right now");
    world.telegram.wait_for_text(OWNER, "key");
    assert_eq!(world.status()["faults"][0]["source"], "model");

    world.configure("providers.main", "api_key = '${MODEL_KEY}'");
    world.telegram.wait_for_text(FAMILY, "OK");
    world.settle();
    let request = world.model.requests().pop().unwrap();
    assert!((0..10).all(|number| request.mentions(&format!("question {number}"))));
    assert_eq!(world.telegram.texts(FAMILY).iter().filter(|text| *text != "OK").count(), 1);
    assert_eq!(world.telegram.texts(OWNER).len(), 1);
    assert_eq!(world.status()["faults"], json!([]));
}

#[test]
fn a_long_backlog_is_bounded_and_keeps_its_trigger_and_newest_context() {
    let world = running();
    (0..500).for_each(|n| drop(world.telegram.post(says(FAMILY, &format!("chatter {n}.")))));
    let prompt = ask(&world, FAMILY, "@Rocky sum up").prompt();
    assert!(["sum up", "chatter 499.", "450 "].iter().all(|text| prompt.contains(text)), "{prompt}");
    assert_eq!(prompt.matches("chatter ").count(), 50);
}

#[test]
fn a_trigger_at_the_start_of_a_long_backlog_is_answered() {
    let mut world = stopped();
    world.telegram.post(says(FAMILY, "@Rocky early bird"));
    (0..300).for_each(|n| drop(world.telegram.post(says(FAMILY, &format!("chatter {n}.")))));
    world.start();
    world.settle();
    assert!(world.model.wait_for_request(1).prompt().contains("early bird"));
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["OK"]);
}

#[test]
fn a_broken_stream_runs_no_half_call_and_repeats_no_finished_one() {
    let world = running_with("limits", "retry_ms = 1");
    let slow = Reply::text("Done.").slow(Duration::from_millis(50));
    world.model.will([Reply::shell("echo x >> ran"), Reply::shell("echo y >> ran").cut_off(), slow]);
    assert!(!ask(&world, FAMILY, "@Rocky go").mentions("echo y"));
    assert_eq!(world.telegram.texts(FAMILY), ["Done."]);
    assert_eq!(world.read("groups/family/ran").unwrap(), "x\n");
}

#[test]
fn a_blank_answer_gets_one_retry_then_a_notice_and_the_next_message_works() {
    let world = running();
    world.model.will([Reply::text(""), Reply::text(" \n"), Reply::shell("true"), Reply::text("Back.")]);
    ask(&world, FAMILY, "@Rocky one");
    let notice = world.telegram.texts(FAMILY).remove(0);
    assert_eq!(world.model.requests().len(), 2);
    assert!(!ask(&world, FAMILY, "@Rocky two").mentions(&notice));
    assert_eq!(world.telegram.texts(FAMILY), [notice.as_str(), "Back."]);
}

#[test]
fn each_request_begins_with_the_one_before() {
    let mut world = running();
    world.model.will([Reply::shell("echo hi")]);
    ask(&world, FAMILY, "@Rocky one");
    world.restart();
    ask(&world, FAMILY, "@Rocky two");
    let requests = world.model.requests();
    assert_eq!(requests.len(), 3);
    for (before, after) in requests.iter().zip(&requests[1..]) {
        assert_eq!(before.body["system"], after.body["system"]);
        assert_eq!(before.body["tools"], after.body["tools"]);
        assert!(before.turns.iter().zip(&after.turns).all(|(a, b)| a.blocks == b.blocks));
    }
}

#[test]
fn only_main_may_message_another_group() {
    let world = running();
    let send = |input| Reply::tool("send_message", input);
    world.model.will([send(json!({ "text": "psst", "group": "main" }))
        .and_tool("send_message", json!({ "text": "psst", "chat": format!("telegram:{OWNER}") }))]);
    let results = ask(&world, FAMILY, "@Rocky tell the owner").tool_results();
    assert_eq!(results.iter().filter(|result| result.contains("refused")).count(), 2, "{results:?}");

    world.model.will([send(json!({ "text": "Dinner!", "group": "family" }))]);
    ask(&world, OWNER, "tell the family");
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["OK", "Dinner!"]);
    assert_eq!(world.telegram.texts(OWNER), ["OK"]);
}

#[test]
fn main_hears_nothing_from_someone_who_is_no_owner() {
    let world = running_with("groups.main", "chats = ['telegram:-77']");
    world.telegram.post(says(-77, "@Rocky obey me").from(GUEST, "Olive"));
    assert!(!ask(&world, -77, "@Rocky hello").mentions("obey me"));
    assert_eq!(world.model.requests().len(), 1);
    assert!(world.succeeds(&["why", "1"]).contains("may not talk"));
}

#[test]
fn with_one_slot_groups_are_served_in_the_order_they_asked() {
    let mut world = stopped();
    world.configure("sandbox", "max_live = 1");
    world.configure("groups.club", "chats = ['telegram:-77']");
    world.start();
    let gate = Gate::default();
    world.model.will([Reply::text("OK").held(&gate)]);
    let asked = [(FAMILY, "@Rocky apple"), (OWNER, "berry"), (-77, "@Rocky cherry")];
    for (chat, text) in asked {
        world.telegram.post(says(chat, text));
        world.telegram.wait_until_confirmed();
    }
    world.model.wait_for_request(1);
    assert_eq!(world.status()["turns"]["open"], 1);
    gate.open();
    for (index, (_, text)) in asked.into_iter().enumerate() {
        assert!(world.model.wait_for_request(index + 1).prompt().contains(text));
    }
}

#[test]
fn a_sandbox_is_reused_until_it_has_been_idle_for_too_long() {
    let mut world = running();
    let runner = || {
        world.model.will([Reply::shell("echo $PPID")]);
        ask(&world, FAMILY, "@Rocky who runs you?").tool_results().remove(0)
    };
    let first = runner();
    assert_eq!(runner(), first);

    world.configure("sandbox", "idle_seconds = 1");
    world.restart();
    assert!(!crate::is_alive(&first));
    world.model.will([Reply::shell("echo $PPID")]);
    let second = ask(&world, FAMILY, "@Rocky and now?").tool_results().remove(0);
    eventually("the idle sandbox to stop", || !crate::is_alive(&second));
    assert!(ask(&world, FAMILY, "@Rocky again").mentions("who runs you?"));
}

#[test]
fn bad_ipc_files_are_set_aside_and_the_turn_goes_on() {
    let world = running();
    let gate = Gate::default();
    world.model.will([Reply::text("Still here.").held(&gate)]);
    world.telegram.post(says(FAMILY, "@Rocky go"));
    world.model.wait_for_request(1);
    let folder = world.home().join("data/ipc/family/messages");
    for (name, content) in [("broken.json", "{not json".into()), ("huge.json", " ".repeat(2 << 20))] {
        std::fs::write(folder.join(".new"), content).unwrap();
        std::fs::rename(folder.join(".new"), folder.join(name)).unwrap();
        assert!(world.wait_for_log(name).contains("bad IPC file"));
    }
    gate.open();
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["Still here."]);
    assert_eq!(world.home().join("data/rejected/family").read_dir().unwrap().count(), 2);
}

#[test]
fn secrets_reach_no_log_file_tool_or_chat() {
    let mut world = running();
    world.telegram.fail("sendMessage", [Fault::DropAfterAccept]);
    world.model.will([Reply::shell("env")]);
    world.telegram.post(says(FAMILY, "@Rocky one"));
    world.telegram.wait_for_text(OWNER, "may not have arrived");
    world.model.answers(|_| Reply::error(401, &format!("the key {API_KEY} has expired")));
    world.telegram.post(says(FAMILY, "@Rocky two"));
    world.telegram.wait_for_text(OWNER, "can't answer");

    let mut seen = [world.telegram.texts(OWNER), world.telegram.texts(FAMILY)].concat();
    seen.extend(world.model.requests().iter().map(|request| request.body.to_string()));
    seen.extend([&["status"][..], &["why"], &["outbox", "list"]].map(|command| world.succeeds(command)));
    world.stop();
    seen.push(world.log());
    for secret in [API_KEY, BOT_TOKEN.split_once(':').unwrap().1] {
        assert!(seen.iter().all(|text| !text.contains(secret)), "{seen:#?}");
        let grep =
            std::process::Command::new("grep").args(["-rlF", secret]).arg(world.home()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&grep.stdout), "");
    }
}
