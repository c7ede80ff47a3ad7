//! The daemon's loop for procedures.

use std::collections::HashMap;

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{AbortHandle, abortable};
use futures_util::stream::{FuturesUnordered, StreamExt};
use jiff::Timestamp;
use rockpool_supervisor::store::Tx;

use super::queue;
use crate::schedule::{Place, wait_until};
use crate::sop::{Procedures, definition, run, runs};

/// A busy daemon commits far more often than the folder is worth looking at.
const LOOK_AT_MOST_EVERY: Duration = Duration::from_secs(1);
/// A run that has taken longer holds up no other procedure.
const BRISK: Duration = Duration::from_secs(10);
const LAST_MOMENT: Duration = Duration::from_secs(3);

/// The runs under way, and since when.
type Handles = HashMap<i64, (AbortHandle, Instant)>;

impl Procedures {
    /// Resumes unfinished runs, follows the folder, fires cron triggers and carries out runs, until it is dropped.
    pub async fn serve(self) {
        let (mut changes, mut settings) = (self.jobs.changes(), self.jobs.reconfigured());
        let mut catalog = self.catalog.subscribe();
        catalog.mark_changed();
        // Not tasks: no run may take another step once this loop is gone.
        let mut running = FuturesUnordered::new();
        let mut handles = Handles::new();
        // `None` while the stored places have to be read again.
        let mut places: Option<Vec<Place>> = None;
        let mut looked = Instant::now();
        loop {
            let now = Timestamp::now();
            let due = places.iter().flatten().any(|place| place.is_stale(now));
            self.refresh_if_approved();
            if due || looked.elapsed() >= LOOK_AT_MOST_EVERY {
                self.refresh();
                looked = Instant::now();
            }
            if catalog.has_changed().unwrap_or(false) {
                self.jobs.health("procedures", catalog.borrow_and_update().problems(&self.jobs.settings()));
                places = None;
            }
            if self.listens && (due || places.is_none()) {
                places = self
                    .jobs
                    .store()
                    .write(|tx| self.advance_clocks(tx, now))
                    .inspect_err(|error| tracing::error!("procedures: {error:#}"))
                    .ok();
            }
            // One of them may have failed.
            if !handles.is_empty() {
                self.ordered.notify_one();
            }
            match self.runs_to_carry_out(&handles) {
                Ok(mut open) => {
                    open.sort_unstable();
                    handles
                        .extract_if(|id, _| open.binary_search(id).is_err())
                        .for_each(|(_, (run, _))| run.abort());
                    for id in open {
                        handles.entry(id).or_insert_with(|| {
                            let (run, handle) = abortable(run::carry_out(self.clone(), id));
                            running.push(run);
                            (handle, Instant::now())
                        });
                    }
                }
                Err(error) => tracing::error!("procedures: {error:#}"),
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.started.notified() => {}
                _ = settings.changed() => catalog.mark_changed(),
                () = wait_until(places.iter().flatten().filter_map(|place| place.next).min()) => {}
                // A long queue must leave the daemon's one thread time for the rest.
                Some(_) = running.next() => tokio::task::yield_now().await,
            }
        }
    }

    /// Starts no run that is added from now on, and returns once the others have ended or wait.
    /// `waiting` is called if that takes any time.
    pub async fn finish(&self, waiting: impl FnOnce()) -> Result<()> {
        self.finish_through(self.jobs.store().read(runs::newest)?, waiting).await
    }

    /// Leaves the queue to the next daemon, and gives the runs under way a moment, so that few steps are cut off.
    pub async fn wind_down(&self) {
        if let Ok(Err(error)) = tokio::time::timeout(LAST_MOMENT, self.finish_through(0, || ())).await {
            tracing::error!("procedures: {error:#}");
        }
    }

    async fn finish_through(&self, last: i64, waiting: impl FnOnce()) -> Result<()> {
        let (mut changes, mut waiting) = (self.jobs.changes(), Some(waiting));
        let served = *self.served.borrow().start()..=last;
        self.served.send_replace(served.clone());
        let is_busy = |tx: &Tx| {
            let started = queue::started(tx, *served.start())?;
            let is_next = started.is_empty() && !queue::heads(tx, &served)?.is_empty();
            Ok(is_next || started.iter().any(|run| run.awaits.is_none()))
        };
        while self.jobs.store().read(is_busy)? {
            if let Some(say) = waiting.take() {
                say();
            }
            changes.changed().await?;
        }
        Ok(())
    }

    /// Those under way, and the queued ones whose turn has come.
    fn runs_to_carry_out(&self, handles: &Handles) -> Result<Vec<i64>> {
        let (jobs, served) = (&self.jobs, self.served.borrow().clone());
        let (mut started, heads) =
            jobs.store().read(|tx| Ok((queue::started(tx, *served.start())?, queue::heads(tx, &served)?)))?;
        if (!started.is_empty() || !heads.is_empty()) && jobs.is_stopped() {
            // They end even if that can't be written yet.
            jobs.commit(runs::stop_all).unwrap_or_else(|error| tracing::error!("procedures: {error:#}"));
            return Ok(Vec::new());
        }
        // A run may be asked for before its new folder has been looked at, and its limits are in there.
        if heads.iter().any(|it| self.catalog.borrow().find(&it.procedure).is_none()) {
            self.refresh();
        }
        let is_removed = |name: &str| {
            self.catalog.borrow().find(name).is_none() && !definition::folder(jobs.home()).join(name).exists()
        };
        let (removed, heads): (Vec<_>, _) = heads.into_iter().partition(|it| is_removed(&it.procedure));
        for run in &mut started {
            run.is_brisk =
                run.awaits.is_none() && handles.get(&run.id).is_none_or(|(_, since)| since.elapsed() < BRISK);
        }
        let open: Vec<_> = started.iter().map(|run| run.id).collect();
        let due = queue::due(&self.catalog.borrow(), started, heads);
        if !due.is_empty() || !removed.is_empty() {
            jobs.commit(|tx| {
                removed.iter().try_for_each(|it| queue::abandon(tx, &it.procedure))?;
                due.iter().try_for_each(|id| queue::start(tx, *id))
            })?;
        }
        Ok([open, due].concat())
    }
}
