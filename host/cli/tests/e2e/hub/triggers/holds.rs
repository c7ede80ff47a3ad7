//! Triggers that fire once, and those that go by the sun.

use jiff::Timestamp;
use rockpool_testkit::{FAMILY, OWNER, eventually};
use serde_json::json;

use super::{Hub, NEEDS_NOTHING, approved, runs, say, sensor, set, told, write};
use crate::soak::clock::Clock;
use crate::stopped;

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_door_a_washer_and_a_leak_are_each_told_once_across_kills() {
    let mut hub = Hub::new(&["front", "back", "washer", "cellar-leak"]);
    hub.world.configure("mqtt.devices.secret-leak", "topic = 'home/secret-leak'\ngroups = ['main']");
    let door = "type = 'device'\nname = ['Front', 'back']\ncondition = '$.open == true'\nfor = '2s'";
    approved(&hub.world, "door", door, &[&say("{{trigger.device}} is open on {{trigger.topic}}")]);
    let washer = "type = 'device'\nname = 'washer'\nafter = '$.w > 10'\ncondition = '$.w < 3'";
    approved(&hub.world, "washer", washer, &[&say("washed")]);
    let leak = "type = 'device'\nname = '*-leak'\ncondition = '$.wet == true'\nedge = true";
    approved(&hub.world, "leak", leak, &[&say("{{trigger.device}} is wet")]);
    write(&hub.world, "typo", "type = 'device'\nname = 'frnt'", &[&say("never")]);
    // It was wet before anybody listened.
    hub.broker.publish("home/cellar-leak -r", r#"{"wet": true}"#);
    hub.start();
    hub.world.wait_for_status("the typo", |it| it["faults"].to_string().contains("no device \\\"frnt"));
    hub.world.telegram.wait_for_text(FAMILY, "cellar-leak is wet");

    hub.send("secret-leak", json!({"wet": true}));
    for payload in [json!({"battery": 9}), json!({"battery": 8}), json!({"wet": true})] {
        hub.send("cellar-leak", payload);
    }
    for watts in [0, 900] {
        hub.send("washer", json!({"w": watts}));
    }
    hub.world.telegram.wait_for_text(OWNER, "no value at $.wet");
    hub.world.settle();
    for door in ["front", "back"] {
        hub.send(door, json!({"open": true}));
    }
    hub.world.kill();
    // With QoS 0, the broker keeps nothing but the retained state.
    hub.broker.publish("home/back -r -q 0", r#"{"open": false}"#);
    hub.start();
    hub.world.telegram.wait_for_text(FAMILY, "front is open on home/front");
    for watts in [0, 1] {
        hub.send("washer", json!({"w": watts}));
    }
    hub.world.telegram.wait_for_text(FAMILY, "washed");
    hub.world.settle();

    hub.world.kill();
    hub.start();
    hub.send("front", json!({"open": true}));
    for watts in [0, 5, 0] {
        hub.send("washer", json!({"w": watts}));
    }
    for wet in [true, false, true] {
        hub.send("cellar-leak", json!({"wet": wet}));
    }
    let all = ["cellar-leak is wet", "front is open on home/front", "washed", "cellar-leak is wet"];
    assert_eq!(hub.world.telegram.wait_for_texts(FAMILY, 4), all);
    assert_eq!(["door", "washer"].map(|it| runs(&hub.world, it).len()), [1, 1]);
    assert_eq!(runs(&hub.world, "leak").iter().filter(|it| it["state"] == "skipped").count(), 1);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_flood_is_named_and_its_last_reading_still_counts() {
    let mut hub = Hub::new(&["meter", "bell"]);
    let last = format!("if: $.n == 599\n   - {}", say("last"));
    approved(&hub.world, "count", "type = 'device'\nname = 'meter'", &[&last]);
    approved(&hub.world, "ring", "type = 'device'\nname = 'bell'", &[&say("ring")]);
    approved(
        &hub.world,
        "rooms",
        "type = 'mqtt'\ntopic = 'all'\ncondition = '$.room >= 0'\nfor = '1h'",
        &[&say("no")],
    );
    hub.start();
    let flood = |topic: &str, key: &str, numbers: std::ops::Range<u32>| {
        let lines: String = numbers.map(|n| format!("{}\n", json!({key: n}))).collect();
        std::fs::write(hub.broker.file("flood"), lines).unwrap();
        let mut flood = hub.broker.client().command("mosquitto_pub");
        flood.args(["-l", "-t", topic]).stdin(std::fs::File::open(hub.broker.file("flood")).unwrap());
        assert!(flood.status().unwrap().success());
    };
    flood("home/meter", "n", 0..600);
    hub.send("bell", json!({}));
    hub.world.telegram.wait_for_text(FAMILY, "ring");
    hub.world.telegram.wait_for_text(FAMILY, "last");
    assert_eq!(told(&hub.world, "flooded by device meter"), 1);
    let written = runs(&hub.world, "count").last().unwrap()["id"].as_u64().unwrap();
    assert!(written < 300, "{written}");

    // In parts, as the broker queues only 1000.
    for count in [700u32, 1400, 2001] {
        flood("all", "room", count.saturating_sub(701)..count);
        hub.send("bell", json!({}));
    }
    hub.world.telegram.wait_for_text(OWNER, "it follows 2000 sources already");
}

#[test]
fn a_condition_on_another_device_is_judged_again_when_that_changes() {
    let mut world = stopped();
    sensor(&mut world, "window", "1", 3600);
    sensor(&mut world, "outside", "20", 1);
    world.start();
    eventually("the window's state", || world.succeeds(&["device", "list"]).contains("20"));
    // The window reports no more, and is open already.
    let trigger =
        "type = 'device'\nname = 'window'\ncondition = '$.value == 1 and devices.outside.value < 5'";
    approved(&world, "window", &format!("{trigger}\nedge = true"), &[&say("Shut the window")]);
    approved(
        &world,
        "open",
        "type = 'device'\nname = 'window'\ncondition = '> 0'\nedge = true",
        &[&say("open")],
    );
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 1), ["open"]);
    set(&world, "outside", "3");
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["open", "Shut the window"]);
}

#[test]
fn an_edge_in_a_cooldown_fires_once_that_is_over_though_the_daemon_is_killed() {
    let mut world = stopped();
    sensor(&mut world, "leak", "1", 3600);
    write(&world, "leak", "", &[&say("wet")]);
    let manifest = "[sop]\ngroup = 'family'\nexecution_mode = 'auto'\ncooldown_secs = 5\n\
                    [[triggers]]\ntype = 'device'\nname = 'leak'\ncondition = '> 0'\nedge = true";
    world.write("sops/leak/SOP.toml", manifest);
    world.start();
    world.telegram.wait_for_text(FAMILY, "wet");
    world.settle();
    // The file is read only at each start.
    for value in ["0", "2"] {
        world.kill();
        set(&world, "leak", value);
        world.start();
        let state = || world.succeeds(&["device", "list", "--json"]).replace(' ', "");
        eventually("the reading", || state().contains(&format!("\"value\":{value}")));
    }
    world.kill();
    world.start();
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["wet", "wet"]);
    assert_eq!(runs(&world, "leak").len(), 2);
}

#[test]
#[ignore = "needs libfaketime"]
fn the_clock_jumps_past_a_sunset_and_a_sunrise_and_ends_no_hold() {
    let mut world = stopped();
    let clock = Clock::of(&mut world);
    let go_to =
        |time: &str| clock.set(time.parse::<Timestamp>().unwrap().as_second() - Timestamp::now().as_second());
    go_to("2027-03-27T12:00Z");
    sensor(&mut world, "door", "1", 1);
    approved(
        &world,
        "door",
        "type = 'device'\nname = 'door'\ncondition = '> 0'\nfor = '10m'",
        &[&say("open")],
    );
    approved(
        &world,
        "seen",
        "type = 'device'\nname = 'door'\ncondition = '> 0'\nedge = true",
        &[&say("seen")],
    );
    write(&world, "on", "type = 'sun'\nevent = 'Sunset'\noffset = '-15m'", &[NEEDS_NOTHING]);
    write(&world, "off", "type = 'sun'\nevent = 'sunrise'", &[NEEDS_NOTHING]);
    let checked = world.run(&["sop", "check"]);
    assert!((checked.stdout + &checked.stderr).contains("latitude"));
    world.configure("assistant", "timezone = 'Europe/Berlin'\nlatitude = 52.52\nlongitude = 13.405");
    for name in ["on", "off"] {
        world.succeeds(&["sop", "approve", name]);
    }
    world.start();
    world.telegram.wait_for_text(FAMILY, "seen");

    // Summer time begins that night.
    go_to("2027-03-28T09:00Z");
    eventually("the sunrise", || !runs(&world, "off").is_empty());
    let (on, off) = (runs(&world, "on").remove(0), runs(&world, "off").remove(0));
    assert!(on["id"].as_u64() < off["id"].as_u64());
    let due = [&on, &off].map(|it| it["payload"]["due"].as_str().unwrap());
    assert!(due[0].starts_with("2027-03-27T18:1") && due[1].starts_with("2027-03-28T06:5"), "{due:?}");
    // The door's next reading comes after the jump.
    set(&world, "door", "2");
    approved(
        &world,
        "later",
        "type = 'device'\nname = 'door'\ncondition = '> 1'\nfor = '1s'",
        &[&say("later")],
    );
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 2), ["seen", "later"]);
    assert!(runs(&world, "door").is_empty());
    world.stop();
}

#[test]
fn a_trigger_that_is_written_wrongly_or_past_a_limit_is_refused_with_its_line() {
    let world = stopped();
    let door = "type = 'device'\nname = 'door'";
    let names = json!((0..=200).map(|it| it.to_string()).collect::<Vec<_>>());
    for (trigger, fix) in [
        (format!("{door}\nfor = '10m'"), "line 7: `for`, `edge` and `after` need a `condition`"),
        (format!("{door}\ncondition = '> 0'\nfor = 600"), "line 8: \"600\" is not a length of time"),
        (format!("{door}\nmax_age = '367d'"), "the most is 366 days"),
        (format!("type = 'device'\nname = {names}"), "200 names"),
        ("type = 'sun'\nevent = 'sunset'\noffset = '-13h'".into(), "up to 12 hours"),
        (
            "type = 'sun'\nevent = 'sunset'\nedge = true".into(),
            "line 7: a sun trigger has no use for this key",
        ),
    ] {
        write(&world, "odd", &trigger, &[NEEDS_NOTHING]);
        let error = world.fails(&["sop", "check", "odd"]);
        assert!(error.contains(fix), "{error}");
    }
}
