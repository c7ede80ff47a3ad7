//! Keeps an entity of Home Assistant's discovery to topics that are its own. Whoever can publish on the broker can
//! announce one, and could otherwise borrow our login, and a group's rights, for any topic.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::Sources;
use super::config::DiscoveryConfig;
use super::found::Announced;
use super::wiring::{Found, Source, Wiring, is_under};
use crate::sources::covers;

/// Of one topic. Each runs a template on every message.
const MAX_READERS: usize = 100;

pub(super) struct Guard<'a> {
    sources: &'a Sources,
    config: &'a DiscoveryConfig,
    configured: &'a [Wiring],
    /// The entities that read a state from each topic, or send commands to it.
    users: BTreeMap<&'a str, Users>,
}

#[derive(Default)]
struct Users {
    count: usize,
    /// For each appliance, the groups that may see any of these parts of it, and those that may switch any.
    appliances: BTreeMap<String, [BTreeSet<String>; 2]>,
}

impl<'a> Guard<'a> {
    pub fn new(
        sources: &'a Sources,
        config: &'a DiscoveryConfig,
        configured: &'a [Wiring],
        announced: &'a Announced,
    ) -> Self {
        let mut users = BTreeMap::<_, Users>::new();
        for it in announced.entities() {
            let (see, switch) = (config.see.groups_for(&it.name), config.switch.groups_for(&it.name));
            for topic in it.wiring.state_topics().chain(it.wiring.commands.topics()) {
                let users = users.entry(topic).or_default();
                users.count += 1;
                let [seeing, switching] = users.appliances.entry(appliance(it).into()).or_default();
                seeing.extend(see.iter().chain(&switch).cloned());
                switching.extend(switch.iter().cloned());
            }
        }
        Self { sources, config, configured, users }
    }

    pub fn check(&self, it: &Found) -> Result<()> {
        let bridge = format!("{}/bridge", self.sources.base_topic());
        for topic in it.wiring.heard_topics().chain(it.wiring.commands.topics()) {
            let is_configured = |it: &Wiring| {
                it.state_topics()
                    .any(|own| own == topic || topic.strip_prefix(own).is_some_and(|it| is_under("/set", it)))
                    || it.commands.topics().contains(&topic)
            };
            let why = if !self.config.topics.iter().any(|filter| covers(filter, topic)) {
                "is not among mqtt.discovery.topics; add it there, if it is this device's"
            } else if self.configured.iter().any(is_configured) {
                "belongs to a device in mqtt.devices"
            } else if self.sources.subject(topic).is_some() {
                "is for announcements"
            } else {
                continue;
            };
            bail!("its topic \"{topic:.100}\" {why}");
        }
        for topic in it.wiring.state_topics().chain(it.wiring.commands.topics()) {
            let is_presence = |it: &Wiring| it.presence.iter().any(|it| it.topic == topic);
            ensure!(!is_under(&bridge, topic), "its topic \"{topic:.100}\" is Zigbee2MQTT's own");
            ensure!(
                !self.configured.iter().any(is_presence),
                "its topic \"{topic:.100}\" belongs to a device in mqtt.devices"
            );
            let is_crowded = self.users.get(topic).is_some_and(|it| it.count > MAX_READERS);
            ensure!(!is_crowded, "over {MAX_READERS} devices share its topic \"{topic:.100}\"");
        }
        Ok(())
    }

    /// Takes out each group that would reach, through this entity, a topic that is kept for other groups.
    pub fn narrow(
        &self,
        it: &Found,
        mut see: Vec<String>,
        mut switch: Vec<String>,
        faults: &mut Vec<String>,
    ) -> (Vec<String>, Vec<String>) {
        let lacking = |topic: &str, group: &String, right: usize| {
            let others = self.users.get(topic).into_iter().flat_map(|it| &it.appliances);
            let mut others = others.filter(|(_, rights)| !rights[right].contains(group));
            others.next().map(|(other, _)| format!("its topic \"{topic:.100}\" is also that of {other:.60}"))
        };
        see.extend(switch.iter().cloned());
        see.retain(|group| {
            let why = it.wiring.state_topics().find_map(|topic| lacking(topic, group, 0));
            faults.extend(why.iter().map(|why| format!("{why}, which {group} may not see")));
            why.is_none()
        });
        switch.retain(|group| {
            let refusal = |topic: &str| {
                let shared =
                    lacking(topic, group, 1).map(|why| format!("{why}, which {group} may not switch"));
                shared.or_else(|| {
                    let fix = format!(
                        "mqtt.publish keeps \"{topic:.100}\" for others; add it to mqtt.publish.{group}"
                    );
                    self.is_kept_from(group, topic).then_some(fix)
                })
            };
            let why = it.wiring.commands.topics().into_iter().find_map(refusal);
            faults.extend(why.clone());
            why.is_none() && see.contains(group)
        });
        (see, switch)
    }

    /// A group that may publish anywhere has no topic of its own.
    fn is_kept_from(&self, group: &str, topic: &str) -> bool {
        let publish = &self.sources.publish;
        publish.values().flatten().any(|filter| filter != "#" && covers(filter, topic))
            && !publish.get(group).into_iter().flatten().any(|filter| covers(filter, topic))
    }
}

fn appliance(it: &Found) -> &str {
    match &it.source {
        Source::Discovery { appliance, .. } => appliance,
        _ => &it.name,
    }
}
