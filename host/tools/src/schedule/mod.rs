//! When things fall due. All of it goes by the wall clock, in whole seconds.

mod cron;
mod length;
mod place;
pub mod sun;
pub mod when;

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

pub use cron::Cron;
pub use length::Length;
pub use place::{Due, GRACE, Missed, Place};

/// Timers stand still while the machine sleeps and know nothing of a clock being set, so a long wait looks again.
const GLANCE: Duration = Duration::from_secs(5);
/// The default of `tasks.min_interval_seconds`.
pub const LEAST_INTERVAL_SECONDS: u32 = 60;
/// How many of a cron line's occurrences are held against the shortest interval.
const SAMPLED: usize = 200;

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

/// Whatever has occurrences.
pub trait Recurring {
    /// The first that is strictly later, in whole seconds.
    fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp>;
}

impl Recurring for Schedule {
    fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        Schedule::next_after(self, after, zone)
    }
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

    /// Fails if it comes more often than every `least` seconds.
    pub fn allow_interval(&self, least: u32, now: Timestamp) -> Result<()> {
        let following = |at: &Timestamp| self.next_after(*at, &TimeZone::UTC);
        let times: Vec<_> = std::iter::successors(following(&now), following).take(SAMPLED).collect();
        let gaps = times.windows(2).map(|pair| pair[1].as_second() - pair[0].as_second());
        let seconds = gaps.min().unwrap_or(i64::MAX);
        ensure!(
            seconds >= least.into(),
            "its runs would be {seconds} s apart, and the least is {least} s; run it less often, or an owner can \
             lower min_interval_seconds in [tasks]"
        );
        Ok(())
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cron(cron) => write!(f, "cron {cron}"),
            Self::Every { seconds, .. } => write!(f, "every {:#}", SignedDuration::from_secs(*seconds)),
            Self::At(_) => f.write_str("once"),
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
