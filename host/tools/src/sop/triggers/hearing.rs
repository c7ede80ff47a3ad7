//! Taking an event to the procedures that listen for it. One that changes nothing costs no write.

use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::Tx;

use super::decision::{Decision, Verdict};
use super::event::{Event, Reading};
use super::floods::Sender;
use super::{latches, repeats};
use crate::sop::definition::{Definition, Source, Trigger};
use crate::sop::runs::{self, start};
use crate::sop::safety::barred;
use crate::sop::{Fired, Procedures, notices, pauses};

const FLOODED: &str = "it sends more than can be stored, so only the newest of its events count";

impl Procedures {
    /// Records the runs before it returns.
    pub fn fire(&self, event: &Event) -> Result<Vec<Fired>> {
        // Readings may come too often for that, and a caller is told at once that a path is unknown.
        if matches!(event, Event::Webhook { .. }) {
            self.refresh();
        }
        self.hear(event, true)
    }

    /// For a state that is no news, such as a retained message. It may have come about while nobody listened, so it
    /// counts for the triggers that go by how things stand, and for no other.
    pub fn recall(&self, event: &Event) -> Result<()> {
        if self.listens { self.hear(event, false).map(drop) } else { Ok(()) }
    }

    /// For an event whose payload can't be used at all.
    pub fn refuse(&self, event: &Event, why: &str) -> Result<()> {
        let (catalog, mut decisions) = (self.catalog(), Vec::new());
        for reading in event.readings() {
            for it in catalog.sound.iter().filter(|it| self.triggers_for(it, &reading).next().is_some()) {
                let verdict = Verdict::Unreadable(why.into());
                let decision = Decision { it, reading: reading.clone(), moves: Vec::new(), verdict };
                let is_paused = self.jobs.store().read(|tx| pauses::is_paused(tx, &it.name))?;
                if !is_paused && self.has_room_for_unreadable(&decision) {
                    decisions.push(decision);
                }
            }
        }
        self.record(&decisions, None).map(drop)
    }

    fn hear(&self, event: &Event, is_news: bool) -> Result<Vec<Fired>> {
        self.refresh_if_approved();
        let (catalog, now, mut decisions) = (self.catalog(), self.now()?, Vec::new());
        let readings: Vec<_> = event.readings().collect();
        for reading in &readings {
            reading.device.iter().for_each(|it| self.watchers.heard(it));
            if reading.device.as_ref().is_some_and(|it| self.recent().awaited.contains(it)) {
                self.stirred.notify_one();
            }
            for it in &catalog.sound {
                let triggers: Vec<_> =
                    self.triggers_for(it, reading).filter(|it| is_news || it.latches()).collect();
                let is_leftover =
                    |tx: &Tx| barred::is_leftover(tx, &self.devices, &it.name, reading, is_news);
                if !triggers.is_empty() && !self.jobs.store().read(is_leftover)? {
                    let mut decision =
                        self.jobs.store().read(|tx| self.decide(tx, it, &triggers, reading, now))?;
                    self.note(&mut decision, if is_news { &triggers } else { &[] }, now);
                    decisions.push(self.unless_flooding(decision)?);
                }
            }
        }
        let fired = self.record(&decisions, Some(event))?;
        for device in readings.iter().filter(|it| it.is_of_device()).flat_map(|it| &it.device) {
            self.review_readers_of(device, now)?;
        }
        Ok(fired)
    }

    /// Takes up a reading that was put off, or that is all there is to go by.
    pub(crate) fn hear_again(&self, it: &Definition, reading: &Reading, now: Timestamp) -> Result<()> {
        let triggers: Vec<_> = self.triggers_for(it, reading).collect();
        let decision = self.jobs.store().read(|tx| self.decide(tx, it, &triggers, reading, now))?;
        self.record(&[decision], None).map(drop)
    }

    pub(super) fn hear_withheld(&self, withheld: Vec<(Sender, Reading)>, now: Timestamp) -> Result<()> {
        let catalog = self.catalog();
        withheld.iter().try_for_each(|((procedure, _), reading)| {
            catalog.find(procedure).map_or(Ok(()), |it| self.hear_again(it, reading, now))
        })
    }

    /// As the daemon stops: the next one runs what floods have left waiting.
    pub(crate) fn keep_withheld(&self) {
        let withheld = self.recent().floods.release_all();
        if let Err(error) = self.hear_withheld(withheld, Timestamp::now()) {
            tracing::error!("procedures: {error:#}");
        }
    }

    /// These have an allowance of their own, so that a stream of them neither delays nor replaces an alarm.
    fn has_room_for_unreadable(&self, decision: &Decision) -> bool {
        let (procedure, from) = decision.sender();
        self.recent().floods.spend(
            &(procedure, format!("unreadable {from}")),
            &decision.reading,
            Instant::now(),
        )
    }

    /// Notes that the source has spoken. A device whose payload is of no use is put on record only once.
    fn note(&self, decision: &mut Decision, triggers: &[&Trigger], now: Timestamp) {
        let (mut recent, is_garbled) = (self.recent(), matches!(decision.verdict, Verdict::Unreadable(_)));
        let names = triggers.iter().filter_map(|trigger| match &trigger.source {
            Source::Mqtt { topic } => Some(topic),
            Source::Device { .. } => decision.reading.device.as_ref(),
            _ => None,
        });
        for name in names {
            let voice = recent.voices.entry((decision.it.name.clone(), name.clone())).or_default();
            voice.is_garbled = is_garbled;
            voice.understood = if is_garbled { voice.understood } else { Some(now) };
            if recent.awaited.contains(name) {
                self.stirred.notify_one();
            }
        }
        if is_garbled && decision.reading.is_of_device() && !recent.misread.insert(decision.sender()) {
            decision.verdict = Verdict::Ignored;
        }
    }

    /// A webhook's caller is limited by the gateway, and must get a true answer.
    fn unless_flooding<'a>(&self, decision: Decision<'a>) -> Result<Decision<'a>> {
        let Decision { it, reading, .. } = &decision;
        if matches!(reading.from, Source::Webhook { .. })
            || decision.verdict == Verdict::Ignored && !decision.writes()
        {
            return Ok(decision);
        }
        if matches!(decision.verdict, Verdict::Unreadable(_)) && decision.moves.is_empty() {
            let has_room = self.has_room_for_unreadable(&decision);
            return Ok(if has_room { decision } else { Decision { verdict: Verdict::Ignored, ..decision } });
        }
        let sender = decision.sender();
        if !self.recent().floods.supersede(&sender, reading) {
            if !decision.writes() || self.recent().floods.admit(&sender, reading, Instant::now()) {
                return Ok(decision);
            }
            self.stirred.notify_one();
            self.jobs.commit(|tx| {
                runs::add_skip(tx, it, &sender.1, FLOODED)?;
                let text = format!(
                    "The procedure {} is flooded by {}: {FLOODED}. Have it send less often.",
                    it.name, sender.1
                );
                notices::tell(&self.jobs, tx, &it.name, &format!("flood {}", sender.1), &text)
            })?;
        }
        Ok(Decision { moves: Vec::new(), verdict: Verdict::Unmet(FLOODED.into()), ..decision })
    }

    /// A trigger's new state and the run that it starts are one transaction, so no kill can part them.
    pub(crate) fn record(&self, decisions: &[Decision], event: Option<&Event>) -> Result<Vec<Fired>> {
        let record = |tx: &Tx| {
            let counts = decisions.iter().any(|it| it.verdict == Verdict::Fires || !it.moves.is_empty());
            let is_new = event.filter(|_| counts).map_or(Ok(true), |event| repeats::is_first(tx, event))?;
            // A broker repeats all its messages from some point on, in order, and the last must say how things stand.
            if is_new || matches!(event, Some(Event::Mqtt { .. })) {
                for Decision { moves, reading, .. } in decisions {
                    moves.iter().try_for_each(|(key, latch)| latches::set(tx, key, *latch, reading))?;
                }
            }
            decisions.iter().map(|decision| self.apply(tx, decision, is_new)).collect::<Result<Vec<_>>>()
        };
        let (store, settings) = (self.jobs.store(), self.jobs.settings());
        if !decisions.iter().any(Decision::writes) {
            return if decisions.is_empty() { Ok(Vec::new()) } else { store.read(record) };
        }
        // A sync is for what nobody will send again, and a stream of events in a cooldown would wear out a memory
        // card. A run is synced anyway before its first effect.
        let is_lasting = |Decision { it, reading, moves, verdict }: &Decision| {
            let is_held = || {
                matches!(store.read(|tx| start::obstacle(tx, &settings, it, &reading.cause())), Ok(Some(_)))
            };
            !moves.is_empty() || *verdict == Verdict::Fires && !is_held()
        };
        let fired = if event.is_some_and(Event::is_acknowledged) && decisions.iter().any(is_lasting) {
            store.write_durably(record)
        } else {
            store.write(record)
        }?;
        self.started.notify_one();
        if decisions.iter().flat_map(|it| &it.moves).any(|(_, latch)| latch.due().is_some()) {
            self.stirred.notify_one();
        }
        Ok(fired)
    }

    fn apply(
        &self,
        tx: &Tx,
        Decision { it, reading, verdict, .. }: &Decision,
        is_new: bool,
    ) -> Result<Fired> {
        if !is_new {
            return Ok(Fired::skipped(it, "this id was seen before".into()));
        }
        match verdict {
            Verdict::Fires => start::triggered(&self.jobs, tx, it, &reading.cause(), &reading.payload),
            Verdict::Unmet(why) => Ok(Fired::skipped(it, why.clone())),
            Verdict::Ignored => {
                Ok(Fired::skipped(it, "its condition can't be judged by this payload".into()))
            }
            Verdict::Holding(due) => {
                Ok(Fired::skipped(it, format!("it fires at {due:.0}, if its condition still holds")))
            }
            Verdict::Unreadable(why) => {
                let shown = reading.cause().shown;
                runs::add_skip(tx, it, &shown, why)?;
                notices::unreadable(&self.jobs, tx, it, &shown, why)?;
                Ok(Fired::skipped(it, why.clone()))
            }
        }
    }
}
