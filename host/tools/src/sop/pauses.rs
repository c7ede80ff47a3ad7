//! A paused procedure keeps its files and its approval, and nothing but an owner's own `sop run` starts it.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::{Tx, now, time};

pub(super) const SCHEMA: &str = include_str!("sql/pauses.sql");

pub fn is_paused(tx: &Tx, name: &str) -> Result<bool> {
    tx.value("SELECT count(*) FROM sop_pauses WHERE procedure = ?", [name])
}

/// Each paused procedure, and since when.
pub fn all(tx: &Tx) -> Result<BTreeMap<String, Timestamp>> {
    let rows =
        tx.all("SELECT * FROM sop_pauses", (), |row| Ok((row.get("procedure")?, time(row, "since")?)))?;
    Ok(rows.into_iter().collect())
}

/// Returns whether that changed anything.
pub fn set(tx: &Tx, name: &str, paused: bool) -> Result<bool> {
    let changed = match paused {
        true => tx.run("INSERT OR IGNORE INTO sop_pauses VALUES (?, ?)", (name, now()))?,
        false => tx.run("DELETE FROM sop_pauses WHERE procedure = ?", [name])?,
    };
    Ok(changed == 1)
}
