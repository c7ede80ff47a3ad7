//! The state that all of the supervisor's tasks share.

mod voice;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rockpool_proxy::Proxy;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::voice::is_reminders_button;
pub use self::voice::{ProcedureDesk, ReminderCommand, ReminderDesk, Voice};
use crate::checkpoints::Checkpoints;
use crate::mentions::{self, Resolved};
use crate::receipts::Receipts;
use crate::store::{Queued, Survey, Tx};
use crate::{Channel, ChatId, ConfigChange, GroupId, Home, Settings, Store, Traits, WentPrivate};

/// Makes a change in config.toml, and returns the settings that result.
pub type ConfigEditor = Box<dyn Fn(&ConfigChange) -> Result<Settings> + Send + Sync>;

/// Moves what the features keep of a chat to its private group.
pub type TakePrivate = fn(&Tx, &WentPrivate) -> Result<()>;

pub(crate) struct Host {
    pub home: Home,
    pub store: Store,
    pub settings: watch::Sender<Arc<Settings>>,
    pub proxy: Proxy,
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
    pub receipts: Receipts,
    pub editor: ConfigEditor,
    pub take_private: TakePrivate,
    pub procedures: ProcedureDesk,
    pub reminders: Option<Box<dyn ReminderDesk>>,
    /// False if the daemon ends with one reply, and so would cut a background job off.
    pub lasting: bool,
    /// The emergency stop, as the scheduler last saw it.
    pub stopped: watch::Sender<bool>,
    /// Notified after each commit, so that the scheduler needn't wait for its tick.
    pub stored: Notify,
    /// Sent by the scheduler after each commit and tick, for those who wait for something in the store.
    pub changed: watch::Sender<()>,
    /// By turn, what cancels each attempt. The scheduler does that once the store shows the turn closed.
    pub running: Mutex<HashMap<i64, CancellationToken>>,
    /// The first trigger of each chat that the database did not take, until people have been told.
    pub unstored: Mutex<HashMap<ChatId, String>>,
    /// Held while an erasure is swept. It has what the last sweep went by, and what that left undone.
    pub swept: Arc<tokio::sync::Mutex<(Survey, Option<String>)>>,
    /// Whether an owner let each of the latest runs write where no checkpoint could be taken, or else the refusal.
    pub unsaved_answers: Mutex<VecDeque<(String, Result<(), String>)>>,
    /// Notified when a recording begins to wait for the local Whisper.
    pub unheard: Notify,
    pub closing: CancellationToken,
    /// What a shutdown waits for.
    pub tasks: TaskTracker,
}

impl Host {
    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    pub fn checkpoints(&self) -> Checkpoints {
        let settings = self.settings();
        Checkpoints::new(&self.home, settings.checkpoints.clone(), settings.limits.disk_reserve_mb)
    }

    /// Those of the chat's platform.
    pub fn traits(&self, chat: &ChatId) -> Traits {
        self.channels.get(chat.channel()).map_or(Traits::of("a chat app"), |channel| channel.traits())
    }

    pub fn is_stopped(&self) -> bool {
        *self.stopped.borrow()
    }

    /// Returns at an emergency stop or a shutdown.
    pub async fn halted(&self) {
        self.closing.run_until_cancelled(self.stopped.subscribe().wait_for(|stopped| *stopped)).await;
    }

    pub fn change_config(&self, change: &ConfigChange) -> Result<()> {
        self.replace_settings((self.editor)(change)?);
        Ok(())
    }

    pub fn replace_settings(&self, new: Settings) {
        self.settings.send_modify(|old| *old = Arc::new(new.with_unconfigured_of(old)));
    }

    /// Has all work that waits or is parked looked at again, as new settings do.
    pub fn rescan(&self) {
        self.settings.send_modify(|_| ());
    }

    /// The provider that answers in this group, unless that is the assistant's.
    pub fn provider_of(&self, tx: &Tx, group: &GroupId) -> Result<Option<String>> {
        let chosen = tx.chosen_provider(group)?.filter(|name| self.has_provider(name));
        Ok(chosen.or_else(|| self.settings().group(group)?.provider.clone()))
    }

    pub fn has_provider(&self, name: &str) -> bool {
        self.proxy.models().iter().any(|(provider, _)| provider == name)
    }

    /// The one way into the outbox, so that nothing reaches a chat unchecked for secrets. Returns the send's number.
    pub fn enqueue(&self, tx: &Tx, queued: &Queued) -> Result<i64> {
        let redacted = self.settings().leaks.redact(queued.markdown);
        if redacted != queued.markdown {
            tracing::warn!("a secret was removed from a message to {}", queued.chat);
        }
        let Resolved { markdown, mentions } = self.with_names(tx, queued.chat, &redacted)?;
        let mut choices = queued.choices.to_vec();
        for choice in &mut choices {
            choice.label = self.as_sent(tx, queued.chat, &choice.label)?.markdown;
        }
        let send = tx.enqueue(&Queued { markdown: &markdown, choices: &choices, ..*queued })?;
        if let Some((group, _)) = self.settings().group_of(queued.chat) {
            tx.remark_on_send(group, send, queued)?;
        }
        tx.set_mentions(send, &mentions).map(|()| send)
    }

    /// With no secret, and with names for the people whom it mentions.
    pub fn as_sent(&self, tx: &Tx, chat: &ChatId, markdown: &str) -> Result<Resolved> {
        self.with_names(tx, chat, &self.settings().leaks.redact(markdown))
    }

    fn with_names(&self, tx: &Tx, chat: &ChatId, markdown: &str) -> Result<Resolved> {
        let channel = self.channels.get(chat.channel()).map(Arc::as_ref);
        mentions::resolve(tx, &self.settings(), (chat, channel), markdown)
    }

    /// Writes, and has the scheduler act on what was written.
    #[track_caller]
    pub fn commit<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.store.write(work).inspect(|_| self.announce())
    }

    pub fn announce(&self) {
        self.stored.notify_one();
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
}
