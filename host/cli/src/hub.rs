//! What works beside the supervisor with nobody asking: tasks, procedures, MQTT, hardware, pruning and memory's upkeep.

use anyhow::Result;
use rockpool_proxy::Proxy;
use rockpool_supervisor::Settings;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::retention::{self, RetentionConfig};
use rockpool_tools::hardware::Hardware;
use rockpool_tools::memory::{self, MemoryConfig};
use rockpool_tools::mqtt::Mqtt;
use rockpool_tools::sop::Procedures;
use rockpool_tools::sop::definition::Listeners;
use rockpool_tools::tasks::{self, TasksConfig};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::config::Config;

#[derive(Clone, Default)]
pub struct Hub {
    /// The daemon ends with one reply, and would cut off whatever fell due.
    passing: bool,
    hardware: Hardware,
    mqtt: Mqtt,
    pub memory: watch::Sender<MemoryConfig>,
    pub tasks: watch::Sender<TasksConfig>,
    retention: watch::Sender<RetentionConfig>,
    listeners: watch::Sender<Listeners>,
}

pub fn listeners(config: &Config) -> Listeners {
    Listeners {
        gateway: config.gateway.is_some(),
        broker: config.mqtt.has_broker(),
        signals: config.hardware.signals(),
    }
}

impl Hub {
    pub fn new(passing: bool) -> Self {
        Self { passing, ..Self::default() }
    }

    /// Puts a config in force, and returns its settings with the hub's tools among them.
    pub fn configure(&self, config: &Config) -> Settings {
        self.memory.send_replace(config.memory.clone());
        self.tasks.send_replace(config.tasks.clone());
        self.retention.send_if_modified(|old| std::mem::replace(old, config.retention) != config.retention);
        self.listeners.send_replace(listeners(config));
        let mut settings = config.settings.clone();
        settings.tools.extend(tasks::tools(&config.tasks, config.providers.keys().cloned().collect()));
        settings.tools.extend(rockpool_tools::sop::tools(listeners(config)));
        settings.tools.extend(self.hardware.configure(&config.hardware));
        settings.tools.extend(self.mqtt.configure(&config.mqtt));
        settings
    }

    pub fn start(&self, jobs: &Jobs, proxy: &Proxy, background: &mut JoinSet<()>) -> Result<Procedures> {
        let procedures = Procedures::new(jobs.clone(), !self.passing)?;
        background.spawn(memory::maintain(jobs.store().clone(), proxy.clone(), self.memory.subscribe()));
        if !self.passing {
            background.spawn(tasks::serve(jobs.clone(), self.tasks.subscribe()));
            background.spawn(retention::serve(jobs.clone(), self.retention.subscribe()));
            background.spawn(procedures.clone().report_outages(self.listeners.subscribe()));
        }
        background.spawn(procedures.clone().serve());
        background.spawn(self.hardware.clone().serve(jobs.clone(), procedures.clone()));
        background.spawn(self.mqtt.clone().serve(jobs.clone(), procedures.clone()));
        Ok(procedures)
    }

    pub async fn stop(&self) {
        self.hardware.shut_down().await;
    }
}
