//! A channel's handle on the supervisor: where messages come in.

use std::sync::Arc;

use anyhow::{Context, Result};
use rockpool_ipc::Seq;
use tokio::sync::watch;

use crate::admit::admit;
use crate::host::Host;
use crate::store::{Fate, TurnState, Tx};
use crate::{ChatId, Incoming, lock};

#[derive(Clone)]
pub struct Inbox {
    host: Arc<Host>,
    channel: String,
}

impl Inbox {
    pub(crate) fn new(host: Arc<Host>, channel: &str) -> Self {
        Self { host, channel: channel.into() }
    }

    /// Stores messages durably, dropping repeats. After an error nothing was stored, so nothing may be acknowledged.
    pub fn accept(&self, messages: &[Incoming]) -> Result<()> {
        let admit = |tx: &Tx, it: &Incoming| admit(&self.host, tx, &self.chat(&it.place.chat), it);
        self.host.store.write_durably(|tx| messages.iter().try_for_each(|message| admit(tx, message)))?;
        self.wake();
        Ok(())
    }

    /// Has the supervisor look at the store now, for what another process wrote there.
    pub fn wake(&self) {
        self.host.announce();
    }

    /// Says whether receiving works. Changes are logged, and `status` shows a problem while it lasts.
    pub fn health(&self, problem: Option<String>) {
        self.host.health(&format!("channel {}", self.channel), problem);
    }

    pub fn is_registered(&self, chat: &str) -> bool {
        self.host.settings().group_of(&self.chat(chat)).is_some()
    }

    /// What has become of a message so far.
    pub fn fate(&self, chat: &str, id: &str) -> Result<Fate> {
        self.host.store.read(|tx| {
            let seq = tx.find_message(&self.chat(chat), id)?.unwrap_or_default();
            Ok(tx.fate(seq)?.context("that message was not stored, as its chat is not registered")?.fate)
        })
    }

    /// Whether this approval still waits for an owner.
    pub fn is_pending(&self, token: &str) -> Result<bool> {
        self.host.store.read(|tx| Ok(tx.pending_approvals()?.iter().any(|it| it.token == token)))
    }

    /// Changes whenever any message's fate may have.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.host.changed.subscribe()
    }

    /// Ends the chat's turn, and drops what it has waiting. Returns whether there was any of either.
    pub fn stop(&self, chat: &str) -> Result<bool> {
        let (settings, chat) = (self.host.settings(), self.chat(chat));
        let Some((group, _)) = settings.group_of(&chat) else { return Ok(false) };
        let stopped = self.host.commit(|tx| {
            let cursor = tx.cursor(group, &chat)?.unwrap_or_default();
            let last = tx.last_trigger((group, &chat), Seq::MAX)?.map_or(0, |(seq, _)| seq).max(cursor);
            let turn = match tx.open_turns()?.into_iter().find(|turn| turn.chat == chat) {
                Some(turn) => turn,
                None if last > cursor => tx.open_turn((group, &chat), None, cursor, last)?,
                None => return Ok(false),
            };
            tx.cancel_approvals(Some(&chat))?;
            tx.close_turn(&turn, TurnState::Stopped, last, None)
        })?;
        if let Some(attempt) = lock(&self.host.running).get(&chat) {
            attempt.cancel();
        }
        Ok(stopped)
    }

    fn chat(&self, id: &str) -> ChatId {
        ChatId::new(&self.channel, id)
    }
}
