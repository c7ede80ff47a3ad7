//! The one full check of a procedure, for proposals, `sop check` and `sop approve`. It needs no daemon, and it finds
//! every fault at once.

mod calls;
mod fields;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::jobs::acknowledging::person_named;
use rockpool_supervisor::{Home, Settings, Store};
use serde::Serialize;
use serde_json::json;

use super::definition::{Definition, Names, Source, Step, Trigger, reads};
use crate::Refused;
use crate::devices::Devices;
use crate::feature::{FeatureConfig, Tools};
use crate::schedule::sun;
use crate::sources::Listeners;

/// What config.toml lets procedures hear and publish.
#[derive(Clone)]
pub struct Rules {
    listeners: Listeners,
    /// Each group's topic filters.
    publish: BTreeMap<String, Vec<String>>,
    /// Whether a daemon finds devices that config.toml does not name.
    discovers: bool,
}

impl Rules {
    pub fn of(config: &FeatureConfig) -> Result<Self> {
        let of_mqtt = |key| config.file.get("mqtt")?.get(key);
        let discovers =
            of_mqtt("zigbee2mqtt").or(of_mqtt("discovery")).or(config.file.get("homeassistant")).is_some();
        let publish = of_mqtt("publish").cloned().map(toml::Value::try_into).transpose()?.unwrap_or_default();
        Ok(Self { listeners: config.listeners.clone(), publish, discovers })
    }
}

/// What a procedure is held against.
pub struct Checker<'a> {
    pub home: &'a Home,
    pub store: &'a Store,
    pub settings: &'a Settings,
    pub tools: &'a Tools,
    pub rules: &'a Rules,
    pub devices: &'a Devices,
}

/// Each says where it is, and how to mend it.
#[derive(Default)]
pub struct Findings {
    pub faults: Vec<String>,
    /// What is not there yet: a trigger that nothing in the config fires, or a device that may still be discovered.
    pub unheard: Vec<String>,
    /// What is allowed, and seldom meant.
    pub notes: Vec<String>,
}

impl Checker<'_> {
    pub fn check(&self, it: &Definition) -> Findings {
        let mut found = Findings::default();
        found.faults.extend(it.runnable().err().map(|error| format!("{error:#}")));
        if !self.settings.groups.contains_key(&it.group) {
            found.faults.push(format!("there is no group {}; see `rockpool group list`", it.group));
            return found;
        }
        let mut payloads = fields::Payloads::new(self, it);
        for (number, trigger) in (1..).zip(&it.triggers) {
            let place = format!("trigger {number}");
            match self.rules.listeners.check(trigger) {
                Err(error) if !matches!(trigger.source, Source::Sun { .. }) => {
                    found.unheard.push(format!("{error:#}"))
                }
                heard => self.add(&mut found, &place, heard),
            }
            let named = trigger.check_devices(self.devices, &it.group);
            self.add(
                &mut found,
                &place,
                named.map_err(|error| Refused::NotFound(format!("{error:#}")).into()),
            );
            let names = reads::of_trigger(trigger);
            let faults = payloads.check(std::slice::from_ref(trigger), &names, trigger.conditions());
            self.values(it, &names)
                .into_iter()
                .chain(faults)
                .for_each(|fault| self.add(&mut found, &place, fault));
            self.add(&mut found, &place, is_set_in_time(it, 0, &names, trigger));
            found.notes.extend(repeats(it, trigger).map(|note| format!("{place} {note}")));
        }
        for (number, step) in it.all_steps() {
            let place = format!("step {number}");
            // A sensor that fails starts these with no event.
            let triggers = if it.is_for_failure(number) { &[][..] } else { &it.triggers };
            let mut faults = self.call(it, step, &mut payloads);
            match step.names() {
                Ok(names) => {
                    faults.extend(self.values(it, &names));
                    faults.push(is_set_in_time(it, number, &names, step));
                    faults.extend(payloads.check(triggers, &names, reads::conditions(step)));
                }
                Err(error) => faults.push(Err(error)),
            }
            faults.extend(step.escalate.iter().map(|name| self.person(it, name)));
            faults.into_iter().for_each(|fault| self.add(&mut found, &place, fault));
        }
        found
    }

    fn add(&self, found: &mut Findings, place: &str, checked: Result<()>) {
        let Err(error) = checked else { return };
        let (list, said) = match error.is::<Refused>() && self.awaits_devices() {
            true => (&mut found.unheard, format!("{place}: {error:#}. No device has been discovered yet")),
            false => (&mut found.faults, format!("{place}: {error:#}")),
        };
        if !list.contains(&said) {
            list.push(said);
        }
    }

    /// Until a daemon has run and found some, an unknown name may well be right.
    fn awaits_devices(&self) -> bool {
        self.rules.discovers && !self.devices.any(|it| it.discovered)
    }

    fn values(&self, it: &Definition, names: &Names) -> Vec<Result<()>> {
        let set: BTreeSet<_> = it.all_steps().flat_map(|(_, step)| step.set.keys()).collect();
        let variable = |name: &String| {
            set.get(name).map(drop).with_context(|| {
                let known = set.iter().map(|it| it.as_str());
                let fix =
                    near(name, known).unwrap_or_else(|| format!("add a step with `set`: {{\"{name}\": …}}"));
                format!("no step sets vars.{name}; {fix}")
            })
        };
        let devices = names.devices.iter().map(|name| self.devices.get(&it.group, name).map(drop));
        let sun = names.sun.then(|| sun::located(self.settings.location).map(drop));
        devices.chain(names.variables.iter().map(variable)).chain(sun).collect()
    }

    fn person(&self, it: &Definition, name: &str) -> Result<()> {
        self.store
            .read(|tx| person_named(tx, self.settings, &it.group, name))
            .map(drop)
            .context("in `escalate`")
    }
}

/// The first run finds no variable set. `written` is the trigger or the step that reads `names`.
fn is_set_in_time(it: &Definition, number: u32, names: &Names, written: impl Serialize) -> Result<()> {
    let written = json!(written).to_string();
    let has_fallback = ["default", "null", "none", "defined", " or "].iter().any(|it| written.contains(it));
    let may_come_before =
        |other: u32, step: &Step| other < number || number > 0 && step.targets().any(|to| to <= number);
    for name in names.variables.iter().filter(|_| !has_fallback) {
        let mut setters = it.all_steps().filter(|(_, step)| step.set.contains_key(name)).peekable();
        ensure!(
            setters.peek().is_none()
                || setters.any(|(other, step)| other != number && may_come_before(other, step)),
            "vars.{name} is not set yet in the first run; write (vars.{name} | default(…))"
        );
    }
    Ok(())
}

/// A sensor repeats itself, and so would the message.
fn repeats(it: &Definition, trigger: &Trigger) -> Option<&'static str> {
    let speaks = |step: &Step| {
        step.condition.is_none()
            && (step.acknowledge.is_some() || step.call.as_ref().is_some_and(|it| it.tool == "send_message"))
    };
    let is_level = matches!(trigger.source, Source::Device { .. })
        && trigger.condition.as_ref().is_some_and(|it| it.names().variables.is_empty())
        && !trigger.latches();
    (is_level && it.cooldown_secs == 0 && it.steps.iter().any(speaks)).then_some(
        "fires, and people are told, at every report while its condition holds; `edge` would tell them once",
    )
}

/// "did you mean `x`?"
pub(super) fn near<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let likeness = |it: &str| strsim::jaro_winkler(&wrong.to_lowercase(), &it.to_lowercase());
    let best = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    best.filter(|it| likeness(it) > 0.8).map(|it| format!("did you mean `{it}`?"))
}
