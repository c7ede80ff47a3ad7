//! Pins, sensors and serial boards. Each device has a task that alone touches it.

mod board;
mod check;
mod config;
mod fault;
#[cfg_attr(not(all(feature = "hardware", target_os = "linux")), path = "no_gpio.rs")]
mod gpio;
mod pin;
mod sensor;
mod serial;
mod table;
mod tools;
mod wire;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rockpool_supervisor::jobs::Jobs;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub use self::check::{Finding, examine};
pub use self::config::{Device, HardwareConfig, Kind};
use self::fault::Fault;
#[doc(hidden)]
pub use self::serial::{Event, Message, parse};
use crate::devices::{Devices, Origin};
use crate::feature::{Feature, FeatureConfig, Migration, Startup, Tools};
use crate::sop::{Procedures, ProceduresFeature};

const SHUTDOWN_GRACE: Duration = Duration::from_secs(15);

pub(crate) struct HardwareFeature {
    hardware: Hardware,
    procedures: ProceduresFeature,
    devices: Devices,
}

impl HardwareFeature {
    pub fn new(procedures: &ProceduresFeature, devices: &Devices) -> Self {
        Self { hardware: Hardware::default(), procedures: procedures.clone(), devices: devices.clone() }
    }
}

#[async_trait]
impl Feature for HardwareFeature {
    fn migrations(&self) -> &'static [Migration] {
        &[(20, include_str!("schema.sql"))]
    }

    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let config: HardwareConfig = config.section("hardware")?;
        self.devices.declare(Origin::Hardware, config.described());
        self.devices.drive(Origin::Hardware, Arc::new(self.hardware.clone()));
        self.hardware.wanted.send_if_modified(|wanted| {
            let differs = !wanted.closed && *wanted.config != config;
            if differs {
                wanted.config = Arc::new(config);
            }
            differs
        });
        Ok(tools::all(&self.hardware))
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        let hub = Hub {
            jobs: daemon.jobs.clone(),
            procedures: self.procedures.started()?,
            devices: self.devices.clone(),
        };
        background.spawn(self.hardware.clone().serve(hub));
        Ok(())
    }

    async fn stop(&self) {
        self.hardware.shut_down().await;
    }
}

/// Whom a device's task tells of what it sees.
#[derive(Clone)]
struct Hub {
    jobs: Jobs,
    procedures: Procedures,
    devices: Devices,
}

/// What the devices' tasks and the tools share.
#[derive(Clone, Default)]
struct Hardware {
    wanted: watch::Sender<Wanted>,
    applied: watch::Sender<Applied>,
}

#[derive(Clone, Default, PartialEq)]
struct Wanted {
    config: Arc<HardwareConfig>,
    closed: bool,
}

/// The config that the devices' tasks have caught up with.
#[derive(Default)]
struct Applied {
    of: Wanted,
    /// Dropping a pin's sender is what tells its task to end.
    orders: BTreeMap<Key, mpsc::UnboundedSender<Order>>,
}

type Key = (Kind, String);
type Orders = mpsc::UnboundedReceiver<Order>;
type Reply = oneshot::Sender<Result<Value>>;
type Order = (Action, Reply);

#[derive(Clone, Copy)]
enum Action {
    Read,
    Write(bool),
    Pulse(Duration),
}

impl Hardware {
    async fn serve(self, hub: Hub) {
        Fault::forget_all(&hub.jobs);
        let mut changes = self.wanted.subscribe();
        let mut tasks = Tasks { hub, running: BTreeMap::new(), boards: BTreeMap::new() };
        loop {
            let wanted = changes.borrow_and_update().clone();
            let old = Arc::clone(&self.applied.borrow().of.config);
            let is_kept = |key: &Key| old.agrees_on(key, &wanted.config);
            self.applied.send_modify(|applied| applied.orders.retain(|key, _| is_kept(key)));
            tasks.end_all_but(is_kept).await;
            self.applied.send_modify(|applied| {
                tasks.start_missing(&wanted.config, &mut applied.orders);
                applied.of = wanted;
            });
            if changes.changed().await.is_err() {
                return;
            }
        }
    }

    /// Puts every output at its safe level, for good.
    async fn shut_down(&self) {
        self.wanted.send_replace(Wanted { config: Arc::default(), closed: true });
        let mut applied = self.applied.subscribe();
        if tokio::time::timeout(SHUTDOWN_GRACE, applied.wait_for(|it| it.of.closed)).await.is_err() {
            tracing::error!("a board did not answer in time, so its outputs may still be on");
        }
    }

    fn config(&self) -> Arc<HardwareConfig> {
        Arc::clone(&self.wanted.borrow().config)
    }

    async fn order(&self, key: &Key, action: Action) -> Result<Value> {
        let gone = || format!("{} was let go, as its config changed or Rockpool is stopping", key.1);
        let (reply, answer) = oneshot::channel();
        let mut applied = self.applied.subscribe();
        let is_current = |it: &Applied| it.of == *self.wanted.borrow();
        applied
            .wait_for(is_current)
            .await?
            .orders
            .get(key)
            .and_then(|orders| orders.send((action, reply)).ok())
            .with_context(gone)?;
        answer.await.ok().with_context(gone)?
    }
}

struct Tasks {
    hub: Hub,
    running: BTreeMap<Key, AbortOnDropHandle<()>>,
    boards: BTreeMap<String, board::Presence>,
}

impl Tasks {
    /// Pins sort before boards, so each reaches its safe level while its board is still there.
    async fn end_all_but(&mut self, is_kept: impl Fn(&Key) -> bool) {
        let ended: Vec<_> = self.running.extract_if(.., |key, _| !is_kept(key)).collect();
        for ((kind, name), task) in ended {
            if kind != Kind::Pin {
                task.abort();
            }
            task.await.ok();
            Fault::forget(&self.hub.jobs, kind, &name);
        }
        self.boards.retain(|name, _| is_kept(&(Kind::Board, name.clone())));
    }

    fn start_missing(
        &mut self,
        config: &HardwareConfig,
        senders: &mut BTreeMap<Key, mpsc::UnboundedSender<Order>>,
    ) {
        let mut orders = |key: Key| {
            let (sender, orders) = mpsc::unbounded_channel();
            senders.insert(key, sender);
            orders
        };
        for (name, board) in &config.boards {
            self.running.entry((Kind::Board, name.clone())).or_insert_with(|| {
                let (state, presence) = watch::channel(None);
                self.boards.insert(name.clone(), presence);
                spawn(board::serve(board.clone(), state, Fault::new(&self.hub.jobs, Kind::Board, name)))
            });
        }
        for (name, pin) in &config.pins {
            self.running.entry((Kind::Pin, name.clone())).or_insert_with_key(|key| {
                let board = pin.board.as_ref().and_then(|it| self.boards.get(it)).cloned();
                let pin = pin::Pin::new(name, config.device_of_pin(name), pin, &self.hub);
                spawn(pin.serve(board, orders(key.clone())))
            });
        }
        for (name, sensor) in &config.sensors {
            self.running.entry((Kind::Sensor, name.clone())).or_insert_with_key(|key| {
                spawn(sensor::serve(name.clone(), sensor.clone(), orders(key.clone()), self.hub.clone()))
            });
        }
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(task))
}
