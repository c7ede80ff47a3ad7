//! The devices and their last states in the database.

use std::sync::Arc;

use anyhow::Result;
use rockpool_supervisor::store::{Tx, json};

use super::entry::Entry;
use super::samples::{pack, unpack};
use super::table::{Id, Table};
use super::{Described, Origin};

pub(super) fn key((origin, name): &Id) -> String {
    format!("{origin}/{name}")
}

fn id(key: &str) -> Option<Id> {
    let (origin, name) = key.split_once('/')?;
    Some((serde_json::from_value::<Origin>(origin.into()).ok()?, name.into()))
}

/// Fills in what was saved. It lists no device: that is for each origin.
pub(super) fn load(tx: &Tx, table: &mut Table) -> Result<()> {
    for described in tx.all("SELECT * FROM devices", (), |row| json::<Described>(row, "described"))? {
        let Some(described) = described.map(Arc::new) else { continue };
        let id = (described.origin, described.name.clone());
        let entry = table.entries.entry(id.clone()).or_default();
        if entry.described.as_ref() == Some(&described) {
            entry.saved.clone_from(&entry.described);
        } else {
            entry.saved = Some(described);
            table.urgent.insert(id);
        }
    }
    let rows = tx.all("SELECT * FROM device_states", (), |row| {
        let (key, recent): (String, Vec<u8>) = (row.get("device")?, row.get("recent")?);
        Ok((key, json(row, "known")?, row.get("ahead")?, recent))
    })?;
    for (key, known, ahead, recent) in rows {
        let Some(id) = id(&key) else { continue };
        let entry = table.entries.entry(id).or_default();
        (entry.known, entry.is_ahead, entry.recent) = (known.unwrap_or_default(), ahead, unpack(&recent));
    }
    Ok(())
}

/// `is_batched` says that its recent samples go into the history, in this transaction.
pub(super) fn save(tx: &Tx, id: &Id, entry: Option<&Entry>, is_batched: bool) -> Result<()> {
    let key = key(id);
    if entry.is_none_or(|it| it.described != it.saved) {
        match entry.and_then(|it| it.described.as_deref()) {
            Some(it) => tx.run("REPLACE INTO devices VALUES (?, ?)", (&key, serde_json::to_string(it)?)),
            None => tx.run("DELETE FROM devices WHERE device = ?", [&key]),
        }?;
    }
    let Some(entry) = entry else {
        return tx.run("DELETE FROM device_states WHERE device = ?", [&key]).map(drop);
    };
    if entry.is_unsaved {
        // An update leaves the index alone, which saves a page.
        let sql = "INSERT INTO device_states VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT DO UPDATE SET known = ?2, ahead = ?3, recent = ?4";
        let recent = pack(if is_batched { &[] } else { &entry.recent })?;
        tx.run(sql, (&key, serde_json::to_string(&entry.known)?, entry.is_ahead, recent))?;
    }
    Ok(())
}

/// After a restore, as the original went on.
pub(super) fn doubt_all(tx: &Tx) -> Result<()> {
    tx.run("UPDATE device_states SET ahead = 1", ()).map(drop)
}
