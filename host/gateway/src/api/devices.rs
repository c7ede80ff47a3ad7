//! Devices, with their states and history.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use jiff::{Timestamp, ZonedDateTime};
use rockpool_tools::devices::chart::{Chart, Request};
use rockpool_tools::devices::{Asked, Device, Devices, Listed, Summary};

use super::input::{Path, Query};
use super::{Answer, App};
use crate::refusal::Refusal;
use crate::services::Services;

pub async fn list(State(app): App) -> Answer<Vec<Listed>> {
    let now = Timestamp::now();
    Ok(Json(app.control.devices()?.all().into_iter().map(|it| it.listed(now)).collect()))
}

pub async fn history(
    State(app): App,
    Path(name): Path<String>,
    Query(asked): Query<Asked>,
) -> Answer<Summary> {
    let read = move |app: &Services| {
        let (devices, device, now) = find(app, &name)?;
        devices.summary(&app.control.install().store()?, &device, &asked, &now)
    };
    app.aside(read).await.map(Json).map_err(Refusal::of_input)
}

pub async fn chart(
    State(app): App,
    Path(name): Path<String>,
    Query(Asked { field, since, until }): Query<Asked>,
) -> Result<Response, Refusal> {
    let draw = move |app: &Services| {
        let (devices, device, now) = find(app, &name)?;
        let request = Request { field, since, until, ..Request::default() };
        Chart::read(&app.control.install().store()?, &devices, &[device], &request, &now)?.png()
    };
    let picture = app.aside(draw).await.map_err(Refusal::of_input)?;
    Ok(([(CONTENT_TYPE, "image/png")], picture).into_response())
}

fn find(app: &Services, name: &str) -> anyhow::Result<(Devices, Device, ZonedDateTime)> {
    let devices = app.control.devices()?;
    let device = devices.find(name).ok_or_else(|| devices.unknown(None, name))?;
    Ok((devices, device, Timestamp::now().to_zoned_datetime(app.jobs.settings().timezone.clone())))
}
