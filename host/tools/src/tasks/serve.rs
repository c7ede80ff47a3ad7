//! The daemon's loop. It has a timer only while some task is active.

use std::collections::HashMap;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::jobs::Jobs;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::claim::{self, Ending};
use super::{Outcome, State, TasksConfig, list, run};
use crate::schedule::wait_until;

/// Long enough for a container to start on a small board.
const LEAD: SignedDuration = SignedDuration::from_secs(5);

struct Scheduler {
    jobs: Jobs,
    config: watch::Receiver<TasksConfig>,
    runs: JoinSet<(i64, Ending)>,
    /// By the run's id.
    started: HashMap<i64, AbortHandle>,
    /// Runs whose end the database has yet to take.
    ended: Vec<(i64, Ending)>,
    /// The clock at the last look, to notice it going back.
    looked: Timestamp,
}

pub async fn serve(jobs: Jobs, config: watch::Receiver<TasksConfig>) {
    let mut changes = jobs.changes();
    let mut this = Scheduler {
        jobs,
        config,
        runs: JoinSet::new(),
        started: HashMap::new(),
        ended: Vec::new(),
        looked: Timestamp::MAX,
    };
    loop {
        // After an error, the supervisor's tick brings the next try.
        let next = this.look().unwrap_or_else(|error| {
            tracing::error!("tasks: {error:#}");
            None
        });
        tokio::select! {
            () = wait_until(next) => {}
            _ = changes.changed() => {}
            Some(joined) = this.runs.join_next_with_id() => {
                let id = joined.as_ref().map_or_else(|error| error.id(), |(id, _)| *id);
                this.started.retain(|_, handle| handle.id() != id);
                this.ended.extend(joined.ok().map(|(_, ended)| ended));
            }
        }
    }
}

impl Scheduler {
    /// Settles what has ended and starts what is due. Returns when to look again.
    fn look(&mut self) -> Result<Option<Timestamp>> {
        while let Some((run, ending)) = self.ended.first() {
            self.finish(*run, ending)?;
            self.ended.remove(0);
        }
        let store = self.jobs.store();
        let (running, earliest) = store.read(|tx| Ok((claim::running(tx)?, claim::earliest(tx)?)))?;
        for (run, cancelled) in running {
            match self.started.get(&run) {
                Some(handle) if cancelled => handle.abort(),
                Some(_) => {}
                None => {
                    let detail = if cancelled { "it was cancelled" } else { "Rockpool stopped" }.into();
                    self.finish(run, &Ending { outcome: Outcome::Interrupted, detail, turn: None })?;
                }
            }
        }
        let Some(earliest) = earliest.filter(|_| !self.jobs.is_stopped()) else { return Ok(None) };
        let now = Timestamp::now();
        let set_back = now < std::mem::replace(&mut self.looked, now);
        if now < earliest && !set_back {
            return self.start_ahead(now, earliest).map(Some);
        }
        let settings = self.jobs.settings();
        let claims =
            store.write_durably(|tx| claim::claim(tx, |group| settings.groups.contains_key(group), now))?;
        for claim in claims {
            let (jobs, id) = (self.jobs.clone(), claim.run);
            self.started.insert(id, self.runs.spawn(async move { (id, run::run(&jobs, &claim).await) }));
        }
        store.read(claim::earliest)?.map(|earliest| self.start_ahead(now, earliest)).transpose()
    }

    /// Has sandboxes started for the tasks that are about to fall due. Returns when to look again.
    fn start_ahead(&self, now: Timestamp, earliest: Timestamp) -> Result<Timestamp> {
        let soon = now.checked_add(LEAD)?;
        if soon < earliest {
            return Ok(earliest.checked_sub(LEAD)?);
        }
        self.jobs.store().read(|tx| {
            let tasks = list(tx, None, false)?.into_iter();
            let mut near =
                tasks.filter(|it| it.state == State::Active && it.place.next.is_some_and(|at| at <= soon));
            near.try_for_each(|task| self.jobs.expect(tx, &run::origin(&task)))
        })?;
        Ok(earliest)
    }

    fn finish(&self, run: i64, ending: &Ending) -> Result<()> {
        let config = self.config.borrow().clone();
        self.jobs.commit(|tx| {
            let alert = claim::finish(tx, &config, run, ending, Timestamp::now())?;
            alert.map_or(Ok(()), |alert| self.jobs.alert(tx, &alert))
        })
    }
}
