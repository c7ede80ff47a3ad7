//! Putting outputs in their safe state. That one is to be made safe is a row until it has been, so it outlasts a
//! kill and an absent broker. The call passes policy and gets a receipt, as the procedure's own do.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::{FuturesUnordered, StreamExt};
use rockpool_ipc::text::shorten;
use rockpool_supervisor::GroupId;
use rockpool_supervisor::jobs::{Consent, Jobs, Origin};
use rockpool_supervisor::receipts::Outcome;
use rockpool_supervisor::store::{Tx, now};
use serde_json::json;

use super::switching;
use crate::sop::definition::{Definition, StepCall};
use crate::sop::runs::{self, cause};
use crate::sop::triggers::{latches, links};
use crate::sop::{Procedures, notices};

/// Each later wait is twice the last. A link or a device that comes back ends it.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(600);
/// The owner is told once this many tries have failed.
const TRIES_UNTOLD: u32 = 4;

/// Of a row that is to be made safe once more: whether the runs that it waits for have ended.
const NONE_BEHIND: &str = "wanted_at IS NULL AND NOT EXISTS (SELECT 1 FROM sop_runs
    WHERE ended_at IS NULL AND id <= behind AND sop_runs.procedure = sop_outputs.procedure)";

pub(super) struct Order {
    procedure: String,
    pub output: String,
    pub group: GroupId,
    pub is_approved: bool,
    pub call: String,
    /// Its procedure is no longer in force, and the owner does not know yet.
    has_ended: bool,
}

/// A thermostat whose run failed before it switched anything has not done its job.
pub(crate) fn after_failure(tx: &Tx, it: &Definition, run: &runs::Run) -> Result<()> {
    let switches = |number: u32| {
        let call = it.steps.get(number as usize - 1).and_then(|step| step.call.as_ref());
        call.is_some_and(|call| switching::TOOLS.contains(&call.tool.as_str()))
    };
    if run.steps.iter().any(|step| step.state == runs::StepState::Done && switches(step.number)) {
        return Ok(());
    }
    let sql = "UPDATE sop_outputs SET wanted = 'run', wanted_at = 0, behind = NULL
               WHERE procedure = ? AND digest = ? AND regulated AND wanted IS NULL";
    tx.run(sql, (&it.name, it.digest())).map(drop)
}

/// The procedure is in charge again.
pub(crate) fn after_success(tx: &Tx, procedure: &str) -> Result<()> {
    tx.run("UPDATE sop_outputs SET wanted = NULL WHERE procedure = ? AND wanted = 'run'", [procedure])
        .map(drop)
}

/// `why` is as in the table, and `at` in milliseconds.
pub(crate) fn order(tx: &Tx, (procedure, output): (&str, &str), why: &str, at: i64) -> Result<()> {
    let sql = "UPDATE sop_outputs SET wanted = ?3, wanted_at = ?4, behind = (SELECT max(id) FROM sop_runs
                   WHERE ended_at IS NULL AND procedure = ?1 AND source NOT LIKE ?5 || '%')
               WHERE procedure = ?1 AND output = ?2";
    tx.run(sql, (procedure, output, why, at, cause::FAILURE)).map(drop)
}

pub(super) fn after_sensor_recovery(tx: &Tx, procedure: &str) -> Result<()> {
    tx.run("UPDATE sop_outputs SET wanted = NULL WHERE procedure = ? AND wanted = 'sensor'", [procedure])
        .map(drop)
}

/// Otherwise a thermostat that switches this output at an `edge` would never do so again.
pub(super) fn rearm(tx: &Tx, output: &str) -> Result<()> {
    let sql = "SELECT procedure FROM sop_outputs WHERE output = ? AND regulated";
    tx.all(sql, [output], |row| row.get::<_, String>(0))?.iter().try_for_each(|it| latches::rearm(tx, it))
}

struct Retry {
    failed: u32,
    at: Instant,
}

impl Procedures {
    /// Carries out the orders, until it is dropped. One that waits holds up no other.
    pub(crate) async fn make_outputs_safe(self) {
        let (mut changes, mut devices) = (self.jobs.changes(), self.devices.changes());
        let (mut running, mut handles) = (FuturesUnordered::new(), BTreeMap::<String, AbortHandle>::new());
        let (mut retries, mut down) = (BTreeMap::<String, Retry>::new(), links::Down::default());
        loop {
            let read = self.jobs.store().read(|tx| Ok((orders(tx)?, is_any_open(tx)?)));
            let (orders, is_any_open) = read.unwrap_or_else(|error| {
                tracing::error!("procedures: {error:#}");
                (Vec::new(), true)
            });
            let wanted: BTreeSet<_> = orders.iter().map(|it| it.output.clone()).collect();
            handles.extract_if(.., |output, _| !wanted.contains(output)).for_each(|(_, it)| it.abort());
            retries.retain(|output, _| wanted.contains(output));
            if !retries.is_empty() {
                let before =
                    std::mem::replace(&mut down, self.jobs.store().read(links::down).unwrap_or_default());
                if before != down || devices.has_changed().unwrap_or(false) {
                    retries.values_mut().for_each(|it| it.at = it.at.min(Instant::now() + FIRST_RETRY / 2));
                }
            }
            devices.mark_unchanged();
            for order in orders.into_iter().filter(|_| !self.jobs.is_stopped()) {
                let retry = retries.get(&order.output);
                if !handles.contains_key(&order.output) && retry.is_none_or(|it| it.at <= Instant::now()) {
                    let (output, failed) = (order.output.clone(), retry.map_or(0, |it| it.failed));
                    let (work, handle) = abortable(carry_out(self.jobs.clone(), order, failed));
                    running.push(work);
                    handles.insert(output, handle);
                }
            }
            tokio::select! {
                () = self.ordered.notified() => {}
                // This also wakes every two seconds, which is fine enough for the retries.
                _ = changes.changed(), if is_any_open => {}
                Some(Ok((output, failed))) = running.next() => {
                    handles.remove(&output);
                    let wait = FIRST_RETRY.saturating_mul(2u32.saturating_pow(failed.saturating_sub(1)));
                    retries.insert(output, Retry { failed, at: Instant::now() + wait.min(LONGEST_RETRY) });
                }
            }
        }
    }
}

/// Also one whose time has not come.
fn is_any_open(tx: &Tx) -> Result<bool> {
    tx.value("SELECT count(*) > 0 FROM sop_outputs WHERE wanted IS NOT NULL", ())
}

fn orders(tx: &Tx) -> Result<Vec<Order>> {
    // By distance too, so that a clock that was set back holds nothing up.
    let sql = format!(
        "SELECT procedure, output, grp, approved, call, wanted = 'ended' AND wanted_at IS NOT NULL FROM sop_outputs
         WHERE wanted IS NOT NULL AND (wanted_at - ? NOT BETWEEN 1 AND 60000 OR {NONE_BEHIND})
         ORDER BY approved DESC"
    );
    tx.all(&sql, [now()], read_order)
}

/// One for each output that a thermostat switches, though none has been given.
pub(super) fn regulated(tx: &Tx) -> Result<Vec<Order>> {
    let sql = "SELECT procedure, output, grp, max(approved), call, 0 FROM sop_outputs WHERE regulated GROUP BY output";
    tx.all(sql, (), read_order)
}

fn read_order(row: &rusqlite::Row) -> rusqlite::Result<Order> {
    let (procedure, output, group, is_approved, call, has_ended) = row.try_into()?;
    Ok(Order { procedure, output, group, is_approved, call, has_ended })
}

/// Returns the output, and how many tries have failed now.
async fn carry_out(jobs: Jobs, order: Order, failed: u32) -> (String, u32) {
    let Order { procedure, output, .. } = &order;
    let outcome = try_once(&jobs, &order).await;
    let recorded = jobs.commit(|tx| match &outcome {
        Ok(()) if order.has_ended => {
            let text = format!("The procedure {procedure} no longer controls {output}, so that is now in its safe state.");
            close(tx, output, true).and_then(|()| jobs.alert(tx, &text))
        }
        Ok(()) => close(tx, output, true),
        Err(error) => {
            // A refusal by policy or by an owner would only be repeated.
            let is_final = error.is::<Refused>();
            if is_final || failed + 1 == TRIES_UNTOLD {
                let why = jobs.settings().leaks.redact(&format!("{error:#}")).into_owned();
                let text = format!(
                    "{output} could not be put in its safe state for the procedure {procedure}: {}\nSee to it by hand.{}",
                    shorten(&why, 500),
                    if is_final { "" } else { " Rockpool keeps trying." }
                );
                notices::tell(&jobs, tx, procedure, &format!("unsafe {output}"), &text)?;
            }
            if is_final { close(tx, output, false) } else { Ok(()) }
        }
    });
    if let Err(error) = recorded {
        tracing::error!("procedures: {error:#}");
    }
    (order.output, if outcome.is_ok() { 0 } else { failed + 1 })
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

pub(super) async fn try_once(jobs: &Jobs, order: &Order) -> Result<()> {
    let StepCall { tool, args } = serde_json::from_str(&order.call)?;
    let label = format!("{}{} (making {} safe)", runs::LABEL, order.procedure, order.output);
    ensure!(
        jobs.settings().group(&order.group).is_some(),
        Refused(format!("there is no group {}", order.group))
    );
    let job =
        jobs.begin(&Origin { group: order.group.clone(), chat: None, thread: None, label, urgent: true })?;
    let consent = if order.is_approved { Consent::Given } else { Consent::ByPolicy };
    let called = job.call(&tool, &json!(args), consent, &|| Ok(())).await?;
    // A call for a device that is not listed just now is turned down too, but by no rule and no owner.
    let is_forbidden = called.outcome == Outcome::Refused && called.content.starts_with("refused");
    ensure!(!is_forbidden || jobs.is_stopped(), Refused(called.content));
    ensure!(called.outcome == Outcome::Ok, called.content);
    Ok(())
}

fn close(tx: &Tx, output: &str, is_safe: bool) -> Result<()> {
    if is_safe {
        rearm(tx, output)?;
    }
    let done = format!("output = ? AND (NOT ? OR behind IS NULL OR {NONE_BEHIND})");
    tx.run(&format!("DELETE FROM sop_outputs WHERE wanted = 'ended' AND {done}"), (output, is_safe))?;
    tx.run(&format!("UPDATE sop_outputs SET wanted = NULL WHERE {done}"), (output, is_safe))?;
    tx.run("UPDATE sop_outputs SET wanted_at = NULL WHERE output = ?", [output]).map(drop)
}
