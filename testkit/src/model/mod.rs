//! A scripted model server that speaks Anthropic Messages and OpenAI chat completions.

mod reply;
mod request;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Router, routing};
use bytes::Bytes;

use crate::server::{Server, Watched};
pub use reply::{Gate, Reply};
pub use request::{Block, Request, Turn};

/// Distinctive, so that a test can search for leaks.
pub const API_KEY: &str = "sk-canary-api-key-Qm47";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Anthropic,
    OpenAi,
}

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
        let route =
            |dialect| routing::post(move |state, headers, body| handle(dialect, state, headers, body));
        let router = Router::new()
            .route("/v1/messages", route(Dialect::Anthropic))
            .route("/v1/chat/completions", route(Dialect::OpenAi));
        Self { server: Server::start(0, router.with_state(state.clone())), state }
    }

    /// A provider's `base_url`.
    pub fn url(&self, dialect: Dialect) -> String {
        format!("http://{}{}", self.server.address, if dialect == Dialect::OpenAi { "/v1" } else { "" })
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
    dialect: Dialect,
    State(state): State<Arc<Watched<Script>>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let has = |name, value: &str| headers.get(name).is_some_and(|found| found == value);
    let has_key = has("authorization", &format!("Bearer {API_KEY}"))
        || dialect == Dialect::Anthropic && has("x-api-key", API_KEY);
    if !has_key {
        return reply::refusal(dialect, 401, "invalid API key");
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
