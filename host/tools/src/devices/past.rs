//! Reading a device's history, from the database and from what is not in it yet.

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::{Store, Tx};
use serde_json::Value;

use super::samples::{Sample, thin_by, unpack};
use super::{Devices, history, states};

/// A longer history is thinned further as it is read.
pub(super) const MAX_READ: usize = 20_000;

/// Quick to fetch, and slow to unpack.
struct Packed {
    batches: Vec<Vec<u8>>,
    recent: Vec<Sample>,
    since: i64,
    until: i64,
}

impl Devices {
    /// Oldest first, beginning with the last state before `since`. A `null` says that it became unavailable.
    /// Where a device reported more than once a minute, only its switchings and its peaks are left.
    /// The database is free again while it is unpacked.
    pub fn history(
        &self,
        store: &Store,
        name: &str,
        since: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<(Timestamp, Value)>> {
        store.read(|tx| self.packed(tx, name, since, until))?.states()
    }

    fn packed(&self, tx: &Tx, name: &str, since: Timestamp, until: Timestamp) -> Result<Packed> {
        let found = self.table().named(name).map(|(id, entry)| (states::key(id), entry.recent.clone()));
        let (key, recent) = found.ok_or_else(|| self.unknown(None, name))?;
        let (since, until) = (since.as_millisecond(), until.as_millisecond());
        Ok(Packed { batches: history::read(tx, &key, since, until)?, recent, since, until })
    }
}

impl Packed {
    fn states(self) -> Result<Vec<(Timestamp, Value)>> {
        let mut all = Vec::from_iter(self.batches.iter().flat_map(|it| unpack(it)));
        // The daemon may have made a batch of these since `stored` read them.
        let from = self.recent.iter().map(|it| it.at).min().unwrap_or(i64::MAX);
        let batched = Vec::from_iter(all.iter().filter(|it| it.at >= from).cloned());
        all.extend(self.recent.into_iter().filter(|it| !batched.contains(it)));
        all.retain(|it| it.at <= self.until);
        all.sort_by_key(|it| it.at);
        all.drain(..all.partition_point(|it| it.at < self.since).saturating_sub(1));
        if let [_, first, .., last] = all.as_slice()
            && all.len() > MAX_READ
        {
            all = thin_by(&all, (last.at - first.at) / 500 + 1);
        }
        all.iter().map(|it| Ok((Timestamp::from_millisecond(it.at)?, it.state()))).collect()
    }
}
