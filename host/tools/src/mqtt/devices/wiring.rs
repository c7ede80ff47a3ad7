//! How a device is reached on the broker, whoever told us of it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::Commands;

pub(in crate::mqtt) const MAX_TOPIC_BYTES: usize = 1024;

/// A device that was announced on the broker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Found {
    pub source: Source,
    pub name: String,
    pub about: String,
    pub units: BTreeMap<String, String>,
    pub max_age: Option<Duration>,
    pub safe: Option<Value>,
    pub wiring: Wiring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    ZigbeeDevice {
        address: String,
    },
    ZigbeeGroup {
        members: BTreeSet<String>,
    },
    /// Announced on `topic`, as a part of the `appliance` with that name.
    Discovery {
        topic: String,
        appliance: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Wiring {
    pub reads: Vec<Read>,
    pub presence: Vec<Presence>,
    pub presence_mode: Mode,
    pub commands: Commands,
    /// Zigbee2MQTT speaks for it.
    pub is_zigbee: bool,
    /// A field that tells of a moment, such as a button's press, and what it is between such moments.
    pub momentary: Option<(String, Value)>,
}

/// A topic that carries the state, or one field of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Read {
    pub topic: String,
    /// With none, the payload is the state.
    pub field: Option<String>,
    pub template: Option<String>,
    /// What the device says, and what that means. If there are any, all else is meant for another device.
    pub words: Vec<(String, String)>,
}

/// A topic that says whether the device can be reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Presence {
    pub topic: String,
    pub template: Option<String>,
    /// For online and offline. With none, the usual ones are understood.
    pub words: Option<(String, String)>,
    /// It is about Zigbee2MQTT itself.
    pub is_bridge: bool,
}

/// Which of several such topics must say online.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Mode {
    #[default]
    All,
    Any,
    Latest,
}

impl Wiring {
    pub fn state_topics(&self) -> impl Iterator<Item = &str> {
        self.reads.iter().map(|it| it.topic.as_str())
    }

    pub fn heard_topics(&self) -> impl Iterator<Item = &str> {
        self.state_topics().chain(self.presence.iter().map(|it| it.topic.as_str()))
    }
}

impl Read {
    pub fn whole(topic: &str) -> Self {
        Self { topic: topic.into(), ..Self::default() }
    }
}

impl Presence {
    pub fn usual(topic: &str) -> Self {
        Self { topic: topic.into(), ..Self::default() }
    }
}

/// A broker hangs up on a client that names a topic with a control character or one of Unicode's non-characters.
pub(in crate::mqtt) fn check_topic(topic: &str) -> Result<()> {
    let is_refused = |c: char| {
        c.is_control() || matches!(u32::from(c), 0xfdd0..=0xfdef) || u32::from(c) & 0xfffe == 0xfffe
    };
    ensure!(
        (1..=MAX_TOPIC_BYTES).contains(&topic.len())
            && rumqttc::valid_topic(topic)
            && !topic.contains(is_refused),
        "name one topic, of up to {MAX_TOPIC_BYTES} bytes and with no + or #"
    );
    ensure!(topic.split('/').count() <= 100, "name a topic of up to 100 levels");
    Ok(())
}

/// Whether `topic` is `base` or lies below it.
pub(super) fn is_under(base: &str, topic: &str) -> bool {
    topic.strip_prefix(base).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
