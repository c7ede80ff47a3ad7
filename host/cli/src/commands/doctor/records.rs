//! The database, and what it tells of the clock and the daemon.

use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use rockpool_daemon::install::{Depth, Install};
use rockpool_supervisor::receipts;
use rockpool_supervisor::store::{FaultRow, Status};

use super::{Finding, State};
use crate::output::local;

/// Clocks that are both right differ by less.
const SLACK: SignedDuration = SignedDuration::from_mins(5);
/// No copy of this program ran before 2025.
const EARLIEST_SECOND: i64 = 1_735_689_600;

pub fn integrity(install: &Install) -> Result<Vec<Finding>> {
    install.check_database(Depth::Indexes)?;
    install.store()?;
    Ok(vec![Finding::new("database", State::Ok, "it is intact")])
}

pub fn receipts(install: &Install) -> Result<Vec<Finding>> {
    let Ok(store) = install.store() else { return Ok(skipped("receipts")) };
    let found = receipts::verify(&install.home, &store)?;
    if let Some(fault) = found.first_fault {
        let place = fault.seq.map(|seq| format!("entry {seq}: ")).unwrap_or_default();
        bail!("{place}{}", fault.with_remedy());
    }
    let pruned =
        if found.pruned > 0 { format!("; {} more were pruned", found.pruned) } else { String::new() };
    Ok(vec![Finding::new("receipts", State::Ok, format!("the chain of {} verifies{pruned}", found.receipts))])
}

/// A platform stamps each message with its own time, so the newest one shows a clock that is behind.
pub fn clock(install: &Install) -> Result<Vec<Finding>> {
    let newest = install.store().and_then(|it| it.read(|tx| tx.time_of_newest_message()));
    let newest = newest.unwrap_or_default().unwrap_or_default().max(EARLIEST_SECOND * 1000);
    let (now, newest) =
        (Timestamp::now(), Timestamp::from_millisecond(newest).context("a stored time is wrong")?);
    ensure!(
        newest.duration_since(now) < SLACK,
        "it says {}, yet {} has been; set it, as with `sudo timedatectl set-ntp true`",
        local(now),
        local(newest)
    );
    Ok(vec![Finding::new("clock", State::Ok, format!("{}, and no message is from the future", local(now)))])
}

pub fn daemon(install: &Install, running: bool) -> Result<Vec<Finding>> {
    let Ok(store) = install.store() else { return Ok(skipped("daemon")) };
    let Status { stopped, outbox, faults, .. } = store.read(|tx| tx.status())?;
    let mut found = vec![match running {
        true => Finding::new("daemon", State::Ok, "it is running"),
        false => Finding::warning("daemon", "it is not running; start it with `rockpool run`"),
    }];
    found.extend(
        stopped.then(|| Finding::warning("daemon", "the emergency stop is on; run `rockpool resume`")),
    );
    // A stopped daemon's faults may have been mended since.
    found.extend(faults.iter().filter(|_| running).map(|FaultRow { source, detail, since }| {
        Finding::new("daemon", State::Failed, format!("{source}, since {}: {detail}", local(*since)))
    }));
    found.push(match (outbox.failed, outbox.unknown) {
        (0, 0) => Finding::new("outbox", State::Ok, "no send failed or is in doubt"),
        (failed, unknown) => Finding::warning(
            "outbox",
            format!(
                "{failed} failed, and {unknown} may not have arrived; see `rockpool outbox list`, and repeat one \
                 with `rockpool outbox resend`"
            ),
        ),
    });
    Ok(found)
}

fn skipped(check: &str) -> Vec<Finding> {
    vec![Finding::new(check, State::Skipped, "it needs the database")]
}
