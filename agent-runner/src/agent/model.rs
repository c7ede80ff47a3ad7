//! One streamed call to the Messages API, through the host's proxy.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::StreamExt;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use rockpool_ipc::{ModelProfile, Output};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::time::{Instant, timeout_at};

use super::host::Attempt;
use super::speech;
use super::stream::{Answer, Assembler};
use super::transcript::Message;

pub type Connection = SendRequest<Full<Bytes>>;

/// On the low side for English, and about right for code and for Chinese.
const BYTES_PER_TOKEN: usize = 3;
/// Bounds memory, however large the model's window.
const MAX_HISTORY_BYTES: usize = 768 << 10;
const MIN_HISTORY_BYTES: usize = 512;
const MAX_STREAM_BYTES: usize = 32 << 20;
/// How long text waits before it is shown. An answer that ends sooner needs no draft.
const DRAFT_DELAY: Duration = Duration::from_millis(100);
/// Only a backstop: the proxy knows the provider, and gives up sooner.
const MAX_SILENCE: Duration = Duration::from_secs(15 * 60);

pub struct Model {
    pub proxy: Connection,
    max_tokens: u32,
    system: String,
    tools: Option<Box<RawValue>>,
    /// The bytes of history that fit beside the system prompt, the tools and the answer.
    pub room: usize,
}

#[derive(Serialize)]
struct Request<'a, M> {
    model: &'a str,
    max_tokens: u32,
    stream: bool,
    system: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<&'a RawValue>,
    messages: M,
}

/// An answer with another status than 200.
#[derive(Debug)]
pub struct Refusal {
    status: u16,
    reason: String,
}

/// Marks an answer that failed after it had begun. The proxy retries all that fails sooner, but cannot take
/// back what it has streamed.
#[derive(Debug)]
pub struct Broken;

impl std::fmt::Display for Broken {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("no whole answer came")
    }
}

/// The system prompt and the tools fill the window, so no message would do better than this one.
#[derive(Debug)]
pub struct NoRoom;

impl std::fmt::Display for NoRoom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the instructions and tools fill the model's window")
    }
}

impl Refusal {
    pub fn is_over_budget(&self) -> bool {
        self.status == 402
    }

    pub fn is_overflow(&self) -> bool {
        const WORDINGS: [&str; 7] = [
            "prompt is too long",
            "input is too long",
            "context length",
            "context window",
            "context size",
            "context limit",
            "maximum number of tokens",
        ];
        let reason = self.reason.to_lowercase().replace('_', " ");
        self.status == 413 || (self.status == 400 && WORDINGS.iter().any(|words| reason.contains(words)))
    }

    /// Whether an image or a PDF could be the cause. Servers agree on neither the status nor the words.
    pub fn may_be_media(&self) -> bool {
        let named = ["image", "pdf", "document"].iter().any(|word| self.reason.to_lowercase().contains(word));
        matches!(self.status, 400 | 413 | 415 | 422) || named
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the model call failed with status {}: {}", self.status, self.reason)
    }
}

impl std::error::Error for Refusal {}

impl Model {
    pub fn new(
        proxy: Connection,
        profile: ModelProfile,
        system: &str,
        tools: &[impl Serialize],
    ) -> Result<Self> {
        let ModelProfile { context_window, max_tokens, .. } = profile;
        let max_tokens = max_tokens.min(context_window / 2);
        let tools = (!tools.is_empty()).then(|| to_raw_value(tools)).transpose()?;
        let fixed = system.len() + tools.as_ref().map_or(0, |tools| tools.get().len());
        let room = ((context_window - max_tokens) as usize * BYTES_PER_TOKEN).saturating_sub(fixed);
        ensure!(room >= MIN_HISTORY_BYTES, NoRoom);
        Ok(Self { proxy, max_tokens, system: system.to_owned(), tools, room: room.min(MAX_HISTORY_BYTES) })
    }

    /// For a tool that becomes useful in the middle of a turn.
    pub fn offer(&mut self, tools: &[impl Serialize]) -> Result<()> {
        let length = |tools: &Option<Box<RawValue>>| tools.as_ref().map_or(0, |tools| tools.get().len());
        let tools = (!tools.is_empty()).then(|| to_raw_value(tools)).transpose()?;
        self.room = (self.room + length(&self.tools)).saturating_sub(length(&tools)).max(MIN_HISTORY_BYTES);
        self.tools = tools;
        Ok(())
    }

    /// Returns a whole answer or an error, and meanwhile posts drafts to `host`.
    pub async fn ask(&self, messages: Vec<Message<'_>>, host: Option<&Attempt<'_>>) -> Result<Answer> {
        let (max_tokens, system, tools) = (self.max_tokens, &self.system, self.tools.as_deref());
        let body = Request { model: "default", max_tokens, stream: true, system, tools, messages };
        let response = self.send(hyper::Request::builder(), body).await?;
        receive(response, host).await.context(Broken)
    }

    /// A call with no tools and no drafts, which a cheaper model may take.
    pub async fn summarize(&self, system: &str, material: &str) -> Result<Answer> {
        let messages = json!([{"role": "user", "content": [{"type": "text", "text": material}]}]);
        let max_tokens = self.max_tokens;
        let body = Request { model: "default", max_tokens, stream: true, system, tools: None, messages };
        let request = hyper::Request::builder().header("x-rockpool-hint", "cheap");
        receive(self.send(request, body).await?, None).await.context(Broken)
    }

    async fn send(&self, request: hyper::http::request::Builder, body: impl Serialize) -> Result<Incoming> {
        let request = request
            .method("POST")
            .uri("http://127.0.0.1:3001/v1/messages")
            .header("x-api-key", "placeholder")
            .header("anthropic-version", "2023-06-01")
            .header("content-type", "application/json")
            .body(Full::from(serde_json::to_vec(&body)?))?;
        drop(body);
        let response = self.proxy.clone().send_request(request).await.context("cannot reach the proxy")?;
        let status = response.status();
        if status != 200 {
            let body = Limited::new(response.into_body(), 64 << 10).collect().await;
            let body = body.map(|body| body.to_bytes()).unwrap_or_default();
            let json: Value = serde_json::from_slice(&body).unwrap_or_default();
            let reason = json["error"]["message"].as_str().map_or(String::from_utf8_lossy(&body), Into::into);
            return Err(Refusal { status: status.as_u16(), reason: reason.into_owned() }.into());
        }
        Ok(response.into_body())
    }
}

async fn receive(body: Incoming, host: Option<&Attempt<'_>>) -> Result<Answer> {
    let body = Limited::new(body, MAX_STREAM_BYTES).map_err(std::io::Error::other).boxed_unsync();
    let mut events = SseStream::new(body);
    let mut assembler = Assembler::default();
    let mut draft = Draft::default();
    while !assembler.is_complete() {
        let deadline = draft.due.unwrap_or_else(|| Instant::now() + MAX_SILENCE);
        let Ok(event) = timeout_at(deadline, events.next()).await else {
            ensure!(draft.due.is_some(), "the model went silent in the middle of its answer");
            draft.flush(host)?;
            continue;
        };
        let event =
            event.context("the model's answer was cut off")?.context("the model's answer broke off")?;
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            draft.push(&assembler.feed(&data)?);
        }
    }
    // Read to the end, or the proxy would take the dropped stream for a cancellation.
    tokio::spawn(async move { while let Some(Ok(_)) = events.next().await {} });
    let answer = assembler.finish();
    // Final text is about to arrive whole, in the reply.
    if !answer.calls.is_empty() {
        draft.flush(host)?;
    }
    Ok(answer)
}

#[derive(Default)]
struct Draft {
    written: String,
    shown: String,
    due: Option<Instant>,
}

impl Draft {
    fn push(&mut self, text: &str) {
        self.written += text;
        if self.due.is_none() && !text.is_empty() {
            self.due = Some(Instant::now() + DRAFT_DELAY);
        }
    }

    fn flush(&mut self, host: Option<&Attempt<'_>>) -> Result<()> {
        let (Some(_), Some(host)) = (self.due.take(), host) else { return Ok(()) };
        let visible = speech::so_far(&self.written);
        // What was shown may have turned out to be thinking. Then the draft starts again.
        let more = visible.strip_prefix(&self.shown).filter(|_| !self.shown.is_empty());
        if visible == self.shown || (self.shown.is_empty() && visible.trim().is_empty()) {
            return Ok(());
        }
        host.post(&Output::Draft { text: more.unwrap_or(&visible).to_owned(), first: more.is_none() })?;
        self.shown = visible;
        Ok(())
    }
}
