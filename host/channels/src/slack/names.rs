//! The names behind Slack's ids, and a message's text as people saw it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use rockpool_ipc::lock;
use rockpool_ipc::text::shorten;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::api::Api;
use crate::mention::mention;

/// For all of one message's look-ups. After that, ids stand in for names.
const DEADLINE: Duration = Duration::from_secs(5);
const MAX_CACHED: usize = 1000;
const MAX_CACHED_BYTES: usize = 2000;

/// Answers by request. It lasts for one connection, so a new name shows within hours.
pub type Cache = Mutex<HashMap<String, String>>;

/// The look-ups for one message.
pub struct Names<'a> {
    api: &'a Api,
    cache: &'a Cache,
    /// The bot's id, and the assistant's name.
    me: (&'a str, &'a str),
    deadline: Instant,
}

impl<'a> Names<'a> {
    pub fn new(api: &'a Api, cache: &'a Cache, me: (&'a str, &'a str)) -> Self {
        Self { api, cache, me, deadline: Instant::now() + DEADLINE }
    }

    pub async fn person(&self, id: &str) -> String {
        let fields = ["/user/profile/display_name", "/user/real_name", "/user/name"];
        self.look_up("users.info", json!({ "user": id }), &fields).await.unwrap_or_else(|| id.into())
    }

    pub async fn channel(&self, id: &str) -> String {
        let name = self.look_up("conversations.info", json!({ "channel": id }), &["/channel/name"]).await;
        name.unwrap_or_else(|| id.into())
    }

    pub async fn first_message(&self, channel: &str, thread: &str) -> Option<String> {
        let request = json!({ "channel": channel, "ts": thread, "limit": 1 });
        self.look_up("conversations.replies", request, &["/messages/0/text"]).await
    }

    /// Slack writes mentions and links in angle brackets, and escapes any that were typed.
    pub async fn readable(&self, written: &str) -> String {
        let (mut text, mut rest) = (String::new(), written);
        while let Some((before, after)) = rest.split_once('<')
            && let Some((inside, after)) = after.split_once('>')
        {
            text += &unescape(before);
            text += &self.reference(&unescape(inside)).await;
            rest = after;
        }
        text + unescape(rest).as_str()
    }

    async fn reference(&self, inside: &str) -> String {
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        match (target.split_at_checked(1), label) {
            (Some(("@", id)), _) if id == self.me.0 => format!("@{}", self.me.1),
            (Some(("@", id)), _) => mention(&self.person(id).await),
            (Some(("#", id)), "") => format!("#{}", self.channel(id).await),
            (Some(("#", _)), _) => format!("#{label}"),
            (Some(("!", everyone)), "") => format!("@{everyone}"),
            (Some(("!", _)), _) => label.into(),
            (_, "") => target.into(),
            // Slack made this link by itself, of an address that was typed.
            _ if target.split_once(':').is_some_and(|(_, it)| it.trim_start_matches('/') == label) => {
                label.into()
            }
            _ => format!("{label} ({target})"),
        }
    }

    /// The first of these fields of the answer that is not empty.
    async fn look_up(&self, method: &str, request: Value, fields: &[&str]) -> Option<String> {
        let key = request.to_string();
        if let Some(known) = lock(self.cache).get(&key) {
            return Some(known.clone());
        }
        if self.deadline <= Instant::now() {
            return None;
        }
        let answer = timeout_at(self.deadline, self.api.call(method, &request)).await.ok()?;
        let answer = answer.inspect_err(|failure| tracing::debug!("going without a name: {failure}")).ok()?;
        let found =
            fields.iter().find_map(|field| answer.pointer(field)?.as_str().filter(|it| !it.is_empty()))?;
        let (found, mut cache) = (shorten(found, MAX_CACHED_BYTES).into_owned(), lock(self.cache));
        if cache.len() >= MAX_CACHED {
            cache.clear();
        }
        cache.insert(key, found.clone());
        Some(found)
    }
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
