//! Tools that the prompt only names.

use rockpool_testkit::{FAMILY, OWNER, Reply};
use serde_json::{Value, json};

use crate::{ask, running_with};

#[test]
fn a_seldom_used_tool_is_looked_up_and_called_under_its_own_rules_and_name() {
    let world = running_with("groups.family.autonomy", "never_allow = ['sop_record']");
    let call = |tool: &str, arguments: Value| {
        Reply::tool("tool_call", json!({"tool": tool, "arguments": arguments}))
    };
    world.model.will([
        Reply::tool("tool_help", json!({"tool": "procedures"})),
        call("procedures", json!(r#"{"action": "list"}"#)),
        call("sop_record", json!({"name": "again"})),
        call("send_message", json!({"text": "Hello"})),
        call("group_register", json!({"group": "new", "chat": "telegram:5"})),
    ]);

    let request = ask(&world, FAMILY, "@Rocky which automations do we have?");

    let results: Vec<_> = world.model.requests().iter().flat_map(|it| it.tool_results()).collect();
    assert!(results[0].contains(r#""required":["action"]"#), "{results:?}");
    assert!(!results[1].starts_with("refused"), "{}", results[1]);
    assert!(results[2..].iter().all(|it| it.starts_with("refused: `tool` is one of")), "{results:?}");
    assert_eq!(request.body["tools"], world.model.wait_for_request(1).body["tools"]);
    let receipts: Vec<Value> =
        serde_json::from_str(&world.succeeds(&["receipts", "list", "--json"])).unwrap();
    assert_eq!(Value::from_iter(receipts.iter().map(|it| it["tool"].clone())), json!(["procedures"]));
}

#[test]
#[cfg(feature = "hardware")]
fn a_hub_with_200_devices_and_every_tool_set_up_keeps_the_first_request_under_12_kb() {
    let (board, home) = (rockpool_testkit::Board::start(), rockpool_testkit::HomeAssistant::start());
    let mut world = crate::hardware::wired(&board);
    world.configure("autonomy", "level = 'supervised'");
    world.write("reading", "21");
    let both = "groups = ['family', 'main']";
    for number in 0..200 {
        let sensor = format!("path = {:?}\n{both}", world.home().join("reading"));
        world.configure(&format!("hardware.sensors.room{number}"), &sensor);
    }
    for pin in 10..30 {
        let relay = format!("board = 'bench'\npin = {pin}\ndirection = 'output'\n{both}");
        world.configure(&format!("hardware.pins.relay{pin}"), &relay);
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = silent.local_addr().unwrap();
    let for_both = |key: &str, name: &str| format!("{key} = {{ family = ['{name}'], main = ['{name}'] }}");
    world.configure("mqtt", &format!("url = 'mqtt://{server}'\n{}", for_both("publish", "lights/+/set")));
    world.configure("mqtt.zigbee2mqtt", &for_both("switch", "*"));
    world.configure("homeassistant", &format!("{}\n{}", home.config(), for_both("switch", "*")));
    world.configure("search", &format!("kind = 'searxng'\nbase_url = 'http://{server}'"));
    world.configure("media.speech", &format!("base_url = 'http://{server}'"));
    world.start();

    for (chat, text) in [(FAMILY, "@Rocky hello"), (OWNER, "hello there")] {
        let request = ask(&world, chat, text);
        let tools = "sensor_read device_set gpio_pulse mqtt_publish homeassistant_call web_search send_voice";
        assert!(
            request.size < 12_000 && tools.split(' ').all(|it| request.mentions(it)),
            "{} bytes: {}",
            request.size,
            request.body
        );
    }
}
