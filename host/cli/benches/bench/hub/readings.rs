//! What 200 devices that report every 10 s write in a day: an hour of them, and that hour's thinning a week later.

use rockpool_testkit::eventually;
use rusqlite::Connection;

use super::broker::{Broker, Client};
use super::card::{DAY_SECONDS, Hub, WRITE_BACK_SECONDS, megabytes_a_day, write_back};
use super::procedure;
use super::zigbee::{self, Device};

const EVERY_SECONDS: u64 = 10;
/// The history is written by the quarter of an hour, and the first holds what is written only once.
const QUARTER: u64 = 900;
const MEASURED: u64 = 4 * QUARTER;
const TARGET_MB: f64 = 100.0;

struct House {
    bridge: Client,
    devices: Vec<Device>,
}

pub fn run() {
    let broker = Broker::start();
    let devices = (0..100).flat_map(|it| [Device::plug(it), Device::thermometer(it)]).collect();
    let mut house = House { bridge: broker.client(), devices };
    zigbee::announce(&mut house.bridge, &house.devices);
    let mut hub = Hub::new(&broker, &format!("[mqtt.zigbee2mqtt]\n{}", zigbee::FOR_FAMILY));
    hub.install.start();
    eventually("the devices", || hub.install.run(&["device", "list"]).stdout.contains("room 99"));
    // Each plug's reading is weighed, and starts nothing.
    let trigger = "type = 'device'\nname = 'plug*'\ncondition = '$.power > 3000'\nfor = '1m'";
    procedure(&hub.install, "overload", trigger, r#"device_set {"name": "plug 0", "state": "off"}"#);
    house.report(&mut hub, QUARTER + QUARTER / 2);

    let before = hub.kept_bytes();
    let live = hub.written_during(|hub| house.report(hub, MEASURED));
    let kept = hub.kept_bytes() - before;
    let last = house.devices.last().unwrap().state["pressure"].to_string();
    assert!(hub.install.succeeds(&["device", "list", "--json"]).contains(&last), "the daemon fell behind");

    // All batches so far grow old at once, and the next one has them thinned.
    hub.pass(9 * DAY_SECONDS);
    let aged = hub.written_during(|hub| {
        house.report(hub, EVERY_SECONDS);
        let sql = "SELECT count(*) FROM device_batches WHERE merged";
        let is_thinned = || Connection::open(hub.database())?.query_row(sql, (), |row| row.get(0));
        eventually("the thinning", || is_thinned().unwrap());
    });
    let [live, kept, aged] = [live, kept, aged].map(|it| megabytes_a_day(it, MEASURED));
    let name = "200 devices at 10 s, written a day";
    println!(
        "| {name}, in the first week | {live:.1} MB | {kept:.1} MB are kept | {TARGET_MB} MB | {:.2} |",
        live / TARGET_MB
    );
    println!(
        "| {name}, later, at most | {:.1} MB | | {TARGET_MB} MB | {:.2} |",
        live + aged,
        (live + aged) / TARGET_MB
    );
}

impl House {
    fn report(&mut self, hub: &mut Hub, seconds: u64) {
        for round in 1..=seconds / EVERY_SECONDS {
            hub.pass(EVERY_SECONDS);
            for device in &mut self.devices {
                self.bridge.publish(&device.topic(), &device.reading(), 0);
            }
            self.bridge.flush();
            hub.rest();
            if (round * EVERY_SECONDS).is_multiple_of(WRITE_BACK_SECONDS) {
                write_back(&hub.database());
            }
        }
    }
}
