//! Procedures and their runs.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use rockpool_tools::sop::dry_run::DryRun;
use rockpool_tools::sop::listing::Row;
use rockpool_tools::sop::managing::{Change, Changed, Explanation};
use rockpool_tools::sop::runs::{self, Run};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::input::{Body, Limit, Path, Query};
use super::{Answer, App};
use crate::refusal::Refusal;
use crate::services::Services;

pub async fn list(State(app): App) -> Answer<Vec<Row>> {
    Ok(Json(app.aside(|it| it.control.procedures()).await?))
}

pub async fn explain(State(app): App, Path(name): Path<String>) -> Answer<Explanation> {
    Ok(Json(app.aside(move |it| it.control.explain_procedure(&it.control.procedure(&name)?)).await?))
}

pub async fn dry_run(State(app): App, Path(name): Path<String>) -> Answer<DryRun> {
    let tried =
        move |it: &Services| it.control.dry_run(&it.control.devices()?, &it.control.procedure(&name)?);
    Ok(Json(app.aside(tried).await?))
}

pub async fn pause(State(app): App, Path(name): Path<String>) -> Answer<Changed> {
    Ok(Json(app.control.change_procedure(&name, Change::Pause)?))
}

pub async fn resume(State(app): App, Path(name): Path<String>) -> Answer<Changed> {
    Ok(Json(app.control.change_procedure(&name, Change::Resume)?))
}

pub async fn delete(State(app): App, Path(name): Path<String>) -> Answer<Changed> {
    Ok(Json(app.control.change_procedure(&name, Change::Delete)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    payload: Option<Value>,
}

pub async fn start(
    State(app): App,
    Path(name): Path<String>,
    Body(Start { payload }): Body<Start>,
) -> Result<(StatusCode, Json<Run>), Refusal> {
    let payload = payload.unwrap_or_else(|| json!({}));
    let procedure = app.control.procedure(&name)?;
    let id = app.control.start_procedure(&procedure, &payload).map_err(Refusal::of_input)?;
    Ok((StatusCode::ACCEPTED, find(&app, id)?))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    procedure: Option<String>,
    limit: Limit,
}

pub async fn runs(
    State(app): App,
    Query(Selection { procedure, limit }): Query<Selection>,
) -> Answer<Vec<Run>> {
    let runs = app.read(move |tx| runs::list(tx, procedure.as_deref(), limit.0)).await?;
    Ok(Json(runs.into_iter().rev().collect()))
}

pub async fn run(State(app): App, Path(id): Path<i64>) -> Answer<Run> {
    find(&app, id)
}

pub async fn cancel(State(app): App, Path(id): Path<i64>) -> Answer<Run> {
    let cancelled = app.control.cancel_procedure_run(id)?;
    let run = find(&app, id)?;
    if cancelled { Ok(run) } else { Err(Refusal::too_late(format!("run {id} has ended already"))) }
}

fn find(app: &Services, id: i64) -> Answer<Run> {
    let run = app.store().read(|tx| runs::get(tx, id))?;
    run.map(Json).ok_or_else(|| Refusal::not_found(format!("there is no run {id}; see /api/procedure-runs")))
}
