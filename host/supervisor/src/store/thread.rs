//! What has come of a message that has a thread to itself, as a program's request does.

use anyhow::Result;
use rockpool_ipc::Seq;

use super::{Approval, Fate, Tx};
use crate::{ChatId, Incoming, Outgoing};

pub struct Thread {
    /// The newest stored message with its id.
    pub message: Option<(Seq, Fate)>,
    /// It was stored once, and is no longer.
    pub pruned: bool,
    /// Each send with its number, oldest first, whether it was sent or not.
    pub said: Vec<(i64, Outgoing)>,
    /// What its turn waits for.
    pub approval: Option<Approval>,
}

impl Tx<'_> {
    pub(crate) fn thread(&self, chat: &ChatId, asked: &Incoming) -> Result<Thread> {
        let stored = self.find_message(chat, &asked.id)?.map(|seq| self.fate(seq)).transpose()?.flatten();
        // An earlier message with this id may have been refused, and that notice is not about this one.
        let since = stored.as_ref().map_or(0, |it| it.received_at.as_millisecond());
        let sql = "SELECT * FROM outbox INDEXED BY outbox_by_thread
                   WHERE chat = ? AND thread = ? AND (turn IS NOT NULL OR state != 'sent' OR queued_at >= ?)
                   ORDER BY coalesce(position, id), id";
        let said = self.all(sql, (chat, &asked.place.thread, since), |row| self.claimed(row))?;
        let is_here = |it: &Approval| it.chat == *chat && it.thread == asked.place.thread;
        Ok(Thread {
            pruned: stored.is_none() && self.was_pruned(chat, asked)?,
            message: stored.map(|it| (it.seq, it.fate)),
            said: said.into_iter().map(|it| (it.id, it.outgoing)).collect(),
            approval: self.pending_approvals()?.into_iter().find(is_here),
        })
    }

    /// One that is being sent is left to its sender.
    pub(crate) fn mark_collected(&self, id: i64) -> Result<()> {
        let sql = "UPDATE outbox SET state = 'sent', error = NULL WHERE id = ? AND state NOT IN ('sent', 'sending')";
        self.run(sql, [id]).map(drop)
    }
}
