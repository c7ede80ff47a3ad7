//! Devices by name, with their state and history.

mod broker;

use rockpool_testkit::{API_KEY, Board, FAMILY, OWNER, Reply, World, eventually, says};
use serde_json::{Value, json};

use crate::gateway::approved;
use crate::hardware::{DOOR, HEATER, add_pin, assert_say, calls, wired};
use crate::{ask, stopped};

/// `family`'s, and read every second.
fn add_sensor(world: &mut World, name: &str, reading: &str) {
    measure(world, name, reading);
    let path = world.home().join("sys").join(name);
    let table = format!("path = {path:?}\nunit = '°C'\nprobe_seconds = 1\ngroups = ['family']");
    world.configure(&format!("hardware.sensors.{name}"), &table);
}

/// The file is never seen half written.
fn measure(world: &World, name: &str, reading: &str) {
    world.write("sys/next", reading);
    std::fs::rename(world.home().join("sys/next"), world.home().join("sys").join(name)).unwrap();
}

fn read(name: &str) -> (&'static str, Value) {
    ("sensor_read", json!({"name": name}))
}

fn set(name: &str, state: impl Into<Value>) -> (&'static str, Value) {
    ("device_set", json!({"name": name, "state": state.into()}))
}

fn device(world: &World, name: &str) -> Value {
    serde_json::from_str(&world.succeeds(&["device", "show", name, "--json"])).unwrap()
}

fn history(world: &World, name: &str) -> Value {
    device(world, name)["history"]["fields"].take()
}

#[track_caller]
fn wait_for_state(world: &World, name: &str, state: &Value) {
    eventually(&format!("{name} to be {state}"), || device(world, name)["state"] == *state);
}

#[test]
fn a_group_finds_reads_and_looks_back_on_its_own_devices_and_no_others() {
    let board = Board::start();
    let mut world = wired(&board);
    add_sensor(&mut world, "living-room", "21.5");
    add_sensor(&mut world, "heater", "60");
    add_sensor(&mut world, "safe-room", "4");
    world.configure("hardware.sensors.safe-room", "groups = ['main']");
    assert_say(&[world.succeeds(&["device", "list"])], &["has not reported yet"]);
    world.start();
    board.wait_for_watch(DOOR);
    for (level, reading) in [(true, "24"), (false, "19.25")] {
        wait_for_state(&world, "door", &json!({"value": u8::from(!level)}));
        board.drive(DOOR, level);
        assert_say(&calls(&world, &[read("living-room")]), &["°C"]);
        measure(&world, "living-room", reading);
    }
    wait_for_state(&world, "door", &json!({"value": 0}));

    let past = |name: &str, since: &str| ("device_history", json!({"name": name, "since": since}));
    let results = calls(
        &world,
        &[
            read("Living-Room"),
            ("device_list", json!({"query": "how warm is the living room"})),
            read("living room"),
            read("safe-room"),
            past("safe-room", "1h"),
            past("door", "yesterday"),
            past("door", "a while"),
            ("device_history", json!({"name": "living-room", "field": "humidity"})),
            read("heater"),
            set("heater (pin)", "on"),
            set("door", "on"),
        ],
    );
    let expected = [
        r#"{"value":19.25,"unit":"°C"}"#,
        r#""state":{"value":19.25,"#,
        r#"did you mean "living-room""#,
        r#"family has no device "safe-room""#,
        r#"family has no device "safe-room""#,
        r#""changes":2"#,
        "`since`",
        "it has: value",
        r#"{"value":60,"#,
        r#"{"value":1}"#,
        "can only read door",
    ];
    assert_say(&results, &expected);
    assert!(!results[1].contains("safe-room") && !results[2].contains("safe-room"), "{results:#?}");
    assert!(board.level(HEATER));

    std::fs::remove_file(world.home().join("sys/heater")).unwrap();
    eventually("the failure", || device(&world, "heater")["available"] == false);
    world.kill();
    let room = &history(&world, "living-room")["value"];
    assert_eq!([&room["first"], &room["high"]["value"], &room["rise"]], [21.5, 24.0, -2.25]);
    assert_say(&[world.succeeds(&["device", "show", "heater"])], &["does not exist"]);
    assert_say(&[world.fails(&["device", "show", "dor"])], &["did you mean \"door\""]);
}

#[test]
fn an_owner_is_asked_before_a_device_is_set_and_always_covers_that_one() {
    let board = Board::start();
    let mut world = wired(&board);
    add_pin(&mut world, "fan", 6, "direction = 'output'");
    world.configure("autonomy", "level = 'supervised'");
    world.start();
    let tried = [set("heater", "warm"), set("heater", API_KEY), set("fan", "x".repeat(4097))];
    assert_say(&calls(&world, &tried), &["takes on or off", "holds a secret", "over 4096 bytes"]);

    let asks = |nth, name: &str, answer: &str| {
        world.model.will([Reply::tool("device_set", set(name, "on").1), Reply::text("Done.")]);
        world.telegram.post(says(FAMILY, "@Rocky switch it on"));
        let (token, prompt) = (world.wait_for_approval(), world.telegram.wait_for_prompt(FAMILY, nth));
        assert!(prompt.text.contains(name), "{prompt:?}");
        world.telegram.post(says(FAMILY, &format!("{token} {answer}")).from(OWNER, "Olive"));
        world.settle();
    };
    asks(1, "heater", "always");
    assert_say(&calls(&world, &[set("HEATER", r#"{"value": 0}"#)]), &[r#"{"value":0}"#]);
    asks(2, "fan", "deny");
    assert_eq!((board.writes(HEATER), board.writes(6)), (vec![false, true, false], vec![false]));

    // A rule from before there were devices still guards the pins.
    world.configure("autonomy", "always_ask = ['gpio_write']");
    world.restart();
    assert_say(&calls(&world, &[set("heater", "on")]), &["stricter rule for gpio_write"]);
    assert!(!ask(&world, OWNER, "hello").tools.iter().any(|it| it == "device_list"));
}

#[test]
fn a_device_trigger_hears_a_pin_once_and_a_sensor_at_each_probe() {
    let board = Board::start();
    let mut world = wired(&board);
    add_sensor(&mut world, "cellar", "8");
    let trigger = |name: &str, more: &str| format!("type = 'device'\nname = '{name}'\n{more}");
    let say = |text: &str| format!("call: send_message {}", json!({"text": text}));
    approved(&world, "door", &trigger("door", ""), &[&format!("call: device_set {}", set("heater", "on").1)]);
    approved(&world, "heater", &trigger("heater", ""), &[&say("Heater: {{$.value}}")]);
    let cold = trigger("cellar", "condition = '$.value < 5'\nedge = true");
    approved(&world, "cold", &cold, &[&say("Cellar: {{$.value}}")]);
    world.start();
    wait_for_state(&world, "door", &json!({"value": 0}));
    board.drive(DOOR, true);
    world.telegram.wait_for_text(FAMILY, "Heater: 1");
    measure(&world, "cellar", "3.5");
    world.telegram.wait_for_text(FAMILY, "Cellar: 3.5");
    assert_eq!((world.telegram.texts(FAMILY).len(), board.writes(HEATER)), (2, vec![false, true]));
}

#[test]
fn a_restored_state_is_not_taken_for_the_present_one() {
    let mut world = stopped();
    add_sensor(&mut world, "cellar", "8");
    world.start();
    wait_for_state(&world, "cellar", &json!({"value": 8, "unit": "°C"}));
    world.stop();
    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().join("backup.tar.gz").display().to_string();
    world.succeeds(&["backup", &backup]);
    let restored = rockpool_testkit::Install::new(env!("CARGO_BIN_EXE_rockpool"));
    restored.succeeds(&["restore", &backup]);
    assert_say(&[restored.succeeds(&["device", "list"])], &["may have changed"]);
    assert!(device(&world, "cellar")["problem"].is_null());
}
