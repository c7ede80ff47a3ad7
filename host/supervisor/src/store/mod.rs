//! The SQLite database. Each submodule holds the queries on its tables, as methods of [`Tx`].
//!
//! Those that every turn makes avoid `RETURNING`, `DISTINCT` and `UNION`, each of which builds a temporary table.

mod approvals;
mod askers;
mod bad_rows;
mod batch;
mod conversations;
mod drafts;
mod erasing;
mod exposure;
mod fate;
mod faults;
mod forgetting;
mod grounds;
mod history;
pub mod importing;
mod jobs;
mod messages;
mod meta;
mod moving;
mod notes;
mod outbox;
pub mod past;
mod pastes;
mod people;
mod private_chats;
pub mod progress;
mod pruning;
mod questions;
pub mod receipts;
mod referred;
mod remark_vectors;
pub mod remarks;
mod restoring;
mod sessions;
pub mod sources;
mod standing;
mod status;
mod thread;
mod tries;
mod trouble;
mod turns;
mod undoing;
mod unheard;
mod untold;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use rockpool_ipc::crash;
use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row};
use rusqlite_migration::{M, Migrations};
use tokio::sync::watch;

use self::bad_rows::BadValue;
pub use approvals::{Approval, ApprovalState, Grant, OnAlways};
pub(crate) use batch::{Stretch, local, local_now};
pub(crate) use drafts::Draft;
pub use erasing::Subject;
pub(crate) use erasing::{Erased, Erasure, Holder, Survey};
pub(crate) use exposure::ExposedFolder;
pub use fate::{Fate, MessageFate};
pub use faults::FaultRow;
pub use grounds::Asked;
pub(crate) use grounds::Grounds;
pub use history::{Before, Said, Sent};
pub(crate) use jobs::{JobKind, JobRow, JobState};
pub use messages::ChatRow;
pub(crate) use messages::{Role, Waiting};
pub(crate) use meta::{STOP_KEY, STOP_MARK};
pub use moving::MadeCall;
pub(crate) use outbox::{Claimed, Queued};
pub use outbox::{OutboxRow, SendState};
pub use private_chats::PrivateChat;
pub(crate) use private_chats::PrivateRequest;
pub(crate) use pruning::days_ago;
pub(crate) use questions::Question;
pub use status::Status;
pub use thread::Thread;
pub use trouble::Trouble;
pub(crate) use turns::{Purpose, Turn, TurnState};
pub(crate) use undoing::{Refill, UndoRequest};
pub(crate) use unheard::{Passed, Unheard};
pub(crate) use untold::Untold;

/// The supervisor's tables. The program lists every crate's migrations, in the order they were released.
pub const SCHEMA: &str = include_str!("schema.sql");
pub const TRUST_SCHEMA: &str = include_str!("trust.sql");
pub const CHAT_LIFE_SCHEMA: &str = include_str!("chat_life.sql");
pub const JOB_TURNS_SCHEMA: &str = include_str!("job_turns.sql");
pub const PRUNED_SCHEMA: &str = include_str!("pruned.sql");
pub const THREAD_SCHEMA: &str =
    "CREATE INDEX outbox_by_thread ON outbox (chat, thread) WHERE thread IS NOT NULL;";
pub const PREVIEWS_SCHEMA: &str = "ALTER TABLE outbox ADD COLUMN previews INTEGER NOT NULL DEFAULT 0;";
pub const GROWTH_SCHEMA: &str = include_str!("growth.sql");
pub const RECOVERY_SCHEMA: &str = include_str!("recovery.sql");
pub const STANDING_SCHEMA: &str = include_str!("standing.sql");
pub const RUNS_SCHEMA: &str = include_str!("runs.sql");
pub const EXPOSURE_SCHEMA: &str = include_str!("exposure.sql");
pub const PEOPLE_SCHEMA: &str = concat!(
    include_str!("people.sql"),
    include_str!("erasing/schema.sql"),
    include_str!("remarks.sql"),
    include_str!("remark_vectors.sql"),
    include_str!("confided.sql"),
    include_str!("questions.sql"),
    include_str!("askers.sql"),
);

/// One connection behind a plain mutex: a transaction never waits on anything but the disk.
#[derive(Clone)]
pub struct Store {
    db: Arc<Mutex<Connection>>,
    trouble: watch::Sender<Trouble>,
}

impl Store {
    pub fn open(path: &Path, migrations: &[&str]) -> Result<Self> {
        let open = || {
            let mut db = Connection::open(path)?;
            db.set_prepared_statement_cache_capacity(100);
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512; PRAGMA secure_delete = ON",
            )?;
            let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if version as usize > migrations.len() {
                bail!("a later Rockpool wrote it (format {version}); upgrade this one");
            }
            let crash_point = |_: &rusqlite::Transaction| {
                crash::point("after a migration");
                Ok(())
            };
            Migrations::new(migrations.iter().map(|sql| M::up_with_hook(sql, crash_point)).collect())
                .to_latest(&mut db)?;
            Ok(Self { db: Arc::new(Mutex::new(db)), trouble: watch::Sender::new(Trouble::Unwritable) })
        };
        open().with_context(|| format!("cannot open the database {}", path.display()))
    }

    /// For a crate that doesn't know this type. A write through a second connection would empty this one's cache.
    pub fn connection(&self) -> Arc<Mutex<Connection>> {
        Arc::clone(&self.db)
    }

    /// Changes whenever a transaction fails for such a cause.
    pub(crate) fn troubles(&self) -> watch::Receiver<Trouble> {
        self.trouble.subscribe()
    }

    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(&crate::lock(&self.db), "BEGIN", work)
    }

    /// A transaction that survives the daemon's death, though perhaps not a power cut.
    #[track_caller]
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(&crate::lock(&self.db), "BEGIN IMMEDIATE", work)
    }

    /// A transaction that, with all before it, survives a power cut. It costs a sync, so it is for the
    /// moments when the outside world is about to learn something.
    #[track_caller]
    pub fn write_durably<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let db = crate::lock(&self.db);
        db.pragma_update(None, "synchronous", "FULL")?;
        let result = self.transact(&db, "BEGIN IMMEDIATE", work);
        db.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }

    #[track_caller]
    fn transact<T>(&self, db: &Connection, begin: &str, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let bad = RefCell::default();
        let result = transact(Tx(db, &bad), begin, work);
        for value in bad.take() {
            let moved = transact(Tx(db, &bad), "BEGIN IMMEDIATE", |tx| tx.set_aside(&value));
            moved.unwrap_or_else(|error| tracing::error!("cannot set a damaged row aside: {error:#}"));
        }
        result.map_err(|error| match Trouble::behind(&error) {
            Some(trouble) => {
                self.trouble.send_replace(trouble);
                error.context(trouble.describe())
            }
            None => error,
        })
    }
}

/// rusqlite's own transaction would parse its `BEGIN` and `COMMIT` each time.
#[track_caller]
fn transact<T>(tx: Tx, begin: &str, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
    let changes = tx.0.total_changes();
    tx.run(begin, ())?;
    let result = work(&tx)?;
    let commit = || tx.run("COMMIT", ());
    let committed = if tx.0.total_changes() == changes { commit() } else { crash::around("commit", commit) };
    committed.map(|_| result)
}

/// A transaction. It is rolled back unless its work succeeds.
pub struct Tx<'a>(&'a Connection, &'a RefCell<Vec<BadValue>>);

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            self.0.execute_batch("ROLLBACK").ok();
        }
    }
}

impl Tx<'_> {
    /// For the tables of a crate that doesn't know this type.
    pub fn connection(&self) -> &Connection {
        self.0
    }

    /// Returns how many rows changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(params)?)
    }

    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.first(sql, params, |row| row.get(0))?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// If that row is damaged, this fails once, and the row is set aside.
    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        let Some(row) = rows.next()? else { return Ok(None) };
        match read(row) {
            Err(error) if self.note_damage(&error, row) => {
                Err(error).context("a row of the database is damaged, and is set aside now; try again")
            }
            read => Ok(Some(read?)),
        }
    }

    /// Damaged rows are left out, and set aside.
    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let (mut rows, mut all) = (statement.query(params)?, Vec::new());
        while let Some(row) = rows.next()? {
            match read(row) {
                Err(error) if self.note_damage(&error, row) => {}
                read => all.push(read?),
            }
        }
        Ok(all)
    }

    /// Returns whether a stored value is to blame for `error`.
    fn note_damage(&self, error: &rusqlite::Error, row: &Row) -> bool {
        let Some(value) = BadValue::behind(error, row) else { return false };
        let mut noted = self.1.borrow_mut();
        if !noted.contains(&value) {
            noted.push(value);
        }
        true
    }

    /// A file in the database's own folder.
    pub(crate) fn beside(&self, name: &str) -> PathBuf {
        Path::new(self.0.path().unwrap_or_default()).with_file_name(name)
    }
}

/// The time as the database keeps it.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// Reads a column that [`now`] filled.
pub fn time(row: &Row, column: &str) -> rusqlite::Result<Timestamp> {
    Ok(Timestamp::from_millisecond(row.get(column)?).unwrap_or_default())
}

/// Reads a column that holds JSON or nothing.
pub fn json<T: serde::de::DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<Option<T>> {
    let index = row.as_ref().column_index(column)?;
    let parsed = row.get::<_, Option<String>>(index)?.map(|text| serde_json::from_str(&text)).transpose();
    parsed.map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(index, rusqlite::types::Type::Text, error.into())
    })
}
