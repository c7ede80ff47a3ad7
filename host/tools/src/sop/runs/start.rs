//! Whether a run may start. Starting one is adding it to the log.

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::{Tx, now};
use rockpool_supervisor::{Settings, estop};
use serde_json::Value;

use super::cause::Cause;
use super::queue;
use crate::devices::Devices;
use crate::sop::definition::{Admission, Definition, Source, Trigger};
use crate::sop::safety::barred;
use crate::sop::world::{Scope, World};
use crate::sop::{Fired, notices, pauses, runs};

const MAX_PAYLOAD_BYTES: usize = 256 * 1024;
pub(crate) const PAUSED: &str = "it is paused; `rockpool sop resume` ends that";
const STOPPED: &str = "the emergency stop is on; `rockpool resume` ends it";

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    /// This is the approval to start, and needs no manual trigger.
    Owner,
    Agent,
}

/// Returns the run's id, or fails with the reason why there is none.
pub fn manually(tx: &Tx, settings: &Settings, it: &Definition, payload: &Value, by: By) -> Result<i64> {
    let manual: Vec<_> = it.triggers.iter().filter(|it| it.source == Source::Manual).collect();
    let cause = Cause::manual(if by == By::Owner { "owner" } else { "agent" });
    // A refusal rolls this back.
    queue::restart(tx, it, &cause)?;
    // This may be no daemon, so the devices are as they were last saved.
    let reads = manual.iter().any(|it| it.reads_surroundings());
    let devices = if reads { Devices::stored(tx)? } else { Devices::default() };
    let mut world = World::of_trigger(tx, settings, &devices, it)?;
    world.kind = Some(super::cause::kind(&cause.shown));
    let why = match admit(&manual, payload, &world) {
        Err(unmet) => Some(format!("{unmet:#}")),
        Ok(()) if payload.to_string().len() > MAX_PAYLOAD_BYTES => {
            Some("the payload is over 256 KiB; send less".into())
        }
        Ok(()) => first_obstacle(tx, settings, it, None, Some(by))?,
    };
    if let Some(why) = why {
        return Err(anyhow!("{} did not start: {why}", it.name));
    }
    runs::add(tx, it, &cause, &payload.to_string(), by == By::Owner)
}

/// Queues a run, or logs why not.
pub(crate) fn triggered(
    jobs: &Jobs,
    tx: &Tx,
    it: &Definition,
    cause: &Cause,
    payload: &Value,
) -> Result<Fired> {
    if let Some(why) = obstacle(tx, &jobs.settings(), it, cause)? {
        runs::add_skip(tx, it, &cause.shown, &why)?;
        // Any other obstacle is the owner's own choice, or is reported as an outage.
        if why == STOPPED || barred::by_partner(tx, &it.name)?.as_ref() == Some(&why) {
            let event = notices::event(jobs, &cause.shown, payload);
            let text = format!("The procedure {} did not run for {event}: {why}.", it.name);
            notices::tell(jobs, tx, &it.name, &format!("stopped {}", cause.source), &text)?;
        }
        return Ok(Fired::skipped(it, why));
    }
    queue::make_room(jobs, tx, it, cause)?;
    let run = runs::add(tx, it, cause, &payload.to_string(), false)?;
    Ok(Fired { procedure: it.name.clone(), run: Some(run), skipped: None })
}

/// One trigger whose condition holds is enough.
pub(crate) fn admit(triggers: &[&Trigger], payload: &Value, world: &World) -> Result<()> {
    let admits = |it: &&Trigger| {
        let Some(condition) = &it.condition else { return Ok(()) };
        ensure!(
            condition.holds(Scope { payload, outputs: &[], world })?,
            "the condition {condition} is not met"
        );
        Ok(())
    };
    triggers.iter().map(admits).reduce(Result::or).unwrap_or(Ok(()))
}

/// What keeps every run of it from starting, until a file is edited.
pub(crate) fn defect(settings: &Settings, it: &Definition) -> Option<String> {
    if !settings.groups.contains_key(&it.group) {
        return Some(format!("there is no group {}; add it, or change `group` in SOP.toml", it.group));
    }
    it.runnable().err().map(|error| format!("{error:#}"))
}

pub(crate) fn obstacle(
    tx: &Tx,
    settings: &Settings,
    it: &Definition,
    cause: &Cause,
) -> Result<Option<String>> {
    match barred::by_sensor(tx, &it.name, cause)?.or(barred::by_partner(tx, &it.name)?) {
        Some(why) => Ok(Some(why)),
        None => first_obstacle(tx, settings, it, Some(&cause.source), None),
    }
}

/// An event has a `source`, and only that source's runs count for its cooldown. Any other start is `by` someone.
fn first_obstacle(
    tx: &Tx,
    settings: &Settings,
    it: &Definition,
    source: Option<&str>,
    by: Option<By>,
) -> Result<Option<String>> {
    let has_open = |count: u32| {
        let sql = "SELECT count(*) >= ? FROM sop_runs WHERE procedure = ? AND ended_at IS NULL";
        tx.value::<bool>(sql, (count, &it.name))
    };
    // An owner's run starts now or not at all.
    let never_waits = by == Some(By::Owner) || it.admission_policy == Admission::Drop;
    Ok(if estop::is_stopped(tx)? {
        Some(STOPPED.into())
    } else if by != Some(By::Owner) && pauses::is_paused(tx, &it.name)? {
        Some(PAUSED.into())
    } else if never_waits && has_open(it.at_once())? {
        Some(format!("max_concurrent allows {} at once; see `rockpool sop runs`", it.at_once()))
    } else if by.is_some() && has_open(queue::MAX_QUEUED)? {
        Some(format!("{} runs are queued already; see `rockpool sop runs`", queue::MAX_QUEUED))
    } else if it.cooldown_secs > 0 && is_cooling(tx, it, source)? {
        Some(format!("its cooldown of {} s has not passed", it.cooldown_secs))
    } else {
        defect(settings, it)
    })
}

/// If the source is in its cooldown: when that ends, or while a run is under way, the earliest that it can.
pub(crate) fn cooled_at(tx: &Tx, it: &Definition, source: &str) -> Result<Option<Timestamp>> {
    let now = now();
    if it.cooldown_secs == 0 || !is_cooling(tx, it, Some(source))? {
        return Ok(None);
    }
    let sql = "SELECT min(?1, max(coalesce(ended_at, ?1))) FROM sop_runs
               WHERE procedure = ?2 AND state != 'skipped' AND source = ?3";
    let last: i64 = tx.value(sql, (now, &it.name, source))?;
    Ok(Some(Timestamp::from_millisecond(last + i64::from(it.cooldown_secs) * 1000)?))
}

/// A cooldown also covers the time that the source's runs take, since a queued one would start right after them.
fn is_cooling(tx: &Tx, it: &Definition, source: Option<&str>) -> Result<bool> {
    // By distance, so that a run dated in the future by a wrong clock holds nothing up.
    let sql = "SELECT total(abs(coalesce(ended_at, started_at) - ?) < ?) > 0 OR total(ended_at IS NULL) >= ?
               FROM sop_runs WHERE procedure = ? AND state != 'skipped' AND source = coalesce(?, source)";
    tx.value(sql, (now(), i64::from(it.cooldown_secs) * 1000, it.at_once(), &it.name, source))
}
