//! Recording the chain's head outside the database, so that rows cut off the end are missed.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::Receipts;
use crate::{Store, lock};

/// A head costs three syncs, which is too much for each step of a thermostat.
const ROUTINE_LAG: Duration = Duration::from_secs(600);

impl Receipts {
    /// Has the head follow the newest receipt: at once, unless all that it lacks are routine.
    pub fn anchor(&self, store: &Store) -> Result<()> {
        let is_routine =
            lock(&self.chain).as_ref().is_some_and(|it| it.unanchored.is_some() && !it.is_head_due);
        if is_routine && self.is_followed.load(Ordering::Relaxed) {
            self.lags.notify_one();
            return Ok(());
        }
        self.write_head(store)
    }

    /// Anchors routine receipts: the first at once, and those that follow it together, until this is dropped.
    pub(crate) async fn follow(&self, store: &Store) {
        self.is_followed.store(true, Ordering::Relaxed);
        let follower = Follower(self, store);
        loop {
            self.lags.notified().await;
            follower.catch_up();
            tokio::time::sleep(ROUTINE_LAG).await;
        }
    }

    pub(super) fn write_head(&self, store: &Store) -> Result<()> {
        let newest = lock(&self.chain).as_mut().and_then(|chain| {
            chain.is_head_due = false;
            chain.unanchored.take()
        });
        let Some(newest) = newest else { return Ok(()) };
        let stored: bool = store.write_durably(|tx| {
            // SQLite does not sync a transaction that changes nothing.
            tx.set_meta("receipts_synced", &newest.mac)?;
            let sql = "SELECT EXISTS (SELECT 1 FROM receipts WHERE seq = ? AND mac = ?)";
            tx.value(sql, (newest.seq, &newest.mac))
        })?;
        // It is not there if its transaction was rolled back.
        if let Some(chain) = lock(&self.chain).as_mut().filter(|_| stored) {
            self.files.write_head(&chain.key, &newest)?;
            chain.head = Some(newest);
        }
        Ok(())
    }
}

struct Follower<'a>(&'a Receipts, &'a Store);

impl Follower<'_> {
    fn catch_up(&self) {
        self.0.write_head(self.1).unwrap_or_else(|error| tracing::error!("{error:#}"));
    }
}

/// A daemon that stops leaves no receipt uncovered.
impl Drop for Follower<'_> {
    fn drop(&mut self) {
        self.0.is_followed.store(false, Ordering::Relaxed);
        self.catch_up();
    }
}
