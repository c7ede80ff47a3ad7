//! The supervisor in this process, with the real runner and the adapter on a stand-in device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use library::prelude::{InboundMessage, MessageExt, MessageInfo, wa};
use library::types::message::MessageSource;
use rockpool_channels::whatsapp::linked::{Config, Linked, Login, Number, library};
use rockpool_container::Sandboxes;
use rockpool_proxy::{Credentials, Proxy, Routing};
use rockpool_supervisor::{
    Channel, ChannelSettings, ConfigChange, Home, Parts, SendFile, Settings, Store, Supervisor,
};
use rockpool_testkit::{API_KEY, Dialect, Install, Reply, World, eventually};
use tokio::runtime::{Builder, Runtime};

use super::server::*;
use crate::contract::{Platform, contract};

pub struct Rig {
    pub server: Arc<Server>,
    pub settings: Arc<Mutex<Settings>>,
    pub backend: &'static str,
    number: Number,
    running: Option<(Runtime, Supervisor, Arc<Linked>)>,
    ids: AtomicUsize,
    /// For the scripted model and the commands. Its own daemon never starts.
    pub world: World,
}

impl Rig {
    pub fn running(number: Number) -> Self {
        let mut rig = Self::new(number);
        rig.link();
        rig.start();
        rig
    }

    /// The owner's chat is `main`, and the family group and the chat with Mai are `family`.
    pub fn new(number: Number) -> Self {
        let (world, server) = (crate::stopped(), Arc::new(Server::default()));
        // Makes the database.
        world.status();
        server.state().account = if number == Number::Owner { OWNER } else { ASSISTANT };
        let groups = format!(
            "main.chats = ['whatsapp:{OWNER}']\nfamily.chats = ['whatsapp:{FAMILY}', 'whatsapp:{MAI}']"
        );
        let owners = vec!["+44 7700 900-001".into()];
        let channel = ChannelSettings { owners, live_replies: true, ..Default::default() };
        let settings = Settings {
            name: "Rocky".into(),
            timezone: jiff::tz::TimeZone::UTC,
            channels: BTreeMap::from([("whatsapp".into(), channel)]),
            groups: toml::from_str(&groups).unwrap(),
            editors: Default::default(),
            limits: Default::default(),
            idle: Duration::from_secs(60),
            autonomy: Default::default(),
            tools: vec![Arc::new(SendFile)],
            leaks: Arc::default(),
            totp: None,
            language: Default::default(),
            media: Default::default(),
        };
        let settings = Arc::new(Mutex::new(settings));
        Self { server, settings, backend: "none", number, running: None, ids: AtomicUsize::new(0), world }
    }

    pub fn login(&self) -> PathBuf {
        self.world.home().join("secrets/logins/whatsapp")
    }

    pub fn link(&self) {
        // A child that another test has forked holds a copy of the lock for a moment.
        eventually("the login's lock", || Login::lock(&self.login()).and_then(|it| it.finish()).is_ok());
        eventually("the lock's release", || Login::lock(&self.login()).is_ok() || self.running.is_some());
    }

    pub fn start(&mut self) {
        rockpool_proxy::install_tls();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (home, settings) = (Home::open(self.world.home()).unwrap(), self.settings.clone());
        home.global().unwrap();
        let url = self.world.model.url(Dialect::Anthropic);
        let provider = format!(
            "kind = 'anthropic'\nmodel = 'scripted'\nimages = true\napi_key = '{API_KEY}'\nbase_url = '{url}'"
        );
        let provider = rockpool_proxy::provider("main", &toml::from_str(&provider).unwrap()).unwrap();
        let routing = Routing {
            fallback: Vec::new(),
            hints: Default::default(),
            budgets: Default::default(),
            providers: BTreeMap::from([("main".into(), provider)]),
            default: "main".into(),
            groups: BTreeMap::new(),
            timezone: jiff::tz::TimeZone::UTC,
            credentials: Credentials::new(&BTreeMap::new()).unwrap(),
        };
        let linked = Arc::new(Linked::on(self.server.clone(), &Config { number: self.number }, self.login()));
        let sandbox = toml::from_str(&format!("backend = '{}'", self.backend)).unwrap();
        let database = home.data("rockpool.db");
        let version = rusqlite::Connection::open(&database).unwrap();
        let version: u8 = version.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
        let entered = runtime.enter();
        let store = Store::open(&database, &vec![""; version.into()]).unwrap();
        let parts = Parts {
            store: store.clone(),
            settings: self.settings.lock().unwrap().clone(),
            sandboxes: Sandboxes::new(sandbox, home.root(), Path::new(env!("CARGO_BIN_EXE_rockpool-runner"))),
            max_live: 2,
            proxy: Proxy::new(routing, store.connection()),
            editor: Box::new(move |change| Ok(apply(&mut settings.lock().unwrap(), change))),
            channels: BTreeMap::from([("whatsapp".into(), linked.clone() as Arc<dyn Channel>)]),
            home,
        };
        let supervisor = Supervisor::start(parts).unwrap();
        drop(entered);
        self.running = Some((runtime, supervisor, linked));
    }

    pub fn stop(&mut self) {
        if let Some((runtime, supervisor, _)) = self.running.take() {
            runtime.block_on(supervisor.shutdown());
            self.server.state().client = None;
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        eventually("the lock's release", || Login::lock(&self.login()).is_ok());
        self.start();
    }

    pub fn with_channel<T>(&self, work: impl AsyncFnOnce(&Linked) -> T) -> T {
        let (runtime, _, linked) = self.running.as_ref().unwrap();
        runtime.block_on(work(linked))
    }

    /// A new message's envelope.
    pub fn info(&self, chat: &str, sender: &str) -> MessageInfo {
        let (chat, sender) = (jid(chat), jid(sender));
        let is_from_me = [self.server.state().account, ACCOUNT_LID].contains(&sender.user.as_str());
        MessageInfo {
            id: format!("AC{:04}", self.ids.fetch_add(1, Ordering::Relaxed)),
            push_name: if is_from_me || sender.user == OWNER { "Olive" } else { "Mai" }.into(),
            timestamp: library::chrono::DateTime::from_timestamp(jiff::Timestamp::now().as_second(), 0)
                .unwrap(),
            source: MessageSource { chat, sender, is_from_me, ..Default::default() },
            ..Default::default()
        }
    }

    /// As the library does before it acknowledges.
    pub fn store(&self, batch: &[InboundMessage]) {
        eventually("a connection", || self.server.state().client.is_some());
        let session = self.server.state().client.as_ref().unwrap().0.clone();
        self.with_channel(async |_| session.store(batch).await).unwrap();
    }

    /// Returns all that was sent because of it.
    pub fn deliver(&self, info: MessageInfo, message: wa::Message) -> Vec<Sent> {
        let earlier = self.server.state().sent.len();
        self.store(&[inbound(info, message)]);
        self.settle();
        self.server.state().sent[earlier..].to_vec()
    }

    pub fn post(&self, chat: &str, sender: &str, message: wa::Message) -> Vec<Sent> {
        self.deliver(self.info(chat, sender), message)
    }

    pub fn settle(&self) {
        Install::settle(&self.world);
    }

    pub fn prompt(&self) -> String {
        self.world.model.requests().pop().unwrap().prompt()
    }

    pub fn will_say(&self, text: &str) {
        self.world.model.will([Reply::text(text)]);
    }

    pub fn wait_for_problem(&self, words: &str) {
        self.world.wait_for_status(words, |status| status.to_string().contains(words));
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop();
    }
}

fn apply(settings: &mut Settings, change: &ConfigChange) -> Settings {
    match change {
        ConfigChange::AddChat { group, chat } => {
            settings.groups.entry(group.clone()).or_default().chats.push(chat.clone());
        }
        ConfigChange::MoveChat { from, to } => {
            let chats = settings.groups.values_mut().flat_map(|group| &mut group.chats);
            chats.filter(|chat| *chat == from).for_each(|chat| *chat = to.clone());
        }
        ConfigChange::AddOwner { .. } => panic!("nobody should become an owner"),
    }
    settings.clone()
}

/// The owner's chat with themselves.
struct SelfChat {
    rig: Rig,
    last: Vec<InboundMessage>,
    /// While disconnected.
    held: Option<Vec<InboundMessage>>,
}

contract!(SelfChat);

impl Platform for SelfChat {
    const LIMIT: usize = 4000;

    fn start() -> Self {
        let mut rig = Rig::new(Number::Owner);
        rig.settings.lock().unwrap().autonomy = toml::from_str("always_ask = ['shell']").unwrap();
        rig.link();
        rig.start();
        Self { rig, last: Vec::new(), held: None }
    }

    fn world(&mut self) -> &mut World {
        &mut self.rig.world
    }

    fn restart(&mut self) {
        self.rig.restart();
    }

    fn settle(&mut self) {
        self.rig.settle();
    }

    fn say(&mut self, words: &str) {
        self.last = vec![inbound(self.rig.info(OWNER, OWNER), text(words))];
        self.repeat();
    }

    fn repeat(&mut self) {
        match &mut self.held {
            Some(held) => held.extend(self.last.clone()),
            None => self.rig.store(&self.last),
        }
    }

    fn texts(&self) -> Vec<String> {
        let unsigned =
            |it: &Sent| it.message.text_content().unwrap().strip_prefix("*Rocky:*\n").unwrap().into();
        self.rig.server.state().sent.iter().map(unsigned).collect()
    }

    fn defer_next_send(&mut self) {
        self.rig.server.state().reject_next = Some("429");
    }

    fn lose_next_receipt(&mut self) {
        self.rig.server.state().break_after_next = true;
    }

    fn disconnect(&mut self) {
        self.held = Some(Vec::new());
        self.rig.server.emit(disconnected());
    }

    fn wait_for_deferred_send(&self) {
        self.rig.world.wait_for_status("a waiting reply", |status| status["outbox"]["pending"] == 1);
        assert!(self.texts().is_empty());
    }

    fn reconnect(&mut self) {
        self.rig.store(&self.held.take().unwrap());
        self.rig.server.emit(connected());
    }
}
