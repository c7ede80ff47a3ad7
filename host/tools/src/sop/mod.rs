//! Procedures: steps that a trigger starts, with or without a model.
//!
//! From the files to an effect:
//! - `definition` reads a procedure's files, and `catalog` keeps those of all procedures in step with `sops/`.
//! - `triggers` turns events, clocks and holds into runs.
//! - `runs` is the log of runs, and their queue.
//! - `run` takes the steps of one run. They read the `world`, and keep `variables`.
//! - `safety` notices failed sensors, and puts the outputs that hang on them in their safe state.
//! - `notices` and `outages` tell the owner what went wrong.
//!
//! For people and the agent:
//! - `proposing` makes a procedure from a chat. `checking`, `explain` and `dry_run` show what it would do.
//! - `managing`, `listing`, `approval` and `pauses` look after those that exist, and `tool` lets the agent start one.
//!
//! `feature` joins all this to the daemon, and `sql/` has the tables.

pub mod approval;
mod catalog;
pub mod checking;
pub mod definition;
pub mod dry_run;
pub mod explain;
mod feature;
pub mod listing;
pub mod managing;
mod notices;
mod outages;
pub mod pauses;
pub mod proposing;
mod run;
pub mod runs;
mod safety;
mod tool;
mod triggers;
pub mod variables;
pub mod world;

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rockpool_supervisor::jobs::Jobs;

use tokio::sync::{Notify, watch};

use self::catalog::Catalog;
use self::definition::Definition;
pub use self::feature::ProceduresFeature;
pub(crate) use self::runs::personal_work;
pub use self::triggers::event::{Event, Packet};
use self::triggers::recent::Recent;
pub(crate) use self::triggers::repeats::forget_packets;
use crate::devices::Devices;

const SCHEMA: &str = include_str!("sql/schema.sql");
const QUEUE_SCHEMA: &str = include_str!("sql/queue.sql");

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
    /// Has the watch look again.
    stirred: Arc<Notify>,
    /// An output may have to be made safe.
    ordered: Arc<Notify>,
    /// The emergency stop has come on.
    halted: Arc<Notify>,
    recent: Arc<Mutex<Recent>>,
    watchers: run::watchers::Watchers,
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
            stirred: Arc::default(),
            ordered: Arc::default(),
            halted: Arc::default(),
            watchers: run::watchers::Watchers::default(),
            recent: Arc::new(Mutex::new(Recent::new())),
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

    fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog.borrow())
    }

    /// The MQTT topic filters that triggers name.
    pub fn topics(&self) -> watch::Receiver<Vec<String>> {
        self.topics.subscribe()
    }

    /// What an owner has just approved counts from the very next event, though the folder is seldom looked at.
    fn refresh_if_approved(&self) {
        let Ok(stamp) = self.jobs.store().read(approval::stamp) else { return };
        if self.recent().approvals != stamp {
            self.recent().approvals = stamp;
            self.refresh();
        }
    }

    fn refresh(&self) {
        if self.catalog.borrow().is_stale(self.jobs.home()) {
            let catalog = Catalog::load(self.jobs.home());
            let topics = catalog.topics();
            self.recent().misread.clear();
            self.catalog.send_replace(Arc::new(catalog));
            if *self.topics.borrow() != topics {
                self.topics.send_replace(topics);
            }
        }
    }
}
