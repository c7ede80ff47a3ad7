//! What this daemon has lately heard. None of it is worth a write, and all of it is heard again after a restart.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::MutexGuard;
use std::time::Instant;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_ipc::lock;

use super::event::Reading;
use super::floods::{Floods, Sender};
use super::latches::{self, Key};
use crate::sop::Procedures;
use crate::sop::catalog::Catalog;

/// Less is the clock being corrected.
const JUMP: SignedDuration = SignedDuration::from_secs(5);
const MAX_LATEST: usize = 5000;
const MAX_LATEST_BYTES: usize = 16 * 1024;

pub(crate) struct Recent {
    pub floods: Floods,
    /// The last reading that a trigger could judge, where it may have to judge it again.
    pub latest: BTreeMap<Key, Reading>,
    /// By procedure, and device or topic filter.
    pub voices: BTreeMap<Sender, Voice>,
    /// The devices whose unreadable payloads are on record for a procedure.
    pub misread: BTreeSet<Sender>,
    /// The devices and topic filters that have failed, and whose next reading is news.
    pub awaited: BTreeSet<String>,
    /// Since the daemon's start or the clock's last jump, whichever was later.
    pub listening_since: Timestamp,
    /// The approvals that the catalog has caught up with.
    pub approvals: String,
    clock: (Timestamp, Instant),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Voice {
    /// When it last said something that the procedure could use.
    pub understood: Option<Timestamp>,
    /// All that it has said since was of no use.
    pub is_garbled: bool,
}

impl Recent {
    pub fn new() -> Self {
        let now = Timestamp::now();
        Self {
            floods: Floods::default(),
            latest: BTreeMap::new(),
            voices: BTreeMap::new(),
            misread: BTreeSet::new(),
            awaited: BTreeSet::new(),
            listening_since: now,
            approvals: String::new(),
            clock: (now, Instant::now()),
        }
    }

    /// Drops what concerns procedures that are gone, and the latest readings that `keeps` refuses.
    pub(super) fn retain(&mut self, catalog: &Catalog, keeps: impl Fn(&Key) -> bool) {
        self.latest.retain(|key, _| keeps(key));
        self.voices.retain(|(procedure, _), _| catalog.find(procedure).is_some());
    }

    pub fn latest_of(&self, procedure: &str) -> Vec<(Key, Reading)> {
        let own = self.latest.iter().filter(|(key, _)| key.procedure == procedure);
        own.map(|(key, reading)| (key.clone(), reading.clone())).collect()
    }

    /// With `None`, or no room, it drops the one before, which no longer says how things stand.
    pub fn set_latest(&mut self, key: &Key, reading: Option<&Reading>) {
        self.latest.remove(key);
        let fits = |it: &&Reading| {
            self.latest.len() < MAX_LATEST && it.payload.to_string().len() <= MAX_LATEST_BYTES
        };
        if let Some(reading) = reading.filter(fits) {
            self.latest.insert(key.clone(), reading.clone());
        }
    }
}

impl Procedures {
    pub(crate) fn recent(&self) -> MutexGuard<'_, Recent> {
        lock(&self.recent)
    }

    /// The time, once a jump of the clock is allowed for: it neither ends a hold nor makes a sensor silent.
    pub(crate) fn now(&self) -> Result<Timestamp> {
        let (now, steady) = (Timestamp::now(), Instant::now());
        let (then, steady_then) = self.recent().clock;
        let jump = now.duration_since(then) - SignedDuration::try_from(steady - steady_then)?;
        if jump.abs() > JUMP {
            self.jobs.store().write(|tx| latches::shift(tx, jump))?;
            let mut recent = self.recent();
            recent.listening_since = now;
            recent.voices.clear();
            self.stirred.notify_one();
        }
        self.recent().clock = (now, steady);
        Ok(now)
    }
}
