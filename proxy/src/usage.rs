//! The ledger: what each group has used, by day and model.

use std::path::PathBuf;
use std::sync::Mutex;

use jiff::civil::Date;
use rusqlite::{Connection, OpenFlags, params};

use crate::Usage;
use crate::session::lock;

/// `estimated` counts the requests whose tokens are in part a guess. `cost` is in US dollars, and
/// null while no price is known.
pub const USAGE_SCHEMA: &str = "
CREATE TABLE usage (
    day TEXT NOT NULL,
    group_id TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    requests INTEGER NOT NULL,
    estimated INTEGER NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cache_read_tokens INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (day, group_id, provider, model)
) STRICT, WITHOUT ROWID;";

const ADD: &str = "
INSERT INTO usage VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6, ?7, ?8, ?9, ?10)
ON CONFLICT DO UPDATE SET
    requests = requests + 1,
    estimated = estimated + ?5,
    input_tokens = input_tokens + ?6,
    output_tokens = output_tokens + ?7,
    cache_read_tokens = cache_read_tokens + ?8,
    cache_write_tokens = cache_write_tokens + ?9,
    cost = coalesce(cost + ?10, cost, ?10)";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    pub requests: u64,
    /// Leaves out what was read from or written to a cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// US dollars, for the requests whose price was known; `None` if there were none.
    pub cost: Option<f64>,
}

/// What `group`, or everyone, has used from the start of the day `since`.
pub fn totals(db: &Connection, group: Option<&str>, since: Date) -> rusqlite::Result<Totals> {
    let sql = "SELECT sum(requests), sum(input_tokens), sum(output_tokens), sum(cache_read_tokens),
        sum(cache_write_tokens), sum(cost) FROM usage WHERE day >= ?1 AND (?2 IS NULL OR group_id = ?2)";
    db.query_row(sql, params![since.to_string(), group], |row| {
        let count = |column| row.get(column).map(|sum: Option<i64>| sum.unwrap_or(0).unsigned_abs());
        Ok(Totals {
            requests: count(0_usize)?,
            input_tokens: count(1)?,
            output_tokens: count(2)?,
            cache_read_tokens: count(3)?,
            cache_write_tokens: count(4)?,
            cost: row.get(5)?,
        })
    })
}

/// The row that a request is added to.
#[derive(Clone)]
pub(crate) struct Account {
    pub day: Date,
    pub group: String,
    pub provider: String,
    pub model: String,
}

pub(crate) struct Charge {
    pub usage: Usage,
    pub estimated: bool,
    pub cost: Option<f64>,
}

pub(crate) struct Ledger {
    path: PathBuf,
    db: Mutex<Option<Connection>>,
}

impl Ledger {
    pub fn new(path: PathBuf) -> Self {
        Self { path, db: Mutex::default() }
    }

    pub fn add(&self, account: &Account, charge: &Charge) -> rusqlite::Result<()> {
        let mut slot = lock(&self.db);
        let db = match &mut *slot {
            Some(db) => db,
            None => slot.insert(self.open()?),
        };
        let Charge { usage, estimated, cost } = charge;
        // A server's absurd count must not overflow the sums.
        let count = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
        db.prepare_cached(ADD)?.execute(params![
            account.day.to_string(),
            account.group,
            account.provider,
            account.model,
            estimated,
            count(usage.input_tokens),
            count(usage.output_tokens),
            count(usage.cache_read_tokens),
            count(usage.cache_write_tokens),
            cost,
        ])?;
        Ok(())
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let db =
            Connection::open_with_flags(&self.path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32")?;
        Ok(db)
    }
}
