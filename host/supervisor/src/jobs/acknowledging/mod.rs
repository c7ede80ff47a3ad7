//! Telling people something until one of them says that they have seen it. No model and no sandbox take part.
//!
//! Each message is queued in the caller's transaction, so that it is sent once whenever the daemon is killed.

pub(crate) mod rows;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::text::shorten;

use self::rows::Row;
pub use self::rows::withdraw;
use super::{Jobs, Origin};
use crate::host::Voice;
use crate::store::Tx;
use crate::{ChatId, Choice, GroupId, GroupRole, Member, Person, Settings, SourceKind, people};

pub const SCHEMA: &str = include_str!("schema.sql");
const MAX_TEXT_BYTES: usize = 3000;

/// The member whom a procedure's `escalate` means by this name.
pub fn person_named(tx: &Tx, settings: &Settings, group: &GroupId, name: &str) -> Result<Member> {
    let roster = people::roster(tx, settings, group)?;
    ensure!(!roster.is_empty(), "nobody is known as {name:?} until they have written in the group {group}");
    let id = people::pick(roster.iter().map(|it| &it.person), name)?.id;
    let member = roster.into_iter().find(|it| it.person.id == id).context("they have left")?;
    ensure!(member.role != GroupRole::Guest, "{name:?} is a guest, and only a member can acknowledge");
    Ok(member)
}

/// The name of whoever has acknowledged it, once someone has.
pub fn answer(tx: &Tx, id: i64) -> Result<Option<String>> {
    let Some(person) = open(tx, id)?.person else { return Ok(None) };
    Ok(Some(tx.person(person)?.map_or_else(|| person.to_string(), |it| it.name)))
}

/// Whether it says this, and nobody has answered it.
pub fn still_asks(tx: &Tx, id: i64, text: &str) -> Result<bool> {
    Ok(rows::get(tx, id)?.is_some_and(|it| it.person.is_none() && it.text == shorten(text, MAX_TEXT_BYTES)))
}

/// Without what would be markup or a link.
pub(crate) fn shown_name(person: &Person) -> String {
    let is_markup = |c: char| c.is_control() || c.is_ascii_punctuation() && !"'-".contains(c);
    let name = person.name.replace(is_markup, " ").split_whitespace().collect::<Vec<_>>().join(" ");
    if name.is_empty() { person.id.to_string() } else { name }
}

fn open(tx: &Tx, id: i64) -> Result<Row> {
    rows::get(tx, id)?.context("the acknowledgement was withdrawn")
}

impl Jobs {
    /// Tells the origin's chat. Returns the acknowledgement's number. `is_outside` says that some of the text may be
    /// a stranger's.
    pub fn ask_to_acknowledge(&self, tx: &Tx, origin: &Origin, text: &str, is_outside: bool) -> Result<i64> {
        let chat = self.chat_of(origin)?;
        let id = rows::add(tx, &origin.label, &origin.group, &shorten(text, MAX_TEXT_BYTES), is_outside)?;
        self.voice(tx).call_on(&open(tx, id)?, &chat, "acknowledge", None).map(|()| id)
    }

    /// Tells the person of that name, in private if they can be reached there. If the name is nobody's, the
    /// origin's chat is told again, and this returns why.
    pub fn escalate(&self, tx: &Tx, origin: &Origin, id: i64, name: &str) -> Result<Option<String>> {
        let (voice, it, own) = (self.voice(tx), open(tx, id)?, self.chat_of(origin)?);
        let person = match person_named(tx, &self.settings(), &origin.group, name) {
            Ok(member) => member.person,
            Err(error) => {
                return voice
                    .call_on(&it, &own, "acknowledge-again", None)
                    .map(|()| Some(format!("{error:#}")));
            }
        };
        match voice.private_chats(person.id, own.channel())?.first() {
            Some(chat) => voice.call_on(&it, chat, "acknowledge-again", None),
            None => voice.call_on(&it, &own, "acknowledge-again", Some(&person)),
        }
        .map(|()| None)
    }

    /// Tells every chat again that has been told.
    pub fn remind(&self, tx: &Tx, origin: &Origin, id: i64) -> Result<()> {
        let (it, own) = (open(tx, id)?, self.chat_of(origin)?);
        let mut chats = self.voice(tx).still_reached(&it)?;
        chats.extend((!chats.contains(&own)).then_some(own));
        chats.iter().try_for_each(|chat| self.voice(tx).call_on(&it, chat, "acknowledge-again", None))
    }
}

impl Voice<'_> {
    /// Takes a member's answer, which came from `place`, and tells everybody who was told.
    pub(crate) fn acknowledge(&self, it: &Row, by: &Person, place: (&ChatId, Option<&str>)) -> Result<()> {
        rows::set_person(self.tx, it.id, by.id)?;
        let others = self.still_reached(it)?;
        let others = others.iter().filter(|chat| *chat != place.0).map(|chat| (chat, None));
        for place in [place].into_iter().chain(others) {
            let words = [("name", shown_name(by)), ("text", it.text.clone())];
            let words = words.each_ref().map(|(key, value)| (*key, value.as_str()));
            self.tell(it, place, &self.words(place.0, "acknowledged", &words), None)?;
        }
        Ok(())
    }

    /// Of the chats that were told, those that are still the group's or a member's own.
    fn still_reached(&self, it: &Row) -> Result<Vec<ChatId>> {
        let (settings, mut private) = (self.settings(), Vec::new());
        let mut chats = rows::chats(self.tx, it.id)?;
        if chats.iter().any(|chat| !settings.reaches(&it.group, chat)) {
            for member in people::roster(self.tx, &settings, &it.group)? {
                private.extend(self.private_chats(member.person.id, "")?);
            }
        }
        chats.retain(|chat| settings.reaches(&it.group, chat) || private.contains(chat));
        Ok(chats)
    }

    /// `message` is the id of the words around its text.
    fn call_on(&self, it: &Row, chat: &ChatId, message: &str, mention: Option<&Person>) -> Result<()> {
        let mut text = self.words(chat, message, &[("text", &it.text)]);
        if let Some(person) = mention {
            text = format!("[{0}](person:{0}) {text}", person.id);
        }
        let button =
            Choice { label: self.words(chat, "button-acknowledge", &[]), answer: format!("/ack {}", it.id) };
        let hint = self.words(chat, "acknowledge-hint", &[("id", &it.id.to_string())]);
        let send = self.tell(it, (chat, None), &text, Some((&[button], &hint)))?;
        rows::add_send(self.tx, it.id, chat, send)
    }

    fn tell(
        &self,
        it: &Row,
        place: (&ChatId, Option<&str>),
        markdown: &str,
        answers: Option<(&[Choice], &str)>,
    ) -> Result<i64> {
        let (settings, chat) = (self.settings(), place.0);
        let group = settings.group_of(chat).map(|(group, _)| group);
        // Another group's agent, and above all `main`'s, is not to read this group's words.
        let is_foreign = group.is_some_and(|group| group.configured() != it.group);
        let send = self.say(place, (&it.group, is_foreign), markdown, answers)?;
        if let Some(group) = group.filter(|_| !is_foreign) {
            if it.is_outside {
                self.tx.ensure_mark((group, chat), &SourceKind::Earlier.unnamed())?;
            }
            self.note_said((chat, &it.group), "for a procedure", send)?;
        }
        Ok(send)
    }
}
