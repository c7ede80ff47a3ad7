//! Limits on what is looked up for one message.

use rockpool_testkit::discord::{GENERAL, SERVER};
use serde_json::json;

use super::Bot;

#[test]
fn discord_names_5_channels_of_a_message() {
    let bot = Bot::with(&[]);
    for n in 1..=6 {
        let id = format!("8{n}");
        bot.discord.add_channel(json!({"id": id, "type": 0, "name": format!("room{n}"), "guild_id": SERVER}));
    }
    bot.discord.say(GENERAL, "@Rocky <#81> <#82> <#83> <#84> <#85> <#86>");
    bot.rest();
    let heard = bot.heard();
    assert!(heard.contains("#room4 #room5 ") && heard.contains("#86") && !heard.contains("room6"), "{heard}");
}
