//! What a device can be set to, and the messages that do it.

use anyhow::{Context, Result, bail, ensure};
use rockpool_ipc::text::shorten;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::template;
use crate::payload::{MAX_BYTES, as_text};

/// A state that names no field, such as "on", is for the first of these that the device has.
const MAIN_FIELDS: [&str; 5] = ["state", "value", "fan_state", "system_mode", "mode"];
const SYNONYMS: [&[&str]; 5] = [
    &["on", "true", "1"],
    &["off", "false", "0"],
    &["close", "closed"],
    &["lock", "locked"],
    &["unlock", "unlocked"],
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Commands {
    #[default]
    None,
    /// Nothing is known of the device, so all but on and off goes as it is.
    Raw { topic: String, on: String, off: String },
    /// Each field is a member of one JSON object.
    Object { topic: String, controls: Vec<Control> },
    /// Each field has a message of its own.
    Separate { controls: Vec<(Control, Target)> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Control {
    pub field: String,
    pub accepts: Accepts,
    /// The device reports the very word that it was set to.
    pub is_echoed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Accepts {
    /// What a person says, and what is sent for it.
    Words(Vec<(String, Value)>),
    Number {
        min: Option<f64>,
        max: Option<f64>,
        presets: Vec<(String, Value)>,
    },
    Anything,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Target {
    pub topic: String,
    pub template: Option<String>,
    pub retain: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(in crate::mqtt) struct Command {
    pub messages: Vec<Outgoing>,
    /// The fields that the device will report once it has obeyed.
    pub echo: Map<String, Value>,
}

#[derive(Debug, PartialEq)]
pub(in crate::mqtt) struct Outgoing {
    pub topic: String,
    pub payload: String,
    pub retain: bool,
}

impl Commands {
    pub fn topics(&self) -> Vec<&str> {
        match self {
            Self::None => Vec::new(),
            Self::Raw { topic, .. } | Self::Object { topic, .. } => vec![topic],
            Self::Separate { controls } => controls.iter().map(|(_, it)| it.topic.as_str()).collect(),
        }
    }

    pub fn controls(&self) -> Vec<&Control> {
        match self {
            Self::None | Self::Raw { .. } => Vec::new(),
            Self::Object { controls, .. } => controls.iter().collect(),
            Self::Separate { controls } => controls.iter().map(|(it, _)| it).collect(),
        }
    }

    /// A lock or a blind has no "off", and of several sockets we can't know which is meant.
    pub fn off(&self) -> Option<Value> {
        let off = json!("off");
        let is_word = matches!(self, Self::Raw { .. })
            || self.main().is_some_and(|it| it.field != "value" && matches!(it.accepts, Accepts::Words(_)));
        (is_word && self.make(&off).is_ok()).then_some(off)
    }

    fn main(&self) -> Option<&Control> {
        let controls = self.controls();
        MAIN_FIELDS.iter().find_map(|field| controls.iter().find(|it| it.field == *field).copied())
    }

    pub fn make(&self, state: &Value) -> Result<Command> {
        let plain = |topic: &str, payload| vec![Outgoing { topic: topic.into(), payload, retain: false }];
        let mut command = Command::default();
        command.messages = match self {
            Self::None => bail!("it can't be set to anything"),
            Self::Raw { topic, on, off } => {
                let words = [("on".into(), json!(on)), ("off".into(), json!(off))];
                // A dimmer's 1 is not "on", unless the config has said what that is.
                let is_level = state.is_number() && on == "ON";
                plain(topic, as_text(find_word(&words, state).filter(|_| !is_level).unwrap_or(state)))
            }
            Self::Object { topic, .. } => {
                let mut object = Map::new();
                for (control, value) in self.read(state)? {
                    if control.is_echoed && value != "TOGGLE" {
                        command.echo.insert(control.field.clone(), value.clone());
                    }
                    object.insert(control.field.clone(), value);
                }
                plain(topic, Value::from(object).to_string())
            }
            Self::Separate { controls } => {
                let values = self.read(state)?;
                let given = |(control, target)| Some((target, &values.iter().find(|it| it.0 == control)?.1));
                let given = controls.iter().map(|(control, target)| (control, target)).filter_map(given);
                given.map(|(target, value)| Target::message(target, value)).collect::<Result<_>>()?
            }
        };
        let is_small = command.messages.iter().all(|it| it.payload.len() <= MAX_BYTES);
        ensure!(is_small, "the state is over {MAX_BYTES} bytes; send less");
        Ok(command)
    }

    /// What is to be sent for each field that `state` names.
    fn read(&self, state: &Value) -> Result<Vec<(&Control, Value)>> {
        let controls = self.controls();
        let fields = || {
            let names: Vec<_> = controls.iter().map(|it| it.field.as_str()).collect();
            shorten(&names.join(", "), 400).into_owned()
        };
        let Some(object) = state.as_object().filter(|it| !it.is_empty()) else {
            let main = self.main().with_context(|| format!("give an object with some of: {}", fields()))?;
            return Ok(vec![(main, main.take(state)?)]);
        };
        let read = |(field, value): (&String, &Value)| {
            let control = controls.iter().find(|it| it.field.eq_ignore_ascii_case(field));
            let control =
                control.with_context(|| format!("it has no \"{field:.60}\" to set; it has: {}", fields()))?;
            Ok((*control, control.take(value)?))
        };
        object.iter().map(read).collect()
    }
}

impl Target {
    fn message(&self, value: &Value) -> Result<Outgoing> {
        let payload = match &self.template {
            Some(source) => template::command(source, value).context("its command template fails")?,
            None => as_text(value),
        };
        Ok(Outgoing { topic: self.topic.clone(), payload, retain: self.retain })
    }
}

impl Control {
    pub fn new(field: &str, accepts: Accepts) -> Self {
        Self { field: field.into(), accepts, is_echoed: false }
    }

    fn take(&self, value: &Value) -> Result<Value> {
        let taken = match &self.accepts {
            Accepts::Words(words) => find_word(words, value).cloned(),
            Accepts::Number { min, max, presets } => {
                let is_within = |it: f64| min.is_none_or(|min| it >= min) && max.is_none_or(|max| it <= max);
                let number = serde_json::from_str::<Value>(&as_text(value)).ok();
                let number = number.filter(|it| it.as_f64().is_some_and(is_within));
                number.or_else(|| find_word(presets, value).cloned())
            }
            Accepts::Anything => Some(value.clone()),
        };
        taken.with_context(|| {
            format!("its {} takes {}, not {:.60}", self.field, self.accepts.shown(), value.to_string())
        })
    }
}

impl Accepts {
    pub fn range(min: Option<f64>, max: Option<f64>) -> Self {
        Self::Number { min, max, presets: Vec::new() }
    }

    pub fn one_of(values: impl IntoIterator<Item = Value>) -> Self {
        Self::Words(values.into_iter().map(|it| (as_text(&it), it)).collect())
    }

    pub fn shown(&self) -> String {
        let list = |words: &[(String, Value)]| {
            shorten(&Vec::from_iter(words.iter().map(|it| it.0.as_str())).join("|"), 160).into_owned()
        };
        match self {
            Self::Words(words) => list(words),
            Self::Number { min, max, presets } => {
                let range = match (min, max) {
                    (Some(min), Some(max)) => format!("{min} to {max}"),
                    (Some(min), None) => format!("{min} or more"),
                    (None, Some(max)) => format!("up to {max}"),
                    (None, None) => "a number".into(),
                };
                if presets.is_empty() { range } else { format!("{range} or {}", list(presets)) }
            }
            Self::Anything => "any value".into(),
        }
    }
}

fn find_word<'a>(words: &'a [(String, Value)], said: &Value) -> Option<&'a Value> {
    let exact = as_text(said);
    let said = exact.to_lowercase();
    let find = |word: &str| words.iter().find(|(it, _)| it.to_lowercase() == word);
    // A level of 0 or 1 is not what "off" and "on" mean.
    let synonyms = SYNONYMS.iter().filter(|it| it.contains(&said.as_str())).flat_map(|it| it.iter());
    let mut synonyms = synonyms.filter(|it| it.parse::<u8>().is_err());
    let found = words.iter().find(|(it, _)| *it == exact).or_else(|| find(&said));
    found.or_else(|| synonyms.find_map(|it| find(it))).map(|(_, sent)| sent)
}
