//! MQTT triggers and `mqtt_publish`, against a real broker.

pub mod broker;
pub mod zigbee;

use broker::{Broker, PASSWORD};
use rockpool_testkit::{FAMILY, OWNER, Reply, World, says};
use serde_json::{Value, json};

use crate::gateway::approved;
use crate::{ask, stopped};

const SUBSCRIBED: &str = "Sending SUBACK to rockpool";
const ACKNOWLEDGED: &str = "Received PUBACK from rockpool";
const ECHO: &str = r#"call: send_message {"text": "Heard {{$}}"}"#;

#[track_caller]
pub fn wait_for_fault(world: &World, text: &str) {
    world.wait_for_status(text, |it| it["faults"].to_string().contains(text));
}

#[track_caller]
pub fn wait_for_health(world: &World) {
    world.wait_for_status("no fault", |it| it["faults"] == json!([]));
}

#[test]
#[cfg(feature = "hardware")]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_cold_reading_switches_the_heater_and_tells_the_family_with_no_model() {
    let (broker, board, mut world) = (Broker::start(), rockpool_testkit::Board::start(), stopped());
    world.configure("mqtt", &broker.config());
    world.configure("hardware.boards.nucleo", &format!("port = {:?}\ntimeout_ms = 10000", board.path()));
    world.configure(
        "hardware.pins.heater",
        "board = 'nucleo'\npin = 5\ndirection = 'output'\ngroups = ['family']",
    );
    let trigger = "type = 'mqtt'\ntopic = 'greenhouse/+/climate'\ncondition = '$.temp < 5'";
    let steps = [
        r#"call: gpio_write {"name": "heater", "value": 1}"#,
        r#"call: send_message {"text": "It is {{$.temp}} degrees, so the heater is on"}"#,
    ];
    approved(&world, "frost", trigger, &steps);
    world.start();
    broker.wait_for(SUBSCRIBED, 1);
    broker.publish("greenhouse/north/climate", r#"{"temp": 12}"#);
    broker.wait_for(ACKNOWLEDGED, 1);

    world.kill();
    broker.publish("greenhouse/north/climate", r#"{"temp": 3.5}"#);
    assert!(!board.writes(5).contains(&true));
    world.start();

    world.telegram.wait_for_texts(FAMILY, 1);
    broker.wait_for(ACKNOWLEDGED, 2);
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["It is 3.5 degrees, so the heater is on"]);
    assert!(board.level(5));
    assert_eq!(board.writes(5).iter().filter(|high| **high).count(), 1);
    let receipts: Vec<Value> =
        serde_json::from_str(&world.succeeds(&["receipts", "list", "--json"])).unwrap();
    let receipts = Value::from_iter(receipts.iter().map(|it| json!([it["tool"], it["outcome"]])));
    assert_eq!(receipts, json!([["gpio_write", "ok"], ["send_message", "ok"]]));
    world.succeeds(&["receipts", "verify"]);
    assert!(world.model.requests().is_empty());
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn triggers_outlast_restarts_and_bad_messages_and_follow_the_procedures() {
    let (mut broker, mut world) = (Broker::start(), stopped());
    broker.publish("home/hall -r", "stale");
    approved(&world, "home", "type = 'mqtt'\ntopic = 'home/#'", &[ECHO]);
    approved(&world, "shed", "type = 'mqtt'\ntopic = 'shed'", &[ECHO]);
    world.start();
    wait_for_fault(&world, "set mqtt.url");
    world.configure("mqtt", &broker.config());
    broker.wait_for(SUBSCRIBED, 2);
    broker.publish("home/camera", [0xff, 0xd8]);
    broker.publish("home/camera", "x".repeat(65537));
    broker.publish("home/hall -r", "fresh\r\n");
    world.telegram.wait_for_texts(FAMILY, 1);
    world.settle();

    world.stop();
    std::fs::remove_dir_all(world.home().join("sops/shed")).unwrap();
    world.start();
    broker.wait_for("Received UNSUBSCRIBE", 1);
    broker.publish("home/camera", "x".repeat(33 << 20));
    world.wait_for_log("narrow the triggers");
    broker.wait_for(SUBSCRIBED, 4);

    broker.kill();
    wait_for_fault(&world, "no connection to the broker");
    broker.resume();
    broker.wait_for(SUBSCRIBED, 1);
    wait_for_health(&world);
    approved(&world, "gate", "type = 'mqtt'\ntopic = 'gate'", &[ECHO]);
    broker.wait_for(SUBSCRIBED, 2);
    broker.publish("gate", "open");
    world.telegram.wait_for_texts(FAMILY, 2);
    world.settle();

    // A message whose run can't be stored stays with the broker.
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    let full = "CREATE TRIGGER full BEFORE INSERT ON sop_runs BEGIN SELECT raise(FAIL, 'disk full'); END";
    database.execute_batch(full).unwrap();
    broker.publish("home/hall", "kept");
    wait_for_fault(&world, "cannot store");
    assert_eq!(broker.count(ACKNOWLEDGED), 1);
    database.execute_batch("DROP TRIGGER full").unwrap();
    // Skips the rest of the back-off.
    world.restart();
    world.telegram.wait_for_texts(FAMILY, 3);
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["Heard fresh", "Heard open", "Heard kept"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_group_publishes_over_tls_to_its_own_topics_once_an_owner_agrees() {
    let (mut broker, mut world) = (Broker::start(), stopped());
    world.configure("mqtt", &broker.config());
    world.configure("mqtt", "client_id = 'hub7'\nclean_session = true\npublish.family = ['lights/+/set']");
    world.configure("mqtt", "password = 'not-the-password'");
    world.start();
    wait_for_fault(&world, "refused the login");
    world.configure("mqtt", &format!("password = '{PASSWORD}'\n{}", broker.tls_url()));
    wait_for_fault(&world, "mqtt.ca_file");
    world.configure("mqtt", &format!("ca_file = {:?}", broker.file("cert.pem")));
    wait_for_health(&world);
    broker.wait_for("as hub7 (p2, c1", 1);

    let input = |topic: &str, payload: &str| json!({"topic": topic, "payload": payload, "retain": true});
    let calls = Reply::tool("mqtt_publish", input("door/lock/set", "off"))
        .and_tool("mqtt_publish", input("lights/+/set", "off"))
        .and_tool("mqtt_publish", input("lights/hall/set", PASSWORD))
        .and_tool("mqtt_publish", input("lights/hall/set", "on"));
    world.model.will([calls, Reply::text("Lit.")]);
    world.telegram.post(says(FAMILY, "@Rocky lights"));
    let approval = world.wait_for_approval();
    assert_eq!(broker.count("Received PUBLISH"), 0);
    world.succeeds(&["approvals", "approve", &approval]);
    let results = world.model.wait_for_request(2).tool_results();
    for (index, words) in ["allows only", "no + or #", "holds a secret", "broker took"].iter().enumerate() {
        assert!(results[index].contains(words), "{results:?}");
    }
    assert_eq!((broker.retained("lights/hall/set").as_str(), broker.count("Received PUBLISH")), ("on", 1));
    world.settle();
    world.model.will([Reply::text("Hello.")]);
    assert!(!ask(&world, OWNER, "hello").mentions("mqtt_publish"));

    broker.kill();
    wait_for_fault(&world, "no connection to the broker");
    world.model.will([Reply::tool("mqtt_publish", input("lights/hall/set", "off")), Reply::text("No.")]);
    world.telegram.post(says(FAMILY, "@Rocky dark"));
    world.succeeds(&["approvals", "approve", &world.wait_for_approval()]);
    assert!(world.model.wait_for_request(5).mentions("nothing was sent"));
    assert!(!world.log().contains(PASSWORD));
}

#[test]
fn a_config_that_cannot_work_is_refused_by_its_key() {
    for (keys, words) in [
        ("publish.family = ['a']", "mqtt.url is missing"),
        ("url = 'localhost:1883'", "mqtt.url: write mqtt://HOST"),
        ("url = 'mqtt://hub:hunter2@localhost'", "mqtt.url: put the login"),
        ("url = 'mqtt://localhost'\npassword = 'hunter2'", "mqtt.username"),
        ("url = 'mqtt://localhost'\nca_file = '/ca.pem'", "mqtts://"),
        ("url = 'mqtt://localhost'\npublish.famly = ['a']", "mqtt.publish.famly"),
        ("url = 'mqtt://localhost'\npublish.family = ['a/#/b']", "mqtt.publish.family"),
        ("zigbee2mqtt = {}", "mqtt.url is missing"),
        ("url = 'mqtt://localhost'\ndevices.a.topic = 'home/+'", "mqtt.devices.a.topic: name one topic"),
        (
            "url = 'mqtt://localhost'\ndevices.a = { topic = 'a', groups = ['famly'] }",
            "mqtt.devices.a.groups",
        ),
        (
            "url = 'mqtt://localhost'\ndevices.a = { topic = 'a', command_topic = 'b' }",
            "mqtt.devices.a.switch",
        ),
        ("url = 'mqtt://localhost'\ndevices.a = { topic = 'a', max_age = 'long' }", "not a length of time"),
        ("url = 'mqtt://localhost'\nzigbee2mqtt.see.famly = ['*']", "mqtt.zigbee2mqtt.see.famly"),
        ("url = 'mqtt://localhost'\ndiscovery.prefix = 'ha/'", "mqtt.discovery.prefix"),
        ("url = 'mqtt://localhost'\ndiscovery.see.family = ['*']", "mqtt.discovery.topics is missing"),
    ] {
        let mut world = stopped();
        world.configure("mqtt", keys);
        let error = world.fails(&["config", "check"]);
        assert!(error.contains(words) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn doctor_tries_the_login_and_leaves_the_daemon_connected() {
    let (broker, mut world) = (Broker::start(), stopped());
    approved(&world, "home", "type = 'mqtt'\ntopic = 'home/#'", &[ECHO]);
    world.configure("mqtt", &broker.config());
    world.start();
    broker.wait_for(SUBSCRIBED, 1);
    crate::doctor::doctor(&world).has("ok mqtt", "took the login").has("ok procedure home", "sound");
    assert_eq!(broker.count("already connected"), 0);
    world.stop();
    world.configure("mqtt", "password = 'not-the-password'");
    crate::doctor::doctor(&world).has("failed mqtt", "mqtt.password");
}
