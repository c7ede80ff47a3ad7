//! Everything that goes to a chat waits here first.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Tx, json, now, time};
use crate::{
    Channel, ChatId, Choice, Mention, Outgoing, OutgoingFile, OutgoingKind, Part, Place, stored_as_words,
};

/// In UTF-16 units, on Telegram and WhatsApp alike. A longer caption follows its file as a message.
const MAX_CAPTION: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SendState {
    Pending,
    Sending,
    Sent,
    Failed,
    Unknown,
}
stored_as_words!(SendState {
    Pending = "pending",
    Sending = "sending",
    Sent = "sent",
    Failed = "failed",
    Unknown = "unknown",
});
stored_as_words!(OutgoingKind { Reply = "reply", Message = "message", Notice = "notice", Draft = "draft", Reaction = "reaction" });

#[derive(Clone, Copy)]
pub(crate) struct Queued<'a> {
    pub chat: &'a ChatId,
    pub thread: Option<&'a str>,
    pub kind: OutgoingKind,
    pub turn: Option<i64>,
    pub reply_to: Option<&'a str>,
    pub markdown: &'a str,
    pub choices: &'a [Choice],
    pub file: Option<&'a OutgoingFile>,
    /// If this chat refuses it, it goes to the owner's next.
    pub for_owner: bool,
    /// It is for those who read that chat, and must stay out of its group's history and of notices.
    pub confided: bool,
    /// As [`Outgoing::previews`].
    pub previews: bool,
}

impl<'a> Queued<'a> {
    pub fn new(kind: OutgoingKind, (chat, thread): (&'a ChatId, Option<&'a str>), markdown: &'a str) -> Self {
        Self {
            chat,
            thread,
            kind,
            turn: None,
            reply_to: None,
            markdown,
            choices: &[],
            file: None,
            for_owner: false,
            confided: false,
            previews: false,
        }
    }
}

pub(crate) struct Claimed {
    pub id: i64,
    pub chat: ChatId,
    pub outgoing: Outgoing,
    /// The draft whose place it takes.
    pub edits: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct OutboxRow {
    pub id: i64,
    pub chat: ChatId,
    pub state: SendState,
    pub text: String,
    pub error: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub queued_at: Timestamp,
}

// Queries on unsent rows repeat `state != 'sent'`, which lets SQLite use the partial index.
impl Tx<'_> {
    /// Returns its number.
    pub(crate) fn enqueue(&self, it: &Queued) -> Result<i64> {
        let sql =
            "INSERT INTO outbox (chat, thread, kind, turn, reply_to, markdown, choices, file, for_owner, previews, queued_at)
             VALUES (?, ?, ?, ?, ?, ?, nullif(?, '[]'), ?, ?, ?, ?)";
        let choices = serde_json::to_string(it.choices)?;
        let file = it.file.map(|file| OutgoingFile { path: group_and_name(&file.path), ..file.clone() });
        let file = file.as_ref().map(serde_json::to_string).transpose()?;
        self.run(
            sql,
            (
                it.chat,
                it.thread,
                it.kind,
                it.turn,
                it.reply_to,
                it.markdown,
                choices,
                file,
                it.for_owner,
                it.previews,
                now(),
            ),
        )?;
        let id = self.0.last_insert_rowid();
        if it.confided {
            self.run("UPDATE outbox SET confided = 1 WHERE id = ?", [id])?;
        }
        Ok(id)
    }

    pub(crate) fn set_mentions(&self, send: i64, mentions: &[Mention]) -> Result<()> {
        if !mentions.is_empty() {
            self.run(
                "UPDATE outbox SET mentions = ? WHERE id = ?",
                (serde_json::to_string(mentions)?, send),
            )?;
        }
        Ok(())
    }

    /// For a reaction that was refused, which nobody would want to repeat.
    pub(crate) fn drop_send(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM outbox WHERE id = ?", [id]).map(drop)
    }

    pub(crate) fn has_said(&self, turn: i64, chat: &ChatId, markdown: &str) -> Result<bool> {
        self.value(
            "SELECT count(*) FROM outbox WHERE turn = ? AND chat = ? AND markdown = ? AND file IS NULL",
            (turn, chat, markdown),
        )
    }

    pub(crate) fn messages_of(&self, turn: i64) -> Result<u32> {
        self.value("SELECT count(markdown) FROM outbox WHERE turn = ?", [turn])
    }

    /// A chat may be listed more than once.
    pub(crate) fn chats_with_pending(&self) -> Result<Vec<ChatId>> {
        let sql = format!(
            "SELECT chat FROM outbox WHERE state != 'sent' AND state = 'pending' GROUP BY chat
             UNION ALL SELECT chat FROM drafts WHERE {}",
            super::drafts::NEEDS_SENDING
        );
        self.all(&sql, (), |row| row.get(0))
    }

    /// Marks the chat's next part as `sending`, splitting its message first if that is still whole.
    pub(crate) fn claim(&self, chat: &ChatId, channel: &dyn Channel) -> Result<Option<Claimed>> {
        let sql = "SELECT id, thread FROM outbox WHERE state != 'sent' AND state = 'pending' AND chat = ?
                   ORDER BY coalesce(position, id), id";
        let pending: Vec<(i64, Option<String>)> = self.all(sql, [chat], |row| row.try_into())?;
        let collected = |thread: &str| channel.collects(chat.on_platform(), thread);
        let next = pending.into_iter().find(|(_, thread)| !thread.as_deref().is_some_and(collected));
        let Some((id, _)) = next else { return Ok(None) };
        // A voice note's Markdown is what it says, and no caption.
        let sql = "SELECT iif(file ->> 'voice' IS NULL, markdown, ''), file IS NOT NULL, choices IS NOT NULL, mentions,
                          previews FROM outbox WHERE id = ? AND text IS NULL AND kind != 'reaction'";
        let whole =
            self.first(sql, [id], |row| <(String, bool, bool, Option<String>, bool)>::try_from(row))?;
        if let Some((markdown, has_file, has_choices, mentions, previews)) = whole {
            let mentions: Vec<Mention> =
                mentions.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
            // An edit notifies nobody, so what calls on someone does not take a draft's place.
            if has_choices || !mentions.is_empty() {
                self.run("UPDATE drafts SET buried = 1 WHERE chat = ? AND platform_id IS NOT NULL", [chat])?;
            }
            let mut parts = match previews {
                true => channel.split_with_mentions(&markdown, &mentions),
                false => channel.split_without_previews(&markdown, &mentions),
            };
            if has_file && parts.first().is_some_and(|it| it.text.encode_utf16().count() > MAX_CAPTION) {
                parts.insert(0, Part::default());
            }
            let mut parts = parts.into_iter();
            // Markup with no text, such as an empty code block, is sent as it was written.
            let first = parts.next().unwrap_or(Part { text: markdown, markup: None });
            self.run(
                "UPDATE outbox SET text = ?, markup = ?, mentions = NULL WHERE id = ?",
                (first.text, first.markup, id),
            )?;
            let mut previous = id;
            for part in parts {
                // The buttons move along, to end up under the last part.
                let sql = "INSERT INTO outbox (position, chat, thread, kind, turn, text, markup, choices, previews, queued_at)
                           SELECT ?, chat, thread, kind, turn, ?, ?, choices, previews, queued_at FROM outbox WHERE id = ?
                           RETURNING id";
                let added = self.value(sql, (id, part.text, part.markup, previous))?;
                self.run("UPDATE outbox SET choices = NULL WHERE id = ?", [previous])?;
                previous = added;
            }
        }
        self.run("UPDATE outbox SET state = 'sending' WHERE id = ?", [id])?;
        self.note_asked(id)?;
        match self.first("SELECT * FROM outbox WHERE id = ?", [id], |row| self.claimed(row))? {
            Some(part) if part.edits.is_none() && part.outgoing.kind != OutgoingKind::Reaction => {
                Ok(Some(Claimed { edits: self.replace_draft(&part)?, ..part }))
            }
            other => Ok(other),
        }
    }

    /// The parts that a daemon was sending when it died.
    pub(crate) fn left_sending(&self) -> Result<Vec<Claimed>> {
        self.all("SELECT * FROM outbox WHERE state != 'sent' AND state = 'sending'", (), |row| {
            self.claimed(row)
        })
    }

    pub(crate) fn mark_sent(&self, id: i64, platform_id: &str) -> Result<()> {
        let sql = "UPDATE outbox SET state = 'sent', platform_id = ?, error = NULL WHERE id = ?";
        self.run(sql, (platform_id, id)).map(drop)
    }

    pub(crate) fn mark_unsent(&self, id: i64, state: SendState, error: &str) -> Result<()> {
        self.run("UPDATE outbox SET state = ?, error = ? WHERE id = ?", (state, error, id)).map(drop)
    }

    /// Finds a sent part and forgets its id on the platform, so that a resend is no edit.
    pub(crate) fn take_sent(&self, chat: &ChatId, platform_id: &str) -> Result<Option<Claimed>> {
        let sql = "UPDATE outbox SET platform_id = NULL WHERE id = (
                       SELECT id FROM outbox WHERE state = 'sent' AND chat = ? AND platform_id = ?
                       ORDER BY id DESC LIMIT 1
                   ) RETURNING *";
        self.first(sql, (chat, platform_id), |row| self.claimed(row))
    }

    /// The message that the platform knows by this id, or a part of which it does.
    pub(crate) fn send_known_as(&self, chat: &ChatId, platform_id: &str) -> Result<Option<i64>> {
        let sql =
            "SELECT coalesce(position, id) FROM outbox WHERE state = 'sent' AND platform_id = ? AND chat = ?
                   ORDER BY id DESC LIMIT 1";
        self.first(sql, (platform_id, chat), |row| row.get(0))
    }

    /// The last message of ours that has gone to the chat, unless a thousand have gone elsewhere since.
    pub(crate) fn last_send_in(&self, chat: &ChatId) -> Result<Option<i64>> {
        let newest: i64 = self.value("SELECT coalesce(max(id), 0) FROM outbox", ())?;
        let sql = "SELECT coalesce(position, id) FROM outbox NOT INDEXED WHERE id > ?
                   AND chat = ? AND state IN ('sending', 'sent') AND kind != 'reaction' ORDER BY id DESC LIMIT 1";
        self.first(sql, (newest - 1000, chat), |row| row.get(0))
    }

    /// Whether the message that this is a part of was queued as `confided`.
    pub(crate) fn is_confided(&self, id: i64) -> Result<bool> {
        let sql = "SELECT count(*) FROM outbox
                   WHERE id = (SELECT coalesce(position, id) FROM outbox WHERE id = ?) AND confided";
        self.value(sql, [id])
    }

    /// Whether this send has yet to be taken by the platform.
    pub fn is_waiting(&self, id: i64) -> Result<bool> {
        self.value("SELECT count(*) FROM outbox WHERE id = ? AND state = 'pending'", [id])
    }

    /// Drops a message that was refused and has gone another way, with its other parts.
    pub(crate) fn withdraw_send(&self, id: i64) -> Result<()> {
        self.run("DELETE FROM outbox WHERE state != 'sent' AND coalesce(position, id) = ?", [id]).map(drop)
    }

    /// Returns false if that part is neither `failed` nor `unknown`.
    pub fn resend(&self, id: i64) -> Result<bool> {
        let sql = "UPDATE outbox SET state = 'pending' WHERE id = ? AND state IN ('failed', 'unknown')";
        Ok(self.run(sql, [id])? == 1)
    }

    /// Whether this part begins a notice for the owner.
    pub(crate) fn is_for_owner(&self, id: i64) -> Result<bool> {
        self.value("SELECT for_owner FROM outbox WHERE id = ?", [id])
    }

    /// Sends such a notice, which was refused, to another chat.
    pub(crate) fn redirect(&self, id: i64, to: &ChatId) -> Result<()> {
        self.run("DELETE FROM outbox WHERE state != 'sent' AND state = 'pending' AND position = ?", [id])?;
        let sql = "UPDATE outbox SET chat = ?, state = 'pending', text = NULL, markup = NULL WHERE id = ?";
        self.run(sql, (to, id)).map(drop)
    }

    /// The owner has written in this chat, so the notices that all their chats refused may get through here.
    pub(crate) fn retry_owners_notices(&self, chat: &ChatId) -> Result<()> {
        let sql = "SELECT id FROM outbox WHERE state != 'sent' AND state = 'failed' AND for_owner";
        self.all(sql, (), |row| row.get(0))?.into_iter().try_for_each(|id| self.redirect(id, chat))
    }

    /// How many messages were refused or may not have arrived, in one chat or in all.
    pub(crate) fn undelivered(&self, chat: Option<&ChatId>) -> Result<u32> {
        let sql = "SELECT count(*) FROM outbox
                   WHERE state != 'sent' AND state IN ('failed', 'unknown') AND chat = coalesce(?, chat)";
        self.value(sql, [chat])
    }

    /// The reply that a turn ended with, if it had one.
    pub(crate) fn reply_of(&self, turn: i64) -> Result<Option<String>> {
        let sql = "SELECT markdown FROM outbox WHERE turn = ? AND kind = 'reply' AND markdown IS NOT NULL";
        self.first(sql, [turn], |row| row.get(0))
    }

    pub fn unsent(&self) -> Result<Vec<OutboxRow>> {
        self.all("SELECT * FROM outbox WHERE state != 'sent' ORDER BY +id", (), listed)
    }

    pub(super) fn sends_of(&self, turn: i64) -> Result<Vec<OutboxRow>> {
        self.all("SELECT * FROM outbox WHERE turn = ? ORDER BY coalesce(position, id), id", [turn], listed)
    }

    pub(super) fn claimed(&self, row: &rusqlite::Row) -> rusqlite::Result<Claimed> {
        let chat: ChatId = row.get("chat")?;
        let outgoing = Outgoing {
            place: Place { chat: chat.on_platform().into(), thread: row.get("thread")? },
            part: Part { text: text_of(row)?, markup: row.get("markup")? },
            kind: row.get("kind")?,
            turn: row.get("turn")?,
            reply_to: row.get("reply_to")?,
            previews: row.get("previews")?,
            key: format!("{}.{}", row.get::<_, i64>("id")?, row.get::<_, i64>("queued_at")?),
            file: json(row, "file")?.map(|file| self.in_this_home(file)),
            choices: json(row, "choices")?.unwrap_or_default(),
        };
        Ok(Claimed { id: row.get("id")?, chat, outgoing, edits: row.get("platform_id")? })
    }

    /// The home may have been moved or restored since the file was queued.
    fn in_this_home(&self, file: OutgoingFile) -> OutgoingFile {
        OutgoingFile { path: self.beside("sent").join(group_and_name(&file.path)), ..file }
    }

    /// The names of the copies that have yet to go. A failed send counts, as the owner can still repeat it.
    pub(crate) fn unsent_files(&self) -> Result<HashSet<OsString>> {
        let sql = "SELECT file FROM outbox WHERE state != 'sent' AND file IS NOT NULL";
        let files = self.all(sql, (), |row| json::<OutgoingFile>(row, "file"))?;
        Ok(files.iter().flatten().filter_map(|file| file.path.file_name()).map(OsString::from).collect())
    }
}

/// The part of a copy's path that lies within `data/sent`.
fn group_and_name(path: &Path) -> PathBuf {
    path.iter().skip(path.iter().count().saturating_sub(2)).collect()
}

fn listed(row: &rusqlite::Row) -> rusqlite::Result<OutboxRow> {
    Ok(OutboxRow {
        id: row.get("id")?,
        chat: row.get("chat")?,
        state: row.get("state")?,
        text: text_of(row)?,
        error: row.get("error")?,
        queued_at: time(row, "queued_at")?,
    })
}

/// A row that was never split has only its Markdown.
fn text_of(row: &rusqlite::Row) -> rusqlite::Result<String> {
    let text: Option<String> = row.get("text")?;
    Ok(text.or(row.get("markdown")?).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_path_from_an_earlier_version_names_the_same_copy() {
        for path in ["/home/ann/.rockpool/data/sent/club/1-a.txt", "club/1-a.txt"] {
            assert_eq!(group_and_name(path.as_ref()), Path::new("club/1-a.txt"));
        }
    }
}
