//! Looking after procedures. The `procedures` tool, `/procedures`, the command line and the dashboard all come here.

mod command;
mod deleted;
mod standing;
mod tool;
pub mod trace;

use anyhow::Result;
use rockpool_supervisor::Home;
use rockpool_supervisor::store::Tx;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::command::obey;
pub use self::deleted::restore;
pub use self::standing::{Explanation, explain};
pub(super) use self::tool::Manage;
use super::definition::{self, Mode};
use super::explain::words::{listed, quoted};
use super::runs::{self, State};
use super::safety::planned;
use super::{approval, pauses};
use crate::Refused;

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Pause,
    Resume,
    /// Ends its runs under way.
    Cancel,
    Delete,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ProcedureChange")]
pub struct Changed {
    /// What was done, and what follows from it, in sentences.
    pub said: String,
}

/// The name of its folder, which may not load.
pub fn folder_name(home: &Home, name: &str) -> Result<String> {
    let all = definition::load_all(home)?;
    let own = all.into_iter().map(|it| it.0).find(|it| it == name);
    let found = own.map_or_else(|| definition::load(home, name).map(|it| it.name), Ok);
    found.map_err(|error| Refused::NotFound(format!("{error:#}")).into())
}

/// `name` is a folder's. A run under way is left to finish unless it is cancelled, as its last step may close what
/// its first opened.
pub fn change(tx: &Tx, home: &Home, name: &str, change: Change) -> Result<Changed> {
    let said = match change {
        Change::Pause if pauses::is_paused(tx, name)? => format!("{name} is paused already."),
        Change::Pause => {
            let left = let_go(tx, name, "it was paused")?;
            pauses::set(tx, name, true)?;
            format!("{name} is paused, and nothing starts it until it is resumed.{left}")
        }
        Change::Resume if pauses::set(tx, name, false)? => format!("{name} is resumed, from now on."),
        Change::Resume => format!("{name} was not paused."),
        Change::Cancel => {
            let open = runs::open_of(tx, name)?;
            open.iter().try_for_each(|run| runs::cancel(tx, run.id).map(drop))?;
            match listed(open.iter().map(|it| it.id.to_string()), "and").as_str() {
                "" => format!("{name} has no run under way."),
                ids => format!("Run {ids} of {name} is cancelled. What its steps have done stays done."),
            }
        }
        Change::Delete => {
            let left = let_go(tx, name, "it was deleted")?;
            keep_consent(tx, name)?;
            approval::revoke(tx, name)?;
            pauses::set(tx, name, false)?;
            deleted::put_away(tx, home, name)?;
            format!("{name} is deleted. `rockpool sop restore {name}` brings it back.{left}")
        }
    };
    Ok(Changed { said })
}

/// Cancels what is queued, and tells what becomes of the rest.
fn let_go(tx: &Tx, name: &str, why: &str) -> Result<String> {
    let mut said = String::new();
    for run in runs::open_of(tx, name)? {
        match run.state {
            State::Queued => drop(runs::end(tx, run.id, State::Cancelled, Some(why))?),
            _ => said += &format!(" Run {} is under way, and finishes unless it is cancelled.", run.id),
        }
    }
    let outputs = listed(planned::left_safe(tx, name)?.into_iter().map(quoted), "and");
    said.extend((!outputs.is_empty()).then(|| format!(" It leaves {outputs} in the safe state.")));
    Ok(said)
}

/// A run that an approval let switch something on may still switch it off, once the approval is gone.
fn keep_consent(tx: &Tx, name: &str) -> Result<()> {
    for run in runs::open_of(tx, name)? {
        let it = runs::definition(tx, run.id)?;
        if it.mode == Mode::Deterministic && approval::is_granted(tx, name, &it.digest())? {
            runs::set_confirmed(tx, run.id)?;
        }
    }
    Ok(())
}
