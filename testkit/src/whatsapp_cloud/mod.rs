//! A stand-in for WhatsApp's Cloud API: it serves the Graph API, and calls the daemon's webhook.

mod api;

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::server::{Server, Watched};

pub const NUMBER_ID: &str = "5550";
/// The phone number that people see.
pub const NUMBER: &str = "15550000";
/// Distinctive, so that a test can search for leaks.
pub const ACCESS_TOKEN: &str = "canary-access-token-Kp20";
pub const APP_SECRET: &str = "canary-app-secret-Lw55";
pub const VERIFY_TOKEN: &str = "canary verify&token";

pub struct Graph {
    state: Arc<Watched<State>>,
    server: Server,
}

#[derive(Default)]
struct State {
    last_id: u64,
    faults: VecDeque<Fault>,
    /// Every request to the messages path, whatever became of it.
    calls: Vec<Value>,
    sent: Vec<Value>,
    /// A file's id is its index. Each has the origin that serves it.
    files: Vec<(String, Vec<u8>)>,
    downloads: usize,
}

pub enum Fault {
    /// Refuses with this status and error code.
    Error(u16, u32),
    /// Acts, then cuts the connection.
    DropAfterAccept,
}

impl Graph {
    pub fn start() -> Self {
        let state = Arc::new(Watched::default());
        Self { server: Server::start(0, api::router(state.clone())), state }
    }

    pub fn url(&self) -> String {
        format!("http://{}/v23.0", self.server.address)
    }

    /// A webhook's body for a new message of this type.
    pub fn message(&self, from: &str, kind: &str, content: Value) -> Value {
        let id = self.state.change(|state| {
            state.last_id += 1;
            format!("wamid.in{}", state.last_id)
        });
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs().to_string();
        let message = json!({ "from": from, "id": id, "timestamp": now, "type": kind, kind: content });
        event(
            json!({ "contacts": [{ "wa_id": from, "profile": { "name": "Olive" } }], "messages": [message] }),
        )
    }

    /// Stores a file, whose address will be on `host`. Returns its id.
    pub fn hold(&self, content: &[u8], host: &Graph) -> String {
        self.state.change(|state| {
            state.files.push((host.url(), content.to_vec()));
            (state.files.len() - 1).to_string()
        })
    }

    /// An uploaded file.
    pub fn file(&self, id: &Value) -> Vec<u8> {
        self.state.read().files[id.as_str().unwrap().parse::<usize>().unwrap()].1.clone()
    }

    pub fn downloads(&self) -> usize {
        self.state.read().downloads
    }

    /// The next sends meet these faults, one each.
    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state.change(|state| state.faults.extend(faults));
    }

    pub fn go_offline(&mut self) {
        self.server.stop();
    }

    pub fn come_back(&mut self) {
        self.server = Server::start(self.server.address.port(), api::router(self.state.clone()));
    }

    pub fn calls(&self) -> Vec<Value> {
        self.state.read().calls.clone()
    }

    /// The requests that became messages, each with its `id` added.
    pub fn sent(&self) -> Vec<Value> {
        self.state.read().sent.clone()
    }

    pub fn texts(&self) -> Vec<String> {
        self.sent().iter().map(|sent| api::text(sent).into()).collect()
    }
}

/// A webhook's body around these fields.
pub fn event(mut value: Value) -> Value {
    value["metadata"] = json!({ "display_phone_number": NUMBER, "phone_number_id": NUMBER_ID });
    json!({ "object": "whatsapp_business_account", "entry": [{ "changes": [{ "field": "messages", "value": value }] }] })
}

/// The header line that signs a body.
pub fn signature(secret: &str, body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("X-Hub-Signature-256: sha256={}\r\n", hex::encode(mac.finalize().into_bytes()))
}

/// One request, such as `GET /health`, with any header lines. Returns the status and the body.
pub fn call(gateway: SocketAddr, request: &str, headers: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(gateway).unwrap();
    let length = if body.is_empty() { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    stream
        .write_all(format!("{request} HTTP/1.1\r\nHost: localhost\r\n{length}{headers}\r\n{body}").as_bytes())
        .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    (answer.split(' ').nth(1).unwrap().parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}
