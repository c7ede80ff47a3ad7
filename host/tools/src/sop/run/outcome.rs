//! Where a run goes once a try has ended, well or badly.

use std::sync::atomic::Ordering;

use anyhow::{Error, Result};
use jiff::Timestamp;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::jobs::acknowledging;
use rockpool_supervisor::store::Trouble;

use super::waiting::{RECONNECTING, pause_after};
use super::{Runner, Taken};
use crate::devices::SensorFailed;
use crate::sop::definition::{Next, READS, Route, Step};
use crate::sop::runs::trace::{StepRow, StepState};
use crate::sop::runs::{self, ending};
use crate::sop::variables;

const MAX_CAUSE_BYTES: usize = 4000;
/// A run goes on before the daemon has reached its devices again. These take 15 s.
const RETRIES_AT_START: u32 = 4;

/// The errors of a step that are not dealt with as any other is.
#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    /// It takes `on_timeout`.
    #[error("{0}")]
    TimedOut(String),
    /// It is not tried again: someone has said no, or another try could do harm.
    #[error("{0}")]
    Final(String),
    /// The run fails, whatever the step's `on_failure` says.
    #[error("{0}")]
    Fatal(String),
}

impl Runner<'_> {
    pub(super) fn settle(&mut self, step: &Step, mut row: StepRow, taken: Result<Taken>) -> Result<()> {
        row.stop_waiting();
        let done = taken.and_then(|taken| match taken {
            Taken::Done(output) => self.done(step, &mut row, output),
            Taken::Skipped(why) => {
                (row.state, row.next) = (StepState::Skipped, Some(self.definition.below(row.number)));
                row.add_note(&why);
                Ok(())
            }
            Taken::Last(why) => {
                (row.state, row.next) = (StepState::Skipped, Some(Next::End));
                row.add_note(&why);
                row.add_note(&way(Next::End));
                Ok(())
            }
        });
        match done {
            Ok(()) => {
                self.set_output(row.number, row.output.clone());
                self.run.steps.push(row);
                Ok(())
            }
            Err(error) if Trouble::behind(&error).is_some() || self.jobs.is_stopped() => Err(error),
            Err(error) => self.failed(step, row, &error),
        }
    }

    fn done(&mut self, step: &Step, row: &mut StepRow, output: Option<String>) -> Result<()> {
        self.set_output(row.number, output.clone());
        let world = self.world()?;
        let next = self.definition.after(row.number, self.scope(&world));
        let mut done = StepRow { state: StepState::Done, output, next: Some(next), ..row.clone() };
        if next != self.definition.below(row.number) {
            done.add_note(&way(next));
        }
        if step.set.is_empty() {
            self.is_owed |= step.call.as_ref().is_none_or(|it| !READS.contains(&it.tool.as_str()));
        } else {
            self.save(|tx| {
                let values = variables::set(tx, self.definition, &step.set, self.scope(&world))?;
                done.output.get_or_insert(values);
                self.write_current(tx, &done, None)
            })?;
            self.saved.fetch_add(1, Ordering::Relaxed);
            self.is_owed = false;
        }
        *row = done;
        Ok(())
    }

    fn failed(&mut self, step: &Step, mut row: StepRow, error: &Error) -> Result<()> {
        // That ends whatever the try has left running.
        self.job = None;
        let (it, number, setback) = (self.definition, row.number, error.downcast_ref::<Setback>());
        let cause = format!("{error:#}");
        let cause = shorten(&self.jobs.settings().leaks.redact(&cause), MAX_CAUSE_BYTES).into_owned();
        let is_timeout = matches!(setback, Some(Setback::TimedOut(_)));
        let route = match setback {
            Some(Setback::Fatal(_)) => None,
            _ => step.on_timeout.filter(|_| is_timeout).or(step.on_failure),
        };
        let is_early = self.resumed_at.is_some_and(|at| Timestamp::now() < at + RECONNECTING);
        let needs_device = row.target.is_some() || error.is::<SensorFailed>();
        let least = step.retry.max(if is_early && needs_device { RETRIES_AT_START } else { 0 });
        let retries = match (setback, route) {
            (Some(Setback::Final(_) | Setback::Fatal(_)), _) => 0,
            (_, Some(Route::Retry(count))) => count.max(least),
            _ => least,
        };
        let mut has_failed = false;
        let next = match it.past_failure(number, route) {
            _ if row.tries <= retries => {
                row.due = Some(Timestamp::now() + pause_after(row.tries).0);
                Next::Step(number)
            }
            Some(next) => next,
            None => {
                has_failed = true;
                // Each of the steps for a failure is taken, as the next may be the one that shuts the valve.
                if row.for_failure { it.below(number) } else { it.first_for_failure() }
            }
        };
        row.state = if is_timeout { StepState::TimedOut } else { StepState::Failed };
        row.next = Some(next);
        row.add_note(&cause);
        if row.due.is_some() {
            row.add_note(&format!("it is tried again in {}", pause_after(row.tries)));
        } else if !has_failed {
            row.add_note(&way(next));
        }

        let (id, cause) = (self.run.id, format!("step {number} ({}): {cause}", step.title));
        let failure = self.run.failure.clone().or(has_failed.then(|| cause.clone()));
        let is_over = next == Next::End;
        self.save(|tx| {
            tx.withdraw_approvals_of(&runs::label(&it.name, id))?;
            acknowledging::withdraw(tx, &runs::label(&it.name, id))?;
            self.write_current(tx, &row, None)?;
            if has_failed {
                ending::fail(self.jobs, tx, id, self.resumed_at.is_some(), (number, &cause))?;
            }
            if is_over { Ok(()) } else { runs::set_error(tx, id, &cause) }
        })?;
        self.saved.fetch_add(1, Ordering::Relaxed);
        (self.run.failure, self.run.error, self.is_owed) = (failure, Some(cause), false);
        self.set_output(number, None);
        self.run.steps.push(row);
        Ok(())
    }
}

fn way(next: Next) -> String {
    match next {
        Next::Step(number) => format!("the run goes on at step {number}"),
        Next::End => "the run ends here".into(),
    }
}
