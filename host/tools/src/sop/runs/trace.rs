//! What a run has done: a row for each try at a step, in the order taken. The last says where the run stands.

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::{Tx, now, time};
use rockpool_supervisor::stored_as_words;
use schemars::JsonSchema;
use serde::Serialize;

use crate::sop::definition::Next;

pub(crate) const SCHEMA: &str = include_str!("../sql/trace.sql");

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// It may have had its effect, and has no outcome yet.
    Started,
    /// For a time, a condition or an answer.
    Waiting,
    Done,
    Skipped,
    Failed,
    TimedOut,
}
stored_as_words!(StepState {
    Started = "started",
    Waiting = "waiting",
    Done = "done",
    Skipped = "skipped",
    Failed = "failed",
    TimedOut = "timed_out",
});

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepRow {
    pub number: u32,
    pub title: String,
    pub state: StepState,
    pub output: Option<String>,
    /// The turn that its receipts are under.
    pub turn: Option<i64>,
    /// Which try in a row this is, from 1.
    pub tries: u32,
    /// The step is under `## On failure`.
    pub for_failure: bool,
    /// What it waits for, why it was skipped or failed, and which way the run went from it.
    pub note: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub ended_at: Option<Timestamp>,
    /// Once it has ended. With none, the step below follows.
    #[serde(skip)]
    pub(crate) next: Option<Next>,
    /// When its time is up. Once it has ended: when the step is to be tried again, if it is.
    #[serde(skip)]
    pub(crate) due: Option<Timestamp>,
    /// An owner has said yes to this try.
    #[serde(skip)]
    pub(crate) is_allowed: bool,
    /// The device that it sets to a state.
    #[serde(skip)]
    pub(crate) target: Option<String>,
    /// What a later daemon knows its effect by: a hash of the state that it sets, how many messages its turn had
    /// sent before it, or the number of its acknowledgement.
    #[serde(skip)]
    pub(crate) mark: Option<i64>,
}

impl StepRow {
    pub(crate) fn new(number: u32, title: &str) -> Self {
        Self {
            number,
            title: title.into(),
            state: StepState::Waiting,
            output: None,
            turn: None,
            tries: 1,
            for_failure: false,
            note: None,
            started_at: Timestamp::now(),
            ended_at: None,
            next: None,
            due: None,
            is_allowed: false,
            target: None,
            mark: None,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, StepState::Started | StepState::Waiting)
    }

    /// The note of a try that waits begins with what it waits for.
    pub(crate) fn stop_waiting(&mut self) {
        if self.state == StepState::Waiting {
            self.note = self.note.as_deref().and_then(|it| it.split_once("; ")).map(|(_, rest)| rest.into());
        }
        (self.ended_at, self.due) = (Some(Timestamp::now()), None);
    }

    pub(crate) fn add_note(&mut self, text: &str) {
        self.note =
            Some(self.note.take().map_or_else(|| text.into(), |earlier| format!("{earlier}; {text}")));
    }
}

/// `index` counts the run's rows from 0.
pub(crate) fn put(tx: &Tx, run: i64, index: usize, it: &StepRow) -> Result<()> {
    let sql = "INSERT INTO sop_steps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
               ON CONFLICT DO UPDATE SET state = ?5, output = ?6, turn = ?7, tries = ?8, note = ?10, ended_at = ?12,
                   next = ?13, due_at = ?14, is_allowed = ?15, target = ?16, mark = ?17";
    let next = it.next.map(|next| if let Next::Step(number) = next { number } else { 0 });
    let [started_at, ended_at, due] =
        [Some(it.started_at), it.ended_at, it.due].map(|it| it.map(Timestamp::as_millisecond));
    let row = rusqlite::params![
        run,
        i64::try_from(index)? + 1,
        it.number,
        it.title,
        it.state,
        it.output,
        it.turn,
        it.tries,
        it.for_failure,
        it.note,
        started_at,
        ended_at,
        next,
        due,
        it.is_allowed,
        it.target,
        it.mark,
    ];
    tx.run(sql, row).map(drop)
}

pub(crate) fn of(tx: &Tx, run: i64) -> Result<Vec<StepRow>> {
    tx.all("SELECT * FROM sop_steps WHERE run = ? ORDER BY seq", [run], |row| {
        let next: Option<u32> = row.get("next")?;
        Ok(StepRow {
            number: row.get("number")?,
            title: row.get("title")?,
            state: row.get("state")?,
            output: row.get("output")?,
            turn: row.get("turn")?,
            tries: row.get("tries")?,
            for_failure: row.get("for_failure")?,
            note: row.get("note")?,
            started_at: time(row, "started_at")?,
            ended_at: time(row, "ended_at").ok(),
            next: next.map(|number| if number == 0 { Next::End } else { Next::Step(number) }),
            due: time(row, "due_at").ok(),
            is_allowed: row.get("is_allowed")?,
            target: row.get("target")?,
            mark: row.get("mark")?,
        })
    })
}

/// The newest run after `run` that has set this device, and the mark of the state that it set.
pub(crate) fn set_since(tx: &Tx, run: i64, target: &str) -> Result<Option<(i64, i64)>> {
    let sql = "SELECT run, mark FROM sop_steps WHERE run > ? AND target = ? AND state = 'done'
               ORDER BY run DESC, seq DESC LIMIT 1";
    tx.first(sql, (run, target), |row| row.try_into())
}

/// For a run that has ended: nothing waits any more, and each output is cut to `kept` characters.
pub(crate) fn close(tx: &Tx, run: i64, kept: u16) -> Result<()> {
    let sql = "UPDATE sop_steps SET state = 'skipped', note = 'the run ended while it waited', ended_at = ?
               WHERE run = ? AND state = 'waiting'";
    tx.run(sql, (now(), run))?;
    let sql =
        "UPDATE sop_steps SET output = substr(output, 1, ?1) || '…' WHERE run = ?2 AND length(output) > ?1";
    tx.run(sql, (kept, run)).map(drop)
}
