//! Tools that the prompt only names.

use rockpool_testkit::{FAMILY, OWNER, Reply};
use serde_json::{Value, json};

use crate::{ask, running_with, stopped};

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
fn a_hub_with_200_devices_keeps_the_first_request_under_12_kb() {
    let mut world = stopped();
    world.write("reading", "21");
    for number in 0..200 {
        let sensor = format!("path = {:?}\ngroups = ['family', 'main']", world.home().join("reading"));
        world.configure(&format!("hardware.sensors.room{number}"), &sensor);
    }
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let broker = silent.local_addr().unwrap();
    world.configure("mqtt", &format!("url = 'mqtt://{broker}'\npublish.family = ['lights/+/set']"));
    world.configure("mqtt.zigbee2mqtt", "see.family = ['*']\nswitch.family = ['*']");
    world.start();

    for (chat, text) in [(FAMILY, "@Rocky hello"), (OWNER, "hello there")] {
        let request = ask(&world, chat, text);
        assert!(
            request.size < 12_000 && request.mentions("sensor_read"),
            "{} bytes: {}",
            request.size,
            request.body
        );
    }
}
