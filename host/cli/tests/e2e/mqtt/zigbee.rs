//! Plays Zigbee2MQTT on a [`Broker`]: it announces devices, publishes their states, and obeys `/set`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use rockpool_testkit::eventually;
use serde_json::{Value, json};

use super::broker::{Broker, Client};

#[derive(Clone, Copy)]
pub enum Kind {
    /// `temperature`, `humidity`, `battery`
    Thermometer,
    /// `state` (ON, OFF), `power`, `energy`, `child_lock`
    Plug,
    /// `contact`, which is true while the door is shut
    Contact,
    /// `water_leak`
    Leak,
    /// `state`, which is ON while water flows
    Valve,
    /// `state`, `brightness`, `color_temp`, `color`, `effect`
    Bulb,
    /// `action`
    Button,
}

pub struct Zigbee {
    bridge: Arc<Bridge>,
    listener: Child,
}

struct Bridge {
    client: Client,
    states: Mutex<BTreeMap<String, Value>>,
    commands: Mutex<Vec<(String, Value)>>,
}

impl Zigbee {
    /// The keys of `[mqtt.zigbee2mqtt]` that give the family everything.
    pub const FOR_FAMILY: &str = "see.family = ['*']\nswitch.family = ['*']";

    pub fn start(broker: &Broker, devices: &[(&str, Kind)]) -> Self {
        let bridge = Arc::new(Bridge {
            client: broker.client(),
            states: Mutex::default(),
            commands: Mutex::default(),
        });
        let mut command = bridge.client.command("mosquitto_sub");
        command.args(["-i", "zigbee2mqtt", "-q", "1", "-F", "%t\\t%p"]);
        command.args(["-t", "zigbee2mqtt/+/set", "-t", "zigbee2mqtt/+/+/set"]);
        let before = broker.count("Sending SUBACK to zigbee2mqtt");
        let mut listener = command.stdout(Stdio::piped()).spawn().unwrap();
        let (lines, obeying) = (BufReader::new(listener.stdout.take().unwrap()).lines(), bridge.clone());
        std::thread::spawn(move || lines.map_while(Result::ok).for_each(|line| obeying.obey(&line)));
        broker.wait_for("Sending SUBACK to zigbee2mqtt", before + 1);
        let zigbee = Self { bridge, listener };
        zigbee.set_available("bridge", true);
        zigbee.announce(devices);
        zigbee
    }

    /// A device's address follows from its place in the list, so another name in the same place is a rename.
    pub fn announce(&self, devices: &[(&str, Kind)]) {
        let coordinator = json!({"ieee_address": "0x00124b0000000000", "type": "Coordinator",
            "friendly_name": "Coordinator", "supported": true, "definition": null});
        let devices = devices.iter().enumerate().map(|(place, (name, kind))| {
            let (model, description, exposes) = kind.definition();
            json!({"ieee_address": format!("0x00158d00{place:08x}"), "type": "EndDevice", "friendly_name": name,
                "supported": true, "disabled": false, "interview_completed": true, "endpoints": {},
                "definition": {"vendor": "Acme", "model": model, "description": description, "exposes": exposes,
                    "options": []}})
        });
        let list = Value::from_iter([coordinator].into_iter().chain(devices));
        self.bridge.client.send("zigbee2mqtt/bridge/devices", list.to_string(), true);
    }

    /// Publishes `changed` along with all that the device reported before, as Zigbee2MQTT does.
    pub fn report(&self, name: &str, changed: Value) {
        self.bridge.report(name, &changed);
    }

    /// The name `bridge` stands for Zigbee2MQTT itself.
    pub fn set_available(&self, name: &str, is_online: bool) {
        let topic = format!("zigbee2mqtt/{name}/{}", if name == "bridge" { "state" } else { "availability" });
        let state = json!({"state": if is_online { "online" } else { "offline" }});
        self.bridge.client.send(&topic, state.to_string(), true);
    }

    /// What was published to the device's `/set`, oldest first.
    pub fn commands(&self, name: &str) -> Vec<Value> {
        let commands = self.bridge.commands.lock().unwrap();
        commands.iter().filter(|(to, _)| to == name).map(|(_, command)| command.clone()).collect()
    }

    #[track_caller]
    pub fn wait_for_commands(&self, name: &str, count: usize) -> Vec<Value> {
        eventually(&format!("{count} commands for {name}"), || self.commands(name).len() >= count);
        self.commands(name)
    }
}

impl Drop for Zigbee {
    fn drop(&mut self) {
        self.listener.kill().and_then(|()| self.listener.wait()).unwrap();
    }
}

impl Bridge {
    fn obey(&self, line: &str) {
        let (topic, payload) = line.split_once('\t').unwrap();
        let name = topic.strip_prefix("zigbee2mqtt/").and_then(|it| it.strip_suffix("/set")).unwrap();
        let command = serde_json::from_str(payload).unwrap_or_else(|_| json!({"state": payload}));
        self.report(name, &command);
        self.commands.lock().unwrap().push((name.into(), command));
    }

    fn report(&self, name: &str, changed: &Value) {
        let mut states = self.states.lock().unwrap();
        let state = states.entry(name.into()).or_insert_with(|| json!({"linkquality": 120}));
        let state = state.as_object_mut().unwrap();
        state.extend(changed.as_object().unwrap().clone());
        self.client.send(&format!("zigbee2mqtt/{name}"), json!(state).to_string(), false);
        state.remove("action");
    }
}

impl Kind {
    fn definition(self) -> (&'static str, &'static str, Vec<Value>) {
        let field = |kind: &str, name: &str, access: u8, rest: Value| {
            let mut field = json!({"type": kind, "name": name, "property": name, "access": access});
            field.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
            field
        };
        let reading = |name, unit: &str| field("numeric", name, 1, json!({"unit": unit}));
        let flag = |name, on: bool, description: &str| {
            field("binary", name, 1, json!({"value_on": on, "value_off": !on, "description": description}))
        };
        let state = field(
            "binary",
            "state",
            7,
            json!({"value_on": "ON", "value_off": "OFF", "value_toggle": "TOGGLE"}),
        );
        let battery = field("numeric", "battery", 1, json!({"unit": "%", "category": "diagnostic"}));
        let (model, description, mut exposes) = match self {
            Self::Thermometer => (
                "TH-1",
                "Climate sensor",
                vec![reading("temperature", "°C"), reading("humidity", "%"), battery],
            ),
            Self::Plug => {
                let lock = json!({"value_on": "LOCK", "value_off": "UNLOCK", "category": "config"});
                let exposes = vec![
                    json!({"type": "switch", "features": [state]}),
                    reading("power", "W"),
                    reading("energy", "kWh"),
                    field("binary", "child_lock", 3, lock),
                ];
                ("PL-16", "Plug with a power meter", exposes)
            }
            Self::Contact => {
                ("DW-2", "Door sensor", vec![flag("contact", false, "True while it is shut"), battery])
            }
            Self::Leak => {
                ("WL-3", "Leak sensor", vec![flag("water_leak", true, "Whether it is wet"), battery])
            }
            Self::Valve => ("WV-4", "Water valve", vec![json!({"type": "switch", "features": [state]})]),
            Self::Bulb => {
                let warmth = json!({"unit": "mired", "value_min": 153, "value_max": 454,
                    "presets": [{"name": "cool", "value": 250}, {"name": "warm", "value": 454}]});
                let place = ["x", "y"].map(|name| field("numeric", name, 7, json!({})));
                let features = json!([
                    state,
                    field("numeric", "brightness", 7, json!({"value_min": 0, "value_max": 254})),
                    field("numeric", "color_temp", 7, warmth),
                    field("composite", "color_xy", 7, json!({"property": "color", "features": place})),
                ]);
                let effect = field("enum", "effect", 2, json!({"values": ["blink", "breathe"]}));
                ("LB-9", "Colour bulb", vec![json!({"type": "light", "features": features}), effect])
            }
            Self::Button => {
                let action = field("enum", "action", 1, json!({"values": ["single", "double", "hold"]}));
                ("BT-5", "Button", vec![action, battery])
            }
        };
        exposes.push(field("numeric", "linkquality", 1, json!({"unit": "lqi", "category": "diagnostic"})));
        (model, description, exposes)
    }
}
