//! Outputs that go to their safe state.

use rockpool_testkit::{FAMILY, OWNER, eventually};
use serde_json::json;

use super::{Hub, approved, runs, say, told, write};
use crate::backup::{elsewhere, target};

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
    let mut hub = Hub::new(&["room", "bell"]);
    hub.world.configure("mqtt.publish", "family = ['plugs/+']");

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

    // What the broker has retained is no sign of life.
    hub.world.settle();
    hub.world.kill();
    hub.broker.publish("home/room -r -q 0", r#"{"t": 15}"#);
    hub.start();
    hub.send("bell", json!({}));
    assert_eq!(runs(&hub.world, "heat").len(), 2);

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

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_heater_is_not_left_on_by_half_a_thermostat_the_emergency_stop_or_a_restore() {
    let mut hub = Hub::new(&["room"]);
    hub.world.configure("mqtt.publish", "family = ['plugs/+']");
    let when = |test: &str| format!("type = 'device'\nname = 'room'\ncondition = '$.t {test}'\nedge = true");
    approved(&hub.world, "heat", &when("< 19"), &[&publish("heater", "ON")]);
    approved(&hub.world, "rest", &when("> 21"), &[&publish("heater", "OFF")]);
    hub.start();
    let heats = |hub: &Hub| {
        eventually("the heater", || {
            hub.send("room", json!({"t": 15}));
            hub.broker.retained("plugs/heater") == "ON"
        });
    };
    heats(&hub);

    hub.world.succeeds(&["sop", "pause", "rest"]);
    hub.world.telegram.wait_for_text(OWNER, "no longer controls plugs/heater");
    hub.send("room", json!({"t": 15}));
    hub.world.telegram.wait_for_text(OWNER, "the procedure that switched plugs/heater off is paused");
    assert_eq!(hub.broker.retained("plugs/heater"), "OFF");
    hub.world.succeeds(&["sop", "resume", "rest"]);
    heats(&hub);

    let (backup, _folder) = target();
    hub.world.settle();
    hub.world.succeeds(&["backup", &backup]);
    hub.world.succeeds(&["estop"]);
    hub.world.telegram.wait_for_text(OWNER, "nothing controls plugs/heater");
    hub.world.stop();

    // The approvals are withdrawn, so it takes an owner's yes.
    let mut restored = elsewhere(&hub.world);
    restored.succeeds(&["restore", &backup]);
    // A backup leaves out the broker's password.
    restored.write("config.toml", hub.world.read("config.toml").unwrap());
    // This spares the 30 s that a lost approval gets.
    restored.succeeds(&["sop", "pause", "rest"]);
    restored.start();
    eventually("the question", || !hub.world.telegram.prompts(FAMILY).is_empty());
    assert_eq!(hub.broker.retained("plugs/heater"), "ON");
    hub.world.telegram.press(&hub.world.telegram.prompts(FAMILY)[0], "Approve", OWNER);
    is_heater(&hub, "OFF");
}

#[test]
#[cfg(feature = "hardware")]
fn a_thermostat_that_goes_by_edges_switches_on_again_after_a_reset_and_a_rest() {
    let (board, mut world) = (rockpool_testkit::Board::start(), crate::stopped());
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    for (name, pin, limit) in [("heater", 5, ""), ("pump", 6, "max_on_seconds = 1")] {
        let table =
            format!("board = 'bench'\npin = {pin}\ndirection = 'output'\ngroups = ['family']\n{limit}");
        world.configure(&format!("hardware.pins.{name}"), &table);
        super::sensor(&mut world, &format!("{name}-sensor"), "4", 1);
        for (test, value) in [("< 19", 1), ("> 21", 0)] {
            let trigger =
                format!("type = 'device'\nname = '{name}-sensor'\ncondition = '{test}'\nedge = true");
            let call = format!("call: gpio_write {}", json!({"name": name, "value": value}));
            approved(&world, &format!("{name}-{value}"), &trigger, &[&call]);
        }
    }
    world.start();
    eventually("the pump's third turn", || board.writes(6).iter().filter(|it| **it).count() >= 3);
    board.wait_for_level(5, true);
    board.reset();
    world.telegram.wait_for_text(OWNER, "heater was on, and is now at its safe level");
    board.wait_for_level(5, true);
}

#[test]
fn a_sensor_that_a_run_finds_failed_is_told_of_once() {
    let mut world = crate::stopped();
    super::sensor(&mut world, "room", "garbled", 1);
    approved(
        &world,
        "log",
        "type = 'cron'\nexpression = '* * * * * *'",
        &[r#"call: sensor_read {"name": "room"}"#],
    );
    world.start();
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    let has_failed = "SELECT count(*) FROM sop_failed_sensors";
    eventually("the failure", || database.query_row(has_failed, [], |row| row.get(0)).unwrap());
    super::set(&world, "room", "15");
    world.telegram.wait_for_text(OWNER, "Working again: room");
    assert_eq!((told(&world, "step 1"), told(&world, "A sensor has failed")), (1, 0));
}

fn publish(plug: &str, state: &str) -> String {
    let args = json!({"topic": format!("plugs/{plug}"), "payload": state, "retain": true});
    format!("call: mqtt_publish {args}")
}

fn is_heater(hub: &Hub, state: &str) {
    eventually(state, || hub.broker.retained("plugs/heater") == state);
}
