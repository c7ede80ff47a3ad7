//! A stand-in for Home Assistant's WebSocket API. `just home-assistant` tries the real one.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{State, WebSocketUpgrade};
use axum::routing::get;
use serde_json::{Value, json};

use crate::server::{Server, Watched};

pub struct HomeAssistant {
    server: Server,
    house: Arc<Watched<House>>,
}

#[derive(Default)]
struct House {
    states: BTreeMap<String, Value>,
    /// Every change so far.
    events: Vec<Value>,
    is_starting: bool,
    /// The type of each command, with `auth` for each login.
    commands: Vec<String>,
    calls: Vec<Value>,
}

impl HomeAssistant {
    pub const TOKEN: &str = "a-long-lived-token-5f0c9e";

    pub fn start() -> Self {
        let house = Arc::default();
        Self { server: serve(0, &house), house }
    }

    /// For `[homeassistant]`.
    pub fn config(&self) -> String {
        format!("url = 'http://{}'\ntoken = '{}'", self.server.address, Self::TOKEN)
    }

    /// Keeps the entity's attributes.
    pub fn set(&self, id: &str, state: &str) {
        self.house.change(|house| house.set(id, state, None));
    }

    pub fn put(&self, id: &str, state: &str, attributes: Value) {
        self.house.change(|house| house.set(id, state, Some(attributes)));
    }

    /// Those that it carried out, each as its service and its data, into which it has merged the target.
    pub fn calls(&self) -> Vec<Value> {
        self.house.read().calls.clone()
    }

    pub fn count(&self, command: &str) -> usize {
        self.house.read().count(command)
    }

    #[track_caller]
    pub fn wait_for(&self, command: &str, count: usize) {
        self.house.wait(command, |house| (house.count(command) >= count).then_some(()));
    }

    pub fn stop(&mut self) {
        self.server.stop();
    }

    /// It serves long before it has started, as the real one does.
    pub fn boot(&mut self) {
        self.house.change(|house| house.is_starting = true);
        self.server = serve(self.server.address.port(), &self.house);
    }

    pub fn finish_booting(&self) {
        self.house.change(|house| house.is_starting = false);
    }
}

fn serve(port: u16, house: &Arc<Watched<House>>) -> Server {
    let upgrade = async |State(house): State<Arc<Watched<House>>>, socket: WebSocketUpgrade| {
        socket.on_upgrade(async move |socket| _ = talk(socket, &house).await)
    };
    Server::start(port, Router::new().route("/api/websocket", get(upgrade)).with_state(Arc::clone(house)))
}

async fn talk(mut socket: WebSocket, house: &Watched<House>) -> Option<()> {
    let read = |message: Option<Result<Message, _>>| {
        serde_json::from_str::<Value>(message?.ok()?.to_text().ok()?).ok()
    };
    let text = |message: Value| Message::text(message.to_string());
    socket.send(text(json!({"type": "auth_required", "ha_version": "2026.12.4"}))).await.ok()?;
    let login = read(socket.recv().await)?;
    house.change(|house| house.commands.push("auth".into()));
    if login != json!({"type": "auth", "access_token": HomeAssistant::TOKEN}) {
        let refusal = json!({"type": "auth_invalid", "message": "Invalid access token or password"});
        return socket.send(text(refusal)).await.ok();
    }
    socket.send(text(json!({"type": "auth_ok", "ha_version": "2026.12.4"}))).await.ok()?;
    let (mut last_id, mut subscription, mut sent) = (0, None, 0);
    loop {
        let answer = tokio::select! {
            message = socket.recv() => {
                let command = read(message)?;
                let id = command["id"].as_u64().unwrap_or_default();
                if command["type"] == "subscribe_events" {
                    (subscription, sent) = (Some(id), house.read().events.len());
                }
                let is_next = id > std::mem::replace(&mut last_id, id);
                Some(match house.change(|house| if is_next { house.obey(&command) } else { Err("id_reuse") }) {
                    Ok(_) if command["type"] == "ping" => json!({"id": id, "type": "pong"}),
                    Ok(result) => json!({"id": id, "type": "result", "success": true, "result": result}),
                    Err(code) => json!({"id": id, "type": "result", "success": false, "error": {"code": code, "message": code}}),
                })
            }
            () = house.until(|house| house.events.len() > sent), if subscription.is_some() => None,
        };
        let events = house.read().events[sent..].to_vec();
        sent += events.len();
        let events = events
            .into_iter()
            .filter_map(|event| Some(json!({"id": subscription?, "type": "event", "event": event})));
        for message in events.chain(answer) {
            socket.send(text(message)).await.ok()?;
        }
    }
}

impl House {
    fn count(&self, command: &str) -> usize {
        self.commands.iter().filter(|it| *it == command).count()
    }

    fn set(&mut self, id: &str, state: &str, attributes: Option<Value>) {
        let old = self.states.get(id).cloned();
        let attributes = attributes.or(old.as_ref().map(|it| it["attributes"].clone())).unwrap_or(json!({}));
        let now = jiff::Timestamp::now().strftime("%FT%T%.6f+00:00").to_string();
        let new = json!({"entity_id": id, "state": state, "attributes": attributes, "last_changed": now, "last_updated": now});
        let data = json!({"entity_id": id, "old_state": old, "new_state": new});
        self.events
            .push(json!({"event_type": "state_changed", "data": data, "origin": "LOCAL", "time_fired": now}));
        self.states.insert(id.into(), new);
    }

    fn obey(&mut self, command: &Value) -> Result<Value, &'static str> {
        let kind = command["type"].as_str().ok_or("invalid_format")?;
        self.commands.push(kind.into());
        match kind {
            "ping" | "subscribe_events" => Ok(Value::Null),
            "get_config" => Ok(json!({"state": if self.is_starting { "NOT_RUNNING" } else { "RUNNING" }})),
            "get_states" => Ok(self.states.values().cloned().collect()),
            "get_services" => Ok(services()),
            "call_service" => self.call(command),
            _ => Err("unknown_command"),
        }
    }

    fn call(&mut self, command: &Value) -> Result<Value, &'static str> {
        let known = ["id", "type", "domain", "service", "target", "service_data", "return_response"];
        let has_only_known =
            command.as_object().is_some_and(|it| it.keys().all(|key| known.contains(&key.as_str())));
        let (Some(domain), Some(service), true) =
            (command["domain"].as_str(), command["service"].as_str(), has_only_known)
        else {
            return Err("invalid_format");
        };
        let described = services()[domain].get(service).cloned().ok_or("not_found")?;
        let responds = command["return_response"] == true;
        if responds != described.get("response").is_some() {
            return Err("service_validation_error");
        }
        let mut data =
            command.get("service_data").map_or(Some(Default::default()), |it| it.as_object().cloned());
        let data = data.as_mut().ok_or("invalid_format")?;
        let is_field = |key: &String| key == "entity_id" || described["fields"].get(key).is_some();
        data.extend(command["target"].as_object().cloned().unwrap_or_default());
        let id = data.get("entity_id").and_then(Value::as_str).unwrap_or_default();
        if !data.keys().all(is_field) || described.get("target").is_some() && id.is_empty() {
            return Err("invalid_format");
        }
        // An entity that is missing or unavailable is skipped without a word.
        if self.states.get(id).is_some_and(|it| it["state"] != "unavailable") {
            match service {
                "turn_on" => self.set(id, "on", None),
                "turn_off" => self.set(id, "off", None),
                "close_valve" => self.set(id, "closed", None),
                _ => {}
            }
        }
        self.calls.push(json!([format!("{domain}.{service}"), data]));
        let notes = self.states.get(id).map(|it| &it["attributes"]["description"]);
        let events = json!({id: {"events": [{"summary": "Dentist", "description": notes}]}});
        Ok(if responds { json!({"context": {}, "response": events}) } else { json!({"context": {}}) })
    }
}

fn services() -> Value {
    let on_entity = |fields: Value| json!({"target": {}, "fields": fields});
    let plain = on_entity(json!({}));
    json!({
        "homeassistant": {"turn_on": plain, "turn_off": plain, "restart": {"fields": {}}},
        "light": {"turn_on": on_entity(json!({"brightness_pct": {"selector": {"number": {}}}})), "turn_off": plain},
        "switch": {"turn_on": plain, "turn_off": plain},
        "valve": {"close_valve": plain},
        "lock": {"unlock": plain},
        "calendar": {"get_events": {"target": {}, "fields": {}, "response": {"optional": false}}},
        "camera": {"snapshot": on_entity(json!({"filename": {"selector": {"text": {}}}}))},
        "media_player": {
            "join": on_entity(json!({"group_members": {"selector": {"entity": {"multiple": true}}}})),
            "play_media": on_entity(json!({"media": {"selector": {"media": {}}}})),
        },
        "scene": {"turn_on": plain, "apply": {"fields": {"entities": {"selector": {"object": {}}}}}},
        "notify": {"mobile_app_anna": {"fields": {"message": {"selector": {"text": {}}}}}},
        "shell_command": {"backup": {"fields": {}}},
    })
}
