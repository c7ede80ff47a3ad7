//! Events wait their turn, and none is passed over in silence.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::Uri;
use rockpool_testkit::{FAMILY, Server, World, eventually};
use serde_json::{Value, json};

use super::*;
use crate::gateway::call;
use crate::mqtt::broker::Broker;
use crate::{running, stopped};

const HOOK: &str = "type = 'webhook'\npath = '/sop/event'";
const CHECKPOINT: &str = "kind: checkpoint";

/// Returns the header that [`post`] needs too.
fn with_gateway() -> (World, String) {
    let mut world = stopped();
    world.configure("gateway", "bind = '127.0.0.1:0'\nrequests_per_minute = 10000");
    let token = world.succeeds(&["token", "create", "sensor", "--scope", "sop"]);
    world.start();
    (world, format!("Authorization: Bearer {}", token.trim_end()))
}

fn post(world: &World, token: &str, payload: Value) -> u16 {
    call(world, "POST /sop/event", &[token], &payload.to_string()).0
}

#[test]
fn a_burst_runs_in_order_across_a_kill() {
    let (mut world, token) = with_gateway();
    procedure(&world, "heat", "", HOOK, &[&format!("{CHECKPOINT}\n   - if: $ == 17"), ECHO]);
    assert_eq!([17, 20, 22, 24].map(|it| post(&world, &token, json!(it))), [202; 4]);
    let approval = world.wait_for_approval();
    assert_eq!(states(&world, "heat"), ["waiting", "queued", "queued", "queued"]);
    world.settle();
    world.kill();
    world.start();
    world.succeeds(&["approvals", "approve", &approval]);
    wait_for_runs_to_end(&world);
    let heard: Vec<_> =
        world.telegram.texts(FAMILY).into_iter().filter(|it| it.starts_with("Heard")).collect();
    assert_eq!(heard, ["Heard 17", "Heard 20", "Heard 22", "Heard 24"]);
}

#[test]
fn two_procedures_that_switch_one_thing_keep_the_order_of_their_events() {
    let (world, token) = with_gateway();
    let switch = |state| format!(r#"call: file_write {{"path": "heater", "content": "{state}"}}"#);
    let slow = r#"call: shell {"command": "sleep 0.3"}"#;
    procedure(&world, "on", "", &format!("{HOOK}\ncondition = '< 18'"), &[slow, &switch("on")]);
    procedure(&world, "off", "", &format!("{HOOK}\ncondition = '> 21'"), &[&switch("off")]);
    for reading in [17, 22, 16, 24] {
        post(&world, &token, json!(reading));
    }
    wait_for_runs_to_end(&world);
    assert_eq!(world.read("groups/family/heater").unwrap(), "off");
    assert_eq!([states(&world, "on"), states(&world, "off")], [["done"; 2]; 2]);
}

#[test]
fn a_cooldown_or_a_question_for_one_room_hides_no_other() {
    let (world, token) = with_gateway();
    let say = r#"call: send_message {"text": "Water: {{$.room}}"}"#;
    procedure(&world, "leak", "cooldown_secs = 600", HOOK, &[say, CHECKPOINT]);
    // More rooms than may ask an owner at once.
    let rooms = ["a", "b", "c", "d", "e", "f", "g"];
    assert_eq!(rooms.map(|room| post(&world, &token, json!({"room": room}))), [202; 7]);
    assert_eq!(post(&world, &token, json!({"room": "a"})), 200);
    world.telegram.wait_for_text(FAMILY, "Water: g");
    for _ in rooms {
        world.succeeds(&["approvals", "approve", &world.wait_for_approval()]);
    }
    wait_for_runs_to_end(&world);
    assert_eq!(states(&world, "leak"), [&["done"; 7][..], &["skipped"]].concat());
}

#[test]
fn only_the_admission_policy_skips_or_holds_events() {
    let (world, token) = with_gateway();
    for policy in ["parallel", "hold", "coalesce", "drop"] {
        let ask_first = format!("{CHECKPOINT}\n   - if: $.n == 1");
        procedure(&world, policy, &format!("admission_policy = '{policy}'"), HOOK, &[&ask_first]);
    }
    post(&world, &token, json!({"room": "a", "n": 1}));
    world.wait_for_status("four questions", |it| it["procedures"]["waiting"] == 4);
    for (room, n) in [("a", 2), ("a", 3), ("b", 4)] {
        post(&world, &token, json!({"room": room, "n": n}));
    }
    for (policy, expected) in [
        ("parallel", &["waiting", "queued", "queued", "done"][..]),
        ("coalesce", &["waiting", "skipped", "queued", "done"]),
        ("hold", &["waiting", "queued", "queued", "queued"]),
        ("drop", &["waiting", "skipped"]),
    ] {
        eventually(policy, || states(&world, policy) == expected);
    }
    std::fs::remove_dir_all(world.home().join("sops/hold")).unwrap();
    eventually("its queue to go with it", || states(&world, "hold")[1..] == ["cancelled"; 3]);
    assert!(told(&world, "did not run").is_empty());
}

#[test]
fn a_full_queue_drops_the_oldest_of_the_busiest_source_and_the_owner_is_told() {
    let (world, token) = with_gateway();
    let say = r#"call: send_message {"text": "{{$.room}} {{$.n}}"}"#;
    let steps = [format!("{GATE}\n   - if: $.n == 0"), format!("{say}\n   - if: $.n < 6 or $.n == 1003")];
    procedure(&world, "log", "", HOOK, &[&steps[0], &steps[1]]);
    post(&world, &token, json!({"room": "hall", "n": 0}));
    wait_at_gate(&world);
    post(&world, &token, json!({"room": "cellar", "n": 1}));
    for n in 2..=1003 {
        assert_eq!(post(&world, &token, json!({"room": "hall", "n": n})), 202);
    }
    assert!(wait_until_told(&world, "queue of 1000 events was full").contains(r#""n":2"#));
    open_gate(&world);
    wait_for_runs_to_end(&world);
    assert_eq!(world.telegram.texts(FAMILY), ["hall 0", "cellar 1", "hall 5", "hall 1003"]);
    assert_eq!(told(&world, "was full").len(), 1);

    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    database.execute("UPDATE sop_notices SET told_at = told_at - 3600001", ()).unwrap();
    assert!(wait_until_told(&world, "since you were told: 2.").contains(r#""n":4"#));
}

#[test]
fn the_owner_hears_which_event_failed_or_could_not_run() {
    let (world, token) = with_gateway();
    let fail = r#"call: shell {"command": "false"}"#;
    procedure(&world, "leak", "", &format!("{HOOK}\ncondition = '$.wet == true'"), &[fail]);
    for room in ["cellar", "cellar", "attic"] {
        post(&world, &token, json!({"room": room, "wet": true}));
        post(&world, &token, json!({"room": room, "damp": true}));
    }
    wait_for_runs_to_end(&world);
    world.succeeds(&["estop"]);
    post(&world, &token, json!({"room": "hall", "wet": true}));
    assert!(wait_until_told(&world, "hall").contains("emergency stop"));
    assert_eq!(["cellar", "attic", "no value at $.wet"].map(|it| told(&world, it).len()), [1; 3]);
}

#[test]
fn a_cron_occurrence_waits_for_a_slow_run_and_the_owner_hears_of_those_passed_over() {
    let mut world = running();
    procedure(&world, "slow", "", "type = 'cron'\nexpression = '* * * * * *'", &[GATE]);
    assert!(wait_until_told(&world, "a newer one took its place").contains("slow"));
    assert_eq!(states(&world, "slow").iter().filter(|it| *it == "queued").count(), 1);
    world.stop();
    std::thread::sleep(std::time::Duration::from_secs(2));
    world.start();
    assert!(wait_until_told(&world, "missed").contains("slow"));
}

#[test]
fn a_value_stays_within_its_part_of_an_address_or_a_path() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let site = Server::start(
        0,
        Router::new().fallback(async move |uri: Uri| log.lock().unwrap().push(uri.to_string())),
    );
    let mut world = stopped();
    world.configure("groups.family", &format!("private_hosts = ['{}']", site.address));
    let get = r#"call: http_request {"url": "http://{{$.host}}/rooms/{{$.room}}?q={{$.room}}&on=0"}"#;
    procedure(&world, "get", "", "type = 'manual'", &[get]);
    procedure(
        &world,
        "note",
        "",
        "type = 'manual'",
        &[r#"call: file_write {"path": "rooms/{{$.room}}", "content": "x"}"#],
    );
    let run = |name, room: &str| {
        let payload = json!({"host": site.address, "room": room}).to_string();
        world.run(&["sop", "run", name, "--payload", &payload]).status.success()
    };
    assert_eq!(["../a b&on=1#é", "..", ""].map(|room| run("get", room)), [true, false, false]);
    let room = "..%2Fa%20b%26on%3D1%23%C3%A9";
    assert_eq!(*seen.lock().unwrap(), [format!("/rooms/{room}?q={room}&on=0")]);
    assert_eq!(["back room", "../list"].map(|room| run("note", room)), [true, false]);
    assert_eq!(
        ["rooms/back room", "list"].map(|it| world.read(&format!("groups/family/{it}"))),
        [Some("x".into()), None]
    );
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_brokers_backlog_runs_in_order_and_once_though_the_daemon_dies_before_it_acknowledges() {
    let (broker, mut world) = (Broker::start(), stopped());
    world.configure("mqtt", &broker.config());
    procedure(&world, "heat", "", "type = 'mqtt'\ntopic = 'home/+'", &[ECHO]);
    world.env.insert("ROCKPOOL_CRASH_AT".into(), "nowhere".into());
    world.start();
    broker.wait_for(SUBSCRIBED, 1);
    broker.publish("home/hall", "16");
    world.telegram.wait_for_texts(FAMILY, 1);
    wait_for_runs_to_end(&world);
    world.stop();
    let log = world.log();
    let stored =
        log.lines().find(|it| it.contains("triggers/hearing.rs") && it.ends_with("after commit")).unwrap();
    world.env.insert("ROCKPOOL_CRASH_AT".into(), stored.replace("crash point", "1"));

    for reading in ["17", "17", "20", "22", "24"] {
        broker.publish("home/hall", reading);
    }
    world.try_start();
    eventually("the crash", || world.exited().is_some());
    world.env.remove("ROCKPOOL_CRASH_AT");
    world.start();
    broker.wait_for("Received PUBACK from rockpool", 6);
    wait_for_runs_to_end(&world);
    assert_eq!(world.telegram.texts(FAMILY), [16, 17, 17, 20, 22, 24].map(|it| format!("Heard {it}")));
}
