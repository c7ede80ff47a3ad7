//! Finding an install: its home, its database, its lock and its executables.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::{Home, Store, receipts, store};

/// Every crate's migrations. A released entry never changes; new ones go at the end.
const MIGRATIONS: &[&str] = &[
    store::SCHEMA,
    store::TRUST_SCHEMA,
    receipts::SCHEMA,
    store::CHAT_LIFE_SCHEMA,
    rockpool_tools::memory::SCHEMA,
    rockpool_proxy::USAGE_SCHEMA,
    rockpool_supervisor::jobs::SCHEMA,
    rockpool_tools::tasks::SCHEMA,
    rockpool_tools::sop::SCHEMA,
    rockpool_gateway::tokens::SCHEMA,
    rockpool_gateway::links::SCHEMA,
    rockpool_supervisor::retention::SCHEMA,
    rockpool_tools::memory::PRUNING_SCHEMA,
    crate::commands::import::SCHEMA,
    store::THREAD_SCHEMA,
    store::GROWTH_SCHEMA,
    store::RECOVERY_SCHEMA,
    rockpool_tools::tasks::LOSSES_SCHEMA,
    rockpool_tools::sop::QUEUE_SCHEMA,
];

#[derive(Clone)]
pub struct Install {
    pub home: Home,
}

impl Install {
    pub fn open() -> Result<Self> {
        let chosen = std::env::var_os("ROCKPOOL_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(std::env::home_dir()?.join(".rockpool")));
        Ok(Self { home: Home::open(&path.context("this user has no home folder; set ROCKPOOL_HOME")?)? })
    }

    pub fn store(&self) -> Result<Store> {
        // Of two processes that open it at once, one copies and migrates it, and the other waits.
        let lock = File::open(self.home.data("")).and_then(|folder| folder.lock().map(|()| folder));
        let _lock = lock.context("cannot lock the home; check its owner, and keep it on a local disk")?;
        crate::snapshot::before_upgrade(self, MIGRATIONS.len())?;
        Store::open(&self.database(), MIGRATIONS)
    }

    pub fn database(&self) -> PathBuf {
        self.home.data("rockpool.db")
    }

    /// An editor that stands in for a daemon does not count.
    pub fn daemon_runs(&self) -> bool {
        crate::acp::daemon_runs(&self.home.data(""))
    }

    /// Has a running daemon look at the database now, rather than at its next poll. Any connection does that.
    pub fn wake_daemon(&self) {
        rockpool_channels::terminal::daemon_answers(&self.home.data(""));
    }

    /// Takes the lock that makes a process the home's one daemon. It lasts as long as the file is open.
    pub fn try_lock(&self) -> Result<Option<File>> {
        let file = lock_file(&self.home, "rockpool.lock")?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).context("cannot lock the home; keep it on a local disk")
            }
        }
    }
}

/// Opens a lock's file in `data/`, without taking the lock.
pub fn lock_file(home: &Home, name: &str) -> Result<File> {
    let path = home.data(name);
    File::create(&path).with_context(|| format!("cannot open {}; check its owner", path.display()))
}

/// Waits for a lock in `data/`. It lasts as long as the file is open.
pub fn wait_for_lock(home: &Home, name: &str) -> Result<File> {
    let file = lock_file(home, name)?;
    file.lock().context("cannot lock the home; keep it on a local disk")?;
    Ok(file)
}

pub fn runner() -> Result<PathBuf> {
    let runner = std::env::current_exe()?.canonicalize()?.with_file_name("rockpool-runner");
    ensure!(
        runner.exists(),
        "{} is missing; install Rockpool again to get both executables",
        runner.display()
    );
    Ok(runner)
}
