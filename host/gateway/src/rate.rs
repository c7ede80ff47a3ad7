//! So many a minute for each caller, all at once or spread out.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::{Duration, Instant};

const MINUTE: Duration = Duration::from_secs(60);
/// While so many are being counted, a further one is refused.
const MAX_CALLERS: usize = 1024;

pub struct Rate<K> {
    cost: Duration,
    /// When each caller will have its whole allowance again.
    rested: Mutex<HashMap<K, Instant>>,
}

impl<K: Eq + Hash> Rate<K> {
    pub fn per_minute(count: u32) -> Self {
        Self { cost: MINUTE / count.max(1), rested: Mutex::default() }
    }

    /// The error is how long to wait.
    pub fn take(&self, caller: K, now: Instant) -> Result<(), Duration> {
        let mut rested = rockpool_ipc::lock(&self.rested);
        if rested.len() >= MAX_CALLERS && !rested.contains_key(&caller) {
            rested.retain(|_, at| *at > now);
            if rested.len() >= MAX_CALLERS {
                return Err(self.cost);
            }
        }
        let at = rested.entry(caller).or_insert(now);
        let owed = at.saturating_duration_since(now) + self.cost;
        if owed > MINUTE {
            return Err(owed - MINUTE);
        }
        *at = now + owed;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_comes_back_with_time_and_the_table_stays_bounded() {
        let (rate, start) = (Rate::per_minute(2), Instant::now());
        assert_eq!([0; 3].map(|it| rate.take(it, start)), [Ok(()), Ok(()), Err(MINUTE / 2)]);
        assert_eq!([0; 2].map(|it| rate.take(it, start + MINUTE / 2).is_ok()), [true, false]);
        assert_eq!((1..5000).filter(|it| rate.take(*it, start).is_ok()).count(), MAX_CALLERS - 1);
        assert!(rate.take(5000, start + MINUTE).is_ok());
    }
}
