//! Which devices there are, and which groups get them. What config.toml lists comes first.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::commands::Commands;
use super::config::{TopicConfig, ZigbeeConfig};
use super::found::Announced;
use super::guard::Guard;
use super::wiring::{Found, Presence, Read, Source, Wiring, is_under};
use super::{Sources, zigbee};
use crate::devices::{Described, MAX_SILENCE, Origin, fold};

/// What the table of devices remembers for us, as JSON text.
#[derive(Serialize, Deserialize)]
#[serde(tag = "format")]
pub(super) enum Detail {
    #[serde(rename = "1")]
    First {
        found: Option<Found>,
        /// Where it is not as it was found.
        wiring: Option<Wiring>,
    },
}

impl Detail {
    pub fn of(device: &Described) -> Option<Self> {
        serde_json::from_str(device.detail.as_str()?).ok()
    }

    pub fn found(self) -> Option<Found> {
        let Self::First { found, .. } = self;
        found
    }

    pub fn wiring(self) -> Option<Wiring> {
        let Self::First { found, wiring } = self;
        wiring.or(found.map(|it| it.wiring))
    }
}

#[derive(Default)]
pub(super) struct Roster {
    pub devices: Vec<(Described, Wiring)>,
    /// What was left out or held back, and why.
    pub faults: Vec<String>,
    names: BTreeSet<String>,
}

impl Roster {
    pub fn new(sources: &Sources, announced: &Announced) -> Self {
        let mut roster = Self::default();
        let mut zigbee = announced.zigbee_devices().to_vec();
        for group in announced.zigbee_groups() {
            let members = members(group, announced.zigbee_devices());
            zigbee.push(zigbee::with_members(group.clone(), &members));
        }
        for (name, config) in &sources.configured {
            let same = zigbee.iter().find(|it| it.wiring.state_topics().eq([&config.topic]));
            roster.add_configured(sources, name, config, same);
        }
        let configured: Vec<_> = roster.devices.iter().map(|it| it.1.clone()).collect();
        if let Some(config) = &sources.zigbee {
            for found in zigbee.iter().filter(|it| sources.configured_as(it).is_none()) {
                roster.add_zigbee(sources, config, found, announced.zigbee_devices());
            }
        }
        if let Some(config) = &sources.discovery {
            let guard = Guard::new(sources, config, &configured, announced);
            for found in announced.entities().filter(|it| sources.configured_as(it).is_none()) {
                let (see, switch) =
                    (config.see.groups_for(&found.name), config.switch.groups_for(&found.name));
                let is_wanted = !see.is_empty() || !switch.is_empty();
                let mut faults = Vec::new();
                match guard.check(found) {
                    Ok(()) => {
                        let (see, switch) = guard.narrow(found, see, switch, &mut faults);
                        roster.add_found(found, see, switch);
                    }
                    Err(why) => faults.extend(is_wanted.then(|| format!("{why:#}"))),
                }
                roster.faults.extend(faults.iter().map(|why| format!("{:?}: {why}", found.name)));
            }
        }
        roster
    }

    /// One that Zigbee2MQTT lists too is described as it says.
    fn add_configured(&mut self, sources: &Sources, name: &str, config: &TopicConfig, same: Option<&Found>) {
        let mut wiring = match same {
            Some(found) => found.wiring.clone(),
            None if is_under(sources.base_topic(), &config.topic) => {
                zigbee::wiring(sources.base_topic(), &config.topic)
            }
            None => Wiring { reads: vec![Read::whole(&config.topic)], ..Wiring::default() },
        };
        if let Some(topic) = &config.availability_topic {
            wiring.presence.retain(|it| it.is_bridge);
            wiring.presence.push(Presence::usual(topic));
        }
        let mut about = same.map(|it| it.about.clone()).unwrap_or_default();
        if config.switch.is_empty() {
            wiring.commands = Commands::None;
        } else if config.says_how_to_set() || wiring.commands == Commands::None {
            wiring.commands = config.commands();
            about = format!("{about} Set: on|off, or any payload, which is sent as it is.").trim().into();
        }
        if let Some(Err(why)) = config.safe.as_ref().map(|it| wiring.commands.make(it)) {
            self.faults.push(format!("mqtt.devices.{name}.safe: {why:#}"));
        }
        let described = Described {
            about,
            topic: Some(config.topic.clone()),
            see: config.groups.clone(),
            switch: config.switch.clone(),
            max_age: config.max_age.map_or(same.map_or(Some(MAX_SILENCE), |it| it.max_age), |it| it.0),
            safe: config.safe.clone().or(wiring.commands.off()),
            units: same.map(|it| it.units.clone()).unwrap_or_default(),
            detail: detail(same, Some(&wiring)),
            ..Described::new(name, Origin::Mqtt)
        };
        self.names.insert(fold(name));
        self.devices.push((described, wiring));
    }

    fn add_zigbee(&mut self, sources: &Sources, config: &ZigbeeConfig, found: &Found, all: &[Found]) {
        let mut switch = config.switch.groups_for(&found.name);
        // A Zigbee group is no way around what config.toml says of one of its members.
        // Whoever runs Zigbee2MQTT picks the members, so a `*` that matches its name is no right to them either.
        for member in members(found, all) {
            let listed = sources.configured_as(member).map(|it| &it.switch);
            let matched = config.switch.groups_for(&member.name);
            switch.retain(|group| match listed {
                Some(listed) => listed.contains(group),
                None => matched.contains(group) || config.switch.names(group, &found.name),
            });
        }
        let see = [config.see.groups_for(&found.name), config.switch.groups_for(&found.name)].concat();
        self.add_found(found, see, switch);
    }

    /// `see` and `switch` need not be tidy: a group that is to switch a sensor just sees it.
    fn add_found(&mut self, found: &Found, see: Vec<String>, mut switch: Vec<String>) {
        let see: BTreeSet<_> = see.into_iter().chain(switch.clone()).collect();
        if !self.names.insert(fold(&found.name)) {
            let fault = || format!("{:?}: another device has that name; rename one of them", found.name);
            return self.faults.extend((!see.is_empty()).then(fault));
        }
        switch.retain(|_| found.wiring.commands != Commands::None);
        let whole = found.wiring.reads.iter().find(|it| it.field.is_none());
        let described = Described {
            about: found.about.clone(),
            topic: whole.map(|it| it.topic.clone()),
            see: see.into_iter().collect(),
            switch,
            max_age: found.max_age,
            safe: found.safe.clone(),
            units: found.units.clone(),
            discovered: true,
            detail: detail(Some(found), None),
            ..Described::new(&found.name, Origin::Mqtt)
        };
        self.devices.push((described, found.wiring.clone()));
    }
}

fn detail(found: Option<&Found>, wiring: Option<&Wiring>) -> serde_json::Value {
    serde_json::to_string(&Detail::First { found: found.cloned(), wiring: wiring.cloned() }).ok().into()
}

fn members<'a>(group: &Found, devices: &'a [Found]) -> Vec<&'a Found> {
    let Source::ZigbeeGroup { members } = &group.source else { return Vec::new() };
    let is_member =
        |it: &&Found| matches!(&it.source, Source::ZigbeeDevice { address } if members.contains(address));
    devices.iter().filter(is_member).collect()
}
