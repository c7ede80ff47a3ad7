//! `/api/…` and `/metrics`. `openapi.json` is made from the handlers' types, by `tests`.

mod chats;
mod checkpoints;
mod config;
mod control;
mod devices;
mod draft;
mod files;
mod history;
mod input;
mod memory;
mod metrics;
mod news;
mod procedures;
mod records;
mod session;
mod socket;
mod tasks;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use axum::{Extension, Json, Router};
use schemars::JsonSchema;
use serde::Serialize;

use crate::refusal::Refusal;
use crate::services::Services;

const OPENAPI: &str = include_str!("../openapi.json");

type App = axum::extract::State<Arc<Services>>;
type Answer<T> = Result<Json<T>, Refusal>;

pub fn routes() -> Router<Arc<Services>> {
    let router = table().into_iter().fold(Router::new(), |router, (path, route)| router.route(path, route));
    router.route_layer(map_response(private))
}

fn table() -> Vec<(&'static str, MethodRouter<Arc<Services>>)> {
    vec![
        ("/api/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], OPENAPI))),
        ("/api/pair", post(session::pair)),
        ("/api/session", get(session::show).delete(session::end)),
        ("/api/status", get(control::status)),
        ("/api/estop", get(control::stop_state).post(control::stop)),
        ("/api/resume", post(control::resume)),
        ("/api/approvals", get(control::approvals)),
        ("/api/approvals/{token}", post(control::answer)),
        ("/api/groups", get(chats::groups)),
        ("/api/groups/{group}/messages", post(chats::send)),
        ("/api/groups/{group}/uploads", post(files::upload)),
        ("/api/messages/{id}", get(history::message)),
        ("/api/messages/{id}/files/{index}", get(files::received)),
        ("/api/sends/{id}/file", get(files::sent)),
        ("/api/chats", get(chats::list)),
        ("/api/chats/{chat}/messages", get(history::page)),
        ("/api/memory", get(memory::list)),
        ("/api/memory/search", get(memory::search)),
        ("/api/groups/{group}/memory", post(memory::store).delete(memory::forget)),
        ("/api/tasks", get(tasks::list)),
        ("/api/groups/{group}/tasks", post(tasks::create)),
        ("/api/tasks/{id}/pause", post(tasks::pause)),
        ("/api/tasks/{id}/resume", post(tasks::resume)),
        ("/api/tasks/{id}/cancel", post(tasks::cancel)),
        ("/api/task-runs", get(tasks::runs)),
        ("/api/procedures", get(procedures::list)),
        ("/api/procedures/{name}", get(procedures::explain).delete(procedures::delete)),
        ("/api/procedures/{name}/dry-run", get(procedures::dry_run)),
        ("/api/procedures/{name}/pause", post(procedures::pause)),
        ("/api/procedures/{name}/resume", post(procedures::resume)),
        ("/api/procedures/{name}/runs", post(procedures::start)),
        ("/api/procedure-runs", get(procedures::runs)),
        ("/api/procedure-runs/{id}", get(procedures::run)),
        ("/api/procedure-runs/{id}/cancel", post(procedures::cancel)),
        ("/api/devices", get(devices::list)),
        ("/api/devices/{name}/history", get(devices::history)),
        ("/api/devices/{name}/chart", get(devices::chart)),
        ("/api/checkpoints", get(checkpoints::list)),
        ("/api/checkpoints/{id}", get(checkpoints::diff)),
        ("/api/checkpoints/{id}/undo", post(checkpoints::undo)),
        ("/api/checkpoints/{id}/restore", post(checkpoints::restore)),
        ("/api/receipts", get(records::receipts)),
        ("/api/receipts/verify", post(records::verify).layer(Extension(records::Verifier::default()))),
        ("/api/usage", get(records::usage)),
        ("/api/config", get(config::show).put(config::save)),
        ("/api/config/check", post(config::check)),
        ("/api/ws", get(socket::open).layer(Extension(socket::SocketLimit::default()))),
        ("/metrics", get(metrics::show)),
    ]
}

async fn private(mut response: Response) -> Response {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Page<T, C = i64> {
    /// Newest first.
    items: Vec<T>,
    /// Pass it as `before` for the older page. Null on the last.
    next: Option<C>,
}

impl<T> Page<T> {
    /// `items` has one more than `limit` if there is another page.
    fn of(mut items: Vec<T>, limit: u32, place: impl Fn(&T) -> i64) -> Self {
        let more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Self { next: items.last().filter(|_| more).map(place), items }
    }
}
