//! Stopping a sandbox that takes more of the disk than its group may have.
//!
//! No backend has a quota that works everywhere, so the host watches. Asking for the disk's free space is cheap, and
//! is done the more often the less is left. The group's folders are measured only when that has fallen far enough.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use rockpool_container::Plan;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

use super::{MIB, Space};
use crate::host::Host;
use crate::{GroupId, lock};

const MAX_DEFAULT_BYTES: u64 = 10 << 30;
/// The fastest that a sandbox is expected to write.
const BYTES_PER_MS: u64 = 2 * MIB;
const PACE_MS: (u64, u64) = (20, 5000);
/// Somebody else may be freeing space as fast as the group takes it.
const MEASURE_EVERY: Duration = Duration::from_secs(60);
/// A folder that takes longer to measure holds up no start.
const FIRST_MEASURE: Duration = Duration::from_millis(500);
/// What a group that is over its limit may still add, so that it can talk and tidy up.
const SLACK: u64 = MIB;
/// How long the other sandboxes' guards have to find the one that is filling the disk.
const OWN_UP: Duration = Duration::from_secs(1);
/// After so many stops with no tidying up, a group gets no sandbox.
const STRIKES: u32 = 2;

/// Why a sandbox must stop. Each has the cause and the fix.
#[derive(Clone)]
pub(crate) enum Overrun {
    /// Its group's files grew past what it may have.
    Own(String),
    /// The reserve is going, and no group's folders explain it. A sandbox may be writing to an extra mount.
    Unexplained(String),
}

pub(crate) struct Guard {
    host: Arc<Host>,
    group: GroupId,
    folders: Arc<[PathBuf]>,
    free_at_start: u64,
    first_size: FirstSize,
}

enum FirstSize {
    Known(u64),
    Coming(JoinHandle<u64>),
}

/// The group's size and the disk's free space at one moment.
#[derive(Clone, Copy)]
struct Seen {
    size: u64,
    free: u64,
    at: Instant,
}

impl Guard {
    /// Call this before the sandbox starts. It fails if the group keeps overrunning its limit.
    pub async fn new(host: &Arc<Host>, group: &GroupId, plan: &Plan) -> Result<Self> {
        let folders: Arc<[_]> =
            plan.mounts.iter().filter(|it| it.writable).map(|it| it.source.clone()).collect();
        let (space, mut measuring) = (Space::of(&host.home), measure(&folders));
        let strikes = lock(&host.overruns).get(group).map_or(0, |(strikes, _)| *strikes);
        let first_size =
            match timeout(if strikes > 0 { Duration::MAX } else { FIRST_MEASURE }, &mut measuring).await {
                Ok(size) => FirstSize::Known(size?),
                Err(_) => FirstSize::Coming(measuring),
            };
        let free_at_start = space.map_or(u64::MAX, |it| it.free);
        let guard = Self { host: Arc::clone(host), group: group.clone(), folders, free_at_start, first_size };
        if let (1.., Some(space), FirstSize::Known(size)) = (strikes, space, &guard.first_size) {
            let (most, reserve) = guard.limits(space);
            if *size <= most && space.free >= reserve {
                lock(&host.overruns).remove(group);
            } else {
                ensure!(strikes < STRIKES, "{}; it gets no turn until then", guard.describe(*size, space));
            }
        }
        Ok(guard)
    }

    /// Returns when the sandbox must stop.
    pub async fn watch(mut self) -> Overrun {
        let size = match &mut self.first_size {
            FirstSize::Known(size) => *size,
            FirstSize::Coming(measuring) => measuring.await.unwrap_or_default(),
        };
        let mut seen = Seen { size, free: self.free_at_start, at: Instant::now() };
        // The least that it has held, and from that what it may hold although it is over its limit.
        let mut least = size;
        let mut unexplained_since: Option<Instant> = None;
        loop {
            let Some(space) = Space::of(&self.host.home) else { return std::future::pending().await };
            let (most, reserve) = self.limits(space);
            let most = most.max(least + SLACK);
            let (taken, low) = (seen.free.saturating_sub(space.free), space.free < reserve);
            let allowance =
                if low { (reserve / 16).max(SLACK) } else { u64::MAX }.min(most.saturating_sub(seen.size));
            if taken > allowance || seen.at.elapsed() > MEASURE_EVERY && space.free != seen.free {
                let began = Instant::now();
                let size = measure(&self.folders).await.unwrap_or_default();
                let grown = size.saturating_sub(seen.size);
                if size > most || low && taken > allowance && grown >= taken / 4 {
                    let mut overruns = lock(&self.host.overruns);
                    let strikes = overruns.get(&self.group).map_or(0, |(strikes, _)| *strikes);
                    overruns.insert(self.group.clone(), (strikes + 1, Instant::now()));
                    self.host.announce();
                    return Overrun::Own(self.describe(size, space));
                }
                if low && taken > allowance {
                    unexplained_since.get_or_insert_with(Instant::now);
                }
                least = least.min(size);
                // In the reserve, small additions add up.
                if !low || taken > allowance || size < seen.size {
                    (seen.size, seen.free) = (size, space.free);
                }
                seen.at = Instant::now();
                // Others' writing must not keep a large folder being measured without pause.
                sleep(began.elapsed()).await;
            }
            if let Some(since) = unexplained_since.take_if(|since| since.elapsed() > OWN_UP)
                && low
                && lock(&self.host.overruns).values().all(|(_, at)| *at + OWN_UP < since)
            {
                return Overrun::Unexplained(format!(
                    "the disk that holds {} is filling up, so sandboxes were stopped; free some space on it",
                    self.host.home.root().display()
                ));
            }
            seen.free = seen.free.max(space.free);
            let room = space.free.saturating_sub(reserve).min(most.saturating_sub(seen.size + taken));
            sleep(Duration::from_millis((room / BYTES_PER_MS).clamp(PACE_MS.0, PACE_MS.1))).await;
        }
    }

    /// The group's own, and the reserve.
    fn limits(&self, space: Space) -> (u64, u64) {
        let settings = self.host.settings();
        let chosen = settings.group(&self.group).and_then(|it| it.disk_mb).or(settings.limits.disk_mb);
        let most = chosen.map_or((space.total / 4).min(MAX_DEFAULT_BYTES), |mb| u64::from(mb.get()) * MIB);
        (most, space.reserve(&settings.limits))
    }

    fn describe(&self, size: u64, space: Space) -> String {
        let (group, (most, _)) = (&self.group, self.limits(space));
        let holds = format!("the group {group} was stopped, as it holds {} MiB", size / MIB);
        if size > most {
            let most = most / MIB;
            format!(
                "{holds} and may hold {most}; delete files in groups/{group}, or raise groups.{group}.disk_mb"
            )
        } else {
            let free = space.free / MIB;
            format!(
                "{holds} and the disk has only {free} left; delete files in groups/{group}, or free other space"
            )
        }
    }
}

/// What the files take on the disk, with at least a block for each. No link is followed.
fn measure(folders: &Arc<[PathBuf]>) -> JoinHandle<u64> {
    let folders = Arc::clone(folders);
    tokio::task::spawn_blocking(move || {
        let found =
            folders.iter().flat_map(walkdir::WalkDir::new).flatten().filter_map(|it| it.metadata().ok());
        found.map(|it| (it.blocks() * 512 / it.nlink().max(1)).max(4096)).sum()
    })
}
