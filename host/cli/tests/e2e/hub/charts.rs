//! Pictures of devices' history. With `ROCKPOOL_CHARTS=FOLDER`, each is saved there to be looked at.

use std::io::Write;

use jiff::Timestamp;
use rockpool_testkit::{FAMILY, HomeAssistant, Sent, World};
use serde_json::{Value, json};

use super::home_assistant::{results, start, world};
use crate::gateway::approved;

const HOUR: i64 = 3_600_000;
const BLUE: [u8; 3] = [0, 114, 178];
const ORANGE: [u8; 3] = [213, 94, 0];

/// Stores what a device reported in the past, by the hours since `from`.
pub(super) fn remember(
    world: &World,
    device: &str,
    from: i64,
    states: impl IntoIterator<Item = (f64, Value)>,
) {
    let mut packed = flate2::write::ZlibEncoder::new(vec![1], flate2::Compression::fast());
    let mut last = from;
    for (hours, state) in states {
        last = from + (hours * HOUR as f64) as i64;
        writeln!(packed, "{last} {state}").unwrap();
    }
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    database.execute("INSERT INTO device_batches VALUES (NULL, ?, ?, 0, 1)", (from, last)).unwrap();
    let row = (device, packed.finish().unwrap());
    database.execute("INSERT INTO device_history VALUES (last_insert_rowid(), ?, ?)", row).unwrap();
}

/// How many separate stretches of the picture's width have the colour, below its heading and its legend.
fn stretches(sent: &Sent, colour: [u8; 3]) -> usize {
    let file = sent.file.as_ref().unwrap();
    assert_eq!(file.kind, "photo");
    if let Ok(folder) = std::env::var("ROCKPOOL_CHARTS") {
        let name: String = sent.text.chars().filter(|it| it.is_alphabetic()).take(40).collect();
        std::fs::write(format!("{folder}/{name}.png"), &file.bytes).unwrap();
    }
    let mut reader = png::Decoder::new(std::io::Cursor::new(&file.bytes)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    let has = |x: usize| pixels.chunks(3).skip(x).step_by(width).any(|it| it == colour);
    Vec::from_iter((70..width).map(has)).chunk_by(|a, b| a == b).filter(|it| it[0]).count()
}

#[test]
fn a_procedure_sends_a_meter_s_days_across_a_reset_and_the_change_of_the_clocks() {
    let home = HomeAssistant::start();
    let meter = json!({"friendly_name": "Счётчик *дом*", "unit_of_measurement": "kWh", "state_class": "total_increasing"});
    home.put("sensor.meter", "900", meter);
    let mut world = world(&home, "see.family = ['*']");
    world.configure("assistant", "timezone = 'Europe/Berlin'");
    start(&mut world);
    // The week in which the clocks last went back has 169 hours.
    let zone = jiff::tz::TimeZone::get("Europe/Berlin").unwrap();
    let week_ago = Timestamp::now() - jiff::SignedDuration::from_hours(24 * 7);
    let change = zone.preceding(week_ago).find(|it| it.offset().seconds() == 3600).unwrap().timestamp();
    let sunday = zone.to_datetime(change).date();
    let monday = sunday - jiff::Span::new().days(6);
    let from = zone.to_timestamp(monday.at(0, 0, 0, 0)).unwrap().as_millisecond();
    // Half a unit an hour, but for a 0 from a restart, a reset, and ten hours out of reach.
    let count = |hour: i32| match hour {
        30 => 0.0,
        ..=60 => 5000.0 + f64::from(hour) / 2.0,
        _ => f64::from(hour - 60) / 2.0,
    };
    let state = |hour| (f64::from(hour), json!({"state": count(hour)}));
    let states = (0..90).map(state).chain([(89.0, Value::Null)]).chain((100..=170).map(state));
    remember(&world, "homeassistant/sensor.meter", from, states);
    let step = format!(r#"call: chart {{"name": "sensor.meter", "since": "{monday}", "until": "{sunday}"}}"#);
    approved(&world, "weekly", "type = 'manual'", &[&step]);

    world.succeeds(&["sop", "run", "weekly"]);

    let sent = world.telegram.wait_for_message(FAMILY, 1);
    assert_eq!(stretches(&sent, BLUE), 7);
    assert!(
        sent.text.ends_with("\nСчётчик *дом*: total 84.5 kWh; per day: low 12 kWh, high 12.5 kWh"),
        "{}",
        sent.text
    );
    assert!(world.model.requests().is_empty());
}

#[test]
fn a_meter_s_use_is_not_spread_over_its_idle_days_and_a_gap_s_days_are_not_given_as_known() {
    let home = HomeAssistant::start();
    for id in ["sensor.washer", "sensor.gas"] {
        home.put(id, "0", json!({"unit_of_measurement": "kWh", "state_class": "total_increasing"}));
    }
    home.set("sensor.mode", "a");
    let mut world = world(&home, "see.family = ['*']");
    world.configure("assistant", "timezone = 'UTC'");
    start(&mut world);
    let from = (Timestamp::now().as_millisecond() / (24 * HOUR) - 10) * 24 * HOUR;
    let at = |day: f64, count: f64| (day * 24.0, json!({"state": count}));
    remember(&world, "homeassistant/sensor.washer", from, [at(0.0, 10.0), at(3.5, 12.0), at(6.5, 13.0)]);
    let gas = [at(0.0, 0.0), at(0.5, 9.0), at(1.5, 17.0), (48.0, Value::Null), at(6.0, 21.0), at(6.5, 28.0)];
    remember(&world, "homeassistant/sensor.gas", from, gas);
    let modes = ('a'..='i').zip(0..).map(|(mode, hour)| (f64::from(hour), json!({"state": mode})));
    remember(&world, "homeassistant/sensor.mode", from, modes);

    let date =
        |day: i64| Timestamp::from_millisecond(from + day * 24 * HOUR).unwrap().strftime("%F").to_string();
    let week = |name| ("chart", json!({"name": name, "since": date(0), "until": date(6)}));
    let told = results(&world, FAMILY, &["sensor.washer", "sensor.gas", "sensor.mode"].map(week));

    let figures = [
        "total 3 kWh; per day: low 0 kWh, high 2 kWh",
        "total 28 kWh; per day: low 7 kWh",
        "over 8 different",
    ];
    crate::hardware::assert_say(&told, &figures);
    assert_eq!(stretches(&world.telegram.sent(FAMILY)[1], BLUE), 3);
}

#[test]
fn the_model_charts_lines_with_their_gaps_and_a_switch_s_steps_and_is_told_what_it_got_wrong() {
    let home = HomeAssistant::start();
    let thermometer = |name: &str| json!({"friendly_name": name, "unit_of_measurement": "°C"});
    home.put("sensor.inside", "20", thermometer("Σαλόνι"));
    home.put("sensor.outside", "4", thermometer("Ogród 🌳"));
    home.put("switch.heater", "off", json!({"friendly_name": "Heater"}));
    home.set("sensor.private", "1");
    (0..7).for_each(|number| home.set(&format!("light.lamp_{number}"), "on"));
    let mut world = world(&home, "see.family = ['sensor.*side', 'switch.*', 'light.*']");
    start(&mut world);
    let from = Timestamp::now().as_millisecond() - 24 * HOUR;
    let day = || (0..288).map(|it| f64::from(it) / 12.0);
    let wave = |hour: f64, middle: f64, swing: f64| json!({"state": middle + swing * (hour / 3.0).sin()});
    let inside =
        day().map(|it| (it, if (10.0..13.0).contains(&it) { Value::Null } else { wave(it, 20.0, 2.0) }));
    remember(&world, "homeassistant/sensor.inside", from, inside);
    remember(&world, "homeassistant/sensor.outside", from, day().map(|it| (it, wave(it, 1.0, 4.0))));
    let switched = [(0.0, "off"), (2.0, "on"), (4.5, "off"), (15.0, "on"), (16.0, "off")];
    remember(
        &world,
        "homeassistant/switch.heater",
        from,
        switched.map(|(at, it)| (at, json!({"state": it}))),
    );

    let charts = [
        json!({"name": ["sensor.*", "switch.heater"], "title": "Heating"}),
        json!({"name": "sensor.inside", "since": "3d", "until": "2d"}),
        json!({"name": "sensor.private"}),
        json!({"name": "light.*"}),
        json!({"name": "sensor.inside", "field": "humidity"}),
        json!({"name": "switch.heater", "kind": "bars"}),
        json!({"name": "sensor.inside", "since": "soon"}),
        json!({"name": "sensor.inside", "since": "30d", "per": "hour"}),
    ];
    let told = results(&world, FAMILY, &charts.map(|it| ("chart", it)));

    let figures = "Σαλόνι: low 18 °C, high 22 °C, last 20 °C\nOgród 🌳: low -3 °C, high 5 °C, last 4 °C\n\
                   Heater: on for 3 h 30 min, off for 20 h 30 min";
    let parts = [
        figures,
        "no readings",
        "has no device",
        "1 to 6 devices",
        "choose from: state",
        "no number",
        "`since`",
        "200 bars",
    ];
    for (told, part) in told.iter().zip(parts) {
        assert!(told.contains(part), "{part} is not in {told}");
    }
    let sent = world.telegram.sent(FAMILY);
    assert_eq!(sent.len(), 3);
    assert_eq!(
        [stretches(&sent[0], BLUE), stretches(&sent[0], ORANGE), stretches(&sent[1], BLUE)],
        [2, 1, 0]
    );
    assert!(sent[0].text.ends_with(figures), "{}", sent[0].text);
}

#[test]
#[ignore = "needs mosquitto, mosquitto-clients and openssl"]
fn a_sensor_that_reports_regularly_has_a_gap_where_it_was_silent() {
    let (broker, mut world) = (crate::mqtt::broker::Broker::start(), crate::stopped());
    world.configure("mqtt", &broker.config());
    world.configure("mqtt.devices.Shed", "topic = 'shed'\ngroups = ['family']");
    world.start();
    let state = |hour: f64| json!({"battery": 90, "contact": hour < 167.0, "temperature": hour / 10.0, "energy": hour * hour / 7.0});
    let hours = (0..7 * 48).map(|it| f64::from(it) / 2.0).filter(|it| !(60.0..70.0).contains(it));
    remember(
        &world,
        "mqtt/Shed",
        Timestamp::now().as_millisecond() - 168 * HOUR,
        hours.map(|it| (it, state(it))),
    );

    let charts = [
        json!({"name": "shed", "since": "7d", "field": "temperature"}),
        json!({"name": "shed", "since": "5h", "per": "hour"}),
        json!({"name": "shed", "since": "5h"}),
    ];
    let told = results(&world, FAMILY, &charts.map(|it| ("chart", it)));

    assert!(
        told[0].contains("Shed temperature: low 0, high 16.8") && told[1].contains("Shed energy: total"),
        "{told:?}"
    );
    assert!(told[2].contains("Shed contact: open for 1 h, closed for 4 h"), "{told:?}");
    let sent = world.telegram.sent(FAMILY);
    assert_eq!(stretches(&sent[0], BLUE), 2);
    // The hours at either end are pale.
    assert!((3..=4).contains(&stretches(&sent[1], BLUE)));
}
