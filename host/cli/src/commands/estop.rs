//! `rockpool estop` and `rockpool resume`

use anyhow::Result;
use rockpool_supervisor::policy::AutonomyConfig;
use rockpool_supervisor::{Store, estop};

use crate::install::Install;
use crate::{config, secrets};

/// Reads no config, and acts before it opens the database, so that neither can stand in its way.
pub fn stop(install: &Install) -> Result<()> {
    estop::halt(&install.home)?;
    install.wake_daemon();
    println!("Stopped. Messages are kept, and nothing runs until `rockpool resume`.");
    if let Err(error) = record(install) {
        eprintln!("The stop holds, but is not in the database yet: {error:#}");
    }
    Ok(())
}

fn record(install: &Install) -> Result<Store> {
    let store = install.store()?;
    // There may be no daemon to end them.
    store
        .write(|tx| if estop::is_stopped(tx)? { rockpool_tools::sop::runs::stop_all(tx) } else { Ok(()) })?;
    estop::record(&install.home, &store, "command line").map(|()| store)
}

pub fn resume(install: &Install, code: Option<&str>) -> Result<()> {
    let needs_code = config::section::<AutonomyConfig>(&install.home, "autonomy")?.resume_needs_code();
    let totp = secrets::totp(&install.home)?;
    record(install)?.write_durably(|tx| estop::resume(tx, needs_code, (totp.as_ref(), code)))??;
    install.wake_daemon();
    println!("Resumed.");
    Ok(())
}
