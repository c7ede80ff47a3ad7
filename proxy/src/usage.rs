//! The ledger: what each group has used, by day and model.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jiff::civil::Date;
use rusqlite::{Connection, Row, params};
use serde::Serialize;

use crate::Usage;
use crate::budget::Spend;
use rockpool_ipc::lock;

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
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
    db.query_row(sql, params![since.to_string(), group], read_totals)
}

/// One group's use of one model on one day.
#[derive(Debug, Serialize)]
pub struct Line {
    pub day: String,
    pub group: String,
    pub provider: String,
    pub model: String,
    /// How many of the requests had their tokens guessed.
    pub estimated: u32,
    #[serde(flatten)]
    pub totals: Totals,
}

/// The lines behind [`totals`], oldest first.
pub fn lines(db: &Connection, group: Option<&str>, since: Date) -> rusqlite::Result<Vec<Line>> {
    let sql = "SELECT requests, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost,
        day, group_id, provider, model, estimated FROM usage WHERE day >= ?1 AND (?2 IS NULL OR group_id = ?2)
        ORDER BY day, group_id, provider, model";
    let line = |row: &Row| {
        let (day, group, provider, model) = (row.get(6)?, row.get(7)?, row.get(8)?, row.get(9)?);
        Ok(Line { day, group, provider, model, estimated: row.get(10)?, totals: read_totals(row)? })
    };
    db.prepare(sql)?.query_map(params![since.to_string(), group], line)?.collect()
}

fn read_totals(row: &Row) -> rusqlite::Result<Totals> {
    let count = |column| row.get(column).map(|sum: Option<i64>| sum.unwrap_or(0).unsigned_abs());
    Ok(Totals {
        requests: count(0_usize)?,
        input_tokens: count(1)?,
        output_tokens: count(2)?,
        cache_read_tokens: count(3)?,
        cache_write_tokens: count(4)?,
        cost: row.get(5)?,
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

#[derive(Clone)]
pub(crate) struct Ledger(pub Arc<Mutex<Connection>>);

impl Ledger {
    pub fn add(&self, account: &Account, charge: &Charge) -> rusqlite::Result<()> {
        let Charge { usage, estimated, cost } = charge;
        // A server's absurd count must not overflow the sums.
        let count = |tokens: u64| u32::try_from(tokens).unwrap_or(u32::MAX);
        let row = params![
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
        ];
        lock(&self.0).prepare_cached(ADD)?.execute(row).map(drop)
    }

    /// By group: what was spent on `day`, and in its month.
    pub fn spent(&self, day: Date) -> rusqlite::Result<HashMap<String, [Spend; 2]>> {
        let sql = "SELECT group_id, total(cost * today), total(tokens * today), total(tokens * today * (cost IS NULL)),
                          total(cost), total(tokens), total(tokens * (cost IS NULL))
                   FROM (SELECT *, day = ?1 AS today,
                                input_tokens + output_tokens + cache_read_tokens + cache_write_tokens AS tokens
                         FROM usage WHERE day BETWEEN ?2 AND ?3)
                   GROUP BY group_id";
        let days = [day, day.first_of_month(), day.last_of_month()].map(|day| day.to_string());
        let spend = |row: &Row, at: usize| -> rusqlite::Result<_> {
            Ok(Spend { usd: row.get(at)?, tokens: row.get(at + 1)?, unpriced: row.get(at + 2)? })
        };
        let group = |row: &Row| Ok((row.get(0)?, [spend(row, 1)?, spend(row, 4)?]));
        lock(&self.0).prepare(sql)?.query_map(days, group)?.collect()
    }
}
