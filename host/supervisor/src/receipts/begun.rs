//! Calls that may have had an outside effect and have no receipt yet. They are on disk, so a crash hides none.

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Entry, Executor, Outcome, Receipts};
use crate::store::Tx;
use crate::{GroupId, Store};

impl Entry<'_> {
    /// Until its receipt is signed.
    pub(crate) fn note_begun(&self, tx: &Tx) -> Result<()> {
        let Self { sandbox, group, turn, tool, input, .. } = self;
        tx.set_meta(&self.key(), json!([sandbox, group, turn, tool, input]).to_string())
    }

    pub(super) fn forget_begun(&self, tx: &Tx) -> Result<()> {
        if self.executor == Executor::Host {
            tx.run("DELETE FROM meta WHERE key = ?", [self.key()])?;
        }
        Ok(())
    }

    fn key(&self) -> String {
        let call = json!([self.turn, self.tool, self.input]).to_string();
        format!("begun {}", hex::encode(Sha256::digest(call)))
    }
}

impl Receipts {
    /// Signs the calls that the last daemon died in, as of unknown outcome.
    pub(crate) fn sign_begun(&self, store: &Store) -> Result<()> {
        store.write(|tx| {
            let sql = "DELETE FROM meta WHERE key GLOB 'begun *' RETURNING value";
            for call in tx.all(sql, (), |row| row.get::<_, String>(0))? {
                let (sandbox, group, turn, tool, input): &(String, GroupId, i64, String, Value) =
                    &serde_json::from_str(&call)?;
                let (outcome, executor) = (Outcome::Unknown, Executor::Host);
                self.sign(
                    tx,
                    &Entry { sandbox, group, turn: *turn, tool, input, result: "", outcome, executor },
                )?;
            }
            Ok(())
        })?;
        self.anchor(store)
    }
}
