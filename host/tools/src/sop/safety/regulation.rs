//! What the procedures' files say of safety: the sensors that each relies on, and the outputs that hang on those.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::json;

use super::switching::{Switch, TOOLS, safe_calls};
use crate::devices::{Described, Device, Devices, MAX_SILENCE, Origin, matches};
use crate::sop::definition::{Condition, Definition, Names, Source, Step, StepCall, Trigger, template};
use crate::sop::triggers::watching::InForce;

/// How long a sensor may be silent while an output is regulated by it.
const WHILE_REGULATING: SignedDuration = SignedDuration::from_hours(2);

/// One procedure's reliance on one sensor.
#[derive(Default)]
pub(crate) struct Reliance {
    pub procedure: String,
    /// A device's name, or else a trigger's topic filter.
    pub sensor: String,
    pub is_device: bool,
    /// A step or a condition reads it, whatever started the run.
    pub is_read: bool,
    /// What `Recent::voices` has its events under, if a trigger listens to it.
    pub voice: Option<String>,
    /// The condition of a trigger that names it only by `*`. A device that this can't judge is no sensor of it.
    pub only_if_readable: Option<Condition>,
    /// With none, silence is no failure.
    pub max_age: Option<SignedDuration>,
    /// A shorter silence, which may only mean that nothing has changed. Its outputs go safe, and nobody is told.
    pub doubted_after: Option<SignedDuration>,
    /// The outputs that its group's procedures on this sensor switch both ways.
    pub outputs: Vec<String>,
    /// They do so by `<` or `>` on it. Until the plan is complete: this procedure compares it so.
    pub regulates: bool,
}

impl Reliance {
    pub fn is_about(&self, device: Option<&Device>) -> bool {
        let Some(fields) = self.only_if_readable.as_ref().map(|it| &it.names().fields) else { return true };
        let state = device.and_then(|it| it.state.as_ref());
        state.is_some_and(|state| fields.is_empty() || fields.iter().any(|it| state.get(it).is_some()))
    }
}

/// An output that a procedure has a part in switching both ways.
pub(crate) struct Output {
    pub safe: StepCall,
    pub is_regulated: bool,
    /// It needs no other procedure for that.
    pub is_alone: bool,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub reliances: Vec<Reliance>,
    /// By procedure and output.
    pub outputs: BTreeMap<(String, String), Output>,
    /// Each procedure with the outputs that it takes from their safe state, whether or not anything switches those back.
    pub switched_on: BTreeSet<(String, String)>,
}

impl Plan {
    pub fn regulates(&self, output: &str) -> bool {
        self.outputs.iter().any(|((_, name), it)| name == output && it.is_regulated)
    }

    /// Only procedures that run unattended have outputs.
    pub fn of(all: &[InForce], devices: &Devices) -> Self {
        let (mut plan, mut switches, mut timers) = (Self::default(), BTreeMap::new(), BTreeSet::new());
        let (mut by_sensor, listed) = (BTreeMap::<_, Vec<_>>::new(), devices.all());
        for one @ InForce { it, .. } in
            all.iter().filter(|one| one.it.triggers.iter().any(|it| it.source != Source::Manual))
        {
            let calls = it.steps.iter().filter(|_| one.is_unattended()).filter_map(|step| step.call.as_ref());
            let own: Vec<_> = calls.flat_map(|call| Switch::all_of(call, devices, &listed)).collect();
            let on = own.iter().filter(|switch| !switch.is_safe());
            plan.switched_on.extend(on.map(|switch| (it.name.clone(), switch.output.clone())));
            timers.extend(is_timer(it, devices, &listed).then_some(&it.name));
            switches.insert(&it.name, own);
            for reliance in reliances(it, devices, &listed) {
                by_sensor.entry((it.group.clone(), reliance.sensor.clone())).or_default().push(reliance);
            }
        }
        for ((group, sensor), sharing) in by_sensor {
            let switches_of = |it: &Reliance| switches.get(&it.procedure).into_iter().flatten();
            let safe = safe_calls(&sharing.iter().flat_map(switches_of).collect::<Vec<_>>(), devices, &group);
            let has_part = |it: &Reliance| switches_of(it).any(|switch| safe.contains_key(&switch.output));
            let is_regulated = sharing.iter().any(|it| it.regulates && has_part(it));
            let device = devices.find(&sensor).map(|it| it.described);
            for mut it in sharing {
                let own: Vec<_> = switches_of(&it).collect();
                let alone = safe_calls(&own, devices, &group);
                for switch in own {
                    let Some(safe) = safe.get(&switch.output).cloned() else { continue };
                    let key = (it.procedure.clone(), switch.output.clone());
                    let is_alone = alone.contains_key(&switch.output);
                    plan.outputs
                        .entry(key)
                        .or_insert(Output { safe, is_regulated, is_alone })
                        .is_regulated |= is_regulated;
                    it.outputs.extend((!it.outputs.contains(&switch.output)).then(|| switch.output.clone()));
                }
                it.regulates = is_regulated && !it.outputs.is_empty();
                if it.max_age.is_none() {
                    let needs_readings = it.regulates && (it.is_read || !timers.contains(&it.procedure));
                    (it.max_age, it.doubted_after) =
                        usual_limits(device.as_ref().filter(|_| it.is_device), needs_readings);
                }
                plan.reliances.extend((it.is_device || it.max_age.is_some()).then_some(it));
            }
        }
        plan
    }
}

/// Whether each run ends by switching off all that it switched on, as for a light that goes by a motion sensor.
fn is_timer(it: &Definition, devices: &Devices, listed: &[Device]) -> bool {
    let (mut on, mut switches_on) = (BTreeSet::new(), false);
    for step in &it.steps {
        if step.next.is_some() || step.when.is_some() || !step.switch.is_empty() || step.wait_for.is_some() {
            return false;
        }
        for switch in step.call.iter().flat_map(|call| Switch::all_of(call, devices, listed)) {
            if !switch.is_safe() {
                switches_on |= on.insert(switch.output);
            } else if step.condition.is_none() {
                on.remove(&switch.output);
            }
        }
    }
    switches_on && on.is_empty()
}

/// `max_age` and `doubted_after`, where the trigger says nothing. An output that `needs_readings` stays on until one
/// comes. With no `device`, the sensor is a topic.
fn usual_limits(
    device: Option<&Described>,
    needs_readings: bool,
) -> (Option<SignedDuration>, Option<SignedDuration>) {
    let signed = |it| SignedDuration::try_from(it).ok();
    let is_thermometer = |it: &Described| {
        it.name.starts_with("sensor.") && it.units.values().any(|unit| unit.starts_with('°'))
    };
    match device {
        None => (needs_readings.then_some(WHILE_REGULATING), None),
        Some(it) if needs_readings && it.max_age == Some(MAX_SILENCE) => (Some(WHILE_REGULATING), None),
        // It reports only changes, so its silence may be a room at rest. That ends once the heater is off.
        Some(it) if needs_readings && it.origin == Origin::HomeAssistant && is_thermometer(it) => {
            (signed(MAX_SILENCE), Some(WHILE_REGULATING))
        }
        Some(it) => (it.max_age.and_then(signed), None),
    }
}

/// One for each sensor.
fn reliances(it: &Definition, devices: &Devices, listed: &[Device]) -> Vec<Reliance> {
    let of_steps =
        || it.steps.iter().flat_map(|step| step.condition.iter().chain(&step.wait_for).chain(&step.when));
    let conditions = || of_steps().chain(it.triggers.iter().flat_map(Trigger::conditions));
    // What its steps compare by `<` or `>`.
    let mut ranked = Names::default();
    of_steps().for_each(|it| ranked.add(it.ranked()));
    for step in &it.steps {
        let call = step.call.as_ref().filter(|it| TOOLS.contains(&it.tool.as_str()));
        let templates = [json!(call.map(|it| &it.args)), json!(step.set)];
        templates.iter().flat_map(template::ranked_in).for_each(|it| ranked.add(&it));
    }
    // A variable may hold any value that a `set` reads.
    if !ranked.variables.is_empty() {
        it.steps.iter().flat_map(|step| template::names_in(&json!(step.set))).for_each(|it| ranked.add(&it));
    }
    let new = |sensor: &str, is_device, is_ranked| Reliance {
        procedure: it.name.clone(),
        sensor: sensor.into(),
        is_device,
        is_read: true,
        regulates: is_ranked,
        ..Reliance::default()
    };
    let known =
        |name: &str| devices.find(name).map(|it| it.described).filter(|found| found.may_see(&it.group));
    let mut all = Vec::new();
    for trigger in &it.triggers {
        let is_ranked = ranked.payload || trigger.conditions().any(|it| it.ranked().payload);
        let heard = |sensor: &str, is_device, voice: &str| Reliance {
            voice: Some(voice.into()),
            is_read: false,
            max_age: trigger.max_age.map(|it| it.0),
            ..new(sensor, is_device, is_ranked)
        };
        match &trigger.source {
            Source::Device { name } => all.extend(name.among(devices, &it.group).into_iter().map(|device| {
                let found = &device.described.name;
                let is_named = name.exact().any(|it| matches(it, found));
                let only_if_readable = trigger.condition.clone().filter(|_| !is_named);
                Reliance { only_if_readable, ..heard(found, true, found) }
            })),
            Source::Mqtt { topic } => {
                let mut visible =
                    listed.iter().map(|it| &it.described).filter(|found| found.may_see(&it.group));
                all.push(match visible.find(|it| it.topic.as_ref() == Some(topic)) {
                    Some(device) => heard(&device.name, true, topic),
                    None => heard(topic, false, topic),
                });
            }
            Source::Peripheral { signal, .. } => {
                all.extend(known(signal).map(|pin| heard(&pin.name, true, &pin.name)))
            }
            _ => {}
        }
    }
    let calls = it.steps.iter().zip(1..).filter_map(|(step, number)| Some((step.call.as_ref()?, number)));
    let mut names = Names::default();
    conditions().for_each(|it| names.add(it.names()));
    it.steps.iter().flat_map(Step::names).for_each(|it| names.add(&it));
    for (call, number) in calls {
        let read =
            call.args.get("name").filter(|_| ["sensor_read", "gpio_read"].contains(&call.tool.as_str()));
        let is_ranked = ranked.steps.contains(&number);
        all.extend(read.and_then(|it| known(it.as_str()?)).map(|it| new(&it.name, true, is_ranked)));
    }
    for (name, _) in &names.device_fields {
        let is_ranked =
            ranked.devices.contains(name) || conditions().any(|it| it.ranked().devices.contains(name));
        all.extend(known(name).map(|it| new(&it.name, true, is_ranked)));
    }
    merged(all)
}

fn merged(mut all: Vec<Reliance>) -> Vec<Reliance> {
    all.sort_by(|a, b| a.sensor.cmp(&b.sensor));
    all.dedup_by(|other, kept| {
        let is_same = other.sensor == kept.sensor;
        if is_same {
            kept.regulates |= other.regulates;
            kept.is_read |= other.is_read;
            kept.voice = kept.voice.take().or(other.voice.take());
            kept.max_age = kept.max_age.into_iter().chain(other.max_age).min();
            kept.only_if_readable.take_if(|_| other.only_if_readable.is_none());
        }
        is_same
    });
    all
}

#[cfg(test)]
mod tests;
