//! Whether a reading fires a trigger, given those before it. Nothing here reads a clock or a table, so a dry run
//! decides over past readings as the daemon does over live ones.

use anyhow::Result;
use jiff::Timestamp;

use crate::sop::definition::{Condition, Trigger};
use crate::sop::world::Scope;

/// Where one source stands with one trigger. The first reading ever counts as a change: a floor that is already wet
/// must raise the alarm. What must have been running before it can finish says so with `after`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Latch {
    #[default]
    Idle,
    /// `after` has been true.
    Armed,
    /// The condition is true, and fires if it still is at this time.
    Holding(Timestamp),
    /// It has fired, and the condition has been true ever since.
    Spent,
}

impl Latch {
    /// Returns whether the reading fires the trigger now. One that can't be judged is an error, and changes nothing.
    pub fn hear(&mut self, trigger: &Trigger, scope: Scope, now: Timestamp) -> Result<bool> {
        let holds = |condition: &Option<Condition>| condition.as_ref().map_or(Ok(true), |it| it.holds(scope));
        if !trigger.latches() {
            return holds(&trigger.condition);
        }
        let is_met = holds(&trigger.condition);
        if *self == Self::Spent && matches!(is_met, Ok(true)) {
            return Ok(false);
        }
        if trigger.after.is_some() && matches!(self, Self::Idle | Self::Spent) {
            let is_armed = holds(&trigger.after)?;
            *self = if is_armed { Self::Armed } else { Self::Idle };
            // A device may report what `after` asks about in messages of their own.
            if !is_armed || is_met.is_err() {
                return Ok(false);
            }
        }
        *self = match (is_met?, *self, trigger.hold) {
            (false, ..) if trigger.after.is_some() => Self::Armed,
            (false, ..) => Self::Idle,
            (true, holding @ Self::Holding(_), _) => holding,
            (true, _, Some(length)) => Self::Holding(now.checked_add(length.0)?),
            (true, _, None) => Self::Spent,
        };
        Ok(*self == Self::Spent)
    }

    /// When it fires, unless a reading comes between.
    pub fn due(self) -> Option<Timestamp> {
        if let Self::Holding(due) = self { Some(due) } else { None }
    }

    /// For when [`Self::due`] has come, and the trigger fires.
    pub fn ripen(&mut self) {
        *self = Self::Spent;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::sop::world::World;

    /// The minutes at which it fires, given a power each minute.
    fn fires(mut trigger: Value, powers: &[Value]) -> Vec<i64> {
        (trigger["type"], trigger["name"], trigger["condition"]) =
            ("device".into(), "Washer".into(), "$.w < 3".into());
        let trigger: Trigger = serde_json::from_value(trigger).unwrap();
        let (mut latch, world, mut fired) = (Latch::default(), World::default(), Vec::new());
        for (minute, power) in (0..).zip(powers) {
            let now = Timestamp::from_second(minute * 60).unwrap();
            if latch.due().is_some_and(|due| due <= now) {
                latch.ripen();
                fired.push(minute);
            }
            let scope = Scope { payload: &json!({"w": power}), outputs: &[], world: &world };
            fired.extend(latch.hear(&trigger, scope, now).unwrap_or(false).then_some(minute));
        }
        fired
    }

    #[test]
    fn each_kind_of_trigger_fires_as_often_as_it_says() {
        // Idle, its display, a cycle with a rest in it, and its display again.
        let day = json!([0, 0, 0, 5, 0, 900, 0, 900, 0, null, 0, 0, 5, 0, 0, 0]);
        let fires = |trigger| fires(trigger, day.as_array().unwrap());
        assert_eq!(fires(json!({})).len(), 11);
        assert_eq!(fires(json!({"edge": true})), [0, 4, 6, 8, 13]);
        assert_eq!(fires(json!({"for": "2m"})), [2, 10, 15]);
        assert_eq!(fires(json!({"after": "$.w > 10"})), [6, 8]);
        assert_eq!(fires(json!({"after": "$.w > 10", "for": "2m"})), [10]);
    }
}
