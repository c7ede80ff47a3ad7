//! Every device, in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rockpool_ipc::text::shorten;

use super::entry::{Entry, Shared};
use super::names::{MAX_NAME_BYTES, fold, is_usable};
use super::{Described, Origin};

/// Of each origin.
const MAX_DEVICES: usize = 2000;

/// An origin and its name for a device. State and history go by this, so a clash of names never mixes them.
pub(super) type Id = (Origin, String);

#[derive(Default)]
pub(super) struct Table {
    pub entries: BTreeMap<Id, Entry>,
    /// The listed devices, by their folded shown names.
    pub names: BTreeMap<String, Id>,
    /// Those to save now. One that has no entry is to be deleted.
    pub urgent: BTreeSet<Id>,
    pub shared: Shared,
    /// What an origin listed in vain.
    left_out: BTreeMap<Origin, String>,
}

impl Table {
    /// Returns whether anything changed.
    pub fn declare(&mut self, origin: Origin, mut devices: Vec<Described>) -> bool {
        devices.sort_by_key(|it| it.discovered);
        let (mut listed, mut refused) = (BTreeMap::new(), Vec::new());
        for it in devices {
            if is_usable(&it.name) && listed.len() < MAX_DEVICES {
                listed.entry((origin, it.name.clone())).or_insert(it);
            } else {
                refused.push(it.name);
            }
        }
        let left_out = refused.first().map(|name| {
            format!(
                "{} of {origin}'s are left out, such as {:?}: it may have {MAX_DEVICES}, each named in one line \
                 of up to {MAX_NAME_BYTES} bytes. Give fewer to groups, or rename them",
                refused.len(),
                shorten(name, 60)
            )
        });
        let mut changed = self.left_out.remove(&origin) != left_out;
        self.left_out.extend(left_out.map(|it| (origin, it)));
        for (id, entry) in &mut self.entries {
            if id.0 == origin && !listed.contains_key(id) && entry.described.take().is_some() {
                self.urgent.insert(id.clone());
                changed = true;
            }
        }
        for (id, described) in listed {
            let entry = self.entries.entry(id.clone()).or_default();
            if entry.described.as_deref() != Some(&described) {
                entry.described =
                    entry.saved.clone().filter(|it| **it == described).or(Some(Arc::new(described)));
                self.urgent.insert(id);
                changed = true;
            }
        }
        if changed {
            self.drop_long_gone();
            self.name_all();
        }
        changed
    }

    /// One that is no longer listed keeps its state, as it may be back at the next connection.
    fn drop_long_gone(&mut self) {
        let gone = self.entries.iter().filter(|it| it.1.described.is_none());
        let mut gone: Vec<_> = gone.map(|(id, it)| (it.known.at, id.clone())).collect();
        gone.sort();
        for (_, id) in gone.into_iter().rev().skip(MAX_DEVICES) {
            self.entries.remove(&id);
            self.urgent.insert(id);
        }
    }

    /// A name in config.toml goes before one that was discovered. Whoever comes second has its origin added.
    pub fn name_all(&mut self) {
        self.names.clear();
        let mut listed: Vec<_> = self.entries.iter_mut().filter(|it| it.1.described.is_some()).collect();
        listed.sort_by_key(|(_, it)| it.described.as_ref().map(|it| it.discovered));
        let mut second = Vec::new();
        for (id, entry) in listed {
            if self.names.entry(fold(&id.1)).or_insert_with(|| id.clone()) == id {
                entry.shown.clone_from(&id.1);
            } else {
                second.push((id, entry));
            }
        }
        for (id @ (origin, name), entry) in second {
            let numbered = (2..).map(|number| format!("{name} ({origin} {number})"));
            let mut choices = [format!("{name} ({origin})")].into_iter().chain(numbered);
            let shown = choices.find(|it| !self.names.contains_key(&fold(it))).unwrap_or_default();
            if entry.shown != shown {
                tracing::warn!("two devices are named {name:?}, so {origin}'s is called {shown:?}");
            }
            self.names.insert(fold(&shown), id.clone());
            entry.shown = shown;
        }
    }

    pub fn named(&self, name: &str) -> Option<(&Id, &Entry)> {
        self.entries.get_key_value(self.names.get(&fold(name))?)
    }

    /// In the order of their names.
    pub fn listed(&self) -> impl Iterator<Item = (&Entry, &Described)> {
        let entries = self.names.values().filter_map(|id| self.entries.get(id));
        entries.filter_map(|it| Some((it, it.described.as_deref()?)))
    }

    pub fn awaits_batch(&self) -> bool {
        self.entries.values().any(|it| it.is_unsaved || it.is_ahead || it.floods || !it.recent.is_empty())
    }

    /// For `status`.
    pub fn problem(&self) -> Option<String> {
        let flooding: Vec<_> = self.listed().filter(|it| it.0.floods).map(|it| it.0.shown.as_str()).collect();
        let flood = (!flooding.is_empty()).then(|| {
            let names = flooding.join(", ");
            format!(
                "{} switched too often for the history to keep each change; check for a loose contact",
                shorten(&names, 300)
            )
        });
        let all: Vec<_> = self.left_out.values().cloned().chain(flood).collect();
        (!all.is_empty()).then(|| all.join(". "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_discovered_devices_are_left_out_and_named() {
        let found = |n| Described { discovered: true, ..Described::new(format!("found {n}"), Origin::Mqtt) };
        let own = ["own", "two\nlines", &"x".repeat(MAX_NAME_BYTES + 1)]
            .map(|name| Described::new(name, Origin::Mqtt));
        let mut table = Table::default();
        table.declare(Origin::Mqtt, (0..MAX_DEVICES).map(found).chain(own).collect());
        assert!(table.names.len() == MAX_DEVICES && table.named("OWN").is_some());
        assert!(table.problem().unwrap().starts_with("3 of mqtt's are left out"));
        table.declare(Origin::Mqtt, vec![found(1)]);
        assert_eq!((table.names.len(), table.problem()), (1, None));
    }
}
