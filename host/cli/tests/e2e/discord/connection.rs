//! Sockets that drop, sessions that end, logins that are refused, and sends in doubt.

use std::time::Duration;

use rockpool_testkit::discord::{Account, DIRECT, Fault, GENERAL, TOKEN};
use rockpool_testkit::{OWNER, Reply, eventually};
use serde_json::json;

use super::{Bot, SEND};

#[test]
fn a_socket_that_drops_closes_or_goes_silent_is_resumed_with_nothing_lost() {
    let mut bot = Bot::stopped();
    bot.discord.account(|it| it.heartbeat_ms = 2000);
    bot.world.start();
    bot.rest();
    for word in ["dropped", "closed", "silent"] {
        match word {
            "dropped" => bot.discord.drop_socket(None),
            "closed" => bot.discord.drop_socket(Some(4000)),
            _ => bot.discord.stall_socket(),
        }
        bot.discord.say(DIRECT, word);
        bot.rest();
        assert_eq!(bot.heard().matches(word).count(), 1);
    }
    assert_eq!(bot.discord.texts(DIRECT), ["OK"; 3]);
    assert_eq!(bot.discord.logins()[..4], ["identify", "resume", "resume", "resume"]);
    assert!(bot.discord.calls("GET channels/*/messages").is_empty());
    assert_eq!(bot.world.status()["faults"], json!([]));
}

#[test]
fn a_killed_daemon_resumes_its_session() {
    let mut bot = Bot::with(&[]);
    bot.world.kill();
    bot.discord.say(DIRECT, "meanwhile");
    bot.world.start();
    bot.rest();
    assert_eq!(bot.discord.texts(DIRECT), ["OK"]);
    assert_eq!(bot.discord.logins(), ["identify", "resume"]);
}

#[test]
fn when_a_resume_is_refused_registered_chats_are_read_but_not_from_before_the_first_start() {
    let mut bot = Bot::stopped();
    bot.world.configure("groups.gone", "chats = ['discord:404']");
    bot.discord.say(DIRECT, "ancient");
    bot.world.start();
    bot.rest();
    assert!(bot.world.model.requests().is_empty());
    bot.world.wait_for_log("cannot catch up on discord:404");

    bot.world.kill();
    bot.discord.account(|it| it.session = None);
    for number in 0..120 {
        bot.discord.say(GENERAL, &format!("chatter {number}"));
    }
    bot.discord.add_thread("71", false);
    bot.discord.add_thread("72", true);
    for channel in [GENERAL, "71", "72", DIRECT] {
        bot.discord.say(channel, &format!("@Rocky missed-{channel}"));
    }
    // A failure on the way costs no second login.
    bot.discord.fail("GET guilds/*/threads/active", Fault::Status(500, json!({})));
    bot.world.start();
    bot.world.wait_for_status("all to be read", |status| status["messages"]["stored"] == 124);
    bot.rest();

    assert_eq!(bot.discord.logins(), ["identify", "resume", "identify"]);
    let requests = bot.world.model.requests();
    for channel in [GENERAL, "71", "72", DIRECT] {
        assert!(requests.iter().any(|it| it.mentions(&format!("missed-{channel}"))), "{channel}");
    }
    assert!(!requests.iter().any(|it| it.mentions("ancient")));
    assert_eq!(bot.discord.texts(DIRECT), ["OK"]);
}

#[test]
fn a_chat_that_cannot_be_read_holds_up_no_other_and_is_read_later_even_after_a_kill() {
    let mut bot = Bot::with(&[]);
    bot.world.kill();
    bot.discord.account(|it| it.session = None);
    bot.discord.break_down(Some(GENERAL));
    bot.discord.say(GENERAL, "in the gap");
    bot.discord.say(DIRECT, "missed");
    bot.world.start();
    bot.rest();
    bot.discord.say(GENERAL, "while it is broken");
    bot.discord.say(DIRECT, &format!("what of <#{GENERAL}>?"));
    bot.rest();
    assert_eq!(bot.discord.texts(DIRECT), ["OK"; 2]);

    bot.world.kill();
    bot.world.start();
    bot.rest();
    assert!(bot.world.status()["faults"].to_string().contains(GENERAL));
    bot.discord.break_down(None);
    bot.discord.say(GENERAL, "once it is mended");
    bot.world.wait_for_status("the chat to be read", |status| status["faults"] == json!([]));
    bot.discord.say(GENERAL, "@Rocky well?");
    bot.rest();
    for words in ["in the gap", "while it is broken", "once it is mended"] {
        assert_eq!(bot.heard().matches(words).count(), 1, "{words}");
    }
}

#[test]
fn a_message_whose_thread_cannot_be_looked_up_is_read_from_the_history() {
    let bot = Bot::with(&[]);
    bot.discord.add_thread("71", false);
    bot.discord.break_down(Some("71"));
    bot.discord.say("71", "@Rocky in a thread");
    bot.discord.say(DIRECT, "hello");
    bot.rest();
    assert_eq!(bot.discord.texts(DIRECT), ["OK"]);

    bot.discord.break_down(None);
    eventually("the answer in the thread", || bot.discord.texts("71") == ["OK"]);
}

/// Starts a bot that cannot log in. Returns it once the owner has been told on Telegram.
fn turned_away(change: impl FnOnce(&mut Account), words: &str) -> Bot {
    let mut bot = Bot::stopped();
    bot.discord.account(change);
    bot.world.start();
    bot.world.telegram.wait_for_text(OWNER, words);
    assert!(bot.world.status()["faults"].to_string().contains(words));
    assert!(!bot.world.log().contains(TOKEN));
    bot
}

#[test]
fn a_refused_login_is_told_with_its_fix_and_not_tried_again_soon() {
    let no_intent = turned_away(|it| it.content_intent = false, "Message Content Intent");
    assert!(no_intent.world.run(&["doctor"]).stdout.contains("Message Content Intent"));
    let no_token = turned_away(|it| it.token = "another".into(), "Reset Token");
    let no_logins = turned_away(|it| it.logins_left = 3, "logins for the day");
    assert!(no_logins.world.run(&["doctor"]).stdout.contains("Discord knows the bot as Rocky Bot"));

    assert_eq!(no_intent.discord.logins(), ["identify"]);
    assert_eq!(no_token.discord.calls("").len(), 1);
    assert!(no_logins.discord.logins().is_empty());
    assert!(no_token.world.run(&["doctor"]).stdout.contains("Reset Token"));
}

#[test]
fn a_send_in_doubt_arrives_once_also_when_its_nonce_has_expired() {
    let mut bot = Bot::with(&[]);
    // The same words each time, so that an earlier message could pass for the one in doubt.
    for (before, fault) in
        [Fault::DropAfterAccept { forgets: true }, Fault::Status(502, json!({}))].into_iter().enumerate()
    {
        bot.discord.fail(SEND, fault);
        bot.discord.say(DIRECT, "hello");
        bot.rest();
        assert_eq!(bot.discord.texts(DIRECT), vec!["OK"; before + 1]);
    }

    bot.discord.fail(SEND, Fault::HangAfterAccept);
    bot.discord.say(DIRECT, "hello");
    eventually("the third reply", || bot.discord.texts(DIRECT).len() == 3);
    bot.world.kill();
    bot.discord.account(|it| it.nonces.clear());
    bot.world.start();
    bot.rest();
    assert_eq!(bot.discord.texts(DIRECT), ["OK"; 3]);
    assert_eq!(bot.world.status()["outbox"]["unknown"], 0);
}

#[test]
fn rate_limits_are_waited_out() {
    let bot = Bot::with(&[]);
    bot.discord.fail(SEND, Fault::Status(429, json!({ "retry_after": 1.0, "global": true })));
    bot.discord.fail(SEND, Fault::LastInBucket);
    bot.world.model.will([Reply::text("tide ".repeat(500))]);
    bot.discord.say(DIRECT, "go on");
    bot.rest();
    let sends = bot.discord.calls(SEND);
    assert_eq!((sends.len(), bot.discord.texts(DIRECT).len()), (3, 2));
    assert!(sends.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(1)));
}
