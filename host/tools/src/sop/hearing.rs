//! Taking an event to the procedures that listen for it. One that changes nothing costs no write.

use std::time::Instant;

use anyhow::{Error, Result};
use jiff::Timestamp;
use rockpool_supervisor::estop;
use rockpool_supervisor::store::Tx;

use super::definition::{Definition, Source, Trigger};
use super::event::{Event, Reading};
use super::latch::Latch;
use super::latches::{self, Key, MAX_SOURCES};
use super::world::{Scope, World};
use super::{Fired, Procedures, notices, pauses, repeats, runs, start};
use crate::devices::SensorFailed;

const FLOODED: &str = "it sends more than can be stored, so only the newest of its events count";

/// What one reading comes to for one procedure.
pub(super) struct Decision<'a> {
    it: &'a Definition,
    reading: Reading,
    moves: Vec<(Key, Latch)>,
    verdict: Verdict,
}

/// Of several triggers', the one that is listed last here counts.
#[derive(PartialEq, PartialOrd)]
enum Verdict {
    Unmet(String),
    /// As `Unreadable`, from a device that is on record for that.
    Ignored,
    Holding(Timestamp),
    /// The payload lacks what a condition asks about, or holds something else there.
    Unreadable(String),
    Fires,
}

impl Decision<'_> {
    pub fn writes(&self) -> bool {
        !self.moves.is_empty() || matches!(self.verdict, Verdict::Unreadable(_) | Verdict::Fires)
    }

    pub fn moves_on(&self) -> bool {
        !self.moves.is_empty()
    }

    /// The reading's hold has run out.
    pub fn ripen(&mut self, key: &Key) {
        if self.moves.is_empty() && matches!(self.verdict, Verdict::Holding(_)) {
            self.moves.push((key.clone(), Latch::Spent));
            self.verdict = Verdict::Fires;
        }
    }

    fn sender(&self) -> (String, String) {
        (self.it.name.clone(), self.reading.from.to_string())
    }
}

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
                if !is_paused && self.recent().floods.spend(&decision.sender(), &reading, Instant::now()) {
                    decisions.push(decision);
                }
            }
        }
        self.record(&decisions, None).map(drop)
    }

    fn hear(&self, event: &Event, is_news: bool) -> Result<Vec<Fired>> {
        let (catalog, now, mut decisions) = (self.catalog(), self.now()?, Vec::new());
        let readings: Vec<_> = event.readings().collect();
        for reading in &readings {
            if reading.device.as_ref().is_some_and(|it| self.recent().awaited.contains(it)) {
                self.stirred.notify_one();
            }
            for it in &catalog.sound {
                let triggers: Vec<_> =
                    self.triggers_for(it, reading).filter(|it| is_news || it.latches()).collect();
                if !triggers.is_empty() {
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
    pub(super) fn hear_again(&self, it: &Definition, reading: &Reading, now: Timestamp) -> Result<()> {
        let triggers: Vec<_> = self.triggers_for(it, reading).collect();
        let decision = self.jobs.store().read(|tx| self.decide(tx, it, &triggers, reading, now))?;
        self.record(&[decision], None).map(drop)
    }

    pub(super) fn triggers_for<'a>(
        &self,
        it: &'a Definition,
        reading: &Reading,
    ) -> impl Iterator<Item = &'a Trigger> {
        let may_hear = move || !reading.is_of_device() || self.may_see(it, reading);
        it.triggers.iter().filter(move |trigger| trigger.source.covers(&reading.from) && may_hear())
    }

    fn may_see(&self, it: &Definition, reading: &Reading) -> bool {
        reading.device.as_ref().is_some_and(|name| self.devices.may_see(&it.group, name))
    }

    pub(super) fn decide<'a>(
        &self,
        tx: &Tx,
        it: &'a Definition,
        triggers: &[&Trigger],
        reading: &Reading,
        now: Timestamp,
    ) -> Result<Decision<'a>> {
        let device = reading.device.clone().filter(|_| self.may_see(it, reading));
        let (reading, verdict) = (Reading { device, ..reading.clone() }, Verdict::Unmet(String::new()));
        let mut decision = Decision { it, reading, moves: Vec::new(), verdict };
        if pauses::is_paused(tx, &it.name)? {
            return Ok(Decision { verdict: Verdict::Unmet(start::PAUSED.into()), ..decision });
        }
        let mut world = World::of_trigger(tx, &self.jobs.settings(), &self.devices, it)?;
        world.topic.clone_from(&decision.reading.topic);
        world.device.clone_from(&decision.reading.device);
        for trigger in triggers {
            let verdict = self.judge(tx, &mut decision, trigger, &world, now)?;
            if verdict > decision.verdict {
                decision.verdict = verdict;
            }
        }
        if decision.verdict == Verdict::Fires && decision.moves.is_empty() && decision.reading.is_of_device()
        {
            let scope = Scope { payload: &decision.reading.payload, outputs: &[], world: &world };
            if let Some(lack) = lack_for_first_step(it, scope) {
                decision.verdict = Verdict::Unreadable(format!("{lack:#}"));
            }
        }
        Ok(decision)
    }

    fn judge(
        &self,
        tx: &Tx,
        Decision { it, reading, moves, .. }: &mut Decision,
        trigger: &Trigger,
        world: &World,
        now: Timestamp,
    ) -> Result<Verdict> {
        let key = trigger.latches().then(|| Key::new(it, trigger, &reading.cause().source));
        let before = key.as_ref().map_or(Ok(Latch::Idle), |key| latches::get(tx, key))?;
        let mut latch = before;
        let heard = latch.hear(trigger, Scope { payload: &reading.payload, outputs: &[], world }, now);
        // That sensor's failure is told of by itself, and this reading is sound.
        let is_sound = heard.as_ref().map_or_else(|error| error.is::<SensorFailed>(), |_| true);
        if let Some(key) = key.filter(|_| is_sound) {
            if latch != before && before == Latch::Idle && latches::is_full(tx, &it.name)? {
                let why = format!("it follows {MAX_SOURCES} sources already; narrow its trigger");
                return Ok(Verdict::Unreadable(why));
            }
            // An alarm that the emergency stop keeps from starting is still owed after it.
            let is_owed = matches!(heard, Ok(true)) && estop::is_stopped(tx)?;
            let may_return = is_owed || latch.due().is_some() || trigger.reads_surroundings();
            self.recent().set_latest(&key, may_return.then_some(reading));
            moves.extend((latch != before && !is_owed).then_some((key, latch)));
        }
        let condition = || trigger.condition.as_ref().map(ToString::to_string).unwrap_or_default();
        Ok(match (heard, latch) {
            (Ok(true), _) => Verdict::Fires,
            (Ok(false), Latch::Spent) => {
                Verdict::Unmet(format!("it has fired, and {} still holds", condition()))
            }
            (Ok(false), Latch::Holding(due)) => Verdict::Holding(due),
            (Ok(false), Latch::Idle) if trigger.after.is_some() => {
                Verdict::Unmet("its `after` is not met".into())
            }
            (Ok(false), _) => Verdict::Unmet(format!("the condition {} is not met", condition())),
            (Err(error), _) if is_sound => Verdict::Unmet(format!("{error:#}")),
            (Err(error), _) => Verdict::Unreadable(format!("{error:#}")),
        })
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
    pub(super) fn record(&self, decisions: &[Decision], event: Option<&Event>) -> Result<Vec<Fired>> {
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

/// A thermostat's sensor may send only its battery level. A run on that would fail before it did anything.
fn lack_for_first_step(it: &Definition, scope: Scope) -> Option<Error> {
    let condition = it.steps.first()?.condition.as_ref()?;
    let lacks = |field: &String| scope.payload.get(field).is_none_or(|it| it.is_null());
    let is_lacking = condition.ranked().fields.iter().any(lacks) && condition.names().variables.is_empty();
    condition.holds(scope).err().filter(|error| is_lacking && !error.is::<SensorFailed>())
}
