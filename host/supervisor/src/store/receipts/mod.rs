//! A signed, chained record of every tool call. See docs/operate/receipts.md.

mod begun;
mod bridge;
mod cite;
mod erase;
mod files;
mod head;
mod key;
mod prune;
mod row;
#[cfg(test)]
mod tests;
mod verify;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use rockpool_ipc::text::prefix;
use serde_json::Value;
use tokio::sync::{Notify, watch};

pub(super) use self::begun::erase_begun;
pub(crate) use self::cite::{footer, mark_forged};
pub(super) use self::erase::erase;
use self::files::{Files, Link};
use self::key::Key;
pub(crate) use self::prune::Kept;
pub use self::row::{Receipt, list, older};
pub use self::verify::{Fault, Verification, verify};
use crate::store::{Tx, now};
pub use crate::types::{Executor, Outcome};
use crate::{GroupId, Home, lock};

pub const SCHEMA: &str = include_str!("schema.sql");

pub const GROUNDS_SCHEMA: &str = "ALTER TABLE receipts ADD COLUMN grounds TEXT NOT NULL DEFAULT '';";

pub const PRUNING_SCHEMA: &str = include_str!("pruning.sql");

const VERSION: i64 = 3;
const MAX_TOOL_BYTES: usize = 128;
/// Past either of these, only the arguments' digest is kept.
const MAX_INPUT_BYTES: usize = 256 << 10;
const MAX_TURN_INPUT_BYTES: i64 = 2 << 20;
const MAX_TURN_RECEIPTS: i64 = 2000;
/// Starts the `previous` of a receipt that was signed with no head to check the chain's end against.
const HEADLESS: &str = "headless:";

pub struct Entry<'a> {
    pub sandbox: &'a str,
    pub group: &'a GroupId,
    pub turn: i64,
    pub tool: &'a str,
    pub input: &'a Value,
    pub result: &'a str,
    pub outcome: Outcome,
    pub executor: Executor,
    /// From [`grounds`].
    pub grounds: &'a str,
}

/// What had exposed a call's run, and which rule asked about the call. Empty if neither is so.
pub(crate) fn grounds(exposed_by: Option<String>, rule: Option<&str>) -> String {
    let exposed = exposed_by.map(|it| format!("exposed by {it}"));
    Vec::from_iter(exposed.into_iter().chain(rule.map(|it| format!("asked because of {it}")))).join("; ")
}

pub struct Receipts {
    files: Files,
    /// Read at the first receipt. It is locked inside transactions, so none may begin while it is held.
    chain: Mutex<Option<Chain>>,
    /// Whether [`Self::follow`] is under way, and what wakes it.
    is_followed: AtomicBool,
    lags: Notify,
    /// Of the routine receipts that were signed since the last pruning.
    routine_bytes: watch::Sender<u64>,
}

struct Chain {
    key: Key,
    /// `None` if the file was lost.
    head: Option<Link>,
    /// Our newest receipt, until it becomes the head.
    unanchored: Option<Link>,
    /// The head lacks a receipt that is no routine's.
    is_head_due: bool,
}

impl Receipts {
    pub fn new(home: &Home) -> Self {
        Self {
            files: Files::new(home),
            chain: Mutex::default(),
            is_followed: AtomicBool::new(false),
            lags: Notify::new(),
            routine_bytes: watch::Sender::new(0),
        }
    }

    /// Returns once routine receipts have taken this much more room since the last pruning.
    pub(crate) async fn grown_by(&self, bytes: u64) {
        self.routine_bytes.subscribe().wait_for(|it| *it >= bytes).await.ok();
    }

    /// Stores a receipt and returns its id.
    pub fn sign(&self, tx: &Tx, entry: &Entry) -> Result<String> {
        let input = entry.input.to_string();
        let (count, stored): (i64, i64) = tx
            .first(
                "SELECT count(*), coalesce(sum(octet_length(input)), 0) FROM receipts WHERE turn = ?",
                [entry.turn],
                |row| row.try_into(),
            )?
            .unwrap_or_default();
        // Calls that were cut off are bounded already, and must not go unrecorded.
        ensure!(
            count < MAX_TURN_RECEIPTS || entry.outcome == Outcome::Unknown,
            "one turn may make {MAX_TURN_RECEIPTS} calls"
        );
        let fits = input.len() <= MAX_INPUT_BYTES && stored + input.len() as i64 <= MAX_TURN_INPUT_BYTES;

        let last = row::last(tx)?;
        let mut slot = lock(&self.chain);
        let chain = match &mut *slot {
            Some(chain) => chain,
            empty => empty.insert(self.open(&last)?),
        };
        let previous = match &chain.head {
            // If rows were cut off the end, going on from the head leaves their gap for good.
            Some(head) if head.seq >= last.seq => head.clone(),
            Some(_) => last,
            None => Link { mac: format!("{HEADLESS}{}", last.mac), ..last },
        };
        let salt = hex::encode(crate::types::random_bytes::<16>()?);
        let mut receipt = Receipt {
            seq: previous.seq.saturating_add(1),
            v: VERSION,
            id: String::new(),
            time: now(),
            sandbox: entry.sandbox.to_owned(),
            group: entry.group.as_str().to_owned(),
            turn: entry.turn,
            tool: prefix(entry.tool, MAX_TOOL_BYTES).to_owned(),
            outcome: entry.outcome.to_string(),
            executor: entry.executor.to_string(),
            input_sha256: row::digest(&salt, &input),
            result_sha256: row::digest(&salt, entry.result),
            previous: previous.mac,
            mac: String::new(),
            input: fits.then_some(input),
            salt,
            erasure: String::new(),
            grounds: entry.grounds.to_owned(),
            routine: tx.routine_of(entry.turn)?.unwrap_or_default(),
            pruned: String::new(),
        };
        (receipt.id, receipt.mac) = receipt.signature(&chain.key)?;
        receipt.insert(tx)?;
        entry.forget_begun(tx)?;
        chain.unanchored = Some(receipt.link());
        // Until a lost head is replaced, each receipt records the loss.
        chain.is_head_due |= receipt.routine.is_empty() || chain.head.is_none();
        if !receipt.routine.is_empty() {
            self.routine_bytes.send_modify(|it| *it += receipt.stored_bytes());
        }
        Ok(receipt.id)
    }

    fn open(&self, last: &Link) -> Result<Chain> {
        let key = match self.files.key()? {
            Some(key) => key,
            None => {
                ensure!(last.seq == 0 && !self.files.head_counts_receipts()?, self.files.key_is_missing());
                self.files.create()?
            }
        };
        let head = self.files.head(&key)?;
        match &head {
            None => tracing::error!("{}; the next receipt records that", self.files.head_is_lost()),
            Some(head) if head.seq > last.seq => {
                tracing::error!("the newest receipts were removed; run `rockpool receipts verify`");
            }
            Some(_) => {}
        }
        Ok(Chain { key, head, unanchored: None, is_head_due: false })
    }
}
