//! A WebSocket that carries JSON.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{SinkExt, StreamExt};
use reqwest::Url;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

const DEADLINE: Duration = Duration::from_secs(15);
const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

pub enum Frame {
    Json(Value),
    /// With the cause. The socket may be of no more use.
    Unreadable(String),
    /// A ping, which is answered here, or anything else that only shows the other side to be there.
    Alive,
    Closed(
        #[cfg_attr(
            not(feature = "discord"),
            expect(dead_code, reason = "only Discord's codes tell anything")
        )]
        Option<u16>,
    ),
}

impl Socket {
    /// `api` gave the address, which may hold a ticket and so is in no error.
    pub async fn open(url: &Url, api: &Url) -> Result<Self> {
        ensure!(url.scheme() == "wss" || api.scheme() == "http", "the socket that was offered has no TLS");
        let config = WebSocketConfig::default()
            .read_buffer_size(8 << 10)
            .max_message_size(Some(MAX_MESSAGE_BYTES))
            .max_frame_size(Some(MAX_MESSAGE_BYTES));
        let opened = timeout(DEADLINE, connect_async_with_config(url.as_str(), Some(config), true)).await;
        let opened = opened.context("the socket did not open in time; check the network")?;
        let hidden = |error| format!("{error}").replace(url.as_str(), "its address");
        Ok(Self(opened.map_err(|error| anyhow!("cannot open the socket: {}", hidden(error)))?.0))
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Frame> {
        let message = match self.0.next().await.transpose() {
            Err(Error::Utf8(_)) => return Ok(Frame::Unreadable("it is not UTF-8".into())),
            other => other.context("the socket broke")?,
        };
        Ok(match message {
            Some(Message::Text(text)) => crate::json::parse(&text)
                .map_or_else(|error| Frame::Unreadable(error.to_string()), Frame::Json),
            Some(Message::Close(frame)) => Frame::Closed(frame.map(|it| it.code.into())),
            Some(_) => Frame::Alive,
            None => Frame::Closed(None),
        })
    }

    pub async fn send(&mut self, value: &Value) -> Result<()> {
        let sent = timeout(DEADLINE, self.0.send(Message::text(value.to_string()))).await;
        sent.context("the socket takes nothing more")?.context("the socket broke")
    }
}
