//! Devices as Zigbee2MQTT announces them, with readings that wander as real ones do.

use serde_json::{Value, json};

use super::broker::Client;

/// The keys of `[mqtt.zigbee2mqtt]`.
pub const FOR_FAMILY: &str = "see.family = ['*']\nswitch.family = ['*']";

pub struct Device {
    pub name: String,
    pub state: Value,
    random: fastrand::Rng,
}

impl Device {
    pub fn plug(number: u64) -> Self {
        let state = json!({"state": "ON", "child_lock": "UNLOCK", "power_outage_memory": "restore", "power": 60.0,
            "current": 0.26, "voltage": 230.0, "energy": 41.5, "linkquality": 120,
            "update": {"installed_version": 192, "latest_version": 192, "state": "idle"}});
        Self { name: format!("plug {number}"), state, random: fastrand::Rng::with_seed(number) }
    }

    pub fn thermometer(number: u64) -> Self {
        let state = json!({"temperature": 20.5, "humidity": 48.0, "pressure": 1003.0, "battery": 97, "voltage": 3005,
            "linkquality": 120});
        Self { name: format!("room {number}"), state, random: fastrand::Rng::with_seed(!number) }
    }

    pub fn topic(&self) -> String {
        format!("zigbee2mqtt/{}", self.name)
    }

    /// The next payload. Every measured figure has moved, which is the worst case for a history.
    pub fn reading(&mut self) -> String {
        for (key, value) in self.state.as_object_mut().unwrap() {
            let Some(old) = value.as_f64().filter(|_| value.is_f64()) else { continue };
            let step = if key == "energy" { self.random.f64() / 50.0 } else { self.random.f64() - 0.5 };
            *value = json!(((old + step).abs() * 100.0).round() / 100.0);
        }
        self.state["linkquality"] = json!(self.random.u8(60..180));
        self.state.to_string()
    }

    fn exposes(&self) -> Vec<Value> {
        let numbers = self.state.as_object().unwrap().iter().filter(|(_, value)| value.is_number());
        let numbers =
            numbers.map(|(key, _)| json!({"type": "numeric", "name": key, "property": key, "access": 1}));
        let switch = self.state.get("state").map(|_| {
            json!({"type": "switch", "features": [{"type": "binary", "name": "state", "property": "state",
                "access": 7, "value_on": "ON", "value_off": "OFF", "value_toggle": "TOGGLE"}]})
        });
        switch.into_iter().chain(numbers).collect()
    }
}

pub fn announce(bridge: &mut Client, devices: &[Device]) {
    let listed = devices.iter().enumerate().map(|(place, it)| {
        json!({"ieee_address": format!("0x00158d00{place:08x}"), "type": "Router", "friendly_name": it.name,
            "supported": true, "disabled": false, "interview_completed": true,
            "definition": {"vendor": "Acme", "model": "A-1", "description": "A device", "exposes": it.exposes()}})
    });
    bridge.retain("zigbee2mqtt/bridge/state", r#"{"state":"online"}"#);
    bridge.retain("zigbee2mqtt/bridge/devices", &Value::from_iter(listed).to_string());
}
