//! The acknowledgements that jobs wait for. A row lasts until its job has seen the answer, or has ended.

use anyhow::Result;

use crate::store::{Tx, now};
use crate::{ChatId, GroupId, PersonId};

/// For each acknowledgement and chat. A reply to an older message is talk.
const SENDS_KEPT: u32 = 20;

pub(crate) struct Row {
    pub id: i64,
    pub group: GroupId,
    pub text: String,
    pub is_outside: bool,
    pub person: Option<PersonId>,
}

pub(super) fn add(tx: &Tx, job: &str, group: &GroupId, text: &str, is_outside: bool) -> Result<i64> {
    let sql = "INSERT INTO acknowledgements (job, grp, text, is_outside) VALUES (?, ?, ?, ?) RETURNING id";
    tx.value(sql, (job, group, text, is_outside))
}

pub(crate) fn get(tx: &Tx, id: i64) -> Result<Option<Row>> {
    tx.first("SELECT id, grp, text, is_outside, person FROM acknowledgements WHERE id = ?", [id], |row| {
        let (id, group, text, is_outside, person) = row.try_into()?;
        Ok(Row { id, group, text, is_outside, person })
    })
}

pub(super) fn set_person(tx: &Tx, id: i64, person: PersonId) -> Result<()> {
    tx.run("UPDATE acknowledgements SET person = ? WHERE id = ?", (person, id)).map(drop)
}

/// Ends whatever the job with this label waits for.
pub fn withdraw(tx: &Tx, job: &str) -> Result<()> {
    tx.run("DELETE FROM acknowledgements WHERE job = ?", [job]).map(drop)
}

pub(super) fn add_send(tx: &Tx, id: i64, chat: &ChatId, send: i64) -> Result<()> {
    tx.run("REPLACE INTO acknowledgement_sends VALUES (?, ?, ?, ?)", (send, id, chat, now()))?;
    let sql = "DELETE FROM acknowledgement_sends WHERE send IN (SELECT send FROM acknowledgement_sends
               WHERE acknowledgement = ? AND chat = ? ORDER BY send DESC LIMIT -1 OFFSET ?)";
    tx.run(sql, (id, chat, SENDS_KEPT)).map(drop)
}

/// Someone has spoken of other things, so the chat no longer counts as just told.
pub(crate) fn talk_over(tx: &Tx, chat: &ChatId) -> Result<()> {
    tx.run("UPDATE acknowledgement_sends SET told_at = 0 WHERE chat = ? AND told_at > 0", [chat]).map(drop)
}

/// Those that were told of it.
pub(super) fn chats(tx: &Tx, id: i64) -> Result<Vec<ChatId>> {
    let sql =
        "SELECT chat FROM acknowledgement_sends WHERE acknowledgement = ? GROUP BY chat ORDER BY min(send)";
    tx.all(sql, [id], |row| row.get(0))
}

/// The one that the outbox's row `send` told of.
pub(crate) fn sent_as(tx: &Tx, send: i64) -> Result<Option<i64>> {
    tx.first("SELECT acknowledgement FROM acknowledgement_sends WHERE send = ?", [send], |row| row.get(0))
}

/// Those that nobody has answered, and that the chat was told of at `since` or later.
pub(crate) fn open_in(tx: &Tx, chat: &ChatId, since: i64) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT id FROM acknowledgements JOIN acknowledgement_sends ON acknowledgement = id
               WHERE person IS NULL AND chat = ? AND told_at >= ? ORDER BY id";
    tx.all(sql, (chat, since), |row| row.get(0))
}
