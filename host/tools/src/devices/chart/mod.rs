//! Devices' history as a picture. `field` picks what to show, `shape` works it out, and `draw` paints it.

mod axes;
mod canvas;
mod draw;
mod field;
mod shape;
mod tool;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use rockpool_ipc::text::shorten;
use rockpool_supervisor::Store;
use serde::Deserialize;
use serde_json::Value;

use self::axes::{Per, Period};
use self::field::Field;
use self::shape::Shape;
pub(crate) use self::tool::ChartTool;
use super::{Device, Devices};
use crate::history::when;

const MAX_LABEL_BYTES: usize = 120;
/// As far back as a history goes.
const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 400);
/// A meter's first reading after the period tells what it counted until the period's end.
const LOOK_PAST: SignedDuration = SignedDuration::from_hours(3);

/// What to show of the devices. Whatever is left out is chosen to suit them.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    pub field: Option<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    pub kind: Option<Kind>,
    pub per: Option<Per>,
    pub title: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// For a measurement.
    Line,
    /// For a few states, such as on and off.
    Steps,
    /// For what a meter that counts up has gained.
    Bars,
}

pub struct Chart {
    title: String,
    period: Period,
    series: Vec<Series>,
}

struct Series {
    label: String,
    unit: String,
    /// Series with the same one are drawn together. It is the unit, or else the field.
    scale: String,
    shape: Shape,
}

impl Request {
    fn period(&self, now: &ZonedDateTime) -> Result<Period> {
        let read = |key: &str, text: &str| when::period(text, now).with_context(|| format!("`{key}`"));
        let since = read("since", self.since.as_deref().unwrap_or("24h"))?.start;
        let until = read("until", self.until.as_deref().unwrap_or("now"))?.end.min(now.timestamp());
        ensure!(since < until, "`since` must be in the past, and before `until`");
        let since = since.max(until.checked_sub(LONGEST)?);
        Ok(Period {
            since: since.as_millisecond(),
            until: until.as_millisecond(),
            zone: now.time_zone().clone(),
        })
    }
}

impl Chart {
    /// The caller has checked the right to see `shown`. Times are in the zone of `now`.
    pub fn read(
        store: &Store,
        devices: &Devices,
        shown: &[Device],
        request: &Request,
        now: &ZonedDateTime,
    ) -> Result<Self> {
        check_count(shown.len())?;
        let period = request.period(now)?;
        let (since, until) =
            (Timestamp::from_millisecond(period.since)?, Timestamp::from_millisecond(period.until)?);
        let mut series = Vec::new();
        for device in shown {
            let name = &device.described.name;
            let history = devices.history(store, name, since, until.checked_add(LOOK_PAST)?)?;
            let one = Series::new(device, &history, request, shown.len() > 1, &period);
            series.push(one.with_context(|| format!("cannot chart {name}"))?);
        }
        let title = request
            .title
            .as_deref()
            .map(one_line)
            .unwrap_or_else(|| Vec::from_iter(series.iter().map(|it| it.label.as_str())).join(", "));
        Ok(Self { title, period, series })
    }

    /// This computes for some tens of milliseconds, so it belongs off the daemon's thread.
    pub fn png(&self) -> Result<Vec<u8>> {
        draw::png(self)
    }

    /// The period, and a line of figures for each device, in plain text.
    pub fn caption(&self) -> String {
        let lines = self.series.iter().map(|it| format!("{}: {}", it.label, it.shape.summary(&it.unit)));
        Vec::from_iter(self.period.in_words().into_iter().chain(lines)).join("\n")
    }
}

fn check_count(devices: usize) -> Result<()> {
    let most = draw::COLOURS.len();
    ensure!(
        (1..=most).contains(&devices),
        "a chart shows 1 to {most} devices, and that is {devices}; name others"
    );
    Ok(())
}

impl Series {
    fn new(
        device: &Device,
        history: &[(Timestamp, Value)],
        request: &Request,
        has_company: bool,
        period: &Period,
    ) -> Result<Self> {
        let field = Field::choose(device, history, request, has_company)?;
        let readings = field.readings(history, period);
        let shape = match field.kind {
            Kind::Line => Shape::line(&readings, period),
            Kind::Steps => Shape::steps(&readings, period, field.path == "contact")?,
            Kind::Bars => Shape::bars(&readings, period, request.per.unwrap_or(period.usual_bar()))?,
        };
        let name = device.described.label.as_ref().unwrap_or(&device.described.name);
        let label = one_line(&if field.is_main() { name.clone() } else { format!("{name} {}", field.path) });
        let scale = if field.unit.is_empty() { field.path } else { field.unit.clone() };
        Ok(Self { label, unit: one_line(&field.unit), scale, shape })
    }

    /// `is_alone` says that the heading has its label already.
    fn legend(&self, is_alone: bool) -> String {
        let scale = match &self.shape {
            shape if shape.is_empty() => "no readings".into(),
            Shape::Bars { per, bars } => {
                let pale = if bars.iter().all(|it| it.is_whole) { "" } else { "; pale: incomplete" };
                format!("{} per {}{pale}", self.unit, per.word()).trim().into()
            }
            _ => self.unit.clone(),
        };
        match (is_alone, scale.is_empty()) {
            (true, _) => scale,
            (false, true) => self.label.clone(),
            (false, false) => format!("{} ({scale})", self.label),
        }
    }
}

fn one_line(text: &str) -> String {
    Vec::from_iter(shorten(text, MAX_LABEL_BYTES).split_whitespace()).join(" ")
}
