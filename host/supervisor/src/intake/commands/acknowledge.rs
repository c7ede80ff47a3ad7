//! Hearing that someone has seen what a procedure told them: by its button, a reply, a reaction or a plain word.

use anyhow::Result;

use super::{Command, Everyday, Invocation};
use crate::host::Voice;
use crate::jobs::acknowledging::rows::{self, Row};
use crate::jobs::acknowledging::shown_name;
use crate::notice::Notice;
use crate::store::now;
use crate::types::words;
use crate::{GroupRole, Person, people};

/// Each is in lower case and without marks, as [`people::name_words`] gives it.
const SURE_WORDS: [&str; 6] =
    ["ack", "acknowledge", "acknowledged", "i acknowledge", "xac nhan", "da xac nhan"];
/// These are also said of other things, so they count only in a reply, or as the next thing that is said.
const EVERYDAY_WORDS: [&str; 18] = [
    "ok",
    "okay",
    "on it",
    "i m on it",
    "im on it",
    "on my way",
    "got it",
    "seen",
    "noted",
    "done",
    "👍",
    "👌",
    "✅",
    "da nhan",
    "da biet",
    "biet roi",
    "xong",
    "xong roi",
];
const SOON_MS: i64 = 10 * 60_000;
/// A longer message is talk.
const LONGEST: usize = 100;

impl Invocation<'_> {
    /// The command that the message is, if it acknowledges something without being written as one.
    pub fn acknowledgement(&self) -> Result<Option<Command>> {
        let message = self.message;
        if message.is_happening || message.revision != 0 {
            return Ok(None);
        }
        let is_own = message.forwarded_from.is_none() && message.attachments.is_empty();
        let said = message.reaction.as_deref().unwrap_or(&message.text);
        let may_be = is_own && said.len() <= LONGEST && !said.contains('?');
        let said = if may_be { plain(said, &self.host.settings().name) } else { String::new() };
        let is_sure = SURE_WORDS.contains(&said.as_str());
        let rest = ["ok ", "okay "].iter().find_map(|it| said.strip_prefix(it)).unwrap_or(&said);
        if !is_sure && !EVERYDAY_WORDS.contains(&rest) {
            if message.reaction.is_none() {
                rows::talk_over(self.tx, self.chat)?;
            }
            return Ok(None);
        }
        // In a forum, every message points at its topic.
        let replied = message.reply_to.as_ref().filter(|it| Some(*it) != message.place.thread.as_ref());
        let pointed_at = match message.reply_to.as_ref().map(|it| self.tx.send_known_as(self.chat, it)) {
            Some(send) => send?.map(|send| rows::sent_as(self.tx, send)).transpose()?.flatten(),
            None => None,
        };
        let ids = match pointed_at {
            Some(id) => vec![id],
            None if is_sure => rows::open_in(self.tx, self.chat, 0)?,
            None if replied.is_some() || message.reaction.is_some() => Vec::new(),
            None => Vec::from_iter(self.last_thing_said()?),
        };
        let person = self.tx.person_id(self.chat.channel(), &message.sender)?;
        let mut meant = Vec::new();
        for it in ids.into_iter().filter_map(|id| rows::get(self.tx, id).transpose()) {
            let it = it?;
            let is_guest = person.map(|person| self.tx.is_guest(&it.group, person)).transpose()?.flatten();
            // A guest's "ok" is only talk.
            meant.extend((is_sure || self.owner || is_guest != Some(true)).then_some(it.id));
        }
        Ok((!meant.is_empty()).then_some(Command::Everyday(Everyday::Acknowledge(meant))))
    }

    /// The acknowledgement that the chat has just been asked for, if nothing has been said there since.
    fn last_thing_said(&self) -> Result<Option<i64>> {
        let recent = rows::open_in(self.tx, self.chat, now() - SOON_MS)?;
        if recent.is_empty() {
            return Ok(None);
        }
        let Some(send) = self.tx.last_send_in(self.chat)? else { return Ok(None) };
        Ok(rows::sent_as(self.tx, send)?.filter(|id| recent.contains(id)))
    }

    /// Someone may be told in a private chat that no group serves, and answer there. Returns whether they did.
    pub fn acknowledges_unserved(&self, command: Option<&Command>) -> Result<bool> {
        let Some(Command::Everyday(Everyday::Acknowledge(ids))) = command else { return Ok(false) };
        if !self.message.private || self.host.settings().group_of(self.chat).is_some() {
            return Ok(false);
        }
        // Anything else would be an answer to a stranger.
        let told = rows::open_in(self.tx, self.chat, 0)?;
        if told.iter().any(|id| ids.is_empty() || ids.contains(id)) {
            let answer = self.acknowledge(ids)?;
            if !answer.is_empty() {
                self.say(&Notice::Worded(&answer))?;
            }
        }
        Ok(true)
    }

    /// With no ids, it is for all that this chat was told of. Returns what only this chat is to hear.
    pub(super) fn acknowledge(&self, ids: &[i64]) -> Result<String> {
        let told = rows::open_in(self.tx, self.chat, 0)?;
        let (settings, language) = (self.host.settings(), self.language());
        let mut answer = words!(language, "acknowledge-nothing");
        for id in if ids.is_empty() { &told } else { ids } {
            // Its text is repeated where the answer came from, so that must be a chat that may hear it.
            let is_heard_here = |it: &Row| told.contains(id) || settings.reaches(&it.group, self.chat);
            let Some(it) = rows::get(self.tx, *id)?.filter(is_heard_here) else { continue };
            match (it.person, self.member(&it)?) {
                (Some(other), _) => {
                    let name = self.tx.person(other)?.map(|it| shown_name(&it)).unwrap_or_default();
                    answer = words!(language, "acknowledge-already", name = name);
                }
                (None, None) => answer = words!(language, "acknowledge-members-only"),
                (None, Some(person)) => {
                    let place = (self.chat, self.message.place.thread.as_deref());
                    Voice { host: self.host, tx: self.tx }.acknowledge(&it, &person, place)?;
                    answer.clear();
                }
            }
        }
        Ok(answer)
    }

    /// The sender, if they may answer for its group.
    fn member(&self, it: &Row) -> Result<Option<Person>> {
        let account = (self.chat.channel(), self.message.sender.as_str());
        if self.owner {
            return Ok(self
                .tx
                .person_id(account.0, account.1)?
                .map(|id| self.tx.person(id))
                .transpose()?
                .flatten());
        }
        let member = people::sender(self.tx, &self.host.settings(), &it.group, account)?;
        Ok(member.filter(|it| it.role != GroupRole::Guest).map(|it| it.person))
    }
}

/// Without mentions, punctuation, and an emoji's skin tone. An emoji stays only if it is all that was said.
fn plain(text: &str, assistant: &str) -> String {
    let text = text.to_lowercase().replace(&format!("@{}", assistant.to_lowercase()), "").replace('’', "'");
    let unmentioned: Vec<_> = text.split_whitespace().filter(|it| !it.starts_with('@')).collect();
    let words = people::name_words(&unmentioned.join(" ")).join(" ");
    let letters: String = words.chars().filter(|c| c.is_alphanumeric() || *c == ' ').collect();
    if letters.trim().is_empty() { words.chars().take(1).collect() } else { letters.trim().into() }
}
