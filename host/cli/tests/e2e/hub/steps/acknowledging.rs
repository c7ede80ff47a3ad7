//! Alarms that wait for someone to say that they have seen them.

use rockpool_testkit::{FAMILY, OWNER, World, eventually, says};
use serde_json::json;

use super::{approved, begin, ended, last, runs, say, trace};
use crate::running_with;

const MAI: i64 = 3003;
const BEN: i64 = 4004;
const GUS: i64 = 5005;

/// Mai has a private chat, Ben has none that we may write to, and Gus is a guest.
fn family() -> World {
    let world = running_with("groups.family", &format!("chats = ['telegram:{FAMILY}', 'telegram:{MAI}']"));
    for (id, name) in [(MAI, "Mai"), (BEN, "Ben"), (GUS, "Gus")] {
        world.telegram.post(says(FAMILY, "hello").from(id, name));
    }
    world.telegram.wait_until_confirmed();
    world.succeeds(&["person", "set", "Gus", "--role", "guest"]);
    world
}

fn count(world: &World, chat: i64, text: &str) -> usize {
    world.telegram.texts(chat).iter().filter(|it| it.contains(text)).count()
}

#[test]
fn an_alarm_goes_from_person_to_person_across_a_kill_until_a_member_answers() {
    let mut world = family();
    let alarm = "acknowledge: Water in the {{$.room}}!\ntimeout: 1s\nescalate: Ben, Nobody, Mai";
    approved(&world, "leak", "", &[alarm, &say("{{steps.1}} is coming")]);
    let mut run = begin(&world, "leak", json!({"room": "cellar"}));
    let first = world.telegram.wait_for_text(FAMILY, "Water in the cellar!");
    world.telegram.press(&first, "I'm on it", GUS);
    world.telegram.wait_for_text(FAMILY, "Only a member can acknowledge");
    world.telegram.post(says(FAMILY, "ok").from(GUS, "Gus"));
    world.telegram.wait_for_text(FAMILY, "Ben 🚨 Nobody has acknowledged this yet");
    world.kill();
    run.wait().unwrap();
    world.start();

    world.telegram.wait_for_text(OWNER, "could not turn to Nobody");
    let private = world.telegram.wait_for_text(MAI, "Water in the cellar!");
    eventually("a reminder", || count(&world, MAI, "Water in the cellar!") == 2);
    world.telegram.post(says(MAI, "OK, on it!").from(MAI, "Mai").replying_to(&private));
    world.telegram.wait_for_text(FAMILY, "Mai is coming");
    world.telegram.wait_for_text(MAI, "Mai has acknowledged: Water in the cellar!");
    let run = ended(&world, "leak");
    assert_eq!(trace(&run), ["1 timed_out", "1 timed_out", "1 timed_out", "1 timed_out", "1 done", "2 done"]);
    assert_eq!(run["steps"][1]["note"], "Ben was told; nobody acknowledged it");
    assert_eq!((count(&world, FAMILY, "Mai has acknowledged"), count(&world, FAMILY, "Ben 🚨")), (1, 1));
    world.telegram.press(&first, "I'm on it", BEN);
    world.telegram.wait_for_text(FAMILY, "nothing to acknowledge");
    assert!(world.model.requests().is_empty());
}

#[test]
fn an_open_alarm_holds_up_no_newer_event_and_is_not_raised_twice() {
    let world = family();
    let steps = [r#"set: {"closed": true}"#, "acknowledge: Smoke!"];
    approved(&world, "smoke", "[[triggers]]\ntype = 'cron'\nexpression = '* * * * * *'", &steps);
    eventually("a second run", || runs(&world, "smoke").get(1).is_some_and(|it| it["state"] == "done"));
    assert_eq!(trace(&runs(&world, "smoke")[1]), ["1 done", "2 skipped"]);
    let alarm = world.telegram.wait_for_text(FAMILY, "Smoke!");
    assert_eq!(count(&world, FAMILY, "Smoke!"), 1);
    world.telegram.post(says(FAMILY, "ok what is for dinner").from(BEN, "Ben"));
    // This answers Ben, and not the alarm.
    world.telegram.post(says(FAMILY, "ok").from(MAI, "Mai"));
    world.telegram.post(says(FAMILY, "ok").from(BEN, "Ben").replying_to(&alarm));
    eventually("the answer", || runs(&world, "smoke")[0]["steps"][1]["output"].is_string());
    assert_eq!(runs(&world, "smoke")[0]["steps"][1]["output"], "Ben");
    world.succeeds(&["sop", "delete", "smoke"]);

    let steps = ["acknowledge: Pills\ntimeout: 200ms\non_timeout: continue", &say("Nobody took them")];
    approved(&world, "pills", "", &steps);
    world.succeeds(&["sop", "run", "pills"]);
    assert_eq!(trace(&last(&world, "pills")), ["1 timed_out", "2 done"]);
}

#[test]
fn a_bare_word_answers_only_the_last_thing_said() {
    let world = family();
    let mut waiting = Vec::new();
    for name in ["leak", "door"] {
        approved(&world, name, "", &["acknowledge: {{$.text}}"]);
        waiting.push(begin(&world, name, json!({"text": format!("The {name}! {}", "Come. ".repeat(600))})));
        assert!(world.telegram.wait_for_text(FAMILY, &format!("The {name}!")).text.len() < 3100);
    }
    world.telegram.post(says(FAMILY, "👍🏽").from(MAI, "Mai"));
    world.telegram.wait_for_text(FAMILY, "Mai has acknowledged: The door!");
    world.telegram.post(says(FAMILY, "ok").from(MAI, "Mai"));
    world.telegram.post(says(FAMILY, "/ack").from(BEN, "Ben"));
    assert_eq!(ended(&world, "leak")["steps"][0]["output"], "Ben");
    waiting.iter_mut().for_each(|it| assert!(it.wait().unwrap().success()));
}
