//! What a procedure does, and how it stands now.

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::store::Tx;
use schemars::JsonSchema;
use serde::Serialize;

use crate::sop::definition::{Definition, Mode};
use crate::sop::explain::words::{counted, quoted};
use crate::sop::explain::{self, Calendar};
use crate::sop::run::brief;
use crate::sop::runs::{self, State};
use crate::sop::safety::sensors;
use crate::sop::triggers::latches;
use crate::sop::{approval, pauses, variables};

/// Of a variable's value.
const SHOWN_BYTES: usize = 200;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ProcedureExplanation")]
pub struct Explanation {
    /// Its triggers and steps, a line each.
    pub does: Vec<String>,
    /// Its next run, its variables and what it waits for.
    pub now: Vec<String>,
    /// Whether `now` repeats words that a sender chose.
    #[serde(skip)]
    pub(super) has_outside_text: bool,
}

impl Explanation {
    pub fn lines(&self) -> Vec<String> {
        [&self.does[..], &[String::new()], &self.now].concat()
    }
}

pub fn explain(tx: &Tx, calendar: &Calendar, it: &Definition) -> Result<Explanation> {
    let (mut now, variables) = (Vec::new(), variables::of(tx, it)?);
    let mut has_outside_text = brief::has_outside_text(&variables.clone().into());
    now.extend(it.runnable().err().map(|error| format!("It can't run: {error:#}.")));
    now.push(match approval::is_granted(tx, &it.name, &it.digest())? {
        true => "It is approved.".into(),
        false if it.mode == Mode::Deterministic => {
            "It is not approved, so an owner is asked before each run.".into()
        }
        false => "It is not approved.".into(),
    });
    match pauses::all(tx)?.get(&it.name) {
        Some(since) => now.push(format!("It has been paused since {}.", calendar.exact(*since))),
        None => now.extend(calendar.next_run(it).map(|at| format!("Next run: {}.", calendar.exact(at)))),
    }
    for sensor in sensors::failed(tx, &it.name)? {
        now.push(format!("Its sensor {} has failed.", quoted(sensor)));
    }
    for (source, due) in latches::pending(tx, &it.name)? {
        has_outside_text |= brief::is_more_than_a_name(&source);
        now.push(format!("It starts on {} if {} stays as it is.", calendar.near(due), quoted(source)));
    }
    let (queued, started): (Vec<_>, _) =
        runs::open_of(tx, &it.name)?.into_iter().partition(|run| run.state == State::Queued);
    for run in started {
        now.push(format!("Run {} {}.", run.id, run.detail.as_deref().unwrap_or("is under way")));
    }
    now.extend((!queued.is_empty()).then(|| format!("Queued: {}.", counted(queued.len(), "run"))));
    now.push(match runs::last_of(tx, &it.name)? {
        Some(run) => format!("Last run: {}, {}.", calendar.exact(run.started_at), run.state),
        None => "No run of it has ended yet.".into(),
    });
    for (name, value) in variables {
        now.push(format!("The variable {} is {}.", quoted(name), shorten(&quoted(value), SHOWN_BYTES)));
    }
    Ok(Explanation { does: explain::sentences(tx, it)?, now, has_outside_text })
}
