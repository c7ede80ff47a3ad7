//! From a sensor's message to the command of the procedure that it starts, both at the broker, while the group is busy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rockpool_testkit::{FAMILY, Reply, Settings, World, eventually, says};
use rusqlite::Connection;

use super::broker::{Broker, Client};
use super::procedure;
use super::zigbee::{self, Device};
use crate::binary;
use crate::report::percentile_ms;

/// For each QoS.
const EVENTS: usize = 300;
/// So many that none counts as a flood.
const SENSORS: u64 = 20;
const TARGET_MS: f64 = 20.0;

pub fn run() {
    let broker = Broker::start();
    let mut devices = Vec::from_iter((0..SENSORS).map(Device::thermometer).chain([Device::plug(0)]));
    let mut bridge = broker.client();
    zigbee::announce(&mut bridge, &devices);
    let mut plug = devices.pop().unwrap();
    let world = busy_hub(&broker);
    bridge.publish(&plug.topic(), &plug.reading(), 1);
    let (mut commands, mut relayed) = (broker.listener("zigbee2mqtt/+/set"), broker.listener("floor/set"));
    eventually("the first run", || {
        bridge.publish(&devices[0].topic(), &devices[0].reading(), 0);
        commands.receive_within(Duration::from_secs(5)).is_some()
    });
    bridge.publish(&plug.topic(), &plug.reading(), 0);

    let (is_over, relay) = (&AtomicBool::new(false), broker.listener("floor/event"));
    let telegram = &world.telegram;
    std::thread::scope(|scope| {
        let _over = Over(is_over);
        scope.spawn(move || floor(relay, is_over));
        scope.spawn(move || {
            while !is_over.load(Ordering::Relaxed) {
                telegram.post(says(FAMILY, "@Rocky how is it going?"));
                std::thread::sleep(Duration::from_millis(500));
            }
        });
        world.model.wait_for_request(1);
        for qos in [0, 1] {
            let (mut times, mut floors) = (Vec::new(), Vec::new());
            for event in 0..EVENTS {
                let sensor = &mut devices[event % SENSORS as usize];
                let (topic, reading) = (sensor.topic(), sensor.reading());
                times.push(timed(&mut bridge, (&topic, &reading, qos), &mut commands));
                // The run ends once the plug has confirmed its state.
                bridge.publish(&plug.topic(), &plug.reading(), qos);
                floors.push(timed(&mut bridge, ("floor/event", &reading, qos), &mut relayed));
            }
            let name = format!("Event to first host step, QoS {qos}");
            let [time, floor] = [&times, &floors].map(|it| percentile_ms(it, 50));
            println!("| {name}, median | {time:.1} ms | {floor:.1} ms | | |");
            let [time, floor] = [&times, &floors].map(|it| percentile_ms(it, 99));
            println!(
                "| {name}, p99 | {time:.1} ms | {floor:.1} ms | {TARGET_MS} ms | {:.2} |",
                time / TARGET_MS
            );
        }
    });
    assert!(world.model.requests().len() > 10, "the group was not busy");
}

fn timed(bridge: &mut Client, (topic, payload, qos): (&str, &str, u8), answers: &mut Client) -> Duration {
    // Some come right behind the last run, and at any moment of a turn.
    std::thread::sleep(Duration::from_millis(fastrand::u64(5..60)));
    let began = Instant::now();
    bridge.publish(topic, payload, qos);
    answers.receive();
    began.elapsed()
}

/// Each turn of its family runs a command for a second.
fn busy_hub(broker: &Broker) -> World {
    let mut world = World::new(binary(), Settings::default());
    world.configure("mqtt", &broker.url());
    world.configure("mqtt.zigbee2mqtt", zigbee::FOR_FAMILY);
    world.model.answers(|request| match request.tool_results().is_empty() {
        true => Reply::shell("sleep 1"),
        false => Reply::text("OK"),
    });
    world.start();
    eventually("the devices", || world.run(&["device", "list"]).stdout.contains("plug 0"));
    let trigger = "type = 'device'\nname = 'room*'\ncondition = '$.temperature < 90'";
    procedure(&world, "heat", trigger, r#"device_set {"name": "plug 0", "state": "on"}"#);
    world
}

/// The least that a hub does which records an effect before it happens: one synced commit, and the command.
fn floor(mut client: Client, is_over: &AtomicBool) {
    let folder = tempfile::tempdir().unwrap();
    let log = Connection::open(folder.path().join("floor.db")).unwrap();
    log.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE runs (cause)")
        .unwrap();
    while !is_over.load(Ordering::Relaxed) {
        if let Some(event) = client.receive_within(Duration::from_secs(1)) {
            log.execute("INSERT INTO runs VALUES (?)", [event]).unwrap();
            client.publish("floor/set", r#"{"state":"ON"}"#, 0);
        }
    }
}

/// Ends the other threads, also after a panic.
struct Over<'a>(&'a AtomicBool);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
