//! A chat that the platform has given a new id.

use anyhow::Result;

use super::Tx;
use crate::ChatId;

impl Tx<'_> {
    /// Does nothing the second time. Every table with a `chat` column moves, whichever crate owns it.
    pub(crate) fn move_chat(&self, from: &ChatId, to: &ChatId) -> Result<()> {
        // The platform numbers the new chat's messages afresh, so the old ids must match none of them.
        self.run(
            "UPDATE messages SET platform_id = '', account = account || ' ' || seq WHERE chat = ?",
            [from],
        )?;
        self.run(
            "UPDATE outbox SET reply_to = NULL, platform_id = NULL WHERE state != 'sent' AND chat = ?",
            [from],
        )?;
        self.run("DELETE FROM drafts WHERE chat = ?", [from])?;
        let sql = "SELECT t.name FROM pragma_table_list t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND c.name = 'chat'";
        for table in self.all(sql, (), |row| row.get::<_, String>(0))? {
            self.run(&format!("UPDATE OR REPLACE {table} SET chat = ? WHERE chat = ?"), (to, from))?;
        }
        Ok(())
    }
}
