//! Weeks of history, which no test of the daemon can wait for.

use serde_json::{Value, json};

use super::*;
use crate::devices::past::MAX_READ;
use crate::devices::{Described, Devices, Origin};

const DAY: i64 = 24 * HOUR;

fn store() -> Store {
    Store::open(":memory:".as_ref(), &[include_str!("../schema.sql")]).unwrap()
}

fn states(store: &Store, device: &str, since: i64) -> Vec<Value> {
    store
        .read(|tx| read(tx, device, since, now()))
        .unwrap()
        .iter()
        .flat_map(|it| unpack(it))
        .map(|it| it.state())
        .collect()
}

#[tokio::test]
async fn old_weeks_are_thinned_and_keep_each_peak_and_each_change_of_a_door() {
    let (store, began) = (store(), now() - 20 * DAY);
    for hour in 0..20 * 24 {
        let (mut batch, at) = (Batch::default(), |minute: i64| began + hour * HOUR + minute * 60_000);
        let power = |minute| if (hour, minute) == (30, 17) { 3000 } else { 100 + minute % 9 };
        let plug = Vec::from_iter((0..60).map(|it| Sample::new(at(it), &json!({"power": power(it)}))));
        let door = Vec::from_iter((0..40).map(|it| Sample::new(at(it), &json!({"contact": it % 2 == 0}))));
        batch.add("mqtt/plug".into(), &plug).unwrap();
        batch.add("mqtt/door".into(), &door).unwrap();
        store.write(|tx| batch.insert(tx, None)).unwrap();
    }
    tidy(&store).await.unwrap();
    assert_eq!(states(&store, "mqtt/door", 0).len(), 20 * 24 * 40);
    let (all, week) = (states(&store, "mqtt/plug", 0), states(&store, "mqtt/plug", now() - 7 * DAY));
    assert!(all.contains(&json!({"power": 3000})));
    assert!(week.len() >= 7 * 24 * 60 && all.len() < 10 * 24 * 60, "{} of {}", week.len(), all.len());
}

#[tokio::test]
async fn the_oldest_batches_go_by_size_and_by_age() {
    let store = store();
    let add = |age: i64, bytes: i64| {
        let mut batch = Batch::default();
        batch.add("mqtt/room".into(), &[Sample::new(now() - age * DAY, &json!(age))]).unwrap();
        let sql = "UPDATE device_batches SET bytes = ?, merged = 1 WHERE NOT merged";
        store.write(|tx| batch.insert(tx, None).and_then(|()| tx.run(sql, [bytes]))).unwrap();
    };
    [401, 399, 30].into_iter().for_each(|age| add(age, MAX_BYTES / 4));
    tidy(&store).await.unwrap();
    assert_eq!(states(&store, "mqtt/room", 0), [399, 30]);
    add(20, MAX_BYTES * 3 / 4);
    tidy(&store).await.unwrap();
    assert_eq!(states(&store, "mqtt/room", 0), [30, 20]);
    assert_eq!(states(&store, "mqtt/room", now() - DAY), [20]);
}

#[tokio::test]
async fn too_many_readings_are_thinned_as_they_are_read_and_in_the_database_though_they_are_young() {
    let (store, devices, mut batch) = (store(), Devices::default(), Batch::default());
    devices.declare(Origin::Mqtt, vec![Described::new("plug", Origin::Mqtt)]);
    let sample =
        |n: i64| Sample::new(now() - DAY + n * 1000, &json!(if n == 777 { 3000 } else { 10 + n % 9 }));
    batch.add("mqtt/plug".into(), &Vec::from_iter((0..=MAX_READ as i64).map(sample))).unwrap();
    let sql = "UPDATE device_batches SET bytes = ?";
    store.write(|tx| batch.insert(tx, None).and_then(|()| tx.run(sql, [MAX_FINE_BYTES + 1]))).unwrap();
    let read = devices.history(&store, "plug", jiff::Timestamp::UNIX_EPOCH, jiff::Timestamp::now()).unwrap();
    assert!(read.len() < MAX_READ / 2 && read.iter().any(|it| it.1 == 3000));
    tidy(&store).await.unwrap();
    let kept = states(&store, "mqtt/plug", 0);
    assert!(kept.len() < 100 && kept.contains(&json!(3000)));
}
