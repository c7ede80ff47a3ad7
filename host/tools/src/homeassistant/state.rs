//! An entity as Home Assistant gives it, and as a device.

use jiff::Timestamp;
use rockpool_ipc::text::shorten;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::setting;
use crate::devices::{Described, Origin};

/// Of all of an entity's attributes, and of each. A long list of effects or a forecast is left out.
const MAX_BYTES: usize = 4096;
const MAX_ATTRIBUTE_BYTES: usize = 1024;
/// They are in the description, or only the front end has a use for them.
const LEFT_OUT: [&str; 7] = [
    "friendly_name",
    "unit_of_measurement",
    "icon",
    "supported_features",
    "attribution",
    "editable",
    "state",
];
/// In an attribute's key. A picture's address is all that it takes to look through a camera.
const SECRET_KEYS: [&str; 6] = ["token", "entity_picture", "password", "secret", "api_key", "apikey"];
/// Their state is the time of their last use, so `unknown` only says that there was none.
const MOMENTARY: [&str; 7] = ["button", "input_button", "scene", "event", "notify", "tts", "stt"];

#[derive(Deserialize)]
pub struct State {
    pub entity_id: String,
    state: String,
    /// Parsed only for an entity that a group has.
    attributes: Box<RawValue>,
    pub last_updated: Option<Timestamp>,
}

impl State {
    pub fn is_reachable(&self) -> bool {
        self.state != "unavailable"
    }

    /// Its description, which gives it to no group yet, and its payload or why it has none.
    pub fn read(&self) -> (Described, Result<Value, &'static str>) {
        let attributes: Map<String, Value> = serde_json::from_str(self.attributes.get()).unwrap_or_default();
        let text =
            |key: &str| attributes.get(key).and_then(Value::as_str).map(|it| shorten(it, 100).into_owned());
        let (label, unit) = (text("friendly_name"), text("unit_of_measurement"));
        let domain = domain(&self.entity_id);
        let about = [
            label.clone(),
            text("device_class"),
            unit.as_ref().map(|it| format!("in {it}")),
            setting::choices(domain).map(|it| format!("can be set to {it}")),
        ];
        let described = Described {
            about: Vec::from_iter(about.into_iter().flatten()).join("; "),
            label,
            units: unit.iter().map(|it| ("state".into(), it.clone())).collect(),
            safe: setting::safe(domain).map(Value::from),
            discovered: true,
            ..Described::new(&self.entity_id, Origin::HomeAssistant)
        };
        let state = match self.state.as_str() {
            "unavailable" => {
                return (described, Err("Home Assistant can't reach it; check its power and its connection"));
            }
            "unknown" if MOMENTARY.contains(&domain) => Value::Null,
            "unknown" => return (described, Err("Home Assistant has no value for it")),
            text if domain.ends_with("text") || domain.ends_with("select") => text.into(),
            text => text.parse::<serde_json::Number>().map_or_else(|_| text.into(), Value::Number),
        };
        let mut payload = Map::from_iter([("state".into(), state)]);
        payload.extend(unit.map(|it| ("unit".into(), it.into())));
        let mut room = MAX_BYTES;
        for (key, value) in attributes.into_iter().filter(|it| !LEFT_OUT.contains(&it.0.as_str())) {
            let size = key.len() + value.to_string().len();
            if size <= room.min(MAX_ATTRIBUTE_BYTES) && !names_entities(&value) {
                room -= size;
                payload.entry(key).or_insert(value);
            }
        }
        let mut payload = payload.into();
        strip_secrets(&mut payload);
        (described, Ok(payload))
    }
}

/// Of an entity's id, or of a service.
pub fn domain(id: &str) -> &str {
    id.split('.').next().unwrap_or_default()
}

pub fn is_id(text: &str) -> bool {
    let is_word =
        |it: &str| !it.is_empty() && it.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    text.len() <= 255 && text.split_once('.').is_some_and(|(domain, name)| is_word(domain) && is_word(name))
}

/// The members of a group, or what a helper is worked out from. The group that reads this may not have those.
fn names_entities(value: &Value) -> bool {
    match value {
        Value::String(text) => {
            is_id(text) && text.starts_with(char::is_alphabetic) && !domain(text).contains(char::is_numeric)
        }
        Value::Array(items) => items.iter().any(names_entities),
        _ => false,
    }
}

/// Drops what is named like a secret, and each address's login and query, where signatures and tokens go.
pub fn strip_secrets(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !SECRET_KEYS.iter().any(|word| key.to_lowercase().contains(word)));
            members.values_mut().for_each(strip_secrets);
        }
        Value::Array(items) => items.iter_mut().for_each(strip_secrets),
        Value::String(text) if text.contains('/') && text.contains(['?', '@']) => {
            *text = Vec::from_iter(text.split(' ').map(bare_address)).join(" ");
        }
        _ => {}
    }
}

fn bare_address(word: &str) -> String {
    let word = word
        .split_once('?')
        .filter(|(path, query)| path.contains('/') && query.contains('='))
        .map_or(word, |it| it.0);
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    match rest.split_once('@').filter(|(login, _)| !login.contains('/')) {
        Some((_, host)) => format!("{scheme}://{host}"),
        None => word.into(),
    }
}

/// Whether something changed between two payloads with an absence between them. Attributes come and go as Home
/// Assistant starts, so only those count that both have.
pub fn has_moved(old: &Value, new: &Value) -> bool {
    let differs = |(key, new): (&String, &Value)| !new.is_null() && !old[key].is_null() && old[key] != *new;
    old["state"] != new["state"] || new.as_object().is_some_and(|it| it.iter().any(differs))
}
