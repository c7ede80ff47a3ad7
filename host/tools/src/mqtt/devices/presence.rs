//! Whether a device can be reached, by what its availability topics last said.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::message::{Arrival, Message};
use super::wiring::{Mode, Presence, Wiring};
use crate::payload::as_text;

/// Time for the broker to restart, and for devices to connect again.
pub(super) const RESTART_GRACE: Duration = Duration::from_secs(30);
/// Zigbee2MQTT takes longer, on a small machine or with an upgrade.
const BRIDGE_GRACE: Duration = Duration::from_secs(180);
/// A broker that is shutting down sends its clients' last wills a moment before it hangs up on us.
const WILL_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Online,
    /// It counts from this time on.
    Offline(Instant),
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    Up,
    /// It is down at this time, unless it is back by then.
    Doubtful(Instant),
    Down(&'static str),
}

/// The last word on each of a device's availability topics, by its place among them. The newest is last.
#[derive(Default)]
pub(super) struct Marks(Vec<(usize, Mark)>);

impl Marks {
    /// Returns whether the message says online, if it says either.
    pub fn hear(&mut self, wiring: &Wiring, message: &Message, is_reconnected: bool) -> Option<bool> {
        let (place, presence) = wiring.presence.iter().enumerate().find(|it| it.1.topic == message.topic)?;
        let is_online = says_online(presence, message)?;
        let grace = match message.arrival {
            _ if presence.is_bridge => BRIDGE_GRACE,
            // Zigbee2MQTT has tried long enough.
            _ if wiring.is_zigbee => Duration::ZERO,
            Arrival::Live => WILL_GRACE,
            _ if is_reconnected => RESTART_GRACE,
            _ => Duration::ZERO,
        };
        let old = self.0.iter().position(|it| it.0 == place).map(|index| self.0.remove(index).1);
        let mark = match (is_online, old) {
            (true, _) => Mark::Online,
            (false, Some(Mark::Offline(since))) => Mark::Offline(since),
            (false, _) => Mark::Offline(Instant::now() + grace),
        };
        self.0.push((place, mark));
        Some(is_online)
    }

    /// The device itself has just spoken.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The broker is back, and a device whose last will came as it went has its grace from now.
    pub fn extend(&mut self, lost: Instant) {
        for (_, mark) in &mut self.0 {
            if let Mark::Offline(from) = mark
                && *from > lost
            {
                *from = (*from).max(Instant::now() + RESTART_GRACE);
            }
        }
    }

    pub fn verdict(&self, wiring: &Wiring) -> Verdict {
        let counted = match wiring.presence_mode {
            Mode::Any if self.0.iter().any(|it| it.1 == Mark::Online) => &[],
            Mode::Any | Mode::All => self.0.as_slice(),
            Mode::Latest => self.0.last().map(std::slice::from_ref).unwrap_or_default(),
        };
        let offline = counted.iter().filter_map(|(place, mark)| match mark {
            Mark::Offline(from) => Some((*from, wiring.presence.get(*place)?.is_bridge)),
            Mark::Online => None,
        });
        match offline.min() {
            None => Verdict::Up,
            Some((from, _)) if from > Instant::now() => Verdict::Doubtful(from),
            Some((_, true)) => Verdict::Down("Zigbee2MQTT is offline; check that it runs"),
            Some((_, false)) => Verdict::Down("it is offline; check its power and its connection"),
        }
    }
}

fn says_online(presence: &Presence, message: &Message) -> Option<bool> {
    let Some((online, offline)) = &presence.words else {
        let payload = message.value().ok()?;
        let word = payload.get("state").or(payload.get("status")).unwrap_or(payload);
        return usual_word(word);
    };
    let said = message.rendered(presence.template.as_deref()).ok()??;
    [(online, true), (offline, false)].into_iter().find(|it| *it.0 == said).map(|it| it.1)
}

fn usual_word(word: &Value) -> Option<bool> {
    match as_text(word).to_lowercase().as_str() {
        "online" | "true" | "1" | "connected" | "on" => Some(true),
        "offline" | "false" | "0" | "disconnected" | "off" => Some(false),
        _ => None,
    }
}
