//! Devices on the broker: those that config.toml lists, Zigbee2MQTT's, and those that announce themselves as they
//! would to Home Assistant.
//!
//! `found` gathers the announcements, `roster` makes one list of them and the config, and `tracker` reports each
//! message to the table of devices. `commands` goes the other way.

mod announcement;
mod commands;
mod config;
mod entity;
mod found;
mod guard;
mod message;
mod presence;
mod roster;
mod template;
#[cfg(test)]
mod tests;
mod tracked;
mod tracker;
mod wiring;
mod zigbee;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rockpool_ipc::lock;
use rockpool_supervisor::jobs::Jobs;
use serde_json::Value;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, sleep_until};

pub(super) use self::commands::{Command, Outgoing};
pub(super) use self::config::{DiscoveryConfig, TopicConfig, ZigbeeConfig};
pub(super) use self::message::{Arrival, Message};
use self::roster::Detail;
use self::tracker::Tracker;
use self::wiring::Found;
pub(super) use self::wiring::check_topic;
use crate::devices::{Described, Devices, Reported};

/// In `status`.
const SOURCE: &str = "mqtt devices";

/// The parts of `[mqtt]` that bear on devices.
#[derive(Default, PartialEq)]
pub(super) struct Sources {
    pub configured: BTreeMap<String, TopicConfig>,
    pub zigbee: Option<ZigbeeConfig>,
    pub discovery: Option<DiscoveryConfig>,
    pub publish: BTreeMap<String, Vec<String>>,
}

impl Sources {
    fn base_topic(&self) -> &str {
        self.zigbee.as_ref().map_or(config::BASE_TOPIC, |it| &it.base_topic)
    }

    fn subject<'a>(&self, topic: &'a str) -> Option<(&'a str, &'a str)> {
        announcement::subject(&self.discovery.as_ref()?.prefix, topic)
    }

    /// The config's entry for the same device, which takes its place.
    fn configured_as(&self, found: &Found) -> Option<&TopicConfig> {
        self.configured.values().find(|it| found.wiring.state_topics().any(|topic| topic == it.topic))
    }
}

/// What the devices need of the broker.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Wanted {
    /// Each with the name of a device that listens to it, as a new one needs what is retained there.
    pub topics: BTreeSet<(String, String)>,
    /// The filters for Home Assistant's discovery.
    pub announcements: Vec<String>,
}

/// What the connection, the config and `device_set` share.
#[derive(Clone)]
pub(super) struct MqttDevices {
    tracker: Arc<Mutex<Tracker>>,
    rescheduled: Arc<Notify>,
    /// This connection has caught up, and has its subscriptions.
    is_hearing: watch::Sender<bool>,
    /// Each state as it comes, by topic, while someone waits for a device to obey.
    states: broadcast::Sender<Arc<(String, Value)>>,
}

impl MqttDevices {
    pub fn new(devices: Devices) -> Self {
        let tracker = Arc::new(Mutex::new(Tracker::new(devices)));
        let (rescheduled, is_hearing) = Default::default();
        Self { tracker, rescheduled, is_hearing, states: broadcast::Sender::new(256) }
    }

    fn with<T>(&self, change: impl FnOnce(&mut Tracker) -> T) -> T {
        let mut tracker = lock(&self.tracker);
        let (due, outcome) = (tracker.due(), change(&mut tracker));
        if tracker.due() != due {
            self.rescheduled.notify_one();
        }
        outcome
    }

    pub fn configure(&self, sources: Sources) {
        self.with(|it| it.configure(sources));
    }

    pub fn resume(&self, subscribed: Option<Timestamp>) {
        self.with(|it| it.resume(subscribed));
    }

    pub fn wanted(&self) -> watch::Receiver<Wanted> {
        self.with(|it| it.wanted.subscribe())
    }

    pub fn connected(&self, has_session: bool) {
        self.with(|it| it.connected(has_session));
    }

    pub fn subscribed(&self) {
        self.with(Tracker::subscribed);
        self.is_hearing.send_replace(true);
    }

    pub async fn hearing(&self) {
        self.is_hearing.subscribe().wait_for(|it| *it).await.ok();
    }

    /// The broker has just answered, and keeps nothing more for us.
    pub fn in_touch(&self) {
        self.with(|it| it.away_since = Timestamp::now());
    }

    pub fn skip_lists(&self) {
        self.with(Tracker::skip_lists);
    }

    pub fn lost(&self) {
        self.with(Tracker::lost);
        self.is_hearing.send_replace(false);
    }

    /// The states that triggers are to see, or `None` if the topic is no device's.
    pub fn hear(&self, message: &Message) -> Option<Vec<Reported>> {
        let reported = self.with(|it| it.hear(message))?;
        if message.arrival != Arrival::Retained
            && self.states.receiver_count() > 0
            && let Ok(state) = message.value()
        {
            self.states.send(Arc::new((message.topic.into(), state.clone()))).ok();
        }
        Some(reported)
    }

    pub fn states(&self) -> broadcast::Receiver<Arc<(String, Value)>> {
        self.states.subscribe()
    }

    pub fn why_down(&self, name: &str) -> Option<&'static str> {
        self.with(|it| it.why_down(name))
    }

    /// Does what falls due, and shows what is wrong.
    pub async fn keep_time(self, jobs: Jobs) {
        let mut shown = None;
        loop {
            let due = self.with(|it| it.due());
            tokio::select! {
                () = self.rescheduled.notified() => continue,
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.with(Tracker::tick),
            }
            let problem = Some(self.with(|it| it.problem()));
            if problem != shown {
                jobs.health(SOURCE, problem.clone().flatten());
                shown = problem;
            }
        }
    }
}

/// It needs no daemon, and touches nothing.
pub(super) fn command(device: &Described, state: &Value) -> Result<Command> {
    let wiring = Detail::of(device).and_then(Detail::wiring).context("it is not known how to reach it");
    let command = wiring.and_then(|it| it.commands.make(state));
    command.with_context(|| format!("{} can't be set to that", device.name))
}
