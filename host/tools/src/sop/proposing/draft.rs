//! A proposal's JSON as a definition. A part that is wrong is named and left out, so that the rest can be checked too.

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::variants;
use crate::schedule::Length;
use crate::sop::checking::near;
use crate::sop::definition::{Definition, Files, Mode, Step, Trigger};

/// Past these, the files would be refused anyway.
const MAX_PARTS: usize = 200;
const TOP_KEYS: &str = "name description triggers steps on_failure admission_policy cooldown preview";
const TRIGGER_KEYS: &str =
    "type name expression event offset topic path board signal condition edge for after max_age";
const STEP_KEYS: &str = "title if call wait wait_for acknowledge escalate set timeout retry on_failure on_timeout \
                         next body tools checkpoint requires_confirmation";
const LENGTHS: [&str; 5] = ["for", "offset", "max_age", "wait", "timeout"];

pub(super) struct Draft {
    pub definition: Definition,
    pub faults: Vec<String>,
    /// It is only to be checked and tried.
    pub preview: bool,
}

struct Reader {
    fields: Map<String, Value>,
    faults: Vec<String>,
}

/// `blank` has the group and the chat, which are not the model's to choose.
pub(super) fn read(input: Value, blank: Definition) -> Result<Draft> {
    let Value::Object(fields) = input else { bail!("the arguments must be a JSON object") };
    let mut reader = Reader { fields: variants::top(fields), faults: Vec::new() };
    // `procedures` explains one with these, and a model may hand them back.
    reader
        .fields
        .retain(|key, value| !(["group", "chat"].contains(&key.as_str()) && json!(blank)[key] == *value));
    let [triggers, steps, on_failure] =
        ["triggers", "steps", "on_failure"].map(|key| variants::list(reader.fields.shift_remove(key)));
    anyhow::ensure!(
        triggers.len() + steps.len() + on_failure.len() <= MAX_PARTS,
        "that is too many triggers and steps; split the procedure"
    );
    let mut it = Definition {
        name: reader.take("name").unwrap_or_default(),
        description: reader.take("description").unwrap_or_default(),
        priority: reader.take("priority").unwrap_or_default(),
        cooldown_secs: reader.cooldown(),
        max_concurrent: reader.take("max_concurrent").unwrap_or(1),
        admission_policy: reader.take("admission_policy").unwrap_or_default(),
        ..blank.clone()
    };
    let (mode, preview) = (reader.take("mode"), reader.take("preview").unwrap_or_default());
    let unknown = std::mem::take(&mut reader.fields);
    reader.faults.extend(unknown.keys().map(|key| unknown_key(key, TOP_KEYS).to_string()));
    for (number, sent) in (1..).zip(triggers) {
        it.triggers.push(reader.trigger(&format!("trigger {number}"), sent, &blank));
    }
    let first_for_failure = steps.len();
    it.steps = (1..)
        .zip(steps.into_iter().chain(on_failure))
        .map(|(number, sent)| reader.step(number, sent))
        .collect();
    it.on_failure = it.steps.split_off(first_for_failure);
    if it.steps.is_empty() {
        reader.faults.push("`steps` is missing; give at least one".into());
    }
    // A step with only `next` gives a model nothing to do.
    let needs_model = it.all_steps().any(|(_, step)| step.needs_model() && !step.body.is_empty());
    it.mode = mode.unwrap_or(if needs_model { Mode::Supervised } else { Mode::Deterministic });
    Ok(Draft { definition: it, faults: reader.faults, preview })
}

impl Reader {
    fn take<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let read = serde_json::from_value(self.fields.shift_remove(key)?);
        read.map_err(|error| self.faults.push(format!("`{key}`: {error}"))).ok()
    }

    fn cooldown(&mut self) -> u32 {
        match self.fields.get("cooldown") {
            Some(Value::String(_)) => {
                self.take("cooldown").map_or(0, |Length(it)| it.as_secs().unsigned_abs() as u32)
            }
            _ => self.take("cooldown").unwrap_or_default(),
        }
    }

    /// Those of its fields that are known, and of which `check` finds nothing to say.
    fn sound(
        &mut self,
        place: &str,
        fields: Map<String, Value>,
        known: &str,
        check: impl Fn(&str, &Value) -> Result<()>,
    ) -> Map<String, Value> {
        let mut is_sound = |(key, value): &(String, Value)| {
            let checked = match value {
                _ if !known.split_whitespace().any(|it| it == key) => Err(unknown_key(key, known)),
                Value::Number(_) | Value::Object(_) if LENGTHS.contains(&key.as_str()) => {
                    Err(anyhow!("write `{key}` as text with its unit, such as \"90s\" or \"10m\""))
                }
                Value::Array(_) | Value::Object(_) if key.starts_with("on_") => Err(anyhow!(
                    "a step's `{key}` is fail, continue, end or goto:N; steps for a failure go in the procedure's own \
                     `on_failure`"
                )),
                _ => check(key, value).with_context(|| format!("`{key}`")),
            };
            checked.map_err(|error| self.faults.push(format!("{place}: {error:#}"))).is_ok()
        };
        fields.into_iter().filter(|it| is_sound(it)).collect()
    }

    /// One that is wrong becomes a manual one, so that the others keep their numbers.
    fn trigger(&mut self, place: &str, sent: Value, blank: &Definition) -> Trigger {
        let fields = variants::trigger(sent.as_object().cloned().unwrap_or_default());
        let count = fields.len();
        let fields = self.sound(place, fields, TRIGGER_KEYS, |_, _| Ok(()));
        let is_whole = fields.len() == count;
        // The files have the last word on what a trigger may be.
        let read = || {
            let manifest = toml::to_string(&json!({"sop": {}, "triggers": [fields]}))?;
            let files = Files { manifest, steps: "## Steps\n1. **Step**".into() };
            let mut read = files.parse(&blank.name).map_err(|error| files.quote(error))?;
            read.triggers.pop().context("it is empty")
        };
        read().unwrap_or_else(|error: Error| {
            self.faults.extend(is_whole.then(|| format!("{place}: {error:#}")));
            crate::sop::definition::Source::Manual.into()
        })
    }

    fn step(&mut self, number: u32, sent: Value) -> Step {
        let (place, before) = (format!("step {number}"), self.faults.len());
        let fields = variants::step(sent.as_object().cloned().unwrap_or_default());
        let check = |key: &str, value: &Value| Ok(Step::deserialize(json!({key: value})).map(drop)?);
        let fields = self.sound(&place, fields, STEP_KEYS, check);
        let step = Step::deserialize(Value::from(fields)).unwrap_or_default();
        if self.faults.len() == before && step.needs_model() && step.body.is_empty() && step.next.is_none() {
            self.faults.push(format!(
                "{place} does nothing; give it `call`, `wait`, `wait_for`, `acknowledge` or `set`, or a `body` for a \
                 model to follow"
            ));
        }
        step
    }
}

fn unknown_key(key: &str, known: &str) -> Error {
    let known: Vec<_> = known.split_whitespace().collect();
    let fix = near(key, known.iter().copied()).unwrap_or_else(|| format!("use {}", known.join(", ")));
    anyhow!("unknown field `{key:.40}`; {fix}")
}
