//! One device, and what a message makes of its state.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::time::Instant;

use super::message::{Arrival, Message};
use super::presence::Marks;
use super::wiring::{Read, Wiring};
use crate::devices::{Device, Devices, Origin, Reported};

/// After Zigbee2MQTT says that it is online, it repeats each device's last state as if that were new.
const REPLAYS_WITHIN: Duration = Duration::from_secs(60);
/// How Home Assistant's devices say that they have no reading.
const NO_VALUE: [&str; 4] = ["none", "nan", "unknown", "unavailable"];

pub(super) struct Tracked {
    pub name: String,
    pub wiring: Wiring,
    pub marks: Marks,
    /// Its last message could not be read, which no word of its being online mends.
    pub is_unreadable: bool,
    /// The table has been told that it is available, and anything else that it says now is for another reason.
    pub is_up: bool,
    /// Why its template can't be followed.
    pub fault: Option<String>,
    /// The topics that it has spoken on during this connection. What is retained there is no newer.
    pub spoken: Vec<String>,
    /// Until when its next message may be Zigbee2MQTT's replay, if it comes the same way as the word of its start.
    replay: Option<(Instant, Arrival)>,
}

impl Tracked {
    pub fn new(name: String, wiring: Wiring) -> Self {
        let (marks, spoken) = Default::default();
        Self { name, wiring, marks, is_unreadable: false, is_up: false, fault: None, spoken, replay: None }
    }

    pub fn expect_replay(&mut self, arrival: Arrival) {
        self.replay = Some((Instant::now() + REPLAYS_WITHIN, arrival));
    }

    /// Tells the table, and returns what triggers are to see. A kept message is no older than `away_since`.
    pub fn hear(&mut self, devices: &Devices, message: &Message, away_since: Timestamp) -> Option<Reported> {
        let is_retained = message.arrival == Arrival::Retained;
        let has_spoken = self.spoken.iter().any(|it| it == message.topic);
        if is_retained && has_spoken {
            return None;
        }
        let state = match self.read(devices, message) {
            Ok(state) => state?,
            Err(why) => {
                (self.is_unreadable, self.is_up) = (true, false);
                devices.set_unavailable(&self.name, &why);
                return None;
            }
        };
        self.is_unreadable = false;
        self.spoken.extend((!is_retained && !has_spoken).then(|| message.topic.into()));
        let (now, lasting) = self.split(state);
        let last_seen = message.last_seen();
        let replay = self.replay.take_if(|_| !is_retained);
        let follows_start =
            replay.is_some_and(|(until, how)| how == message.arrival && Instant::now() < until);
        // A replay has no press in it, and one with `last_seen` tells its own age.
        let may_be_replay = follows_start && now.is_none() && last_seen.is_none();
        if message.arrival == Arrival::Live && last_seen.is_none() && !may_be_replay {
            self.marks.clear();
            return Some(self.report(devices, now, lasting, Timestamp::now()));
        }
        let known = self.known(devices)?;
        if is_retained {
            match last_seen {
                Some(at) if known.at.is_some_and(|it| it > at) => return None,
                Some(at) if known.at == Some(at) && !known.overtaken => {}
                Some(at) => drop(devices.report(&self.name, lasting.clone(), at)),
                None => devices.report_retained(&self.name, lasting.clone()),
            }
            let is_current = self.known(devices)?.state.as_ref() == Some(&lasting);
            return is_current.then_some(Reported { name: known.described.name, state: lasting });
        }
        let is_known = !known.overtaken && known.state.as_ref().is_some_and(|it| is_same(it, &lasting));
        if may_be_replay && is_known {
            return None;
        } else if may_be_replay {
            // It may be an alarm, so triggers get it. It may also be a dead sensor's last word, so it renews no age.
            match known.at.filter(|_| known.retained_at.is_none()) {
                Some(at) => drop(devices.report(&self.name, lasting.clone(), at)),
                None => devices.report_retained(&self.name, lasting.clone()),
            }
            return Some(Reported { name: known.described.name, state: lasting });
        }
        // A kept one counts even so: the broker sends again what a killed daemon has saved, but not acknowledged.
        let is_old = last_seen.zip(known.at).is_some_and(|(seen, known)| seen <= known);
        if is_old && is_known && now.is_none() && (message.arrival == Arrival::Live || follows_start) {
            return None;
        }
        let at =
            last_seen.unwrap_or(if message.arrival == Arrival::Kept { away_since } else { Timestamp::now() });
        if message.arrival == Arrival::Live {
            self.marks.clear();
        }
        let is_sound = |it: &Timestamp| *it <= Timestamp::now();
        Some(self.report(devices, now, lasting, known.at.filter(is_sound).map_or(at, |it| it.max(at))))
    }

    /// The history gets the moment too.
    fn report(&mut self, devices: &Devices, now: Option<Value>, lasting: Value, at: Timestamp) -> Reported {
        self.is_up = true;
        let moment = now.map(|it| devices.report(&self.name, it, at));
        let lasting = devices.report(&self.name, lasting, at);
        moment.unwrap_or(lasting)
    }

    pub fn known(&self, devices: &Devices) -> Option<Device> {
        let find = |name: &str| devices.find(name).filter(|it| it.described.origin == Origin::Mqtt);
        find(&self.name).or_else(|| find(&format!("{} ({})", self.name, Origin::Mqtt)))
    }

    /// `None` if the message says nothing of this device.
    fn read(&mut self, devices: &Devices, message: &Message) -> Result<Option<Value>, String> {
        let payload = message.value().map_err(|why| format!("its last message can't be read, as {why}"))?;
        // An empty message only clears what is retained.
        if payload.is_null() {
            return Ok(None);
        }
        let mut fields = Map::new();
        for read in self.wiring.reads.iter().filter(|it| it.topic == message.topic) {
            let Some(field) = &read.field else { return Ok(Some(payload.clone())) };
            match message.rendered(read.template.as_deref()) {
                Ok(said) => {
                    fields.extend(said.and_then(|it| meaning(read, it)).map(|it| (field.clone(), it)))
                }
                Err(why) => {
                    self.fault = Some(format!(
                        "its template can't be followed ({why}), so its state is the raw payload"
                    ));
                    return Ok(Some(payload.clone()));
                }
            }
        }
        if fields.is_empty() {
            return Ok(None);
        }
        if self.wiring.reads.len() > 1 {
            let known = self.known(devices).and_then(|it| it.state);
            let mut all = known.and_then(|it| it.as_object().cloned()).unwrap_or_default();
            all.extend(fields);
            return Ok(Some(all.into()));
        }
        if self.wiring.momentary.is_none() && fields.values().all(Value::is_null) {
            return Err("it says that it has no reading".into());
        }
        Ok(Some(fields.into()))
    }

    /// The state at this moment, if that differs from what lasts; and what lasts.
    fn split(&self, mut state: Value) -> (Option<Value>, Value) {
        // A firmware's address and release notes would make every reading count as outside content.
        if self.wiring.is_zigbee
            && let Some(Value::Object(update)) = state.get_mut("update")
        {
            update.retain(|key, _| !matches!(key.as_str(), "latest_source" | "latest_release_notes"));
        }
        let action =
            (self.wiring.is_zigbee && state.get("action").is_some()).then_some(("action", &Value::Null));
        let momentary = self.wiring.momentary.as_ref().map(|(field, rest)| (field.as_str(), rest)).or(action);
        let now = state.clone();
        let (Some((field, rest)), Some(fields)) = (momentary, state.as_object_mut()) else {
            return (None, state);
        };
        fields.retain(|key, _| !key.starts_with("action_"));
        // It is always there, so that a condition on it can read a report of the battery too.
        let said = fields.insert(field.into(), rest.clone());
        (said.is_some_and(|it| it != *rest && it != "" && !it.is_null()).then_some(now), state)
    }
}

fn meaning(read: &Read, said: String) -> Option<Value> {
    if let Some((_, meant)) = read.words.iter().find(|it| it.0 == said) {
        return Some(meant.as_str().into());
    }
    if NO_VALUE.contains(&said.to_lowercase().as_str()) && (read.words.is_empty() || said == "None") {
        return Some(Value::Null);
    }
    read.words.is_empty().then(|| match serde_json::from_str::<Value>(&said) {
        Ok(parsed) => parsed.get("event_type").cloned().unwrap_or(parsed),
        Err(_) => said.into(),
    })
}

/// But for what tells of the radio.
fn is_same(old: &Value, new: &Value) -> bool {
    let bare = |state: &Value| {
        let mut state = state.clone();
        if let Some(fields) = state.as_object_mut() {
            fields
                .retain(|key, _| !matches!(key.as_str(), "linkquality" | "last_seen" | "elapsed" | "update"));
        }
        state
    };
    bare(old) == bare(new)
}
