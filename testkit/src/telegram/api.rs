//! The bot's side of the stand-in.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{self, Path};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use serde_json::{Value, json};

use super::{Call, Fault, Sent, State, post, rules};
use crate::server::Watched;

const CONFLICT: &str =
    "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";

pub fn router(state: Arc<Watched<State>>) -> Router {
    Router::new().route("/{bot}/{method}", routing::post(handle)).with_state(state)
}

async fn handle(
    extract::State(state): extract::State<Arc<Watched<State>>>,
    Path((bot, method)): Path<(String, String)>,
    Json(body): Json<Value>,
) -> Response {
    let call = Call { method, body, at: Instant::now() };
    if bot.strip_prefix("bot") != Some(state.read().token.as_str()) {
        return refusal(401, "Unauthorized", None);
    }
    if let Err((code, reason)) = rules::check(&call.method, &call.body) {
        state.change(|state| state.violations.push(format!("{reason}: {call:?}")));
        return refusal(code, &reason, None);
    }
    let fault = state.change(|state| {
        state.calls.push(call.clone());
        state.faults.get_mut(&call.method).and_then(|faults| faults.pop_front())
    });
    match fault.unwrap_or(Fault::None) {
        Fault::None => act(&state, call).await,
        Fault::Status(code, description) => refusal(code, description, None),
        Fault::RetryAfter(wait) => {
            refusal(429, &format!("Too Many Requests: retry after {wait}"), Some(wait))
        }
        Fault::Hang => std::future::pending().await,
        Fault::HangAfterAccept => {
            act(&state, call).await;
            std::future::pending().await
        }
        Fault::DropAfterAccept => {
            act(&state, call).await;
            Body::from_stream(futures_util::stream::iter([Err::<String, _>("cut")])).into_response()
        }
    }
}

async fn act(state: &Watched<State>, call: Call) -> Response {
    match call.method.as_str() {
        "getMe" => success(state.read().bot.clone()),
        "getUpdates" => get_updates(state, &call.body).await,
        "sendMessage" => success(state.change(|state| send_message(state, call))),
        _ => success(true.into()),
    }
}

async fn get_updates(state: &Watched<State>, body: &Value) -> Response {
    let offset = body["offset"].as_i64().unwrap_or(0);
    let presses = body["allowed_updates"].as_array().is_none_or(|it| it.contains(&"callback_query".into()));
    let wanted = |update: &Value| {
        update["update_id"].as_i64() >= Some(offset) && (presses || update.get("callback_query").is_none())
    };
    let poll = state.change(|state| {
        state.updates.retain(wanted);
        state.polls += 1;
        state.polls
    });
    let hold = Duration::from_secs(body["timeout"].as_u64().unwrap_or(0));
    let news = state.until(|state| state.polls != poll || !state.updates.is_empty());
    tokio::time::timeout(hold, news).await.ok();

    let state = state.read();
    if state.polls != poll {
        return refusal(409, CONFLICT, None);
    }
    let limit = body["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    success(state.updates.iter().filter(|update| wanted(update)).take(limit).cloned().collect())
}

fn send_message(state: &mut State, Call { body, at, .. }: Call) -> Value {
    let text = body["text"].as_str().unwrap();
    let style =
        |entity: &Value| (entity["type"].as_str().unwrap().into(), rules::covered(text, entity).unwrap());
    state.last_message_id += 1;
    let sent = Sent {
        chat: rules::chat_id(&body).unwrap(),
        id: state.last_message_id,
        text: text.trim().into(),
        styles: body["entities"].as_array().into_iter().flatten().map(style).collect(),
        body,
        at,
    };
    let message = post::bot_message(&sent, &state.bot);
    state.sent.push(sent);
    message
}

fn success(result: Value) -> Response {
    Json(json!({ "ok": true, "result": result })).into_response()
}

fn refusal(code: u16, description: &str, retry_after: Option<u64>) -> Response {
    let mut body = json!({ "ok": false, "error_code": code, "description": description });
    if let Some(seconds) = retry_after {
        body["parameters"] = json!({ "retry_after": seconds });
    }
    (StatusCode::from_u16(code).unwrap(), Json(body)).into_response()
}
