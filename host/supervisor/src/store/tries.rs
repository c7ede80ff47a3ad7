//! What the tries at one piece of work have done, so that the next can go on from there and repeat nothing.

use anyhow::Result;
use rockpool_ipc::Finished;
use rockpool_ipc::text::shorten;

use super::{Turn, TurnState, Tx, json};

pub(crate) struct Try {
    pub turn: i64,
    pub state: TurnState,
    pub error: Option<String>,
    /// Something was said or touched, and another try could do it again.
    pub in_doubt: bool,
}

impl Tx<'_> {
    /// Those at the same messages or the same job's prompt, oldest first. `turn` is among them.
    pub(crate) fn tries(&self, turn: &Turn) -> Result<Vec<Try>> {
        match &turn.work {
            Some(work) => self.tries_at(work),
            None => {
                let sql = "SELECT * FROM turns WHERE grp = ? AND chat = ? AND after = ? ORDER BY id";
                self.all(sql, (&turn.group, &turn.chat, turn.after), read)
            }
        }
    }

    pub(crate) fn tries_at(&self, work: &str) -> Result<Vec<Try>> {
        self.all("SELECT * FROM turns WHERE work = ? ORDER BY id", [work], read)
    }

    /// Records that an effect is about to happen. Returns false if the turn is over, and so must do no more.
    ///
    /// With `in_doubt`, the turn is not tried again unless [`Self::finish_effects`] follows.
    pub(crate) fn begin_effect(&self, turn: &Turn, in_doubt: bool) -> Result<bool> {
        let sql = "UPDATE turns SET visible = 1, finished = CASE WHEN ? THEN NULL WHEN visible THEN finished ELSE 'null' END
                   WHERE id = ? AND state = 'open'";
        Ok(self.run(sql, (in_doubt, turn.id))? == 1)
    }

    pub(crate) fn finish_effects(&self, turn: &Turn, last: &Finished) -> Result<()> {
        let sql = "UPDATE turns SET finished = ? WHERE id = ? AND state = 'open'";
        self.run(sql, (serde_json::to_string(last)?, turn.id)).map(drop)
    }

    /// The last call with an effect that an earlier try finished. The agent may have died before it saved the result.
    pub(crate) fn last_finished(&self, turn: &Turn) -> Result<Option<Finished>> {
        for earlier in self.tries(turn)?.iter().rev().filter(|it| it.turn != turn.id) {
            let sql = "SELECT finished FROM turns WHERE id = ?";
            if let Some(Some(Some(last))) = self.first(sql, [earlier.turn], |row| json(row, "finished"))? {
                return Ok(Some(last));
            }
        }
        Ok(None)
    }

    /// Once the work is settled, the results that were kept for another try go.
    pub(super) fn forget_finished(&self, turn: &Turn) -> Result<()> {
        let sql = "UPDATE turns SET finished = 'null' WHERE id = ? AND finished != 'null'";
        self.tries(turn)?.iter().try_for_each(|it| self.run(sql, [it.turn]).map(drop))
    }

    /// A fault that lasts for weeks leaves one record, besides those of tries that made a call.
    pub(super) fn forget_idle_parked(&self, turn: &Turn) -> Result<()> {
        let sql = "DELETE FROM turns WHERE id = ?1 AND NOT visible AND NOT EXISTS (SELECT 1 FROM receipts WHERE turn = ?1)";
        let tries = self.tries(turn)?;
        let mut earlier = tries.iter().filter(|it| it.state == TurnState::Parked && it.turn != turn.id);
        earlier.try_for_each(|it| self.run(sql, [it.turn]).map(drop))
    }

    /// The calls that any of the tries made, in words.
    pub(crate) fn calls_made(&self, turn: &Turn) -> Result<Vec<String>> {
        let sql =
            "SELECT tool, coalesce(input, ''), outcome FROM receipts WHERE turn = ? AND outcome != 'refused'";
        let mut calls = Vec::new();
        for it in self.tries(turn)? {
            let made = self.all(sql, [it.turn], |row| <(String, String, String)>::try_from(row))?;
            calls.extend(
                made.iter()
                    .map(|(tool, input, outcome)| format!("{tool} {} ({outcome})", shorten(input, 200))),
            );
        }
        Ok(calls)
    }

    /// Whether this turn or job has said or touched something whose outcome nobody recorded.
    pub fn is_in_doubt(&self, turn: i64) -> Result<bool> {
        Ok(self.first("SELECT * FROM turns WHERE id = ?", [turn], read)?.is_some_and(|it| it.in_doubt))
    }
}

fn read(row: &rusqlite::Row) -> rusqlite::Result<Try> {
    Ok(Try {
        turn: row.get("id")?,
        state: row.get("state")?,
        error: row.get("error")?,
        in_doubt: row.get("visible")? && row.get_ref("finished")? == rusqlite::types::ValueRef::Null,
    })
}
