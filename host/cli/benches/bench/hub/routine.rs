//! What a procedure that runs each minute writes in a day, once retention has set in, and what it leaves on the disk.

use std::time::Duration;

use rockpool_testkit::eventually;
use rusqlite::Connection;

use super::broker::Broker;
use super::card::{DAY_SECONDS, Hub, megabytes_a_day, write_back, written};
use super::procedure;

const RUNS_A_DAY: u64 = DAY_SECONDS / 60;
const READING: &str = r#"{"temperature":19.4,"humidity":48.2,"battery":97,"linkquality":120}"#;

pub fn run() {
    // Receipts and turns begin to be pruned after a week.
    let days = std::env::var("ROCKPOOL_BENCH_DAYS").map_or(9, |it| it.parse().unwrap());
    let broker = Broker::start();
    let (mut sensor, mut heater) = (broker.client(), broker.listener("heater/set"));
    let mut hub = Hub::new(&broker, "[mqtt.publish]\nfamily = ['heater/set']");
    let call = r#"mqtt_publish {"topic": "heater/set", "payload": "ON"}"#;
    procedure(&hub.install, "heat", "type = 'mqtt'\ntopic = 'hall'\ncondition = '$.temperature < 20'", call);
    hub.install.start();
    eventually("the first run", || {
        sensor.publish("hall", READING, 0);
        heater.receive_within(Duration::from_secs(2)).is_some()
    });
    let mut day = |hub: &mut Hub, is_measured: bool| {
        for _ in 0..RUNS_A_DAY {
            hub.pass(60);
            // The timers that fell due go first, as they would have.
            sensor.publish("hall", r#"{"temperature":21}"#, 0);
            sensor.flush();
            hub.rest();
            sensor.publish("hall", READING, 0);
            heater.receive();
            // Else the clock could pass before the daemon has the broker's acknowledgement.
            sensor.flush();
            hub.rest();
            if is_measured {
                write_back(&hub.database());
            }
        }
    };
    let mut sizes = Vec::new();
    for _ in 1..days {
        day(&mut hub, false);
        sizes.push(hub.kept_bytes());
    }
    let bytes = hub.written_during(|hub| day(hub, true));
    sizes.push(hub.kept_bytes());
    hub.install.succeeds(&["receipts", "verify"]);
    let failures = hub.install.log().matches("failed").count();

    let [bytes, floor] = [bytes, floor()].map(|it| megabytes_a_day(it, DAY_SECONDS));
    println!("| A run each minute, written on day {days} | {bytes:.0} MB | {floor:.0} MB | | |");
    let sizes = Vec::from_iter(sizes.iter().map(|it| format!("{:.1}", *it as f64 / 1e6)));
    println!("| Its database after each day | {} MB | | | |", sizes.join(", "));
    // Only the skipping of time can cause those, and their notices would add to the figures.
    assert!(failures < 10, "{failures} runs failed");
}

/// For each run, one row that is synced before the effect, and its outcome after.
fn floor() -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("floor.db");
    let (log, before) = (Connection::open(&path).unwrap(), written("self"));
    log.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE runs (cause, outcome)",
    )
    .unwrap();
    for run in 1..=RUNS_A_DAY as i64 {
        log.execute("INSERT INTO runs VALUES (?, NULL)", [READING]).unwrap();
        write_back(&path);
        log.execute("UPDATE runs SET outcome = 'ok' WHERE rowid = ?", [run]).unwrap();
        write_back(&path);
    }
    drop(log);
    written("self") - before
}
