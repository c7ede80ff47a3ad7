//! Cron and sun triggers. An occurrence is claimed in the transaction that records its run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::{Tx, json};
use rockpool_supervisor::{Location, Settings};
use serde_json::json;

use crate::schedule::{Due, Missed, Place};
use crate::sop::definition::{Definition, Source, Trigger};
use crate::sop::runs::cause::Cause;
use crate::sop::runs::{self, start};
use crate::sop::world::World;
use crate::sop::{Procedures, notices, pauses};

/// The triggers of a procedure that share a schedule, which has come.
struct Occurrence<'a> {
    it: &'a Definition,
    triggers: Vec<&'a Trigger>,
    cause: Cause,
    due: Due,
}

impl Procedures {
    /// Starts what is due, and returns where every schedule then stands.
    pub(crate) fn advance_clocks(&self, tx: &Tx, now: Timestamp) -> Result<Vec<Place>> {
        let (catalog, settings, paused) = (self.catalog(), self.jobs.settings(), pauses::all(tx)?);
        let stored = tx.all("SELECT * FROM sop_clocks", (), |row| {
            Ok(((row.get("procedure")?, row.get("line")?, row.get("zone")?), json(row, "place")?))
        })?;
        let mut stored: BTreeMap<(String, String, String), Option<Place>> = stored.into_iter().collect();
        let (mut places, mut occurrences) = (Vec::new(), Vec::new());
        for it in &catalog.sound {
            let mut lines = BTreeMap::new();
            for trigger in &it.triggers {
                let Some(schedule) = trigger.schedule(settings.location) else { continue };
                lines.entry(line_of(trigger, &settings)).or_insert((schedule, Vec::new())).1.push(trigger);
            }
            for ((line, zone, shown), (schedule, triggers)) in lines {
                let key = (it.name.clone(), line, zone);
                let before = stored.remove(&key).flatten();
                let mut place =
                    before.clone().unwrap_or_else(|| Place::start(&*schedule, &settings.timezone, now));
                // What falls in a pause is not missed, and is not made up for.
                let due = place
                    .advance(&*schedule, &settings.timezone, now)
                    .filter(|_| !paused.contains_key(&it.name));
                occurrences.extend(due.map(|due| Occurrence {
                    it,
                    triggers,
                    cause: Cause::timed(shown),
                    due,
                }));
                if before.as_ref() != Some(&place) {
                    let row = (key.0, key.1, key.2, json!(place).to_string());
                    tx.run("REPLACE INTO sop_clocks VALUES (?, ?, ?, ?)", row)?;
                }
                places.push(place);
            }
        }
        self.start_runs(tx, occurrences)?;
        // A broken procedure keeps its place, so that what it misses is logged once it is mended.
        for key in stored.into_keys().filter(|key| !catalog.is_broken(&key.0)) {
            tx.run("DELETE FROM sop_clocks WHERE procedure = ? AND line = ? AND zone = ?", key)?;
        }
        Ok(places)
    }

    /// However many of its lines are due, a procedure runs once, for the newest.
    fn start_runs(&self, tx: &Tx, mut occurrences: Vec<Occurrence>) -> Result<()> {
        let (settings, mut chosen, mut starts) = (self.jobs.settings(), BTreeSet::new(), Vec::new());
        occurrences.sort_by_key(|it| std::cmp::Reverse(it.due.at));
        for Occurrence { it, triggers, cause, due } in occurrences {
            self.log_missed(tx, it, &cause.shown, &due)?;
            let mut payload = json!({"due": local(&settings, due.at), "late": due.late});
            if let Some(Source::Sun { event, .. }) = triggers.first().map(|it| &it.source) {
                payload["event"] = json!(event);
            }
            let mut world = World::of_trigger(tx, &settings, &self.devices, it)?;
            world.kind = Some(crate::sop::runs::cause::kind(&cause.shown));
            match start::admit(&triggers, &payload, &world) {
                Err(unmet) => runs::add_skip(tx, it, &cause.shown, &format!("{unmet:#}"))?,
                Ok(()) if chosen.insert(&it.name) => starts.push((due.at, it, cause, payload)),
                Ok(()) => runs::add_skip(tx, it, &cause.shown, "another of its cron lines was due too")?,
            }
        }
        // After a night off, "lights on at sunset" must come before "lights off at sunrise".
        starts.sort_by_key(|(at, ..)| *at);
        starts.iter().try_for_each(|(_, it, cause, payload)| {
            start::triggered(&self.jobs, tx, it, cause, payload).map(drop)
        })
    }

    fn log_missed(&self, tx: &Tx, it: &Definition, cause: &str, due: &Due) -> Result<()> {
        let Some(Missed { first, count }) = due.missed else { return Ok(()) };
        let more = if count == Missed::MOST { " or more" } else { "" };
        let missed = format!("missed {count}{more}, from {} on", local(&self.jobs.settings(), first));
        runs::add_skip(tx, it, cause, &missed)?;
        let text = format!(
            "The procedure {} ({cause}) {missed}. Rockpool or the procedure was not running, or the clock was set \
             forward. Only the newest occurrence is made up for.",
            it.name
        );
        notices::tell(&self.jobs, tx, &it.name, cause, &text)
    }
}

/// The schedule, what else its times depend on, and how the log shows it. It starts afresh when either changes.
fn line_of(trigger: &Trigger, settings: &Settings) -> (String, String, String) {
    match (trigger.cron(), settings.location) {
        (None, Some(Location { latitude, longitude })) => {
            (trigger.source.to_string(), format!("{latitude} {longitude}"), trigger.source.to_string())
        }
        (cron, _) => {
            let line = cron.map(|it| it.to_string()).unwrap_or_default();
            (line.clone(), settings.timezone.iana_name().unwrap_or_default().into(), format!("cron {line}"))
        }
    }
}

fn local(settings: &Settings, at: Timestamp) -> String {
    at.to_zoned_datetime(settings.timezone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}
