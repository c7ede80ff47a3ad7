//! What the procedures' files say of safety: the sensors that each relies on, and the outputs that hang on those.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use serde_json::json;

use super::switching::{Switch, safe_calls};
use crate::devices::{Described, Device, Devices, Origin, matches};
use crate::sop::definition::{Condition, Definition, Names, Source, Step, StepCall, Trigger};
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
}

impl Plan {
    /// Only procedures that run unattended have outputs.
    pub fn of(all: &[InForce], devices: &Devices) -> Self {
        let (mut plan, mut switches) = (Self::default(), BTreeMap::new());
        let (mut by_sensor, listed) = (BTreeMap::<_, Vec<_>>::new(), devices.all());
        for one @ InForce { it, .. } in
            all.iter().filter(|one| one.it.triggers.iter().any(|it| it.source != Source::Manual))
        {
            let calls = it.steps.iter().filter(|_| one.is_unattended()).filter_map(|step| step.call.as_ref());
            switches.insert(
                &it.name,
                calls.filter_map(|call| Switch::of(call, devices, &listed)).collect::<Vec<_>>(),
            );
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
                it.max_age = it
                    .max_age
                    .or_else(|| usual_max_age(device.as_ref().filter(|_| it.is_device), it.regulates));
                plan.reliances.extend((it.is_device || it.max_age.is_some()).then_some(it));
            }
        }
        plan
    }
}

fn usual_max_age(device: Option<&Described>, regulates: bool) -> Option<SignedDuration> {
    let own = device.and_then(|it| SignedDuration::try_from(it.max_age?).ok());
    // Pins and Home Assistant's entities speak only of changes, so their silence says nothing.
    let speaks = device.is_none_or(|it| it.origin == Origin::Mqtt);
    own.into_iter().chain((regulates && speaks).then_some(WHILE_REGULATING)).min()
}

/// One for each sensor.
fn reliances(it: &Definition, devices: &Devices, listed: &[Device]) -> Vec<Reliance> {
    let of_steps =
        || it.steps.iter().flat_map(|step| step.condition.iter().chain(&step.wait_for).chain(&step.when));
    let conditions = || of_steps().chain(it.triggers.iter().flat_map(Trigger::conditions));
    // A comparison in a template, or of a variable, may be about any of them.
    let templates =
        it.steps.iter().map(|step| json!([step.call.as_ref().map(|it| &it.args), step.set]).to_string());
    let ranks_any = templates.into_iter().any(|text| ranks_in_template(&text))
        || conditions().any(|it| !it.ranked().variables.is_empty());
    let new = |sensor: &str, is_device, is_ranked| Reliance {
        procedure: it.name.clone(),
        sensor: sensor.into(),
        is_device,
        is_read: true,
        regulates: is_ranked || ranks_any,
        ..Reliance::default()
    };
    let known =
        |name: &str| devices.find(name).map(|it| it.described).filter(|found| found.may_see(&it.group));
    let mut all = Vec::new();
    for trigger in &it.triggers {
        let is_ranked = of_steps().chain(trigger.conditions()).any(|it| it.ranked().payload);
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
        let is_ranked = conditions().any(|it| it.ranked().steps.contains(&number));
        all.extend(read.and_then(|it| known(it.as_str()?)).map(|it| new(&it.name, true, is_ranked)));
    }
    for (name, _) in &names.device_fields {
        let is_ranked = conditions().any(|it| it.ranked().devices.contains(name));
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

fn ranks_in_template(text: &str) -> bool {
    text.split("{{")
        .skip(1)
        .filter_map(|it| it.split_once("}}"))
        .any(|(inside, _)| inside.contains(['<', '>']))
}
