//! Home Assistant, over its WebSocket API: its entities are devices, and a tool calls its services.

mod config;
mod connection;
mod entities;
mod link;
mod reach;
mod setting;
mod socket;
mod state;
mod tool;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use rockpool_ipc::lock;
use rockpool_supervisor::jobs::Jobs;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub use self::config::HomeAssistantConfig;
use self::connection::Connection;
pub use self::connection::{Checked, check};
use self::entities::Entities;
use self::link::Link;
use self::socket::WrongToken;
use crate::devices::{Devices, Origin};
use crate::feature::{Feature, FeatureConfig, Startup, Tools};
use crate::sop::{Procedures, ProceduresFeature};
use crate::sources::HOME_ASSISTANT;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A procedure may resume before the daemon has connected.
const TO_CONNECT: Duration = Duration::from_secs(5);

pub(crate) struct HomeAssistantFeature {
    shared: HomeAssistant,
    devices: Devices,
    procedures: ProceduresFeature,
}

impl HomeAssistantFeature {
    pub fn new(procedures: &ProceduresFeature, devices: &Devices) -> Self {
        let devices = devices.of(Origin::HomeAssistant);
        let entities = Arc::new(Mutex::new(Entities::new(devices.clone())));
        let shared =
            HomeAssistant { config: watch::Sender::default(), link: watch::Sender::default(), entities };
        Self { shared, devices, procedures: procedures.clone() }
    }
}

#[async_trait]
impl Feature for HomeAssistantFeature {
    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let config: Arc<HomeAssistantConfig> = Arc::new(config.section("homeassistant")?);
        self.shared.entities().grant(Arc::clone(&config), Vec::new());
        self.shared.config.send_if_modified(|old| std::mem::replace(old, Arc::clone(&config)) != config);
        self.devices.drive(Origin::HomeAssistant, Arc::new(self.shared.clone()));
        Ok(if config.is_set() { vec![Arc::new(tool::CallTool(self.shared.clone()))] } else { Vec::new() })
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        self.shared.entities().grant(self.shared.config(), self.devices.remembered(Origin::HomeAssistant));
        // A daemon that was killed could not say so. It ran at least until the last report that it saved.
        let (now, reports) = (Timestamp::now(), self.devices.all().into_iter().filter_map(|it| it.at));
        self.shared.entities().lose_all(reports.max().map_or(now, |it| it.min(now)));
        background.spawn(self.shared.clone().serve(daemon.jobs.clone(), self.procedures.started()?));
        Ok(())
    }

    async fn stop(&self) {
        self.shared.entities().lose_all(Timestamp::now());
    }
}

/// What the connection and the tools share.
#[derive(Clone)]
struct HomeAssistant {
    config: watch::Sender<Arc<HomeAssistantConfig>>,
    /// There only while connected.
    link: watch::Sender<Option<Arc<Link>>>,
    entities: Arc<Mutex<Entities>>,
}

impl HomeAssistant {
    fn config(&self) -> Arc<HomeAssistantConfig> {
        Arc::clone(&self.config.borrow())
    }

    fn entities(&self) -> MutexGuard<'_, Entities> {
        lock(&self.entities)
    }

    async fn link(&self) -> Result<Arc<Link>> {
        let mut link = self.link.subscribe();
        let connected = async { link.wait_for(Option::is_some).await.ok()?.clone() };
        let link = timeout(TO_CONNECT, connected).await.ok().flatten();
        link.context("nothing was sent, as Home Assistant is not connected; see `rockpool status`")
    }

    async fn serve(self, jobs: Jobs, procedures: Procedures) {
        let mut changes = self.config.subscribe();
        loop {
            let config = Arc::clone(&changes.borrow_and_update());
            if !config.is_set() {
                jobs.health(HOME_ASSISTANT, None);
            }
            let connection =
                Connection { shared: &self, config: &config, jobs: &jobs, procedures: &procedures };
            tokio::select! {
                () = stay_connected(&connection), if config.is_set() => {}
                _ = changes.changed() => {}
            }
            self.link.send_replace(None);
        }
    }
}

async fn stay_connected(connection: &Connection<'_>) {
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let Err(error) = connection.run().await;
        connection.fail(&format!("{error:#}"));
        // Home Assistant shows its owner each failed login, and may ban this machine after a few.
        if error.is::<WrongToken>() {
            return std::future::pending().await;
        }
        if began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}
