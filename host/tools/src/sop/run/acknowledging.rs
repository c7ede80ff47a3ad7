//! A step that tells people something until one of them answers. Each person whom it turns to is a try of its own.

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::jobs::acknowledging;
use rockpool_supervisor::store::Tx;

use super::outcome::Setback;
use super::waiting::{deadline, until};
use super::{Runner, Taken, brief};
use crate::schedule::Length;
use crate::sop::definition::{Next, Step, template};
use crate::sop::notices;
use crate::sop::runs::trace::{self, StepRow, StepState};
use crate::sop::runs::{self, Awaited, queue};

const DEFAULT_TIMEOUT: Length = Length(SignedDuration::from_mins(5));
/// Between two reminders, unless the step's `timeout` is longer.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(4);

impl Runner<'_> {
    pub(super) async fn acknowledge(
        &mut self,
        step: &Step,
        row: &mut StepRow,
        template: &str,
    ) -> Result<Taken> {
        self.job = None;
        let timeout = step.timeout.unwrap_or(DEFAULT_TIMEOUT);
        if row.mark.is_none()
            && let Some(other) = self.raise(row, template, timeout)?
        {
            return Ok(Taken::Last(format!("run {other} is asking for this already")));
        }
        let (id, mut changes) = (row.mark.context("it has no acknowledgement")?, self.jobs.changes());
        let answer = |runner: &Self| runner.jobs.store().read(|tx| acknowledging::answer(tx, id));
        loop {
            let round = self.round(row);
            let mut timer = std::pin::pin!(until(Some(deadline(row, silence(step, timeout, round)))));
            let mut is_up = false;
            loop {
                if let Some(name) = answer(self)? {
                    return Ok(Taken::Done(Some(name)));
                }
                if is_up {
                    break;
                }
                tokio::select! {
                    () = &mut timer => is_up = true,
                    changed = changes.changed() => changed?,
                }
            }
            if round >= step.escalate.len() && step.on_timeout.is_some() {
                bail!(Setback::TimedOut("nobody acknowledged it".into()));
            }
            self.turn_to_next(step, row, (id, round), timeout)?;
        }
    }

    /// Tells the chat, unless an older run from the same source still asks the same. Then it returns that run.
    fn raise(&self, row: &mut StepRow, template: &str, timeout: Length) -> Result<Option<i64>> {
        let world = self.world()?;
        let scope = self.scope(&world);
        let text = template::fill_text(template, scope);
        let is_outside = brief::of(self.jobs.home(), self.definition, scope)?.has_outside_text;
        let origin = runs::origin(self.definition, self.run.id);
        row.due = Some(deadline(row, timeout));
        let unheard =
            if self.procedures.listens { "" } else { ", though chats are told only by `rockpool run`" };
        row.note = Some(format!("waits for a member to acknowledge it{unheard}"));
        self.save(|tx| {
            for other in queue::acknowledging_before(tx, &self.run)? {
                let asked = trace::of(tx, other)?.pop().and_then(|it| it.mark);
                if asked.map_or(Ok(false), |id| acknowledging::still_asks(tx, id, &text))? {
                    return Ok(Some(other));
                }
            }
            // An earlier step's is over.
            acknowledging::withdraw(tx, &origin.label)?;
            row.mark = Some(self.jobs.ask_to_acknowledge(tx, &origin, &text, is_outside)?);
            self.write_current(tx, row, Some(Awaited::Member)).map(|()| None)
        })
    }

    /// How often its time has run out so far.
    fn round(&self, row: &StepRow) -> usize {
        let first = self
            .run
            .steps
            .iter()
            .rev()
            .take_while(|it| it.mark == row.mark && it.number == row.number)
            .last();
        first.map_or(0, |first| row.tries.saturating_sub(first.tries) as usize)
    }

    fn turn_to_next(
        &mut self,
        step: &Step,
        row: &mut StepRow,
        (id, round): (i64, usize),
        timeout: Length,
    ) -> Result<()> {
        let (origin, now) = (runs::origin(self.definition, self.run.id), Timestamp::now());
        // The reminders share a row, as there is no end to them.
        if round <= step.escalate.len() {
            let mut ended = row.clone();
            ended.stop_waiting();
            ended.add_note("nobody acknowledged it");
            (ended.state, ended.next) = (StepState::TimedOut, Some(Next::Step(row.number)));
            self.run.steps.push(ended);
            row.started_at = now;
        }
        (row.tries, row.due) = (row.tries + 1, Some(now + silence(step, timeout, round + 1).0));
        let tell = |tx: &Tx| match step.escalate.get(round) {
            Some(name) => match self.jobs.escalate(tx, &origin, id, name)? {
                None => Ok(format!("{name} was told")),
                Some(why) => {
                    let text = format!("The {} could not turn to {name}: {why}", origin.label);
                    notices::tell(self.jobs, tx, &self.definition.name, &format!("escalate {name}"), &text)?;
                    Ok(format!("the chat was told again, as {why}"))
                }
            },
            None => self
                .jobs
                .remind(tx, &origin, id)
                .map(|()| format!("all were reminded at {}", self.clock(now))),
        };
        self.save(|tx| {
            row.note = Some(format!("waits for a member to acknowledge it; {}", tell(tx)?));
            self.write_current(tx, row, Some(Awaited::Member))
        })
    }
}

/// How long it waits after its time has run out `round` times. Once nobody is left to turn to, that doubles.
fn silence(step: &Step, timeout: Length, round: usize) -> Length {
    let doublings = round.saturating_sub(step.escalate.len()).min(24);
    Length(timeout.0.saturating_mul(1 << doublings).min(LONGEST_SILENCE.max(timeout.0)))
}

#[test]
fn reminders_grow_rarer_but_never_stop() {
    let step = Step { escalate: vec!["Anna".into()], ..Step::default() };
    let minutes = [0, 1, 2, 3, 7, 5000].map(|round| silence(&step, DEFAULT_TIMEOUT, round).0.as_mins());
    assert_eq!(minutes, [5, 5, 10, 20, 240, 240]);
}
