//! Pruning the database, a few rows to a transaction. Row numbers are never used again. Receipts have their own way.

use std::num::NonZeroU32;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{Role, Tx, now};
use crate::{ChatId, Incoming, Store};

/// How many rows one transaction looks at.
const BATCH: u32 = 200;
const JOB_DAYS: u32 = 7;
const DAY_MS: i64 = 86_400_000;
/// Stands in for a revision: some revision of the message asked for an answer, and was dealt with.
const ANSWERED: i64 = -1;

/// The rows of a table that may go. In `old`, the row is `it` and the cutoff is `?3`.
struct Sweep {
    table: &'static str,
    /// The rows to step through. An index must find them, unless they are all.
    among: &'static str,
    old: &'static str,
}

/// Both times count, since a board may have stamped `received_at` before its clock was set. In a chat with work
/// to do, all that the work will read stays. So does a message whose answer has not arrived.
const MESSAGES: Sweep = Sweep {
    table: "messages",
    among: "true",
    old: "max(received_at, sent_at) < ?3
      AND NOT EXISTS (SELECT 1 FROM cursors c WHERE (c.grp, c.chat) = (it.grp, it.chat) AND it.seq > c.seq AND EXISTS
          (SELECT 1 FROM messages m WHERE (m.grp, m.chat, m.role) = (c.grp, c.chat, 'trigger') AND m.seq > c.seq))
      AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = it.aside AND state = 'open')
      AND NOT EXISTS (SELECT 1 FROM turns t INDEXED BY open_turns
          WHERE state = 'open' AND job IS NULL AND t.grp = it.grp AND t.chat = it.chat AND it.seq > t.after)
      AND NOT EXISTS (SELECT 1 FROM outbox o CROSS JOIN turns t ON t.id = o.turn
          WHERE o.state != 'sent' AND o.state IN ('pending', 'sending', 'failed', 'unknown')
            AND (t.grp, t.chat) = (it.grp, it.chat) AND it.seq > t.after AND it.seq <= t.through)",
};

const SENDS: Sweep = Sweep {
    table: "outbox",
    among: "true",
    old: "state = 'sent' AND queued_at < ?3
      AND NOT EXISTS (SELECT 1 FROM turns WHERE id = it.turn AND state = 'open')
      AND NOT EXISTS (SELECT 1 FROM outbox o INDEXED BY outbox_by_turn WHERE o.turn = it.turn AND o.state != 'sent')",
};

/// The turn that left a cursor where it is stays, with the tries since: the next turn reads them.
const CHAT_TURNS: Sweep = Sweep {
    table: "turns",
    among: "true",
    old: "job IS NULL AND ended_at < ?3
      AND max(through, after + 1) < (SELECT seq FROM cursors c WHERE (c.grp, c.chat) = (it.grp, it.chat))
      AND NOT EXISTS (SELECT 1 FROM outbox WHERE turn = it.id)
      AND NOT EXISTS (SELECT 1 FROM messages m WHERE (m.grp, m.chat, m.role) = (it.grp, it.chat, 'trigger')
          AND m.seq > it.after AND m.seq <= it.through)",
};

const CHAT_APPROVALS: Sweep = Sweep {
    table: "approvals",
    among: "true",
    old: "job IS NULL AND state != 'pending' AND expires_at < ?3",
};

/// One that said something stays as long as its words do, which are found through it.
const JOB_TURNS: Sweep = Sweep {
    table: "turns",
    among: "job IS NOT NULL",
    old: "state != 'open' AND (ended_at < ?3 OR id <= (SELECT max(id) FROM turns) - 10000)
      AND NOT EXISTS (SELECT 1 FROM turns WHERE id = it.parent AND state = 'open')
      AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = it.job_id AND state = 'open')
      AND NOT EXISTS (SELECT 1 FROM outbox WHERE turn = it.id)",
};

const JOBS: Sweep = Sweep {
    table: "jobs",
    among: "true",
    old: "tidied AND ended_at < ?3 AND NOT EXISTS (SELECT 1 FROM turns WHERE job_id = it.id)",
};

const JOB_APPROVALS: Sweep = Sweep {
    table: "approvals",
    among: "(job IS NOT NULL) = 1",
    old: "state != 'pending' AND expires_at < ?3",
};

pub(crate) fn days_ago(days: u32) -> i64 {
    now() - i64::from(days) * DAY_MS
}

impl Store {
    /// Returns how many rows went.
    pub(crate) async fn prune(&self, message_days: Option<NonZeroU32>) -> Result<usize> {
        let mut gone = 0;
        if let Some(days) = message_days {
            for sweep in [MESSAGES, SENDS, CHAT_TURNS, CHAT_APPROVALS] {
                gone += sweep.run(self, days_ago(days.get())).await?;
            }
        }
        for sweep in [JOB_TURNS, JOBS, JOB_APPROVALS] {
            gone += sweep.run(self, days_ago(JOB_DAYS)).await?;
        }
        Ok(gone)
    }
}

impl Sweep {
    async fn run(&self, store: &Store, cutoff: i64) -> Result<usize> {
        let Self { table, among, old } = self;
        let batch =
            format!("SELECT rowid AS n FROM {table} WHERE {among} AND rowid > ?1 ORDER BY n LIMIT {BATCH}");
        let next = format!("SELECT max(n) FROM ({batch})");
        let find =
            format!("SELECT n FROM ({batch}) CROSS JOIN {table} it ON it.rowid = n WHERE n <= ?2 AND {old}");
        let delete = format!("DELETE FROM {table} WHERE rowid = ?");
        let (mut after, mut gone) = (0, 0);
        while let Some(through) = store.read(|tx| tx.value::<Option<i64>>(&next, [after]))? {
            gone += store.write(|tx| {
                let rows: Vec<i64> = tx.all(&find, (after, through, cutoff), |row| row.get(0))?;
                for &row in &rows {
                    if *table == MESSAGES.table {
                        tx.remember_pruned(row)?;
                    }
                    tx.run(&delete, [row])?;
                }
                Ok(rows.len())
            })?;
            after = through;
            tokio::task::yield_now().await;
        }
        Ok(gone)
    }
}

impl Tx<'_> {
    pub(crate) fn was_pruned(&self, chat: &ChatId, message: &Incoming) -> Result<bool> {
        self.remembers(chat, message, message.revision)
    }

    pub(crate) fn was_answered_and_pruned(&self, chat: &ChatId, message: &Incoming) -> Result<bool> {
        self.remembers(chat, message, ANSWERED)
    }

    fn remembers(&self, chat: &ChatId, message: &Incoming, revision: i64) -> Result<bool> {
        let digest = digest([&chat.to_string(), &message.id, &message.sender, &message.account], revision);
        self.value("SELECT count(*) FROM pruned WHERE digest = ?", [digest])
    }

    pub(super) fn remember_pruned(&self, seq: i64) -> Result<()> {
        let sql = "SELECT chat, platform_id, sender, account, revision, role FROM messages WHERE seq = ?";
        let rows =
            self.all(sql, [seq], |row| <(String, String, String, String, i64, Role)>::try_from(row))?;
        for (chat, id, sender, account, revision, role) in rows {
            let answered = matches!(role, Role::Trigger | Role::Command).then_some(ANSWERED);
            for revision in answered.into_iter().chain([revision]) {
                let digest = digest([&chat, &id, &sender, &account], revision);
                self.run("INSERT INTO pruned VALUES (?) ON CONFLICT DO NOTHING", [digest])?;
            }
        }
        Ok(())
    }
}

/// It is stored, so it must never change.
fn digest(ids: [&str; 4], revision: i64) -> i64 {
    let hash = Sha256::new().chain_update(ids.join("\0")).chain_update(revision.to_be_bytes()).finalize();
    hash.iter().take(8).fold(0, |digest, byte| digest << 8 | i64::from(*byte))
}
