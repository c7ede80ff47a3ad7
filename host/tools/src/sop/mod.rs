//! Procedures: steps that a trigger starts, with or without a model.
//!
//! `start` adds a run to the log, from any process. `serve` finds it there, `queue` says when its turn
//! has come, and `run` carries it out.

pub mod approval;
mod brief;
mod catalog;
mod cause;
mod clocks;
pub mod definition;
mod ending;
mod event;
mod feature;
pub mod listing;
mod notices;
mod outages;
mod prompt;
pub mod proposing;
mod queue;
mod repeats;
mod run;
pub mod runs;
mod serve;
pub mod start;
mod tool;
pub mod variables;
pub mod world;

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::Tx;
use tokio::sync::{Notify, watch};

use self::catalog::Catalog;
use self::cause::Cause;
use self::definition::Definition;
pub use self::event::{Event, Packet};
pub use self::feature::ProceduresFeature;
pub(crate) use self::repeats::forget_packets;
pub(crate) use self::runs::personal_work;
use crate::devices::Devices;

const SCHEMA: &str = include_str!("schema.sql");
const QUEUE_SCHEMA: &str = include_str!("queue.sql");

/// What an event came to for one procedure whose trigger names it.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Fired {
    pub procedure: String,
    pub run: Option<i64>,
    /// Why no run started, such as its condition or cooldown.
    pub skipped: Option<String>,
}

impl Fired {
    fn skipped(procedure: &Definition, why: String) -> Self {
        Self { procedure: procedure.name.clone(), run: None, skipped: Some(why) }
    }
}

#[derive(Clone)]
pub struct Procedures {
    jobs: Jobs,
    devices: Devices,
    catalog: watch::Sender<Arc<Catalog>>,
    topics: watch::Sender<Vec<String>>,
    started: Arc<Notify>,
    listens: bool,
    /// Runs with a lower id are left from before this daemon.
    first_new_run: i64,
    /// The ids of the runs that this daemon is to carry out.
    served: watch::Sender<RangeInclusive<i64>>,
}

impl Procedures {
    /// A daemon that ends with a command must not listen. It then carries out only the runs that are asked of it,
    /// and leaves events, cron triggers and unfinished runs to the next one that does.
    fn new(jobs: Jobs, devices: Devices, listens: bool) -> Result<Self> {
        let catalog = Catalog::load(jobs.home());
        let first_new_run = jobs.store().read(runs::newest)? + 1;
        Ok(Self {
            jobs,
            devices,
            started: Arc::default(),
            topics: watch::Sender::new(catalog.topics()),
            catalog: watch::Sender::new(Arc::new(catalog)),
            listens,
            first_new_run,
            served: watch::Sender::new(if listens { 0 } else { first_new_run }..=i64::MAX),
        })
    }

    /// Whether this daemon takes events.
    pub fn listens(&self) -> bool {
        self.listens
    }

    /// Records the runs durably before it returns.
    pub fn fire(&self, event: &Event) -> Result<Vec<Fired>> {
        let Some(reading) = event.readings().next() else { return Ok(Vec::new()) };
        let (cause, payload) = (reading.cause(), &reading.payload);
        // Readings may come too often for that, and a caller is told at once that a path is unknown.
        if matches!(event, Event::Webhook { .. }) {
            self.refresh();
        }
        let (catalog, settings) = (Arc::clone(&self.catalog.borrow()), self.jobs.settings());
        let (store, mut fired, mut admitted) = (self.jobs.store(), Vec::new(), Vec::new());
        for it in &catalog.sound {
            let triggers: Vec<_> =
                it.triggers.iter().filter(|trigger| trigger.source.covers(&reading.from)).collect();
            match start::admit(&triggers, payload).map_err(|why| format!("{why:#}")) {
                Ok(()) => admitted.extend((!triggers.is_empty()).then_some(it)),
                Err(why) => {
                    // A reading that just misses its condition costs no write.
                    if start::is_unreadable(&triggers, payload) {
                        self.skip_unreadable(it, &cause, &why)?;
                    }
                    fired.push(Fired::skipped(it, why));
                }
            }
        }
        if admitted.is_empty() {
            return Ok(fired);
        }
        let record = |tx: &Tx| {
            let repeated = !repeats::is_first(tx, event)?;
            let fired = admitted.iter().map(|it| match repeated {
                true => Ok(Fired::skipped(it, "this id was seen before".into())),
                false => start::triggered(&self.jobs, tx, it, &cause, payload),
            });
            fired.collect::<Result<Vec<_>>>()
        };
        // Only a run is worth a sync: a stream of events in a cooldown would wear out a memory card.
        let held = |it: &&Definition| {
            matches!(store.read(|tx| start::obstacle(tx, &settings, it, &cause)), Ok(Some(_)))
        };
        fired.extend(if admitted.iter().all(held) {
            store.write(record)
        } else {
            store.write_durably(record)
        }?);
        self.started.notify_one();
        Ok(fired)
    }

    pub fn recall(&self, _: &Event) -> Result<()> {
        Ok(())
    }

    /// For an event whose payload can't be used at all.
    pub fn refuse(&self, event: &Event, why: &str) -> Result<()> {
        let Some(reading) = event.readings().next() else { return Ok(()) };
        let (catalog, cause) = (Arc::clone(&self.catalog.borrow()), reading.cause());
        let names_it = |trigger: &definition::Trigger| trigger.source.covers(&reading.from);
        let mut named = catalog.sound.iter().filter(|it| it.triggers.iter().any(names_it));
        named.try_for_each(|it| self.skip_unreadable(it, &cause, why))
    }

    fn skip_unreadable(&self, it: &Definition, cause: &Cause, why: &str) -> Result<()> {
        self.jobs.commit(|tx| {
            runs::add_skip(tx, it, &cause.shown, why)?;
            notices::unreadable(&self.jobs, tx, it, &cause.shown, why)
        })
    }

    /// The MQTT topic filters that triggers name.
    pub fn topics(&self) -> watch::Receiver<Vec<String>> {
        self.topics.subscribe()
    }

    fn refresh(&self) {
        if self.catalog.borrow().is_stale(self.jobs.home()) {
            let catalog = Catalog::load(self.jobs.home());
            let topics = catalog.topics();
            self.catalog.send_replace(Arc::new(catalog));
            if *self.topics.borrow() != topics {
                self.topics.send_replace(topics);
            }
        }
    }
}
