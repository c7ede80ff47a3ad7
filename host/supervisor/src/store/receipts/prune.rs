//! Removing receipts so that the chain still verifies. Nothing that `verify` would name is removed, nor what is next to it.

use std::collections::HashMap;

use anyhow::Result;
use tokio::task::yield_now;

use super::key::Key;
use super::{Receipt, Receipts, row};
use crate::Store;
use crate::store::{Tx, now};

/// How many receipts one transaction looks at. Events wait meanwhile.
const BATCH: u32 = 64;
/// What a receipt takes besides its arguments and grounds, with its indexes.
const ROW_BYTES: u64 = 500;

/// What retention keeps.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    /// Of the receipts that each procedure or task made with no model.
    pub routine_bytes: u64,
    /// Of all receipts, those from this time on.
    pub since: Option<i64>,
}

impl Receipt {
    pub(super) fn stored_bytes(&self) -> u64 {
        ROW_BYTES + (self.input.as_ref().map_or(0, String::len) + self.grounds.len()) as u64
    }
}

impl Receipts {
    /// Returns how many went. Each batch is one transaction, and leaves a chain that verifies.
    pub(crate) async fn prune(&self, store: &Store, kept: Kept) -> Result<usize> {
        self.routine_bytes.send_replace(0);
        self.write_head(store)?;
        // Without either the chain is at fault, which `verify` reports.
        let Ok(Some(key)) = self.files.key() else { return Ok(0) };
        let Some(head) = self.files.head(&key)? else { return Ok(0) };
        let pass = Pass { store, key, head: head.seq };
        let old = match kept.since {
            Some(since) => pass.older_than(since).await?,
            None => 0,
        };
        Ok(old + pass.routine_past(kept.routine_bytes).await?)
    }
}

struct Pass<'a> {
    store: &'a Store,
    key: Key,
    /// This entry and later ones stay, so that a cut end is still missed.
    head: i64,
}

impl Pass<'_> {
    /// It ends at the first receipt that is young enough. One that follows is no older, whatever the clock said.
    async fn older_than(&self, since: i64) -> Result<usize> {
        let sql = "SELECT seq, time FROM receipts WHERE seq > ? AND seq < ? ORDER BY seq LIMIT ? + 0";
        let (mut after, mut gone) = (0, 0);
        loop {
            let batch: Vec<(i64, i64)> =
                self.store.read(|tx| tx.all(sql, (after, self.head, BATCH), |row| row.try_into()))?;
            // One that a wrong clock dated in the future stays, and holds up no other.
            let young = batch.iter().position(|(_, time)| (since..=now()).contains(time));
            let old = batch.iter().take(young.unwrap_or(batch.len())).filter(|(_, time)| *time < since);
            gone += self.remove_all(old.map(|(seq, _)| *seq))?;
            let (None, Some(last)) = (young, batch.last()) else { return Ok(gone) };
            after = last.0;
            yield_now().await;
        }
    }

    /// Each procedure or task has a share of its own, so a busy one pushes out none of a rare one's.
    async fn routine_past(&self, share: u64) -> Result<usize> {
        let sql = "SELECT seq, v, routine != '' FROM receipts WHERE seq > 0 AND seq <= ? ORDER BY seq DESC LIMIT ? + 0";
        let (mut through, mut gone, mut used) = (self.head, 0, HashMap::<String, u64>::new());
        loop {
            let batch: Vec<(i64, i64, bool)> =
                self.store.read(|tx| tx.all(sql, (through, BATCH), |row| row.try_into()))?;
            let mut past = Vec::new();
            for (seq, ..) in batch.iter().filter(|(.., is_routine)| *is_routine) {
                // Only the host's own word counts, or an edit could have it prune what it should keep.
                let Some(receipt) = self.store.read(|tx| self.sound(tx, *seq))? else { continue };
                let bytes = receipt.stored_bytes();
                let used = used.entry(receipt.routine).or_default();
                *used += bytes;
                past.extend((*used > share).then_some(*seq));
            }
            gone += self.remove_all(past.into_iter())?;
            // Those from before receipts named their routine are not worth reading.
            let Some(last) = batch.last().filter(|(_, v, _)| *v >= row::NAMES_ROUTINE) else {
                return Ok(gone);
            };
            through = last.0 - 1;
            yield_now().await;
        }
    }

    fn remove_all(&self, mut entries: impl Iterator<Item = i64>) -> Result<usize> {
        self.store.write(|tx| entries.try_fold(0, |gone, seq| Ok(gone + usize::from(self.remove(tx, seq)?))))
    }

    /// Returns false if it must stay.
    fn remove(&self, tx: &Tx, seq: i64) -> Result<bool> {
        let next = tx.value::<Option<i64>>("SELECT min(seq) FROM receipts WHERE seq > ?", [seq])?;
        let Some(next) = next.filter(|_| seq < self.head) else { return Ok(false) };
        let (Some(it), Some(next)) = (self.sound(tx, seq)?, self.sound(tx, next)?) else { return Ok(false) };
        let before = row::before(tx, seq)?;
        let is_linked = it.follows(&self.key)?.is_some_and(|link| link == before)
            && next.follows(&self.key)?.is_some_and(|link| link == it.link());
        if !is_linked || tx.has_open_turn(it.turn)? {
            return Ok(false);
        }
        tx.run("DELETE FROM receipts WHERE seq = ?", [seq])?;
        let bridge = next.bridge_from(&self.key, &before)?;
        tx.run("UPDATE receipts SET pruned = ? WHERE seq = ?", (bridge, next.seq)).map(|_| true)
    }

    fn sound(&self, tx: &Tx, seq: i64) -> Result<Option<Receipt>> {
        let read =
            tx.first("SELECT * FROM receipts WHERE seq = ?", [seq], |row| Ok(Receipt::read(row).ok()))?;
        let Some(receipt) = read.flatten() else { return Ok(None) };
        Ok(receipt.is_sound(&self.key)?.then_some(receipt))
    }
}
