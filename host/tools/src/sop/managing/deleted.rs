//! Deleted procedures, kept with their variables so that they can be restored.

use std::fs;

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::Home;
use rockpool_supervisor::store::{Tx, now};

use super::Changed;
use crate::sop::{definition, variables};

/// Within `sops/`, where nothing loads it. Each folder there is named `NAME.MILLISECONDS`.
const DELETED: &str = ".deleted";
const KEPT_DELETED: usize = 50;

pub(super) fn put_away(tx: &Tx, home: &Home, name: &str) -> Result<()> {
    let (all, earlier) = (definition::folder(home), list(home));
    for (at, name) in earlier.iter().rev().skip(KEPT_DELETED - 1) {
        let oldest = place(name, *at);
        match fs::remove_dir_all(all.join(&oldest)) {
            Ok(()) => variables::remove(tx, &oldest)?,
            Err(error) => tracing::warn!("cannot remove sops/{oldest}: {error}"),
        }
    }
    // It is the newest, even if the clock has been set back.
    let to = place(name, earlier.last().map_or(0, |it| it.0.saturating_add(1)).max(now()));
    variables::rename(tx, name, &to)?;
    fs::create_dir_all(all.join(DELETED))
        .and_then(|()| fs::rename(all.join(name), all.join(&to)))
        .and_then(|()| fs::File::open(&all)?.sync_all())
        .with_context(|| format!("cannot move sops/{name} to sops/{DELETED}"))
}

/// Brings back the last procedure of that name that was deleted. It has no approval.
pub fn restore(tx: &Tx, home: &Home, name: &str) -> Result<Changed> {
    let (all, deleted) = (definition::folder(home), list(home));
    let (at, _) = deleted.iter().rfind(|it| it.1 == name).with_context(|| {
        let mut names: Vec<_> = deleted.iter().map(|it| it.1.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        format!("no procedure {name:?} was deleted; those that were: [{}]", names.join(", "))
    })?;
    ensure!(!all.join(name).exists(), "there is a procedure {name} again; rename its folder in sops/ first");
    let from = place(name, *at);
    variables::rename(tx, &from, name)?;
    fs::rename(all.join(&from), all.join(name)).with_context(|| format!("cannot move sops/{from}"))?;
    Ok(Changed { said: format!("{name} is back. Approve it again with `rockpool sop approve {name}`.") })
}

/// Its path within `sops/`, under which its variables are kept too.
fn place(name: &str, at: i64) -> String {
    format!("{DELETED}/{name}.{at}")
}

/// When each was deleted, and its name, oldest first.
fn list(home: &Home) -> Vec<(i64, String)> {
    let read = |entry: fs::DirEntry| {
        let folder = entry.file_name().into_string().ok()?;
        let (name, at) = folder.rsplit_once('.')?;
        Some((at.parse().ok()?, name.to_owned()))
    };
    let entries = fs::read_dir(definition::folder(home).join(DELETED)).into_iter().flatten().flatten();
    let mut deleted: Vec<_> = entries.filter_map(read).collect();
    deleted.sort();
    deleted
}
