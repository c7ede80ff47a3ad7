//! The connection to an MQTT broker: messages start procedures and tell of devices, and tools publish.

mod config;
mod connection;
mod devices;
mod driver;
mod publish;
mod socket;
mod subscriptions;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rockpool_supervisor::jobs::Jobs;
use rumqttc::AsyncClient;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::devices::{Devices, Origin};
use crate::feature::{Feature, FeatureConfig, Startup, Tools};
use crate::sop::{Procedures, ProceduresFeature};
use crate::sources::{MQTT, MQTT_TOPICS};
pub use config::MqttConfig;
use connection::Connection;
pub use connection::check;
use devices::MqttDevices;
use publish::Publish;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Of messages that were dropped with one that is too big.
const TELL_AGAIN: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct MqttFeature {
    mqtt: Mqtt,
    procedures: ProceduresFeature,
    table: Devices,
}

impl MqttFeature {
    pub fn new(procedures: &ProceduresFeature, devices: &Devices) -> Self {
        let table = devices.of(Origin::Mqtt);
        let (config, client, listens) = Default::default();
        let mqtt = Mqtt { config, client, listens, devices: MqttDevices::new(table.clone()) };
        Self { mqtt, procedures: procedures.clone(), table }
    }
}

impl Feature for MqttFeature {
    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let config: MqttConfig = config.section("mqtt")?;
        self.mqtt.config.send_if_modified(|old| {
            let old = std::mem::replace(old, config.clone());
            // A daemon that does not listen connects only once it has something to send.
            !old.connects_like(&config) || !*self.mqtt.listens.borrow() && !old.sends() && config.sends()
        });
        self.mqtt.devices.configure(config.sources());
        self.table.drive(Origin::Mqtt, Arc::new(self.mqtt.clone()));
        if config.publish.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![Arc::new(Publish(self.mqtt.clone()))])
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        self.mqtt.listens.send_replace(!daemon.is_brief);
        self.mqtt.devices.resume(subscriptions::changed_at(daemon.jobs.home()));
        if !daemon.is_brief {
            background.spawn(self.mqtt.devices.clone().keep_time(daemon.jobs.clone()));
        }
        background.spawn(self.mqtt.clone().serve(daemon.jobs.clone(), self.procedures.started()?));
        Ok(())
    }
}

/// What the connection and the tools share.
#[derive(Clone)]
struct Mqtt {
    config: watch::Sender<MqttConfig>,
    /// There only while connected.
    client: watch::Sender<Option<AsyncClient>>,
    /// Whether this daemon takes messages.
    listens: watch::Sender<bool>,
    devices: MqttDevices,
}

impl Mqtt {
    async fn serve(self, jobs: Jobs, procedures: Procedures) {
        let mut changes = self.config.subscribe();
        loop {
            let config = changes.borrow_and_update().clone();
            let has_use = procedures.listens() || config.sends();
            tokio::select! {
                () = self.stay_connected(&config, &jobs, &procedures), if config.url.is_some() && has_use => {}
                () = report_unheard(&jobs, &procedures), if config.url.is_none() => {}
                _ = changes.changed() => {}
            }
            self.hang_up();
        }
    }

    fn hang_up(&self) {
        self.client.send_replace(None);
        self.devices.lost();
    }

    async fn stay_connected(&self, config: &MqttConfig, jobs: &Jobs, procedures: &Procedures) {
        let connection =
            Connection { config, jobs, procedures, client: &self.client, devices: &self.devices };
        let (mut pause, mut is_blocked, mut told_at) = (FIRST_PAUSE, false, None::<Instant>);
        loop {
            let (began, was_blocked) = (Instant::now(), is_blocked);
            let Err(error) = connection.run(&mut is_blocked).await;
            self.hang_up();
            // It came again in a new session, so it is retained, and would end every connection.
            if was_blocked && is_blocked && began.elapsed() < LONGEST_PAUSE {
                self.devices.skip_lists();
            }
            jobs.health(MQTT, Some(format!("{error:#}")));
            if is_blocked && told_at.is_none_or(|at| at.elapsed() > TELL_AGAIN) {
                told_at = jobs
                    .commit(|tx| jobs.alert(tx, &format!("{MQTT}: {error:#}")))
                    .ok()
                    .map(|()| Instant::now());
            }
            if began.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

/// With no broker, a trigger would otherwise wait in silence.
async fn report_unheard(jobs: &Jobs, procedures: &Procedures) {
    jobs.health(MQTT_TOPICS, None);
    let mut topics = procedures.topics();
    loop {
        let waiting = topics.borrow_and_update().first().cloned();
        let problem =
            waiting.map(|it| format!("a procedure waits for {it:?}, but there is no broker; set mqtt.url"));
        jobs.health(MQTT, problem);
        if topics.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
