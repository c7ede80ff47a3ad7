//! What follows when a sensor fails: its outputs go safe, the failure steps run, and the owner is told, once. All of
//! that is decided in one transaction with the row that says so.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::store::{Tx, now};

use super::health::{self, Evidence, Health};
use super::outputs;
use super::regulation::Reliance;
use crate::devices::{Device, fold};
use crate::sop::catalog::Catalog;
use crate::sop::definition::Definition;
use crate::sop::runs::cause::{Cause, FAILURE};
use crate::sop::triggers::event::Reading;
use crate::sop::triggers::latches;

use crate::sop::{Procedures, notices, runs};

/// More that fail at once have one cause, and are one run and one list.
const NAMED_AT_ONCE: usize = 5;
/// A sensor that comes and goes more often is left to the daily summary.
const TOLD_IN_AN_HOUR: usize = 3;

const JUST_NOW_MS: i64 = 300_000;

/// A procedure and a sensor.
type Pair = (String, String);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Doubted,
    Failed,
    Told,
}
rockpool_supervisor::stored_as_words!(Stage { Doubted = "doubted", Failed = "failed", Told = "told" });

/// What is known of the sensors beyond their readings.
#[derive(Default)]
pub(crate) struct Watched {
    since: BTreeMap<Pair, Timestamp>,
    unavailable_since: BTreeMap<String, Timestamp>,
    told_at: Vec<(String, Timestamp)>,
}

#[derive(Default)]
struct News<'a> {
    /// Their outputs go safe, and nobody is told.
    marked: Vec<(&'a Reliance, Stage)>,
    failed: Vec<(&'a Reliance, String)>,
    recovered: Vec<&'a Reliance>,
    /// Nothing relies on these any more.
    dropped: Vec<Pair>,
}

/// The sensors of a procedure that have failed, and are not back.
pub fn failed(tx: &Tx, procedure: &str) -> Result<Vec<String>> {
    let sql = "SELECT sensor FROM sop_failed_sensors WHERE procedure = ? AND stage != 'doubted'";
    tx.all(sql, [procedure], |row| row.get(0))
}

pub(crate) fn has_failed(tx: &Tx, procedure: &str, sensor: &str) -> Result<bool> {
    let sql =
        "SELECT count(*) FROM sop_failed_sensors WHERE procedure = ? AND sensor = ? AND stage != 'doubted'";
    tx.value(sql, (procedure, sensor))
}

pub(crate) fn told_of(tx: &Tx) -> Result<Vec<String>> {
    tx.all("SELECT sensor FROM sop_failed_sensors WHERE stage = 'told'", (), |row| row.get(0))
}

/// Each with whether it regulates.
fn stages(tx: &Tx) -> Result<BTreeMap<Pair, (Stage, bool)>> {
    let sql = "SELECT procedure, sensor, stage, regulates FROM sop_failed_sensors";
    let rows = tx.all(sql, (), |row| Ok(((row.get(0)?, row.get(1)?), (row.get(2)?, row.get(3)?))))?;
    Ok(rows.into_iter().collect())
}

fn pair(it: &Reliance) -> Pair {
    (it.procedure.clone(), it.sensor.clone())
}

impl Procedures {
    /// Acts on each sensor that has failed or is back, and returns when the next one may fail.
    pub(crate) fn judge_sensors(
        &self,
        reliances: &[Reliance],
        watched: &mut Watched,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let (catalog, before) = (self.catalog(), self.jobs.store().read(stages)?);
        let (mut news, mut next, mut awaited) = (News::default(), None, BTreeSet::new());
        let mut since = BTreeMap::new();
        for it in reliances {
            let device = self.devices.find(&it.sensor).filter(|_| it.is_device);
            let voice = it.voice.clone().map(|voice| (it.procedure.clone(), voice));
            let voice = voice.and_then(|it| self.recent().voices.get(&it).copied()).unwrap_or_default();
            if voice.understood.is_none() && !it.is_about(device.as_ref()) {
                continue;
            }
            let evidence = Evidence {
                voice,
                watched_since: *since
                    .entry(pair(it))
                    .or_insert(*watched.since.get(&pair(it)).unwrap_or(&now)),
                missed_from: device.as_ref().and_then(|device| watched.missed_from(it, device, now)),
                device: device.as_ref(),
            };
            let (health, until) = health::judge(it, &evidence, now);
            next = next.into_iter().chain(until).min();
            if health != Health::Well {
                awaited.extend(it.voice.iter().chain([&it.sensor]).cloned());
            }
            match (health, before.get(&pair(it))) {
                (Health::Well, Some(_)) => news.recovered.push(it),
                (Health::Doubted, None) if !it.outputs.is_empty() => news.marked.push((it, Stage::Doubted)),
                (Health::Failed(why), None | Some((Stage::Doubted, _))) => news.failed.push((it, why)),
                // Its procedure has been approved or edited since.
                (_, Some((stage, regulated))) if *regulated != it.regulates => news.marked.push((it, *stage)),
                _ => {}
            }
        }
        // A procedure that is being edited has not been mended.
        let is_gone = |pair: &&Pair| !since.contains_key(*pair) && !catalog.is_broken(&pair.0);
        news.dropped = before.keys().filter(is_gone).cloned().collect();
        (watched.since, self.recent().awaited) = (since, awaited);
        if news.marked.len() + news.failed.len() + news.recovered.len() + news.dropped.len() > 0 {
            self.jobs.commit(|tx| {
                self.record_recoveries(tx, &news)?;
                self.record_failures(tx, &catalog, &news, watched, now)
            })?;
            news.recovered.iter().try_for_each(|it| self.resume(&catalog, it, now))?;
        }
        Ok(next)
    }

    fn record_recoveries(&self, tx: &Tx, news: &News) -> Result<()> {
        let told = BTreeSet::from_iter(told_of(tx)?);
        for pair in news.recovered.iter().map(|it| pair(it)).chain(news.dropped.iter().cloned()) {
            tx.run("DELETE FROM sop_failed_sensors WHERE procedure = ? AND sensor = ?", (&pair.0, &pair.1))?;
        }
        let (still_told, left) = (told_of(tx)?, stages(tx)?);
        for it in
            news.recovered.iter().filter(|it| left.keys().all(|(procedure, _)| *procedure != it.procedure))
        {
            outputs::after_sensor_recovery(tx, &it.procedure)?;
            // An edge may have come while its runs were kept from starting.
            if it.regulates && it.is_read {
                latches::rearm(tx, &it.procedure)?;
            }
        }
        let back = news
            .recovered
            .iter()
            .map(|it| &it.sensor)
            .filter(|it| told.contains(*it) && !still_told.contains(it));
        match listed(back, ", ") {
            names if names.is_empty() => Ok(()),
            names => self.jobs.alert(tx, &format!("Working again: {names}.")),
        }
    }

    fn record_failures(
        &self,
        tx: &Tx,
        catalog: &Catalog,
        news: &News,
        watched: &mut Watched,
        now: Timestamp,
    ) -> Result<()> {
        let set = |it: &Reliance, stage: Stage| {
            let max_age = it.doubted_after.or(it.max_age).map(|it| it.as_millis() as i64);
            let row = (&it.procedure, &it.sensor, stage, it.regulates, it.is_read, max_age);
            tx.run("REPLACE INTO sop_failed_sensors VALUES (?, ?, ?, ?, ?, ?)", row)?;
            it.outputs.iter().try_for_each(|output| outputs::order(tx, (&it.procedure, output), "sensor", 0))
        };
        news.marked.iter().try_for_each(|(it, stage)| set(it, *stage))?;
        let known = BTreeSet::from_iter(told_of(tx)?);
        let (mut untold, mut by_procedure) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for failure @ (it, why) in &news.failed {
            let is_told = known.contains(&it.sensor) || watched.may_tell(&it.sensor, now);
            set(it, if is_told { Stage::Told } else { Stage::Failed })?;
            let has_failed_a_run = has_just_failed_a_run(tx, it)?;
            if !is_told {
                notices::tell(
                    &self.jobs,
                    tx,
                    &it.procedure,
                    &format!("sensor {}", it.sensor),
                    &format!("It keeps failing: {why}."),
                )?;
            } else if !known.contains(&it.sensor) && !has_failed_a_run || !it.outputs.is_empty() {
                untold.push(failure);
            }
            if !has_failed_a_run {
                by_procedure.entry(&it.procedure).or_default().push(failure);
            }
        }
        for (procedure, failures) in by_procedure {
            catalog.find(procedure).map_or(Ok(()), |it| start_failure_steps(tx, it, &failures))?;
        }
        if untold.is_empty() {
            return Ok(());
        }
        let reasons: BTreeMap<_, _> = untold.iter().map(|(it, why)| (&it.sensor, why)).collect();
        let mut text = format!(
            "A sensor has failed: {}.\nProcedures that rely on it: {}.",
            listed(reasons.into_values(), ".\n"),
            listed(untold.iter().map(|it| &it.0.procedure), ", ")
        );
        let outputs = listed(untold.iter().flat_map(|it| &it.0.outputs), ", ");
        text.extend(
            (!outputs.is_empty()).then(|| format!("\nGoing to the safe state until it is back: {outputs}.")),
        );
        self.jobs.alert(tx, &text)
    }

    /// A device may come back with the state that it had, which is no event. A thermostat must start again all the same.
    fn resume(&self, catalog: &Catalog, it: &Reliance, now: Timestamp) -> Result<()> {
        let device = self.devices.find(&it.sensor).filter(|_| it.regulates && it.is_device);
        let (Some(procedure), Some(Device { described, state: Some(state), .. })) =
            (catalog.find(&it.procedure), device)
        else {
            return Ok(());
        };
        let understood = self.recent().voices.get(&pair(it)).and_then(|it| it.understood);
        let has_just_spoken = understood.is_some_and(|it| now.duration_since(it).as_secs() < 2);
        match has_just_spoken {
            true => Ok(()),
            false => {
                self.hear_again(procedure, &Reading::of_device(&described.name, described.topic, state), now)
            }
        }
    }
}

impl Watched {
    fn missed_from(&mut self, it: &Reliance, device: &Device, now: Timestamp) -> Option<Timestamp> {
        if device.available {
            self.unavailable_since.remove(&it.sensor);
            return None;
        }
        let since = *self.unavailable_since.entry(it.sensor.clone()).or_insert(now);
        since.checked_add(health::grace(device.described.origin)).ok()
    }

    fn may_tell(&mut self, sensor: &str, now: Timestamp) -> bool {
        self.told_at.retain(|(_, at)| now.duration_since(*at) < SignedDuration::from_hours(1));
        let earlier = self.told_at.iter().filter(|(told, at)| told == sensor && *at != now).count();
        if earlier < TOLD_IN_AN_HOUR && !self.told_at.contains(&(sensor.into(), now)) {
            self.told_at.push((sensor.into(), now));
        }
        earlier < TOLD_IN_AN_HOUR
    }
}

/// A run that read the sensor may have found out first. It has then told of that, and taken the steps for a failure.
fn has_just_failed_a_run(tx: &Tx, it: &Reliance) -> Result<bool> {
    let sql = "SELECT iif(abs(started_at - ?) < ?, coalesce(failure, ''), '') FROM sop_runs
               WHERE procedure = ? AND state NOT IN ('skipped', 'queued') AND source NOT LIKE ? || '%'
               ORDER BY id DESC LIMIT 1";
    let failure =
        tx.first(sql, (now(), JUST_NOW_MS, &it.procedure, FAILURE), |row| row.get::<_, String>(0))?;
    Ok(it.is_read && fold(&failure.unwrap_or_default()).contains(&fold(&it.sensor)))
}

/// These runs pass by the cooldown and the queue.
fn start_failure_steps(tx: &Tx, it: &Definition, failures: &[&(&Reliance, String)]) -> Result<()> {
    if it.on_failure.is_empty() {
        return Ok(());
    }
    for together in failures.chunks(if failures.len() > NAMED_AT_ONCE { failures.len() } else { 1 }) {
        let sensors = listed(together.iter().map(|it| &it.0.sensor), ", ");
        let cause = Cause::failure(&sensors, listed(together.iter().map(|it| &it.1), ". "));
        runs::add(tx, it, &cause, "{}", false)?;
    }
    Ok(())
}

/// Each once, and only the first few.
fn listed<'a>(all: impl Iterator<Item = &'a String>, between: &str) -> String {
    let all: BTreeSet<_> = all.map(String::as_str).collect();
    let more = all.len().checked_sub(NAMED_AT_ONCE).filter(|it| *it > 0).map(|it| format!("and {it} more"));
    all.into_iter().take(NAMED_AT_ONCE).chain(more.as_deref()).collect::<Vec<_>>().join(between)
}

#[test]
fn a_sensor_that_comes_and_goes_is_told_of_three_times_an_hour() {
    let mut watched = Watched::default();
    let told =
        [0, 1, 2, 3, 61].map(|minute| watched.may_tell("room", Timestamp::from_second(minute * 60).unwrap()));
    assert_eq!(told, [true, true, true, false, true]);
}
