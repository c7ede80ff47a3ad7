//! Recording how a run ended, and telling people of a failure.

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::estop;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::Tx;

use super::{Run, State};
use crate::sop::safety::outputs;
use crate::sop::{notices, runs};

/// For what no step can deal with, such as an owner's no to the whole run.
pub(crate) fn give_up(jobs: &Jobs, tx: &Tx, id: i64, is_resumed: bool, error: &anyhow::Error) -> Result<()> {
    let Some(run) = runs::get(tx, id)?.filter(|run| run.ended_at.is_none()) else { return Ok(()) };
    if estop::is_stopped(tx)? {
        return runs::stop_all(tx);
    }
    let cause = jobs.settings().leaks.redact(&format!("{error:#}")).into_owned();
    if let (None, Ok(definition)) = (&run.failure, runs::definition(tx, id)) {
        outputs::after_failure(tx, &definition, &run)?;
    }
    report(jobs, tx, &run, is_resumed, (0, &cause))?;
    runs::end(tx, id, State::Failed, Some(&cause)).map(drop)
}

/// The step with this number has failed for good, and its row is written. The run's steps for that may take long,
/// so people are told, and its outputs made safe, before those.
pub(crate) fn fail(
    jobs: &Jobs,
    tx: &Tx,
    id: i64,
    is_resumed: bool,
    (step, cause): (u32, &str),
) -> Result<()> {
    let Some(run) = runs::get(tx, id)? else { return Ok(()) };
    if run.failure.is_none() {
        outputs::after_failure(tx, &runs::definition(tx, id)?, &run)?;
        runs::set_failure(tx, id, cause)?;
    }
    report(jobs, tx, &run, is_resumed, (step, cause))
}

/// No step is left.
pub(crate) fn finish(tx: &Tx, run: &Run) -> Result<()> {
    if run.failure.is_none() {
        notices::recovered(tx, &run.procedure)?;
        outputs::after_success(tx, &run.procedure)?;
    }
    let state = if run.failure.is_some() { State::Failed } else { State::Done };
    runs::end(tx, run.id, state, run.failure.as_deref()).map(drop)
}

fn report(jobs: &Jobs, tx: &Tx, run: &Run, is_resumed: bool, (step, cause): (u32, &str)) -> Result<()> {
    let (id, cause) = (run.id, shorten(cause, 500));
    tracing::warn!("run {id} of the procedure {} failed: {cause}", run.procedure);
    // An owner who started it is watching it, unless the daemon has stopped since.
    if run.by_owner && !is_resumed {
        return Ok(());
    }
    let event = notices::event(jobs, &run.trigger, run.payload.as_ref().unwrap_or_default());
    let text = format!("{}.\nIt was started by {event}.", cause.trim_end_matches('.'));
    if !notices::is_news(tx, &run.procedure, &format!("step {step} {}", run.source), &text)? {
        return Ok(());
    }
    match runs::definition(tx, id) {
        Ok(definition) => jobs.report_failure(tx, &runs::origin(&definition, id), &text),
        Err(_) => jobs.alert(tx, &format!("The {} failed: {text}", runs::label(&run.procedure, id))),
    }
}
