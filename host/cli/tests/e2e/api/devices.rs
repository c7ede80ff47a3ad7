//! The routes for devices.

use std::io::{Read, Write};
use std::net::TcpStream;

use rockpool_testkit::World;
use serde_json::{Value, json};

use super::client::Api;
use crate::gateway::address;

pub fn operations(world: &World, api: &Api) {
    world.write("sys/cellar", "8");
    let table = format!("\n[hardware.sensors.cellar]\npath = {:?}\n", world.home().join("sys/cellar"));
    world.write("config.toml", world.read("config.toml").unwrap() + &table);
    let listed = api.wait_for("/api/devices", |it| it[0]["state"] == json!({"value": 8}));
    assert_eq!((&listed[0]["name"], &listed[0]["available"]), (&json!("cellar"), &json!(true)));
    assert_eq!(api.get("/api/devices/Cellar/history?since=7d&field=value")["fields"]["value"]["last"], 8);
    let (host, token, mut answer) = (address(world), &api.token, Vec::new());
    let request = format!(
        "GET /api/devices/cellar/chart?since=1h HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\r\n"
    );
    let mut stream = TcpStream::connect(host).unwrap();
    stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_end(&mut answer)).unwrap();
    assert!(answer.windows(8).any(|it| it == b"\r\n\r\n\x89PNG"));
    api.used.borrow_mut().insert("GET /api/devices/{name}/chart".into());
    api.refuses("GET /api/devices/celar/chart", Value::Null, 404, "did you mean");
    api.refuses("GET /api/devices/cellar/history?since=soon", Value::Null, 400, "`since`");
}
