//! What is due now, and what was missed. Nothing here reads a clock.

use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Recurring;

/// An occurrence that is older than this when it is noticed is late.
pub const GRACE: SignedDuration = SignedDuration::from_mins(2);
/// A clock that goes back by less is waited for.
const CORRECTION: SignedDuration = SignedDuration::from_hours(24);
const MOST_SPENT: usize = 8;

/// How far a schedule has got. Store it in the transaction that records what [`Place::advance`] returned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// `None` once nothing is left.
    pub next: Option<Timestamp>,
    /// The last long stretch that was passed over. If the clock returns to it, the leap was the clock's mistake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    leap: Option<Range<Timestamp>>,
    /// After such a return: the stretches that have had their runs, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spent: Vec<Range<Timestamp>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    /// The newest occurrence that has come. No other is run.
    pub at: Timestamp,
    pub late: bool,
    pub missed: Option<Missed>,
}

/// The occurrences from `first` until just before [`Due::at`].
#[derive(Clone, Debug, PartialEq)]
pub struct Missed {
    pub first: Timestamp,
    /// Counting stops at [`Missed::MOST`].
    pub count: usize,
}

impl Missed {
    pub const MOST: usize = 1000;
}

impl Place {
    /// Where a schedule that is new at `now` stands.
    pub fn start(schedule: &dyn Recurring, zone: &TimeZone, now: Timestamp) -> Self {
        Self { next: schedule.next_after(now, zone), leap: None, spent: Vec::new() }
    }

    /// Whether [`Place::advance`] would change anything.
    pub fn is_stale(&self, now: Timestamp) -> bool {
        self.next.is_some_and(|next| next <= now || self.mistaken_leap(now).is_some())
    }

    /// Moves past `now`. Whatever the clock does, no occurrence is returned twice, and each one that is passed
    /// over is within some [`Missed`].
    pub fn advance(&mut self, schedule: &dyn Recurring, zone: &TimeZone, now: Timestamp) -> Option<Due> {
        let mut first = self.next?;
        if let Some(leap) = self.mistaken_leap(now) {
            self.spend(leap.end..first);
            self.leap = None;
            first = schedule.next_after(now, zone)?.max(leap.start);
        }
        let origin = first;
        let reachable = self.leap.as_ref().map_or(origin, |leap| leap.start);
        self.spent.retain(|spent| spent.end > reachable);
        let reached = self.spent.iter().filter(|spent| spent.start <= now).max_by_key(|spent| spent.end);
        if let Some(spent) = reached.cloned() {
            first = first.max(spent.end);
            self.pass_over(origin..spent.start);
        }
        self.next = Some(first);
        if first > now {
            return None;
        }
        let following = |at: &Timestamp| schedule.next_after(*at, zone);
        let at = newest(first, now, following);
        let passed = std::iter::successors(Some(first), following).take_while(|passed| *passed < at);
        let count = passed.take(Missed::MOST).count();
        self.pass_over(origin..at);
        self.next = following(&at);
        Some(Due {
            at,
            late: now.duration_since(at) > GRACE,
            missed: (count > 0).then_some(Missed { first, count }),
        })
    }

    fn pass_over(&mut self, stretch: Range<Timestamp>) {
        if stretch.end.duration_since(stretch.start) > CORRECTION {
            self.leap = Some(stretch);
        }
    }

    /// Past the limit, the two earliest become one. What lies between them is on record as missed.
    fn spend(&mut self, stretch: Range<Timestamp>) {
        self.spent.push(stretch);
        self.spent.sort_by_key(|spent| spent.start);
        if self.spent.len() > MOST_SPENT {
            let earliest = self.spent.remove(0);
            self.spent[0] = earliest.start..earliest.end.max(self.spent[0].end);
        }
    }

    fn mistaken_leap(&self, now: Timestamp) -> Option<Range<Timestamp>> {
        self.leap.clone().filter(|leap| leap.end.duration_since(now) > CORRECTION)
    }
}

/// The last occurrence up to `now`. It is found by halving, because years of them may have passed.
fn newest(
    first: Timestamp,
    now: Timestamp,
    following: impl Fn(&Timestamp) -> Option<Timestamp>,
) -> Timestamp {
    let (mut found, mut none_after) = (first, now.as_second());
    let mut probe = first;
    while found.as_second() < none_after {
        match following(&probe).filter(|next| *next <= now) {
            Some(next) => found = next,
            None => none_after = probe.as_second(),
        }
        probe =
            Timestamp::from_second(found.as_second() + (none_after - found.as_second()) / 2).unwrap_or(found);
    }
    found
}
