//! Keeps the table of devices true to what the broker says, and to whether we can hear it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::found::{Announced, News};
use super::message::{Arrival, Message};
use super::presence::{RESTART_GRACE, Verdict};
use super::roster::{Detail, Roster};
use super::tracked::Tracked;
use super::{Sources, Wanted, announcement};
use crate::devices::{Devices, Origin, Reported};

/// Announcements come in bursts.
const GATHER: Duration = Duration::from_millis(200);
/// After subscribing, for the broker to repeat what it has retained.
const SETTLE: Duration = Duration::from_secs(3);
const SKIPS_LISTS: &str = "a retained message is too big to read, so Zigbee2MQTT's lists are skipped and no new \
    device is found; clear it, and restart Rockpool";

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Lost(Instant),
    /// Until this time, once we have subscribed.
    Settling(Option<Instant>),
    Settled,
}

pub(super) struct Tracker {
    devices: Devices,
    sources: Sources,
    announced: Announced,
    tracked: Vec<Tracked>,
    /// The places in `tracked` of those that listen to each topic.
    by_topic: BTreeMap<String, BTreeSet<usize>>,
    pub wanted: watch::Sender<Wanted>,
    faults: Vec<String>,
    /// Of Zigbee2MQTT's topics, only those of the known devices are listened to.
    skips_lists: bool,
    link: Link,
    connections: u32,
    /// The latest time at which we know that the broker was not yet keeping messages for us.
    pub away_since: Timestamp,
    list_at: Option<Instant>,
    /// The soonest time at which a doubtful device is down.
    judge_at: Option<Instant>,
}

impl Tracker {
    pub fn new(devices: Devices) -> Self {
        Self {
            devices,
            sources: Sources::default(),
            announced: Announced::default(),
            tracked: Vec::new(),
            by_topic: BTreeMap::new(),
            wanted: watch::Sender::default(),
            faults: Vec::new(),
            skips_lists: false,
            link: Link::Lost(Instant::now()),
            connections: 0,
            away_since: Timestamp::UNIX_EPOCH,
            list_at: None,
            judge_at: None,
        }
    }

    pub fn configure(&mut self, sources: Sources) {
        if sources != self.sources {
            (self.sources, self.skips_lists) = (sources, false);
            self.announced.keep_to(&self.sources);
            self.list();
            self.judge_at = Some(Instant::now());
        }
    }

    /// Goes on from what the last daemon knew. That was connected at some time after `subscribed`.
    pub fn resume(&mut self, subscribed: Option<Timestamp>) {
        let remembered = self.devices.remembered(Origin::Mqtt);
        let found = remembered.iter().filter_map(|it| Detail::of(it)?.found());
        let mut seen = BTreeSet::new();
        // Two names in the config may share one device.
        for found in found.filter(|it| seen.insert(it.name.clone())) {
            self.announced.remember(found);
        }
        self.announced.keep_to(&self.sources);
        self.list();
        let heard = self.tracked.iter().filter_map(|it| it.known(&self.devices)?.at);
        let past = heard.chain(subscribed).filter(|it| *it <= Timestamp::now());
        self.away_since = past.max().unwrap_or(Timestamp::UNIX_EPOCH);
        self.link = Link::Lost(Instant::now());
        self.judge_at = Some(Instant::now());
    }

    fn list(&mut self) {
        let roster = Roster::new(&self.sources, &self.announced);
        let mut old: BTreeMap<_, _> = self.tracked.drain(..).map(|it| (it.name.clone(), it)).collect();
        let (mut described, mut wanted) = (Vec::new(), Wanted::default());
        self.by_topic.clear();
        for (device, wiring) in roster.devices {
            // What was merely announced is not listened to until a group has it.
            if !device.see.is_empty() || !device.discovered || wiring.is_zigbee {
                for topic in wiring.heard_topics() {
                    self.by_topic.entry(topic.into()).or_default().insert(self.tracked.len());
                    wanted.topics.insert((topic.into(), device.name.clone()));
                }
                let same = old.remove(&device.name).filter(|it| it.wiring.presence == wiring.presence);
                let mut it = same.unwrap_or_else(|| Tracked::new(device.name.clone(), wiring.clone()));
                it.fault.take_if(|_| it.wiring.reads != wiring.reads);
                it.wiring = wiring;
                self.tracked.push(it);
            }
            described.push(device);
        }
        if let Some(zigbee) = self.sources.zigbee.as_ref().filter(|_| !self.skips_lists) {
            // A device that joins, or is renamed, speaks before we could subscribe to it.
            wanted.topics.insert((format!("{}/#", zigbee.base_topic), String::new()));
        }
        wanted.announcements =
            self.sources.discovery.iter().flat_map(|it| announcement::filters(&it.prefix)).collect();
        self.devices.declare(Origin::Mqtt, described);
        self.wanted.send_if_modified(|old| std::mem::replace(old, wanted) != *old);
        (self.faults, self.list_at) = (roster.faults, None);
    }

    /// For when a retained message is too big to read, as Zigbee2MQTT's list of devices may be.
    pub fn skip_lists(&mut self) {
        self.skips_lists = self.sources.zigbee.is_some();
        self.list();
        self.judge_at = Some(Instant::now());
    }

    pub fn connected(&mut self, has_session: bool) {
        for it in &mut self.tracked {
            it.spoken.clear();
            if let Link::Lost(since) = self.link {
                it.marks.extend(since);
            }
        }
        // A broker that has forgotten us may have forgotten the announcements too.
        self.announced.doubt(has_session);
        (self.link, self.connections) = (Link::Settling(None), self.connections + 1);
        self.judge_at = Some(Instant::now());
    }

    pub fn subscribed(&mut self) {
        if self.link == Link::Settling(None) {
            self.link = Link::Settling(Some(Instant::now() + SETTLE));
        }
    }

    pub fn lost(&mut self) {
        if !matches!(self.link, Link::Lost(_)) {
            self.link = Link::Lost(Instant::now());
            self.judge_at = Some(Instant::now());
        }
    }

    /// What triggers are to see of it, or `None` if it is no device's state.
    pub fn hear(&mut self, message: &Message) -> Option<Vec<Reported>> {
        match self.announced.hear(&self.sources, message.topic, message.bytes) {
            News::Zigbee => {
                self.list();
                self.judge_at = Some(Instant::now());
            }
            News::Entities => drop(self.list_at.get_or_insert(Instant::now() + GATHER)),
            News::Nothing => {}
        }
        let mut reported: Option<Vec<_>> = None;
        for place in self.by_topic.get(message.topic).cloned().unwrap_or_default() {
            let Some(it) = self.tracked.get_mut(place) else { continue };
            if it.wiring.state_topics().any(|topic| topic == message.topic) {
                let had_fault = it.fault.is_some();
                reported.get_or_insert_default().extend(it.hear(&self.devices, message, self.away_since));
                // So that it is named.
                if it.fault.is_some() != had_fault {
                    self.judge_at = Some(Instant::now());
                }
            }
            let is_online = it.marks.hear(&it.wiring, message, self.connections > 1) == Some(true);
            let is_back = is_online && message.arrival != Arrival::Retained;
            if is_back && it.wiring.presence.iter().any(|it| it.is_bridge && it.topic == message.topic) {
                it.expect_replay(message.arrival);
            }
            self.judge(place, is_back && message.arrival == Arrival::Live);
        }
        reported
    }

    /// While the broker is still repeating itself, only a device that `is_back` counts as available again.
    fn judge(&mut self, place: usize, is_back: bool) {
        let Some(it) = self.tracked.get_mut(place) else { return };
        let verdict = match self.link {
            Link::Lost(since) if since.elapsed() < RESTART_GRACE => Verdict::Doubtful(since + RESTART_GRACE),
            Link::Lost(_) => Verdict::Down("the broker can't be reached; see `rockpool status`"),
            _ => it.marks.verdict(&it.wiring),
        };
        match verdict {
            Verdict::Down(why) => {
                it.is_up = false;
                self.devices.set_unavailable(&it.name, why);
            }
            Verdict::Doubtful(at) => self.judge_at = Some(self.judge_at.map_or(at, |it| it.min(at))),
            Verdict::Up if !it.is_up && !it.is_unreadable && (is_back || self.link == Link::Settled) => {
                it.is_up = true;
                self.devices.set_available(&it.name, true);
            }
            Verdict::Up => {}
        }
    }

    /// Why the device can't hear a command, if it has been said to be offline.
    pub fn why_down(&self, name: &str) -> Option<&'static str> {
        let it = self.tracked.iter().find(|it| it.name == name)?;
        if let Verdict::Down(why) = it.marks.verdict(&it.wiring) { Some(why) } else { None }
    }

    /// When [`Self::tick`] has something to do.
    pub fn due(&self) -> Option<Instant> {
        let settled_at = if let Link::Settling(at) = self.link { at } else { None };
        [self.list_at, self.judge_at, settled_at].into_iter().flatten().min()
    }

    pub fn tick(&mut self) {
        let now = Instant::now();
        let settles = matches!(self.link, Link::Settling(Some(at)) if at <= now);
        if settles {
            self.link = Link::Settled;
        }
        if self.list_at.is_some_and(|at| at <= now) {
            self.list();
        }
        self.judge_at = None;
        (0..self.tracked.len()).for_each(|place| self.judge(place, false));
        let is_alive =
            |name: &str| self.devices.find(name).is_some_and(|it| it.fresh(Timestamp::now()).is_ok());
        if settles && self.announced.sweep(is_alive) {
            self.list();
        }
    }

    /// For `status`.
    pub fn problem(&self) -> Option<String> {
        let templates =
            self.tracked.iter().filter_map(|it| Some(format!("{:?}: {}", it.name, it.fault.as_ref()?)));
        let mut all = Vec::from_iter(self.skips_lists.then(|| SKIPS_LISTS.to_owned()));
        all.extend(self.faults.iter().cloned().chain(templates).chain(self.announced.faults()));
        all.dedup();
        let more = all.len().saturating_sub(5);
        all.truncate(5);
        all.extend((more > 0).then(|| format!("and {more} more")));
        (!all.is_empty()).then(|| all.join("; "))
    }
}
