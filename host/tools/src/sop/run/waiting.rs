//! Steps that wait. The end of each wait is in its row, and a run holds no job meanwhile.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};

use super::outcome::Setback;
use super::{Runner, Taken};
use crate::devices::SensorFailed;
use crate::schedule::{Length, wait_until};
use crate::sop::definition::{Condition, Step};
use crate::sop::runs::trace::StepRow;
use crate::sop::runs::{self, Awaited};
use crate::sop::variables;
use crate::sop::world::{Scope, World};

const LONGEST_PAUSE_SECONDS: i64 = 300;
/// For devices to be reached again after the daemon has started.
pub(super) const RECONNECTING: SignedDuration = SignedDuration::from_secs(60);
/// For the first readings of a daemon that has just started, as it has for `sop run`.
const FIRST_READINGS: Duration = Duration::from_secs(3);

/// 1 s after the first try, and twice as long after each that follows.
pub(super) fn pause_after(tries: u32) -> Length {
    Length(SignedDuration::from_secs(
        2_i64.saturating_pow(tries.saturating_sub(1)).min(LONGEST_PAUSE_SECONDS),
    ))
}

/// The one that an earlier daemon stored, if any. A clock that has been set back makes no wait longer.
pub(super) fn deadline(row: &StepRow, length: Length) -> Timestamp {
    let latest = Timestamp::now() + length.0;
    row.due.map_or(latest, |due| due.min(latest))
}

/// Returns when the wall clock or the time that has passed says so. With `None`, never.
pub(super) async fn until(due: Option<Timestamp>) {
    let Some(due) = due else { return std::future::pending().await };
    let left = Duration::try_from(Timestamp::now().duration_until(due)).unwrap_or_default();
    let by_the_clock = async {
        while Timestamp::now() < due {
            wait_until(Some(due)).await;
        }
    };
    tokio::time::timeout(left, by_the_clock).await.ok();
}

impl Runner<'_> {
    /// A run may begin before the devices that the step reads have been heard from.
    pub(super) async fn await_first_readings(&self, step: &Step) -> Result<()> {
        while self.procedures.watchers.since.elapsed() < FIRST_READINGS {
            let world = self.world()?;
            let is_owed =
                |name: &String| world.device(name).is_ok_and(|it| it.fresh(Timestamp::now()).is_err());
            let (names, scope) = (step.names()?, self.scope(&world));
            // Which device `devices[$.room]` is shows only as it is read.
            let tests = step.condition.iter().chain(&step.wait_for).filter_map(|it| it.holds(scope).err());
            let values = step.call.iter().filter_map(|it| it.input(scope).err());
            let variables = std::iter::once_with(|| variables::fill(&step.set, scope).err()).flatten();
            let lacks_one =
                names.any_device && tests.chain(values).chain(variables).any(|it| it.is::<SensorFailed>());
            if !lacks_one && !names.devices.iter().any(is_owed) {
                break;
            }
            if self.saved.load(Ordering::Relaxed) < self.run.steps.len() {
                self.save(|_| Ok(()))?;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Before another try at the step `number`.
    pub(super) async fn pause(&mut self, number: u32, tries: u32, due: Timestamp) -> Result<()> {
        let due = due.min(Timestamp::now() + pause_after(tries).0);
        let detail = format!("tries step {number} again at {}", self.clock(due));
        self.save(|tx| runs::set_waiting(tx, self.run.id, Some((Awaited::Time, &detail))))?;
        until(Some(due)).await;
        self.wake().await;
        self.is_owed = true;
        Ok(())
    }

    pub(super) async fn wait(&mut self, row: &mut StepRow, length: Length) -> Result<Taken> {
        let due = deadline(row, length);
        (row.due, row.note) = (Some(due), Some(format!("waits until {}", self.clock(due))));
        self.rest(row)?;
        until(Some(due)).await;
        self.wake().await;
        Ok(Taken::Done(None))
    }

    pub(super) async fn wait_for(
        &mut self,
        step: &Step,
        row: &mut StepRow,
        condition: &Condition,
    ) -> Result<Taken> {
        row.due = step.timeout.map(|length| deadline(row, length));
        let lenient_until = self.resumed_at.map(|at| at + RECONNECTING);
        let (mut devices, mut commits) = (self.procedures.devices.changes(), self.jobs.changes());
        let (names, mut is_resting) = (condition.names(), false);
        loop {
            self.wake().await;
            let world = self.world()?;
            let lenient_until = lenient_until.filter(|until| *until > Timestamp::now());
            let unknown = names.devices.iter().find_map(|name| world.device(name).err());
            let lack = match condition.holds(self.scope(&world)) {
                Ok(true) => return Ok(Taken::Done(None)),
                Ok(false) => None,
                Err(error)
                    if lenient_until.is_none() && (error.is::<SensorFailed>() || unknown.is_some()) =>
                {
                    return Err(error);
                }
                // A button's payload has its `action` only as it is pressed.
                Err(error) => Some(format!(" (so far: {})", error.root_cause())),
            };
            if !std::mem::replace(&mut is_resting, true) {
                let mut limit = row.due.map(|due| format!(", until {}", self.clock(due))).unwrap_or_default();
                if !self.procedures.listens && !names.devices.is_empty() {
                    limit += ", though readings come only while `rockpool run` does";
                }
                row.note = Some(
                    format!("waits for {condition}{limit}{}", lack.unwrap_or_default()).replace("; ", ", "),
                );
                self.rest(row)?;
            }
            let look_again = next_change(condition, &world).into_iter().chain(lenient_until).min();
            let (payload, outputs) = (self.run.payload.clone().unwrap_or_default(), self.outputs.clone());
            let watched = condition.clone();
            let holds = move || watched.holds(Scope { payload: &payload, outputs: &outputs, world: &world });
            tokio::select! {
                biased;
                Ok(()) = self.procedures.watchers.watch(names, move || holds().unwrap_or(false)) => {
                    return Ok(Taken::Done(None));
                }
                () = until(row.due) => {
                    let length = step.timeout.unwrap_or_default();
                    bail!(Setback::TimedOut(format!("{condition} did not come about within {length}")));
                }
                () = until(look_again) => {}
                changed = devices.changed() => changed?,
                changed = commits.changed(), if !names.variables.is_empty() => changed?,
            }
        }
    }

    /// A daemon that is stopping lets go of its devices, so what it finds still waiting is left to the next.
    async fn wake(&self) {
        if *self.procedures.served.borrow().end() == 0 {
            std::future::pending().await
        }
    }

    fn rest(&mut self, row: &StepRow) -> Result<()> {
        self.job = None;
        self.save(|tx| self.write_current(tx, row, Some(Awaited::Time)))
    }

    pub(super) fn clock(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.jobs.settings().timezone.clone())
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string()
    }
}

/// When a condition may change with no reading: as the clock moves on, or as a sensor goes stale.
fn next_change(condition: &Condition, world: &World) -> Option<Timestamp> {
    let (names, now) = (condition.names(), Timestamp::now());
    let unit = if condition.to_string().contains("age(") { 1 } else { 60 };
    let tick = Timestamp::from_second((now.as_second() / unit + 1) * unit).ok();
    let stale = names.devices.iter().filter_map(|name| {
        let device = world.device(name).ok()?;
        device.at?.checked_add(device.described.max_age? + Duration::from_secs(1)).ok().filter(|at| *at > now)
    });
    stale.chain(tick.filter(|_| names.clock || names.any_device)).min()
}
