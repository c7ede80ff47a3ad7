//! Carrying out one run, from wherever its trace says that it stands.
//!
//! A row is written before anything that may not be done twice, and before each wait. The rows of skips and reads
//! ride along with the next write, as taking those again after a kill does no harm.

mod acknowledging;
mod asking;
pub(super) mod brief;
mod calling;
mod outcome;
pub(super) mod prompt;
mod repeating;
mod waiting;
pub(super) mod watchers;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rockpool_supervisor::jobs::{Job, Jobs};
use rockpool_supervisor::store::{Trouble, Tx};
use serde_json::Value;

use self::outcome::Setback;
use super::Procedures;
use super::definition::{Definition, Mode, Next, Step, tools_named};
use super::runs::trace::{self, StepRow, StepState};
use super::runs::{self, Awaited, Run, ending};
use super::world::{Scope, World};

/// While the database can't be written.
const RETRY: Duration = Duration::from_secs(5);
/// How often one run may come to one step.
const MAX_VISITS: usize = 256;
/// Of one run, before its steps for a failure, and as many again with those.
const MAX_TRIES: usize = 2000;

struct Runner<'a> {
    procedures: &'a Procedures,
    jobs: &'a Jobs,
    definition: &'a Definition,
    /// Its `steps` are the tries that have ended.
    run: Run,
    /// How many of those are in the database.
    saved: AtomicUsize,
    /// One that is not there yet must not be taken again.
    is_owed: bool,
    /// Each step's latest.
    outputs: Vec<Option<String>>,
    /// Begun by the first step that needs one, and dropped for each wait.
    job: Option<Job>,
    /// If an earlier daemon began the run.
    resumed_at: Option<Timestamp>,
}

/// What a try that went well comes to.
enum Taken {
    Skipped(String),
    Done(Option<String>),
    /// It is skipped, and so is the rest of the run.
    Last(String),
}

pub(super) async fn carry_out(procedures: Procedures, id: i64) {
    let (jobs, is_resumed) = (&procedures.jobs, id < procedures.first_new_run);
    let error = loop {
        match take_steps(&procedures, id, is_resumed).await {
            Ok(()) => return,
            // It goes on as after a restart.
            Err(error) if Trouble::behind(&error).is_some() => {
                tracing::error!("run {id} waits for the database: {error:#}")
            }
            Err(error) => break error,
        }
        tokio::time::sleep(RETRY).await;
    };
    while let Err(trouble) = jobs.commit(|tx| ending::give_up(jobs, tx, id, is_resumed, &error)) {
        tracing::error!("cannot record the end of run {id}: {trouble:#}");
        tokio::time::sleep(RETRY).await;
    }
}

async fn take_steps(procedures: &Procedures, id: i64, is_resumed: bool) -> Result<()> {
    let jobs = &procedures.jobs;
    let (run, definition) = jobs.store().read(|tx| Ok((runs::get(tx, id)?, runs::definition(tx, id)?)))?;
    let mut run = run.context("the run is gone")?;
    let is_new = run.steps.is_empty();
    let mut under_way = run.steps.pop_if(|it| it.is_open());
    let mut runner = Runner {
        procedures,
        jobs,
        definition: &definition,
        saved: run.steps.len().into(),
        is_owed: false,
        outputs: vec![None; definition.all_steps().count()],
        job: None,
        resumed_at: is_resumed.then(Timestamp::now),
        run,
    };
    for row in runner.run.steps.clone() {
        runner.set_output(row.number, row.output);
    }
    if is_new {
        runner.ask_to_start().await?;
    }
    loop {
        let is_begun = under_way.is_some();
        let row = match under_way.take() {
            Some(row) => Some(row),
            None => runner.upcoming().await?,
        };
        let Some(mut row) = row else { break };
        let step = definition.step(row.number).context("its trace names a step that it does not have")?;
        let taken = runner.take(step, &mut row, is_begun).await;
        runner.settle(step, row, taken)?;
    }
    // A disk that is full for a moment must not put the last step in doubt.
    while let Err(error) = runner.save(|tx| ending::finish(tx, &runner.run)) {
        if Trouble::behind(&error).is_none() {
            return Err(error);
        }
        tracing::error!("cannot record the end of run {id}: {error:#}");
        tokio::time::sleep(RETRY).await;
    }
    Ok(())
}

impl Runner<'_> {
    /// The next try, once its time has come.
    async fn upcoming(&mut self) -> Result<Option<StepRow>> {
        let it = self.definition;
        let (next, retry) = match self.run.steps.last() {
            None if self.run.failure.is_some() => (it.first_for_failure(), None),
            None => (Next::Step(1), None),
            Some(last) => (last.next.unwrap_or(it.below(last.number)), last.due.map(|due| (due, last.tries))),
        };
        let Next::Step(number) = next else { return Ok(None) };
        if let Some((due, tries)) = retry {
            self.pause(number, tries, due).await?;
        } else if self.run.steps.last().is_some_and(|last| last.number >= number) {
            // A loop must leave the daemon's one thread time for the rest.
            tokio::task::yield_now().await;
        }
        let title = it.step(number).map_or("", |step| &step.title);
        let tries = retry.map_or(1, |(_, tries)| tries + 1);
        Ok(Some(StepRow { tries, for_failure: it.is_for_failure(number), ..StepRow::new(number, title) }))
    }

    /// A try that `is_begun` was cut off after its condition had held.
    async fn take(&mut self, step: &Step, row: &mut StepRow, is_begun: bool) -> Result<Taken> {
        if !row.for_failure && step.acknowledge.is_none() {
            self.await_first_readings(step).await?;
        }
        if !is_begun {
            self.check_bounds(row)?;
            let world = self.world()?;
            if let Some(condition) = &step.condition
                && !condition.holds(self.scope(&world))?
            {
                return Ok(Taken::Skipped(format!("{condition} does not hold")));
            }
            if let Some(when) = self.definition.unmet_guard(row.number, self.scope(&world)) {
                return Ok(Taken::Skipped(format!("{when} does not hold")));
            }
            let is_done =
                |step| self.run.steps.iter().any(|it| it.number == step && it.state == StepState::Done);
            if let Some(needed) = step.depends_on.iter().find(|it| !is_done(**it)) {
                return Ok(Taken::Last(format!("it depends on step {needed}, which was not done")));
            }
        }
        let needs_model = step.needs_model() && self.definition.mode != Mode::Deterministic;
        if step.call.is_some() || needs_model {
            return self.work(step, row).await;
        }
        self.ask_for_step(step, row, None).await?;
        if let Some(length) = step.wait {
            self.wait(row, length).await
        } else if let Some(condition) = &step.wait_for {
            self.wait_for(step, row, condition).await
        } else if let Some(text) = &step.acknowledge {
            self.acknowledge(step, row, text).await
        } else {
            Ok(Taken::Done(step.checkpoint.then(|| "approved".into())))
        }
    }

    fn check_bounds(&self, row: &StepRow) -> Result<(), Setback> {
        let (rows, advice) = (&self.run.steps, "have a trigger start it again, in place of so long a loop");
        let visits = rows.iter().filter(|it| it.number == row.number && it.tries == 1).count();
        if row.tries == 1 && visits >= MAX_VISITS {
            Err(Setback::Fatal(format!("a run may come to one step {MAX_VISITS} times; {advice}")))
        } else if rows.iter().filter(|it| it.for_failure == row.for_failure).count() >= MAX_TRIES {
            Err(Setback::Fatal(format!("a run may take {MAX_TRIES} steps; {advice}")))
        } else {
            Ok(())
        }
    }

    /// Its variables are those of this moment.
    fn world(&self) -> Result<World> {
        let (settings, devices) = (self.jobs.settings(), &self.procedures.devices);
        let mut world =
            self.jobs.store().read(|tx| World::of_run(tx, &settings, devices, self.definition))?;
        world.kind = Some(super::runs::cause::kind(&self.run.trigger));
        world.topic.clone_from(&self.run.topic);
        world.device.clone_from(&self.run.device);
        world.error = self.run.failure.clone().or_else(|| self.run.error.clone());
        Ok(world)
    }

    fn scope<'s>(&'s self, world: &'s World) -> Scope<'s> {
        Scope { payload: self.run.payload.as_ref().unwrap_or(&Value::Null), outputs: &self.outputs, world }
    }

    fn set_output(&mut self, number: u32, output: Option<String>) {
        if let Some(slot) = (number as usize).checked_sub(1).and_then(|it| self.outputs.get_mut(it)) {
            *slot = output;
        }
    }

    /// The job for a step, which the caller puts back if later steps can use it.
    fn take_job(&mut self, step: Option<&Step>) -> Result<Job> {
        let begin = || self.jobs.begin(&runs::origin(self.definition, self.run.id));
        let mut job = self.job.take().map_or_else(begin, Ok)?;
        job.set_maker(self.run.maker);
        job.set_brief(brief::of(self.jobs.home(), self.definition, self.scope(&self.world()?))?);
        let allowed = step.and_then(|it| it.allow_tools.as_deref()).map(tools_named);
        job.limit_tools(allowed, step.map(|it| tools_named(&it.deny_tools)).unwrap_or_default());
        Ok(job)
    }

    /// Writes the tries that have ended, and whatever `more` does, as one.
    fn save<T>(&self, more: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let result = self.jobs.commit(|tx| self.write_ended(tx).and_then(|()| more(tx)))?;
        self.saved.store(self.run.steps.len(), Ordering::Relaxed);
        Ok(result)
    }

    fn write_ended(&self, tx: &Tx) -> Result<()> {
        ensure!(runs::is_open(tx, self.run.id)?, "the run has ended");
        let mut unsaved = self.run.steps.iter().enumerate().skip(self.saved.load(Ordering::Relaxed));
        unsaved.try_for_each(|(index, row)| trace::put(tx, self.run.id, index, row))
    }

    /// The try that is under way, and what the run waits for meanwhile.
    fn write_current(&self, tx: &Tx, row: &StepRow, awaited: Option<Awaited>) -> Result<()> {
        trace::put(tx, self.run.id, self.run.steps.len(), row)?;
        runs::set_waiting(tx, self.run.id, awaited.zip(row.note.as_deref()))
    }
}
