//! A channel's handle on the supervisor: where messages come in.

use std::sync::Arc;

use anyhow::{Context, Result};
use rockpool_ipc::Seq;
use tokio::sync::watch;

use crate::host::Host;
use crate::store::{Fate, Role, TurnState};
use crate::{ChatId, GroupConfig, GroupId, Incoming, Settings, Trigger, lock, trigger};

#[derive(Clone)]
pub struct Inbox {
    host: Arc<Host>,
    channel: String,
}

impl Inbox {
    pub(crate) fn new(host: Arc<Host>, channel: &str) -> Self {
        Self { host, channel: channel.into() }
    }

    /// Stores messages and the channel's place in its stream, durably and together. Repeats are dropped.
    /// After an error nothing was stored, so nothing may be acknowledged.
    pub fn accept(&self, messages: &[Incoming], checkpoint: Option<&str>) -> Result<()> {
        let settings = self.host.settings();
        self.host.store.write_durably(|tx| {
            for message in messages {
                let chat = self.chat(&message.place.chat);
                if let Some((group, config)) = settings.group_of(&chat) {
                    let owner = settings.is_owner(&self.channel, &message.sender);
                    tx.add_message(
                        group,
                        &chat,
                        message,
                        role(&settings, group, config, message, owner),
                        owner,
                    )?;
                } else if tx.is_private(&chat)?.is_none() {
                    tracing::info!(
                        "{chat} is not registered; to serve it, run `rockpool group add NAME {chat}`"
                    );
                }
                tx.saw_chat(&chat, message)?;
            }
            checkpoint.map_or(Ok(()), |it| tx.set_meta(&self.checkpoint_key(), it))
        })?;
        self.host.announce();
        Ok(())
    }

    pub fn checkpoint(&self) -> Result<Option<String>> {
        self.host.store.read(|tx| tx.meta(&self.checkpoint_key()))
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

    fn checkpoint_key(&self) -> String {
        format!("checkpoint {}", self.channel)
    }
}

fn role(settings: &Settings, group: &GroupId, config: &GroupConfig, message: &Incoming, owner: bool) -> Role {
    let always = config.trigger.map_or(message.private, |trigger| trigger == Trigger::Always);
    if group.is_main() && !owner {
        // Not even as context: `main` would be acting on a stranger's words with the owner's powers.
        Role::NotAllowed
    } else if always || message.addressed || trigger::mentions(&message.text, &settings.name) {
        Role::Trigger
    } else {
        Role::Context
    }
}
