//! The server at a webhook channel's `callback_url`.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use crate::server::{Server, Watched};

pub const SIGNING_SECRET: &str = "a-secret-for-signing";

/// The value of `X-Rockpool-Signature`.
pub fn signature(time: &str, chat: &str, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(SIGNING_SECRET.as_bytes()).unwrap();
    format!("sha256={}", hex::encode(mac.chain_update([time, chat, body].join("\n")).finalize().into_bytes()))
}

/// It drops a repeated key, and refuses a post that has a token, a wrong signature or no key.
pub struct Callback {
    server: Server,
    state: Arc<Watched<State>>,
}

#[derive(Default)]
struct State {
    posts: Vec<Value>,
    tries: usize,
    offline: bool,
    statuses: VecDeque<u16>,
}

impl Callback {
    /// With `signed`, each post must be signed with [`SIGNING_SECRET`].
    pub fn start(signed: bool) -> Self {
        let state = Arc::<Watched<State>>::default();
        let shared = Arc::clone(&state);
        let take = move |headers: HeaderMap, body: String| async move {
            StatusCode::from_u16(shared.change(|state| state.take(signed, &headers, &body))).unwrap()
        };
        Self { server: Server::start(0, Router::new().route("/replies", post(take))), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}/replies", self.server.address)
    }

    pub fn posts(&self) -> Vec<Value> {
        self.state.read().posts.clone()
    }

    /// Counts from 1.
    #[track_caller]
    pub fn wait_for_post(&self, nth: usize) -> Value {
        self.state.wait("a callback", |state| state.posts.get(nth - 1).cloned())
    }

    /// Every post, the refused and repeated ones too.
    pub fn tries(&self) -> usize {
        self.state.read().tries
    }

    /// Answers the next post with this status. With 500, it has taken the post all the same.
    pub fn fail_next(&self, status: u16) {
        self.state.change(|state| state.statuses.push_back(status));
    }

    /// While offline, it answers as the proxy before a dead server does.
    pub fn set_offline(&self, offline: bool) {
        self.state.change(|state| state.offline = offline);
    }
}

impl State {
    fn take(&mut self, signed: bool, headers: &HeaderMap, body: &str) -> u16 {
        self.tries += 1;
        let header = |name: &str| headers.get(name).map_or("", |it| it.to_str().unwrap());
        let post: Value = serde_json::from_str(body).unwrap();
        let expected = signature(header("x-rockpool-timestamp"), post["chat"].as_str().unwrap(), body);
        if signed && header("x-rockpool-signature") != expected
            || post["key"] != header("idempotency-key")
            || header("content-type") != "application/json"
            || headers.contains_key("authorization")
        {
            return 400;
        }
        let status = if self.offline { 503 } else { self.statuses.pop_front().unwrap_or(204) };
        if matches!(status, 204 | 500) && self.posts.iter().all(|it| it["key"] != post["key"]) {
            self.posts.push(post);
        }
        status
    }
}
