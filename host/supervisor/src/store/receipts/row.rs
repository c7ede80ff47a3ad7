//! A receipt as it is stored, and what its MAC covers.

use anyhow::Result;
use rockpool_ipc::text::prefix;
use rusqlite::{Row, params};
use schemars::JsonSchema;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::files::Link;
use super::key::Key;
use crate::store::Tx;

pub(super) const ID_PREFIX: &str = "rcpt-";
/// Begins what is stored in the place of an erased input's digest.
pub(super) const ERASED: &str = "erased:";
const ID_DIGITS: usize = 16;
/// The first version whose MAC covers `routine`.
pub(super) const NAMES_ROUTINE: i64 = 3;

/// Plain text and numbers throughout, so that an altered row can still be read and shown.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Receipt {
    pub seq: i64,
    pub v: i64,
    pub id: String,
    /// Milliseconds since 1970.
    pub time: i64,
    pub sandbox: String,
    pub group: String,
    pub turn: i64,
    pub tool: String,
    pub outcome: String,
    pub executor: String,
    pub input_sha256: String,
    pub result_sha256: String,
    pub previous: String,
    pub mac: String,
    /// The arguments as JSON, unless they were past the caps or are erased.
    pub input: Option<String>,
    /// From version 2 on, both digests are of this and then the text. All three are erased with the arguments.
    pub salt: String,
    /// Empty, unless the arguments were erased: then the host's MAC of what is left.
    pub erasure: String,
    /// What had exposed its run, and which rule asked about it. It is erased with the arguments.
    pub grounds: String,
    /// The procedure or task that made the call with no model. Empty for any other call, and before version 3.
    pub routine: String,
    /// Empty, unless retention removed the entries just before it: then the host's sealed word for that.
    pub pruned: String,
}

/// The newest `count` receipts, oldest first.
pub fn list(tx: &Tx, group: Option<&str>, count: u32) -> Result<Vec<Receipt>> {
    Ok(older(tx, group, i64::MAX, count)?.into_iter().rev().collect())
}

/// The `count` receipts before entry `seq`, newest first.
pub fn older(tx: &Tx, group: Option<&str>, seq: i64, count: u32) -> Result<Vec<Receipt>> {
    let sql =
        "SELECT * FROM receipts WHERE (?1 IS NULL OR group_id = ?1) AND seq < ?2 ORDER BY seq DESC LIMIT ?3";
    tx.all(sql, (group, seq, count), Receipt::read)
}

pub(super) fn last(tx: &Tx) -> Result<Link> {
    let sql = "SELECT seq, mac FROM receipts ORDER BY seq DESC LIMIT 1";
    Ok(tx.first(sql, [], |row| Ok(Link { seq: row.get(0)?, mac: row.get(1)? }))?.unwrap_or_default())
}

/// The entry that is stored before `seq`, or else the chain's start. One that can't be read has no MAC.
pub(super) fn before(tx: &Tx, seq: i64) -> Result<Link> {
    let sql = "SELECT seq, mac FROM receipts WHERE seq > 0 AND seq < ? ORDER BY seq DESC LIMIT 1";
    let read = |row: &Row| Ok(Link { seq: row.get(0)?, mac: row.get(1).unwrap_or_default() });
    Ok(tx.first(sql, [seq], read)?.unwrap_or_default())
}

pub(super) fn digest(salt: &str, text: &str) -> String {
    hex::encode(Sha256::new().chain_update(salt).chain_update(text).finalize())
}

impl Receipt {
    pub(super) fn link(&self) -> Link {
        Link { seq: self.seq, mac: self.mac.clone() }
    }

    /// Whether it is as the host signed it, or as the host left it in erasing its input.
    pub(super) fn is_sound(&self, master: &Key) -> Result<bool> {
        if self.v < NAMES_ROUTINE && !self.routine.is_empty() {
            return Ok(false);
        }
        if !self.erasure.is_empty() {
            return Ok(self.input.is_none() && self.erasure == self.erasure_mac(master)?);
        }
        let fits_digest = match self.v {
            1 => self.salt.is_empty(),
            _ => self.input.as_ref().is_none_or(|it| digest(&self.salt, it) == self.input_sha256),
        };
        Ok(fits_digest && self.signature(master)? == (self.id.clone(), self.mac.clone()))
    }

    pub(super) fn erasure_mac(&self, master: &Key) -> Result<String> {
        let (_, fields) = self.signature(master)?;
        master.derive(&[b"erasure"])?.sign(&[fields.as_bytes(), self.id.as_bytes(), self.mac.as_bytes()])
    }

    /// The id and the MAC that the other fields call for.
    pub(super) fn signature(&self, master: &Key) -> Result<(String, String)> {
        // Version 1 covers the input itself, and so gives it away to whoever has the key and can guess it.
        let covered = if self.v == 1 { self.input.as_deref().unwrap_or_default() } else { &self.salt };
        let fields: [&[u8]; _] = [
            &self.v.to_be_bytes(),
            &self.seq.to_be_bytes(),
            &self.time.to_be_bytes(),
            self.sandbox.as_bytes(),
            self.group.as_bytes(),
            &self.turn.to_be_bytes(),
            self.tool.as_bytes(),
            self.outcome.as_bytes(),
            self.executor.as_bytes(),
            &[u8::from(self.input.is_some())],
            covered.as_bytes(),
            self.input_sha256.as_bytes(),
            self.result_sha256.as_bytes(),
            self.previous.as_bytes(),
        ];
        let names_routine = self.v >= NAMES_ROUTINE;
        let grounds = Some(self.grounds.as_bytes()).filter(|it| names_routine || !it.is_empty());
        let routine = names_routine.then_some(self.routine.as_bytes());
        let fields: Vec<_> = fields.into_iter().chain(grounds).chain(routine).collect();
        let mac = master.derive(&[b"sandbox", self.sandbox.as_bytes()])?.sign(&fields)?;
        // Ids in order share pages of their index, where random ones would each rewrite another. No model is given these.
        let digits = if self.routine.is_empty() { mac.clone() } else { format!("{:08x}{mac}", self.seq) };
        Ok((format!("{ID_PREFIX}{}", prefix(&digits, ID_DIGITS)), mac))
    }

    pub(super) fn insert(&self, tx: &Tx) -> Result<()> {
        let values = params![
            self.seq,
            self.v,
            self.id,
            self.time,
            self.sandbox,
            self.group,
            self.turn,
            self.tool,
            self.outcome,
            self.executor,
            format!("{}:{}", self.salt, self.input_sha256),
            self.result_sha256,
            self.previous,
            self.mac,
            self.input,
            self.grounds,
            self.routine,
        ];
        tx.run("INSERT INTO receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, '')", values)
            .map(drop)
    }

    pub(super) fn read(row: &Row) -> rusqlite::Result<Self> {
        // As with a password's hash, the salt is stored ahead of the digest.
        let stored: String = row.get("input_sha256")?;
        let (salt, input_sha256, erasure) = match stored.strip_prefix(ERASED) {
            Some(erasure) => ("", "", erasure),
            None => {
                stored.split_once(':').map_or(("", stored.as_str(), ""), |(salt, digest)| (salt, digest, ""))
            }
        };
        Ok(Self {
            seq: row.get("seq")?,
            v: row.get("v")?,
            id: row.get("id")?,
            time: row.get("time")?,
            sandbox: row.get("sandbox")?,
            group: row.get("group_id")?,
            turn: row.get("turn")?,
            tool: row.get("tool")?,
            outcome: row.get("outcome")?,
            executor: row.get("executor")?,
            input_sha256: input_sha256.into(),
            result_sha256: row.get("result_sha256")?,
            previous: row.get("previous")?,
            mac: row.get("mac")?,
            input: row.get("input")?,
            salt: salt.into(),
            erasure: erasure.into(),
            grounds: row.get("grounds")?,
            routine: row.get("routine")?,
            pruned: row.get("pruned")?,
        })
    }
}
