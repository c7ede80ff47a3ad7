//! When the table is written to the database.

use std::time::Duration;

use anyhow::Result;
use rockpool_supervisor::Store;
use rockpool_supervisor::jobs::Jobs;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::history::{self, Batch};
use super::pace::Allowance;
use super::{Devices, states};

const BATCH_EVERY: Duration = Duration::from_secs(900);
/// Between writes, once those have come thick and fast, or one has failed.
const PAUSE: Duration = Duration::from_secs(2);
/// In `status`.
const SOURCE: &str = "devices";

#[derive(Clone, Copy, PartialEq)]
enum Save {
    /// The changes that should survive a kill.
    Urgent,
    /// Every state.
    States,
    /// Every state, and the recent samples as a batch of the history.
    Batch,
}

impl Devices {
    /// For a command in another process that is about to read the states.
    pub fn save_states(&self, store: &Store) {
        self.save(store, Save::States);
    }

    /// For a state that has started a run, however often the device reports.
    pub fn save_now(&self, store: &Store, name: &str) {
        self.change(name, |_, _| true);
        self.save(store, Save::Urgent);
    }

    /// Once nothing reports any more.
    pub fn close(&self, store: &Store) {
        for entry in self.table().entries.values_mut() {
            entry.is_unsaved |= std::mem::take(&mut entry.is_ahead);
        }
        self.save(store, Save::States);
        self.forget_drivers();
    }

    pub(super) async fn keep_saved(self, jobs: Jobs) {
        let (store, mut writes) = (jobs.store(), Allowance::<100, 10>::default());
        let (mut batch_at, mut shown, mut tidying) = (None, None, None);
        jobs.health(SOURCE, None);
        // A daemon that never lasts until its first batch would otherwise make none.
        if self.table().entries.values().any(|it| it.recent.len() > super::samples::FEW) {
            batch_at = Some(Instant::now());
        }
        loop {
            let is_due = batch_at.take_if(|at| *at <= Instant::now()).is_some();
            if is_due {
                self.table().entries.values_mut().for_each(|it| it.floods = false);
                // Beside this task, so that no urgent write waits for it.
                if self.save(store, Save::Batch)
                    && tidying.as_ref().is_none_or(AbortOnDropHandle::is_finished)
                {
                    tidying = Some(AbortOnDropHandle::new(tokio::spawn(tidy(store.clone()))));
                }
            }
            let problem = self.table().problem();
            if problem != shown {
                jobs.health(SOURCE, problem.clone());
                shown = problem;
            }
            let is_urgent = !self.table().urgent.is_empty();
            if is_urgent && !(self.save(store, Save::Urgent) && writes.take()) {
                sleep(PAUSE).await;
                continue;
            }
            if batch_at.is_none() && self.table().awaits_batch() {
                batch_at = Some(Instant::now() + BATCH_EVERY);
            }
            tokio::select! {
                () = self.shared.unsaved.notified() => {}
                () = sleep_until(batch_at.unwrap_or_else(Instant::now)), if batch_at.is_some() => {}
            }
        }
    }

    /// Returns whether it could. If not, all stays in memory for the next time.
    fn save(&self, store: &Store, what: Save) -> bool {
        // The table is locked after the database, as readers of the history do, and until all is committed.
        let written = store.write(|tx| {
            let (mut guard, mut batch) = (self.table(), Batch::default());
            let (table, is_batch) = (&mut *guard, what == Save::Batch);
            for (id, entry) in table.entries.iter_mut().filter(|_| what != Save::Urgent) {
                if is_batch {
                    entry.calm_down(&mut table.shared);
                    entry.thin();
                    entry.is_unsaved |= !entry.recent.is_empty();
                    batch.add(states::key(id), &entry.recent)?;
                }
                table.urgent.extend(entry.is_unsaved.then(|| id.clone()));
            }
            table.urgent.iter().try_for_each(|id| states::save(tx, id, table.entries.get(id), is_batch))?;
            batch.insert(tx, None).map(|()| guard)
        });
        let written: Result<()> = written.map(|mut table| {
            for id in std::mem::take(&mut table.urgent) {
                if let Some(entry) = table.entries.get_mut(&id) {
                    (entry.is_unsaved, entry.saved) = (false, entry.described.clone());
                }
            }
            table.entries.values_mut().filter(|_| what == Save::Batch).for_each(|it| it.start_anew());
        });
        written
            .inspect_err(|error| tracing::error!("the devices' states wait to be saved: {error:#}"))
            .is_ok()
    }
}

async fn tidy(store: Store) {
    if let Err(error) = history::tidy(&store).await {
        tracing::error!("cannot thin the devices' history: {error:#}");
    }
}
