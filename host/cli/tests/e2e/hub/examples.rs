//! The shipped examples as they are, on a real broker with Zigbee2MQTT's payloads. Each daemon is killed midway.

use std::path::Path;

use jiff::Timestamp;
use rockpool_testkit::{FAMILY, World, eventually, says};
use serde_json::{Value, json};

use crate::mqtt::broker::Broker;
use crate::mqtt::zigbee::{Kind, Zigbee};
use crate::soak::clock::Clock;
use crate::stopped;

const SUBSCRIBED: &str = "Sending SUBACK to rockpool";
const MINUTE: i64 = 60;
const HOUR: i64 = 3600;

struct House {
    world: World,
    zigbee: Zigbee,
    broker: Broker,
    clock: Clock,
    ahead: i64,
}

impl House {
    /// It is noon in UTC on a Monday, and the devices are known.
    fn with(devices: &[(&str, Kind)]) -> Self {
        let (broker, mut world) = (Broker::start(), stopped());
        let zigbee = Zigbee::start(&broker, devices);
        world.configure("assistant", "latitude = 51.48\nlongitude = 0.0");
        world.configure("mqtt", &broker.config());
        world.configure("mqtt.zigbee2mqtt", Zigbee::FOR_FAMILY);
        let clock = Clock::of(&mut world);
        let mut house = Self { world, zigbee, broker, clock, ahead: 0 };
        house.set_time("2035-06-18T12:00:00Z");
        house.start();
        // It asks for the list of devices first, and then for their topics.
        house.broker.wait_for(SUBSCRIBED, 2);
        eventually("the devices", || house.world.succeeds(&["device", "list"]).contains(devices[0].0));
        house
    }

    fn adopt(&self, example: &str) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../groups/examples/sops").join(example);
        for file in ["SOP.md", "SOP.toml"] {
            let text = std::fs::read_to_string(folder.join(file)).unwrap();
            assert!(!text.contains("call: shell"));
            self.world.write(&format!("sops/{example}/{file}"), text);
        }
        self.world.succeeds(&["sop", "approve", example]);
    }

    /// Returns once the daemon has taken it in.
    #[track_caller]
    fn report(&self, name: &str, mut fields: Value) {
        let mark = fastrand::u32(100_000..);
        fields["linkquality"] = mark.into();
        self.zigbee.report(name, fields);
        eventually("the reading", || {
            self.world.succeeds(&["device", "show", name]).contains(&mark.to_string())
        });
    }

    fn set_time(&mut self, time: &str) {
        self.ahead = time.parse::<Timestamp>().unwrap().as_second() - Timestamp::now().as_second();
        self.clock.set(self.ahead);
    }

    fn start(&mut self) {
        let before = self.broker.count(SUBSCRIBED);
        self.world.start();
        self.broker.wait_for(SUBSCRIBED, before + 1);
    }

    fn kill(&mut self) {
        let pid = self.world.pid();
        self.world.kill();
        Clock::clean_up_after(pid);
    }

    /// Kills the daemon, and starts it again so much later.
    fn power_cut(&mut self, seconds: i64) {
        self.kill();
        self.ahead += seconds;
        self.clock.set(self.ahead);
        self.start();
    }

    fn runs(&self, state: &str) -> usize {
        let runs: Vec<Value> =
            serde_json::from_str(&self.world.succeeds(&["sop", "runs", "--json"])).unwrap();
        runs.iter().filter(|it| it["state"] == state).count()
    }

    #[track_caller]
    fn wait_for_runs(&self, state: &str, count: usize) {
        eventually(&format!("{count} runs that are {state}"), || self.runs(state) >= count);
    }

    #[track_caller]
    fn switched(&self, name: &str, count: usize) -> Vec<String> {
        let commands = self.zigbee.wait_for_commands(name, count);
        commands.iter().map(|it| it["state"].as_str().unwrap().into()).collect()
    }

    /// All that the family was told.
    fn told(&self) -> Vec<String> {
        self.world.settle();
        assert!(self.world.model.requests().is_empty());
        self.world.telegram.texts(FAMILY)
    }
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn the_thermostat_keeps_its_band_and_a_sensor_that_fails_leaves_the_heater_off() {
    let mut house = House::with(&[("Living room", Kind::Thermometer), ("Heater", Kind::Plug)]);
    house.report("Living room", json!({"temperature": 20, "humidity": 48, "battery": null}));
    house.adopt("thermostat");
    for (runs, temperature) in (1..).zip([19.2, 20.1, 20.7, 19.9, 19.4]) {
        house.report("Living room", json!({"temperature": temperature}));
        house.wait_for_runs("done", runs);
    }
    assert_eq!(house.switched("Heater", 3), ["ON", "OFF", "ON"]);

    house.kill();
    house.zigbee.set_available("Living room", false);
    house.start();
    assert_eq!(house.switched("Heater", 4)[3], "OFF");
    let said = house.world.telegram.wait_for_text(FAMILY, "The thermostat has stopped");
    assert!(said.text.contains("Living room"), "{}", said.text);

    house.zigbee.set_available("Living room", true);
    house.report("Living room", json!({"temperature": 18}));
    // Its return and its reading may each start a run.
    assert!(house.switched("Heater", 5)[4..].iter().all(|it| it == "ON"));
    assert_eq!(house.told().len(), 1);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn only_a_door_that_stays_open_for_ten_minutes_is_told_of_and_only_once() {
    let mut house = House::with(&[("Front door", Kind::Contact)]);
    house.report("Front door", json!({"contact": true}));
    house.adopt("door-left-open");
    // It is shut while the daemon is dead.
    house.report("Front door", json!({"contact": false}));
    house.kill();
    house.zigbee.report("Front door", json!({"contact": true}));
    house.start();
    house.power_cut(11 * MINUTE);

    house.report("Front door", json!({"contact": false}));
    house.power_cut(6 * MINUTE);
    house.report("Front door", json!({"battery": 80}));
    assert_eq!(house.told(), [""; 0]);
    house.power_cut(4 * MINUTE);
    house.world.telegram.wait_for_texts(FAMILY, 1);
    house.wait_for_runs("done", 1);

    house.power_cut(20 * MINUTE);
    house.report("Front door", json!({"battery": 79}));
    assert_eq!(house.told(), ["The front door has been open for ten minutes."]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn the_porch_is_lit_before_sunset_and_goes_dark_four_hours_later() {
    let mut house = House::with(&[("Porch light", Kind::Bulb)]);
    house.adopt("sunset-lights");
    // At Greenwich, the sun sets that day at 20:20 UTC.
    house.power_cut(8 * HOUR);
    house.report("Porch light", json!({"state": "OFF"}));
    assert!(house.zigbee.commands("Porch light").is_empty());
    house.power_cut(7 * MINUTE);
    assert_eq!(house.switched("Porch light", 1), ["ON"]);
    house.wait_for_runs("waiting", 1);

    house.power_cut(3 * HOUR);
    house.report("Porch light", json!({"brightness": 200}));
    assert_eq!(house.switched("Porch light", 1), ["ON"]);
    house.power_cut(HOUR);
    house.wait_for_runs("done", 1);
    assert_eq!(house.switched("Porch light", 2), ["ON", "OFF"]);
    assert_eq!(house.told(), [""; 0]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn the_washing_is_announced_once_a_cycle_and_not_when_the_drum_rests() {
    let mut house = House::with(&[("Washer", Kind::Plug)]);
    house.report("Washer", json!({"state": "ON", "power": 0}));
    house.adopt("washer-finished");
    let draw = |house: &House, watts: &[f64]| {
        watts.iter().for_each(|it| house.report("Washer", json!({"power": it})))
    };
    draw(&house, &[0.4]);
    house.power_cut(5 * MINUTE);
    for cycle in 1..=2 {
        draw(&house, &[1900.0, 140.0, 1.5]);
        house.power_cut(MINUTE);
        draw(&house, &[420.0, 2.0]);
        assert_eq!(house.told().len(), cycle - 1);
        house.power_cut(3 * MINUTE);
        house.wait_for_runs("done", cycle);
        draw(&house, &[0.0, 4.0, 0.4]);
        assert_eq!(house.told(), vec!["The washing is done."; cycle]);
    }
    house.power_cut(10 * MINUTE);
    draw(&house, &[0.0]);
    assert_eq!(house.told().len(), 2);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn a_leak_shuts_the_valve_names_the_room_and_is_escalated_until_somebody_answers() {
    let devices = [("Kitchen leak", Kind::Leak), ("Cellar leak", Kind::Leak), ("Main valve", Kind::Valve)];
    let mut house = House::with(&devices);
    for (id, name) in [(31, "Anna"), (32, "Ben")] {
        house.world.telegram.post(says(FAMILY, "good morning").from(id, name));
    }
    house.world.settle();
    house.report("Kitchen leak", json!({"water_leak": false}));
    house.adopt("leak-anywhere");

    house.report("Cellar leak", json!({"water_leak": true}));
    assert_eq!(house.switched("Main valve", 1), ["OFF"]);
    house.world.telegram.wait_for_text(FAMILY, "Water at Cellar leak!");
    for name in ["Anna", "Ben"] {
        house.report("Cellar leak", json!({"battery": 90}));
        assert!(!house.world.telegram.texts(FAMILY).concat().contains(name));
        house.power_cut(5 * MINUTE);
        house.world.telegram.wait_for_text(FAMILY, name);
    }

    let alarm = house.world.telegram.sent(FAMILY).pop().unwrap();
    house.world.telegram.post(says(FAMILY, "ok").from(32, "Ben").replying_to(&alarm));
    house.wait_for_runs("done", 1);
    let told = house.told();
    assert!(told.len() == 4 && told[3].contains("Ben"), "{told:?}");
    assert_eq!(house.switched("Main valve", 1), ["OFF"]);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn sundays_chart_has_the_whole_weeks_energy() {
    let mut house = House::with(&[("House meter", Kind::Plug)]);
    house.report("House meter", json!({"energy": 1200.0}));
    house.adopt("weekly-energy");
    for energy in [1208.5, 1219.0, 1226.0, 1240.5, 1251.0, 1263.5] {
        // Readings are written in batches, and at a stop.
        house.world.stop();
        house.start();
        house.power_cut(24 * HOUR);
        house.report("House meter", json!({"energy": energy}));
    }
    house.world.stop();
    house.start();
    assert_eq!(house.runs("done"), 0);
    house.power_cut(6 * HOUR);

    let photo = house.world.telegram.wait_for_message(FAMILY, 1);
    assert!(photo.text.replace('\\', "").contains("total 63.5 kWh"), "{}", photo.text);
    house.wait_for_runs("done", 1);
    house.power_cut(MINUTE);
    house.world.settle();
    assert_eq!(house.world.telegram.calls("sendPhoto").len(), 1);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn neither_a_shutdown_nor_the_emergency_stop_leaves_the_heater_on() {
    let mut house = House::with(&[("Living room", Kind::Thermometer), ("Heater", Kind::Plug)]);
    house.adopt("thermostat");
    house.report("Living room", json!({"temperature": 18}));
    house.wait_for_runs("done", 1);
    house.world.stop();
    assert_eq!(house.switched("Heater", 2), ["ON", "OFF"]);

    house.start();
    house.report("Living room", json!({"temperature": 17.5}));
    house.wait_for_runs("done", 2);
    house.world.succeeds(&["estop"]);
    assert_eq!(house.switched("Heater", 4)[2..], ["ON", "OFF"]);
    assert!(!house.world.telegram.texts(rockpool_testkit::OWNER).concat().contains("nothing controls"));
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients, openssl and libfaketime"]
fn a_bare_payload_is_named_by_the_check_and_a_stray_one_spoils_no_chart() {
    let house = House::with(&[("Living room", Kind::Thermometer), ("Tank", Kind::Thermometer)]);
    let world = &house.world;
    house.broker.client().send("zigbee2mqtt/Tank", "26", false);
    house.report("Living room", json!({"temperature": 18}));
    house.broker.client().send("zigbee2mqtt/Living room", "garbage", false);
    house.report("Living room", json!({"temperature": 19}));

    let head = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'\n[[triggers]]\ntype = 'device'\nname = 'Tank'";
    world.write("sops/warm/SOP.md", "## Steps\n1. **Chart**\n   - call: chart {\"name\": \"Living room\"}");
    world.write("sops/warm/SOP.toml", format!("{head}\ncondition = '$.level > 25'"));
    eventually("the fault", || world.run(&["sop", "approve", "warm"]).stderr.contains("a bare value"));
    world.write("sops/warm/SOP.toml", format!("{head}\ncondition = '$ > 25'"));
    world.succeeds(&["sop", "approve", "warm"]);
    house.broker.client().send("zigbee2mqtt/Tank", "27", false);
    let caption = world.telegram.wait_for_message(FAMILY, 1).text;
    assert!(caption.contains("temperature") && !caption.contains("garbage"), "{caption}");
}
