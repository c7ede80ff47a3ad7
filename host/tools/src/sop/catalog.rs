//! The procedures in force, which follow `sops/`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rockpool_supervisor::{Home, Settings};

use super::definition::{self, Definition, Source, Trigger};
use super::runs::start;
use crate::devices::fold;

/// Changes whenever a procedure's files do.
type Stamp = Vec<(PathBuf, [Option<(u64, u64, i64, i64)>; 2])>;

#[derive(Default)]
pub(super) struct Catalog {
    stamp: Stamp,
    pub sound: Vec<Definition>,
    /// Each folder that can't be read, and why.
    pub broken: Vec<(String, String)>,
    /// By a device's folded name: the places of the procedures and triggers that fire once, and whose conditions read it.
    readers: BTreeMap<String, Vec<(usize, usize)>>,
}

impl Catalog {
    pub fn load(home: &Home) -> Self {
        // Stamped first, so that an edit during the reading is seen as one.
        let mut catalog = Self { stamp: stamp(home), ..Self::default() };
        for (name, loaded) in
            definition::load_all(home).unwrap_or_else(|error| vec![(String::new(), Err(error))])
        {
            match loaded {
                Ok(definition) => catalog.sound.push(definition),
                Err(error) => catalog.broken.push((name, format!("{error:#}"))),
            }
        }
        for (procedure, it) in catalog.sound.iter().enumerate() {
            for (place, trigger) in it.triggers.iter().enumerate().filter(|it| it.1.latches()) {
                let read: BTreeSet<_> =
                    trigger.conditions().flat_map(|it| &it.names().devices).map(|it| fold(it)).collect();
                read.into_iter()
                    .for_each(|name| catalog.readers.entry(name).or_default().push((procedure, place)));
            }
        }
        catalog
    }

    pub fn readers_of(&self, device: &str) -> impl Iterator<Item = (&Definition, &Trigger)> {
        let places = self.readers.get(&fold(device)).into_iter().flatten();
        places.map(|&(procedure, place)| (&self.sound[procedure], &self.sound[procedure].triggers[place]))
    }

    /// Whether its files can't be read, or the whole folder can't.
    pub fn is_broken(&self, name: &str) -> bool {
        self.broken.iter().any(|(broken, _)| broken == name || broken.is_empty())
    }

    pub fn find(&self, name: &str) -> Option<&Definition> {
        self.sound.iter().find(|it| it.name == name)
    }

    pub fn is_stale(&self, home: &Home) -> bool {
        self.stamp != stamp(home)
    }

    pub fn problems(&self, settings: &Settings) -> Option<String> {
        let defects = self
            .sound
            .iter()
            .filter_map(|it| Some(format!("sops/{}: {}", it.name, start::defect(settings, it)?)));
        let all: Vec<_> = self.broken.iter().map(|(_, why)| why.clone()).chain(defects).collect();
        (!all.is_empty()).then(|| all.join("\n"))
    }

    pub fn topics(&self) -> Vec<String> {
        let topics = self.sound.iter().flat_map(|it| &it.triggers).filter_map(|it| match &it.source {
            Source::Mqtt { topic } => Some(topic.clone()),
            _ => None,
        });
        topics.collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn stamp(home: &Home) -> Stamp {
    let entries = fs::read_dir(definition::folder(home)).into_iter().flatten().flatten();
    let stamps = entries.map(|entry| {
        let files = ["SOP.toml", "SOP.md"].map(|name| entry.path().join(name).metadata().ok());
        (entry.path(), files.map(|file| file.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))))
    });
    stamps.collect()
}
