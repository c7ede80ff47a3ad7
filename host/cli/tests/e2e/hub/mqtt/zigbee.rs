//! Zigbee2MQTT's devices.

use serde_json::{Value, json};

use super::{device, house, names, read, set, wait_for, wait_for_state};
use crate::gateway::approved;
use crate::hardware::{assert_say, calls};
use crate::mqtt::broker::Broker;
use crate::mqtt::zigbee::{Kind, Zigbee};
use crate::mqtt::{wait_for_fault, wait_for_health};
use rockpool_testkit::{FAMILY, eventually};

const ROOM: &str = "Phòng khách/climate";

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_family_reads_and_sets_what_zigbee2mqtt_lists_and_only_what_it_was_given() {
    let broker = Broker::start();
    let spare: Vec<_> = (0..200).map(|number| format!("Spare {number}")).collect();
    let mut all = vec![
        (ROOM, Kind::Thermometer),
        ("Hall lamp", Kind::Bulb),
        ("Hall plug", Kind::Plug),
        ("Boiler", Kind::Plug),
        ("Study door", Kind::Contact),
    ];
    all.extend(spare.iter().map(|name| (name.as_str(), Kind::Bulb)));
    let zigbee = Zigbee::start(&broker, &all);
    let group = |name: &str, place: u8| json!({"id": place, "friendly_name": name, "members": [{"ieee_address": format!("0x00158d00{place:08x}")}]});
    let groups =
        json!([group("Hall lights", 1), group("Hall heat", 3), {"friendly_name": "None", "members": []}]);
    broker.client().send("zigbee2mqtt/bridge/groups", groups.to_string(), true);
    broker.client().send(&format!("zigbee2mqtt/{ROOM}"), r#"{"temperature": 20.5}"#, true);
    let mut world = house(&broker);
    world.configure("mqtt.zigbee2mqtt", "see.family = ['phòng*']\nswitch.family = ['hall *']");
    world.configure(
        "mqtt.devices.heating",
        "topic = 'zigbee2mqtt/Boiler'\ngroups = ['family']\nswitch = ['main']",
    );
    world.start();
    wait_for_state(&world, ROOM, &json!({"temperature": 20.5}));
    wait_for(&world, "Hall lights", |it| it["switch"] == json!(["family"]));
    assert_eq!(names(&world).len(), 207);
    assert_eq!(device(&world, "heating")["units"]["power"], "W");
    assert!(broker.count("Received SUBSCRIBE from rockpool") <= 4);

    let results = calls(
        &world,
        &[
            ("device_list", json!({"query": "hall lamp"})),
            read("Study door"),
            set("hall plug", "on"),
            set("Hall plug", false),
            set(
                "Hall lamp",
                json!({"state": "on", "brightness": "128", "color_temp": "warm", "transition": 2}),
            ),
            set("Hall lights", "off"),
            set("Hall lamp", json!({"brightness": 300})),
            set("Hall plug", json!({"power": 0})),
            set("Hall plug", "open"),
            set(ROOM, "on"),
            set("Hall heat", "on"),
        ],
    );
    let expected = [
        "brightness 0 to 254, color_temp 153 to 454 or cool|warm mired",
        "has no device",
        r#"Hall plug confirms {"state":"ON"}"#,
        r#"confirms {"state":"OFF"}"#,
        "confirms",
        "broker took",
        "takes 0 to 254, not 300",
        r#"no "power" to set; it has: state, child_lock"#,
        "takes ON|OFF|TOGGLE",
        "can only read",
        "can only read",
    ];
    assert_say(&results, &expected);
    assert_eq!(zigbee.wait_for_commands("Hall plug", 2), [json!({"state": "ON"}), json!({"state": "OFF"})]);
    let dimmed = json!({"state": "ON", "brightness": 128, "color_temp": 454, "transition": 2});
    assert_eq!(zigbee.wait_for_commands("Hall lamp", 1), [dimmed]);
    assert!(zigbee.commands("Hall heat").is_empty());

    zigbee.set_available("Hall plug", false);
    wait_for(&world, "Hall plug", |it| it["available"] == false);
    broker.client().send("zigbee2mqtt/Hall plug/availability", "online", true);
    wait_for(&world, "Hall plug", |it| it["available"] == true);

    // A list that can't be read costs no device, and an entry that can't be used costs no other.
    broker.client().send("zigbee2mqtt/bridge/devices", "{", false);
    wait_for_fault(&world, "not a JSON list");
    assert_eq!(names(&world).len(), 207);
    all.truncate(4);
    all[2].0 = "Hall socket";
    zigbee.announce(&[&all[..], &[("bridge/request/restart", Kind::Plug)]].concat());
    wait_for_fault(&world, "has another use for");
    zigbee.announce(&all);
    wait_for_health(&world);
    assert_eq!(names(&world), ["Hall heat", "Hall lamp", "Hall lights", "Hall socket", "heating", ROOM]);

    // With no daemon and no broker, a procedure is still checked against what the device exposes.
    world.stop();
    drop((zigbee, broker));
    let step = |state: Value| format!("call: device_set {}", json!({"name": "Hall lamp", "state": state}));
    approved(&world, "dim", "type = 'manual'", &[&step(json!({"brightness": 30}))]);
    world
        .write("sops/dim/SOP.md", format!("## Steps\n1. **Dim**\n   - {}", step(json!({"brightness": 300}))));
    assert_say(&[world.fails(&["sop", "check"])], &["0 to 254"]);
    world.start();
    assert_say(&calls(&world, &[read(ROOM)]), &["20.5"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_press_is_an_event_and_what_zigbee2mqtt_repeats_as_it_starts_is_none() {
    let broker = Broker::start();
    let zigbee = Zigbee::start(&broker, &[("Bell", Kind::Button), ("Shed", Kind::Thermometer)]);
    broker.client().send("zigbee2mqtt/Bell", r#"{"action": "single", "battery": 91}"#, true);
    let mut world = house(&broker);
    world.configure("mqtt.zigbee2mqtt", Zigbee::FOR_FAMILY);
    world.start();
    wait_for_state(&world, "Bell", &json!({"action": null, "battery": 91}));
    let say = |text: &str| format!("call: send_message {}", json!({"text": text}));
    let pressed = "type = 'device'\nname = 'Bell'\ncondition = '$.action == \"single\"'";
    approved(&world, "bell", pressed, &[&say("Ding at {{$.battery}}")]);
    approved(&world, "shed", "type = 'device'\nname = 'Shed'", &[&say("Shed {{$.temperature}}")]);
    world.restart();
    broker.wait_for("Sending SUBACK to rockpool", 3);

    let heard = |count| world.telegram.wait_for_texts(FAMILY, count);
    zigbee.report("Shed", json!({"temperature": 4}));
    heard(1);
    zigbee.report("Bell", json!({"battery": 90}));
    zigbee.report("Bell", json!({"action": "single"}));
    heard(2);
    zigbee.report("Bell", json!({"action": "single", "battery": 89}));
    heard(3);
    assert_eq!(device(&world, "Bell")["state"]["action"], Value::Null);

    zigbee.set_available("Shed", false);
    zigbee.set_available("bridge", false);
    zigbee.set_available("bridge", true);
    zigbee.report("Shed", json!({"linkquality": 3}));
    zigbee.report("Bell", json!({"action": "single", "battery": 88}));
    eventually("the last press", || world.telegram.texts(FAMILY).contains(&"Ding at 88".into()));
    assert_eq!([&device(&world, "Shed")["available"], &device(&world, "Bell")["available"]], [false, true]);
    zigbee.report("Shed", json!({"temperature": 5}));
    heard(5);
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["Shed 4", "Ding at 90", "Ding at 89", "Ding at 88", "Shed 5"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_leak_that_came_while_we_were_away_shuts_the_valve_once_and_a_silent_valve_is_a_failure() {
    let broker = Broker::start();
    // The player does not hear a name with two slashes, so that valve never obeys.
    let all = [("Sink", Kind::Leak), ("Valve", Kind::Valve), ("far/off/valve", Kind::Valve)];
    let zigbee = Zigbee::start(&broker, &all);
    let mut world = house(&broker);
    world.configure("mqtt.zigbee2mqtt", Zigbee::FOR_FAMILY);
    world.start();
    wait_for(&world, "Sink", Value::is_object);
    world.stop();
    let steps = [
        r#"call: device_set {"name": "Valve", "state": "off"}"#,
        r#"call: send_message {"text": "{{steps.1}}"}"#,
    ];
    approved(&world, "leak", "type = 'device'\nname = 'Sink'\ncondition = '$.water_leak == true'", &steps);
    zigbee.report("Sink", json!({"water_leak": true}));
    (0..40).for_each(|battery| zigbee.report("Sink", json!({"water_leak": false, "battery": battery})));
    world.start();
    assert_say(&world.telegram.wait_for_texts(FAMILY, 1), &["Valve confirms"]);
    assert_eq!(zigbee.wait_for_commands("Valve", 1), [json!({"state": "OFF"})]);
    assert_say(&calls(&world, &[set("far/off/valve", "off")]), &["has not confirmed it"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_list_that_is_too_big_to_read_is_named_and_costs_no_known_device() {
    let broker = Broker::start();
    let zigbee = Zigbee::start(&broker, &[("Sink", Kind::Leak)]);
    let mut world = house(&broker);
    world.configure("mqtt.zigbee2mqtt", Zigbee::FOR_FAMILY);
    world.start();
    wait_for(&world, "Sink", Value::is_object);
    broker.client().send("zigbee2mqtt/bridge/devices", " ".repeat(33 << 20), true);
    wait_for_fault(&world, "no new device is found");
    world.wait_for_log("zigbee2mqtt/Sink/availability");
    zigbee.report("Sink", json!({"water_leak": true}));
    wait_for(&world, "Sink", |it| it["state"]["water_leak"] == true && it["problem"].is_null());
}
