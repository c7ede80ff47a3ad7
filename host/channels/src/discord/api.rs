//! One call to the web API, within its rate limits.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, USER_AGENT};
use reqwest::{Method, RequestBuilder, Response};
use rockpool_ipc::lock;
use rockpool_supervisor::{Place, SendError};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep};

use super::Config;
use super::message::{User, number};
use crate::net::{Http, refusal, retry_after};

pub const BAD_TOKEN: &str = "Discord refuses the channel's `token`; make a new one with Reset Token on the bot's \
                             page at https://discord.com/developers/applications, and restart Rockpool";
/// Discord asks for this form.
pub const AGENT: &str = concat!("DiscordBot (rockpool, ", env!("CARGO_PKG_VERSION"), ")");
/// The most messages that Discord gives at once.
const PAGE: usize = 100;
/// A rate limit that ends this soon is waited out within the call.
const SHORT_WAIT: Duration = Duration::from_secs(5);
pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);
const EVERY_ROUTE: &str = "";

pub struct Api {
    pub http: Http,
    pub token: SecretString,
    me: OnceCell<User>,
    /// Until when each route has no request left.
    spent: Mutex<HashMap<String, Instant>>,
    /// The channel for direct messages with each person.
    direct: Mutex<HashMap<String, String>>,
}

#[derive(Deserialize)]
pub struct Created {
    pub id: String,
}

impl Api {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let base = config.base_url.as_deref().unwrap_or("https://discord.com/api/v10");
        let mut http = Http::new("Discord", "base_url", base)?;
        let token = http.token("token", &config.token)?;
        Ok(Self { http, token, me: OnceCell::new(), spent: Mutex::default(), direct: Mutex::default() })
    }

    pub async fn me(&self) -> Result<&User, SendError> {
        self.me.get_or_try_init(|| self.get(&["users", "@me"], &[])).await
    }

    /// The id that Discord takes messages for this place under.
    pub async fn channel_of(&self, place: &Place) -> Result<String, SendError> {
        let id = place.thread.as_ref().unwrap_or(&place.chat);
        let Some(person) = id.strip_prefix('@') else { return Ok(id.clone()) };
        if let Some(channel) = lock(&self.direct).get(person) {
            return Ok(channel.clone());
        }
        let body = json!({ "recipient_id": person });
        let response = self.call(Method::POST, &["users", "@me", "channels"], |it| it.json(&body)).await?;
        let Created { id } = self.http.json(response).await?;
        lock(&self.direct).insert(person.into(), id.clone());
        Ok(id)
    }

    /// Reads the next page of a channel's messages, oldest first, and moves `after` past it.
    /// Also says whether there may be more.
    pub async fn history(&self, channel: &str, after: &mut u64) -> Result<(Vec<Value>, bool), SendError> {
        let query = [("after", after.to_string()), ("limit", PAGE.to_string())];
        let mut page: Vec<Value> = self.get(&["channels", channel, "messages"], &query).await?;
        let id = |it: &Value| number(it["id"].as_str().unwrap_or_default());
        page.sort_by_key(id);
        let last = page.last().map_or(0, id);
        let more = page.len() >= PAGE && last > *after;
        *after = last.max(*after);
        Ok((page, more))
    }

    /// A read does no harm twice, so it is tried once more after a short rate limit.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, String)],
    ) -> Result<T, SendError> {
        let ask = || self.call(Method::GET, path, |it| it.query(query));
        let response = match ask().await {
            Err(SendError::Later { wait: Some(_), .. }) => ask().await,
            other => other,
        };
        self.http.json(response?).await
    }

    /// Makes one request at most. Any answer but a success is an error.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, SendError> {
        // Discord counts by method and channel, whichever message is meant.
        let route = format!("{method} {} {}", path.len(), path.get(..3).unwrap_or(path).join("/"));
        match self.wait_for(&route) {
            None => {}
            Some(wait) if wait <= SHORT_WAIT => sleep(wait).await,
            wait => return Err(SendError::Later { cause: "Discord's rate limit is used up".into(), wait }),
        }
        let login = format!("Bot {}", self.token.expose_secret());
        let signed = |it: RequestBuilder| fill(it.header(AUTHORIZATION, login).header(USER_AGENT, AGENT));
        let response = self.http.call(method, self.http.url(path), signed).await?;

        let header = |name: &str| response.headers().get(name)?.to_str().ok()?.parse::<f64>().ok();
        if header("x-ratelimit-remaining").is_some_and(|left| left < 1.0) {
            self.spend(&route, header("x-ratelimit-reset-after").and_then(seconds));
        }
        let (status, wait) = (response.status(), retry_after(&response));
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = self.http.json(response).await.unwrap_or_default();
        let wait = body["retry_after"].as_f64().and_then(seconds).or(wait);
        self.spend(if body["global"] == true { EVERY_ROUTE } else { &route }, wait);
        let words =
            self.http.redact(body["message"].as_str().or(status.canonical_reason()).unwrap_or_default());
        let cause = match status.as_u16() {
            401 => BAD_TOKEN.into(),
            status => format!("Discord answered {status}: {words}{}", remedy(status, body["code"].as_u64())),
        };
        Err(refusal(status.as_u16(), cause, wait))
    }

    fn wait_for(&self, route: &str) -> Option<Duration> {
        let (mut spent, now) = (lock(&self.spent), Instant::now());
        spent.retain(|_, until| *until > now);
        spent.get(route).max(spent.get(EVERY_ROUTE)).map(|until| *until - now)
    }

    fn spend(&self, route: &str, wait: Option<Duration>) {
        lock(&self.spent)
            .extend(wait.map(|wait| (route.to_owned(), Instant::now() + wait.min(LONGEST_WAIT))));
    }
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}

fn remedy(status: u16, code: Option<u64>) -> &'static str {
    match (status, code.unwrap_or_default()) {
        (_, 10003) => "; a chat is a channel's id, or @ and a person's id, and a thread must still exist",
        (_, 50007 | 50278) => {
            "; that person must share a server with the bot, and allow direct messages from it"
        }
        (_, 50001 | 50013 | 160_002) => {
            "; there the bot needs View Channel, Send Messages, Send Messages in Threads, Attach Files and \
             Read Message History"
        }
        (413, _) | (_, 40005) => {
            "; send a smaller file, as Discord takes 10 MiB unless the server is boosted"
        }
        (404, 0) => "; check the channel's `base_url`",
        _ => "",
    }
}
