//! The one HTTP listener. `listener` takes connections, `guard` decides who may ask what, and each group of
//! routes has a file.
#![forbid(unsafe_code)]

mod api;
mod channels;
mod config;
mod dashboard;
mod guard;
pub mod links;
mod listener;
mod rate;
mod refusal;
mod sop;
pub mod tokens;
mod webhook;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::{Channel, Inbox, Store, Totp};
use rockpool_tools::memory::MemoryConfig;
use rockpool_tools::sop::Procedures;
use rockpool_tools::tasks::TasksConfig;
use tokio::sync::watch;

pub use config::GatewayConfig;
use guard::Guard;
pub use listener::Gateway;

/// What the routes work with.
pub struct Services {
    pub jobs: Jobs,
    pub procedures: Procedures,
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
    /// The terminal channel's, in whose chats the API speaks.
    pub terminal: Inbox,
    pub tasks: watch::Receiver<TasksConfig>,
    pub memory: watch::Receiver<MemoryConfig>,
    pub install: Box<dyn Installation>,
}

/// What only the program that reads config.toml can do. Each call may block.
pub trait Installation: Send + Sync {
    /// A new connection.
    fn open_store(&self) -> Result<Store>;
    /// What `status --json` prints.
    fn status(&self) -> Result<serde_json::Value>;
    fn totp(&self) -> Result<Option<Totp>>;
    fn provider_names(&self) -> Result<Vec<String>>;
    fn config(&self) -> Result<ShownConfig>;
    /// `text` is an edit of a [`ShownConfig`]'s.
    fn check_config(&self, text: &str) -> Result<()>;
    /// Checks it too. Returns false, having saved nothing, if the file is no longer at `version`.
    fn save_config(&self, text: &str, version: &str) -> Result<bool>;
}

#[derive(serde::Serialize)]
pub struct ShownConfig {
    /// With a placeholder for each secret.
    pub text: String,
    pub version: String,
    pub needs_restart: bool,
}

/// Every route is behind the guard, and needs a full token unless `guard::Access` says otherwise.
fn router(config: &GatewayConfig, services: Services) -> Router {
    let guard = Arc::new(Guard::new(config, &services));
    let not_found = async || plain(StatusCode::NOT_FOUND);
    Router::new()
        .route("/health", get(async || plain(StatusCode::OK)).fallback(not_found))
        .merge(api::routes())
        .merge(channels::routes())
        .merge(sop::routes())
        .merge(webhook::routes())
        .route_layer(DefaultBodyLimit::disable())
        .route_layer(from_fn_with_state(guard, guard::check))
        .merge(dashboard::routes())
        .fallback(not_found)
        .with_state(Arc::new(services))
}

fn plain(status: StatusCode) -> (StatusCode, String) {
    (status, format!("{status}\n"))
}
