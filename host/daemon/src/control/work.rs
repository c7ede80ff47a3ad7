//! Tasks and memory.

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::GroupId;
use rockpool_supervisor::store::Tx;
use rockpool_tools::memory::{Memory, Searcher};
use rockpool_tools::tasks::{self, Rules, Spec, Task};

use super::Control;
use crate::config;

impl Control {
    pub fn add_task(&self, group: &GroupId, spec: Spec) -> Result<Task> {
        self.with_task_rules(|tx, rules| tasks::create(tx, rules, group, spec, Timestamp::now()))
    }

    pub fn update_task(&self, id: i64, spec: Spec) -> Result<Task> {
        self.with_task_rules(|tx, rules| tasks::update(tx, rules, id, spec, Timestamp::now()))
    }

    pub fn pause_task(&self, id: i64) -> Result<Task> {
        self.change(|tx| tasks::pause(tx, id))
    }

    pub fn resume_task(&self, id: i64) -> Result<Task> {
        self.with_task_rules(|tx, rules| tasks::resume(tx, rules, id, Timestamp::now()))
    }

    pub fn cancel_task(&self, id: i64) -> Result<Task> {
        self.change(|tx| tasks::cancel(tx, id))
    }

    /// Best first.
    pub async fn search_memory(&self, group: &GroupId, query: &str) -> Result<Vec<Memory>> {
        let config = match self.live_config() {
            Some(it) => it.memory.clone(),
            None => config::section(&self.install.home, "memory")?,
        };
        Searcher::new(&config, &self.install.home)?.search(&self.store()?, group, query).await
    }

    fn with_task_rules(&self, work: impl FnOnce(&Tx, &Rules) -> Result<Task>) -> Result<Task> {
        let home = &self.install.home;
        let (config, zone, groups) = match self.live_config() {
            Some(it) => (it.tasks.clone(), it.settings.timezone.clone(), it.settings.groups.clone()),
            None => (config::section(home, "tasks")?, config::timezone(home)?, config::groups(home)?),
        };
        let providers = config::provider_names(home)?;
        self.change(|tx| {
            work(tx, &Rules { config: &config, zone: &zone, groups: &groups, providers: &providers })
        })
    }
}
