//! Outputs that go to their safe state.

use rockpool_testkit::{FAMILY, OWNER};
use serde_json::json;

use super::{Hub, approved, runs, say, told, write};

#[test]
#[cfg(feature = "hardware")]
fn a_cron_thermostat_goes_safe_when_its_file_fails_and_when_it_is_paused_or_deleted() {
    use super::{sensor, set};

    let (board, mut world) = (rockpool_testkit::Board::start(), crate::stopped());
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    for (name, pin) in [("heater", 5), ("siren", 6)] {
        let table = format!("board = 'bench'\npin = {pin}\ndirection = 'output'\ngroups = ['family']");
        world.configure(&format!("hardware.pins.{name}"), &table);
    }
    sensor(&mut world, "room", "4", 1);
    let switch = |test: &str, name: &str, value: u8| {
        format!("if: steps.1.value {test}\n   - call: gpio_write {}", json!({"name": name, "value": value}))
    };
    let read = r#"call: sensor_read {"name": "room"}"#;
    let steps =
        [read, &switch("< 5", "siren", 1), &switch("< 19", "heater", 1), &switch("> 21", "heater", 0)];
    approved(&world, "heat", "type = 'cron'\nexpression = '* * * * * *'", &steps);
    world.start();
    board.wait_for_level(5, true);

    set(&world, "room", "garbled");
    board.wait_for_level(5, false);
    world.telegram.wait_for_text(OWNER, "A sensor has failed: room is unavailable");
    assert!(board.level(6), "what is only ever switched on is left alone");
    set(&world, "room", "15");
    board.wait_for_level(5, true);
    world.telegram.wait_for_text(OWNER, "Working again: room");

    world.succeeds(&["sop", "pause", "heat"]);
    board.wait_for_level(5, false);
    world.telegram.wait_for_text(OWNER, "no longer controls heater");
    world.succeeds(&["sop", "resume", "heat"]);
    board.wait_for_level(5, true);
    std::fs::remove_dir_all(world.home().join("sops/heat")).unwrap();
    board.wait_for_level(5, false);
    assert_eq!((told(&world, "A sensor has failed"), told(&world, "missed")), (1, 0));
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_silent_sensor_leaves_the_heater_off_though_the_daemon_is_killed_and_the_broker_is_away() {
    let mut hub = Hub::new(&["room"]);
    hub.world.configure("mqtt.publish", "family = ['plugs/+']");
    let publish = |plug: &str, state: &str| {
        format!(
            "call: mqtt_publish {}",
            json!({"topic": format!("plugs/{plug}"), "payload": state, "retain": true})
        )
    };
    let when = |test: &str| {
        format!("type = 'device'\nname = 'room'\ncondition = '$.t {test}'\nedge = true\nmax_age = '3s'")
    };
    // Two procedures share the work.
    let failure = format!(
        "{}\n\n## On failure\n1. **Tell**\n   - {}",
        publish("heater", "ON"),
        say("Stopped: {{error}}")
    );
    approved(&hub.world, "heat", &when("< 19"), &[&failure]);
    approved(&hub.world, "rest", &when("> 21"), &[&publish("heater", "OFF")]);
    let fan = ["ON", "OFF"].map(|state| publish("fan", state));
    write(&hub.world, "draft", &when("> 90"), &[&fan[0], &fan[1]]);
    hub.start();
    let is_heater = |hub: &Hub, state: &str| {
        rockpool_testkit::eventually(state, || hub.broker.retained("plugs/heater") == state);
    };
    hub.send("room", json!({"t": 15}));
    is_heater(&hub, "ON");
    hub.world.settle();

    hub.world.kill();
    hub.broker.kill();
    hub.world.start();
    hub.world.telegram.wait_for_text(FAMILY, "Stopped: room");
    hub.world.telegram.wait_for_text(OWNER, "safe state until it is back: plugs/heater.");
    hub.world.settle();
    hub.world.kill();
    hub.broker.resume();
    hub.start();
    is_heater(&hub, "OFF");

    // It is as cold as it was, which is no edge.
    hub.send("room", json!({"t": 15}));
    is_heater(&hub, "ON");
    assert_eq!(hub.broker.count("plugs/fan"), 0, "a procedure that is not approved switches nothing");
    hub.world.telegram.wait_for_text(OWNER, "Working again: room");
    let texts = hub.world.telegram.texts(OWNER);
    let until_back = texts.iter().take_while(|it| !it.contains("Working again"));
    assert_eq!(until_back.filter(|it| it.contains("A sensor has failed")).count(), 1, "{texts:?}");
    assert_eq!(runs(&hub.world, "heat")[1]["trigger"], "failure of room");
    let receipts = hub.world.succeeds(&["receipts", "list", "--json"]);
    assert!(receipts.matches("mqtt_publish").count() >= 3, "{receipts}");
}
