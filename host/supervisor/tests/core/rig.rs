//! A supervisor with the groups `main`, `family` and `club`, whose chats are named as they are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use jiff::tz::TimeZone;
use rockpool_container::Sandboxes;
use rockpool_proxy::{Proxy, Routing};
use rockpool_supervisor::jobs::{self, Called, Consent, Jobs, Origin, Prompt};
use rockpool_supervisor::store::{self, Fate};
use rockpool_supervisor::*;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::fake_sandbox::{Agent, FakePort, Names};

pub const OWNER: &str = "olive";
const MIGRATIONS: &[&str] = &[
    store::SCHEMA,
    store::TRUST_SCHEMA,
    receipts::SCHEMA,
    store::CHAT_LIFE_SCHEMA,
    store::JOB_TURNS_SCHEMA,
    store::PRUNED_SCHEMA,
    store::THREAD_SCHEMA,
    store::GROWTH_SCHEMA,
    store::RECOVERY_SCHEMA,
    store::RUNS_SCHEMA,
    store::PEOPLE_SCHEMA,
    store::PREVIEWS_SCHEMA,
    store::STANDING_SCHEMA,
    store::EXPOSURE_SCHEMA,
    rockpool_supervisor::jobs::acknowledging::SCHEMA,
    receipts::GROUNDS_SCHEMA,
    receipts::PRUNING_SCHEMA,
];

struct FakeChat(mpsc::UnboundedSender<Outgoing>);

#[async_trait]
impl Adapter for FakeChat {
    async fn receive(&self, _: Inbox) {}
}

#[async_trait]
impl Channel for FakeChat {
    fn traits(&self) -> Traits {
        Traits { splits_pastes_at: Some(4096), ..Traits::of("a fake chat") }
    }

    fn split(&self, markdown: &str) -> Vec<Part> {
        vec![Part { text: markdown.into(), markup: None }]
    }

    async fn send(&self, outgoing: &Outgoing) -> Result<String, SendError> {
        self.0.send(outgoing.clone()).ok();
        Ok(outgoing.key.clone())
    }
}

pub struct Rig {
    pub jobs: Jobs,
    supervisor: Supervisor,
    folder: tempfile::TempDir,
    max_live: usize,
    work: mpsc::UnboundedReceiver<Agent>,
    sent: mpsc::UnboundedReceiver<Outgoing>,
    live: Names,
}

impl Rig {
    pub fn new(max_live: usize) -> Self {
        let group = |name: &str, chats: &[&str]| {
            let chats = chats.iter().map(|chat| ChatId::new("chat", chat)).collect();
            (
                name.parse().unwrap(),
                GroupConfig { chats, trigger: Some(Trigger::Always), ..GroupConfig::default() },
            )
        };
        let settings = Settings {
            name: "Rocky".into(),
            location: None,
            timezone: TimeZone::UTC,
            channels: [("chat".into(), ChannelSettings { owners: vec![OWNER.into()], ..Default::default() })]
                .into(),
            groups: [
                group("main", &["main"]),
                group("family", &["family", "kids"]),
                group("club", &["club"]),
            ]
            .into(),
            editors: BTreeMap::new(),
            private: BTreeMap::new(),
            private_chats: Vec::new(),
            limits: LimitsConfig::default(),
            idle: Duration::from_secs(60),
            autonomy: Default::default(),
            leaks: Arc::default(),
            checkpoints: Default::default(),
            totp: None,
            language: Language::English,
            media: MediaConfig::default(),
        };
        Self::start(tempfile::tempdir().unwrap(), settings, max_live)
    }

    fn start(folder: tempfile::TempDir, settings: Settings, max_live: usize) -> Self {
        let home = Home::open(folder.path()).unwrap();
        let store = Store::open(&home.data("rockpool.db"), MIGRATIONS).unwrap();
        let provider = serde_json::json!({"kind": "anthropic", "model": "claude-sonnet-4-5", "api_key": "unused", "base_url": "http://127.0.0.1:9"});
        let provider = rockpool_proxy::provider("fake", &serde_json::from_value(provider).unwrap()).unwrap();
        let routing = Routing {
            providers: [("fake".into(), provider)].into(),
            default: "fake".into(),
            fallback: Vec::new(),
            hints: BTreeMap::new(),
            groups: BTreeMap::new(),
            budgets: Default::default(),
            timezone: TimeZone::UTC,
            credentials: Default::default(),
        };
        let ((to_test, work), (chat, sent)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (live, tools) = (Names::default(), Toolbox::default());
        tools.replace([Arc::new(SendMessage) as _].into_iter().chain(jobs::tools()).collect());
        let supervisor = Supervisor::start(Parts {
            sandboxes: Sandboxes::on(Box::new(FakePort { work: to_test, live: live.clone() }), home.root()),
            proxy: Proxy::new(routing, store.connection()),
            editor: Box::new(|_| anyhow::bail!("there is no config file")),
            channels: [("chat".into(), Arc::new(FakeChat(chat)) as _)].into(),
            home,
            store,
            settings,
            tools,
            max_live,
            lasting: true,
            take_private: |_, _| Ok(()),
            procedures: |_, _, _| Ok(String::new()),
            reminders: None,
        })
        .unwrap();
        Self { jobs: supervisor.jobs(), supervisor, folder, max_live, work, sent, live }
    }

    pub async fn restart(self) -> Self {
        let settings = Settings::clone(&self.jobs.settings());
        self.supervisor.shutdown().await;
        assert!(self.live.lock().unwrap().is_empty(), "a sandbox outlived its daemon");
        Self::start(self.folder, settings, self.max_live)
    }

    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        let mut settings = Settings::clone(&self.jobs.settings());
        change(&mut settings);
        self.supervisor.configure(Ok(settings));
    }

    pub fn set_policy(&self, autonomy: serde_json::Value) {
        self.configure(|it| it.autonomy = serde_json::from_value(autonomy).unwrap());
    }

    /// Returns the message's id.
    pub fn say(&self, chat: &str, sender: &str, text: &str) -> String {
        static IDS: AtomicU32 = AtomicU32::new(0);
        let id = IDS.fetch_add(1, Ordering::Relaxed).to_string();
        let message = Incoming {
            place: Place { chat: chat.into(), thread: None },
            sender: sender.into(),
            sender_name: sender.into(),
            id: id.clone(),
            sent_at: jiff::Timestamp::now(),
            text: text.into(),
            ..Incoming::default()
        };
        self.jobs.inbox("chat").accept(&[message]).unwrap();
        id
    }

    pub fn fate(&self, chat: &str, id: &str) -> Fate {
        self.jobs.inbox("chat").fate(chat, id).unwrap()
    }

    /// The next work that any sandbox is given within so many seconds.
    pub async fn work_within(&mut self, seconds: u64) -> Option<Agent> {
        timeout(Duration::from_secs(seconds), self.work.recv()).await.ok()?
    }

    /// Work that needs no wait.
    pub async fn work(&mut self) -> Agent {
        self.work_within(1).await.expect("no sandbox was given work within a second")
    }

    /// Starts a turn, and returns its agent.
    pub async fn ask(&mut self, chat: &str, sender: &str, text: &str) -> Agent {
        self.say(chat, sender, text);
        self.work().await
    }

    pub async fn sent(&mut self) -> Outgoing {
        timeout(Duration::from_secs(5), self.sent.recv()).await.expect("nothing was sent").unwrap()
    }

    pub async fn text(&mut self) -> String {
        self.sent().await.part.text
    }

    /// Has the agent reply, and sees that arrive.
    pub async fn finish(&mut self, agent: &Agent, text: &str) {
        agent.reply(text);
        assert_eq!(self.text().await, text);
    }

    /// All that is sent within two seconds, each after its chat.
    pub async fn all_sent(&mut self) -> Vec<String> {
        sleep(Duration::from_secs(2)).await;
        std::iter::from_fn(|| self.sent.try_recv().ok())
            .map(|it| format!("{}: {}", it.place.chat, it.part.text))
            .collect()
    }

    pub async fn live(&self) -> Vec<String> {
        sleep(Duration::from_secs(1)).await;
        self.live.lock().unwrap().iter().cloned().collect()
    }

    /// Approves whatever waits.
    pub fn approve(&self) {
        let pending = self.jobs.store().read(|tx| tx.pending_approvals()).unwrap();
        self.say("main", OWNER, &format!("{} approve", pending[0].token));
    }

    pub fn outcomes(&self) -> Vec<String> {
        let receipts = self.jobs.store().read(|tx| receipts::list(tx, None, 100)).unwrap();
        receipts.iter().map(|it| format!("{} {}", it.tool, it.outcome)).collect()
    }

    fn job(&self, label: &str, urgent: bool) -> jobs::Job {
        let origin = Origin {
            group: "family".parse().unwrap(),
            chat: None,
            thread: None,
            label: label.into(),
            urgent,
        };
        self.jobs.begin(&origin).unwrap()
    }

    /// A task of the family's that is due now.
    pub fn task(&self, text: &str) -> JoinHandle<anyhow::Result<String>> {
        let (job, prompt) = (
            self.job("task 1", false),
            Prompt { text: text.into(), fresh: false, provider: None, speak: true },
        );
        tokio::spawn(async move { Ok(job.ask(prompt).await?.0) })
    }

    /// A step of one of the family's procedures.
    pub fn step(&self, tool: &'static str, input: serde_json::Value) -> JoinHandle<Called> {
        let job = self.job("procedure leak", true);
        tokio::spawn(async move { job.call(tool, &input, Consent::ByPolicy, &|| Ok(())).await.unwrap() })
    }
}
