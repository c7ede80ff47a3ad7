//! Bounding the writes that one source can cause for one procedure. Past its allowance only its newest reading is
//! kept, since that says how things stand, and it is taken up once there is room.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::event::Reading;

/// How many at once, and the time that each one more needs.
const OF_A_DEVICE: (u32, Duration) = (100, Duration::from_secs(1));
/// A topic may carry a whole house's events, and a broker hands over all that it kept while we were away.
const OF_A_TOPIC: (u32, Duration) = (2000, Duration::from_millis(100));
/// With more sources than this, those that have their whole allowance again are forgotten.
const TIDY_FROM: usize = 1024;

/// A procedure, and the topic, pin or device.
pub(crate) type Sender = (String, String);

#[derive(Default)]
pub(crate) struct Floods {
    /// When each would have its whole allowance again.
    even_at: BTreeMap<Sender, Instant>,
    withheld: BTreeMap<Sender, Reading>,
    tidied_to: usize,
}

impl Floods {
    /// Returns whether one was waiting, which `newer` has then replaced.
    pub fn supersede(&mut self, sender: &Sender, newer: &Reading) -> bool {
        self.withheld.get_mut(sender).map(|older| *older = newer.clone()).is_some()
    }

    /// Returns whether the reading may be written now. If not, it is kept.
    pub fn admit(&mut self, sender: &Sender, reading: &Reading, now: Instant) -> bool {
        let has_room = self.spend(sender, reading, now);
        self.withheld.extend((!has_room).then(|| (sender.clone(), reading.clone())));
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
        let withheld = std::mem::take(&mut self.withheld).into_iter();
        withheld.filter(|(sender, reading)| self.admit(sender, reading, now)).collect()
    }

    /// How long until [`Self::release`] has one.
    pub fn next_release(&self, now: Instant) -> Option<Duration> {
        self.withheld.iter().map(|(sender, reading)| self.wait(sender, reading, now)).min()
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

#[test]
fn a_flood_is_cut_to_its_allowance_and_ends_with_its_newest_reading() {
    let (mut floods, now) = (Floods::default(), Instant::now());
    let device = |n: u32| Reading::of_device("plug", None, n.into());
    let from = crate::sop::definition::Source::Mqtt { topic: "a".into() };
    let (plug, topic) = (("p".into(), "plug".into()), ("p".into(), "a".into()));
    assert_eq!((0..5000).filter(|n| floods.admit(&plug, &device(*n), now)).count(), 100);
    assert!(floods.supersede(&plug, &device(7)) && floods.release(now).is_empty());
    let later = now + floods.next_release(now).unwrap();
    assert_eq!(floods.release(later)[0].1.payload, 7);
    assert_eq!((later - now, floods.next_release(later)), (Duration::from_secs(1), None));
    let message = Reading { from, ..device(0) };
    assert_eq!((0..5000).filter(|_| floods.admit(&topic, &message, now)).count(), 2000);
}
