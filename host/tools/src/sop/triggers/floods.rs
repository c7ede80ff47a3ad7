//! Bounding the writes that one source can cause for one procedure. Past its allowance only its newest reading is
//! kept, since that says how things stand, and it is taken up once there is room. A topic has one for each room or
//! device that its payloads name, and those take turns.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::event::Reading;

/// How many at once, and the time that each one more needs.
const OF_A_DEVICE: (u32, Duration) = (100, Duration::from_secs(1));
/// A topic may carry a whole house's events, and a broker hands over all that it kept while we were away.
const OF_A_TOPIC: (u32, Duration) = (2000, Duration::from_millis(100));
/// Of one topic. The reading of one more room takes the place of the last.
const MAX_WITHHELD: usize = 100;
/// With more sources than this, those that have their whole allowance again are forgotten.
const TIDY_FROM: usize = 1024;

/// A procedure, and the topic, pin or device.
pub(crate) type Sender = (String, String);

#[derive(Default)]
pub(crate) struct Floods {
    /// When each would have its whole allowance again.
    even_at: BTreeMap<Sender, Instant>,
    /// Each with its source. No queue is empty.
    withheld: BTreeMap<Sender, VecDeque<(String, Reading)>>,
    tidied_to: usize,
}

impl Floods {
    /// Returns whether one was waiting, which `newer` has then replaced.
    pub fn supersede(&mut self, sender: &Sender, newer: &Reading) -> bool {
        let Some(waiting) = self.withheld.get_mut(sender) else { return false };
        let source = newer.cause().source;
        let place = waiting.iter().position(|it| it.0 == source).unwrap_or(MAX_WITHHELD - 1);
        waiting.get_mut(place).map(|older| *older = (source, newer.clone())).is_some()
    }

    /// Returns whether the reading may be written now. If not, it is kept.
    pub fn admit(&mut self, sender: &Sender, reading: &Reading, now: Instant) -> bool {
        let has_room = !self.withheld.contains_key(sender) && self.spend(sender, reading, now);
        if !has_room {
            self.withheld
                .entry(sender.clone())
                .or_default()
                .push_back((reading.cause().source, reading.clone()));
        }
        has_room
    }

    /// Takes one write from the sender's allowance, if any is left.
    pub fn spend(&mut self, sender: &Sender, reading: &Reading, now: Instant) -> bool {
        if self.even_at.len() > TIDY_FROM.max(2 * self.tidied_to) {
            self.even_at.retain(|_, even_at| *even_at > now);
            self.tidied_to = self.even_at.len();
        }
        let (_, each) = allowance(reading);
        if self.wait(sender, reading, now).is_zero() {
            let even_at = self.even_at.entry(sender.clone()).or_insert(now);
            *even_at = now.max(*even_at) + each;
            return true;
        }
        false
    }

    /// Those that there is room for now.
    pub fn release(&mut self, now: Instant) -> Vec<(Sender, Reading)> {
        let mut released = Vec::new();
        for (sender, mut waiting) in std::mem::take(&mut self.withheld) {
            while waiting.front().is_some_and(|(_, reading)| self.spend(&sender, reading, now)) {
                released.extend(waiting.pop_front().map(|(_, reading)| (sender.clone(), reading)));
            }
            self.withheld.extend((!waiting.is_empty()).then_some((sender, waiting)));
        }
        released
    }

    pub fn release_all(&mut self) -> Vec<(Sender, Reading)> {
        let all = std::mem::take(&mut self.withheld).into_iter();
        all.flat_map(|(sender, waiting)| waiting.into_iter().map(move |it| (sender.clone(), it.1))).collect()
    }

    /// How long until [`Self::release`] has one.
    pub fn next_release(&self, now: Instant) -> Option<Duration> {
        self.withheld.iter().filter_map(|(sender, it)| Some(self.wait(sender, &it.front()?.1, now))).min()
    }

    fn wait(&self, sender: &Sender, reading: &Reading, now: Instant) -> Duration {
        let (burst, each) = allowance(reading);
        let behind = self.even_at.get(sender).map(|it| it.saturating_duration_since(now));
        behind.unwrap_or_default().saturating_sub(each * (burst - 1))
    }
}

fn allowance(reading: &Reading) -> (u32, Duration) {
    if reading.is_of_device() { OF_A_DEVICE } else { OF_A_TOPIC }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sop::definition::Source;

    /// How many are written at once.
    fn send(floods: &mut Floods, readings: impl Iterator<Item = Reading>, now: Instant) -> usize {
        let sender = Sender::default();
        readings.filter(|it| !floods.supersede(&sender, it) && floods.admit(&sender, it, now)).count()
    }

    #[test]
    fn a_flood_is_cut_to_its_allowance_and_ends_with_its_newest_reading() {
        let (mut floods, now) = (Floods::default(), Instant::now());
        assert_eq!(
            send(&mut floods, (0..5000).map(|n| Reading::of_device("plug", None, n.into())), now),
            100
        );
        assert!(floods.release(now).is_empty());
        let later = now + floods.next_release(now).unwrap();
        assert_eq!(floods.release(later)[0].1.payload, 4999);
        assert_eq!((later - now, floods.next_release(later)), (Duration::from_secs(1), None));
    }

    #[test]
    fn one_rooms_flood_hides_no_other_room_on_its_topic() {
        let (mut floods, now) = (Floods::default(), Instant::now());
        let of_room = |room: u32| Reading {
            from: Source::Mqtt { topic: "leaks".into() },
            ..Reading::of_device("", None, json!({"room": room}))
        };
        assert_eq!(send(&mut floods, [0; 3000].into_iter().chain([1, 0, 0]).map(of_room), now), 2000);
        let later = now + OF_A_TOPIC.1;
        assert_eq!(floods.release(later)[0].1.payload["room"], 0);
        assert_eq!(send(&mut floods, (0..500).filter(|it| *it != 1).map(of_room), later), 0);
        let rest = floods.release_all();
        assert_eq!((rest.len(), &rest[0].1.payload["room"]), (MAX_WITHHELD, &json!(1)));
    }
}
