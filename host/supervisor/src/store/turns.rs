//! Turn records, and the cursor moves that go with them.

use anyhow::Result;
use rockpool_ipc::Seq;

use super::{JobKind, JobState, Tx, now};
use crate::{ChatId, GroupId, Maker, stored_as_words};

type ToolLimits = (Option<Vec<String>>, Vec<String>);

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

/// What started a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// Messages, which it answers in their chat's conversation.
    Chat,
    /// Messages that came while that was busy. This and the next hold a row of `jobs`.
    Aside(i64),
    Background(i64),
    /// A task or a procedure.
    Automation,
}

impl Purpose {
    /// Whether a person waits for its answer.
    pub fn is_asked(self) -> bool {
        matches!(self, Self::Chat | Self::Aside(_))
    }

    pub fn job_id(self) -> Option<i64> {
        match self {
            Self::Aside(id) | Self::Background(id) => Some(id),
            Self::Chat | Self::Automation => None,
        }
    }
}

/// The record of one try at a run. Its words go to `chat`.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub id: i64,
    pub purpose: Purpose,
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
    /// Whose task or procedure it works for. No row holds this, as whoever goes on with the work knows it.
    pub maker: Option<Maker>,
    /// What that task or procedure says.
    pub brief: Option<std::sync::Arc<crate::Brief>>,
    /// The only tools that it may use, if any are listed, and those that it may not.
    pub(crate) tool_limits: Option<std::sync::Arc<ToolLimits>>,
}

impl Turn {
    /// Its label, unless a person waits for its answer.
    pub fn unasked_job(&self) -> Option<&str> {
        self.job.as_deref().filter(|_| !self.purpose.is_asked())
    }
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
            purpose: Purpose::Chat,
            group: group.clone(),
            chat: chat.clone(),
            thread,
            after,
            through,
            job: None,
            work: None,
            maker: None,
            brief: None,
            tool_limits: None,
        };
        self.note_author(&turn, through)?;
        self.inherit_draft(&turn).map(|()| turn)
    }

    /// Records a job, or a model's turn `within` the job of that id, at the work of that name.
    pub(crate) fn open_job(
        &self,
        (group, chat): (&GroupId, &ChatId),
        thread: Option<String>,
        (purpose, job): (Purpose, Option<String>),
        within: Option<(i64, &str)>,
    ) -> Result<Turn> {
        let (parent, work) = within.map(|(parent, work)| (parent, work.to_owned())).unzip();
        let id = self.value(
            "INSERT INTO turns (grp, chat, thread, after, through, state, started_at, job, parent, work, job_id, author)
             VALUES (?1, ?2, ?3, -1, -1, 'open', ?4, ?5, ?6, ?7, ?8, (SELECT author FROM jobs WHERE id = ?8)) RETURNING id",
            (group, chat, &thread, now(), &job, parent, &work, purpose.job_id()),
        )?;
        let (group, chat) = (group.clone(), chat.clone());
        Ok(Turn {
            id,
            purpose,
            group,
            chat,
            thread,
            after: -1,
            through: -1,
            job,
            work,
            maker: None,
            brief: None,
            tool_limits: None,
        })
    }

    /// Gives a chat's turn the standing of the lowest of those whose triggers it has had, up to `through`.
    pub(crate) fn note_author(&self, turn: &Turn, through: Seq) -> Result<()> {
        let sql = "UPDATE turns SET handed = ?4, author = (
                       SELECT sender FROM messages WHERE grp = ?1 AND chat = ?2 AND role = 'trigger' AND seq > ?3 AND seq <= ?4
                       ORDER BY owner, sender NOT IN (
                           SELECT substr(account, instr(account, ':') + 1) FROM members JOIN accounts USING (person)
                           WHERE members.grp = ?1 AND guest), seq LIMIT 1)
                   WHERE id = ?5";
        self.run(sql, (&turn.group, &turn.chat, turn.after, through, turn.id)).map(drop)
    }

    /// The sender whose standing it has. A task or a procedure has [`Turn::maker`] instead.
    pub(crate) fn author(&self, turn: &Turn) -> Result<Option<String>> {
        self.value("SELECT author FROM turns WHERE id = ?", [turn.id])
    }

    /// The senders of the triggers that it has been given, in order. Other work has its author alone, if any.
    pub(crate) fn askers(&self, turn: &Turn) -> Result<Vec<String>> {
        match self.value("SELECT handed FROM turns WHERE id = ?", [turn.id])? {
            Some(handed) => self.senders_of((&turn.group, &turn.chat), turn.after, handed),
            None => Ok(self.author(turn)?.into_iter().collect()),
        }
    }

    /// Ends all that a model is doing in a chat, background jobs aside, and drops what waits there.
    /// Returns whether there was any of either.
    pub(crate) fn stop_chat(&self, group: &GroupId, chat: &ChatId) -> Result<bool> {
        let cursor = self.cursor(group, chat)?.unwrap_or_default();
        let last = self.last_trigger((group, chat), Seq::MAX)?.map_or(0, |(seq, _)| seq).max(cursor);
        let mut stopped = self.silence_unheard(Some(chat))?;
        for aside in self.open_jobs()?.iter().filter(|it| it.chat == *chat && it.kind == JobKind::Aside) {
            stopped |= self.cancel_job(aside)?;
        }
        let mut open = self.open_turns()?;
        open.retain(|it| it.chat == *chat);
        for turn in open.iter().filter(|it| it.purpose == Purpose::Automation && it.work.is_some()) {
            stopped |= self.close_turn(turn, TurnState::Stopped, turn.through, None)?;
            turn.job.iter().try_for_each(|label| self.withdraw_approvals_of(label))?;
        }
        self.cancel_approvals(Some(chat))?;
        let turn = match open.into_iter().find(|turn| turn.purpose == Purpose::Chat) {
            Some(turn) => turn,
            None if last > cursor => self.open_turn((group, chat), None, cursor, last)?,
            None => return Ok(stopped),
        };
        self.close_turn(&turn, TurnState::Stopped, last, None)
    }

    /// When the oldest of a chat's open turns with a model began, background jobs aside.
    pub(crate) fn working_since(&self, key: (&GroupId, &ChatId)) -> Result<Option<i64>> {
        let sql = "SELECT min(started_at) FROM turns WHERE state = 'open' AND grp = ? AND chat = ?
                   AND (job IS NULL OR parent IS NOT NULL) AND (SELECT kind FROM jobs WHERE id = job_id) IS NOT 'background'";
        self.value(sql, key)
    }

    /// The procedure or task that the turn works for, if it has no model. Every run of it gives the same name.
    pub(super) fn routine_of(&self, turn: i64) -> Result<Option<String>> {
        let sql =
            "SELECT job FROM turns WHERE id = ? AND job IS NOT NULL AND parent IS NULL AND job_id IS NULL";
        let label: Option<String> = self.first(sql, [turn], |row| row.get(0))?;
        // As in "procedure frost (run 3)".
        Ok(label.map(|it| it.rsplit_once(" (run ").map_or(it.as_str(), |(name, _)| name).to_owned()))
    }

    pub(crate) fn is_open(&self, turn: &Turn) -> Result<bool> {
        self.has_open_turn(turn.id)
    }

    pub(crate) fn has_open_turn(&self, id: i64) -> Result<bool> {
        self.value("SELECT count(*) FROM turns WHERE id = ? AND state = 'open'", [id])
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
        if let (Purpose::Aside(id), false) = (turn.purpose, state.is_retried()) {
            self.end_job(id, if state == TurnState::Answered { JobState::Done } else { JobState::Failed })?;
        }
        if turn.job.is_some() {
            return Ok(true);
        }
        if state.is_retried() {
            self.move_cursor(&turn.group, &turn.chat, turn.after)?;
        } else {
            self.move_cursor(&turn.group, &turn.chat, through)?;
            self.end_draft(turn)?;
            // The agent may never have read a turn that was stopped, and forgets one that is set aside.
            let was_read = matches!(state, TurnState::Answered | TurnState::CutShort);
            let sql = "DELETE FROM notes WHERE turn = ? AND seq <= ? AND (? OR send IS NULL)";
            self.run(sql, (turn.id, through, was_read))?;
        }
        Ok(true)
    }

    pub(crate) fn open_turns(&self) -> Result<Vec<Turn>> {
        let sql =
            "SELECT *, (SELECT kind FROM jobs WHERE id = job_id) AS kind FROM turns WHERE state = 'open'";
        self.all(sql, (), |row| {
            let purpose = match (row.get::<_, Option<JobKind>>("kind")?, row.get::<_, Option<String>>("job")?)
            {
                (Some(kind), _) => kind.purpose(row.get("job_id")?),
                (None, Some(_)) => Purpose::Automation,
                (None, None) => Purpose::Chat,
            };
            Ok(Turn {
                id: row.get("id")?,
                purpose,
                group: row.get("grp")?,
                chat: row.get("chat")?,
                thread: row.get("thread")?,
                after: row.get("after")?,
                through: row.get("through")?,
                job: row.get("job")?,
                work: row.get("work")?,
                maker: None,
                brief: None,
                tool_limits: None,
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
}
