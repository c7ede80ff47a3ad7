//! A stand-in for Discord's web API and gateway: the test's side of it.

mod api;
mod gateway;
mod rules;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::eventually;
use crate::server::{Server, Watched};

/// Distinctive, so that a test can search for leaks.
pub const TOKEN: &str = "MTQ1.canary-discord-token.Zx81";
/// The bot, its role and its server have the ids that Discord's recorded events use.
pub const BOT: &str = "1457469483726668048";
pub const BOT_ROLE: &str = "1457473602180878604";
pub const SERVER: &str = "1457468924290662599";
pub const GENERAL: &str = "1457510428359004343";
pub const OWNER: &str = "1001";
/// The channel of the owner's direct messages.
pub const DIRECT: &str = "51001";

pub struct Discord {
    state: Arc<Watched<State>>,
    server: Server,
}

/// What a test may change about the service.
pub struct Account {
    pub token: String,
    pub content_intent: bool,
    pub logins_left: u64,
    pub heartbeat_ms: u64,
    /// The only session that can be resumed.
    pub session: Option<String>,
    /// The message made for each recent nonce.
    pub nonces: HashMap<String, Value>,
    /// Part of every file's address, so that a change expires them all.
    pub signature: u64,
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `POST channels/*/messages`.
    pub route: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    pub file: Option<Vec<u8>>,
    pub at: Instant,
}

pub enum Fault {
    /// Refuses with this status and body.
    Status(u16, Value),
    /// Acts, and says that the route has no request left for a second.
    LastInBucket,
    /// Acts, forgets every nonce if told to, and cuts the connection.
    DropAfterAccept {
        forgets: bool,
    },
    HangAfterAccept,
}

#[derive(Default)]
struct State {
    account: Account,
    port: u16,
    last_id: u64,
    channels: BTreeMap<String, Value>,
    /// Everyone's, oldest first.
    messages: Vec<Value>,
    files: HashMap<String, Vec<u8>>,
    calls: Vec<Call>,
    faults: HashMap<String, VecDeque<Fault>>,
    /// Calls whose path begins so get a 500.
    broken: Option<String>,
    history_broken: bool,
    violations: Vec<String>,
    link: gateway::Link,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            token: TOKEN.into(),
            content_intent: true,
            logins_left: 1000,
            heartbeat_ms: 41_250,
            session: None,
            nonces: HashMap::new(),
            signature: 0,
        }
    }
}

pub fn user(id: &str) -> Value {
    let name = match id {
        BOT => "Rocky Bot",
        OWNER => "Olive",
        _ => "Gus",
    };
    json!({ "id": id, "username": format!("u{id}"), "global_name": name, "bot": id == BOT })
}

impl State {
    fn next_id(&mut self) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
        self.last_id = self.last_id.max((now - 1_420_070_400_000) << 22) + 1;
        self.last_id.to_string()
    }

    fn post(&mut self, channel: &str, fields: Value) -> Value {
        let mut message = json!({
            "id": self.next_id(), "channel_id": channel, "type": 0, "author": user(OWNER), "content": "",
            "timestamp": "2026-01-05T00:49:53.676000+00:00", "edited_timestamp": null, "attachments": [],
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.channels.get_mut(channel).unwrap()["last_message_id"] = message["id"].clone();
        self.messages.push(message.clone());
        self.link.dispatch("MESSAGE_CREATE", message.clone());
        message
    }

    fn file_url(&self, id: &str) -> String {
        format!("http://127.0.0.1:{}/files/{id}/{}", self.port, self.account.signature)
    }
}

impl Discord {
    /// With one server, its channel [`GENERAL`], and [`DIRECT`].
    pub fn start() -> Self {
        let state = Arc::<Watched<State>>::default();
        let server = Server::start(0, api::router(state.clone()));
        state.change(|state| state.port = server.address.port());
        let discord = Self { state, server };
        discord.add_channel(json!({ "id": GENERAL, "type": 0, "name": "general", "guild_id": SERVER }));
        discord.add_channel(json!({ "id": DIRECT, "type": 1, "recipients": [user(OWNER)] }));
        discord
    }

    pub fn url(&self) -> String {
        format!("http://{}/api/v10", self.server.address)
    }

    pub fn account(&self, change: impl FnOnce(&mut Account)) {
        self.state.change(|state| change(&mut state.account));
    }

    pub fn add_channel(&self, channel: Value) {
        self.state.change(|state| state.channels.insert(channel["id"].as_str().unwrap().into(), channel));
    }

    /// Adds a thread to [`GENERAL`].
    pub fn add_thread(&self, id: &str, archived: bool) {
        self.add_channel(json!({
            "id": id, "type": 11, "name": "plans", "guild_id": SERVER, "parent_id": GENERAL,
            "thread_metadata": { "archived": archived },
        }));
    }

    /// The owner writes.
    pub fn say(&self, channel: &str, text: &str) -> Value {
        self.post(channel, json!({ "content": text }))
    }

    /// A message from the owner, with any of its fields replaced.
    pub fn post(&self, channel: &str, fields: Value) -> Value {
        self.state.change(|state| state.post(channel, fields))
    }

    pub fn edit(&self, message: &Value, text: &str) {
        self.state.change(|state| {
            let message = state.messages.iter_mut().find(|it| it["id"] == message["id"]).unwrap();
            (message["content"], message["edited_timestamp"]) =
                (text.into(), "2026-01-05T00:50:00+00:00".into());
            state.link.dispatch("MESSAGE_UPDATE", message.clone());
        });
    }

    /// An entry for a message's `attachments`.
    pub fn upload(&self, name: &str, bytes: &[u8]) -> Value {
        self.state.change(|state| {
            let id = state.next_id();
            state.files.insert(id.clone(), bytes.into());
            json!({ "id": id, "filename": name, "size": bytes.len(), "url": state.file_url(&id) })
        })
    }

    /// Returns the event's data.
    pub fn press(&self, prompt: &Value, label: &str, who: &str) -> Value {
        let buttons = prompt["components"][0]["components"].as_array().unwrap();
        let button = buttons.iter().find(|it| it["label"] == label).unwrap();
        self.state.change(|state| {
            let channel = state.channels[prompt["channel_id"].as_str().unwrap()].clone();
            let mut press = json!({
                "id": state.next_id(), "type": 3, "token": "ticket", "channel": channel, "message": prompt,
                "data": { "component_type": 2, "custom_id": button["custom_id"] },
            });
            match channel["guild_id"].is_string() {
                true => press["member"] = json!({ "user": user(who) }),
                false => press["user"] = user(who),
            }
            state.link.dispatch("INTERACTION_CREATE", press.clone());
            press
        })
    }

    pub fn dispatch(&self, kind: &str, data: Value) {
        self.state.change(|state| state.link.dispatch(kind, data));
    }

    /// Waits until the bot is connected, and its heartbeat names an event that came after all so far.
    #[track_caller]
    pub fn wait_until_heard(&self) {
        let mut mark = (0, 0);
        eventually("the bot to have heard everything", || {
            self.state.change(|state| state.link.probe(&mut mark))
        });
    }

    /// Cuts the socket, or closes it with a code.
    pub fn drop_socket(&self, code: Option<u16>) {
        self.state.change(|state| state.link.end(code));
    }

    /// The socket stays open, and carries nothing more.
    pub fn stall_socket(&self) {
        self.state.change(|state| state.link.stalled = true);
    }

    /// `identify` or `resume`, for each try.
    pub fn logins(&self) -> Vec<&'static str> {
        self.state.read().link.logins.clone()
    }

    pub fn go_offline(&mut self) {
        self.server.stop();
        self.drop_socket(None);
    }

    pub fn come_back(&mut self) {
        self.server = Server::start(self.server.address.port(), api::router(self.state.clone()));
    }

    pub fn fail(&self, route: &str, fault: Fault) {
        self.state.change(|state| state.faults.entry(route.into()).or_default().push_back(fault));
    }

    /// Every call about this channel gets a 500, until that is `None`.
    pub fn break_down(&self, channel: Option<&str>) {
        self.state.change(|state| state.broken = channel.map(|id| format!("channels/{id}")));
    }

    /// Only reading [`GENERAL`]'s history gets a 500.
    pub fn break_history(&self, broken: bool) {
        self.state.change(|state| state.history_broken = broken);
    }

    /// The bot's messages in a channel, as they stand.
    pub fn sent(&self, channel: &str) -> Vec<Value> {
        let is_meant = |it: &&Value| it["channel_id"] == channel && it["author"]["id"] == BOT;
        self.state.read().messages.iter().filter(is_meant).cloned().collect()
    }

    pub fn texts(&self, channel: &str) -> Vec<String> {
        self.sent(channel).iter().map(|it| it["content"].as_str().unwrap().into()).collect()
    }

    /// Those whose route begins with this.
    pub fn calls(&self, route: &str) -> Vec<Call> {
        self.state.read().calls.iter().filter(|it| it.route.starts_with(route)).cloned().collect()
    }
}

impl Drop for Discord {
    fn drop(&mut self) {
        let violations = self.state.read().violations.clone();
        if std::thread::panicking() {
            eprintln!("--- malformed requests to Discord ---\n{violations:#?}\n--- calls to Discord ---");
            self.calls("").iter().for_each(|it| eprintln!("{} {:.200}", it.route, it.body.to_string()));
        } else {
            assert!(violations.is_empty(), "the daemon made malformed requests: {violations:#?}");
        }
    }
}
