//! Setting aside a row that can't be read, so that it stops nothing else.
//!
//! Whichever query meets a value that does not decode, SQLite says which table and column it came from. Once that
//! query's transaction is over, the rows with that value move to `damaged_rows`, and the owner is told.

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rusqlite::types::ValueRef;
use rusqlite::{Error, Row};
use serde_json::{Map, Value};

use super::{FaultRow, Tx, now, time};

/// How long `status` shows a row that was set aside.
const SHOWN_FOR_MS: i64 = 7 * 86_400_000;
const QUOTED_BYTES: usize = 2000;

#[derive(PartialEq)]
pub(super) struct BadValue {
    table: String,
    column: String,
    bytes: Vec<u8>,
    /// In the table `meta`, what is wrong for one key may be right for another.
    key: Option<String>,
}

impl BadValue {
    /// Nothing, if `error` is not about a stored value. A NULL or a float where none is expected is the query's mistake.
    pub fn behind(error: &Error, row: &Row) -> Option<Self> {
        let (Error::FromSqlConversionFailure(index, ..)
        | Error::IntegralValueOutOfRange(index, _)
        | Error::Utf8Error(index, _)
        | Error::InvalidColumnType(index, ..)) = *error
        else {
            return None;
        };
        let columns = row.as_ref().columns_with_metadata();
        let origin = columns.get(index)?;
        let key = row.get("key").ok().filter(|_| origin.table_name() == Some("meta"));
        let bytes = match row.get_ref(index).ok()? {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.to_vec(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Null | ValueRef::Real(_) => return None,
        };
        Some(Self { table: origin.table_name()?.into(), column: origin.origin_name()?.into(), bytes, key })
    }
}

impl Tx<'_> {
    pub(super) fn set_aside(&self, BadValue { table, column, bytes, key }: &BadValue) -> Result<()> {
        let of_key = if key.is_some() { "key = ?2" } else { "?2 IS NULL" };
        let rows = format!(r#"FROM "{table}" WHERE CAST("{column}" AS BLOB) = ?1 AND {of_key}"#);
        let problem = format!("its `{column}` can't be read");
        for row in self.all(&format!("SELECT * {rows}"), (bytes, key), as_json)? {
            let content = row.to_string();
            let sql = "INSERT INTO damaged_rows VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING";
            if self.run(sql, (table, &content, &problem, now()))? == 0 {
                continue;
            }
            let words = ["prompt", "markdown", "text"].iter().find_map(|name| row[name].as_str());
            let words = shorten(words.unwrap_or(&content), QUOTED_BYTES);
            tracing::error!("a row of the table {table} is set aside, as {problem}");
            self.tell_owner_later(&format!(
                "A damaged row of the database's table {table} is set aside, as {problem}. All else goes on. \
                 If it still matters, ask for it again. It held: {words}"
            ))?;
        }
        // A receipt stays in its chain, for `receipts verify` to name.
        if table != "receipts" {
            self.run(&format!("DELETE {rows}"), (bytes, key))?;
        }
        if table == "cursors" {
            let chats = "SELECT grp, chat FROM messages GROUP BY grp, chat";
            for (group, chat) in self.all(chats, (), |row| row.try_into())? {
                self.ensure_cursor(&group, &chat)?;
            }
        }
        Ok(())
    }

    /// The rows that were set aside lately, by table.
    pub(super) fn damage(&self) -> Result<Vec<FaultRow>> {
        let sql = "SELECT source, count(*) AS rows, min(found_at) AS since FROM damaged_rows
                   WHERE found_at > ? GROUP BY source";
        self.all(sql, [now() - SHOWN_FOR_MS], |row| {
            let rows: u32 = row.get("rows")?;
            Ok(FaultRow {
                source: format!("table {}", row.get::<_, String>("source")?),
                detail: format!("unreadable rows were set aside: {rows}; the table damaged_rows holds them"),
                since: time(row, "since")?,
            })
        })
    }
}

fn as_json(row: &Row) -> rusqlite::Result<Value> {
    let mut fields = Map::new();
    for (index, name) in row.as_ref().column_names().into_iter().enumerate() {
        let value = match row.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
            ValueRef::Blob(bytes) => hex::encode(bytes).into(),
        };
        fields.insert(name.into(), value);
    }
    Ok(fields.into())
}
