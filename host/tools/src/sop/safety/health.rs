//! Whether a procedure can rely on a sensor. Nothing here reads a clock or a table.

use jiff::{SignedDuration, Timestamp};

use super::regulation::Reliance;
use crate::devices::{Device, Origin, SensorFailed, Why, span};
use crate::sop::triggers::recent::Voice;

// A sensor's silence may be ours, if we were not listening. It then gets some time to speak.
/// Until the outputs of one that is overdue are made safe, with no word to anyone.
const UNTIL_DOUBTED: SignedDuration = SignedDuration::from_mins(1);
/// Until it has failed, if a room may be getting cold meanwhile.
const UNTIL_FAILED_IF_REGULATING: SignedDuration = SignedDuration::from_mins(15);
/// Otherwise. One on a battery may speak only every hour.
const UNTIL_FAILED: SignedDuration = SignedDuration::from_hours(2);

/// How long a device may be unavailable before it has failed.
pub(super) fn grace(origin: Origin) -> SignedDuration {
    match origin {
        // Its entities are unavailable whenever it restarts, or reloads an integration.
        Origin::HomeAssistant => SignedDuration::from_mins(3),
        // MQTT's devices become so only once the broker or the bridge has had time to restart.
        Origin::Mqtt | Origin::Hardware => SignedDuration::from_secs(3),
    }
}

#[derive(Debug, PartialEq)]
pub(crate) enum Health {
    Well,
    /// Too early to say. Whatever was thought of it stands.
    Unknown,
    Doubted,
    /// With the reason, which names it.
    Failed(String),
}

pub(crate) struct Evidence<'a> {
    pub device: Option<&'a Device>,
    pub voice: Voice,
    /// Since when we have listened for it without a break.
    pub watched_since: Timestamp,
    /// If it is unavailable: from when that is a failure.
    pub missed_from: Option<Timestamp>,
}

/// Also when that changes, if nothing is heard until then.
pub(crate) fn judge(it: &Reliance, evidence: &Evidence, now: Timestamp) -> (Health, Option<Timestamp>) {
    let (health, next) =
        it.max_age.map_or((Health::Well, None), |limit| by_silence(it, evidence, limit, now));
    match evidence.missed_from {
        Some(from) if from <= now => {
            let cause = evidence.device.and_then(|it| it.problem.clone()).unwrap_or_default();
            let failed = SensorFailed { name: it.sensor.clone(), why: Why::Unavailable(cause) };
            (Health::Failed(failed.to_string()), None)
        }
        Some(from) if health == Health::Well => (Health::Unknown, Some(next.map_or(from, |it| it.min(from)))),
        from => (health, next.into_iter().chain(from).min()),
    }
}

fn by_silence(
    it: &Reliance,
    Evidence { device, voice, watched_since, .. }: &Evidence,
    limit: SignedDuration,
    now: Timestamp,
) -> (Health, Option<Timestamp>) {
    let after =
        |from: Timestamp, length: SignedDuration| from.saturating_add(length.min(limit)).unwrap_or(from);
    // A thermometer that sends only its battery level is as good as silent.
    let is_garbled = voice.is_garbled && it.regulates;
    let last = device.filter(|_| !is_garbled).map_or(voice.understood, |it| it.at);
    // One from the future was dated by a wrong clock.
    let last = last.filter(|it| *it <= now);
    if let Some(until) = last.map(|it| after(it, limit)).filter(|it| *it > now) {
        return match last.zip(it.doubted_after).map(|(last, length)| after(last, length)) {
            Some(doubted) if doubted <= now => (Health::Doubted, Some(until)),
            doubted => (Health::Well, doubted.or(Some(until))),
        };
    }
    let (doubted, failed) = match last {
        Some(last) if last >= *watched_since => (SignedDuration::ZERO, SignedDuration::ZERO),
        Some(_) if it.regulates => (UNTIL_DOUBTED, UNTIL_FAILED_IF_REGULATING),
        Some(_) => (UNTIL_DOUBTED, UNTIL_FAILED),
        None => (UNTIL_FAILED_IF_REGULATING, limit),
    };
    let (doubted, failed) = (after(*watched_since, doubted), after(*watched_since, failed));
    if now < doubted {
        return (Health::Unknown, Some(doubted));
    } else if now < failed {
        return (Health::Doubted, Some(failed));
    }
    let what = if is_garbled { "has sent no usable reading" } else { "has been silent" };
    let length = span(now.duration_since(last.unwrap_or(*watched_since)).unsigned_abs());
    (Health::Failed(format!("{} {what} for {length}; check its power and its connection", it.sensor)), None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::Described;

    /// Of a thermostat's sensor, in minutes from the daemon's start.
    fn judged(reported: i64, voice: Voice, now: i64) -> (Health, Option<i64>) {
        let at = |minutes: i64| Timestamp::from_second(minutes * 60).unwrap();
        let max_age = Some(SignedDuration::from_hours(2));
        let it = Reliance { sensor: "Hall".into(), max_age, regulates: true, ..Reliance::default() };
        let device = Device { at: Some(at(reported)), ..Device::new(Described::new("Hall", Origin::Mqtt)) };
        let evidence = Evidence { device: Some(&device), voice, watched_since: at(0), missed_from: None };
        let (health, next) = judge(&it, &evidence, at(now));
        (health, next.map(|it| it.as_second() / 60))
    }

    #[test]
    fn after_a_day_off_a_thermostat_is_safe_in_a_minute_and_its_sensor_fails_in_fifteen() {
        let judged = |reported, now| judged(reported, Voice::default(), now);
        assert_eq!(judged(-1440, 0), (Health::Unknown, Some(1)));
        assert_eq!(judged(-1440, 1), (Health::Doubted, Some(15)));
        assert!(matches!(judged(-1440, 15).0, Health::Failed(why) if why.contains("silent for 24 h")));
        assert_eq!(judged(10, 15), (Health::Well, Some(130)));
        assert!(matches!(judged(10, 130).0, Health::Failed(_)));
        // Its last report bears a wrong clock's date.
        assert_eq!(judged(100_000, 15), (Health::Doubted, Some(120)));
    }

    #[test]
    fn a_thermometer_that_speaks_only_of_changes_is_doubted_long_before_it_has_failed() {
        let (hours, at) =
            (SignedDuration::from_hours, |hours: i64| Timestamp::from_second(hours * 3600).unwrap());
        let it = Reliance { max_age: Some(hours(25)), doubted_after: Some(hours(2)), ..Reliance::default() };
        let device =
            Device { at: Some(at(0)), ..Device::new(Described::new("sensor.hall", Origin::HomeAssistant)) };
        let evidence = Evidence {
            device: Some(&device),
            voice: Voice::default(),
            watched_since: at(0),
            missed_from: None,
        };
        assert_eq!(judge(&it, &evidence, at(1)), (Health::Well, Some(at(2))));
        assert_eq!(judge(&it, &evidence, at(2)), (Health::Doubted, Some(at(25))));
        assert!(matches!(judge(&it, &evidence, at(25)).0, Health::Failed(_)));
    }

    #[test]
    fn a_sensor_that_says_nothing_of_use_has_failed() {
        let voice = Voice { understood: Some(Timestamp::UNIX_EPOCH), is_garbled: true };
        assert_eq!(judged(118, voice, 119).0, Health::Well);
        assert!(
            matches!(judged(118, voice, 120).0, Health::Failed(why) if why.contains("no usable reading"))
        );
    }
}
