//! One call to the Bot API. The token is part of every URL, so it is kept out of errors here.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use reqwest::multipart::Form;
use reqwest::{Client, RequestBuilder, Response, Url};
use rockpool_ipc::text::shorten;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::Config;

pub const SHORT_DEADLINE: Duration = Duration::from_secs(10);
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(120);
const MAX_WAIT_SECONDS: u64 = 24 * 60 * 60;

pub struct Api {
    base: Url,
    token: SecretString,
    client: OnceCell<Client>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The request never left.
    #[error("cannot reach Telegram: {0}; check the network and the channel's `base_url`")]
    Unreachable(String),
    #[error("Telegram answered {code}: {description}{}", remedy(*code, description))]
    Status { code: u16, description: String, wait: Option<Duration> },
    /// The request may have been acted on.
    #[error("no usable answer from Telegram: {0}")]
    NoAnswer(String),
    #[error("the group has become the supergroup {0}")]
    Moved(i64),
    #[error("cannot upload {0}")]
    File(String),
}

impl Api {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let token = config.token.expose_secret().trim();
        ensure!(
            !token.is_empty() && token.chars().all(|c| c.is_ascii_alphanumeric() || ":_-".contains(c)),
            "`token` is not a Telegram bot token; copy it whole from @BotFather (it looks like 123456:AbC-dEf)"
        );
        let base = Url::parse(config.base_url.as_deref().unwrap_or("https://api.telegram.org"))
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context(
                "`base_url` is not a web address; write it like https://api.telegram.org, or leave it out",
            )?;
        Ok(Self { base, token: token.into(), client: OnceCell::new() })
    }

    pub async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: &Value,
        deadline: Duration,
    ) -> Result<T, Failure> {
        self.result(self.client().await?.post(self.url("", method)).json(request).timeout(deadline)).await
    }

    pub async fn upload<T: DeserializeOwned>(
        &self,
        method: &str,
        form: Form,
        deadline: Duration,
    ) -> Result<T, Failure> {
        self.result(self.client().await?.post(self.url("", method)).multipart(form).timeout(deadline)).await
    }

    /// `None` as soon as the file has run past `max_bytes`.
    pub async fn download(&self, path: &str, max_bytes: u64) -> Result<Option<Bytes>, Failure> {
        let request = self.client().await?.get(self.url("/file", path)).timeout(DOWNLOAD_DEADLINE);
        let mut response = self.send(request).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.transport(error))? {
            if (bytes.len() + chunk.len()) as u64 > max_bytes {
                return Ok(None);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(bytes.into()))
    }

    async fn result<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        #[derive(Deserialize)]
        struct Success<T> {
            result: T,
        }

        let body = self.send(request).await?.bytes().await;
        match serde_json::from_slice(&body.map_err(|error| self.transport(error))?) {
            Ok(Success { result }) => Ok(result),
            Err(error) => {
                Err(Failure::NoAnswer(self.redact(&format!("{error}; check the channel's `base_url`"))))
            }
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(|error| self.transport(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body: Value = response.json().await.unwrap_or_default();
        if let Some(to) = body["parameters"]["migrate_to_chat_id"].as_i64() {
            return Err(Failure::Moved(to));
        }
        let description = body["description"].as_str().or(status.canonical_reason());
        let wait = body["parameters"]["retry_after"].as_u64();
        Err(Failure::Status {
            code: status.as_u16(),
            description: self.redact(description.unwrap_or_default()),
            wait: wait.map(|seconds| Duration::from_secs(seconds.min(MAX_WAIT_SECONDS))),
        })
    }

    fn url(&self, area: &str, rest: &str) -> Url {
        let mut url = self.base.clone();
        let base = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{base}{area}/bot{}/{rest}", self.token.expose_secret()));
        url
    }

    async fn client(&self) -> Result<&Client, Failure> {
        let client = self.client.get_or_try_init(|| async { self.build_client() }).await;
        client.map_err(|error| self.transport(error))
    }

    fn build_client(&self) -> reqwest::Result<Client> {
        let builder = Client::builder()
            // HTTP/2 would put the next request on the same dead connection as a poll that hung.
            .http1_only()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(8))
            // A send on a connection that died while idle has an unknown fate, so none idles for long.
            .pool_idle_timeout(Duration::from_secs(30));
        match self.base.scheme() {
            // No roots to load; and a proxy would see the token.
            "http" => builder.tls_certs_only([]).no_proxy().build(),
            _ => builder.build(),
        }
    }

    fn transport(&self, error: reqwest::Error) -> Failure {
        let never_left = error.is_connect() || error.is_builder();
        let cause = self.redact(&anyhow::Error::new(error.without_url()).root_cause().to_string());
        if never_left { Failure::Unreachable(cause) } else { Failure::NoAnswer(cause) }
    }

    /// A server in between may quote the URL back, perhaps with the colon escaped.
    fn redact(&self, text: &str) -> String {
        let secret = self.token.expose_secret().rsplit(':').next().unwrap_or_default();
        shorten(&text.replace(secret, "[token]"), 300).into_owned()
    }
}

impl Failure {
    pub fn is_about_markup(&self) -> bool {
        self.says(&["entit", "url", "parse"])
    }

    /// Whether this is a refusal with any of these words. Telegram has no finer codes than 400.
    pub fn says(&self, words: &[&str]) -> bool {
        let Self::Status { code: 400, description, .. } = self else { return false };
        let description = description.to_lowercase();
        words.iter().any(|word| description.contains(word))
    }
}

fn remedy(code: u16, description: &str) -> &'static str {
    match code {
        401 | 404 => "; check the channel's `token` against the one from @BotFather",
        403 => {
            "; the bot must be a member of the group, and a person must have started it and not blocked it"
        }
        409 if description.contains("webhook") => {
            "; this bot has a webhook, so remove that with the Bot API's deleteWebhook, or use another bot"
        }
        409 => "; another program is polling with this token, so stop it, or use another bot",
        _ => "",
    }
}
