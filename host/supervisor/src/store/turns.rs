//! Turn records, and the cursor moves that go with them.

use anyhow::Result;
use rockpool_ipc::Seq;

use super::{Tx, now};
use crate::{ChatId, GroupId, stored_as_words};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TurnState {
    Open,
    // These leave the cursor where the turn put it.
    Answered,
    CutShort,
    SetAside,
    Stopped,
    // These roll it back.
    Failed,
    Parked,
    Interrupted,
}
stored_as_words!(TurnState {
    Open = "open",
    Answered = "answered",
    CutShort = "cut_short",
    SetAside = "set_aside",
    Stopped = "stopped",
    Failed = "failed",
    Parked = "parked",
    Interrupted = "interrupted",
});

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub id: i64,
    pub group: GroupId,
    pub chat: ChatId,
    pub thread: Option<String>,
    /// The cursor before this turn.
    pub after: Seq,
    pub through: Seq,
    /// The label of the job that it works for. It then covers no message and moves no cursor.
    pub job: Option<String>,
}

impl Tx<'_> {
    /// Records the turn and advances the cursor.
    pub(crate) fn open_turn(
        &self,
        (group, chat): (&GroupId, &ChatId),
        thread: Option<String>,
        after: Seq,
        through: Seq,
    ) -> Result<Turn> {
        self.run(
            "INSERT INTO turns (grp, chat, thread, after, through, state, started_at)
             VALUES (?, ?, ?, ?, ?, 'open', ?)",
            (group, chat, &thread, after, through, now()),
        )?;
        let id = self.0.last_insert_rowid();
        self.move_cursor(group, chat, through)?;
        let turn = Turn { id, group: group.clone(), chat: chat.clone(), thread, after, through, job: None };
        self.inherit_draft(&turn).map(|()| turn)
    }

    /// Records a job, or with `parent` a model's turn within one.
    pub(crate) fn open_job(
        &self,
        (group, chat): (&GroupId, &ChatId),
        thread: Option<String>,
        job: Option<String>,
        parent: Option<i64>,
    ) -> Result<Turn> {
        let id = self.value(
            "INSERT INTO turns (grp, chat, thread, after, through, state, started_at, job, parent)
             VALUES (?, ?, ?, -1, -1, 'open', ?, ?, ?) RETURNING id",
            (group, chat, &thread, now(), &job, parent),
        )?;
        Ok(Turn { id, group: group.clone(), chat: chat.clone(), thread, after: -1, through: -1, job })
    }

    /// Closes the model's turn that a job has open in a chat. Returns whether there was one.
    pub(crate) fn stop_job_turn(&self, chat: &ChatId) -> Result<bool> {
        let sql = "UPDATE turns SET state = 'stopped', ended_at = ?
                   WHERE state = 'open' AND chat = ? AND parent IS NOT NULL RETURNING job";
        let Some(job) = self.first(sql, (now(), chat), |row| row.get::<_, String>(0))? else {
            return Ok(false);
        };
        let sql =
            "UPDATE approvals SET state = 'cancelled', taken = 1 WHERE NOT taken AND chat = ? AND job = ?";
        self.run(sql, (chat, job)).map(|_| true)
    }

    pub(crate) fn is_open(&self, turn: &Turn) -> Result<bool> {
        self.value("SELECT state = 'open' FROM turns WHERE id = ?", [turn.id])
    }

    /// Returns false, changing nothing, if the turn was closed already.
    pub(crate) fn close_turn(
        &self,
        turn: &Turn,
        state: TurnState,
        through: Seq,
        error: Option<&str>,
    ) -> Result<bool> {
        let sql = "UPDATE turns SET state = ?, through = ?, error = ?, ended_at = ? WHERE id = ? AND state = 'open'";
        if self.run(sql, (state, through, error, now(), turn.id))? == 0 {
            return Ok(false);
        }
        if turn.job.is_some() {
            return Ok(true);
        }
        if matches!(state, TurnState::Failed | TurnState::Parked | TurnState::Interrupted) {
            self.move_cursor(&turn.group, &turn.chat, turn.after)?;
        } else {
            self.move_cursor(&turn.group, &turn.chat, through)?;
            self.end_draft(turn)?;
            self.run("DELETE FROM notes WHERE turn = ?", [turn.id])?;
        }
        if state == TurnState::Parked {
            // A fault that lasts for weeks leaves one record.
            let sql =
                "DELETE FROM turns WHERE grp = ? AND chat = ? AND after = ? AND state = 'parked' AND id < ?";
            self.run(sql, (&turn.group, &turn.chat, turn.after, turn.id))?;
        }
        Ok(true)
    }

    pub(crate) fn open_turns(&self) -> Result<Vec<Turn>> {
        self.all("SELECT * FROM turns WHERE state = 'open'", (), |row| {
            Ok(Turn {
                id: row.get("id")?,
                group: row.get("grp")?,
                chat: row.get("chat")?,
                thread: row.get("thread")?,
                after: row.get("after")?,
                through: row.get("through")?,
                job: row.get("job")?,
            })
        })
    }

    /// How many attempts at the messages that follow `after` ended in `state`.
    pub(crate) fn attempts(
        &self,
        (group, chat): (&GroupId, &ChatId),
        after: Seq,
        state: TurnState,
    ) -> Result<u32> {
        // Without the `+`, SQLite plans it again each time, in case the index of open turns fits.
        let sql = "SELECT count(*) FROM turns WHERE grp = ? AND chat = ? AND after = ? AND +state = ?";
        self.value(sql, (group, chat, after, state))
    }

    /// Where the turn that left the cursor at `cursor` began, if it was set aside.
    pub(crate) fn set_aside_since(
        &self,
        (group, chat): (&GroupId, &ChatId),
        cursor: Seq,
    ) -> Result<Option<Seq>> {
        let sql = "SELECT after, state FROM turns WHERE grp = ? AND chat = ? AND after BETWEEN 0 AND ? - 1
                   ORDER BY after DESC, id DESC LIMIT 1";
        let last = self.first(sql, (group, chat, cursor), |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(last.and_then(|(after, state): (Seq, TurnState)| (state == TurnState::SetAside).then_some(after)))
    }

    /// Returns false if the turn is over, in which case it must do no more.
    pub(crate) fn mark_visible(&self, turn: &Turn) -> Result<bool> {
        Ok(self.run("UPDATE turns SET visible = 1 WHERE id = ? AND state = 'open'", [turn.id])? == 1)
    }

    pub(crate) fn is_visible(&self, turn: &Turn) -> Result<bool> {
        self.value("SELECT visible FROM turns WHERE id = ?", [turn.id])
    }

    /// The chat's conversation, which starts now if nobody has spoken there yet.
    pub(crate) fn join_conversation(&self, turn: &Turn) -> Result<String> {
        let sql = "INSERT INTO cursors VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING";
        self.run(sql, (&turn.group, &turn.chat, crate::random_id()?))?;
        self.conversation(turn)
    }

    pub(crate) fn conversation(&self, turn: &Turn) -> Result<String> {
        self.value("SELECT conversation FROM cursors WHERE grp = ? AND chat = ?", (&turn.group, &turn.chat))
    }

    /// The last of this chat's triggers up to `through`, and the platform's id for it.
    pub(crate) fn last_trigger(
        &self,
        (group, chat): (&GroupId, &ChatId),
        through: Seq,
    ) -> Result<Option<(Seq, String)>> {
        let sql = "SELECT seq, platform_id FROM messages WHERE grp = ? AND chat = ? AND role = 'trigger' AND seq <= ?
                   ORDER BY seq DESC LIMIT 1";
        self.first(sql, (group, chat, through), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Whether every trigger that started the turn came from an owner.
    pub(crate) fn owner_asked(&self, turn: &Turn) -> Result<bool> {
        let sql = "SELECT coalesce(min(owner), 0) FROM messages
                   WHERE grp = ? AND chat = ? AND role = 'trigger' AND seq > ? AND seq <= ?";
        self.value(sql, (&turn.group, &turn.chat, turn.after, turn.through))
    }

    /// Leaves word for the agent's next turn in the chat where `turn` ran.
    pub(crate) fn leave_note(&self, turn: i64, text: &str) -> Result<()> {
        let sql = "INSERT INTO notes SELECT grp, chat, ?, NULL FROM turns WHERE id = ?";
        self.run(sql, (text, turn)).map(drop)
    }

    /// The notes stay until a turn that was handed them is settled.
    pub(crate) fn take_notes(&self, turn: &Turn) -> Result<Vec<String>> {
        let sql = "UPDATE notes SET turn = ? WHERE grp = ? AND chat = ?";
        if self.run(sql, (turn.id, &turn.group, &turn.chat))? == 0 {
            return Ok(Vec::new());
        }
        let sql = "SELECT text FROM notes WHERE turn = ? ORDER BY rowid";
        let mut notes: Vec<String> = self.all(sql, [turn.id], |row| row.get(0))?;
        notes.dedup();
        notes.truncate(10);
        Ok(notes)
    }
}
