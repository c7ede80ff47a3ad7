//! Pins on a board behind a pseudo-terminal, and sensors as files.

use std::time::Duration;

use rockpool_testkit::{Board, FAMILY, OWNER, Reply, World, eventually, says};
use serde_json::{Value, json};

use crate::{ask, stopped};

pub const HEATER: u8 = 5;
pub const DOOR: u8 = 3;

/// `family` has the output `heater` and the input `door`, and is not asked.
pub fn wired(board: &Board) -> World {
    let mut world = stopped();
    world.configure("autonomy", "level = 'full'");
    world.configure("hardware.boards.bench", &format!("port = {:?}\ntimeout_ms = 5000", board.path()));
    add_pin(&mut world, "heater", HEATER, "direction = 'output'");
    add_pin(&mut world, "door", DOOR, "direction = 'input'");
    world
}

pub fn add_pin(world: &mut World, name: &str, pin: u8, more: &str) {
    let table = format!("board = 'bench'\npin = {pin}\ngroups = ['family']\n{more}");
    world.configure(&format!("hardware.pins.{name}"), &table);
}

/// The results of one turn in `family` that makes these calls, one after the other.
#[track_caller]
pub fn calls(world: &World, calls: &[(&str, Value)]) -> Vec<String> {
    world.model.take_requests();
    world.model.will(calls.iter().map(|(name, input)| Reply::tool(name, input.clone())));
    world.model.will([Reply::text("Done.")]);
    ask(world, FAMILY, "@Rocky go");
    world.model.requests().iter().skip(1).flat_map(|it| it.tool_results()).collect()
}

fn write(name: &str, value: impl Into<Value>) -> (&'static str, Value) {
    ("gpio_write", json!({"name": name, "value": value.into()}))
}

fn read(name: &str) -> (&'static str, Value) {
    ("gpio_read", json!({"name": name}))
}

fn pulse(name: &str, ms: u32) -> (&'static str, Value) {
    ("gpio_pulse", json!({"name": name, "ms": ms}))
}

#[track_caller]
pub fn assert_say(results: &[String], expected: &[&str]) {
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(result.contains(expected), "{expected:?} is not in {result:?}, of {results:#?}");
    }
}

fn wait_for_fault(world: &World, text: &str) {
    world.wait_for_status(text, |status| status["faults"].to_string().contains(text));
}

fn wait_for_health(world: &World) {
    world.wait_for_status("no fault", |status| status["faults"] == json!([]));
}

#[test]
fn only_a_listed_group_switches_a_pin_and_an_owner_is_asked() {
    let board = Board::start();
    let mut world = wired(&board);
    world.configure("autonomy", "level = 'supervised'");
    add_pin(&mut world, "boiler", 6, "direction = 'output'");
    world.configure("hardware.pins.boiler", "groups = []");
    world.configure("hardware.pins.door", "groups = ['family', 'main']\npull = 'up'");
    world.start();

    let tools = ask(&world, OWNER, "hello").tools;
    let offered: Vec<_> =
        tools.iter().filter(|it| it.starts_with("gpio") || it.starts_with("sensor")).collect();
    assert_eq!(offered, ["sensor_read"]);
    let request = world.model.wait_for_request(1);
    assert!(request.mentions("gpio_read") && !request.mentions("gpio_write"));
    let tried =
        [write("boiler", 1), write("door", 1), write("heater", 2), pulse("heater", 60_001), read("door")];
    let expected = ["one of: heater", "one of: heater", "0 or 1", "1 to 60000", r#"{"value":1}"#];
    assert_say(&calls(&world, &tried), &expected);

    world.model.will([Reply::tool("gpio_write", write("heater", 1).1), Reply::text("On.")]);
    world.telegram.post(says(FAMILY, "@Rocky heat"));
    let token = world.wait_for_approval();
    assert_eq!(board.writes(HEATER), [false]);
    world.succeeds(&["approvals", "approve", &token]);
    world.settle();
    assert_eq!((board.writes(HEATER), board.writes(6)), (vec![false, true], vec![false]));
    let receipts: Vec<Value> =
        serde_json::from_str(&world.succeeds(&["receipts", "list", "--json"])).unwrap();
    assert_eq!(receipts.iter().filter(|it| it["tool"] == "gpio_write" && it["outcome"] == "ok").count(), 1);
}

#[test]
fn an_output_holds_until_a_stop_a_restart_its_removal_or_shutdown() {
    let board = Board::start();
    let mut world = wired(&board);
    add_pin(&mut world, "relay", 6, "direction = 'output'\nactive_low = true");
    add_pin(&mut world, "fan", 7, "direction = 'output'\nsafe = 1");
    world.start();
    let switch_on = |world: &World| {
        let results =
            calls(world, &[write("heater", "on"), write("relay", true), write("fan", 0), read("relay")]);
        assert_eq!(results, [1, 1, 0, 1].map(|it| json!({"value": it}).to_string()));
        assert_eq!([HEATER, 6, 7].map(|pin| board.level(pin)), [true, false, false]);
    };
    let wait_until_safe =
        || [(HEATER, false), (6, true), (7, true)].map(|it| board.wait_for_level(it.0, it.1));
    wait_until_safe();

    switch_on(&world);
    add_pin(&mut world, "lamp", 8, "direction = 'output'");
    board.wait_for_level(8, false);
    assert_say(&[world.succeeds(&["hardware", "check"])], &["held by the daemon"]);
    assert_eq!(board.writes(HEATER), [false, true]);
    world.succeeds(&["estop"]);
    wait_until_safe();
    world.succeeds(&["resume"]);

    switch_on(&world);
    world.kill();
    world.start();
    wait_until_safe();

    switch_on(&world);
    let mut config: toml::Table = world.read("config.toml").unwrap().parse().unwrap();
    config["hardware"]["pins"].as_table_mut().unwrap().remove("heater");
    world.write("config.toml", config.to_string());
    board.wait_for_level(HEATER, false);
    assert!(!board.level(6));
    assert!(world.stop().success());
    assert_eq!([6, 7].map(|pin| board.level(pin)), [true, true]);
}

#[test]
fn the_longest_on_time_and_a_pulse_end_by_themselves() {
    let board = Board::start();
    let mut world = wired(&board);
    add_pin(&mut world, "pump", 6, "direction = 'output'\nmax_on_seconds = 1");
    world.configure("hardware.pins.heater", "max_on_seconds = 3600");
    world.start();

    let heat = || write("heater", 1);
    let results = calls(&world, &[pulse("pump", 1001), pulse("pump", 1000), heat(), pulse("heater", 5)]);
    assert_say(&results, &["1 to 1000", r#"{"value":0}"#, "safe_in_seconds", "on already"]);
    assert_eq!(board.writes(6), [false, true, false]);

    calls(&world, &[write("pump", 1)]);
    board.wait_for_level(6, false);
    assert_eq!(board.writes(6), [false, true, false, true, false]);
    // The pump's second has passed since the heater went on.
    let again: Value = serde_json::from_str(&calls(&world, &[heat()])[0]).unwrap();
    assert!(again["safe_in_seconds"].as_u64().unwrap() < 3600, "{again}");
}

#[test]
fn a_board_that_is_absent_reset_or_replugged_comes_back_safe() {
    let board = Board::start();
    let mut world = wired(&board);
    board.unplug();
    assert_say(&[world.run(&["hardware", "check"]).stdout], &["plug the board in"]);
    world.start();
    wait_for_fault(&world, "hardware board bench");
    assert_say(&calls(&world, &[write("heater", 1), read("door")]), &["does not exist", "does not exist"]);
    assert_say(&[world.fails(&["hardware", "check"])], &["3 of 3"]);

    board.replug();
    wait_for_health(&world);
    calls(&world, &[write("heater", 1)]);
    board.reset();
    board.wait_for_level(HEATER, false);
    board.wait_for_watch(DOOR);
    assert_say(&world.telegram.wait_for_texts(OWNER, 1), &["heater"]);

    calls(&world, &[write("heater", 1)]);
    board.unplug();
    assert_say(&world.telegram.wait_for_texts(OWNER, 2)[1..], &["may still be on"]);
    board.replug();
    wait_for_health(&world);
    assert_eq!(board.writes(HEATER), [false, true, false, true, false]);

    world.stop();
    let found: Value = serde_json::from_str(&world.succeeds(&["hardware", "check", "--json"])).unwrap();
    assert_say(&[found[0]["detail"].to_string()], &["gpio"]);
    assert_eq!(board.writes(HEATER).len(), 6);
}

#[test]
fn noise_is_skipped_and_silence_or_a_late_answer_is_no_success() {
    let board = Board::start();
    let mut world = wired(&board);
    world.start();
    board.wait_for_watch(DOOR);
    board.noise(b"\xff\x00boot v1\r\n{\"id\":\n{\"event\":\"gpio\",\"pin\":3,\"value\":7}\n");
    board.noise(b"{\"x\xfe".repeat(5000));
    assert_eq!(calls(&world, &[read("door")]), [r#"{"value":0}"#]);
    assert_eq!(board.writes(HEATER), [false]);

    world.configure("hardware.boards.bench", "timeout_ms = 300\nprobe_seconds = 1");
    eventually("the new connection", || board.writes(HEATER).len() >= 3);
    board.set_replies_lost(true);
    assert_say(&calls(&world, &[write("heater", 1)]), &["answer"]);
    board.set_replies_lost(false);
    board.wait_for_level(HEATER, false);
    wait_for_health(&world);

    // Each answer now comes while a later request waits. Only the probe can notice.
    board.set_delay(Duration::from_millis(450));
    wait_for_fault(&world, "does not answer");
    board.set_delay(Duration::ZERO);
    wait_for_health(&world);
}

#[test]
fn debounced_changes_start_procedures_from_our_boards_and_zeroclaws() {
    for board in [Board::start(), Board::zeroclaw()] {
        let mut world = wired(&board);
        add_pin(&mut world, "lamp", 6, "direction = 'output'");
        add_pin(&mut world, "shaky", 4, "direction = 'input'\ndebounce_ms = 60000");
        for (name, signal, condition, output) in [
            ("ours", "door", "$.value == 1", "heater"),
            ("theirs", "pin_3", "< 1", "lamp"),
            ("never", "shaky", "> 0", "lamp"),
        ] {
            let manifest = format!(
                "[sop]\nname = '{name}'\ndescription = 'x'\ngroup = 'family'\nexecution_mode = 'deterministic'\n\
                 [[triggers]]\ntype = 'peripheral'\nboard = 'bench'\nsignal = '{signal}'\ncondition = '{condition}'"
            );
            let steps = format!("## Steps\n1. **Switch**\n   - call: gpio_write {}", write(output, 1).1);
            world.write(&format!("sops/{name}/SOP.toml"), manifest);
            world.write(&format!("sops/{name}/SOP.md"), steps);
            world.succeeds(&["sop", "approve", name]);
        }
        world.start();
        assert_eq!(calls(&world, &[read("door"), read("shaky")]), [r#"{"value":0}"#; 2]);

        board.drive(4, true);
        board.drive(DOOR, true);
        board.wait_for_level(HEATER, true);
        assert_eq!(board.writes(6), [false]);
        board.drive(DOOR, false);
        board.wait_for_level(6, true);
        let runs: Vec<Value> = serde_json::from_str(&world.succeeds(&["sop", "runs", "--json"])).unwrap();
        assert_eq!(runs.iter().filter(|it| it.to_string().contains("never")).count(), 0);
    }
}

#[test]
fn sensors_give_a_scaled_value_or_the_reason_for_none() {
    let w1 = |bytes: &str, crc: &str, value: i32| format!("{bytes} : crc=57 {crc}\n{bytes} t={value}\n");
    let bytes = "72 01 4b 46 7f ff 0e 10 57";
    let cases = [
        ("a/w1_slave", w1(bytes, "YES", -4100), "unit = '°C'", r#"{"value":-4.1,"unit":"°C"}"#),
        ("b/w1_slave", w1(bytes, "NO", 4100), "", "failed its CRC"),
        ("c/w1_slave", w1(bytes, "YES", 85000), "", "power-on value"),
        ("d/w1_slave", w1("00 00 00 00 00 00 00 00 00", "YES", 0), "", "only zeros"),
        ("e/temperature", "85000\n".into(), "", "power-on value"),
        ("hwmon/*/temp1_input", "85000\n".into(), "device = 'cpu'", r#"{"value":85}"#),
        ("iio/in_voltage0_raw", "100\n".into(), "scale = 0.001", r#"{"value":0.045}"#),
        ("typed", "\u{feff} 10\r\n\r\n".into(), "scale = 1.8\noffset = 32", r#"{"value":50}"#),
        ("comma", "1,5".into(), "", "one number"),
        ("nan", "NaN".into(), "", "one number"),
        ("big", "1".repeat(4097), "", "over 4096 bytes"),
    ];
    let mut world = stopped();
    for (n, (path, text, more, _)) in cases.iter().enumerate() {
        world.write(&format!("sys/{}", path.replace('*', "hwmon1")), text);
        let table = format!("path = {:?}\ngroups = ['family']\n{more}", world.home().join("sys").join(path));
        world.configure(&format!("hardware.sensors.s{n}"), &table);
    }
    world.write("sys/hwmon/hwmon1/name", "cpu\n");
    world.write("sys/hwmon/hwmon0/name", "disk\n");
    world.write("sys/hwmon/hwmon0/temp1_input", "1\n");
    world.write("sys/iio/in_voltage_scale", "0.5\n");
    world.write("sys/iio/in_voltage0_offset", "-10\n");
    world.start();
    wait_for_fault(&world, "hardware sensor s1");

    let reads: Vec<_> = (0..cases.len()).map(|n| ("sensor_read", json!({"name": format!("s{n}")}))).collect();
    assert_say(&calls(&world, &reads), &cases.map(|it| it.3));

    std::fs::remove_file(world.home().join("sys/a/w1_slave")).unwrap();
    assert_say(&calls(&world, &reads[..1]), &["does not exist"]);
    wait_for_fault(&world, "hardware sensor s0");
    world.configure("hardware", "sensors = {}");
    wait_for_health(&world);
}

#[test]
fn a_wrong_table_is_refused_by_its_key_and_a_missing_chip_is_a_fault() {
    let board = Board::start();
    for (table, toml, key) in [
        ("pins.heater", "groups = ['famly']", "pins.heater.groups"),
        ("pins.heater", "pin = -1", "pins.heater.pin"),
        ("pins.heater", "pin = 3", "pins.heater.pin"),
        ("pins.heater", "pull = 'up'", "pins.heater.pull"),
        ("pins.heater", "safe = 'low'\nactive_low = true", "pins.heater.safe"),
        ("pins.heater", "max_on_seconds = 0", "pins.heater.max_on_seconds"),
        ("pins.heater", "rest_seconds = 5", "pins.heater.rest_seconds"),
        ("pins.heater", "chip = 'x'", "pins.heater.chip"),
        ("pins.door", "board = 'other'", "pins.door.board"),
        ("pins.door", "safe = 0", "pins.door.safe"),
        ("boards.bench", "timeout_ms = 0", "boards.bench.timeout_ms"),
        ("sensors.cold", "path = 'temp'", "sensors.cold.path"),
        ("sensors.cold", "path = '/temp'\nscale = nan", "sensors.cold.scale"),
    ] {
        let mut world = wired(&board);
        world.configure(&format!("hardware.{table}"), toml);
        assert_say(&[world.fails(&["config", "check"])], &[&format!("hardware.{key}: ")]);
    }

    let mut world = stopped();
    world.configure("autonomy", "level = 'full'");
    world.configure(
        "hardware.pins.heater",
        "chip = 'absent'\npin = 17\ndirection = 'output'\ngroups = ['family']",
    );
    assert_say(&[world.succeeds(&["hardware", "list"])], &["output on line 17 of chip absent, safe at 0"]);
    world.start();
    wait_for_fault(&world, "hardware pin heater");
    assert_say(&calls(&world, &[write("heater", 1)]), &["GPIO"]);
}
