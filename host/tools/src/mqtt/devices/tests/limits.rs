//! Each announcement here goes past one limit.

use serde_json::{Map, Value, json};

use super::House;

#[track_caller]
fn assert_left_out(house: &House, kept: usize, why: &str) {
    let problem = house.tracker.problem().unwrap_or_default();
    assert!(problem.contains(why), "{why:?} is not in {problem:?}");
    assert_eq!(house.devices.all().len(), kept, "{why}");
}

#[test]
fn what_zigbee2mqtt_lists_past_a_limit_is_left_out() {
    let entry = |number| json!({"ieee_address": "0x1", "friendly_name": format!("n{number}"), "members": [{"ieee_address": "0x1"}]});
    for (list, most) in [("devices", 800), ("groups", 100)] {
        let mut house = House::new();
        house.hear(
            &format!("zigbee2mqtt/bridge/{list}"),
            &Value::from_iter((0..=most).map(entry)).to_string(),
        );
        assert_left_out(&house, most, "one too many");
    }
    let values = Value::from_iter((0..3000).map(|it| format!("value {it}")));
    let house =
        House::with_exposes(&json!([{"type": "enum", "property": "mode", "access": 7, "values": values}]));
    assert_left_out(&house, 0, "over 32768 bytes");
    let field = |it| json!({"type": "numeric", "property": format!("f{it}"), "access": 1, "unit": "W"});
    assert_eq!(House::with_exposes(&Value::from_iter((0..501).map(field))).it().units.len(), 500);
}

#[test]
fn an_announcement_past_a_limit_is_left_out() {
    let sharing = |count: usize, note: usize| {
        let parts = Map::from_iter((0..count).map(|it| (format!("s{it}"), json!({"p": "sensor", "ic": ""}))));
        json!({"stat_t": "~", "dev": {"name": "It", "note": "x".repeat(note)}, "cmps": parts})
    };
    for (platform, config, why) in [
        ("sensor", json!({"stat_t": "~", "note": "x".repeat(256 << 10)}), "over 262144 bytes"),
        ("select", json!({"cmd_t": "~", "ops": Value::from_iter(0..2000)}), "over 8192 bytes"),
        ("sensor", json!({"stat_t": "~", "avty": vec![json!({"t": "~/will"}); 9]}), "too many availability"),
        ("sensor", json!({"stat_t": "a/".repeat(100)}), "up to 100 levels"),
        ("device", sharing(101, 0), "over 100 devices share"),
        ("device", sharing(20, 100_000), "share too much"),
    ] {
        assert_left_out(&House::with_entity(platform, config), 0, why);
    }
    let long = House::with_entity("sensor", json!({"stat_t": "~", "val_tpl": "x".repeat(2049)}));
    assert!(long.it().about.contains("over 2048 bytes"));
}
