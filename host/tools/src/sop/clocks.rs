//! Cron triggers. An occurrence is claimed in the transaction that records its run.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::Settings;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::{Tx, json};
use serde_json::json;

use super::catalog::Catalog;
use super::cause::Cause;
use super::definition::Definition;
use super::{notices, runs, start};
use crate::schedule::{Due, Missed, Place, Schedule};

/// Starts what is due, and returns where every schedule then stands.
pub(super) fn advance(jobs: &Jobs, tx: &Tx, catalog: &Catalog, now: Timestamp) -> Result<Vec<Place>> {
    let settings = &jobs.settings();
    let (zone, zone_name) = (&settings.timezone, settings.timezone.iana_name().unwrap_or_default());
    let stored = tx.all("SELECT * FROM sop_clocks", (), |row| {
        Ok(((row.get("procedure")?, row.get("line")?, row.get("zone")?), json(row, "place")?))
    })?;
    let mut stored: BTreeMap<(String, String, String), Option<Place>> = stored.into_iter().collect();
    let mut places = Vec::new();
    for definition in &catalog.sound {
        let mut lines = BTreeMap::new();
        for (cron, trigger) in definition.triggers.iter().filter_map(|it| Some((it.cron()?, it))) {
            lines.entry(cron.to_string()).or_insert((Schedule::Cron(cron), Vec::new())).1.push(trigger);
        }
        let mut due = Vec::new();
        for (line, (schedule, triggers)) in lines {
            let cause = Cause::cron(&line);
            let key = (definition.name.clone(), line, zone_name.to_owned());
            let before = stored.remove(&key).flatten();
            let mut place = before.clone().unwrap_or_else(|| Place::start(&schedule, zone, now));
            due.extend(place.advance(&schedule, zone, now).map(|it| (it, cause, triggers)));
            if before.as_ref() != Some(&place) {
                let row = (key.0, key.1, key.2, json!(place).to_string());
                tx.run("REPLACE INTO sop_clocks VALUES (?, ?, ?, ?)", row)?;
            }
            places.push(place);
        }
        // However many of its lines are due, a procedure runs once, for the newest.
        due.sort_by_key(|(due, ..)| std::cmp::Reverse(due.at));
        let mut fired = false;
        for (due, cause, triggers) in due {
            log_missed(jobs, tx, definition, &cause.shown, &due)?;
            let payload = json!({"due": local(settings, due.at), "late": due.late});
            match start::admit(&triggers, &payload) {
                Err(unmet) => runs::add_skip(tx, definition, &cause.shown, &format!("{unmet:#}"))?,
                Ok(()) if fired => {
                    runs::add_skip(tx, definition, &cause.shown, "another of its cron lines was due too")?
                }
                Ok(()) => {
                    start::triggered(jobs, tx, definition, &cause, &payload)?;
                    fired = true;
                }
            }
        }
    }
    // A broken procedure keeps its place, so that what it misses is logged once it is mended.
    for key in stored.into_keys().filter(|key| catalog.broken.iter().all(|(name, _)| *name != key.0)) {
        tx.run("DELETE FROM sop_clocks WHERE procedure = ? AND line = ? AND zone = ?", key)?;
    }
    Ok(places)
}

fn log_missed(jobs: &Jobs, tx: &Tx, definition: &Definition, cause: &str, due: &Due) -> Result<()> {
    let Some(Missed { first, count }) = due.missed else { return Ok(()) };
    let more = if count == Missed::MOST { " or more" } else { "" };
    let missed = format!("missed {count}{more}, from {} on", local(&jobs.settings(), first));
    runs::add_skip(tx, definition, cause, &missed)?;
    let text = format!(
        "The procedure {} ({cause}) {missed}. Rockpool or the procedure was not running, or the clock was set \
         forward. Only the newest occurrence is made up for.",
        definition.name
    );
    notices::tell(jobs, tx, &definition.name, cause, &text)
}

fn local(settings: &Settings, at: Timestamp) -> String {
    at.to_zoned_datetime(settings.timezone.clone()).strftime("%Y-%m-%dT%H:%M:%S%:z").to_string()
}
