//! Checking the chain from its start to its head.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::files::{Files, Link};
use super::{HEADLESS, Receipt, row};
use crate::{Home, Store};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Verification {
    pub receipts: u64,
    /// How many more the host has pruned.
    pub pruned: u64,
    /// The number of the oldest entry that is kept.
    pub oldest: Option<i64>,
    /// How many receipts are newer than the head, and so could be cut off unnoticed.
    pub unanchored: u64,
    pub faults: u64,
    pub first_fault: Option<Fault>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ChainFault")]
pub struct Fault {
    /// The entry's number. There is none if the fault is in the key or the head.
    pub seq: Option<i64>,
    pub problem: String,
    #[serde(skip)]
    remedy: Option<&'static str>,
}

impl Fault {
    pub fn with_remedy(&self) -> String {
        self.remedy.map_or_else(|| self.problem.clone(), |remedy| format!("{}; {remedy}", self.problem))
    }
}

const COMPARE: &str = "look at `rockpool receipts list`, and compare it with a backup";
const HEAD_LEADS: &str = "the chain's head is ahead of the database, so that is an older copy, or its end was cut \
    off. If you put a copy back, put its receipts.head back with it. Otherwise move the home aside and \
    `rockpool restore` a newer backup, or start the chain afresh as docs/operate/receipts.md says";
const HEAD_LOST: &str = "stop Rockpool and copy data/receipts.head from a backup of this home, or start the chain \
    afresh as docs/operate/receipts.md says";

/// Reads one row at a time, and holds no lock that would stall a running daemon.
pub fn verify(home: &Home, store: &Store) -> Result<Verification> {
    let (files, mut found) = (Files::new(home), Verification::default());
    // In this order, a daemon that signs meanwhile cannot make a sound chain look broken.
    let in_use = store.read(row::last)?.seq != 0 || files.head_counts_receipts()?;
    let Some(key) = files.key()? else {
        if in_use {
            found.fault(None, files.key_is_missing(), None);
        }
        return Ok(found);
    };
    let head = files.head(&key)?;

    let (mut last, mut from) = (0, Some(i64::MIN));
    while let Some(Stored { seq, receipt, before }) = from.map(|it| next(store, it)).transpose()?.flatten() {
        found.receipts += 1;
        found.oldest.get_or_insert(seq);
        found.unanchored += u64::from(head.as_ref().is_none_or(|head| seq > head.seq));
        let follows = receipt.as_ref().map(|it| it.follows(&key)).transpose()?.flatten();
        let expected = follows.as_ref().map_or(seq.saturating_sub(1), |it| it.seq);
        found.pruned += seq.abs_diff(expected).saturating_sub(1);
        let gap = expected > before.seq;
        if gap {
            found.missing(before.seq + 1, expected, COMPARE);
        }
        let problem = match &receipt {
            None => Some("it cannot be read"),
            Some(it) if !it.is_sound(&key)? => Some("it was edited, moved, or signed with another key"),
            Some(it) if it.previous.starts_with(HEADLESS) => {
                Some("the chain's head was lost before it, so receipts may have been cut off there")
            }
            Some(_) if follows.is_none() => Some("it tells of pruning that the host did not do"),
            Some(_) if !gap && follows != Some(before) => Some("it does not follow from the entry before it"),
            Some(it) if head.as_ref().is_some_and(|head| head.seq == seq && head.mac != it.mac) => {
                Some("it is not the receipt that the chain's head names")
            }
            Some(_) => None,
        };
        if let Some(problem) = problem {
            found.fault(Some(seq), problem.into(), Some(COMPARE));
        }
        last = seq.max(0);
        from = seq.checked_add(1);
    }
    match head {
        None => found.fault(None, files.head_is_lost(), Some(HEAD_LOST)),
        Some(head) if head.seq > last => found.missing(last + 1, head.seq, HEAD_LEADS),
        Some(_) => {}
    }
    Ok(found)
}

struct Stored {
    seq: i64,
    /// `None` if it cannot be read.
    receipt: Option<Receipt>,
    /// Read in the same transaction, so that a daemon that prunes meanwhile cannot make a sound chain look broken.
    before: Link,
}

fn next(store: &Store, from: i64) -> Result<Option<Stored>> {
    let sql = "SELECT * FROM receipts WHERE seq >= ? ORDER BY seq LIMIT 1";
    store.read(|tx| {
        let found = tx.first(sql, [from], |row| Ok((row.get("seq")?, Receipt::read(row).ok())))?;
        found.map(|(seq, receipt)| Ok(Stored { seq, receipt, before: row::before(tx, seq)? })).transpose()
    })
}

impl Verification {
    fn fault(&mut self, seq: Option<i64>, problem: String, remedy: Option<&'static str>) {
        self.faults += 1;
        self.first_fault.get_or_insert(Fault { seq, problem, remedy });
    }

    fn missing(&mut self, first: i64, last: i64, remedy: &'static str) {
        let others = if first == last { String::new() } else { format!(", with all up to entry {last}") };
        self.fault(Some(first), format!("it was removed{others}"), Some(remedy));
    }
}
