//! Home Assistant's WebSocket API: the login, numbered commands, and what comes back.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use reqwest::{StatusCode, Upgraded};
use rockpool_ipc::text::shorten;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::HomeAssistantConfig;

/// All states come in one message, at about 600 bytes each.
const MAX_MESSAGE_BYTES: usize = 32 << 20;
pub const TO_ANSWER: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
#[error(
    "Home Assistant refused the token ({0}); create a long-lived access token on the Security tab of your profile \
     there, and put it in homeassistant.token"
)]
pub struct WrongToken(String);

pub struct Socket {
    stream: WebSocketStream<Upgraded>,
    last_id: u64,
}

/// The bulky parts stay unparsed until somebody wants them.
#[derive(Deserialize)]
pub struct Incoming {
    #[serde(rename = "type")]
    kind: String,
    pub id: Option<u64>,
    pub event: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<Failure>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl Incoming {
    /// Of a command's answer.
    pub fn result<T: DeserializeOwned>(&self) -> Result<T> {
        if let Some(Failure { message }) = &self.error {
            bail!("Home Assistant refused: {}", shorten(message, 500));
        }
        let result = serde_json::from_str(self.result.as_ref().map_or("null", |it| it.get()));
        result.context("Home Assistant's answer has an unknown form")
    }
}

impl Socket {
    /// Connects and logs in.
    pub async fn open(config: &HomeAssistantConfig) -> Result<Self> {
        let opened = async {
            let (address, token) = config.login()?;
            let mut socket = Self { stream: upgrade(address).await?, last_id: 0 };
            let greeting = socket.next().await?.kind;
            ensure!(
                greeting == "auth_required",
                "what answers is not Home Assistant; check homeassistant.url"
            );
            socket.write(&json!({"type": "auth", "access_token": token})).await?;
            let answer = socket.next().await?;
            ensure!(
                answer.kind == "auth_ok",
                WrongToken(shorten(&answer.message.unwrap_or_default(), 200).into())
            );
            Ok(socket)
        };
        let opened = timeout(TO_ANSWER, opened).await;
        opened.context("Home Assistant does not answer; check that it runs, and homeassistant.url")?
    }

    /// Returns the id that its answer will have.
    pub async fn send(&mut self, mut command: Value) -> Result<u64> {
        self.last_id += 1;
        command["id"] = self.last_id.into();
        self.write(&command).await.map(|()| self.last_id)
    }

    /// Drops whatever comes before the answer.
    pub async fn ask<T: DeserializeOwned>(&mut self, command: Value) -> Result<T> {
        let id = self.send(command).await?;
        let answer = async {
            loop {
                let message = self.next().await?;
                if message.id == Some(id) {
                    return message.result();
                }
            }
        };
        timeout(TO_ANSWER, answer)
            .await
            .context("Home Assistant has gone silent; check it, and the network")?
    }

    /// Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Incoming> {
        loop {
            match self.stream.next().await {
                Some(Ok(Message::Text(text))) => {
                    return serde_json::from_str(&text)
                        .context("what answers is not Home Assistant; check homeassistant.url");
                }
                Some(Ok(Message::Close(_))) | None => {
                    bail!("Home Assistant closed the connection, as it does to restart")
                }
                Some(Ok(_)) => {}
                Some(Err(Error::Capacity(_))) => {
                    bail!(
                        "Home Assistant sent over {} MiB at once; disable entities there",
                        MAX_MESSAGE_BYTES >> 20
                    )
                }
                Some(Err(error)) => bail!("the connection to Home Assistant broke ({error})"),
            }
        }
    }

    async fn write(&mut self, message: &Value) -> Result<()> {
        let sent = timeout(TO_ANSWER, self.stream.send(Message::text(message.to_string()))).await;
        sent.ok().and_then(Result::ok).context("the connection to Home Assistant broke")
    }
}

/// The token is to follow, so this takes no proxy and follows no redirect.
async fn upgrade(address: url::Url) -> Result<WebSocketStream<Upgraded>> {
    let broken = |error: reqwest::Error| {
        let cause = anyhow!(error).root_cause().to_string();
        anyhow!("no connection to Home Assistant ({cause}); check that it runs, and homeassistant.url")
    };
    let client =
        rockpool_proxy::http_client().no_proxy().http1_only().redirect(reqwest::redirect::Policy::none());
    let request = client.build()?.get(address).header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
    let request = request.header(SEC_WEBSOCKET_VERSION, "13").header(SEC_WEBSOCKET_KEY, generate_key());
    let response = request.send().await.map_err(broken)?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {}
        StatusCode::FORBIDDEN => {
            bail!("Home Assistant forbids this machine; remove it from ip_bans.yaml there, and restart that")
        }
        status => bail!(
            "the server answered {status}; check homeassistant.url, and that any proxy before it passes WebSockets"
        ),
    }
    let limits = WebSocketConfig::default().read_buffer_size(16 << 10);
    let limits = limits.max_message_size(Some(MAX_MESSAGE_BYTES)).max_frame_size(Some(MAX_MESSAGE_BYTES));
    Ok(WebSocketStream::from_raw_socket(
        response.upgrade().await.map_err(broken)?,
        Role::Client,
        Some(limits),
    )
    .await)
}
