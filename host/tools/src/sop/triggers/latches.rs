//! Where each source stands with the triggers that fire once. A row is written only when that changes.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::store::{Tx, time};
use rusqlite::Row;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::event::Reading;
use super::latch::Latch;
use crate::sop::definition::{Definition, Trigger};

/// For each procedure. A payload can name any `room` that it likes.
pub(super) const MAX_SOURCES: usize = 2000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub procedure: String,
    pub test: String,
    source: String,
}

impl Key {
    pub fn new(it: &Definition, trigger: &Trigger, source: &str) -> Self {
        Self { procedure: it.name.clone(), test: test_of(trigger), source: hash(source) }
    }

    fn columns(&self) -> (&str, &str, &str) {
        (&self.procedure, &self.test, &self.source)
    }
}

/// Only what the trigger asks counts, so that editing a step or naming one more device makes nothing fire again.
pub(super) fn test_of(trigger: &Trigger) -> String {
    hash(&json!([trigger.condition, trigger.after, trigger.hold]).to_string())
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text).iter().take(12).copied().collect::<Vec<_>>())
}

pub(crate) struct Stored {
    pub key: Key,
    /// `None` if `forget` has left it unreadable.
    pub reading: Option<Reading>,
}

pub(crate) fn get(tx: &Tx, key: &Key) -> Result<Latch> {
    let sql = "SELECT phase, due FROM sop_latches WHERE procedure = ? AND test = ? AND source = ?";
    Ok(tx.first(sql, key.columns(), latch)?.unwrap_or_default())
}

pub(crate) fn of(tx: &Tx, procedure: &str) -> Result<Vec<Stored>> {
    tx.all("SELECT * FROM sop_latches WHERE procedure = ?", [procedure], stored)
}

pub(super) fn holding(tx: &Tx) -> Result<Vec<(Key, Timestamp)>> {
    let sql = "SELECT procedure, test, source, due FROM sop_latches WHERE phase = 'holding' ORDER BY due";
    tx.all(sql, (), |row| Ok((key(row)?, time(row, "due")?)))
}

/// Each source whose `for` is running, and until when.
pub fn pending(tx: &Tx, procedure: &str) -> Result<Vec<(String, Timestamp)>> {
    let sql = "SELECT * FROM sop_latches WHERE procedure = ? AND phase = 'holding' ORDER BY due";
    let rows = tx.all(sql, [procedure], |row| Ok((stored(row)?.reading, time(row, "due")?)))?;
    Ok(rows.into_iter().filter_map(|(reading, due)| Some((reading?.from.to_string(), due))).collect())
}

pub(crate) fn reading(tx: &Tx, key: &Key) -> Result<Option<Reading>> {
    let sql = "SELECT * FROM sop_latches WHERE procedure = ? AND test = ? AND source = ?";
    Ok(tx.first(sql, key.columns(), stored)?.and_then(|it| it.reading))
}

pub(super) fn is_full(tx: &Tx, procedure: &str) -> Result<bool> {
    tx.value("SELECT count(*) >= ? FROM sop_latches WHERE procedure = ?", (MAX_SOURCES as u32, procedure))
}

pub(crate) fn set(tx: &Tx, key: &Key, latch: Latch, reading: &Reading) -> Result<()> {
    let phase = match latch {
        Latch::Idle => return remove(tx, key),
        Latch::Armed => "armed",
        Latch::Holding(_) => "holding",
        Latch::Spent => "spent",
    };
    let due = latch.due().map(Timestamp::as_millisecond);
    let row = (&key.procedure, &key.test, &key.source, phase, due, json!(reading).to_string());
    tx.run("REPLACE INTO sop_latches VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
}

pub(crate) fn remove(tx: &Tx, key: &Key) -> Result<()> {
    tx.run("DELETE FROM sop_latches WHERE procedure = ? AND test = ? AND source = ?", key.columns()).map(drop)
}

/// Drops the rows of each procedure and test that `keeps` refuses.
pub(crate) fn retain(tx: &Tx, keeps: impl Fn(&str, &str) -> bool) -> Result<()> {
    let tests: Vec<(String, String)> =
        tx.all("SELECT DISTINCT procedure, test FROM sop_latches", (), |row| row.try_into())?;
    for test in tests.into_iter().filter(|(procedure, test)| !keeps(procedure, test)) {
        tx.run("DELETE FROM sop_latches WHERE procedure = ? AND test = ?", test)?;
    }
    Ok(())
}

/// Lets its triggers fire again for conditions that are still true.
pub(crate) fn rearm(tx: &Tx, procedure: &str) -> Result<()> {
    tx.run("DELETE FROM sop_latches WHERE procedure = ? AND phase = 'spent'", [procedure]).map(drop)
}

/// For when the clock was set, so that each hold still has as long to go.
pub(super) fn shift(tx: &Tx, by: SignedDuration) -> Result<()> {
    tx.run("UPDATE sop_latches SET due = due + ? WHERE phase = 'holding'", [by.as_millis() as i64]).map(drop)
}

fn key(row: &Row) -> rusqlite::Result<Key> {
    Ok(Key { procedure: row.get("procedure")?, test: row.get("test")?, source: row.get("source")? })
}

fn latch(row: &Row) -> rusqlite::Result<Latch> {
    Ok(match row.get::<_, String>("phase")?.as_str() {
        "armed" => Latch::Armed,
        "holding" => Latch::Holding(time(row, "due")?),
        _ => Latch::Spent,
    })
}

fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let reading = serde_json::from_str(&row.get::<_, String>("reading")?).ok();
    Ok(Stored { key: key(row)?, reading })
}
