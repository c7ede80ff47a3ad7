//! A step that has a tool or the agent do something.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use rockpool_supervisor::jobs::{Consent, Job};
use rockpool_supervisor::receipts::Outcome;
use rockpool_supervisor::store::Tx;
use serde_json::Value;

use super::outcome::Setback;
use super::repeating::Repeat;
use super::{Runner, Taken, prompt};
use crate::sop::definition::{Route, SENDS, Step};
use crate::sop::runs;
use crate::sop::runs::trace::{self, StepRow, StepState};

const CUT_OFF: &str = "it was cut off, so nobody knows whether it happened";

fn take_again(row: &mut StepRow) {
    row.state = StepState::Waiting;
    row.add_note("it was cut off, and is safe to repeat");
}

impl Runner<'_> {
    pub(super) async fn work(&mut self, step: &Step, row: &mut StepRow) -> Result<Taken> {
        // What follows may wait for a sandbox or an owner.
        if std::mem::take(&mut self.is_owed) {
            self.save(|tx| runs::set_waiting(tx, self.run.id, None))?;
        }
        // This comes before its arguments, which may read a device that is not back yet.
        let sends = step.call.as_ref().is_some_and(|it| SENDS.contains(&it.tool.as_str()));
        if let Some((turn, before)) =
            row.turn.zip(row.mark).filter(|_| sends && row.state == StepState::Started)
        {
            if self.messages_of(turn)? > before {
                row.add_note("it was cut off once its message was queued");
                return Ok(Taken::Done(Some("Queued.".into())));
            }
            take_again(row);
        }
        let world = self.world()?;
        let input = match step.call.as_ref().map(|it| it.input(self.scope(&world))).transpose() {
            // Another try would repeat it unasked. Only a call that sets a state has a target.
            Err(error) if row.state == StepState::Started && row.target.is_none() => {
                bail!(Setback::Final(format!("{CUT_OFF}; {error:#}")))
            }
            input => input?,
        };
        let repeat = step
            .call
            .as_ref()
            .zip(input.as_ref())
            .map_or(Repeat::Unsafe, |(it, input)| Repeat::of(&it.tool, input));
        if row.tries > 1 || row.state == StepState::Started {
            self.check_not_overtaken(&repeat)?;
        }
        // Only the daemon's end is taken for chance. A call that brings its sandbox down would do so again.
        if row.state == StepState::Started && matches!(repeat, Repeat::Reads | Repeat::Sets { .. }) {
            take_again(row);
        }
        loop {
            let is_provided_for =
                matches!(step.on_failure, Some(Route::Continue | Route::Goto(_) | Route::End));
            if row.state == StepState::Started && (is_provided_for || row.for_failure) {
                bail!(Setback::Final(CUT_OFF.into()));
            }
            self.ask_for_step(step, row, input.as_ref()).await?;
            let job = self.take_job(Some(step))?;
            row.turn = Some(job.turn());
            (row.target, row.mark) = match &repeat {
                Repeat::Sets { target, state } => (Some(target.clone()), Some(*state)),
                Repeat::Sends => (None, Some(self.messages_of(job.turn())?)),
                Repeat::Reads | Repeat::Unsafe => (None, None),
            };
            row.state = StepState::Started;
            let tried = self.try_with(&job, (step, row), input.as_ref(), &repeat);
            let output = match step.timeout {
                Some(length) => tokio::time::timeout(length.0.unsigned_abs(), tried)
                    .await
                    .map_err(|_| Setback::TimedOut(format!("it took over {length}")))??,
                None => tried.await?,
            };
            self.job = Some(job);
            if let Some((output, turn)) = output {
                row.turn = Some(turn);
                return Ok(Taken::Done(Some(output)));
            }
        }
    }

    /// The output, and the turn that it came from. `None` if nobody knows whether the call had its effect.
    async fn try_with(
        &self,
        job: &Job,
        (step, row): (&Step, &StepRow),
        input: Option<&Value>,
        repeat: &Repeat,
    ) -> Result<Option<(String, i64)>> {
        let Some((call, input)) = step.call.as_ref().zip(input) else {
            let world = self.world()?;
            let scope = self.scope(&world);
            let before = self.run.steps.iter().rev().find_map(|it| it.output.as_deref());
            step.check_input(before, scope.payload).map_err(|error| Setback::Final(format!("{error:#}")))?;
            self.starting(row, true)?;
            let (reply, turn) = job.ask(prompt::for_step(self.definition, (row.number, step), scope)).await?;
            prompt::check(&reply)?;
            return Ok(Some((
                step.checked_output(reply, !self.definition.tests_of(row.number).is_empty())?,
                turn,
            )));
        };
        // A tool of the host syncs the database itself before any effect. It takes a GET for none, though that may
        // switch a relay.
        let needs_sync =
            call.tool == "http_request" || !self.jobs.tools().iter().any(|it| it.name() == call.tool);
        let has_begun = AtomicBool::new(false);
        let starting = || {
            has_begun.store(true, Ordering::Relaxed);
            if *repeat == Repeat::Reads { Ok(()) } else { self.starting(row, needs_sync) }
        };
        // Read afresh, as deleting a procedure confirms its approved runs.
        let is_confirmed = || self.jobs.store().read(|tx| runs::is_confirmed(tx, self.run.id));
        let is_given = row.is_allowed || self.is_approved()? || is_confirmed()?;
        let consent = if is_given { Consent::Given } else { Consent::ByPolicy };
        let called = job.call(&call.tool, input, consent, &starting).await?;
        match called.outcome {
            Outcome::Ok => Ok(Some((called.content, job.turn()))),
            Outcome::Unknown => Ok(None),
            // A rule or an owner has said no, whereas a device that is away may be back for the next try.
            _ if called.content.starts_with("refused") && !has_begun.load(Ordering::Relaxed) => {
                bail!(Setback::Final(called.content))
            }
            Outcome::Failed | Outcome::Refused => bail!(called.content),
        }
    }

    /// From here until its outcome is recorded, a later daemon takes the try for cut off.
    fn starting(&self, row: &StepRow, needs_sync: bool) -> Result<()> {
        let write = |tx: &Tx| self.write_ended(tx).and_then(|()| self.write_current(tx, row, None));
        if needs_sync { self.jobs.store().write_durably(write) } else { self.jobs.store().write(write) }?;
        self.saved.store(self.run.steps.len(), Ordering::Relaxed);
        Ok(())
    }

    /// A second try at "heat on" must not undo a later "heat off".
    fn check_not_overtaken(&self, repeat: &Repeat) -> Result<()> {
        let Repeat::Sets { target, state } = repeat else { return Ok(()) };
        match self.jobs.store().read(|tx| trace::set_since(tx, self.run.id, target))? {
            Some((run, newer)) if newer != *state => {
                bail!(Setback::Final(format!(
                    "it is not tried again, as run {run} has set {target} otherwise since"
                )))
            }
            _ => Ok(()),
        }
    }

    fn messages_of(&self, turn: i64) -> Result<i64> {
        self.jobs.store().read(|tx| self.jobs.messages_of(tx, turn)).map(i64::from)
    }
}
