//! The batches of past states in the database: adding, reading, merging and dropping them.

use std::collections::BTreeMap;

use anyhow::Result;
use rockpool_supervisor::store::{Store, Tx, now};

use super::samples::{Sample, pack, thin_by, unpack};

const HOUR: i64 = 3_600_000;
const MAX_AGE: i64 = 400 * 24 * HOUR;
const MAX_BYTES: i64 = 128 << 20;
/// Past either of these, the oldest batches are merged, and thinned by the hour.
const MAX_FINE_AGE: i64 = 8 * 24 * HOUR;
const MAX_FINE_BYTES: i64 = 32 << 20;
/// How much is merged at once.
const MERGED_SPAN: i64 = 12 * HOUR;
/// What a row takes beside its samples and its name, which is in the index too.
const ROW_BYTES: usize = 24;

/// Each device's packed samples, and the time that they cover.
#[derive(Default)]
pub(super) struct Batch {
    rows: BTreeMap<String, Vec<u8>>,
    span: Option<(i64, i64)>,
}

impl Batch {
    pub fn add(&mut self, device: String, samples: &[Sample]) -> Result<()> {
        for Sample { at, .. } in samples {
            self.span = Some(self.span.map_or((*at, *at), |(first, last)| (first.min(*at), last.max(*at))));
        }
        if !samples.is_empty() {
            self.rows.insert(device, pack(samples)?);
        }
        Ok(())
    }

    /// One that was merged takes the number of its first part.
    pub fn insert(&self, tx: &Tx, merged_as: Option<i64>) -> Result<()> {
        let Some((first, last)) = self.span else { return Ok(()) };
        let bytes: usize = self.rows.iter().map(|(device, it)| 2 * device.len() + it.len() + ROW_BYTES).sum();
        let row = (merged_as, first, last, i64::try_from(bytes)?, merged_as.is_some());
        tx.run("INSERT INTO device_batches VALUES (?, ?, ?, ?, ?)", row)?;
        let id = tx.connection().last_insert_rowid();
        let insert = |(device, it)| tx.run("REPLACE INTO device_history VALUES (?, ?, ?)", (id, device, it));
        self.rows.iter().map(insert).try_for_each(|it| it.map(drop))
    }
}

/// A device's packed samples in the batches that touch a time, and in the last one before it.
pub(super) fn read(tx: &Tx, device: &str, since: i64, until: i64) -> Result<Vec<Vec<u8>>> {
    // CROSS JOIN makes SQLite look each batch up, and not scan every device's rows.
    const ROWS: &str =
        "SELECT samples FROM device_batches CROSS JOIN device_history ON batch = id AND device = ?";
    let samples = |row: &rusqlite::Row| row.get(0);
    let before = format!("{ROWS} WHERE last_at < ? ORDER BY id DESC LIMIT 1");
    let within = format!("{ROWS} WHERE last_at >= ? AND first_at <= ? ORDER BY id");
    let (before, within) =
        (tx.all(&before, (device, since), samples)?, tx.all(&within, (device, since, until), samples)?);
    Ok(before.into_iter().chain(within).collect())
}

/// Brings the history within its limits. It lets other work run between devices.
pub(super) async fn tidy(store: &Store) -> Result<()> {
    while let Some((first, last)) = store.read(to_merge)? {
        let sql = "SELECT DISTINCT device FROM device_history WHERE batch BETWEEN ? AND ?";
        let devices: Vec<String> = store.read(|tx| tx.all(sql, (first, last), |row| row.get(0)))?;
        let mut merged = Batch::default();
        for device in devices {
            let sql =
                "SELECT samples FROM device_batches CROSS JOIN device_history ON batch = id AND device = ?
                       WHERE id BETWEEN ? AND ? ORDER BY id";
            let parts: Vec<Vec<u8>> =
                store.read(|tx| tx.all(sql, (&device, first, last), |row| row.get(0)))?;
            let add = move || {
                let samples: Vec<_> = parts.iter().flat_map(|it| unpack(it)).collect();
                merged.add(device, &thin_by(&samples, HOUR)).map(|()| merged)
            };
            merged = tokio::task::spawn_blocking(add).await??;
        }
        store.write(|tx| delete(tx, first, last).and_then(|()| merged.insert(tx, Some(first))))?;
    }
    // By age, one at a time: a clock that is wrong for an hour must not empty the history.
    let sql = "SELECT max(id) FROM (SELECT id, last_at, sum(bytes) OVER (ORDER BY id DESC) AS kept FROM device_batches)
               WHERE kept > ? OR (last_at < ? AND id = (SELECT min(id) FROM device_batches))";
    match store.read(|tx| tx.value(sql, (MAX_BYTES, now() - MAX_AGE)))? {
        Some(last) => store.write(|tx| delete(tx, 0, last)),
        None => Ok(()),
    }
}

/// The first and last of the batches that are due.
fn to_merge(tx: &Tx) -> Result<Option<(i64, i64)>> {
    let sql = "SELECT id, last_at, bytes FROM device_batches WHERE NOT merged ORDER BY id";
    let fine: Vec<(i64, i64, i64)> = tx.all(sql, (), |row| row.try_into())?;
    let Some(&(first, began, _)) = fine.first() else { return Ok(None) };
    let is_due = began < now() - MAX_FINE_AGE || fine.iter().map(|it| it.2).sum::<i64>() > MAX_FINE_BYTES;
    let last = fine.iter().take_while(|it| (it.1 - began).abs() < MERGED_SPAN).last();
    Ok(last.filter(|_| is_due).map(|last| (first, last.0)))
}

fn delete(tx: &Tx, first: i64, last: i64) -> Result<()> {
    tx.run("DELETE FROM device_batches WHERE id BETWEEN ? AND ?", (first, last))?;
    // Readings that only grew old need no wiping, which would write each of their pages twice more.
    let db = tx.connection();
    db.pragma_update(None, "secure_delete", "FAST")?;
    let deleted = tx.run("DELETE FROM device_history WHERE batch BETWEEN ? AND ?", (first, last));
    db.pragma_update(None, "secure_delete", "ON")?;
    deleted.map(drop)
}

#[cfg(test)]
mod tests;
