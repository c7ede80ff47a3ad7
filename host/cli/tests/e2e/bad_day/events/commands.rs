//! A daemon that lasts only as long as a command leaves the procedures' events alone.

use std::time::Duration;

use rockpool_testkit::{FAMILY, Reply};

use super::*;
use crate::mqtt::broker::Broker;
use crate::stopped;

const PAUSE: &str = r#"call: shell {"command": "sleep 1; echo done >> log"}"#;

#[test]
fn a_command_starts_no_procedure_but_the_one_asked_for_and_sees_that_to_its_end() {
    let mut world = stopped();
    procedure(&world, "timed", "", "type = 'cron'\nexpression = '* * * * * *'", &[ECHO]);
    procedure(&world, "asked", "", "type = 'manual'", &[PAUSE]);
    world.succeeds(&["sop", "run", "asked"]);
    world.model.will([Reply::tool("sop_run", json!({"name": "asked"})), Reply::text("Started.")]);
    assert_eq!(world.succeeds(&["chat", "--group", "family", "-m", "start it"]), "Started.\n");
    assert_eq!(world.read("groups/family/log").unwrap(), "done\ndone\n");
    assert!(runs(&world, "timed").is_empty());

    // Nor does it take up what an earlier daemon has left.
    procedure(&world, "timed", "", "type = 'cron'\nexpression = '* * * * * *'", &[GATE]);
    world.start();
    wait_at_gate(&world);
    world.stop();
    let left = runs(&world, "timed");
    world.model.will([Reply::text("Hello.").slow(Duration::from_millis(100))]);
    world.succeeds(&["chat", "-m", "hello"]);
    world.succeeds(&["sop", "run", "asked"]);
    assert_eq!(runs(&world, "timed"), left);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_command_can_publish_and_leaves_the_brokers_messages_for_the_daemon() {
    let (broker, mut world) = (Broker::start(), stopped());
    world.configure("mqtt", &format!("{}\npublish.family = ['lamp']", broker.config()));
    procedure(&world, "home", "", "type = 'mqtt'\ntopic = 'home/#'", &[ECHO]);
    let publish = r#"call: mqtt_publish {"topic": "lamp", "payload": "on", "retain": true}"#;
    procedure(&world, "lamp", "", "type = 'manual'", &[publish]);
    world.start();
    broker.wait_for(SUBSCRIBED, 1);
    world.stop();
    broker.publish("home/hall", "one");
    broker.publish("home/hall", "two");

    world.succeeds(&["sop", "run", "lamp"]);
    assert_eq!(broker.retained("lamp"), "on");
    assert!(runs(&world, "home").is_empty());
    world.start();
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["Heard one", "Heard two"]);
}
