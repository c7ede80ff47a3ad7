use serde_json::Value;

use super::*;

/// After how many hours of silence each sensor has failed, and is doubted.
fn limits(trigger: &str, steps: &Value) -> Value {
    let (devices, see) = (Devices::default(), vec!["main".to_owned()]);
    let device = |name: &str, origin, hours: Option<u64>| Described {
        see: see.clone(),
        max_age: hours.map(|it| std::time::Duration::from_secs(it * 3600)),
        units: [("state".into(), "°C".into())].into(),
        ..Described::new(name, origin)
    };
    let mqtt = [("room", Some(25)), ("window", Some(25)), ("slow", Some(6)), ("knob", None)];
    devices.declare(Origin::Mqtt, mqtt.map(|(name, hours)| device(name, Origin::Mqtt, hours)).into());
    let entities = ["sensor.room", "input_number.target"].map(|it| device(it, Origin::HomeAssistant, None));
    devices.declare(Origin::HomeAssistant, entities.into());
    let stored = json!({"name": "heat", "group": "main", "mode": "auto", "max_concurrent": 1, "triggers": [{"type": "device", "name": trigger}], "steps": steps});
    let it: Definition = serde_json::from_value(stored).unwrap();
    let plan = Plan::of(&[InForce { it: &it, digest: String::new(), is_approved: true }], &devices);
    let hours = |it: Option<SignedDuration>| it.map(|it| it.as_hours());
    let each = plan
        .reliances
        .iter()
        .map(|it| (it.sensor.clone(), json!([hours(it.max_age), hours(it.doubted_after)])));
    Value::Object(each.collect())
}

fn switch(payload: &str) -> Value {
    json!({"tool": "mqtt_publish", "args": {"topic": "plug", "payload": payload}})
}

#[test]
fn only_a_sensor_that_an_output_stays_on_for_must_speak_often() {
    let (on, off) = (switch("ON"), switch("OFF"));
    let thermostat = |cold: &str| json!([{"if": cold, "call": on}, {"if": "$.t > 21", "call": off}]);
    assert_eq!(limits("room", &thermostat("$.t < 19")), json!({"room": [2, null]}));
    // What its owner has said of a device stands.
    assert_eq!(
        limits("slow", &thermostat("$.t < devices.knob.t")),
        json!({"slow": [6, null], "knob": [null, null]})
    );
    assert_eq!(
        limits("sensor.room", &thermostat(r#"$.t < devices["input_number.target"].state"#)),
        json!({"sensor.room": [25, 2], "input_number.target": [null, null]})
    );
    let light = json!([{"if": "$.lux < 50", "call": on}, {"wait": "5m"}, {"call": off}]);
    assert_eq!(limits("room", &light), json!({"room": [25, null]}));
    let by_variable = json!([
        {"set": {"t": "{{$.t}}"}},
        {"if": "vars.t < 19 and devices.window.shut == true", "call": on},
        {"if": "vars.t > 21", "call": off},
    ]);
    assert_eq!(limits("room", &by_variable), json!({"room": [2, null], "window": [25, null]}));
}
