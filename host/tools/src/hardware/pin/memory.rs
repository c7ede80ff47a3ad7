//! What a pin's task still knows after a restart. Switching never depends on its being stored.

use jiff::Timestamp;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::json;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Pin;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    /// An output was away from its safe level.
    pub is_on: bool,
    /// When `max_on_seconds` last switched an output off.
    pub cut_at: Option<Timestamp>,
    /// When the owner was told of that, unless it has since gone off in time.
    pub told_at: Option<Timestamp>,
    /// An input's wiring in words, and the level that procedures last heard of.
    pub heard: Option<(String, bool)>,
}

impl Memory {
    pub fn of(jobs: &Jobs, name: &str) -> Self {
        let sql = "SELECT state FROM hardware_pins WHERE name = ?";
        let stored = jobs.store().read(|tx| tx.first(sql, [name], |row| json(row, "state")));
        stored
            .inspect_err(|error| tracing::error!("{name}: {error:#}"))
            .ok()
            .flatten()
            .flatten()
            .unwrap_or_default()
    }
}

impl Pin {
    pub(super) fn remember(&mut self, change: impl FnOnce(&mut Memory)) {
        let before = self.memory.clone();
        change(&mut self.memory);
        if self.memory == before {
            return;
        }
        let (store, sql) = (self.jobs.store(), "REPLACE INTO hardware_pins VALUES (?, ?)");
        let row = (&self.name, json!(self.memory).to_string());
        // A power cut must not hide that an output was on.
        let stored = if self.memory.is_on {
            store.write_durably(|tx| tx.run(sql, row))
        } else {
            store.write(|tx| tx.run(sql, row))
        };
        if let Err(error) = stored {
            tracing::error!("{}: {error:#}", self.name);
        }
    }
}
