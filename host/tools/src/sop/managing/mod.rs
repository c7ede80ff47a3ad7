//! Looking after procedures. The `procedures` tool, `/procedures`, the command line and the dashboard all come here.

mod command;
mod standing;
mod tool;
pub mod trace;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::Home;
use rockpool_supervisor::store::{Tx, now};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::command::obey;
pub use self::standing::{Explanation, explain};
pub(super) use self::tool::Manage;
use super::explain::words::{listed, quoted};
use super::runs::{self, State};
use super::safety::planned;
use super::{approval, definition, pauses, variables};
use crate::Refused;

/// Within `sops/`, where nothing loads it. Each folder there is named `NAME.MILLISECONDS`.
const DELETED: &str = ".deleted";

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
            approval::revoke(tx, name)?;
            pauses::set(tx, name, false)?;
            variables::remove(tx, name)?;
            let all = definition::folder(home);
            fs::create_dir_all(all.join(DELETED))
                .and_then(|()| {
                    fs::rename(all.join(name), all.join(DELETED).join(format!("{name}.{}", now())))
                })
                .and_then(|()| fs::File::open(&all)?.sync_all())
                .with_context(|| format!("cannot move sops/{name} to sops/{DELETED}"))?;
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

/// Brings back the last procedure of that name that was deleted. It has no approval.
pub fn restore(home: &Home, name: &str) -> Result<Changed> {
    let all = definition::folder(home);
    let mut deleted: Vec<(String, i64, PathBuf)> = Vec::new();
    for entry in fs::read_dir(all.join(DELETED)).into_iter().flatten().flatten() {
        let folder = entry.file_name().to_string_lossy().into_owned();
        let parts = folder.rsplit_once('.').and_then(|(name, at)| Some((name.to_owned(), at.parse().ok()?)));
        deleted.extend(parts.map(|(name, at)| (name, at, entry.path())));
    }
    deleted.sort();
    let (.., folder) = deleted.iter().rfind(|it| it.0 == name).with_context(|| {
        let mut names: Vec<_> = deleted.iter().map(|it| it.0.as_str()).collect();
        names.dedup();
        format!("no procedure {name:?} was deleted; those that were: [{}]", names.join(", "))
    })?;
    ensure!(!all.join(name).exists(), "there is a procedure {name} again; rename its folder in sops/ first");
    fs::rename(folder, all.join(name)).with_context(|| format!("cannot move {}", folder.display()))?;
    Ok(Changed { said: format!("{name} is back. Approve it again with `rockpool sop approve {name}`.") })
}
