//! Turn records, and the cursor moves that go with them.

use anyhow::Result;
use rockpool_ipc::Seq;
use rockpool_ipc::text::shorten;

use super::{Tx, now};
use crate::{ChatId, GroupId, stored_as_words};

/// How much of each message a notice of its loss carries.
const QUOTED_BYTES: usize = 2000;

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
    /// For a model's turn within a job: names the work, and is the same in each try at it.
    pub work: Option<String>,
}

impl TurnState {
    /// Whether another try follows.
    pub fn is_retried(self) -> bool {
        matches!(self, Self::Failed | Self::Parked | Self::Interrupted)
    }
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
        let turn = Turn {
            id,
            group: group.clone(),
            chat: chat.clone(),
            thread,
            after,
            through,
            job: None,
            work: None,
        };
        self.inherit_draft(&turn).map(|()| turn)
    }

    /// Records a job, or a model's turn `within` the job of that id, at the work of that name.
    pub(crate) fn open_job(
        &self,
        (group, chat): (&GroupId, &ChatId),
        thread: Option<String>,
        job: Option<String>,
        within: Option<(i64, &str)>,
    ) -> Result<Turn> {
        let (parent, work) = within.map(|(parent, work)| (parent, work.to_owned())).unzip();
        let id = self.value(
            "INSERT INTO turns (grp, chat, thread, after, through, state, started_at, job, parent, work)
             VALUES (?, ?, ?, -1, -1, 'open', ?, ?, ?, ?) RETURNING id",
            (group, chat, &thread, now(), &job, parent, &work),
        )?;
        Ok(Turn { id, group: group.clone(), chat: chat.clone(), thread, after: -1, through: -1, job, work })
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
        if turn.job.is_some() && turn.work.is_none() {
            return Ok(true);
        }
        match state {
            TurnState::Parked => self.forget_idle_parked(turn)?,
            _ if state.is_retried() => {}
            _ => self.forget_finished(turn)?,
        }
        if turn.job.is_some() {
            return Ok(true);
        }
        if state.is_retried() {
            self.move_cursor(&turn.group, &turn.chat, turn.after)?;
        } else {
            self.move_cursor(&turn.group, &turn.chat, through)?;
            self.end_draft(turn)?;
            self.run("DELETE FROM notes WHERE turn = ?", [turn.id])?;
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
                work: row.get("work")?,
            })
        })
    }

    /// How many attempts at the messages that follow `after` have failed by themselves.
    pub(crate) fn failures(&self, (group, chat): (&GroupId, &ChatId), after: Seq) -> Result<u32> {
        let sql = "SELECT count(*) FROM turns WHERE grp = ? AND chat = ? AND after = ? AND state = 'failed'";
        self.value(sql, (group, chat, after))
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

    /// The chat's conversation, which starts now if nobody has spoken there yet.
    pub(crate) fn join_conversation(&self, turn: &Turn) -> Result<String> {
        self.ensure_cursor(&turn.group, &turn.chat)?;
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

    /// The triggers with `after < seq <= through`, each after its sender's name.
    pub(crate) fn asked(
        &self,
        (group, chat): (&GroupId, &ChatId),
        after: Seq,
        through: Seq,
    ) -> Result<String> {
        let sql = "SELECT sender_name || ': ' || text FROM messages
                   WHERE grp = ? AND chat = ? AND role = 'trigger' AND seq > ? AND seq <= ? ORDER BY seq LIMIT 20";
        let asked = self.all(sql, (group, chat, after, through), |row| row.get::<_, String>(0))?;
        Ok(asked.iter().map(|it| shorten(it, QUOTED_BYTES)).collect::<Vec<_>>().join(" / "))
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
