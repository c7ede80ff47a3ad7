//! What the reminders' feature needs of the supervisor: to speak with no run, and to hear what people answer.

use std::sync::Arc;

use anyhow::Result;
use fluent_bundle::FluentArgs;

use super::Host;
use crate::store::{Queued, Tx};
use crate::{ChatId, Choice, GroupId, Incoming, OutgoingKind, PersonId, Settings, people, receipts};

/// What someone wants done, by a command, a button or a reply.
#[derive(Clone, Debug, PartialEq)]
pub enum ReminderCommand {
    List,
    /// With no number, the one that the chat got last.
    Done(Option<i64>),
    /// A number, a time, both or neither, as they were typed.
    Snooze(String),
    Cancel(i64),
}

/// Whether a button's data is what one of a reminder's holds.
pub(crate) fn is_reminders_button(data: &str) -> bool {
    matches!(data.split(' ').collect::<Vec<_>>()[..], ["/done", id] | ["/snooze", id, _] if id.parse::<u64>().is_ok())
}

/// The feature's side. Each is called within the transaction that records its cause.
pub trait ReminderDesk: Send + Sync {
    /// What `text` commands, as a reply to the outbox's row `send`.
    fn read_reply(&self, tx: &Tx, send: i64, text: &str) -> Result<Option<ReminderCommand>>;

    /// Carries out a command from a chat, whose sender may be an owner. Returns the answer, as Markdown.
    fn obey(
        &self,
        voice: Voice,
        from: (&ChatId, &Incoming, bool),
        command: &ReminderCommand,
    ) -> Result<Option<String>>;

    /// The platform has refused the outbox's row `send`. Returns whether that is seen to, and so no news for the owner.
    fn refused(&self, voice: Voice, send: i64) -> Result<bool>;
}

/// Answers `/procedures` with these words after it, from someone in that group who may be an owner, in plain text.
pub type ProcedureDesk = fn(Voice, (&GroupId, bool), &[String]) -> Result<String>;

/// The host's way of speaking, within one transaction.
#[derive(Clone, Copy)]
pub struct Voice<'a> {
    pub(crate) host: &'a Host,
    pub tx: &'a Tx<'a>,
}

impl Voice<'_> {
    pub fn settings(&self) -> Arc<Settings> {
        self.host.settings()
    }

    pub fn home(&self) -> &crate::Home {
        &self.host.home
    }

    /// A message of the Fluent files, in the chat's language. It can use `sign` besides `variables`.
    pub fn words(&self, chat: &ChatId, id: &str, variables: &[(&str, &str)]) -> String {
        let sign = self.host.channels.get(chat.channel()).map_or("/", |it| it.command_sign());
        let variables = FluentArgs::from_iter(variables.iter().copied().chain([("sign", sign)]));
        self.settings().language_in(chat).format(id, &variables)
    }

    /// Queues what a group's agent wrote earlier, to be sent at most once. Returns its row in the outbox.
    /// `answers` are buttons, and the words that take their place where there are none. What is `confided` is only
    /// for those who read that chat: no history holds it, and no notice quotes it.
    pub fn say(
        &self,
        place: (&ChatId, Option<&str>),
        (group, confided): (&GroupId, bool),
        markdown: &str,
        answers: Option<(&[Choice], &str)>,
    ) -> Result<i64> {
        let mut markdown =
            receipts::mark_forged(self.tx, group, self.settings().language_in(place.0), markdown)?
                .into_owned();
        let (choices, instead) = answers.unzip();
        if !self.host.channels.get(place.0.channel()).is_some_and(|it| it.has_buttons()) {
            markdown.extend(instead.map(|words| format!("\n\n{words}")));
        }
        let choices = choices.unwrap_or_default();
        let queued = Queued { choices, confided, ..Queued::new(OutgoingKind::Message, place, &markdown) };
        self.host.enqueue(self.tx, &queued)
    }

    /// Has the chat's next turn read what was queued as `send`. `writer`'s agent worded it, at a time that is not
    /// known, so it carries the mark if that group was ever exposed.
    pub fn note_said(&self, (chat, writer): (&ChatId, &GroupId), occasion: &str, send: i64) -> Result<()> {
        let settings = self.settings();
        let Some((group, _)) = settings.group_of(chat) else { return Ok(()) };
        if self.tx.was_exposed(writer, None)? {
            self.tx.ensure_mark((group, chat), &crate::SourceKind::Earlier.unnamed())?;
        }
        let when = settings.local(jiff::Timestamp::now());
        self.tx.note_said((group, chat), &format!("On {when} you said in this chat, {occasion}"), send)
    }

    /// Leaves word for the chat's next turn.
    pub fn note(&self, chat: &ChatId, text: &str) -> Result<()> {
        self.settings().group_of(chat).map_or(Ok(()), |(group, _)| self.tx.leave_note_in((group, chat), text))
    }

    /// Whether the platform has said that several people are in it.
    pub fn is_shared(&self, chat: &ChatId) -> Result<bool> {
        Ok(self.tx.is_private(chat)? == Some(false))
    }

    /// Where this person alone reads, if any group still hears them. First come the chats that a group serves, and
    /// of those the one on `channel`.
    pub fn private_chats(&self, id: PersonId, channel: &str) -> Result<Vec<ChatId>> {
        let (settings, mut chats) = (self.settings(), Vec::new());
        let member = |group: &GroupId| people::member(self.tx, &settings, group, id).transpose();
        let Some(member) = self.tx.groups_of(id)?.iter().find_map(member).transpose()? else {
            return Ok(chats);
        };
        let is_served = |chat: &ChatId| settings.group_of(chat).is_some();
        for account in member.person.accounts {
            let platform = self.host.channels.get(&account.channel);
            // On the owner's own number, that chat is theirs with the owner.
            let is_owner = settings.is_owner(&account.channel, &account.sender);
            let offered = platform.and_then(|it| {
                it.private_chat(&account.sender).filter(|chat| is_owner || !it.is_owners_with_another(chat))
            });
            let offered = offered.map(|chat| ChatId::new(&account.channel, &chat));
            let served = account.private_chat.into_iter().chain(offered.clone()).find(is_served);
            chats.extend(match (served, offered) {
                (None, Some(chat)) if platform.is_some_and(|it| it.writes_first()) => Some(chat),
                // They have written there, though no owner has said yes to that chat.
                (None, Some(chat)) => self.tx.is_private(&chat)?.is_some().then_some(chat),
                (served, _) => served,
            });
        }
        // Nobody is waiting at a terminal or behind a program's request.
        chats.retain(|chat| !settings.is_console(chat) && !settings.takes_requests(chat.channel()));
        chats.sort_by_key(|chat| (!is_served(chat), chat.channel() != channel));
        Ok(chats)
    }
}
