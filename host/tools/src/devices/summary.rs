//! A device's history in few enough figures for a model or a terminal.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, ZonedDateTime};
use rockpool_ipc::text::shorten;
use rockpool_supervisor::Store;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::samples::{fields, number};
use super::{Device, Devices};
use crate::history::when;

const MAX_FIELDS: usize = 24;
/// Of one field when it is the only one, and of each of several.
const MAX_CHANGES: [usize; 2] = [100, 10];
const STRETCHES: i64 = 24;

/// Its times are in the assistant's zone.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DeviceHistory")]
pub struct Summary {
    pub since: String,
    /// Given if the history does not reach back to `since`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_from: Option<String>,
    /// A state that is no object is the field `value`.
    pub fields: BTreeMap<String, Field>,
    /// The last times that it became unavailable.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unavailable_at: Vec<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "DeviceField")]
pub struct Field {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    pub first: Value,
    pub last: Value,
    /// For a measurement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub low: Option<Moment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub high: Option<Moment>,
    /// The last less the first, which for a meter is what was used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rise: Option<f64>,
    /// For anything else: how often it changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<usize>,
    /// The last changes. For a measurement that is the only field, the low and high of each stretch of the time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub course: Vec<Moment>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DeviceMoment")]
pub struct Moment {
    pub at: String,
    pub value: Value,
}

type Reading<'a> = (Timestamp, &'a Value);

/// Which part of a history.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Asked {
    /// Such as `temperature`.
    pub field: Option<String>,
    /// Such as `24h`, which is the default, `7d`, `yesterday` or a date.
    pub since: Option<String>,
    /// Written like `since`. The default is now.
    pub until: Option<String>,
}

impl Devices {
    pub fn summary(
        &self,
        store: &Store,
        device: &Device,
        asked: &Asked,
        now: &ZonedDateTime,
    ) -> Result<Summary> {
        let read = |key: &str, text: &str| when::period(text, now).with_context(|| format!("`{key}`"));
        let since = read("since", asked.since.as_deref().unwrap_or("24h"))?.start;
        let until = read("until", asked.until.as_deref().unwrap_or("now"))?.end.min(now.timestamp());
        ensure!(since < until, "`since` must be in the past, and before `until`");
        let (name, field) = (&device.described.name, asked.field.as_deref());
        let history = self.history(store, name, since, until)?;
        let local = |at: Timestamp| {
            at.max(since)
                .to_zoned_datetime(now.time_zone().clone())
                .strftime("%a %Y-%m-%d %H:%M:%S")
                .to_string()
        };
        let mut readings: BTreeMap<String, Vec<Reading>> = BTreeMap::new();
        for (at, state) in &history {
            fields("", state, &mut |path, value| {
                let path = if path.is_empty() { "value" } else { path };
                let is_wanted = field.is_none_or(|it| it.trim().eq_ignore_ascii_case(path));
                if is_wanted
                    && !value.is_null()
                    && (readings.len() < MAX_FIELDS || readings.contains_key(path))
                {
                    readings.entry(path.into()).or_default().push((*at, value));
                }
            });
        }
        if let Some(field) = field.filter(|_| !history.is_empty()) {
            let (field, known) = (shorten(field, 60), device.fields().join(", "));
            ensure!(!readings.is_empty(), "{name} reported no field {field:?} in that time; it has: {known}");
        }
        let stretch = (until.as_second() - since.as_second()) / STRETCHES + 1;
        let alone = (readings.len() == 1).then_some(stretch);
        let summed = |(path, readings): (String, Vec<Reading>)| {
            let unit = device.described.units.get(&path).cloned();
            (path, Field { unit, ..sum_up(&readings, alone, &local) })
        };
        let gaps: Vec<_> = history.iter().filter(|it| it.1.is_null()).map(|it| it.0).collect();
        let first = history.first().map_or(until, |it| it.0);
        Ok(Summary {
            since: local(since),
            recorded_from: (first > since).then(|| local(first)),
            fields: readings.into_iter().map(summed).collect(),
            unavailable_at: last(&gaps, MAX_CHANGES[1]).iter().copied().map(local).collect(),
        })
    }
}

/// `alone` is the length of a stretch in seconds, if this is the only field.
fn sum_up(readings: &[Reading], alone: Option<i64>, local: &impl Fn(Timestamp) -> String) -> Field {
    let (Some(first), Some(end)) = (readings.first(), readings.last()) else { return Field::default() };
    let moment = |(at, value): &Reading| Moment { at: local(*at), value: (*value).clone() };
    let field = Field { first: first.1.clone(), last: end.1.clone(), ..Field::default() };
    let is_level = readings.iter().all(|it| it.1 == 0 || it.1 == 1);
    let Some((from, to)) = number(first.1).zip(number(end.1)).filter(|_| !is_level) else {
        let changes: Vec<_> = readings.chunk_by(|a, b| a.1 == b.1).skip(1).map(|it| it[0]).collect();
        let course = last(&changes, MAX_CHANGES[usize::from(alone.is_none())]).iter().map(moment).collect();
        return Field { changes: Some(changes.len()), course, ..field };
    };
    let mut course = Vec::new();
    if let Some(seconds) = alone {
        for stretch in readings.chunk_by(|a, b| a.0.as_second() / seconds == b.0.as_second() / seconds) {
            let mut both: Vec<_> = peaks(stretch).into_iter().flatten().collect();
            both.sort_by_key(|it| it.0);
            both.dedup_by_key(|it| it.1);
            course.extend(both.into_iter().map(moment));
        }
    }
    let [low, high] = peaks(readings).map(|it| it.map(moment));
    // Rounded, or 21.3 less 21.1 would have sixteen digits.
    Field { low, high, rise: Some(((to - from) * 1e6).round() / 1e6), course, ..field }
}

/// The lowest and the highest.
fn peaks<'a>(readings: &'a [Reading]) -> [Option<&'a Reading<'a>>; 2] {
    let numbers = || readings.iter().filter_map(|it| Some((number(it.1)?, it)));
    let order = |a: &(f64, _), b: &(f64, _)| a.0.total_cmp(&b.0);
    [numbers().min_by(order), numbers().max_by(order)].map(|it| it.map(|it| it.1))
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}
