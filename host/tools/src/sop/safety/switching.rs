//! Which outputs some calls switch both ways, and the call that leaves each of them safe.

use std::collections::BTreeMap;

use rockpool_supervisor::GroupId;
use serde_json::{Value, json};

use crate::devices::{Described, Device, Devices};
use crate::sop::definition::StepCall;

pub(super) const TOOLS: [&str; 4] = ["gpio_write", "device_set", "mqtt_publish", "homeassistant_call"];
/// Where an object says whether a device is on.
const STATE_KEYS: [&str; 6] = ["state", "system_mode", "hvac_mode", "on", "power", "value"];

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Off,
    /// To anything else that is written out.
    Fixed,
    /// As a template says.
    Either,
}

/// What a call switches, and to what.
#[derive(Clone)]
pub(super) struct Switch {
    /// A device's name, or else a topic. For one relay of several, with its key.
    pub output: String,
    device: Option<Described>,
    /// The key of its relay, such as `state_l2`.
    gang: Option<String>,
    call: StepCall,
    value: Value,
}

impl Switch {
    /// One for each relay that the call switches, as far as the file tells. `listed` are all of `devices`.
    pub fn all_of(call: &StepCall, devices: &Devices, listed: &[Device]) -> Vec<Self> {
        let Some(whole) = Self::of(call, devices, listed) else { return Vec::new() };
        let value = whole.value.as_str().and_then(|it| serde_json::from_str(it).ok());
        let value: Value = value.unwrap_or_else(|| whole.value.clone());
        let gangs = value.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("state_"));
        let mut all: Vec<_> = gangs.filter_map(|(key, state)| whole.of_gang(key, state)).collect();
        if all.is_empty() || STATE_KEYS.iter().any(|key| value.get(key).is_some()) {
            all.push(whole);
        }
        all
    }

    /// As if the call set nothing else.
    fn of_gang(&self, key: &str, state: &Value) -> Option<Self> {
        let mut it = self.clone();
        (it.output, it.gang, it.value) =
            (format!("{} {key}", self.output), Some(key.into()), json!({key: state}));
        let argument = if self.call.tool == "mqtt_publish" { "payload" } else { "state" };
        it.call.args.get_mut(argument)?.clone_from(&it.value);
        if let Some(device) = &mut it.device {
            device.safe = device.safe.as_ref().and_then(|safe| Some(json!({key: safe.get(key)?})));
        }
        Some(it)
    }

    fn of(call: &StepCall, devices: &Devices, listed: &[Device]) -> Option<Self> {
        let arg = |key: &str| call.args.get(key).cloned().unwrap_or_default();
        let (key, value) = match call.tool.as_str() {
            "gpio_write" => ("name", arg("value")),
            "device_set" => ("name", arg("state")),
            "mqtt_publish" => ("topic", arg("payload")),
            "homeassistant_call" => ("name", of_service(arg("service").as_str()?, arg("data"))),
            _ => return None,
        };
        let target = call.args.get(key)?.as_str().filter(|it| !it.contains("{{"))?;
        let device = match target.strip_suffix("/set").filter(|_| key == "topic") {
            Some(topic) => listed.iter().find(|it| it.described.topic.as_deref() == Some(topic)).cloned(),
            None => devices.find(target).filter(|_| key == "name"),
        };
        let device = device.map(|it| it.described);
        let output = device.as_ref().map_or(target, |it| &it.name).into();
        Some(Self { output, device, gang: None, call: call.clone(), value })
    }

    /// Whether it switches off, and that is safe.
    pub fn is_safe(&self) -> bool {
        self.way() == Some(Way::Off) && self.is_off_safe()
    }

    fn is_off_safe(&self) -> bool {
        self.device.as_ref().and_then(|it| it.safe.as_ref()).is_none_or(|it| way(it) == Some(Way::Off))
    }

    fn way(&self) -> Option<Way> {
        way(&self.value)
    }
}

/// By output. One that is only ever switched one way, as a leak's valve is, is not among them.
pub(super) fn safe_calls(
    switches: &[&Switch],
    devices: &Devices,
    group: &GroupId,
) -> BTreeMap<String, StepCall> {
    let mut by_output = BTreeMap::<_, Vec<_>>::new();
    switches.iter().for_each(|it| by_output.entry(&it.output).or_default().push(*it));
    let safe =
        |(output, switches): (&String, Vec<_>)| Some((output.clone(), safe_call(&switches, devices, group)?));
    by_output.into_iter().filter_map(safe).collect()
}

fn safe_call(switches: &[&Switch], devices: &Devices, group: &GroupId) -> Option<StepCall> {
    let first = switches.first()?;
    let going = |way| switches.iter().find(|it| it.way() == Some(way));
    let safe = first.device.as_ref().and_then(|it| it.safe.as_ref());
    let is_off_safe = first.is_off_safe();
    // Where the owner has said what is safe, its two states need not be "on" and "off".
    let has_two_states = match is_off_safe {
        true => going(Way::Off).is_some() && going(Way::Fixed).is_some(),
        false => switches.iter().any(|it| it.value != first.value),
    };
    if !has_two_states && going(Way::Either).is_none() {
        return None;
    }
    let own = going(Way::Off).filter(|it| !json!(it.call.args).to_string().contains("{{"));
    if let Some(own) = own.filter(|_| is_off_safe) {
        return Some(own.call.clone());
    }
    let off = first.gang.as_ref().map_or("off".into(), |key| json!({key: "OFF"}));
    let (name, state) = (&first.device.as_ref()?.name, safe.cloned().unwrap_or(off));
    let call = match first.call.tool.as_str() {
        "gpio_write" => json!({"tool": "gpio_write", "args": {"name": name, "value": safe?}}),
        _ => {
            devices.switchable(group, name, &state).ok()?;
            json!({"tool": "device_set", "args": {"name": name, "state": state}})
        }
    };
    serde_json::from_value(call).ok()
}

fn of_service(service: &str, data: Value) -> Value {
    match service.rsplit('.').next().unwrap_or_default() {
        "turn_on" => "on".into(),
        "turn_off" => "off".into(),
        action if action.contains("{{") => action.into(),
        action if data.is_null() => action.into(),
        _ => data,
    }
}

/// `None` if it says nothing of on and off, as a brightness alone does.
fn way(value: &Value) -> Option<Way> {
    match value {
        Value::Object(fields) => {
            let named = STATE_KEYS.iter().find_map(|key| fields.get(*key));
            way(named.or_else(|| fields.iter().find(|it| it.0.starts_with("state")).map(|it| it.1))?)
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ Value::Object(_)) => way(&inner),
            _ if text.contains("{{") => Some(Way::Either),
            _ if ["off", "0", "false", "low"].contains(&text.trim().to_lowercase().as_str()) => {
                Some(Way::Off)
            }
            _ => Some(Way::Fixed),
        },
        Value::Bool(_) | Value::Number(_) => way(&value.to_string().into()),
        Value::Null | Value::Array(_) => None,
    }
}

#[test]
fn only_what_is_switched_both_ways_is_made_safe() {
    let devices = Devices::default();
    let all_safe = |payloads: &[Value]| {
        let call = |it| json!({"tool": "mqtt_publish", "args": {"topic": "plug/set", "payload": it}});
        let calls: Vec<StepCall> =
            payloads.iter().map(|it| serde_json::from_value(call(it)).unwrap()).collect();
        let switches: Vec<_> = calls.iter().flat_map(|it| Switch::all_of(it, &devices, &[])).collect();
        let safe = safe_calls(&switches.iter().collect::<Vec<_>>(), &devices, &GroupId::main());
        Vec::from_iter(safe.values().map(|it| it.args["payload"].clone()))
    };
    let safe = |payloads: &[Value]| all_safe(payloads).pop();
    // Each relay of a switch is an output, and making one safe switches no other on.
    let (heat, cool) =
        (json!({"state_l1": "ON", "state_l2": "OFF"}), json!({"state_l1": "OFF", "state_l2": "ON"}));
    assert_eq!(all_safe(&[heat, cool]), [json!({"state_l1": "OFF"}), json!({"state_l2": "OFF"})]);
    assert_eq!(safe(&[json!({"state_l1": "ON"}), json!({"state_l2": "OFF"})]), None);
    for (on, off) in [
        (json!("ON"), json!("Off")),
        (json!(1), json!(0)),
        (json!({"state": "ON", "brightness": "{{$.a}}"}), json!({"state": "OFF"})),
        (json!(r#"{"system_mode":"heat"}"#), json!(r#"{"system_mode":"off"}"#)),
    ] {
        assert_eq!(safe(&[on.clone(), off.clone()]), Some(off.clone()));
        assert_eq!((safe(&[on]), safe(&[off.clone(), off])), (None, None));
    }
    assert_eq!(safe(&[json!({"state": "LOCK"}), json!({"state": "UNLOCK"})]), None);
    assert_eq!(safe(&[json!({"position": 0}), json!({"position": 100})]), None);
}
