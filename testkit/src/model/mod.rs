//! A scripted model server that speaks every provider's dialect.

mod bedrock;
mod dialect;
mod gemini;
mod ollama;
mod reply;
mod request;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::{Router, routing};
use bytes::Bytes;

use crate::server::{Server, Watched};
pub use dialect::Dialect;
pub use reply::{Gate, Reply};
pub use request::{Block, Request, Turn};

/// Distinctive, so that a test can search for leaks.
pub const API_KEY: &str = "sk-canary-api-key-Qm47";
/// What Gemini and Bedrock sign their tool calls with, and want back.
pub const SIGNATURE: &str = "c2lnbmVkIGJ5IHRoZSBtb2RlbA==";

pub struct Model {
    state: Arc<Watched<Script>>,
    server: Server,
}

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Script {
    queue: VecDeque<Reply>,
    responder: Option<Responder>,
    requests: Vec<Request>,
    forgotten: usize,
    violations: Vec<String>,
}

impl Model {
    /// Until it is told otherwise, it answers everything with "OK".
    pub fn start() -> Self {
        let state = Arc::new(Watched::default());
        let router = Router::new().route("/{*path}", routing::post(handle));
        Self { server: Server::start(0, router.with_state(state.clone())), state }
    }

    /// A provider's `base_url`.
    pub fn url(&self, dialect: Dialect) -> String {
        format!("http://{}{}", self.server.address, dialect.base_path())
    }

    /// The next requests get these replies, one each.
    pub fn will(&self, replies: impl IntoIterator<Item = Reply>) {
        self.state.change(|script| script.queue.extend(replies));
    }

    /// Answers whenever nothing is queued. The closure must not block: to delay, use [`Reply::held`].
    pub fn answers(&self, responder: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.state.change(|script| script.responder = Some(Box::new(responder)));
    }

    /// The valid requests that had the right key.
    pub fn requests(&self) -> Vec<Request> {
        self.state.read().requests.clone()
    }

    /// Hands over the requests so far and keeps none, so that a long test stays small.
    pub fn take_requests(&self) -> Vec<Request> {
        self.state.change(|script| {
            script.forgotten += script.requests.len();
            std::mem::take(&mut script.requests)
        })
    }

    /// Requests that were refused as malformed, with the reasons.
    pub fn violations(&self) -> Vec<String> {
        self.state.read().violations.clone()
    }

    /// The `nth` request, counting from one.
    #[track_caller]
    pub fn wait_for_request(&self, nth: usize) -> Request {
        self.state.wait(&format!("model request {nth}"), |script| script.requests.get(nth - 1).cloned())
    }
}

async fn handle(
    State(state): State<Arc<Watched<Script>>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let Some(dialect) = Dialect::served_at(&uri) else {
        return reply::refusal(Dialect::OpenAi, 404, "no such path");
    };
    if let Err(status) = dialect.check_key(&headers) {
        return reply::refusal(dialect, status, "invalid API key");
    }
    match Request::parse(dialect, headers, &body) {
        Ok(request) => {
            let (reply, number) = state.change(|script| {
                let reply = script.queue.pop_front().or_else(|| Some(script.responder.as_mut()?(&request)));
                script.requests.push(request.clone());
                (reply.unwrap_or_else(|| Reply::text("OK")), script.forgotten + script.requests.len())
            });
            reply.respond(&request, number).await
        }
        Err(reason) => {
            state.change(|script| {
                script.violations.push(format!("{reason}: {}", String::from_utf8_lossy(&body)))
            });
            reply::refusal(dialect, 400, &reason)
        }
    }
}
