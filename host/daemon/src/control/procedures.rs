//! Looking at procedures, and after them.

use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;
use rockpool_tools::Features;
use rockpool_tools::devices::Devices;
use rockpool_tools::sop::checking::{Checker, Findings, Rules};
use rockpool_tools::sop::definition::{self, Definition};
use rockpool_tools::sop::dry_run::{self, DryRun};
use rockpool_tools::sop::explain::Calendar;
use rockpool_tools::sop::listing::{self, Row};
use rockpool_tools::sop::managing::{self, Change, Changed, Explanation};
use rockpool_tools::sop::runs;
use rockpool_tools::sop::runs::start::{self, By};
use serde_json::Value;

use super::{Control, Refused};
use crate::config::{self, Config};

impl Control {
    pub fn procedures(&self) -> Result<Vec<Row>> {
        let calendar = self.calendar();
        self.install.store()?.read(|tx| listing::rows(tx, &self.install.home, &calendar))
    }

    pub fn procedure(&self, name: &str) -> Result<Definition> {
        Ok(definition::load(&self.install.home, name)
            .map_err(|error| Refused::NotFound(format!("{error:#}")))?)
    }

    pub fn explain_procedure(&self, procedure: &Definition) -> Result<Explanation> {
        let calendar = self.calendar();
        self.install.store()?.read(|tx| managing::explain(tx, &calendar, procedure))
    }

    pub fn change_procedure(&self, name: &str, change: Change) -> Result<Changed> {
        let name = managing::folder_name(&self.install.home, name)?;
        self.change(|tx| managing::change(tx, &self.install.home, &name, change))
    }

    pub fn restore_procedure(&self, name: &str) -> Result<Changed> {
        self.change(|tx| managing::restore(tx, &self.install.home, name))
    }

    /// The full check, against `config` and the devices as they were last saved.
    pub fn procedure_checker(&self, config: &Config) -> Result<impl Fn(&Definition) -> Findings> {
        let (features, store, rules) =
            (Features::default(), self.install.store()?, Rules::of(&config.features)?);
        // Which tools a group has depends on the devices that were discovered.
        let (tools, devices) = (features.configure(&config.features)?, features.devices);
        store.read(|tx| devices.restore(tx))?;
        let (home, settings) = (&self.install.home, &config.settings);
        Ok(move |it: &Definition| {
            Checker { home, store: &store, settings, tools: &tools, rules: &rules, devices: &devices }
                .check(it)
        })
    }

    /// It takes a while, and needs the whole config to load.
    pub fn dry_run(&self, devices: &Devices, procedure: &Definition) -> Result<DryRun> {
        dry_run::of(&self.install.store()?, &self.whole_config()?.settings, devices, procedure)
    }

    /// Returns the run's id. It needs the whole config to load.
    pub fn start_procedure(&self, procedure: &Definition, payload: &Value) -> Result<i64> {
        let config = self.whole_config()?;
        self.change(|tx| start::manually(tx, &config.settings, procedure, payload, By::Owner))
    }

    /// Returns false if there is no such run under way.
    pub fn cancel_procedure_run(&self, id: i64) -> Result<bool> {
        self.change(|tx| runs::cancel(tx, id))
    }

    fn whole_config(&self) -> Result<Arc<Config>> {
        self.live_config().map_or_else(|| Config::load(&self.install.home).map(Arc::new), Ok)
    }

    /// A config that does not load here hides only the sun's times.
    fn calendar(&self) -> Calendar {
        let zone = || config::timezone(&self.install.home).unwrap_or_else(|_| TimeZone::system());
        self.whole_config()
            .map_or_else(|_| Calendar { zone: zone(), location: None }, |it| Calendar::of(&it.settings))
    }
}
