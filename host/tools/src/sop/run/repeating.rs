//! Which calls may be made again when nobody knows whether they happened. What is not known to be safe is not.

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::devices::fold;
use crate::sop::definition::{READS, SENDS};

/// As against "toggle", "press" or "next".
const STATES: [&str; 13] = [
    "on", "off", "true", "false", "high", "low", "open", "close", "closed", "lock", "unlock", "stop", "heat",
];
/// A key with one of these in it names a state, and not something to do once, such as `feed`.
const STATE_KEYS: [&str; 13] = [
    "state",
    "value",
    "brightness",
    "color",
    "temperature",
    "setpoint",
    "mode",
    "position",
    "tilt",
    "preset",
    "percentage",
    "level",
    "transition",
];
/// As in `brightness_step` and `color_temp_move`.
const CHANGES: [&str; 4] = ["step", "move", "toggle", "next"];
/// How the services of Home Assistant that lead to a state begin.
const SERVICES: [&str; 7] = ["turn_on", "turn_off", "open_", "close_", "lock", "unlock", "set_"];
/// These do something each time that they are switched on.
const DOERS: [&str; 5] = ["script.", "button.", "input_button.", "automation.", "remote."];

#[derive(Debug, PartialEq)]
pub(super) enum Repeat {
    Reads,
    /// It leaves a device in the same state however often it is made. `state` is a hash.
    Sets {
        target: String,
        state: i64,
    },
    /// Its one effect is a row in the outbox, which shows whether it happened.
    Sends,
    Unsafe,
}

impl Repeat {
    pub fn of(tool: &str, input: &Value) -> Self {
        let text = |key: &str| input[key].as_str().unwrap_or_default();
        let is_doer = |name: &str| DOERS.iter().any(|it| name.starts_with(it));
        let (target, is_state) = match tool {
            _ if READS.contains(&tool) => return Self::Reads,
            _ if SENDS.contains(&tool) => return Self::Sends,
            "gpio_write" => (text("name"), true),
            "device_set" => (text("name"), is_state(&input["state"]) && !is_doer(text("name"))),
            "mqtt_publish" => {
                let commands = text("topic").split('/').any(|it| ["set", "cmnd", "command"].contains(&it));
                (text("topic"), commands && is_state(&input["payload"]) && !is_change(text("topic")))
            }
            "homeassistant_call" => {
                let (service, name) = (text("service"), text("name"));
                let action = service.rsplit('.').next().unwrap_or_default();
                let mut data = input["data"].as_object().into_iter().flatten();
                let sets =
                    SERVICES.iter().any(|it| action.starts_with(it)) && !data.any(|it| is_change(it.0));
                (name, sets && !is_doer(service) && !is_doer(name))
            }
            _ => return Self::Unsafe,
        };
        if !is_state {
            return Self::Unsafe;
        }
        let hash = Sha256::digest(input.to_string().to_lowercase());
        let state = hash.iter().take(7).fold(0, |all, byte| all << 8 | i64::from(*byte));
        Self::Sets { target: fold(target), state }
    }
}

fn is_state(value: &Value) -> bool {
    match value {
        Value::Bool(_) | Value::Number(_) => true,
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::String(_)) | Err(_) => STATES.contains(&text.trim().to_lowercase().as_str()),
            Ok(inner) => is_state(&inner),
        },
        Value::Object(fields) => fields.iter().all(|(key, value)| match key.starts_with("state") {
            true => is_state(value),
            false => {
                STATE_KEYS.iter().any(|it| key.contains(it))
                    && !is_change(key)
                    && !is_change(&value.to_string())
            }
        }),
        Value::Null | Value::Array(_) => false,
    }
}

fn is_change(name: &str) -> bool {
    name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| CHANGES.contains(&word))
}

#[test]
fn only_a_call_that_leads_to_one_state_is_repeated() {
    use serde_json::json;
    let sets = |tool, input| matches!(Repeat::of(tool, &input), Repeat::Sets { .. });
    let device = |state| sets("device_set", json!({"name": "Lamp", "state": state}));
    for state in
        [json!("Off"), json!(1), json!({"state": "ON", "brightness": 9}), json!(r#"{"system_mode":"eco"}"#)]
    {
        assert!(device(state.clone()), "{state}");
    }
    for state in
        [json!("toggle"), json!({"state": "TOGGLE"}), json!({"brightness_step": 9}), json!({"feed": "START"})]
    {
        assert!(!device(state.clone()), "{state}");
    }
    let publish = |topic| sets("mqtt_publish", json!({"topic": topic, "payload": "1"}));
    assert!(
        publish("z2m/plug/set") && !publish("feeder/portions") && !publish("z2m/lamp/set/brightness_step")
    );
    let service =
        |service, data| sets("homeassistant_call", json!({"service": service, "name": "x", "data": data}));
    assert!(service("valve.close_valve", json!(null)) && service("light.turn_on", json!({"brightness": 9})));
    assert!(!service("light.toggle", json!(null)) && !service("script.turn_on", json!(null)));
    assert!(!service("light.turn_on", json!({"brightness_step_pct": 9})));
    assert_eq!(Repeat::of("shell", &json!({"command": "true"})), Repeat::Unsafe);
}
