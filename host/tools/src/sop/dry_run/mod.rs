//! What a procedure would have done last week. The stored history goes through the live triggers' own logic, and
//! nothing is called, sent or written.

mod replay;
mod timeline;
mod walk;

use std::sync::Arc;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::{Settings, Store};
use schemars::JsonSchema;
use serde::Serialize;

use self::replay::Replay;
use self::timeline::Timeline;
use super::definition::Definition;
use super::explain::Calendar;
use super::explain::words::{counted, listed, quoted, times};
use crate::devices::Devices;

const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
/// The latest, in a sentence.
const NAMED_FIRINGS: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct DryRun {
    /// Null if none of its triggers has a history.
    pub fired: Option<usize>,
    /// The latest 100, oldest first.
    pub firings: Vec<Firing>,
    /// The outcome and what limits it, in sentences.
    pub said: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Firing {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
    pub device: Option<String>,
}

/// [`of`], on another thread than the daemon's one.
pub(super) async fn aside(
    store: &Store,
    settings: &Arc<Settings>,
    devices: &Devices,
    it: &Definition,
) -> Result<DryRun> {
    let (store, settings, devices, it) = (store.clone(), Arc::clone(settings), devices.clone(), it.clone());
    tokio::task::spawn_blocking(move || of(&store, &settings, &devices, &it)).await?
}

pub fn of(store: &Store, settings: &Settings, devices: &Devices, it: &Definition) -> Result<DryRun> {
    let (until, calendar) = (Timestamp::now(), Calendar::of(settings));
    let timeline = Timeline::read(store, &calendar, devices, it, until - WEEK..until)?;
    if !timeline.has_triggers {
        let said = ["There is no history to try this on.".into()].into_iter().chain(timeline.gaps).collect();
        return Ok(DryRun { fired: None, firings: Vec::new(), said });
    }
    let replay = Replay::through(&timeline, settings, devices, it);
    let period = match replay.stopped_at.or(timeline.cut_at) {
        Some(end) => format!("From {} to {}", calendar.near(timeline.span.start), calendar.near(end)),
        None => "Last week".into(),
    };
    let mut said = vec![format!("{period} this would {}.", outcome(&replay, &calendar))];
    said.extend(
        replay.stopped_at.or(timeline.cut_at).map(|_| "The rest of the week is too much to try.".into()),
    );
    said.extend(steps(&replay, it));
    said.extend(timeline.gaps.iter().cloned());
    Ok(DryRun { fired: Some(replay.fired), firings: replay.latest.into(), said })
}

fn outcome(replay: &Replay, calendar: &Calendar) -> String {
    let named = replay.latest.iter().skip(replay.latest.len().saturating_sub(NAMED_FIRINGS)).map(|it| {
        let device = it.device.as_deref().map(|it| format!(" ({})", quoted(it))).unwrap_or_default();
        format!("{}{device}", calendar.near(it.at))
    });
    match replay.fired {
        0 => "not have fired".into(),
        count @ ..=NAMED_FIRINGS => format!("have fired {}: {}", times(count), listed(named, "and")),
        count => format!("have fired {}, lastly {}", times(count), listed(named, "and")),
    }
}

/// Only what the number of firings does not tell.
fn steps(replay: &Replay, it: &Definition) -> Vec<String> {
    let tally = &replay.walker.tally;
    let mut said = Vec::new();
    let first_unknown = tally.unknown.keys().next().copied().unwrap_or(u32::MAX);
    for (number, step) in it.all_steps().filter(|(number, _)| !it.is_for_failure(*number)) {
        let (count, title) = (tally.taken.get(&number).copied().unwrap_or(0), quoted(step.title.as_str()));
        said.extend(match count {
            _ if count == replay.fired || number >= first_unknown => None,
            0 => Some(format!("Step {number}, {title}, would never have run.")),
            _ => Some(format!("Step {number}, {title}, would have run {}.", times(count))),
        });
    }
    for (number, count) in &tally.failed {
        let runs = counted(*count, "run");
        said.push(format!("{runs} would have failed at step {number}, for lack of a value that it reads."));
    }
    said.extend(
        tally
            .unknown
            .keys()
            .next()
            .map(|it| format!("From step {it} on, the history can't tell what follows.")),
    );
    let more = [
        (replay.passed_over, "passed over, as it was busy or cooling down"),
        (replay.unreadable, "of no use to a trigger's condition, for lack of a value"),
        (replay.unsure, "not judged, as a trigger reads a variable that can't be known"),
    ];
    let more = more.into_iter().filter(|(count, _)| *count > 0);
    said.extend(more.map(|(count, why)| format!("{} would have been {why}.", counted(count, "event"))));
    said
}
