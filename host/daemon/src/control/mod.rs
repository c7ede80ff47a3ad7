//! What an owner can have done to an install. The command line and the gateway only take the input and show the result.
//!
//! An error that is a [`Refused`] or a [`rockpool_supervisor::Refusal`] says what kind of refusal it is.

mod checkpoints;
mod config_file;
mod devices;
mod forgetting;
mod procedures;
mod reports;
mod work;

use std::sync::Arc;

use anyhow::{Result, ensure};
use rockpool_supervisor::approvals::{self, Answer};
use rockpool_supervisor::policy::AutonomyConfig;
use rockpool_supervisor::store::{Approval, Tx};
use rockpool_supervisor::{Inbox, Store, estop};
pub use rockpool_tools::Refused;
use rockpool_tools::sop;
use tokio::sync::watch;

pub use self::config_file::ShownConfig;
pub use self::reports::{Report, Usage};
use crate::config::{self, Config};
use crate::install::Install;
use crate::secrets;

/// It works whether or not a daemon runs. Outside one, an operation reads only the sections of config.toml that it
/// needs, so that no key has to be in the caller's environment.
#[derive(Clone)]
pub struct Control {
    pub(crate) install: Install,
    pub(crate) daemon: Option<InDaemon>,
}

/// Within the daemon's process, these stand in for the home's files and socket.
#[derive(Clone)]
pub(crate) struct InDaemon {
    pub store: Store,
    pub terminal: Inbox,
    pub devices: rockpool_tools::devices::Devices,
    /// The last good one.
    pub config: watch::Receiver<Arc<Config>>,
    pub fixed_at_start: String,
}

impl Control {
    pub fn new(install: &Install) -> Self {
        Self { install: install.clone(), daemon: None }
    }

    pub fn install(&self) -> &Install {
        &self.install
    }

    /// Writes durably, and has the daemon act on it now.
    pub fn change<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let store = self.store()?;
        store.write_durably(work).inspect(|_| self.wake())
    }

    /// `by` names the owner in the records. `code` is from their authenticator app.
    pub fn answer(&self, token: &str, answer: Answer, by: &str, code: Option<&str>) -> Result<Approval> {
        let totp = secrets::totp(&self.install.home)?;
        Ok(self.change(|tx| approvals::answer(tx, token, answer, by, (totp.as_ref(), code)))??)
    }

    /// The emergency stop. It needs neither the config nor the database, so that neither can stand in its way.
    pub fn stop(&self) -> Result<()> {
        estop::halt(&self.install.home).inspect(|()| self.wake())
    }

    /// A stop holds without this, and a daemon records it when it can.
    pub fn record_stop(&self, by: &str) -> Result<()> {
        let store = self.store()?;
        // There may be no daemon to end them.
        store.write(|tx| if estop::is_stopped(tx)? { sop::runs::stop_all(tx) } else { Ok(()) })?;
        estop::record(&self.install.home, &store, by)
    }

    pub fn resume(&self, by: &str, code: Option<&str>) -> Result<()> {
        let needs_code = match self.live_config() {
            Some(it) => it.settings.autonomy.resume_needs_code(),
            None => config::section::<AutonomyConfig>(&self.install.home, "autonomy")?.resume_needs_code(),
        };
        let totp = secrets::totp(&self.install.home)?;
        self.record_stop(by)?;
        Ok(self.change(|tx| estop::resume(tx, needs_code, (totp.as_ref(), code)))??)
    }

    pub fn resend(&self, id: i64) -> Result<()> {
        let queued = self.change(|tx| tx.resend(id))?;
        ensure!(queued, "send {id} is neither failed nor unknown; see `rockpool outbox list`");
        Ok(())
    }

    fn store(&self) -> Result<Store> {
        self.daemon.as_ref().map_or_else(|| self.install.store(), |it| Ok(it.store.clone()))
    }

    fn wake(&self) {
        match &self.daemon {
            Some(daemon) => daemon.terminal.wake(),
            None => self.install.wake_daemon(),
        }
    }

    fn live_config(&self) -> Option<Arc<Config>> {
        self.daemon.as_ref().map(|it| Arc::clone(&it.config.borrow()))
    }
}
