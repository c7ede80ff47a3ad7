//! What a reading comes to for a procedure. Deciding that writes nothing.

use anyhow::{Error, Result};
use jiff::Timestamp;
use rockpool_supervisor::estop;
use rockpool_supervisor::store::Tx;

use super::event::Reading;
use super::latch::Latch;
use super::latches::{self, Key, MAX_SOURCES};
use crate::devices::SensorFailed;
use crate::sop::definition::{Definition, Trigger};
use crate::sop::runs::start;
use crate::sop::world::{Scope, World};
use crate::sop::{Procedures, pauses};

pub(crate) struct Decision<'a> {
    pub it: &'a Definition,
    pub reading: Reading,
    pub moves: Vec<(Key, Latch)>,
    pub verdict: Verdict,
}

/// Of several triggers', the one that is listed last here counts.
#[derive(PartialEq, PartialOrd)]
pub(crate) enum Verdict {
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

    /// The reading's hold has run out.
    pub fn ripen(&mut self, key: &Key) {
        if self.moves.is_empty() && matches!(self.verdict, Verdict::Holding(_)) {
            self.moves.push((key.clone(), Latch::Spent));
            self.verdict = Verdict::Fires;
        }
    }

    /// A trigger that fires once gets no second chance, so it waits out a cooldown as it does its `for`.
    pub fn wait_for_cooldown(&mut self, tx: &Tx) -> Result<()> {
        if self.moves.iter().any(|it| it.1 == Latch::Spent)
            && let Some(due) = start::cooled_at(tx, self.it, &self.reading.cause().source)?
        {
            self.moves.iter_mut().filter(|it| it.1 == Latch::Spent).for_each(|it| it.1 = Latch::Holding(due));
            self.verdict = Verdict::Holding(due);
        }
        Ok(())
    }

    pub fn sender(&self) -> (String, String) {
        (self.it.name.clone(), self.reading.from.to_string())
    }
}

impl Procedures {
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

    pub(crate) fn decide<'a>(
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
        world.kind = Some(crate::sop::runs::cause::kind(&decision.reading.from.to_string()));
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
        decision.wait_for_cooldown(tx)?;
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
}

/// A thermostat's sensor may send only its battery level. A run on that would fail before it did anything.
fn lack_for_first_step(it: &Definition, scope: Scope) -> Option<Error> {
    let condition = it.steps.first()?.condition.as_ref()?;
    let lacks = |field: &String| scope.payload.get(field).is_none_or(|it| it.is_null());
    let is_lacking = condition.ranked().fields.iter().any(lacks) && condition.names().variables.is_empty();
    condition.holds(scope).err().filter(|error| is_lacking && !error.is::<SensorFailed>())
}
