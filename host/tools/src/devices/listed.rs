//! A device as its owner is shown it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::plain::is_plain_key;
use super::samples::fields;
use super::{Described, Device, Origin};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Device")]
pub struct Listed {
    pub name: String,
    /// What people call it, where the name is an id.
    pub label: Option<String>,
    pub origin: Origin,
    pub about: String,
    pub topic: Option<String>,
    /// The groups that may read it.
    pub groups: Vec<String>,
    /// The groups that may set it.
    pub switch: Vec<String>,
    /// Its last payload.
    pub state: Option<Value>,
    /// Those of the state, for `field`.
    pub fields: Vec<String>,
    pub units: BTreeMap<String, String>,
    /// Since its last report. Null if it made none, or the state is a retained one.
    pub age_seconds: Option<u64>,
    pub available: bool,
    /// Why the state can't be acted on.
    pub problem: Option<String>,
}

impl Device {
    pub fn listed(self, now: Timestamp) -> Listed {
        let problem = self.fresh(now).err().map(|it| it.why.to_string());
        let (fields, age_seconds) = (self.fields(), self.known_age(now));
        let Described { name, label, origin, about, topic, mut see, switch, units, .. } = self.described;
        see.extend(switch.iter().cloned());
        see.sort();
        see.dedup();
        let (state, available) = (self.state, self.available);
        Listed {
            name,
            label,
            origin,
            about,
            topic,
            groups: see,
            switch,
            state,
            fields,
            units,
            age_seconds,
            available,
            problem,
        }
    }

    /// In seconds.
    pub(super) fn known_age(&self, now: Timestamp) -> Option<u64> {
        self.age(now).filter(|_| self.retained_at.is_none()).map(|it| it.as_secs())
    }

    /// The paths of its state's values. A state that is no object is `value`.
    pub(super) fn fields(&self) -> Vec<String> {
        let mut paths = Vec::new();
        fields("", self.state.as_ref().unwrap_or(&Value::Null), &mut |path, value| {
            let is_unit = self.described.origin == Origin::Hardware && path == "unit";
            if !value.is_null() && !value.is_array() && !is_unit && is_plain_key(path) {
                paths.push(if path.is_empty() { "value" } else { path }.into());
            }
        });
        paths
    }
}
