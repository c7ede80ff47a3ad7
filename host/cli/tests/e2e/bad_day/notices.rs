//! The owner learns of whatever did not happen.

use rockpool_testkit::{FAMILY, Fault, GUEST, OWNER, Reply, World, says};

use crate::tasks::{let_pass, log, task};
use crate::{running, running_with, stopped};

const BLOCKED: Fault = Fault::Status(403, "Forbidden: bot was blocked by the user");

/// Leaves a message waiting in the family's chat, and the daemon stopped.
fn with_a_waiting_message() -> World {
    let mut world = running();
    world.succeeds(&["estop"]);
    world.telegram.post(says(FAMILY, "@Rocky when is dinner?").from(GUEST, "Ben"));
    world.telegram.wait_for_text(FAMILY, "messages are kept");
    world.stop();
    world.succeeds(&["resume"]);
    world
}

fn edit_config(world: &World, from: &str, to: &str) {
    let config = world.read("config.toml").unwrap();
    assert!(config.contains(from), "{config}");
    world.write("config.toml", config.replace(from, to));
}

#[test]
fn the_notice_of_a_doubtful_reply_carries_it_and_is_repeated_until_it_arrives() {
    let world = running();
    world.telegram.fail("sendMessage", vec![Fault::Status(502, "Bad Gateway"); 3]);
    world.model.will([Reply::text("Dinner is at seven.")]);
    world.telegram.post(says(FAMILY, "@Rocky when is dinner?"));
    world.settle();

    let told = world.telegram.texts(OWNER);
    assert!(told.len() == 1 && told[0].contains("Dinner is at seven."), "{told:?}");
    assert!(world.telegram.texts(FAMILY).is_empty());
    world.telegram.post(says(FAMILY, "/status"));
    world.telegram.wait_for_text(FAMILY, "1 message of mine may not have arrived");
}

#[test]
fn a_notice_that_the_owners_chat_refuses_goes_to_their_next_or_waits_for_them_to_write() {
    let world = running_with("groups.main", "chats = ['telegram:-77']");
    for (refusals, reply) in [(2, "First"), (3, "Second")] {
        world.telegram.fail("sendMessage", vec![BLOCKED; refusals]);
        world.model.will([Reply::text(reply)]);
        world.telegram.post(says(FAMILY, "@Rocky hello"));
        world.settle();
    }
    let told = world.telegram.texts(OWNER);
    assert!(told.len() == 1 && told[0].contains("It said: First"), "{told:?}");

    world.telegram.post(says(-77, "/help"));
    world.telegram.wait_for_text(-77, "It said: Second");
}

#[test]
fn each_lost_occurrence_of_a_task_is_reported_with_its_text() {
    let mut world = stopped();
    task(&world, &["add", "Remind Mai of her medicine", "--group", "family", "--every", "24h"]);
    task(&world, &["add", "Water the plants", "--group", "family", "--every", "24h"]);
    let_pass(&world, 1, 24);
    let_pass(&world, 2, 72);
    world.model.answers(|request| {
        if request.mentions("medicine") { Reply::error(400, "not that") } else { Reply::text("OK") }
    });
    world.start();

    assert!(world.telegram.wait_for_text(OWNER, "Remind Mai of her medicine").text.contains("not that"));
    assert!(!world.telegram.wait_for_text(FAMILY, "Remind Mai of her medicine").text.contains("not that"));
    assert!(world.telegram.wait_for_text(OWNER, "Water the plants").text.contains("lost 2 runs"));
}

#[test]
fn with_no_chat_of_the_owners_a_notice_waits_for_their_terminal() {
    let mut world = stopped();
    world.configure("groups.main", "chats = []");
    world.configure("channels.telegram", "owners = []");
    task(&world, &["add", "Put the bins out", "--group", "family", "--every", "24h"]);
    let_pass(&world, 1, 24);
    world.model.will([Reply::error(400, "not that")]);
    world.start();
    world.telegram.wait_for_text(FAMILY, "did not finish");

    assert!(world.run(&["chat", "-m", "hello"]).stderr.contains("Put the bins out"));
}

#[test]
fn a_waiting_message_and_a_task_follow_their_chat_into_its_renamed_group() {
    let mut world = with_a_waiting_message();
    task(&world, &["add", "Put the bins out", "--group", "family", "--every", "24h"]);
    edit_config(&world, "groups.family", "groups.home");
    let_pass(&world, 1, 24);
    world.start();

    assert_eq!(log(&world, "1", 1)[0]["outcome"], "ran");
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY)[1..], ["OK", "OK"]);
    assert!(world.model.requests().iter().any(|it| it.prompt().contains("when is dinner?")));
}

#[test]
fn a_members_waiting_message_does_not_follow_its_chat_into_main() {
    let mut world = with_a_waiting_message();
    world.configure("groups.family", "chats = []");
    world.configure("groups.main", &format!("chats = ['telegram:{FAMILY}']"));
    world.start();
    world.settle();

    assert!(world.model.requests().is_empty() && world.succeeds(&["why", "1"]).contains("may not talk"));
}

#[test]
fn a_message_that_waits_in_a_chat_with_no_group_is_reported_once_and_kept() {
    let mut world = with_a_waiting_message();
    world.configure("groups.family", "chats = []");
    world.start();
    world.telegram.wait_for_text(OWNER, "when is dinner?");
    world.restart();
    world.configure("groups.home", &format!("chats = ['telegram:{FAMILY}']"));
    world.settle();

    assert_eq!(
        (world.telegram.texts(OWNER).len(), world.telegram.texts(FAMILY).pop()),
        (1, Some("OK".into()))
    );
}

#[test]
fn the_owner_hears_that_an_edit_of_the_config_is_not_in_force() {
    let mut world = running();
    world.configure("autonomy", "never_allow = ['bash']");
    assert!(world.telegram.wait_for_text(OWNER, "not in force").text.contains("shell"));
}
