//! The run log. It is also the queue: a run that has not ended is the daemon's to carry out.
//!
//! `start` adds a run, from any process, and `cause` says what for. `serve` finds it there, and `queue` says when its
//! turn has come. `trace` has a row for each try at a step, and `ending` records how the run came out.

pub(super) mod cause;
pub(super) mod ending;
pub(super) mod queue;
mod serve;
pub mod start;
pub(super) mod trace;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::jobs::{Origin, PersonalWork, acknowledging};
use rockpool_supervisor::store::{Tx, json, now, time};
use rockpool_supervisor::{GroupId, GroupRole, Maker, stored_as_words};
use rusqlite::Row;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use self::cause::Cause;
pub use self::trace::{StepRow, StepState};
use super::definition::Definition;

/// For each procedure, this many runs and as many skips.
const KEPT_EACH: u32 = 100;
const KEPT_IN_ALL: u32 = 5000;
/// But for each procedure's last run, from which its cooldown counts.
const KEPT_DAYS: i64 = 90;
/// Of an ended run's payload and of each output.
const KEPT_TEXT: u16 = 4000;
/// What each [`label`] starts with.
pub(super) const LABEL: &str = "procedure ";
const STOPPED: &str = "the emergency stop ended it";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ProcedureRunState")]
pub enum State {
    /// For its turn.
    Queued,
    Running,
    /// For an answer, a time or a condition.
    Waiting,
    Done,
    Failed,
    Cancelled,
    /// It never started.
    Skipped,
}
stored_as_words!(State {
    Queued = "queued",
    Running = "running",
    Waiting = "waiting",
    Done = "done",
    Failed = "failed",
    Cancelled = "cancelled",
    Skipped = "skipped",
});

/// What a run that is [`State::Waiting`] waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Awaited {
    Owner,
    /// Or a condition.
    Time,
    /// To acknowledge something.
    Member,
}
stored_as_words!(Awaited { Owner = "owner", Time = "time", Member = "member" });

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ProcedureRun")]
pub struct Run {
    pub id: i64,
    pub procedure: String,
    pub group: GroupId,
    pub trigger: String,
    /// Of the event that started it.
    pub topic: Option<String>,
    /// The one whose report started it.
    pub device: Option<String>,
    pub payload: Option<Value>,
    pub state: State,
    /// What it waits for, or why it did not get to its end.
    pub detail: Option<String>,
    /// Set from when a step, or the sensor that started it, has failed. Only its steps for that follow.
    pub failure: Option<String>,
    /// How many skips in a row this stands for.
    pub times: u32,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ended_at: Option<Timestamp>,
    /// A row for each try, in the order taken.
    pub steps: Vec<StepRow>,
    /// Why a step last failed.
    #[serde(skip)]
    pub(super) error: Option<String>,
    #[serde(skip)]
    pub(super) by_owner: bool,
    #[serde(skip)]
    pub(super) confirmed: bool,
    #[serde(skip)]
    pub(super) source: String,
    #[serde(skip)]
    pub(super) maker: Option<Maker>,
}

/// Names a run's job and its requests for approval, so that no run's answer serves another.
pub fn label(procedure: &str, id: i64) -> String {
    format!("{LABEL}{procedure} (run {id})")
}

/// The run that has this [`label`], if it is one.
pub(super) fn labelled(label: &str) -> Option<i64> {
    label.strip_prefix(LABEL)?.rsplit_once("(run ")?.1.strip_suffix(')')?.parse().ok()
}

pub(super) fn origin(definition: &Definition, id: i64) -> Origin {
    let (group, chat) = (definition.group.clone(), definition.chat.clone());
    Origin { group, chat, thread: None, label: label(&definition.name, id), urgent: true }
}

/// Those that have not ended, oldest first, without their steps.
pub(super) fn open_of(tx: &Tx, procedure: &str) -> Result<Vec<Run>> {
    tx.all("SELECT * FROM sop_runs WHERE procedure = ? AND ended_at IS NULL ORDER BY id", [procedure], read)
}

/// The newest that began and has ended, without its steps.
pub(super) fn last_of(tx: &Tx, procedure: &str) -> Result<Option<Run>> {
    let sql = "SELECT * FROM sop_runs WHERE procedure = ? AND state IN ('done', 'failed', 'cancelled')
               ORDER BY id DESC LIMIT 1";
    tx.first(sql, [procedure], read)
}

/// The newest `count`, newest first.
pub(super) fn of_group(tx: &Tx, group: &GroupId, procedure: Option<&str>, count: usize) -> Result<Vec<Run>> {
    let sql = "SELECT * FROM sop_runs WHERE grp = ? AND procedure = coalesce(?, procedure) ORDER BY id DESC LIMIT ?";
    let runs = tx.all(sql, (group, procedure, i64::try_from(count)?), read)?;
    runs.into_iter().map(|run| with_steps(tx, run)).collect()
}

/// The newest `count`, oldest first.
pub fn list(tx: &Tx, procedure: Option<&str>, count: u32) -> Result<Vec<Run>> {
    let sql = "SELECT * FROM sop_runs WHERE ?1 IS NULL OR procedure = ?1 ORDER BY id DESC LIMIT ?2";
    tx.all(sql, (procedure, count), read)?.into_iter().rev().map(|run| with_steps(tx, run)).collect()
}

/// How many runs are under way or queued, how many wait for an owner or a member, and how many procedures' last run failed.
pub fn counts(tx: &Tx) -> Result<(u32, u32, u32)> {
    let open = |state| {
        tx.value::<u32>("SELECT count(*) FROM sop_runs WHERE ended_at IS NULL AND state = ?", [state])
    };
    let failing =
        "SELECT count(*) FROM (SELECT state, max(id) FROM sop_runs WHERE state IN ('done', 'failed')
                   GROUP BY procedure) WHERE state = 'failed'";
    let sleeping =
        "SELECT count(*) FROM sop_runs WHERE ended_at IS NULL AND state = 'waiting' AND awaits = 'time'";
    let sleeping: u32 = tx.value(sleeping, ())?;
    let under_way = open(State::Running)? + open(State::Queued)? + sleeping;
    Ok((under_way, open(State::Waiting)? - sleeping, tx.value(failing, ())?))
}

/// How many of the log's runs are in each state.
pub fn count_by_state(tx: &Tx) -> Result<Vec<(String, i64)>> {
    tx.all("SELECT state, count(*) FROM sop_runs GROUP BY 1", (), |row| row.try_into())
}

pub fn get(tx: &Tx, id: i64) -> Result<Option<Run>> {
    tx.first("SELECT * FROM sop_runs WHERE id = ?", [id], read)?.map(|run| with_steps(tx, run)).transpose()
}

/// Returns false if there is no such run under way.
pub fn cancel(tx: &Tx, id: i64) -> Result<bool> {
    end(tx, id, State::Cancelled, Some("an owner cancelled it"))
}

/// For the emergency stop.
pub fn stop_all(tx: &Tx) -> Result<()> {
    open(tx)?.into_iter().try_for_each(|id| end(tx, id, State::Cancelled, Some(STOPPED)).map(drop))
}

/// The highest id so far.
pub(super) fn newest(tx: &Tx) -> Result<i64> {
    tx.value("SELECT coalesce(max(id), 0) FROM sop_runs", ())
}

fn open(tx: &Tx) -> Result<Vec<i64>> {
    tx.all("SELECT id FROM sop_runs WHERE ended_at IS NULL ORDER BY id", (), |row| row.get(0))
}

pub(super) fn is_open(tx: &Tx, id: i64) -> Result<bool> {
    tx.value("SELECT count(*) FROM sop_runs WHERE id = ? AND ended_at IS NULL", [id])
}

/// An owner's run does not queue, and nor does one for a sensor that has failed.
pub(super) fn add(tx: &Tx, it: &Definition, cause: &Cause, payload: &str, by_owner: bool) -> Result<i64> {
    let sql =
        "INSERT INTO sop_runs (procedure, grp, cause, source, topic, device, failure, payload, definition,
                   by_owner, state, started_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id";
    let Cause { shown, source, topic, device, failure, .. } = cause;
    let state = if by_owner || failure.is_some() { State::Running } else { State::Queued };
    let (name, group, stored) = (&it.name, &it.group, it.to_stored());
    tx.value(
        sql,
        (name, group, shown, source, topic, device, failure, payload, stored, by_owner, state, now()),
    )
}

pub(super) fn add_skip(tx: &Tx, it: &Definition, cause: &str, why: &str) -> Result<()> {
    let (cause, why) = (shorten(cause, 200), shorten(why, KEPT_TEXT.into()));
    let again = "UPDATE sop_runs SET times = times + 1, ended_at = ? WHERE state = 'skipped' AND detail = ?
                 AND id = (SELECT max(id) FROM sop_runs WHERE procedure = ?)";
    if tx.run(again, (now(), &why, &it.name))? == 0 {
        let sql = "INSERT INTO sop_runs (procedure, grp, cause, state, detail, started_at, ended_at)
                   VALUES (?1, ?2, ?3, 'skipped', ?4, ?5, ?5)";
        tx.run(sql, (&it.name, &it.group, cause, why, now()))?;
        prune(tx, &it.name, true)?;
    }
    Ok(())
}

pub(super) fn definition(tx: &Tx, id: i64) -> Result<Definition> {
    Definition::from_stored(&tx.value::<String>("SELECT definition FROM sop_runs WHERE id = ?", [id])?)
}

/// With none, it is running. The text says what it waits for.
pub(super) fn set_waiting(tx: &Tx, id: i64, on: Option<(Awaited, &str)>) -> Result<()> {
    let (state, (awaits, detail)) = (if on.is_some() { State::Waiting } else { State::Running }, on.unzip());
    let sql = "UPDATE sop_runs SET state = ?1, awaits = ?2, detail = ?3
               WHERE id = ?4 AND ended_at IS NULL AND (state != ?1 OR detail IS NOT ?3)";
    tx.run(sql, (state, awaits, detail, id)).map(drop)
}

pub(super) fn set_error(tx: &Tx, id: i64, error: &str) -> Result<()> {
    tx.run("UPDATE sop_runs SET error = ? WHERE id = ?", (error, id)).map(drop)
}

pub(super) fn set_failure(tx: &Tx, id: i64, failure: &str) -> Result<()> {
    tx.run("UPDATE sop_runs SET failure = ? WHERE id = ?", (failure, id)).map(drop)
}

pub(super) fn set_maker(tx: &Tx, id: i64, maker: Option<Maker>) -> Result<()> {
    let (person, was_owner) = Maker::columns(maker);
    tx.run("UPDATE sop_runs SET maker_person = ?, maker_was_owner = ? WHERE id = ?", (person, was_owner, id))
        .map(drop)
}

/// The runs that someone had the agent start, and that have not ended.
pub(crate) fn personal_work(tx: &Tx) -> Result<Vec<PersonalWork>> {
    let work = |run: Run| {
        Some(PersonalWork {
            maker: run.maker?,
            least: GroupRole::Guest,
            id: run.id,
            label: label(&run.procedure, run.id),
            text: run.state.to_string(),
            group: run.group,
            end: |tx, id| {
                end(tx, id, State::Cancelled, Some("whoever started it is no longer a member")).map(drop)
            },
        })
    };
    let sql = "SELECT * FROM sop_runs WHERE ended_at IS NULL AND maker_person IS NOT NULL";
    Ok(tx.all(sql, (), read)?.into_iter().filter_map(work).collect())
}

pub(super) fn set_confirmed(tx: &Tx, id: i64) -> Result<()> {
    tx.run("UPDATE sop_runs SET confirmed = 1 WHERE id = ?", [id]).map(drop)
}

pub(super) fn is_confirmed(tx: &Tx, id: i64) -> Result<bool> {
    tx.value("SELECT confirmed FROM sop_runs WHERE id = ?", [id])
}

/// Returns false if it had ended already. Whatever only a run under way needs is let go.
pub(super) fn end(tx: &Tx, id: i64, state: State, detail: Option<&str>) -> Result<bool> {
    let sql = "UPDATE sop_runs SET state = ?1, detail = substr(?2, 1, ?3), ended_at = ?4, definition = NULL,
                   error = NULL, awaits = NULL,
                   payload = iif(length(payload) > ?3, json_quote(substr(payload, 1, ?3) || '…'), payload)
               WHERE id = ?5 AND ended_at IS NULL RETURNING procedure";
    let ended = tx.first(sql, (state, detail, KEPT_TEXT, now(), id), |row| row.get::<_, String>(0))?;
    let Some(procedure) = ended else { return Ok(false) };
    trace::close(tx, id, KEPT_TEXT)?;
    acknowledging::withdraw(tx, &label(&procedure, id))?;
    tx.withdraw_approvals_of(&label(&procedure, id))?;
    prune(tx, &procedure, state == State::Skipped)?;
    Ok(true)
}

fn prune(tx: &Tx, procedure: &str, skips: bool) -> Result<()> {
    let sql = "DELETE FROM sop_runs WHERE id IN (SELECT id FROM sop_runs WHERE procedure = ?
                   AND ended_at IS NOT NULL AND (state = 'skipped') = ? ORDER BY id DESC LIMIT -1 OFFSET ?)";
    tx.run(sql, (procedure, skips, KEPT_EACH))?;
    // Only the oldest are looked at, so that this costs the same however long the log is.
    let sql = "DELETE FROM sop_runs WHERE id IN (SELECT id FROM sop_runs ORDER BY id LIMIT 200) AND ended_at < ?
                   AND (state = 'skipped' OR EXISTS (SELECT 1 FROM sop_runs newer WHERE newer.procedure = sop_runs.procedure
                        AND newer.id > sop_runs.id AND newer.state != 'skipped'))";
    tx.run(sql, [now() - KEPT_DAYS * 86_400_000])?;
    let sql = "DELETE FROM sop_runs WHERE ended_at IS NOT NULL
                   AND id <= (SELECT id FROM sop_runs ORDER BY id DESC LIMIT 1 OFFSET ?)";
    tx.run(sql, [KEPT_IN_ALL]).map(drop)
}

fn read(row: &Row) -> rusqlite::Result<Run> {
    Ok(Run {
        id: row.get("id")?,
        procedure: row.get("procedure")?,
        group: row.get("grp")?,
        trigger: row.get("cause")?,
        topic: row.get("topic")?,
        device: row.get("device")?,
        payload: json(row, "payload")?,
        failure: row.get("failure")?,
        error: row.get("error")?,
        state: row.get("state")?,
        detail: row.get("detail")?,
        times: row.get("times")?,
        started_at: time(row, "started_at")?,
        ended_at: time(row, "ended_at").ok(),
        steps: Vec::new(),
        by_owner: row.get("by_owner")?,
        confirmed: row.get("confirmed")?,
        source: row.get("source")?,
        maker: Maker::read(row)?,
    })
}

fn with_steps(tx: &Tx, run: Run) -> Result<Run> {
    Ok(Run { steps: trace::of(tx, run.id)?, ..run })
}

#[cfg(test)]
mod tests;
