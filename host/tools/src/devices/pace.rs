//! How often something may cost a write.

use std::time::{Duration, Instant};

/// `BURST` at once, and then one in every `SECONDS`.
#[derive(Default)]
pub(super) struct Allowance<const BURST: u32, const SECONDS: u64> {
    /// When all that was taken will have come back.
    full_at: Option<Instant>,
}

impl<const BURST: u32, const SECONDS: u64> Allowance<BURST, SECONDS> {
    /// Returns whether there was one to take.
    pub fn take(&mut self) -> bool {
        let (now, each) = (Instant::now(), Duration::from_secs(SECONDS));
        let full_at = self.full_at.map_or(now, |it| it.max(now)) + each;
        let has_one = full_at <= now + each * BURST;
        if has_one {
            self.full_at = Some(full_at);
        }
        has_one
    }
}
