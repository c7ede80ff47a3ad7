//! One device's line in the table, and when a change of it is worth a write.
//!
//! A change is saved at once while the allowances last. A device that outruns them is saved once more, marked as
//! `ahead`, and then only with each batch. So after a kill, a saved state is either the last one, or known not to be.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pace::Allowance;
use super::samples::{self, FEW, Sample, is_step};
use super::{Described, Device};

/// With no change for this long, a device has stopped running ahead.
const CALM: Duration = Duration::from_secs(300);

/// For all devices' readings together.
pub(super) type Shared = Allowance<60, 20>;

/// It is stored as JSON, so a new field needs a default.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Known {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// With the cause, or else empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overtaken: bool,
    /// A checksum of the last retained state. A broker repeats that at each connection, however much came since.
    #[serde(skip_serializing_if = "Option::is_none")]
    retained: Option<u32>,
    /// The retained state has been seen to change, so it is no leftover.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    retains: bool,
}

#[derive(Default)]
pub(super) struct Entry {
    /// As its origin has it. Nothing while that doesn't list it.
    pub described: Option<Arc<Described>>,
    /// As the database has it.
    pub saved: Option<Arc<Described>>,
    /// Its name, unless another device has that.
    pub shown: String,
    pub known: Known,
    /// Its samples since the last batch.
    pub recent: Vec<Sample>,
    /// The database lacks something of it.
    pub is_unsaved: bool,
    pub is_ahead: bool,
    /// It switches so often that even that waits for the batch.
    is_restless: bool,
    /// It switched more often than the history keeps, since the last batch.
    pub floods: bool,
    thinned_to: usize,
    changed: Option<Instant>,
    readings: Allowance<20, 60>,
    steps: Allowance<100, 30>,
}

impl Entry {
    pub fn device(&self) -> Option<Device> {
        let Known { state, at, unavailable, retained_at, .. } = &self.known;
        Some(Device {
            described: Described { name: self.shown.clone(), ..Described::clone(self.described.as_ref()?) },
            state: state.clone(),
            at: *at,
            available: unavailable.is_none(),
            problem: unavailable.clone().filter(|it| !it.is_empty()),
            retained_at: *retained_at,
            overtaken: self.known.overtaken,
        })
    }

    /// This and the next two return whether to save it now.
    pub fn report(&mut self, state: &Value, at: Timestamp, shared: &mut Shared) -> bool {
        let known = &mut self.known;
        let was_doubted =
            known.overtaken | known.unavailable.take().is_some() | known.retained_at.take().is_some();
        let is_step = was_doubted || known.state.as_ref().is_none_or(|old| is_step(old, state));
        let is_change = is_step || known.state.as_ref() != Some(state);
        (known.at, known.overtaken, self.is_unsaved) = (Some(at), false, true);
        // One sample in each batch shows that a steady device was alive.
        if is_change || self.recent.is_empty() {
            self.known.state = Some(state.clone());
            self.record(at, state);
        }
        is_change && self.is_urgent(is_step, shared)
    }

    pub fn report_retained(&mut self, state: &Value, shared: &mut Shared) -> bool {
        let (known, sum) = (&mut self.known, crc32fast::hash(state.to_string().as_bytes()));
        let before = known.retained.replace(sum);
        known.retains |= before.is_some_and(|it| it != sum);
        if before == Some(sum) && !known.retains {
            // It is a leftover, unless a door went back meanwhile to just what it was. Nothing tells which.
            let is_doubtful = !known.overtaken && known.state.as_ref().is_some_and(|it| is_step(it, state));
            known.overtaken |= is_doubtful;
            self.is_unsaved |= is_doubtful;
            return is_doubtful && self.is_urgent(true, shared);
        }
        (known.overtaken, self.is_unsaved) = (false, true);
        if known.state.as_ref() != Some(state) {
            let now = Timestamp::now();
            (known.state, known.retained_at) = (Some(state.clone()), Some(now));
            self.record(now, state);
        }
        self.is_urgent(true, shared)
    }

    pub fn set_unavailable(&mut self, cause: Option<String>, since: Timestamp, shared: &mut Shared) -> bool {
        if cause.is_some() != self.known.unavailable.is_some() {
            let state = self.known.state.clone().filter(|_| cause.is_none());
            // Never before the last sample, which would then seem to have ended it.
            let last = self.recent.last().and_then(|it| Timestamp::from_millisecond(it.at).ok());
            self.record(last.map_or(since, |it| it.max(since)), &state.unwrap_or_default());
        }
        (self.known.unavailable, self.is_unsaved) = (cause, true);
        self.is_urgent(true, shared)
    }

    fn record(&mut self, at: Timestamp, state: &Value) {
        self.recent.push(Sample::new(at.as_millisecond(), state));
        // At twice what was left, so that a flood costs the same for each report.
        if self.recent.len() > 2 * self.thinned_to.max(FEW) {
            self.thin();
        }
    }

    pub fn thin(&mut self) {
        self.floods |= samples::thin(&mut self.recent);
        self.thinned_to = self.recent.len();
    }

    fn is_urgent(&mut self, is_step: bool, shared: &mut Shared) -> bool {
        self.changed = Some(Instant::now());
        let is_allowed = if is_step {
            self.is_restless = self.is_restless || !self.steps.take();
            !self.is_restless
        } else {
            !self.is_ahead && self.readings.take() && shared.take()
        };
        is_allowed || !std::mem::replace(&mut self.is_ahead, true)
    }

    /// Before a batch. Its next change may cost a write, so that is paid for now.
    pub fn calm_down(&mut self, shared: &mut Shared) {
        if self.is_ahead && self.changed.is_none_or(|at| at.elapsed() > CALM) && shared.take() {
            (self.is_ahead, self.is_unsaved) = (false, true);
        }
    }

    /// After a batch.
    pub fn start_anew(&mut self) {
        (self.recent, self.thinned_to, self.is_restless) = (Vec::new(), 0, false);
    }
}
