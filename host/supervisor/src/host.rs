//! Starting and stopping the supervisor, and the state that its tasks share.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rockpool_container::Sandboxes;
use rockpool_ipc::Watcher;
use rockpool_proxy::Proxy;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::failure::{self, Failure};
use crate::receipts::Receipts;
use crate::slots::Slots;
use crate::store::{Queued, Tx};
use crate::{
    Channel, ChatId, ConfigChange, GroupId, Home, Inbox, Settings, Store, alarm, lock, poll, sender, worker,
};

/// How long a send in flight gets to finish at shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// Makes a change in config.toml, and returns the settings that result.
pub type ConfigEditor = Box<dyn Fn(&ConfigChange) -> Result<Settings> + Send + Sync>;

pub struct Parts {
    pub home: Home,
    pub store: Store,
    pub settings: Settings,
    pub sandboxes: Sandboxes,
    pub max_live: usize,
    pub proxy: Proxy,
    pub editor: ConfigEditor,
    /// Work for any other channel's chats waits for a daemon that has it.
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
}

pub struct Supervisor(Arc<Host>);

impl Supervisor {
    /// Settles what the last daemon left open, then serves. The caller holds the home's lock.
    pub fn start(parts: Parts) -> Result<Self> {
        let host = Arc::new(Host {
            receipts: Receipts::new(&parts.home),
            home: parts.home,
            editor: parts.editor,
            stopped: AtomicBool::new(false),
            store: parts.store,
            settings: watch::Sender::new(Arc::new(parts.settings)),
            sandboxes: parts.sandboxes,
            slots: Slots::new(parts.max_live),
            proxy: parts.proxy,
            channels: parts.channels,

            watcher: Watcher::default(),
            stored: Notify::new(),
            changed: watch::Sender::new(()),
            workers: Mutex::default(),
            senders: Mutex::default(),
            running: Mutex::default(),
            wishes: Mutex::default(),
            expected: Mutex::default(),
            unstored: Mutex::default(),
            disk_standings: Mutex::default(),
            closing: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        // A sandbox left by the last daemon can't act on these turns: its link is dead, and it is removed
        // and its mailbox emptied before its group runs again.
        host.commit(|tx| {
            tx.run(
                "DELETE FROM faults WHERE source LIKE 'channel %' OR source IN ('config', 'restart')",
                (),
            )?;
            tx.unlist_sandbox(None)?;
            tx.look_for_damage()?;
            for turn in tx.open_turns()? {
                failure::record(&host, tx, &turn, &Failure::Interrupted)?;
            }
            tx.left_sending()?
                .iter()
                .try_for_each(|part| sender::in_doubt(&host, tx, part, "Rockpool stopped"))
        })?;
        host.receipts.sign_begun(&host.store).unwrap_or_else(|error| tracing::error!("{error:#}"));
        host.spawn(poll::run(Arc::clone(&host)));
        host.spawn(poll::reap(Arc::clone(&host)));
        host.spawn(crate::media::prune(Arc::clone(&host)));
        for (name, channel) in &host.channels {
            let (channel, inbox) = (Arc::clone(channel), Inbox::new(Arc::clone(&host), name));
            host.spawn(async move { channel.receive(inbox).await });
        }
        Ok(Self(host))
    }

    pub fn jobs(&self) -> crate::jobs::Jobs {
        crate::jobs::Jobs(Arc::clone(&self.0))
    }

    /// Tells people when the database can't be written. Returns only if it is damaged, and the daemon must exit.
    pub fn watch_database(&self) -> impl Future<Output = anyhow::Error> + use<> {
        let host = Arc::clone(&self.0);
        async move { alarm::watch(&host).await }
    }

    /// Takes a changed config, and tries parked turns again. The owner is told of an error, as the edit may have been
    /// meant to forbid something.
    pub fn configure(&self, settings: Result<Settings>) {
        if let Err(error) = &settings {
            let told = self.0.commit(|tx| match tx.faults()?.iter().any(|it| it.source == "config") {
                true => Ok(()),
                false => {
                    tx.tell_owner_later(&format!("The change to config.toml is not in force: {error:#}"))
                }
            });
            told.unwrap_or_else(|error| tracing::error!("{error:#}"));
        }
        self.0.health("config", settings.as_ref().err().map(|error| format!("{error:#}")));
        if let Ok(settings) = settings {
            self.0.replace_settings(settings);
        }
    }

    /// Ends every turn and sandbox. Whatever was unanswered stays due.
    pub async fn shutdown(self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        if tokio::time::timeout(SHUTDOWN_GRACE, self.0.tasks.wait()).await.is_err() {
            tracing::warn!("a send or a sandbox did not end in time; the next start will settle it");
        }
    }
}

pub(crate) struct Host {
    pub home: Home,
    pub store: Store,
    pub settings: watch::Sender<Arc<Settings>>,
    pub sandboxes: Sandboxes,
    pub slots: Slots,
    pub proxy: Proxy,
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
    pub receipts: Receipts,
    editor: ConfigEditor,
    /// The emergency stop, as the poll loop last saw it.
    pub stopped: AtomicBool,
    pub watcher: Watcher,
    /// Rung after each commit, so that the poll loop needn't wait for its tick.
    pub stored: Notify,
    /// Sent by the poll loop after each commit and tick, for those who follow a message's fate.
    pub changed: watch::Sender<()>,
    pub workers: Mutex<HashMap<GroupId, Arc<Notify>>>,
    pub senders: Mutex<HashMap<ChatId, Arc<Notify>>>,
    /// Cancels the attempt that is running in each chat.
    pub running: Mutex<HashMap<ChatId, CancellationToken>>,
    /// The jobs that wait for a sandbox, oldest first.
    pub wishes: Mutex<Vec<crate::jobs::Wish>>,
    /// The groups whose sandbox is worth starting ahead, each with the chat that may soon want it.
    pub expected: Mutex<HashMap<GroupId, ChatId>>,
    /// The first trigger of each chat that the database did not take, until people have been told.
    pub unstored: Mutex<HashMap<ChatId, String>>,
    pub disk_standings: Mutex<HashMap<GroupId, crate::disk::Standing>>,
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
}

impl Host {
    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    pub fn change_config(&self, change: &ConfigChange) -> Result<()> {
        self.replace_settings((self.editor)(change)?);
        Ok(())
    }

    fn replace_settings(&self, new: Settings) {
        self.settings.send_modify(|old| *old = Arc::new(new.with_editors_of(old)));
    }

    /// The one way into the outbox, so that nothing reaches a chat unchecked for secrets.
    pub fn enqueue(&self, tx: &Tx, queued: &Queued) -> Result<()> {
        let markdown = self.settings().leaks.redact(queued.markdown);
        if markdown != queued.markdown {
            tracing::warn!("a secret was removed from a message to {}", queued.chat);
        }
        tx.enqueue(&Queued { markdown: &markdown, ..*queued })
    }

    /// Writes, and has the poll loop act on what was written.
    #[track_caller]
    pub fn commit<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.store.write(work).inspect(|_| self.announce())
    }

    pub fn announce(&self) {
        self.stored.notify_one();
    }

    /// Has the group's sandbox started ahead. A group with work due is left alone, as a ring would retry a parked turn.
    pub fn expect(self: &Arc<Self>, tx: &Tx, group: GroupId, chat: ChatId) -> Result<()> {
        if self.settings().serves(&group, &chat) && tx.due_chats(&group)?.is_empty() {
            lock(&self.expected).insert(group.clone(), chat);
            self.ring(&self.workers, group, worker::run);
        }
        Ok(())
    }

    /// Records whether something works, and logs only the changes.
    pub fn health(&self, source: &str, problem: Option<String>) {
        let changed = self.store.write(|tx| match &problem {
            Some(problem) => tx.raise_fault(source, problem),
            None => tx.clear_fault(source),
        });
        match (changed, problem) {
            (Ok(false), _) => {}
            (Ok(true), None) => tracing::info!("{source} works again"),
            (_, Some(problem)) => tracing::error!("{source}: {problem}"),
            (Err(error), None) => tracing::error!("{error:#}"),
        }
    }

    /// Rings the task that serves `key`, starting it the first time.
    pub fn ring<K, F>(
        self: &Arc<Self>,
        tasks: &Mutex<HashMap<K, Arc<Notify>>>,
        key: K,
        run: impl FnOnce(Arc<Self>, K, Arc<Notify>) -> F,
    ) where
        K: Clone + Eq + std::hash::Hash,
        F: Future<Output = ()> + Send + 'static,
    {
        let start = |key: &K| {
            let bell = Arc::new(Notify::new());
            self.tasks.spawn(run(Arc::clone(self), key.clone(), Arc::clone(&bell)));
            bell
        };
        lock(tasks).entry(key).or_insert_with_key(start).notify_one();
    }

    /// Runs a task that has nothing to finish at shutdown.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.closing.clone().run_until_cancelled_owned(task));
    }
}
