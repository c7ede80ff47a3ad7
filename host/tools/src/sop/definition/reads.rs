//! What a procedure reads, as far as its text tells.

use rockpool_supervisor::GroupId;

use super::{Condition, Names, Source, Step, StepCall, Trigger};
use crate::devices::{Device, Devices, Origin};

use crate::sources::covers;

pub(crate) fn conditions(step: &Step) -> impl Iterator<Item = &Condition> {
    step.condition.iter().chain(&step.wait_for)
}

pub(crate) fn of_trigger(trigger: &Trigger) -> Names {
    let mut names = Names::default();
    trigger.conditions().for_each(|it| names.add(it.names()));
    names
}

/// The device whose state is the call's output.
pub(crate) fn sensor(call: &StepCall) -> Option<&str> {
    let name = call.args.get("name")?.as_str().filter(|it| !it.contains("{{"));
    name.filter(|_| ["sensor_read", "gpio_read"].contains(&call.tool.as_str()))
}

/// Those of the group's devices whose reports are the trigger's events.
pub(crate) fn reporters(trigger: &Trigger, devices: &Devices, group: &GroupId) -> Vec<Device> {
    match &trigger.source {
        Source::Device { name } => name.among(devices, group),
        Source::Mqtt { topic: filter } => {
            let is_heard =
                |it: &Device| it.described.topic.as_ref().is_some_and(|topic| covers(filter, topic));
            devices.visible(group).into_iter().filter(is_heard).collect()
        }
        Source::Peripheral { signal, .. } => Vec::from_iter(
            devices.get(group, signal).ok().filter(|it| it.described.origin == Origin::Hardware),
        ),
        _ => Vec::new(),
    }
}
