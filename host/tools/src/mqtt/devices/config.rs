//! `[mqtt.devices]`, `[mqtt.zigbee2mqtt]` and `[mqtt.discovery]`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::commands::Commands;
use super::wiring::check_topic;
use crate::grants::Grants;
use crate::schedule::Length;

pub(super) const BASE_TOPIC: &str = "zigbee2mqtt";

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(in crate::mqtt) struct TopicConfig {
    /// Where it publishes its state.
    pub topic: String,
    /// The groups that may read it.
    #[serde(default)]
    pub groups: Vec<String>,
    /// The groups that may set it.
    #[serde(default)]
    pub switch: Vec<String>,
    /// Where it takes commands. Unset, that is `topic` and `/set`.
    pub command_topic: Option<String>,
    /// What is sent for "on". Unset, it is `ON`.
    pub payload_on: Option<String>,
    /// What is sent for "off". Unset, it is `OFF`.
    pub payload_off: Option<String>,
    /// Where it says `online` or `offline`.
    pub availability_topic: Option<String>,
    /// How long it may be silent before it counts as failed, such as "2h", or "never". Unset, it is 25 hours.
    #[schemars(with = "Option<String>")]
    pub max_age: Option<Silence>,
    /// What it is set to when a sensor that steers it fails. Unset, it is "off".
    pub safe: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(in crate::mqtt) struct Silence(pub Option<Duration>);

impl TryFrom<String> for Silence {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        if text.eq_ignore_ascii_case("never") {
            return Ok(Self(None));
        }
        Ok(Self(Some(text.parse::<Length>()?.positive("max_age")?.0.unsigned_abs())))
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(in crate::mqtt) struct ZigbeeConfig {
    /// As in Zigbee2MQTT's own settings.
    pub base_topic: String,
    /// For each group, the names of the devices that it may read. `*` stands for any text.
    pub see: Grants,
    /// The same for those that it may set.
    pub switch: Grants,
}

impl Default for ZigbeeConfig {
    fn default() -> Self {
        Self { base_topic: BASE_TOPIC.into(), see: Grants::default(), switch: Grants::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(in crate::mqtt) struct DiscoveryConfig {
    /// Where devices announce themselves to Home Assistant.
    pub prefix: String,
    /// For each group, the names of the devices that it may read. `*` stands for any text.
    pub see: Grants,
    /// The same for those that it may set.
    pub switch: Grants,
    /// The filters that an announced device's topics must match. It must have one.
    pub topics: Vec<String>,
}

impl Default for DiscoveryConfig {
    fn default() -> Self {
        let (see, switch, topics) = Default::default();
        Self { prefix: "homeassistant".into(), see, switch, topics }
    }
}

impl TopicConfig {
    pub fn check(&self, name: &str, groups: &[&str]) -> Result<()> {
        let key = format!("mqtt.devices.{name}");
        ensure!(
            !name.trim().is_empty()
                && name.len() <= 200
                && !name.contains(|it: char| it == '*' || it.is_control()),
            "mqtt.devices.{name:?}: name it in one line of up to 200 bytes, with no *"
        );
        check_topic(&self.topic).with_context(|| format!("{key}.topic"))?;
        for (part, topic) in
            [("command_topic", &self.command_topic), ("availability_topic", &self.availability_topic)]
        {
            topic.as_deref().map_or(Ok(()), check_topic).with_context(|| format!("{key}.{part}"))?;
        }
        for (part, given) in [("groups", &self.groups), ("switch", &self.switch)] {
            if let Some(group) = given.iter().find(|it| !groups.contains(&it.as_str())) {
                anyhow::bail!("{key}.{part}: there is no group {group}; use one of: {}", groups.join(", "));
            }
        }
        ensure!(
            !self.switch.is_empty() || !self.says_how_to_set() && self.safe.is_none(),
            "{key}.switch is missing; list the groups that may set it"
        );
        let is_brokers = self.command_topic.as_ref().unwrap_or(&self.topic).starts_with('$');
        ensure!(
            self.switch.is_empty() || !is_brokers,
            "{key}.switch: topics that start with $ are the broker's"
        );
        Ok(())
    }

    pub(super) fn says_how_to_set(&self) -> bool {
        self.command_topic.is_some() || self.payload_on.is_some() || self.payload_off.is_some()
    }

    pub(super) fn commands(&self) -> Commands {
        Commands::Raw {
            topic: self.command_topic.clone().unwrap_or_else(|| format!("{}/set", self.topic)),
            on: self.payload_on.clone().unwrap_or("ON".into()),
            off: self.payload_off.clone().unwrap_or("OFF".into()),
        }
    }
}

impl ZigbeeConfig {
    pub fn check(&self, groups: &[&str]) -> Result<()> {
        check_base(&self.base_topic).context("mqtt.zigbee2mqtt.base_topic")?;
        self.see.check("mqtt.zigbee2mqtt.see", groups)?;
        self.switch.check("mqtt.zigbee2mqtt.switch", groups)
    }
}

impl DiscoveryConfig {
    pub fn check(&self, groups: &[&str]) -> Result<()> {
        check_base(&self.prefix).context("mqtt.discovery.prefix")?;
        // An announcement chooses its own name, so `see` and `switch` alone would keep it from no topic.
        ensure!(
            !self.topics.is_empty(),
            "mqtt.discovery.topics is missing; list where these devices publish and take commands, such as \
             [\"garden/#\"]"
        );
        for filter in &self.topics {
            ensure!(
                rumqttc::valid_filter(filter) && !filter.starts_with('$'),
                "mqtt.discovery.topics: {filter:?} is no filter for devices' topics; write one such as \"garage/#\""
            );
        }
        self.see.check("mqtt.discovery.see", groups)?;
        self.switch.check("mqtt.discovery.switch", groups)
    }
}

fn check_base(topic: &str) -> Result<()> {
    ensure!(
        !topic.ends_with('/') && !topic.starts_with('$'),
        "write it with no $ at its start or / at its end"
    );
    check_topic(topic)
}
