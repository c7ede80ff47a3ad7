//! The runs that wait for their turn: how many are kept, and which start next.

use std::ops::RangeInclusive;

use anyhow::Result;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::Tx;

use super::cause::Cause;
use super::{Awaited, Run, State};
use crate::sop::catalog::Catalog;
use crate::sop::definition::{Admission, Definition};
use crate::sop::{notices, runs};

/// For each procedure.
pub(super) const MAX_QUEUED: u32 = 1000;
/// For each procedure, with those that wait for an owner.
const MAX_STARTED: usize = 100;
/// For each procedure, with those that wait for anything else too.
const MAX_UNDER_WAY: usize = 1000;

#[derive(Clone)]
pub(crate) struct Entry {
    pub id: i64,
    pub procedure: String,
    source: String,
    pub awaits: Option<Awaited>,
    /// It is likely to end soon, so other procedures may wait for it.
    pub is_brisk: bool,
}

/// Makes room for one more. The newest event says how things stand, so an older one gives way.
pub(super) fn make_room(jobs: &Jobs, tx: &Tx, it: &Definition, cause: &Cause) -> Result<()> {
    let drop_run = |id, why: &str, remedy: Option<&str>| {
        if let (Some(remedy), Some(run)) = (remedy, runs::get(tx, id)?) {
            let event = notices::event(jobs, &run.trigger, &run.payload.unwrap_or_default());
            let text = format!("The procedure {} did not run for {event}: {why}. {remedy}", it.name);
            notices::tell(jobs, tx, &it.name, why, &text)?;
        }
        runs::end(tx, id, State::Skipped, Some(why)).map(drop)
    };
    restart(tx, it, cause)?;
    let is_chosen = it.admission_policy == Admission::Coalesce;
    if is_chosen || cause.is_cron() {
        let remedy = "Its runs take longer than its schedule allows. If that is fine, \
                      set admission_policy = \"coalesce\".";
        let sql = "SELECT id FROM sop_runs WHERE state = 'queued' AND procedure = ? AND source = ?";
        for id in tx.all(sql, (&it.name, &cause.source), |row| row.get(0))? {
            drop_run(id, "a newer one took its place", (!is_chosen).then_some(remedy))?;
        }
    }
    let queued = "SELECT count(*) FROM sop_runs WHERE state = 'queued' AND procedure = ?";
    if tx.value::<u32>(queued, [&it.name])? < MAX_QUEUED {
        return Ok(());
    }
    let oldest_of_busiest = "SELECT min(id) FROM sop_runs WHERE state = 'queued' AND procedure = ?
                             GROUP BY source ORDER BY count(*) DESC, 1 LIMIT 1";
    let remedy = "While it is full, the oldest events of the busiest source are dropped and the newest kept. \
                  `rockpool sop runs` lists them, and shows what holds the queue up.";
    let why = format!("its queue of {MAX_QUEUED} events was full");
    drop_run(tx.value(oldest_of_busiest, [&it.name])?, &why, Some(remedy))
}

/// If the procedure restarts, ends the source's runs, for a new one to take their place.
pub(crate) fn restart(tx: &Tx, it: &Definition, cause: &Cause) -> Result<()> {
    if it.admission_policy != Admission::Restart {
        return Ok(());
    }
    let sql = "SELECT id, state = 'queued' FROM sop_runs INDEXED BY sop_runs_open
               WHERE ended_at IS NULL AND procedure = ? AND source = ?";
    for (id, is_queued) in tx.all(sql, (&it.name, &cause.source), |row| row.try_into())? {
        let state = if is_queued { State::Skipped } else { State::Cancelled };
        runs::end(tx, id, state, Some("a newer one took its place"))?;
    }
    Ok(())
}

/// The runs that have started and not ended, from the id `from` on.
pub(crate) fn started(tx: &Tx, from: i64) -> Result<Vec<Entry>> {
    let sql =
        "SELECT id, procedure, source, iif(state = 'waiting', coalesce(awaits, 'owner'), NULL) FROM sop_runs
               WHERE state IN ('running', 'waiting') AND id >= ? ORDER BY id";
    let mut started = tx.all(sql, [from], read)?;
    if !started.is_empty() {
        // Policy may ask in the middle of a step.
        let asked = tx.pending_approvals()?;
        for run in started.iter_mut().filter(|_| !asked.is_empty()) {
            let label = Some(runs::label(&run.procedure, run.id));
            if asked.iter().any(|it| it.job == label) {
                run.awaits = Some(Awaited::Owner);
            }
        }
    }
    Ok(started)
}

/// The oldest queued run of each procedure and source, oldest first.
pub(super) fn heads(tx: &Tx, among: &RangeInclusive<i64>) -> Result<Vec<Entry>> {
    let sql = "SELECT min(id), procedure, source, NULL FROM sop_runs INDEXED BY sop_runs_queued
               WHERE state = 'queued' AND id BETWEEN ? AND ? GROUP BY procedure, source ORDER BY 1";
    tx.all(sql, (among.start(), among.end()), read)
}

/// Those of `heads` whose turn it is.
pub(crate) fn due(catalog: &Catalog, mut started: Vec<Entry>, heads: Vec<Entry>) -> Vec<i64> {
    // What the runs of other procedures must not overtake.
    let mut ahead: Vec<_> = started.iter().filter(|it| it.is_brisk).cloned().collect();
    let mut due = Vec::new();
    for head in heads {
        let in_its_way = in_the_way(catalog.find(&head.procedure), &started, &head);
        if !in_its_way.is_empty() && in_its_way.iter().all(|it| !it.is_brisk) {
            continue;
        }
        if in_its_way.is_empty() && !ahead.iter().any(|it| contends(catalog, it, &head)) {
            due.push(head.id);
            started.push(head.clone());
        }
        ahead.push(head);
    }
    due
}

/// The other runs from its source that wait for a member.
pub(crate) fn acknowledging_before(tx: &Tx, run: &Run) -> Result<Vec<i64>> {
    let sql = "SELECT id FROM sop_runs WHERE ended_at IS NULL AND awaits = 'member' AND procedure = ? AND source = ?
               AND id != ?";
    tx.all(sql, (&run.procedure, &run.source, run.id), |row| row.get(0))
}

/// Ends the queued runs of a procedure whose folder is gone.
pub(super) fn abandon(tx: &Tx, procedure: &str) -> Result<()> {
    let sql = "SELECT id FROM sop_runs WHERE state = 'queued' AND procedure = ?";
    for id in tx.all(sql, [procedure], |row| row.get(0))? {
        runs::end(tx, id, State::Cancelled, Some("the procedure was removed"))?;
    }
    Ok(())
}

pub(crate) fn start(tx: &Tx, id: i64) -> Result<()> {
    tx.run("UPDATE sop_runs SET state = 'running' WHERE id = ? AND state = 'queued'", [id]).map(drop)
}

/// The runs of its own procedure that `head` must wait for. One that waits holds up only its own source. If it waits
/// for a member, it holds up nothing: a second leak must shut the valve, though nobody has answered for the first.
fn in_the_way<'a>(it: Option<&Definition>, started: &'a [Entry], head: &Entry) -> Vec<&'a Entry> {
    let own = || started.iter().filter(|run| run.procedure == head.procedure);
    let most = it.map_or(1, |it| it.max_concurrent as usize);
    let holds = it.is_some_and(|it| it.admission_policy == Admission::Hold);
    let questions =
        it.map(|it| it.max_pending_approvals as usize).filter(|it| *it > 0).unwrap_or(MAX_STARTED);
    let limits: [(Vec<_>, _); 5] = [
        (
            own().filter(|run| run.source == head.source && run.awaits != Some(Awaited::Member)).collect(),
            most,
        ),
        (own().filter(|run| run.awaits.is_none()).collect(), most),
        (own().filter(|run| run.awaits == Some(Awaited::Owner)).collect(), questions),
        (own().filter(|run| run.awaits.is_none_or(|it| it == Awaited::Owner)).collect(), MAX_STARTED),
        (own().collect(), if holds { 1 } else { MAX_UNDER_WAY }),
    ];
    limits.into_iter().find(|(runs, most)| runs.len() >= *most).map(|it| it.0).unwrap_or_default()
}

/// Whether runs of two procedures may undo each other's work, as "heat on" and "heat off" do. Where a call does not
/// name what it acts on, as with a command, the same tool on an event from the same source counts.
fn contends(catalog: &Catalog, one: &Entry, other: &Entry) -> bool {
    let effects = |run: &Entry| catalog.find(&run.procedure).into_iter().flat_map(Definition::effects);
    one.procedure != other.procedure
        && effects(one).any(|ours| {
            effects(other).any(|theirs| match ours.target() {
                Some(target) => theirs.target() == Some(target),
                None => ours.tool == theirs.tool && one.source == other.source,
            })
        })
}

fn read(row: &rusqlite::Row) -> rusqlite::Result<Entry> {
    let (id, procedure, source, awaits) = row.try_into()?;
    Ok(Entry { id, procedure, source, awaits, is_brisk: true })
}
