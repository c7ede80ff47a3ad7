//! Events, look-ups and stored values that fail.

use rockpool_testkit::discord::{DIRECT, GENERAL};
use rockpool_testkit::eventually;
use serde_json::json;

use super::Bot;
use crate::channels::damage::{CUT, HALF, TOLD, garbling, overwrite_kept};

#[test]
fn half_an_emoji_from_discord_costs_only_that_character_and_an_unreadable_event_is_told() {
    let mut bot = Bot::stopped();
    bot.world.configure("channels.discord", &format!("base_url = '{}'", garbling(&bot.discord.url())));
    bot.world.start();
    bot.rest();
    // The second breaks the socket, and is read from the history.
    for (round, broken) in [HALF, CUT].into_iter().enumerate() {
        let author = json!({ "id": "2002", "username": format!("Gus{round}{broken}") });
        bot.discord.post(GENERAL, json!({ "author": author, "content": format!("@Rocky tide{broken}") }));
        eventually("the answer", || bot.discord.texts(GENERAL).len() > round);
        assert!(bot.heard().contains(&format!("Gus{round}�")), "{}", bot.heard());
    }
    bot.discord.post(GENERAL, json!({ "content": "@Rocky hello", "timestamp": "today" }));
    bot.rest();
    assert!(bot.discord.texts(DIRECT).concat().contains(&format!("in {GENERAL} {TOLD}")));
}

#[test]
fn an_edit_whose_channel_cannot_be_looked_up_is_read_once_it_can_even_after_a_kill() {
    let mut bot = Bot::with(&[]);
    let message = bot.discord.say(GENERAL, "dinner at six");
    bot.rest();
    bot.world.kill();
    bot.discord.break_down(Some(GENERAL));
    bot.discord.edit(&message, "dinner at nine");
    bot.world.start();
    bot.rest();

    bot.world.kill();
    bot.discord.break_down(None);
    bot.world.start();
    bot.discord.say(GENERAL, "@Rocky when?");
    bot.rest();
    assert!(bot.heard().contains("dinner at nine"), "{}", bot.heard());
}

#[test]
fn a_discord_chats_new_messages_wait_for_its_missed_ones_but_a_command_does_not() {
    let mut bot = Bot::with(&[]);
    bot.world.kill();
    bot.discord.account(|it| it.session = None);
    bot.discord.say(GENERAL, "@Rocky heater on");
    bot.discord.break_history(true);
    bot.world.start();
    bot.rest();
    bot.discord.say(GENERAL, "@Rocky heater off");
    bot.discord.say(GENERAL, "@Rocky /status");
    bot.rest();
    assert_eq!((bot.discord.texts(GENERAL).len(), bot.world.model.requests().len()), (1, 0));

    bot.discord.break_history(false);
    bot.world.wait_for_status("the chat to be read", |status| status["faults"] == json!([]));
    bot.rest();
    assert!(["heater on", "heater off"].map(|it| bot.heard().find(it).expect(it)).is_sorted());
}

#[test]
fn discord_goes_on_after_its_stored_place_is_damaged() {
    let mut bot = Bot::with(&[]);
    for damage in ["json_set(value, '$.session.url', 'nowhere')", "'{'", "x'ff'", "CAST(x'ff' AS TEXT)"] {
        bot.world.stop();
        overwrite_kept(&bot.world, "discord gateway%", damage);
        bot.world.start();
        bot.rest();
        bot.discord.say(GENERAL, "@Rocky hello");
        bot.rest();
    }
    assert_eq!(bot.discord.texts(GENERAL), ["OK"; 4]);
    assert_eq!(bot.discord.texts(DIRECT).concat().matches("is damaged").count(), 3);
}
