//! Setting aside a row that can't be read, so that it stops nothing else.
//!
//! Whichever query meets a value that does not decode, SQLite says which table and column it came from. Once that
//! query's transaction is over, the rows with that value move to `damaged_rows`, and the owner is told.

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rusqlite::types::ValueRef;
use rusqlite::{Error, Row};
use serde_json::{Map, Value};

use super::{FaultRow, Role, TurnState, Tx, now, time};

/// How long `status` shows a row that was set aside.
const SHOWN_FOR_MS: i64 = 7 * 86_400_000;
/// How many of the newest messages and turns are read at the start.
const AUDITED: u32 = 200;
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
            if table == "messages" {
                self.tell_sender(&row)?;
            }
            let number = row["id"].as_i64().map(|id| format!(" (number {id})")).unwrap_or_default();
            let words = ["prompt", "markdown", "text"].iter().find_map(|name| row[name].as_str());
            let words = shorten(words.unwrap_or(&content), QUOTED_BYTES);
            tracing::error!("a row of the table {table} is set aside, as {problem}");
            self.tell_owner_later(&format!(
                "A damaged row{number} of the database's table {table} is set aside, as {problem}. All else goes on. \
                 It held: {words}"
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

    /// Reads the work that waits, since a row whose state is garbled matches no query that would find it. A cursor
    /// that points past the newest message goes back to where its last settled turn left it.
    pub(crate) fn look_for_damage(&self) -> Result<()> {
        self.unsent()?;
        let newest =
            |column, table, id| format!("SELECT {column} FROM {table} ORDER BY {id} DESC LIMIT {AUDITED}");
        self.all(&newest("role", "messages", "seq"), (), |row| row.get::<_, Role>(0))?;
        self.all(&newest("state", "turns", "id"), (), |row| row.get::<_, TurnState>(0))?;
        let sql = "SELECT grp, chat FROM cursors WHERE seq > ?";
        for (group, chat) in self.all(sql, [self.newest()?], |row| row.try_into())? {
            self.move_cursor(&group, &chat, self.settled_by_turns(&group, &chat)?)?;
            self.tell_owner_later(&format!(
                "The record of how far {chat} has been answered was damaged, and is mended."
            ))?;
        }
        Ok(())
    }

    /// A chat that is waiting for an answer to this message must not wait for ever.
    fn tell_sender(&self, message: &Value) -> Result<()> {
        let text = |name: &str| message[name].as_str().unwrap_or_default();
        let (Ok(group), Ok(chat)) = (text("grp").parse(), text("chat").parse()) else { return Ok(()) };
        if text("role") != "context" && message["seq"].as_i64() > self.cursor(&group, &chat)? {
            self.tell_cut_short_later(&chat, message["thread"].as_str())?;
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
                detail: format!("unreadable rows were set aside: {rows}; see the table damaged_rows, and empty it to clear this"),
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
