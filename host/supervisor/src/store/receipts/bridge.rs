//! What stands for pruned receipts: the host's sealed word, stored with the receipt that follows them.

use anyhow::Result;

use super::Receipt;
use super::files::Link;
use super::key::Key;

const VERSION: i64 = 1;

impl Receipt {
    /// The entry that must be stored just before it: the one that it names, or else the one before those that were
    /// pruned. `None` if it tells of pruning that the host did not do.
    pub(super) fn follows(&self, key: &Key) -> Result<Option<Link>> {
        if self.pruned.is_empty() {
            return Ok(Some(Link { seq: self.seq.saturating_sub(1), mac: self.previous.clone() }));
        }
        let mut fields = self.pruned.split(':').skip(1);
        let (Some(Ok(seq)), Some(mac)) = (fields.next().map(str::parse), fields.next()) else {
            return Ok(None);
        };
        let before = Link { seq, mac: mac.into() };
        Ok((self.pruned == self.bridge_from(key, &before)?).then_some(before))
    }

    /// What `pruned` holds once all between `before` and this receipt is gone. The seal names both ends, so it
    /// serves in no other place.
    pub(super) fn bridge_from(&self, key: &Key, before: &Link) -> Result<String> {
        let seal = key.derive(&[b"pruned"])?.sign(&[
            &VERSION.to_be_bytes(),
            &before.seq.to_be_bytes(),
            before.mac.as_bytes(),
            &self.seq.to_be_bytes(),
            self.mac.as_bytes(),
        ])?;
        Ok(format!("{VERSION}:{}:{}:{seal}", before.seq, before.mac))
    }
}
