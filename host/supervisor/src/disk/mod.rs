//! Keeping room on the home's disk: a reserve that no group may use, and a ballast file for when something else does.

mod guard;

use std::fs::{self, File};

use anyhow::Result;
use rustix::fs::{FallocateFlags, fallocate, statvfs};

pub(crate) use self::guard::{Guard, Overrun, Standing};
use crate::host::Host;
use crate::{Home, LimitsConfig};

const MIB: u64 = 1 << 20;
const BALLAST: &str = "reserve";
const BALLAST_BYTES: u64 = 16 * MIB;
/// The fault that `status` shows while the reserve is in use.
const LOW: &str = "disk";
/// What ext4 allows for each file. Running out of inodes is then running out of space.
const BYTES_PER_INODE: u64 = 16 << 10;

#[derive(Clone, Copy)]
struct Space {
    total: u64,
    free: u64,
}

impl Space {
    /// Some network file systems report no size at all.
    fn of(home: &Home) -> Option<Self> {
        let it = statvfs(home.root()).ok().filter(|it| it.f_blocks > 0)?;
        let by_inodes = if it.f_files > 0 { it.f_favail.saturating_mul(BYTES_PER_INODE) } else { u64::MAX };
        Some(Self {
            total: it.f_blocks.saturating_mul(it.f_frsize),
            free: it.f_bavail.saturating_mul(it.f_frsize).min(by_inodes),
        })
    }

    fn reserve(self, limits: &LimitsConfig) -> u64 {
        limits.disk_reserve_mb.map_or((self.total / 10).min(512 * MIB), |mb| u64::from(mb) * MIB)
    }
}

/// Whether the disk has less room than a turn may need.
pub(crate) fn is_full(home: &Home) -> bool {
    Space::of(home).is_some_and(|it| it.free < MIB)
}

/// Returns whether there was one.
pub(crate) fn drop_ballast(home: &Home) -> bool {
    fs::remove_file(home.data(BALLAST)).is_ok()
}

/// The daemon's watch on the disk as a whole.
#[derive(Default)]
pub(crate) struct Reserve {
    /// What was last recorded. Nothing, at the start.
    low: Option<bool>,
    has_ballast: bool,
}

impl Reserve {
    /// Gives up the ballast when the disk is nearly full, and takes it again when there is room. The owner hears
    /// once of each time that the reserve is in use.
    pub fn tend(&mut self, host: &Host) -> Result<()> {
        let Some(space) = Space::of(&host.home) else { return Ok(()) };
        let reserve = space.reserve(&host.settings().limits);
        let ballast = BALLAST_BYTES.min(space.total / 20);
        if space.free < ballast.max(MIB) {
            self.has_ballast = false;
            if drop_ballast(&host.home) {
                tracing::warn!("the disk is full, so data/{BALLAST} is given up to keep Rockpool working");
            }
        } else if !self.has_ballast && space.free > reserve + 2 * ballast {
            // Not every file system can set space aside, and Rockpool works without.
            self.has_ballast = true;
            let file = File::options().write(true).create(true).truncate(false).open(host.home.data(BALLAST));
            file.and_then(|it| Ok(fallocate(it, FallocateFlags::empty(), 0, ballast)?)).ok();
        }
        // It must rise well clear, or a disk that hovers at the line would be news each time.
        let low = space.free < if self.low == Some(true) { reserve + 2 * ballast } else { reserve };
        if self.low != Some(low) {
            let cause = format!(
                "the disk that holds {} has only {} MiB left, so no group may store more; free some space on it",
                host.home.root().display(),
                space.free / MIB
            );
            host.commit(|tx| match low {
                true if tx.raise_fault(LOW, &cause)? => tx.tell_owner_later(&cause),
                true => Ok(()),
                false => tx.clear_fault(LOW).map(drop),
            })?;
            self.low = Some(low);
        }
        Ok(())
    }
}
