//! Devices that announce themselves as they would to Home Assistant.

use rockpool_testkit::eventually;
use serde_json::{Value, json};

use super::{device, house, names, read, set, wait_for, wait_for_state};
use crate::hardware::{assert_say, calls};
use crate::mqtt::broker::Broker;
use crate::mqtt::wait_for_fault;

fn announce(broker: &Broker, subject: &str, config: &Value) {
    broker.client().send(&format!("homeassistant/{subject}/config"), config.to_string(), true);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn announced_devices_are_read_through_their_templates_set_by_their_payloads_and_withdrawn() {
    let broker = Broker::start();
    let pump = json!({"~": "garden/pump", "name": "Pump", "stat_t": "~/state", "cmd_t": "~/cmd", "ret": true,
        "pl_on": 1, "pl_off": 0, "avty_t": "~/lwt", "pl_avail": "Up", "pl_not_avail": "Gone"});
    announce(&broker, "switch/pump", &pump);
    let sensor = |name: &str, template: &str| json!({"p": "sensor", "name": name, "val_tpl": template});
    let mut station = json!({"dev": {"ids": "ws1", "name": "Weather", "mf": "Acme"}, "o": {"name": "acme"},
        "stat_t": "garden/weather",
        "cmps": {
            "t": {"p": "sensor", "dev_cla": "temperature", "unit_of_meas": "°C", "exp_aft": 600,
                "val_tpl": "{{ (value_json['T'] | float / 10) | round(1) }}"},
            "r": {"p": "binary_sensor", "name": "rain", "pl_on": true, "pl_off": false,
                "val_tpl": "{{ value_json.get('wet', false) }}"},
            "w": sensor("wind", "{{ value_json.wind | float }}"),
            "d": sensor("dew", "{{ states('sensor.other') }}"),
            "l": sensor("loop", "{% for a in range(999) %}{% for b in range(999) %}{% endfor %}{% endfor %}"),
            "i": {"p": "number", "name": "interval", "cmd_t": "garden/every", "stat_t": "garden/interval",
                "ret": true, "min": 10, "max": 60, "cmd_tpl": "{\"seconds\": {{ value }}}"}}});
    announce(&broker, "device/garden/weather", &station);
    announce(&broker, "sensor/old", &json!({"name": "Old", "state_topic": "garden/old"}));
    let send = |topic: &str, payload: &str, retain| broker.client().send(topic, payload, retain);
    send("garden/pump/state", "0", true);
    send("garden/weather", r#"{"T": "100"}"#, true);
    let mut world = house(&broker);
    world.configure("mqtt.discovery", "switch.family = ['*']\ntopics = ['garden/#']");
    world.start();
    wait_for_state(&world, "Pump", &json!({"state": "OFF"}));
    wait_for_state(&world, "Weather temperature", &json!({"value": 10.0}));
    send("garden/weather", r#"{"T": "215", "wet": true}"#, false);
    wait_for_state(&world, "Weather rain", &json!({"state": "ON"}));
    wait_for_fault(&world, "Weather loop");
    assert_say(
        &[device(&world, "Weather dew")["about"].to_string()],
        &["only Home Assistant knows `states`"],
    );

    let results = calls(
        &world,
        &[
            read("Weather temperature"),
            read("Weather wind"),
            read("Weather dew"),
            read("Weather loop"),
            set("Pump", "on"),
            set("Weather interval", 30),
            set("Weather interval", 5),
            set("Weather rain", "on"),
        ],
    );
    let expected = [
        r#"{"value":21.5,"units":{"value":"°C"}"#,
        "has not reported",
        r#""T":"215""#,
        r#""T":"215""#,
        "broker took",
        "broker took",
        "10 to 60",
        "can only read",
    ];
    assert_say(&results, &expected);
    assert_eq!(
        [broker.retained("garden/pump/cmd"), broker.retained("garden/every")],
        ["1", r#"{"seconds": 30}"#]
    );

    send("garden/pump/lwt", "Gone", true);
    wait_for(&world, "Pump", |it| it["available"] == false);
    assert_say(&calls(&world, &[set("Pump", "off")]), &["may not get it"]);
    assert_eq!(broker.retained("garden/pump/cmd"), "0");
    send("garden/pump/lwt", "Up", true);
    wait_for(&world, "Pump", |it| it["available"] == true);

    send("homeassistant/switch/pump/config", "", true);
    for id in ["w", "d", "l", "i"] {
        station["cmps"][id] = json!({"p": "sensor"});
    }
    announce(&broker, "device/garden/weather", &station);
    eventually("the removals", || names(&world) == ["Old", "Weather rain", "Weather temperature"]);
    world.stop();
    send("homeassistant/sensor/old/config", "", true);
    world.start();
    eventually("the removal", || names(&world) == ["Weather rain", "Weather temperature"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn an_announcement_gets_a_group_no_name_and_no_topic_that_is_kept_for_others() {
    let broker = Broker::start();
    let mut world = house(&broker);
    world.configure("mqtt", "publish.main = ['home/alarm/+']\nzigbee2mqtt = {}");
    world.configure("mqtt.devices.kitchen-lock", "topic = 'home/lock'\ngroups = ['main']");
    world.configure("mqtt.discovery", "topics = ['home/#', 'zigbee2mqtt/#']\nswitch.family = ['kitchen*']");
    let switch =
        |name: &str, state: &str, command: &str| json!({"name": name, "stat_t": state, "cmd_t": command});
    let all = [
        switch("Bedroom fan", "home/fan", "home/fan/cmd"),
        switch("Kitchen lamp", "home/lamp", "home/lamp/cmd"),
        switch("Kitchen-Lock", "home/a", "home/a/cmd"),
        switch("Kitchen reader", "home/lock", "home/b/cmd"),
        switch("Kitchen setter", "home/c", "home/lock/set"),
        switch("Kitchen twin", "zigbee2mqtt/Plug", "zigbee2mqtt/Plug/set"),
        switch("Kitchen wide", "home/#", "home/d/cmd"),
        switch("Kitchen far", "office/e", "office/e/cmd"),
        switch("Kitchen alarm", "home/f", "home/alarm/off"),
        switch("Kitchen fan", "home/g", "home/fan/cmd"),
        switch("Kitchen eye", "home/fan", "home/h/cmd"),
        switch("Kitchen lamp", "home/other", "home/other/cmd"),
    ];
    world.start();
    broker.wait_for("Sending SUBACK", 4);
    for (number, config) in all.iter().enumerate() {
        announce(&broker, &format!("switch/n{}", 50 - number), config);
    }
    broker.client().send("homeassistant/switch/broken/config", "[", false);
    wait_for_fault(&world, "and 4 more");
    let listed: Vec<Value> = serde_json::from_str(&world.succeeds(&["device", "list", "--json"])).unwrap();
    let rights = Value::from_iter(listed.iter().map(|it| json!([it["name"], it["groups"], it["switch"]])));
    let expected = json!([
        ["Bedroom fan", [], []],
        ["Kitchen alarm", ["family"], []],
        ["Kitchen eye", [], []],
        ["Kitchen fan", ["family"], []],
        ["Kitchen lamp", ["family"], ["family"]],
        ["kitchen-lock", ["main"], []]
    ]);
    assert_eq!(rights, expected);
    let tries =
        ["Kitchen alarm", "Kitchen fan", "Kitchen setter", "Kitchen lamp"].map(|name| set(name, "on"));
    assert_say(&calls(&world, &tries), &["can only read", "can only read", "has no device", "broker took"]);
    assert_eq!([broker.count("Received PUBLISH from rockpool"), broker.count("'home/lamp/cmd'")], [1, 1]);

    let parts =
        (0..1100).map(|it| (format!("s{it}"), json!({"p": "sensor", "stat_t": format!("home/many/{it}")})));
    announce(
        &broker,
        "device/many",
        &json!({"dev": {"name": "Kitchen"}, "cmps": serde_json::Map::from_iter(parts)}),
    );
    eventually("the many", || names(&world).len() > 900);
    assert!(names(&world).len() <= 1001);
    broker.client().send("home/many/900", "7", true);
    wait_for_state(&world, "Kitchen s900", &json!({"value": 7}));
}
