//! What a procedure reads of devices, held against what they have really sent.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{Checker, near};
use crate::devices::Device;
use crate::sop::definition::comparisons::{self, Comparison};
use crate::sop::definition::{Condition, Definition, Names, Source, Trigger, reads};
use crate::sop::explain::words::{listed, quoted};

const LOOKED_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Of any more, only the present state counts, as a history takes long to read.
const MAX_HISTORIES: usize = 8;
const MAX_NAMED_FIELDS: usize = 30;

/// Each field, with the latest value that was not null.
type Fields = BTreeMap<String, Value>;

pub(super) struct Payloads<'a> {
    checker: &'a Checker<'a>,
    it: &'a Definition,
    /// By device, what its history has.
    past: BTreeMap<String, Fields>,
}

impl<'a> Payloads<'a> {
    pub fn new(checker: &'a Checker<'a>, it: &'a Definition) -> Self {
        Self { checker, it, past: BTreeMap::new() }
    }

    /// The payload comes from any of `triggers`.
    pub fn check<'c>(
        &mut self,
        triggers: &[Trigger],
        names: &Names,
        conditions: impl Iterator<Item = &'c Condition>,
    ) -> Vec<Result<()>> {
        let senders = self.senders(triggers);
        let mut faults: Vec<_> =
            names.fields.iter().map(|field| self.has(&senders, field).map(drop)).collect();
        faults.extend(names.device_fields.iter().map(|(name, field)| self.of_device(name, field)));
        for comparison in conditions.filter_map(|it| comparisons::of(&it.to_string())).flatten() {
            let (senders, field) = match Vec::from_iter(comparison.path.iter().map(String::as_str))[..] {
                ["$", field] => (senders.clone(), field.to_owned()),
                ["devices", name, field] => (self.named(name), field.to_owned()),
                _ => continue,
            };
            if let ([_], Ok(Some(sample))) = (&senders[..], self.has(&senders, &field)) {
                faults.push(is_alike(&field, &sample, &comparison));
            }
        }
        faults
    }

    /// An unknown device is another check's to name.
    pub fn of_device(&mut self, name: &str, field: &str) -> Result<()> {
        if field.is_empty() { Ok(()) } else { self.has(&self.named(name), field).map(drop) }
    }

    fn named(&self, name: &str) -> Vec<Device> {
        Vec::from_iter(self.checker.devices.get(&self.it.group, name).ok())
    }

    /// None, if a payload may come from anything else.
    fn senders(&self, triggers: &[Trigger]) -> Vec<Device> {
        let of = |trigger: &Trigger| {
            let found = reads::reporters(trigger, self.checker.devices, &self.it.group);
            let are_all = match &trigger.source {
                Source::Mqtt { topic } => found.len() == 1 && !topic.contains(['+', '#']),
                source => matches!(source, Source::Device { .. }),
            };
            are_all.then_some(found)
        };
        triggers.iter().map(of).collect::<Option<Vec<_>>>().unwrap_or_default().concat()
    }

    /// Fails if each has reported, and none ever with that field. Returns a value of it, if one is known.
    fn has(&mut self, senders: &[Device], field: &str) -> Result<Option<Value>> {
        let mut all = Fields::new();
        for device in senders {
            let Some(state) = &device.state else { return Ok(None) };
            let item = field.parse::<usize>().ok().and_then(|place| state.get(place));
            if let Some(value) = state.get(field).or(item) {
                return Ok(Some(value.clone()));
            }
            // A button names its `action` only as it is pressed.
            let mut words = device.described.about.split(|c: char| !c.is_alphanumeric() && c != '_');
            if words.any(|it| it == field)
                || device.described.units.contains_key(field)
                || field.contains('.')
            {
                return Ok(None);
            }
            all.extend(state.as_object().cloned().unwrap_or_default());
        }
        for device in senders.iter().take(MAX_HISTORIES) {
            all.extend(self.history(&device.described.name)?.clone());
        }
        if senders.is_empty() || all.contains_key(field) {
            return Ok(all.remove(field));
        }
        let names = listed(senders.iter().take(3).map(|it| quoted(it.described.name.as_str())), "or");
        if all.is_empty() && senders.iter().all(|it| it.state.as_ref().is_some_and(|it| !it.is_object())) {
            bail!("{names} sends a bare value, with no field `{field}`; leave that out, as in `$ > 25`");
        }
        let is_plain = |key: &&str| key.len() <= 40 && !key.contains(char::is_whitespace);
        let known: Vec<_> = all.keys().map(String::as_str).filter(is_plain).take(MAX_NAMED_FIELDS).collect();
        let guess = near(field, known.iter().copied()).map(|it| format!("{it} ")).unwrap_or_default();
        bail!(
            "no payload of {names} has had the field `{field}`; {guess}they have had [{}]",
            known.join(", ")
        )
    }

    fn history(&mut self, name: &str) -> Result<&Fields> {
        if !self.past.contains_key(name) {
            let (Checker { store, devices, .. }, now) = (self.checker, Timestamp::now());
            let states = devices.history(store, name, now - LOOKED_BACK, now)?;
            let fields = states.into_iter().filter_map(|(_, state)| match state {
                Value::Object(fields) => Some(fields),
                _ => None,
            });
            self.past.insert(name.into(), fields.flatten().collect());
        }
        Ok(&self.past[name])
    }
}

/// A word against a switch or a number would never be equal, and nobody would notice.
fn is_alike(field: &str, sample: &Value, Comparison { constant, .. }: &Comparison) -> Result<()> {
    let is_word = |it: &Value| {
        it.as_str().is_some_and(|it| it.parse::<f64>().is_err() && !["true", "false"].contains(&it))
    };
    let is_switch = |it: &Value| it.as_str().is_some_and(|it| ["on", "off"].contains(&&*it.to_lowercase()));
    let is_miscased = is_switch(sample) && is_switch(constant) && {
        let is_upper = |it: &Value| it.as_str().is_some_and(|it| it.starts_with('O'));
        is_upper(sample) != is_upper(constant)
    };
    if sample.is_boolean() && is_word(constant) || is_switch(sample) && constant.is_boolean() || is_miscased {
        bail!(
            "`{field}` has values such as {sample}, so it is never {constant}; write it as the device does"
        );
    }
    Ok(())
}
