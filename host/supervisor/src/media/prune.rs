//! Removes files that are too old, or that put a group over its share.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::folder::{Folder, Way, off_thread};
use crate::host::Host;
use crate::store::json;
use crate::{GroupId, OutgoingFile};

const EVERY: Duration = Duration::from_secs(3600);
/// A file this new may be on its way to the agent or into the outbox.
const FRESH: Duration = Duration::from_secs(60);

pub(crate) async fn prune(host: Arc<Host>) {
    loop {
        for way in [Way::In, Way::Out] {
            for folder in fs::read_dir(way.path(&host.home)).into_iter().flatten().flatten() {
                // So that an install with no files starts no thread.
                let has_files = fs::read_dir(folder.path()).is_ok_and(|mut files| files.next().is_some());
                if has_files
                    && let Ok(group) = GroupId::try_from(folder.file_name().to_string_lossy().into_owned())
                {
                    make_room(&host, way, &group).await;
                }
            }
        }
        tokio::time::sleep(EVERY).await;
    }
}

/// Returns how many bytes are left in the folder.
pub(super) async fn make_room(host: &Arc<Host>, way: Way, group: &GroupId) -> u64 {
    let (host, owned) = (Arc::clone(host), group.clone());
    let left = off_thread(move || sweep(&host, way, &owned)).await;
    left.inspect_err(|error| tracing::warn!("cannot remove old files of {group}: {error:#}")).unwrap_or(0)
}

fn sweep(host: &Host, way: Way, group: &GroupId) -> Result<u64> {
    let config = &host.settings().media;
    let max_age = Duration::from_secs(u64::from(config.keep_days.get()) * 86_400);
    let Folder(folder) = Folder::open(&way.path(&host.home), group)?;
    let mut files = Vec::new();
    for entry in folder.entries()?.flatten() {
        // It may have been renamed or removed since it was listed.
        if let Some(about) = entry.metadata().ok().filter(|it| it.is_file()) {
            let age = about.modified()?.into_std().elapsed().unwrap_or_default();
            files.push((Reverse(age), about.len(), entry.file_name()));
        }
    }
    files.sort_unstable();
    let needed = if way == Way::Out { unsent(host)? } else { HashSet::new() };
    let mut total = files.iter().map(|(_, size, _)| size).sum();
    for (Reverse(age), size, name) in files {
        if (age > max_age || (total > config.keep_bytes() && age > FRESH)) && !needed.contains(&name) {
            match folder.remove_file(&name) {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
                _ => total -= size,
            }
        }
    }
    Ok(total)
}

/// A failed send counts, as the owner can still repeat it.
fn unsent(host: &Host) -> Result<HashSet<OsString>> {
    let sql = "SELECT file FROM outbox WHERE state != 'sent' AND file IS NOT NULL";
    let files = host.store.read(|tx| tx.all(sql, (), |row| json::<OutgoingFile>(row, "file")))?;
    Ok(files.iter().flatten().filter_map(|file| file.path.file_name()).map(OsString::from).collect())
}
