//! Status, approvals and the emergency stop.

use axum::extract::State;
use axum::{Extension, Json};
use rockpool_supervisor::store::Approval;
use rockpool_supervisor::{approvals, estop};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::input::{Body, Path};
use super::{Answer, App};
use crate::Services;
use crate::tokens::Token;

pub async fn status(State(app): App) -> Answer<Value> {
    Ok(Json(app.aside(|it| it.install.status()).await?))
}

#[derive(Serialize)]
pub struct Stop {
    stopped: bool,
    needs_code: bool,
}

impl Stop {
    fn of(app: &Services) -> Json<Self> {
        Json(Self {
            stopped: app.jobs.is_stopped(),
            needs_code: app.jobs.settings().autonomy.resume_needs_code(),
        })
    }
}

pub async fn stop_state(State(app): App) -> Json<Stop> {
    Stop::of(&app)
}

pub async fn stop(State(app): App, Extension(token): Extension<Token>) -> Answer<Stop> {
    estop::halt(app.jobs.home())?;
    app.terminal.wake();
    // It holds without the record, which the daemon makes when it can.
    estop::record(app.jobs.home(), app.store(), &token.who()).ok();
    Ok(Stop::of(&app))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    code: Option<String>,
}

pub async fn resume(State(app): App, Body(Resume { code }): Body<Resume>) -> Answer<Stop> {
    let (needs_code, totp) = (app.jobs.settings().autonomy.resume_needs_code(), app.install.totp()?);
    app.change(|tx| estop::resume(tx, needs_code, (totp.as_ref(), code.as_deref())))??;
    Ok(Stop::of(&app))
}

pub async fn approvals(State(app): App) -> Answer<Vec<Approval>> {
    Ok(Json(app.store().read(|tx| tx.pending_approvals())?))
}

#[derive(Deserialize)]
#[serde(remote = "approvals::Answer", rename_all = "snake_case")]
enum Choice {
    Approve,
    Deny,
    Always,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    #[serde(with = "Choice")]
    answer: approvals::Answer,
    code: Option<String>,
}

pub async fn answer(
    State(app): App,
    Extension(token): Extension<Token>,
    Path(asked): Path<String>,
    Body(Decision { answer, code }): Body<Decision>,
) -> Answer<Approval> {
    let totp = app.install.totp()?;
    let code = (totp.as_ref(), code.as_deref());
    Ok(Json(app.change(|tx| approvals::answer(tx, &asked, answer, &token.who(), code))??))
}
