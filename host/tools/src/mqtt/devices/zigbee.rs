//! Zigbee2MQTT's lists of devices and groups.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::text::shorten;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::commands::{Accepts, Commands, Control};
use super::wiring::{Found, Presence, Read, Source, Wiring, check_topic};
use crate::devices::MAX_SILENCE;
use crate::payload::as_text;

/// The bits of an expose's `access`.
const PUBLISHED: u8 = 1;
const SETTABLE: u8 = 2;
/// Of one device, and of all the members of a group.
const MAX_EXPOSED: usize = 500;
/// What a light or a switch takes along with its state, though no expose says so.
const EXTRAS: [&str; 3] = ["transition", "on_time", "off_wait_time"];

#[derive(Deserialize)]
struct Device {
    ieee_address: String,
    friendly_name: String,
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    disabled: bool,
    definition: Option<Definition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Definition {
    vendor: String,
    model: String,
    description: String,
    exposes: Vec<Expose>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Expose {
    #[serde(rename = "type")]
    kind: String,
    property: Option<String>,
    access: Option<u8>,
    category: Option<String>,
    unit: Option<String>,
    value_on: Value,
    value_off: Value,
    value_toggle: Value,
    value_min: Value,
    value_max: Value,
    values: Vec<Value>,
    presets: Value,
    features: Vec<Expose>,
}

#[derive(Deserialize)]
struct Group {
    friendly_name: String,
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    ieee_address: String,
}

/// Each of the `most` first entries of `bridge/devices`, or why it can't be used.
pub(super) fn devices(base: &str, payload: &[u8], most: usize) -> Result<Vec<Result<Found>>> {
    let entries: Vec<&RawValue> = serde_json::from_slice(payload).context("it is not a JSON list")?;
    let read = |entry: &RawValue| {
        let it: Device = serde_json::from_str(entry.get()).context("an entry is of another shape")?;
        (it.kind != "Coordinator" && !it.disabled).then(|| device(base, it)).transpose()
    };
    Ok(entries.into_iter().filter_map(|it| read(it).transpose()).take(most).collect())
}

/// The same for `bridge/groups`. What a group can be set to is for [`with_members`] to add.
pub(super) fn groups(base: &str, payload: &[u8], most: usize) -> Result<Vec<Result<Found>>> {
    let groups: Vec<Group> = serde_json::from_slice(payload).context("it is not a list of groups")?;
    let group = |it: Group| {
        let members = it.members.into_iter().map(|it| it.ieee_address).collect();
        bare(base, it.friendly_name, Source::ZigbeeGroup { members })
    };
    Ok(groups.into_iter().filter(|it| !it.members.is_empty()).map(group).take(most).collect())
}

/// A group takes what any of its members takes.
pub(super) fn with_members(mut group: Found, members: &[&Found]) -> Found {
    let mut controls: Vec<Control> = Vec::new();
    for control in members.iter().flat_map(|it| it.wiring.commands.controls()).take(MAX_EXPOSED) {
        if !controls.iter().any(|it| it.field == control.field) {
            controls.push(Control { is_echoed: false, ..control.clone() });
        }
    }
    let shown = controls.iter().filter(|it| !EXTRAS.contains(&it.field.as_str()));
    let shown: Vec<_> = shown.map(|it| format!("{} {}", it.field, it.accepts.shown())).collect();
    group.about = about(&format!("Zigbee group of {}", members.len()), &[], &shown);
    take_commands(&mut group, controls);
    group
}

/// What holds for every device, whatever it exposes.
pub(super) fn wiring(base: &str, topic: &str) -> Wiring {
    let bridge = Presence { is_bridge: true, ..Presence::usual(&format!("{base}/bridge/state")) };
    Wiring {
        reads: vec![Read::whole(topic)],
        presence: vec![Presence::usual(&format!("{topic}/availability")), bridge],
        is_zigbee: true,
        ..Wiring::default()
    }
}

fn bare(base: &str, name: String, source: Source) -> Result<Found> {
    let topic = format!("{base}/{name}");
    check_topic(&format!("{topic}/availability")).with_context(|| format!("\"{name:.60}\""))?;
    // Else setting it would be a request to Zigbee2MQTT itself, or a command for another device.
    let is_taken = name.split('/').next() == Some("bridge")
        || name.split('/').skip(1).any(|level| matches!(level, "set" | "get"));
    ensure!(!is_taken, "\"{name:.60}\" is a topic that Zigbee2MQTT has another use for; rename the device");
    let wiring = wiring(base, &topic);
    Ok(Found {
        source,
        name,
        about: String::new(),
        units: BTreeMap::new(),
        max_age: None,
        safe: None,
        wiring,
    })
}

fn device(base: &str, it: Device) -> Result<Found> {
    let mut found = bare(base, it.friendly_name, Source::ZigbeeDevice { address: it.ieee_address })?;
    let Some(Definition { vendor, model, description, exposes }) = it.definition else {
        let about = "A device that Zigbee2MQTT does not know".into();
        return Ok(Found { about, max_age: Some(MAX_SILENCE), ..found });
    };
    // A light, a switch and the like only gather their features, each of which is a field of the state.
    let mut fields: Vec<_> = exposes.iter().flat_map(Expose::fields).take(MAX_EXPOSED).collect();
    fields.sort_by_key(|(_, it)| it.category.is_some());
    let (mut controls, mut reports, mut sets) = (Vec::<Control>::new(), Vec::new(), Vec::new());
    for (field, it) in fields {
        found.units.extend(it.unit.clone().map(|unit| (field.to_owned(), unit)));
        let (accepts, unit) = (it.accepts(), it.unit.as_ref().map(|it| format!(" {it}")).unwrap_or_default());
        if it.access() & SETTABLE != 0 && !controls.iter().any(|it| it.field == field) {
            sets.push(format!("{field} {}{unit}", accepts.shown()));
            let is_echoed = it.access() & PUBLISHED != 0 && it.value_on == "ON" && field.starts_with("state");
            controls.push(Control { is_echoed, ..Control::new(field, accepts) });
        } else if it.access() & (PUBLISHED | SETTABLE) == PUBLISHED && field != "linkquality" {
            reports.push(match accepts {
                // The one field whose true is the opposite of an alarm.
                Accepts::Words(_) if field == "contact" => "contact true (shut)|false (open)".into(),
                Accepts::Words(_) => format!("{field} {}", accepts.shown()),
                _ => format!("{field}{unit}"),
            });
            // A lamp or a button has no reason to speak while it is not used.
            if field == "action" {
                found.wiring.momentary = Some((field.into(), Value::Null));
            } else if it.category.is_none() && !field.starts_with("action_") {
                found.max_age = Some(MAX_SILENCE);
            }
        }
    }
    if exposes.iter().any(|it| matches!(it.kind.as_str(), "light" | "switch")) {
        controls.extend(EXTRAS.map(|field| Control::new(field, Accepts::range(Some(0.), None))));
    }
    if controls.iter().any(|it| it.field == "brightness") {
        controls.push(Control::new("brightness_step", Accepts::range(Some(-255.), Some(255.))));
    }
    found.about = about(&shorten(&format!("{description} ({vendor} {model})"), 100), &reports, &sets);
    take_commands(&mut found, controls);
    Ok(found)
}

fn take_commands(found: &mut Found, controls: Vec<Control>) {
    if let (false, Some(read)) = (controls.is_empty(), found.wiring.reads.first()) {
        found.wiring.commands = Commands::Object { topic: format!("{}/set", read.topic), controls };
        found.safe = found.wiring.commands.off();
    }
}

fn about(what: &str, reports: &[String], sets: &[String]) -> String {
    let part = |(verb, fields): (&str, &[String])| {
        (!fields.is_empty()).then(|| format!(" {verb}: {}.", shorten(&fields.join(", "), 220)))
    };
    [("Reports", reports), ("Set", sets)].into_iter().filter_map(part).fold(format!("{what}."), |a, b| a + &b)
}

impl Expose {
    fn fields(&self) -> Vec<(&str, &Self)> {
        match &self.property {
            Some(property) => vec![(property, self)],
            None => self.features.iter().filter_map(|it| Some((it.property.as_deref()?, it))).collect(),
        }
    }

    /// Older versions give a composite none of its own.
    fn access(&self) -> u8 {
        self.access.unwrap_or_else(|| self.features.iter().fold(0, |all, it| all | it.access()))
    }

    fn accepts(&self) -> Accepts {
        match self.kind.as_str() {
            "binary" => {
                let values = [&self.value_on, &self.value_off, &self.value_toggle];
                Accepts::one_of(values.into_iter().filter(|it| !it.is_null()).cloned())
            }
            "enum" => Accepts::one_of(self.values.iter().cloned()),
            "numeric" => {
                let presets = self.presets.as_array().into_iter().flatten();
                let presets = presets.map(|it| (as_text(&it["name"]), it["value"].clone())).collect();
                Accepts::Number { min: self.value_min.as_f64(), max: self.value_max.as_f64(), presets }
            }
            _ => Accepts::Anything,
        }
    }
}
