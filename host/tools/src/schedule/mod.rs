//! When things fall due. All of it goes by the wall clock, in whole seconds.

mod cron;
mod place;

use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use cron::Cron;
pub use place::{Due, GRACE, Missed, Place};

/// Timers stand still while the machine sleeps and know nothing of a clock being set, so a long wait looks again.
const GLANCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    Cron(Cron),
    /// At `from` plus each multiple of `seconds`, so that it never drifts.
    Every {
        from: Timestamp,
        seconds: i64,
    },
    At(Timestamp),
}

impl Schedule {
    /// The first occurrence that is strictly later.
    pub fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match self {
            Self::Cron(cron) => cron.next_after(after, zone),
            Self::Every { from, seconds } => {
                let passed = (after.as_second() - from.as_second()).max(0).checked_div(*seconds)?;
                Timestamp::from_second(from.as_second().checked_add(seconds.checked_mul(passed + 1)?)?).ok()
            }
            Self::At(at) => Some(*at).filter(|at| *at > after),
        }
    }
}

/// Returns when the wall clock reaches `due`, or soon after it is set back. With `None`, never.
pub async fn wait_until(due: Option<Timestamp>) {
    let Some(due) = due else { return std::future::pending().await };
    loop {
        let (wall, steady) = (Timestamp::now(), Instant::now());
        let Ok(left) = Duration::try_from(wall.duration_until(due)) else { return };
        tokio::time::sleep(left.min(GLANCE)).await;
        let lost = steady.elapsed().as_secs_f64() - wall.duration_until(Timestamp::now()).as_secs_f64();
        if lost > GLANCE.as_secs_f64() {
            return;
        }
    }
}
