//! Devices on a real broker.

mod discovery;
mod zigbee;

use jiff::{SignedDuration, Timestamp};
use rockpool_testkit::{FAMILY, World, eventually};
use serde_json::{Value, json};

use crate::gateway::approved;
use crate::hardware::{assert_say, calls};
use crate::mqtt::broker::Broker;
use crate::mqtt::{wait_for_fault, wait_for_health};
use crate::stopped;

fn house(broker: &Broker) -> World {
    let mut world = stopped();
    world.configure("autonomy", "level = 'full'");
    world.configure("mqtt", &broker.config());
    world
}

fn read(name: &str) -> (&'static str, Value) {
    ("sensor_read", json!({"name": name}))
}

fn set(name: &str, state: impl Into<Value>) -> (&'static str, Value) {
    ("device_set", json!({"name": name, "state": state.into()}))
}

fn listed(world: &World) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&["device", "list", "--json"])).unwrap()
}

fn names(world: &World) -> Vec<String> {
    listed(world).iter().map(|it| it["name"].as_str().unwrap().into()).collect()
}

/// Null while there is none.
fn device(world: &World, name: &str) -> Value {
    listed(world).into_iter().find(|it| it["name"] == name).unwrap_or_default()
}

#[track_caller]
fn wait_for(world: &World, name: &str, is_so: impl Fn(&Value) -> bool) {
    eventually(&format!("a change of {name}"), || is_so(&device(world, name)));
}

#[track_caller]
fn wait_for_state(world: &World, name: &str, state: &Value) {
    wait_for(world, name, |it| it["state"] == *state);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_topic_is_a_device_and_nothing_old_on_it_passes_for_new() {
    let mut broker = Broker::start();
    let (client, mut world) = (broker.client(), house(&broker));
    let relay = "switch = ['family']\ncommand_topic = 'cmnd/relay'\npayload_on = '1'\npayload_off = '0'\n\
                 availability_topic = 'tele/relay'\nmax_age = 'never'";
    for (name, more) in [("room", ""), ("attic", "max_age = '1h'"), ("cellar", ""), ("relay", relay)] {
        let keys = format!("topic = 'home/{name}'\ngroups = ['family']\n{more}");
        world.configure(&format!("mqtt.devices.{name}"), &keys);
    }
    let ago = |hours| Timestamp::now() - SignedDuration::from_hours(hours);
    client.send("home/room", r#"{"temperature": 19}"#, true);
    client.send("home/attic", json!({"temperature": 9, "last_seen": ago(3).to_string()}).to_string(), true);
    client.send("home/cellar", json!({"wet": false, "last_seen": ago(2).as_millisecond()}).to_string(), true);
    client.send("home/relay", "ON", true);
    client.send("tele/relay", "Offline", true);
    let say = r#"call: send_message {"text": "Room {{$.temperature}}"}"#;
    approved(&world, "room", "type = 'mqtt'\ntopic = 'home/room'", &[say]);
    world.start();
    wait_for(&world, "relay", |it| it["available"] == false);
    let results =
        calls(&world, &[read("room"), read("attic"), read("cellar"), read("relay"), set("room", "on")]);
    assert_say(
        &results,
        &["age is unknown", "silent for 3 h", r#""age_seconds":72"#, "offline", "can only read"],
    );

    client.send("tele/relay", "Online", true);
    wait_for(&world, "relay", |it| it["available"] == true);
    assert_say(&calls(&world, &[read("relay"), set("relay", "off")]), &[r#""value":"ON""#, "broker took"]);
    broker.wait_for("'cmnd/relay', ... (1 bytes)", 1);
    client.send("home/cellar", [0xff, 0xd8], false);
    wait_for(&world, "cellar", |it| it["problem"].to_string().contains("not UTF-8"));

    // What the broker keeps while we are away starts its runs, but is as old as our absence.
    world.stop();
    let left = Timestamp::now();
    for number in 0..50 {
        client.send("home/cellar", json!({"count": number}).to_string(), false);
    }
    client.send("home/room", r#"{"temperature": 21}"#, false);
    eventually("a while to pass", || Timestamp::now().duration_since(left).as_secs() >= 2);
    let subscribed = broker.count("Sending SUBACK");
    world.start();
    broker.wait_for("Sending SUBACK", subscribed + 5);
    eventually("its run", || world.telegram.texts(FAMILY).contains(&"Room 21".into()));
    let (room, cellar) = (device(&world, "room"), device(&world, "cellar"));
    assert_eq!([&room["state"], &cellar["state"]], [&json!({"temperature": 21}), &json!({"count": 49})]);
    assert!(room["age_seconds"].as_u64().unwrap() >= 2 && room["problem"].is_null(), "{room}");
    assert!(!world.telegram.texts(FAMILY).contains(&"Room 19".into()));

    broker.kill();
    wait_for_fault(&world, "no connection to the broker");
    assert_eq!(device(&world, "room")["available"], true);
    broker.resume();
    wait_for_health(&world);
    client.send("home/room", r#"{"temperature": 22}"#, false);
    wait_for_state(&world, "room", &json!({"temperature": 22}));
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn another_base_topic_and_prefix_are_followed() {
    let broker = Broker::start();
    let (client, mut world) = (broker.client(), house(&broker));
    world.configure("mqtt.zigbee2mqtt", "base_topic = 'z2m'\nsee.family = ['*']");
    world.configure("mqtt.discovery", "prefix = 'found'\nsee.family = ['*']\ntopics = ['garden/#']");
    for (base, prefix, name) in [("zigbee2mqtt", "homeassistant", "usual"), ("z2m", "found", "chosen")] {
        let definition = json!({"vendor": "Acme", "model": "A", "description": "Sensor", "exposes": []});
        let list = json!([{"ieee_address": "0x01", "type": "EndDevice", "friendly_name": format!("{name} zigbee"),
            "supported": true, "interview_completed": true, "definition": definition}]);
        client.send(&format!("{base}/bridge/devices"), list.to_string(), true);
        let config = json!({"name": format!("{name} entity"), "state_topic": format!("garden/{name}")});
        client.send(&format!("{prefix}/sensor/{name}/config"), config.to_string(), true);
    }
    world.start();
    eventually("both devices", || names(&world).len() >= 2);
    assert_eq!(names(&world), ["chosen entity", "chosen zigbee"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn an_output_goes_to_the_safe_state_that_its_owner_chose() {
    let broker = Broker::start();
    let (client, mut world) = (broker.client(), house(&broker));
    world.configure("mqtt.devices.room", "topic = 'home/room'\ngroups = ['family']");
    world.configure(
        "mqtt.devices.heater",
        "topic = 'home/heater'\ngroups = ['family']\nswitch = ['family']\nsafe = 'frost'",
    );
    let step = |test: &str, state: &str| {
        format!("if: $.t {test}\n   - call: device_set {}", json!({"name": "heater", "state": state}))
    };
    approved(&world, "heat", "type = 'device'\nname = 'room'", &[&step("< 19", "on"), &step("> 21", "off")]);
    world.start();
    world.wait_for_log("and listening to");
    client.send("home/room", r#"{"t": 15}"#, false);
    broker.wait_for("'home/heater/set', ... (2 bytes)", 1);
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    eventually("the heater to be known as a thermostat's", || {
        database.query_row("SELECT count(*) > 0 FROM sop_outputs", (), |row| row.get(0)).unwrap()
    });
    world.stop();
    broker.wait_for("'home/heater/set', ... (5 bytes)", 1);
}
