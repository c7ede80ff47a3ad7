//! What no message waits for: the command menu, and the warning about privacy mode.

use std::time::Duration;

use anyhow::Result;
use rockpool_supervisor::{Inbox, Language, Trigger, menu};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::api::{Api, SHORT_DEADLINE};
use super::send::number;

/// Lets the messages that were waiting at the start go first.
const DELAY: Duration = Duration::from_secs(1);
const REPEAT: Duration = Duration::from_secs(60);

/// `changed` rings once the token is known to work, and whenever the bot's standing in a group changes.
pub async fn run(api: &Api, inbox: &Inbox, changed: &Notify) {
    changed.notified().await;
    sleep(DELAY).await;
    // The groups for which all was well at the last look. While that holds, Telegram is asked nothing.
    let mut fine = None;
    loop {
        let groups = groups(inbox);
        if fine.as_ref() != Some(&groups) {
            match look(api, inbox, &groups).await {
                Ok(well) => fine = well.then_some(groups),
                Err(error) => tracing::debug!("the bot's settings will be looked at again: {error:#}"),
            }
        }
        if timeout(REPEAT, changed.notified()).await.is_ok() {
            fine = None;
        }
    }
}

/// Each registered group chat, and whether it is to answer everything.
fn groups(inbox: &Inbox) -> Vec<(String, bool)> {
    let settings = inbox.settings();
    let chats = settings.groups.values().flat_map(|group| group.chats.iter().map(move |chat| (chat, group)));
    chats
        .filter(|(chat, _)| chat.channel() == inbox.channel() && chat.on_platform().starts_with('-'))
        .map(|(chat, group)| (chat.on_platform().into(), group.trigger == Some(Trigger::Always)))
        .collect()
}

/// Returns whether all is well.
async fn look(api: &Api, inbox: &Inbox, groups: &[(String, bool)]) -> Result<bool> {
    let me: Value = api.call("getMe", &json!({}), SHORT_DEADLINE).await?;
    let mut withheld = Vec::new();
    for (chat, always) in groups.iter().filter(|_| me["can_read_all_group_messages"] != true) {
        let request = json!({ "chat_id": number(chat), "user_id": me["id"] });
        let member = api.call::<Value>("getChatMember", &request, SHORT_DEADLINE).await;
        if !member.is_ok_and(|member| member["status"] == "administrator") {
            let lost = match always {
                true => "most messages".into(),
                false => format!("messages that say @{}", inbox.settings().name),
            };
            withheld.push(format!("{lost} in {}:{chat}", inbox.channel()));
        }
    }
    let warning = format!(
        "privacy mode is on, so Telegram withholds {}; make the bot an admin there, or turn it off with \
         @BotFather's /setprivacy and then remove the bot from the group and add it again",
        withheld.join(" and ")
    );
    inbox.warn("privacy", (!withheld.is_empty()).then_some(warning));
    set_menus(api, inbox, &format!("menu {}", me["id"])).await?;
    Ok(withheld.is_empty())
}

/// Telegram shows each person the menu for their app's language, or else the one with no language.
async fn set_menus(api: &Api, inbox: &Inbox, key: &str) -> Result<()> {
    let request = |code: &str, language: Language| {
        let commands =
            menu(language).into_iter().map(|(name, about)| json!({ "command": name, "description": about }));
        json!({ "commands": Value::from_iter(commands), "language_code": code })
    };
    let mut requests = vec![request("", inbox.settings().language)];
    requests.extend(Language::ALL.iter().map(|language| request(language.code(), *language)));
    let wanted = serde_json::to_string(&requests)?;
    if inbox.kept(key)?.as_ref() == Some(&wanted) {
        return Ok(());
    }
    for request in &requests {
        api.call::<bool>("setMyCommands", request, SHORT_DEADLINE).await?;
    }
    inbox.keep(key, &wanted)
}
