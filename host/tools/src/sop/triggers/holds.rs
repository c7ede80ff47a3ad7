//! Judging a trigger when no reading has come: its `for` has run out, or something else that it reads has changed.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::store::Tx;

use super::event::Reading;
use super::latch::Latch;
use super::latches::{self, Key};
use super::links::Links;
use crate::devices::Origin;
use crate::sop::Procedures;
use crate::sop::definition::{Definition, Source, Trigger};
use crate::sop::safety::{barred, sensors};

impl Procedures {
    /// Fires the holds that have run out, and returns when to look again.
    pub(super) fn ripen_holds(&self, links: &Links, now: Timestamp) -> Result<Option<Timestamp>> {
        let (catalog, store, mut next) = (self.catalog(), self.jobs.store(), Vec::new());
        for (key, due) in store.read(latches::holding)? {
            // One that can't be read keeps its holds until it is mended.
            let Some(it) = catalog.find(&key.procedure) else { continue };
            let shortest = it.triggers.iter().filter_map(|it| it.hold).min().unwrap_or_default();
            if due > now && due.duration_since(now) <= shortest.0 {
                next.push(due);
                continue;
            }
            let latest = self.recent().latest.get(&key).cloned();
            let reading =
                latest.map_or_else(|| store.read(|tx| latches::reading(tx, &key)), |it| Ok(Some(it)))?;
            let found = reading.and_then(|reading| {
                let trigger = self.triggers_for(it, &reading).find(|it| latches::test_of(it) == key.test)?;
                Some((trigger, reading))
            });
            let Some((trigger, reading)) = found else {
                store.write(|tx| latches::remove(tx, &key))?;
                continue;
            };
            // The clock may have been set back while the daemon was off.
            let cooldown = SignedDuration::from_secs(it.cooldown_secs.into());
            let longest = now.checked_add(trigger.hold.unwrap_or_default().0.max(cooldown))?;
            if due > longest {
                store.write(|tx| latches::set(tx, &key, Latch::Holding(longest), &reading))?;
            }
            // What happened while we were away gets a moment to arrive, such as that the door was closed.
            let Some(settled) = links.settled_at(self.origin_of(&reading)) else { continue };
            let due = due.min(longest).max(settled);
            if due > now {
                next.push(due);
            } else if self.can_tell(it, &reading)? {
                let mut decision = store.read(|tx| self.decide(tx, it, &[trigger], &reading, now))?;
                decision.ripen(&key);
                store.read(|tx| decision.wait_for_cooldown(tx))?;
                self.record(&[decision], None)?;
            }
        }
        Ok(next.into_iter().min())
    }

    /// For the triggers whose conditions read this device beside their own source.
    pub(super) fn review_readers_of(&self, device: &str, now: Timestamp) -> Result<()> {
        let catalog = self.catalog();
        catalog.readers_of(device).try_for_each(|(it, trigger)| self.review(it, trigger, false, now))
    }

    /// Judges each source's last reading again. A trigger that `is_new` starts from the devices' present states.
    pub(crate) fn review(
        &self,
        it: &Definition,
        trigger: &Trigger,
        is_new: bool,
        now: Timestamp,
    ) -> Result<()> {
        let (store, test, mut readings) = (self.jobs.store(), latches::test_of(trigger), BTreeMap::new());
        let stored = store.read(|tx| latches::of(tx, &it.name))?;
        let stored = stored.into_iter().filter_map(|it| Some((it.key, it.reading?)));
        // After a kill the table of devices may be older than our rows, so it is otherwise the last resort.
        if trigger.reads_surroundings() {
            readings.extend(self.present_states(it, trigger));
        }
        readings.extend(stored);
        readings.extend(self.recent().latest_of(&it.name));
        if is_new {
            readings.extend(self.present_states(it, trigger));
        }
        let mut decisions = Vec::new();
        for (_, reading) in readings.into_iter().filter(|(key, _)| key.test == test) {
            if self.triggers_for(it, &reading).any(|it| it == trigger) && self.can_tell(it, &reading)? {
                let decision = store.read(|tx| self.decide(tx, it, &[trigger], &reading, now))?;
                decisions.extend(Some(decision).filter(|it| !it.moves.is_empty()));
            }
        }
        self.record(&decisions, None).map(drop)
    }

    fn present_states(&self, it: &Definition, trigger: &Trigger) -> Vec<(Key, Reading)> {
        let Source::Device { name } = &trigger.source else { return Vec::new() };
        let named = name.among(&self.devices, &it.group).into_iter().filter(|it| !it.overtaken);
        let readings = named
            .filter_map(|it| Some(Reading::of_device(&it.described.name, it.described.topic, it.state?)));
        readings.map(|reading| (Key::new(it, trigger, &reading.cause().source), reading)).collect()
    }

    /// The last word of a device that has failed since is no ground to act on. It counts again once that is back.
    fn can_tell(&self, it: &Definition, reading: &Reading) -> Result<bool> {
        let is_leftover = |tx: &Tx| barred::is_leftover(tx, &self.devices, &it.name, reading, false);
        if self.jobs.is_stopped() || self.jobs.store().read(is_leftover)? {
            return Ok(false);
        }
        let Some(name) = &reading.device else { return Ok(true) };
        Ok(self.devices.find(name).is_some_and(|it| it.available)
            && !self.jobs.store().read(|tx| sensors::has_failed(tx, &it.name, name))?)
    }

    fn origin_of(&self, reading: &Reading) -> Option<Origin> {
        match &reading.from {
            Source::Mqtt { .. } => Some(Origin::Mqtt),
            _ => Some(self.devices.find(reading.device.as_ref()?)?.described.origin),
        }
    }
}
