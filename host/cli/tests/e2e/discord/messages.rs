//! What the agent is given, and what the chat is shown.

use std::fs;

use rockpool_testkit::discord::{BOT, DIRECT, Fault, GENERAL, OWNER, SERVER, user};
use rockpool_testkit::{Gate, Reply, eventually};
use serde_json::json;

use super::{Bot, SEND};

#[test]
fn a_mention_or_a_reply_is_answered_in_its_thread_and_read_with_names() {
    let bot = Bot::with(&[]);
    bot.discord.add_thread("71", false);
    let content = format!("<@{BOT}> ask <@!2002> and <@&8> in <#{GENERAL}> <a:wave:9> if 1 <2");
    let fields = json!({ "content": content, "mentions": [user(BOT), user("2002")], "mention_roles": ["8"] });
    let asked = bot.discord.post("71", fields);
    bot.rest();
    assert!(bot.heard().contains("@Rocky ask @Gus and @Cooks in #general :wave: if 1 "), "{}", bot.heard());
    assert_eq!(bot.discord.calls(SEND)[0].body["message_reference"]["message_id"], asked["id"]);

    let ours = bot.discord.sent("71").remove(0);
    bot.discord.post("71", json!({ "content": "and then?", "type": 19, "referenced_message": ours }));
    bot.rest();
    assert_eq!(bot.discord.texts("71"), ["OK", "OK"]);
    assert!(bot.discord.texts(GENERAL).is_empty());
}

#[test]
fn bots_notices_and_unknown_events_start_no_turn_and_hold_nothing_up() {
    let bot = Bot::with(&[]);
    let robot = json!({ "id": "9", "username": "robot", "bot": true });
    for mut fields in [json!({ "author": robot }), json!({ "webhook_id": "9" }), json!({ "type": 18 })] {
        fields["content"] = "@Rocky hello".into();
        bot.discord.post(GENERAL, fields);
    }
    for kind in ["NOVELTY", "NOVELTY", "MESSAGE_CREATE", "INTERACTION_CREATE"] {
        bot.discord.dispatch(kind, json!({ "id": [] }));
    }
    bot.rest();
    assert_eq!(bot.world.status()["messages"]["stored"], 0);

    bot.discord.post(DIRECT, json!({ "message_snapshots": [{ "message": { "content": "/estop" } }] }));
    bot.rest();
    assert!(bot.heard().contains("[forwarded]"));
    let texts = bot.discord.texts(DIRECT);
    assert!(texts[0].contains("cannot be read") && texts[1..] == ["OK"], "{texts:?}");
    assert_eq!(bot.world.log().matches("NOVELTY").count(), 1);
    assert_eq!(bot.discord.logins(), ["identify"]);
}

#[test]
fn an_edit_is_read_but_a_preview_is_no_edit() {
    let bot = Bot::with(&[]);
    let mut message = bot.discord.say(GENERAL, "when is dinner?");
    message["content"] = "@Rocky when is supper?".into();
    bot.discord.dispatch("MESSAGE_UPDATE", message.clone());
    bot.rest();
    assert!(bot.discord.texts(GENERAL).is_empty());
    message["edited_timestamp"] = "2026-01-05T00:50:00.000000+00:00".into();
    bot.discord.dispatch("MESSAGE_UPDATE", message);
    bot.rest();
    assert!(bot.heard().contains("supper"));
}

#[test]
fn a_name_that_an_owner_mentions_is_no_command() {
    let bot = Bot::with(&[]);
    let named = json!({ "id": "2002", "username": "gus", "global_name": "Gus /estop" });
    let content = format!("<@{BOT}> <@2002> says hello");
    bot.discord.post(GENERAL, json!({ "content": content, "mentions": [user(BOT), named] }));
    bot.rest();
    assert_eq!(bot.discord.texts(GENERAL), ["OK"]);
    assert!(bot.heard().contains("@Gus_/estop says hello"));
}

#[test]
fn a_new_user_pairs_and_registers_a_channel() {
    let bot = Bot::with(&[("channels.discord", "owners = []"), ("groups.main", "chats = []")]);
    let offer = bot.world.succeeds(&["pair"]);
    let code: String =
        offer.split("/pair ").nth(1).unwrap().chars().take_while(char::is_ascii_alphanumeric).collect();
    bot.discord.say(DIRECT, &format!("/pair {code}"));
    bot.discord.add_channel(json!({ "id": "60", "type": 0, "name": "book-club", "guild_id": SERVER }));
    bot.discord.post("60", json!({ "content": format!("<@{BOT}> /register"), "mentions": [user(BOT)] }));
    bot.discord.say("60", "@Rocky hello");
    bot.discord.say(DIRECT, "hello");
    bot.rest();
    let config: toml::Table = bot.world.read("config.toml").unwrap().parse().unwrap();
    let chats = ["main", "book-club"].map(|it| config["groups"][it]["chats"][0].as_str().unwrap());
    assert_eq!(chats, ["discord:@1001", "discord:60"]);
    assert_eq!([DIRECT, "60"].map(|it| bot.discord.texts(it).pop().unwrap()), ["OK", "OK"]);
}

#[test]
fn only_an_owners_press_approves_and_every_press_is_answered() {
    let bot = Bot::with(&[("autonomy", "always_ask = ['shell']")]);
    bot.world.model.will([Reply::shell("echo pebble")]);
    bot.discord.say(GENERAL, "@Rocky go on");
    eventually("the prompt", || !bot.discord.sent(GENERAL).is_empty());
    let (prompt, token) = (bot.discord.sent(GENERAL).remove(0), bot.world.wait_for_approval());
    bot.discord.press(&prompt, "Approve", "2002");
    bot.discord.wait_until_heard();
    assert_eq!(bot.world.wait_for_approval(), token);
    bot.discord.press(&prompt, "Approve", OWNER);
    bot.rest();
    assert!(bot.world.model.wait_for_request(2).tool_results()[0].contains("pebble"));
    eventually("both answers", || bot.discord.calls("POST interactions").len() == 2);
}

#[test]
fn a_file_is_fetched_after_its_address_has_expired_and_only_from_discord() {
    let bot = Bot::with(&[]);
    let elsewhere = format!("{}/stray.txt", bot.world.telegram.url());
    let files = json!([bot.discord.upload("list.txt", b"milk"), { "id": "5", "filename": "stray.txt", "url": elsewhere }]);
    bot.discord.post(GENERAL, json!({ "attachments": files }));
    bot.rest();
    bot.discord.account(|it| it.signature += 1);
    bot.discord.say(GENERAL, "@Rocky what is on it?");
    bot.rest();
    let saved = fs::read_dir(bot.world.home().join("data/media/family")).unwrap();
    assert_eq!(saved.map(|it| fs::read(it.unwrap().path()).unwrap()).collect::<Vec<_>>(), [b"milk"]);
    assert!(format!("{}{}", bot.heard(), bot.world.log()).contains("own servers"), "{}", bot.heard());
}

#[test]
fn a_file_is_sent_with_its_caption_and_a_refusal_names_the_fix() {
    let bot = Bot::with(&[]);
    bot.world.write("groups/family/menu.txt", "soup");
    bot.world.model.will([Reply::tool("send_file", json!({ "path": "menu.txt", "caption": "Tonight" }))]);
    bot.discord.say(GENERAL, "@Rocky the menu");
    bot.rest();
    let upload = bot.discord.calls(SEND).remove(0);
    assert_eq!(upload.file.unwrap(), b"soup");
    assert_eq!(
        [&upload.body["content"], &upload.body["attachments"][0]["filename"]],
        ["Tonight", "menu.txt"]
    );

    bot.discord.fail(SEND, Fault::Status(403, json!({ "code": 50013, "message": "Missing Permissions" })));
    bot.discord.say(GENERAL, "@Rocky again");
    bot.rest();
    assert!(bot.discord.texts(DIRECT).concat().contains("Send Messages"));
}

#[test]
fn a_slow_reply_shows_typing_and_grows_in_one_message_that_pings_nobody() {
    let (bot, gate) = (Bot::with(&[("channels.discord", "live_replies = true")]), Gate::default());
    let looking = Reply::text("@here wait").and_tool("shell", json!({ "command": "echo pebble" }));
    bot.world.model.will([looking, Reply::text("@everyone **done** <@&8>").held(&gate)]);
    bot.discord.say(GENERAL, "@Rocky go on");
    eventually("the draft", || bot.discord.texts(GENERAL).concat().contains("echo pebble"));
    eventually("typing", || !bot.discord.calls("POST channels/*/typing").is_empty());
    gate.open();
    bot.rest();
    assert_eq!(bot.discord.texts(GENERAL), [r"@everyone **done** \<@&8>"]);
    for call in [bot.discord.calls(SEND).remove(0), bot.discord.calls("PATCH").remove(0)] {
        assert_eq!(call.body["allowed_mentions"], json!({ "parse": [] }));
    }
}
