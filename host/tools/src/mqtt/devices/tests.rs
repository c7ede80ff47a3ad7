mod limits;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::tracker::Tracker;
use super::*;
use crate::devices::Origin;

struct House {
    devices: Devices,
    tracker: Tracker,
}

impl House {
    fn new() -> Self {
        let devices = Devices::default().of(Origin::Mqtt);
        let mut tracker = Tracker::new(devices.clone());
        let zigbee = toml::from_str("switch = { family = ['*'], kids = ['Kids *', 'Stairs'] }").unwrap();
        let discovery = toml::from_str("switch.family = ['*']\ntopics = ['#']").unwrap();
        tracker.configure(Sources { zigbee: Some(zigbee), discovery: Some(discovery), ..Sources::default() });
        tracker.connected(false);
        Self { devices, tracker }
    }

    fn hear(&mut self, topic: &str, payload: &str) -> Vec<Value> {
        self.hear_as(Arrival::Live, topic, payload)
    }

    fn hear_as(&mut self, arrival: Arrival, topic: &str, payload: &str) -> Vec<Value> {
        let reported = self.tracker.hear(&Message::new(topic, payload.as_bytes(), arrival));
        reported.into_iter().flatten().map(|it| it.state).collect()
    }

    /// It is named `It`, and its base topic is `it`.
    fn with_entity(platform: &str, mut config: Value) -> Self {
        let mut house = Self::new();
        (config["name"], config["~"]) = (json!("It"), json!("it"));
        house.hear(&format!("homeassistant/{platform}/it/config"), &config.to_string());
        // A list of Zigbee2MQTT's is taken at once, along with all that has gathered.
        house.hear("zigbee2mqtt/bridge/groups", "[]");
        house
    }

    fn with_exposes(exposes: &Value) -> Self {
        let mut house = Self::new();
        let list =
            json!([{"ieee_address": "0x1", "friendly_name": "It", "definition": {"exposes": exposes}}]);
        house.hear("zigbee2mqtt/bridge/devices", &list.to_string());
        house
    }

    fn it(&self) -> Described {
        self.devices.find("It").unwrap().described
    }

    fn sent(&self, state: impl Into<Value>) -> String {
        match command(&self.it(), &state.into()) {
            Ok(it) => {
                Vec::from_iter(it.messages.iter().map(|it| format!("{} {}", it.topic, it.payload))).join("; ")
            }
            Err(_) => "refused".into(),
        }
    }
}

#[test]
fn only_what_has_one_off_is_safe_by_being_off() {
    let binary = |property: &str, on: &str, off: &str| json!({"type": "binary", "property": property, "access": 7, "value_on": on, "value_off": off});
    let of = |kind: &str, features: Value| json!({"type": kind, "features": features});
    let modes = json!({"type": "enum", "property": "system_mode", "access": 7, "values": ["off", "heat"]});
    let gangs = ["state_l1", "state_l2"].map(|it| of("switch", json!([binary(it, "ON", "OFF")])));
    for (exposes, sent) in [
        (
            json!([of("switch", json!([binary("state", "ON", "OFF")]))]),
            r#"zigbee2mqtt/It/set {"state":"OFF"}"#,
        ),
        (json!([of("climate", json!([modes]))]), r#"zigbee2mqtt/It/set {"system_mode":"off"}"#),
        (json!([of("lock", json!([binary("state", "LOCK", "UNLOCK")]))]), "refused"),
        (json!([of("cover", json!([binary("state", "OPEN", "CLOSE")]))]), "refused"),
        (json!(gangs), "refused"),
    ] {
        let house = House::with_exposes(&exposes);
        assert_eq!(house.sent("off"), sent);
        assert_eq!(house.it().safe, (sent != "refused").then(|| json!("off")), "{exposes}");
    }
}

#[test]
fn each_platform_is_set_by_its_own_topics_and_payloads() {
    let light = json!({"cmd_t": "~/on", "bri_cmd_t": "~/level", "bri_scl": 100});
    let climate =
        json!({"mode_cmd_t": "~/mode", "temp_cmd_t": "~/temp", "modes": ["off", "heat"], "max_temp": 25});
    let worded = json!({"schema": "template", "cmd_t": "~", "cmd_off_tpl": "dark", "cmd_on_tpl":
        "lit{% if brightness is defined %},{{ brightness }}{% endif %}"});
    for (platform, config, state, sent) in [
        ("light", &light, json!({"brightness": 40, "state": true}), "it/on ON; it/level 40"),
        ("light", &light, json!({"brightness": 101}), "refused"),
        ("light", &json!({"schema": "json", "cmd_t": "set/~"}), json!("off"), r#"set/it {"state":"OFF"}"#),
        ("light", &worded, json!("on"), "it lit"),
        ("lock", &json!({"cmd_t": "~", "pl_unlk": "u"}), json!("unlocked"), "it u"),
        ("lock", &json!({"cmd_t": "~"}), json!("off"), "refused"),
        ("cover", &json!({"cmd_t": "~", "pl_stop": null}), json!("stop"), "refused"),
        (
            "cover",
            &json!({"set_pos_t": "~", "set_pos_tpl": "{{ 100 - position }}"}),
            json!({"position": 30}),
            "it 70",
        ),
        ("valve", &json!({"cmd_t": "~", "pl_cls": "shut"}), json!("closed"), "it shut"),
        ("climate", &climate, json!({"mode": "heat", "temperature": 20.5}), "it/mode heat; it/temp 20.5"),
        ("climate", &climate, json!({"temperature": 26}), "refused"),
        ("select", &json!({"cmd_t": "~", "ops": ["Eco", "Boost"]}), json!("eco"), "it Eco"),
        ("siren", &json!({"cmd_t": "~"}), json!("on"), r#"it {"state": "ON"}"#),
        ("button", &json!({"cmd_t": "~", "pl_prs": "go"}), json!("press"), "it go"),
        (
            "switch",
            &json!({"cmd_t": "~", "stat_t": "~/s", "cmd_tpl": "{{ this.state }}"}),
            json!("on"),
            "refused",
        ),
    ] {
        assert_eq!(House::with_entity(platform, config.clone()).sent(state), sent, "{config}");
    }
}

#[test]
fn a_message_that_is_for_another_entity_or_holds_no_reading_is_no_state() {
    let sensor = |template: &str| json!({"stat_t": "~", "val_tpl": template});
    for (platform, config, payload, states) in [
        ("sensor", json!({"stat_t": "~"}), "21.5", json!([{"value": 21.5}])),
        ("sensor", json!({"stat_t": "~"}), "nan", json!([])),
        ("sensor", sensor("{{ value_json.a.b | is_defined }}"), r#"{"a": {}}"#, json!([])),
        ("sensor", sensor("{{ value_json.a | int }}"), r#"{"b": 1}"#, json!([])),
        ("sensor", sensor("{{ value.split(',')[1] | multiply(2) }}"), "1,4", json!([{"value": 8.0}])),
        ("sensor", sensor("{{ value | timestamp_local }}"), "17", json!([17])),
        ("binary_sensor", json!({"stat_t": "~", "pl_on": "A1"}), "B7", json!([])),
        ("lock", json!({"stat_t": "~", "stat_locked": "l"}), "l", json!([{"state": "LOCKED"}])),
        ("event", json!({"stat_t": "~"}), r#"{"event_type": "ring"}"#, json!([{"value": "ring"}])),
        ("device_automation", json!({"t": "~", "pl": "hold"}), "single", json!([])),
    ] {
        assert_eq!(
            json!(House::with_entity(platform, config.clone()).hear("it", payload)),
            states,
            "{config}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_the_broker_fails_no_device_and_an_outage_fails_all_until_it_ends() {
    async fn is_fresh_after(house: &mut House, seconds: u64) -> bool {
        tokio::time::advance(std::time::Duration::from_secs(seconds)).await;
        if house.tracker.due().is_some_and(|it| it <= Instant::now()) {
            house.tracker.tick();
        }
        house.devices.find("It").unwrap().fresh(Timestamp::now()).is_ok()
    }
    let mut house = House::with_entity("sensor", json!({"stat_t": "~", "avty_t": "~/will"}));
    house.hear("it", "5");
    house.hear("it/will", "offline");
    house.tracker.lost();
    assert!(is_fresh_after(&mut house, 20).await);
    house.tracker.connected(true);
    assert!(is_fresh_after(&mut house, 20).await);
    house.hear("it/will", "online");
    assert!(is_fresh_after(&mut house, 60).await);

    house.tracker.lost();
    assert!(!is_fresh_after(&mut house, 31).await);
    house.tracker.connected(false);
    house.tracker.subscribed();
    assert!(is_fresh_after(&mut house, 4).await);
    house.hear("it/will", "offline");
    assert!(!is_fresh_after(&mut house, 3).await);

    let mut house = House::with_exposes(&json!([]));
    house.hear("zigbee2mqtt/It", "{}");
    house.hear("zigbee2mqtt/bridge/state", "offline");
    assert!(is_fresh_after(&mut house, 170).await && !is_fresh_after(&mut house, 11).await);
}

#[test]
fn what_zigbee2mqtt_repeats_as_it_starts_hides_no_alarm_and_makes_no_sensor_younger() {
    let mut house = House::with_exposes(&json!([{"type": "binary", "property": "wet", "access": 1}]));
    let (wet, dry) = (r#"{"wet":true}"#, r#"{"wet":false}"#);
    let events_after_start = |house: &mut House, start: Arrival, state: &str| {
        house.hear_as(start, "zigbee2mqtt/bridge/state", "online");
        house.hear("zigbee2mqtt/It", state).len()
    };
    let at = |house: &House| house.devices.find("It").unwrap().at;
    assert_eq!((events_after_start(&mut house, Arrival::Live, dry), at(&house)), (1, None));
    assert_eq!(house.hear("zigbee2mqtt/It", dry).len(), 1);
    let heard = at(&house);
    assert_eq!(events_after_start(&mut house, Arrival::Live, dry), 0);
    assert_eq!(events_after_start(&mut house, Arrival::Live, wet), 1);
    assert!(heard.is_some() && at(&house) == heard);
    // It started while we were away, so its replay is long over.
    assert_eq!(events_after_start(&mut house, Arrival::Kept, wet), 1);
}

#[test]
fn a_thermometer_with_a_firmware_s_address_in_its_state_is_no_outside_content() {
    let mut house = House::with_exposes(&json!([]));
    let update = json!({"state": "idle", "latest_source": "https://example.com/a.ota"});
    let states = house.hear("zigbee2mqtt/It", &json!({"temperature": 21, "update": update}).to_string());
    assert!(!crate::devices::has_free_text(&house.it(), &states[0]));
}

#[test]
fn a_zigbee_group_that_only_a_star_matches_switches_no_device_that_is_kept_from_the_group() {
    let mut house = House::new();
    let state =
        json!({"type": "binary", "property": "state", "access": 7, "value_on": "ON", "value_off": "OFF"});
    let device =
        |name| json!({"ieee_address": name, "friendly_name": name, "definition": {"exposes": [state]}});
    house.hear("zigbee2mqtt/bridge/devices", &json!(["Kids lamp", "Boiler"].map(device)).to_string());
    let all = [("Kids room", "Kids lamp", true), ("Kids heat", "Boiler", false), ("Stairs", "Boiler", true)];
    let groups =
        all.map(|(name, member, _)| json!({"friendly_name": name, "members": [{"ieee_address": member}]}));
    house.hear("zigbee2mqtt/bridge/groups", &json!(groups).to_string());
    for (name, _, may) in all {
        assert_eq!(
            house.devices.find(name).unwrap().described.switch.contains(&"kids".into()),
            may,
            "{name}"
        );
    }
}
