//! All that has been announced on the broker.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use rockpool_ipc::text::shorten;

use super::wiring::{Found, Source, is_under};
use super::{Sources, announcement, entity, zigbee};
use crate::devices::fold;

const MAX_ZIGBEE_DEVICES: usize = 800;
const MAX_ZIGBEE_GROUPS: usize = 100;
const MAX_ENTITIES: usize = 1000;
/// What we keep of one device or group, and of one entity.
const MAX_ZIGBEE_BYTES: usize = 32 << 10;
const MAX_ENTITY_BYTES: usize = 8 << 10;
const MAX_FAULTS: usize = 100;

#[derive(Default)]
pub(super) struct Announced {
    zigbee_devices: Vec<Found>,
    zigbee_groups: Vec<Found>,
    /// With the topic that announced them. The oldest is first, so that a newcomer can't take its name.
    entities: Vec<(String, Vec<Found>)>,
    /// The topics of `entities` that this connection has not heard yet.
    unconfirmed: BTreeSet<String>,
    /// By topic, the first thing that was wrong with its last message.
    faults: BTreeMap<String, String>,
    /// Of the last list of Zigbee devices, which is large and often repeated.
    checksum: Option<u32>,
}

/// What a message did.
pub(super) enum News {
    Nothing,
    Zigbee,
    Entities,
}

impl Announced {
    pub fn remember(&mut self, found: Found) {
        match &found.source {
            Source::ZigbeeDevice { .. } => self.zigbee_devices.push(found),
            Source::ZigbeeGroup { .. } => self.zigbee_groups.push(found),
            Source::Discovery { topic, .. } => match self.entities.iter_mut().find(|it| it.0 == *topic) {
                Some((_, all)) => all.push(found),
                None => self.entities.push((topic.clone(), vec![found])),
            },
        }
    }

    /// Drops what was found where the config no longer looks.
    pub fn keep_to(&mut self, sources: &Sources) {
        let base = sources.zigbee.as_ref().map(|it| &it.base_topic);
        for list in [&mut self.zigbee_devices, &mut self.zigbee_groups] {
            list.retain(|it| {
                base.is_some_and(|base| it.wiring.state_topics().eq([&format!("{base}/{}", it.name)]))
            });
        }
        let is_read = |topic: &str| sources.subject(topic).is_some();
        self.entities.retain_mut(|(topic, all)| {
            all.retain(|it| !is_twin(sources, it));
            is_read(topic) && !all.is_empty()
        });
        self.faults.retain(|topic, _| is_read(topic) || base.is_some_and(|base| is_under(base, topic)));
        self.checksum = None;
    }

    pub fn zigbee_devices(&self) -> &[Found] {
        &self.zigbee_devices
    }

    pub fn zigbee_groups(&self) -> &[Found] {
        &self.zigbee_groups
    }

    pub fn entities(&self) -> impl Iterator<Item = &Found> {
        self.entities.iter().flat_map(|it| &it.1)
    }

    pub fn faults(&self) -> impl Iterator<Item = String> {
        self.faults.iter().map(|(topic, why)| format!("{:?}: {why}", shorten(topic, 100)))
    }

    pub fn hear(&mut self, sources: &Sources, topic: &str, payload: &[u8]) -> News {
        let base = sources.zigbee.as_ref().map(|it| it.base_topic.as_str());
        let list = base.and_then(|base| Some((base, topic.strip_prefix(base)?.strip_prefix("/bridge/")?)));
        let (news, outcome) = match (list, sources.subject(topic)) {
            (Some((_, "devices" | "groups")), _) if payload.is_empty() => return News::Nothing,
            (Some((base, "devices")), _) => {
                let checksum = Some(crc32fast::hash(payload));
                if std::mem::replace(&mut self.checksum, checksum) == checksum {
                    return News::Nothing;
                }
                let (kept, all) =
                    (&mut self.zigbee_devices, zigbee::devices(base, payload, MAX_ZIGBEE_DEVICES + 1));
                (News::Zigbee, all.and_then(|all| take(kept, all, MAX_ZIGBEE_DEVICES, MAX_ZIGBEE_BYTES)))
            }
            (Some((base, "groups")), _) => {
                let (kept, all) =
                    (&mut self.zigbee_groups, zigbee::groups(base, payload, MAX_ZIGBEE_GROUPS + 1));
                (News::Zigbee, all.and_then(|all| take(kept, all, MAX_ZIGBEE_GROUPS, MAX_ZIGBEE_BYTES)))
            }
            (_, Some(subject)) => {
                let of_topic = |it: &Self| it.entities.iter().find(|it| it.0 == topic).cloned();
                let (before, outcome) =
                    (of_topic(self), self.hear_entities(sources, topic, subject, payload));
                let is_same = before == of_topic(self) && outcome.is_ok() && !self.faults.contains_key(topic);
                (if is_same { News::Nothing } else { News::Entities }, outcome)
            }
            _ => return News::Nothing,
        };
        self.faults.remove(topic);
        if let (Err(why), true) = (outcome, self.faults.len() < MAX_FAULTS) {
            self.faults.insert(topic.into(), shorten(&format!("{why:#}"), 300).into());
        }
        news
    }

    fn hear_entities(
        &mut self,
        sources: &Sources,
        topic: &str,
        subject: (&str, &str),
        payload: &[u8],
    ) -> Result<()> {
        self.unconfirmed.remove(topic);
        let Some(components) = announcement::components(subject.0, subject.1, payload)? else {
            return Ok(());
        };
        let all = components.iter().filter_map(|it| entity::device(topic, it).transpose());
        let all = all
            .filter(|it| !it.as_ref().is_ok_and(|it| is_twin(sources, it)))
            .take(MAX_ENTITIES + 1)
            .collect();
        let place = self.entities.iter().position(|it| it.0 == topic).unwrap_or(self.entities.len());
        self.entities.retain(|it| it.0 != topic);
        let room = MAX_ENTITIES.saturating_sub(self.entities.iter().map(|it| it.1.len()).sum());
        let mut kept = Vec::new();
        let outcome = take(&mut kept, all, room, MAX_ENTITY_BYTES);
        if !kept.is_empty() {
            self.entities.insert(place, (topic.into(), kept));
        }
        outcome
    }

    /// The broker is about to repeat what it has retained, if it `remembers` anything.
    pub fn doubt(&mut self, remembers: bool) {
        self.unconfirmed = self.entities.iter().filter(|_| remembers).map(|it| it.0.clone()).collect();
    }

    /// Drops what was withdrawn while we were away. Some devices never have their announcement retained, so one
    /// that shows signs of life stays. Returns whether any went.
    pub fn sweep(&mut self, is_alive: impl Fn(&str) -> bool) -> bool {
        let (before, unconfirmed) = (self.entities.len(), std::mem::take(&mut self.unconfirmed));
        self.entities
            .retain(|(topic, all)| !unconfirmed.contains(topic) || all.iter().any(|it| is_alive(&it.name)));
        self.entities.len() < before
    }
}

/// Zigbee2MQTT announces its devices in both ways, and its own list says more.
fn is_twin(sources: &Sources, it: &Found) -> bool {
    let mut topics = it.wiring.heard_topics().chain(it.wiring.commands.topics());
    sources.zigbee.as_ref().is_some_and(|zigbee| topics.any(|topic| is_under(&zigbee.base_topic, topic)))
}

/// Replaces `kept` with those of `all` that can be used. The error is of the first that can't.
fn take(kept: &mut Vec<Found>, all: Vec<Result<Found>>, room: usize, max_bytes: usize) -> Result<()> {
    let (mut outcome, mut usable) = (Ok(()), Vec::new());
    for found in all {
        let checked = found.and_then(|it| {
            let name = shorten(&it.name, 60);
            ensure!(usable.len() < room, "{name:?} is one too many; withdraw some that are not in use");
            let is_one_line = !fold(&it.name).is_empty() && !it.name.contains(char::is_control);
            ensure!(
                is_one_line && it.name.len() <= 200,
                "{name:?} needs a name of one line and up to 200 bytes"
            );
            let is_small = serde_json::to_string(&it)?.len() <= max_bytes;
            ensure!(is_small, "the description of {name:?} is over {max_bytes} bytes");
            Ok(it)
        });
        outcome = outcome.and(checked.map(|it| usable.push(it)));
    }
    *kept = usable;
    outcome
}
