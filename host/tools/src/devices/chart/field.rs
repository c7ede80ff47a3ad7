//! Which field of a device's states a chart shows, in which form, and how long each reading holds.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use rockpool_ipc::text::shorten;
use serde_json::Value;

use super::axes::Period;
use super::shape::{Held, as_number};
use super::{Kind, Request};
use crate::devices::plain::is_plain_key;
use crate::devices::samples::fields;
use crate::devices::{Device, Origin};

/// The fields that stand for the whole device. The first is of a state that is no object.
const MAIN: [&str; 3] = ["", "value", "state"];
/// With no `field`, the first of these that the device has. A sensor's own temperature is seldom its purpose.
const LIKELY: [&str; 9] =
    ["", "value", "contact", "water_leak", "occupancy", "state", "temperature", "energy", "power"];
const HOUSEKEEPING: [&str; 6] = ["battery", "battery_low", "voltage", "linkquality", "rssi", "last_seen"];
const METER_UNITS: [&str; 5] = ["Wh", "kWh", "MWh", "m³", "ft³"];
/// A device that reports regularly is not taken to be measuring through a silence longer than this.
const LONGEST_SILENCE_MS: i64 = 3 * 3_600_000;

pub struct Field {
    pub path: String,
    pub unit: String,
    pub kind: Kind,
    max_age_ms: Option<i64>,
}

impl Field {
    /// Among others, a device that lacks the field asked for shows its main one: a pin's temperature is its `value`.
    pub fn choose(
        device: &Device,
        history: &[(Timestamp, Value)],
        request: &Request,
        has_company: bool,
    ) -> Result<Self> {
        let states = || history.iter().rev().map(|it| &it.1).chain(&device.state);
        let mut known: Vec<String> = Vec::new();
        let mut latest = Vec::from_iter(states().filter(|it| !it.is_null()).take(50));
        // A stray bare payload says nothing of a device that sends fields.
        if latest.iter().filter(|it| it.is_object()).count() * 2 >= latest.len() {
            latest.retain(|it| it.is_object());
        }
        for state in latest {
            fields("", state, &mut |path, value| {
                if !value.is_null()
                    && !value.is_array()
                    && known.len() < 200
                    && !known.iter().any(|it| it == path)
                {
                    known.push(path.into());
                }
            });
        }
        let first_of = |names: &[&str]| names.iter().find_map(|name| known.iter().find(|it| it == name));
        let path = match request.field.as_deref().map(|it| it.trim().trim_start_matches("$.")) {
            Some(wanted) => match known.iter().find(|it| it.eq_ignore_ascii_case(wanted)) {
                Some(path) => path.as_str(),
                None if known.is_empty() => wanted,
                None => match first_of(&MAIN).filter(|_| has_company || MAIN.contains(&wanted)) {
                    Some(main) if device.described.origin != Origin::Mqtt || known.len() == 1 => main,
                    _ => bail!(
                        "it has no field {:?}; choose from: {}",
                        shorten(wanted, 80),
                        shorten(
                            &Vec::from_iter(known.iter().map(String::as_str).filter(|it| is_plain_key(it)))
                                .join(", "),
                            600
                        )
                    ),
                },
            },
            None => {
                let meter = first_of(&["energy"])
                    .filter(|_| request.per.is_some() || request.kind == Some(Kind::Bars));
                let other = || known.iter().find(|it| !HOUSEKEEPING.contains(&it.as_str())).or(known.first());
                meter.or(first_of(&LIKELY)).or_else(other).map_or("", String::as_str)
            }
        };

        let told = |key: &str| states().find_map(|it| it.get(key)?.as_str()).filter(|_| MAIN.contains(&path));
        let unit = device.described.units.get(path).map(String::as_str).or(told("unit")).unwrap_or_default();
        let values = Vec::from_iter(states().filter_map(|it| get(it, path)).filter(|it| !it.is_null()));
        let numbers = Vec::from_iter(values.iter().filter_map(|it| as_number(it)));
        let is_text = numbers.len() * 2 < values.len();
        let counts_up = match told("state_class") {
            Some(class) => class.starts_with("total"),
            None => {
                METER_UNITS.contains(&unit) || path.to_lowercase().starts_with("energy") && unit.is_empty()
            }
        };
        let is_bit =
            unit.is_empty() && MAIN.contains(&path) && numbers.iter().all(|it| [0.0, 1.0].contains(it));
        let kind = request.kind.unwrap_or(match () {
            () if is_text => Kind::Steps,
            () if counts_up || request.per.is_some() && !has_company => Kind::Bars,
            () if is_bit && !numbers.is_empty() => Kind::Steps,
            () => Kind::Line,
        });
        ensure!(
            !is_text || kind == Kind::Steps,
            "its {path:?} is no number; leave `kind` out, or choose another field"
        );
        let max_age_ms = device.described.max_age.and_then(|it| it.as_millis().try_into().ok());
        Ok(Self { path: path.into(), unit: unit.into(), kind, max_age_ms })
    }

    pub fn is_main(&self) -> bool {
        MAIN.contains(&self.path.as_str())
    }

    /// A state that lacks the field says nothing about it. A `null`, for it or for the whole state, begins a gap.
    pub fn readings<'a>(&self, history: &'a [(Timestamp, Value)], period: &Period) -> Vec<Held<'a>> {
        let value = |state: &'a Value| if state.is_null() { Some(state) } else { get(state, &self.path) };
        let mut all = Vec::from_iter(
            history.iter().filter_map(|(at, state)| Some((at.as_millisecond(), value(state)?))),
        );
        all.retain(|it| it.0 <= period.until || self.kind == Kind::Bars);
        let mut pauses = Vec::from_iter(all.windows(2).map(|it| it[1].0 - it[0].0));
        pauses.sort_unstable();
        let usual = pauses.get(pauses.len() / 2).copied().unwrap_or_default();
        let ends = all.iter().skip(1).map(|it| it.0).chain([period.until]);
        let held = |(&(from, value), next): (&(i64, &'a Value), i64)| {
            let to = match self.max_age_ms {
                // What it has counted since is not known yet.
                Some(_) if self.kind == Kind::Bars => from,
                Some(limit) if self.kind == Kind::Steps => next.min(from.saturating_add(limit)),
                Some(limit) if next - from > limit.min(LONGEST_SILENCE_MS).max(4 * usual) => from,
                _ => next.max(from),
            };
            (!value.is_null()).then_some(Held { from, to, value })
        };
        all.iter().zip(ends).filter_map(held).collect()
    }
}

/// A key may have a dot in it, as `PM2.5` does.
fn get<'a>(state: &'a Value, path: &str) -> Option<&'a Value> {
    if path.is_empty() {
        return Some(state).filter(|it| !it.is_object());
    }
    state.get(path).or_else(|| path.split_once('.').and_then(|(key, rest)| get(state.get(key)?, rest)))
}
