//! A job that is held up by something that will pass, or that the owner will mend.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::{sleep, timeout};

use super::lease::Lease;
use super::{IN_TURN, Job, TooLate};
use crate::failure::{Failure, OUTAGE};

/// An outage that ends before this many tries have failed is no news: by default, within about half a minute.
const QUIET_TRIES: u32 = 3;
const DATABASE_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Waiting<'a> {
    job: &'a Job,
    failures: u32,
    told: bool,
}

impl<'a> Waiting<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self { job, failures: 0, told: false }
    }

    /// Borrows the group's sandbox, once one can be started.
    pub async fn for_the_sandbox(&mut self) -> Result<Lease> {
        ensure!(
            IN_TURN.try_with(|()| ()).is_err(),
            "this needs a sandbox, and would wait for the very turn that asks for it; start it in the background"
        );
        loop {
            match Lease::take(&self.job.host, &self.job.turn).await {
                Ok(lease) => return Ok(lease),
                Err(error) => self.after(&Failure::no_sandbox(&error)).await?,
            }
        }
    }

    pub async fn for_the_database(&self) {
        sleep(DATABASE_RETRY).await;
    }

    /// Returns when another try is due. People hear once that the job is held up.
    pub async fn after(&mut self, failure: &Failure) -> Result<()> {
        let (host, cause) = (&self.job.host, failure.cause());
        let mut reconfigured = host.settings.subscribe();
        self.failures += 1;
        if let Failure::Fault { source, .. } = failure {
            // Work that may be given up promises nothing.
            let may_expire = self.job.due.as_ref().is_some_and(|due| due.expires);
            let is_news = !self.told && !may_expire && (*source != OUTAGE || self.failures >= QUIET_TRIES);
            let noted = host.commit(|tx| {
                if tx.raise_fault(source, cause)? {
                    tracing::error!("{source}: {cause}");
                }
                if is_news { self.job.report_held(tx, cause) } else { Ok(()) }
            });
            self.told |= is_news && noted.is_ok();
        }
        let wait = failure.backoff(&host.settings().limits, self.failures).unwrap_or_default();
        timeout(wait, reconfigured.changed()).await.ok();
        match &self.job.due {
            Some(due) if due.has_expired() => Err(TooLate(cause.into()).into()),
            _ => Ok(()),
        }
    }
}
