//! A login's folder: the library's database, a mark that linking finished, and the lock that admits one client.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

const MARK: &str = "linked";
const LOCK: &str = "lock";

/// Holds the lock. Two clients on one login would throw each other out, and corrupt its keys.
pub struct Login {
    pub(super) folder: PathBuf,
    _lock: File,
}

impl Login {
    pub fn lock(folder: &Path) -> Result<Self> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let file = made
            .and_then(|()| File::create(folder.join(LOCK)))
            .with_context(|| format!("cannot open {}; check its owner", folder.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(Self { folder: folder.into(), _lock: file }),
            Err(TryLockError::WouldBlock) => {
                bail!("this WhatsApp login is in use; stop that `rockpool run` or `rockpool whatsapp` first")
            }
            Err(TryLockError::Error(error)) => {
                Err(error).context("cannot lock the login; keep it on a local disk")
            }
        }
    }

    pub fn is_linked(&self) -> bool {
        linked_at(&self.folder).is_some()
    }

    /// From now on a daemon connects with it.
    pub fn finish(&self) -> Result<()> {
        let mark = File::create(self.folder.join(MARK));
        mark.and_then(|it| it.sync_all()).context("cannot save the WhatsApp login")
    }

    /// Deletes the keys. The mark goes first, so that half a login is never used.
    pub(super) fn erase(&self) -> Result<()> {
        let erase = || -> std::io::Result<()> {
            match fs::remove_file(self.folder.join(MARK)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                if entry.file_name() != LOCK {
                    fs::remove_file(entry.path())?;
                }
            }
            Ok(())
        };
        erase().with_context(|| format!("cannot empty {}", self.folder.display()))
    }
}

pub fn linked_at(folder: &Path) -> Option<SystemTime> {
    folder.join(MARK).metadata().and_then(|it| it.modified()).ok()
}
