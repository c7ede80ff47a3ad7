//! `see` and `switch`: which groups get which of the devices that config.toml does not list one by one.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rockpool_supervisor::GroupId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::devices::matches;

/// For each group, devices' names, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Grants(BTreeMap<String, Vec<String>>);

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.0.values().all(Vec::is_empty)
    }

    /// `key` is the table's, and `groups` are those that exist.
    pub fn check(&self, key: &str, groups: &[&str]) -> Result<()> {
        for (group, patterns) in &self.0 {
            ensure!(
                groups.contains(&group.as_str()),
                "{key}.{group}: there is no such group; use one of: {}",
                groups.join(", ")
            );
            ensure!(
                patterns.iter().all(|it| !it.trim().is_empty()),
                "{key}.{group}: a name is empty; write \"*\" for every device"
            );
        }
        Ok(())
    }

    /// Each pattern, after its group.
    pub fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(group, all)| all.iter().map(move |it| (group.as_str(), it.as_str())))
    }

    /// A private chat has its group's.
    pub fn of(&self, group: &GroupId) -> &[String] {
        self.0.get(group.configured().as_str()).map_or(&[], Vec::as_slice)
    }

    pub fn allows(&self, group: &GroupId, name: &str) -> bool {
        self.of(group).iter().any(|pattern| matches(pattern, name))
    }

    /// Whether the group has it by its very name, and not just by a `*`.
    pub fn names(&self, group: &str, name: &str) -> bool {
        self.0.get(group).into_iter().flatten().any(|it| !it.contains('*') && matches(it, name))
    }

    pub fn groups_for(&self, name: &str) -> Vec<String> {
        let granted = self.0.iter().filter(|(_, patterns)| patterns.iter().any(|it| matches(it, name)));
        granted.map(|(group, _)| group.clone()).collect()
    }
}
