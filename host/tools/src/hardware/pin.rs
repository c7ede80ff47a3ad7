//! A pin's task: it attaches the wire, again after each failure, and serves it as an input or an output.

mod input;
mod memory;
mod output;

use std::collections::VecDeque;
use std::future::pending;
use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use rockpool_supervisor::jobs::Jobs;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use self::memory::Memory;
use super::board::Presence;
use super::config::PinConfig;
use super::fault::Fault;
use super::wire::Wire;
use super::{Hub, Kind, Orders, Reply};
use crate::devices::{Devices, Reported};
use crate::sop::{Event, Procedures};

const RETRY: Duration = Duration::from_secs(2);

pub struct Pin {
    name: String,
    /// Its name in the table of devices.
    device: String,
    config: PinConfig,
    devices: Devices,
    jobs: Jobs,
    procedures: Procedures,
    fault: Fault,
    /// Since when an output may be away from its safe level.
    on_since: Option<Instant>,
    /// An input's last debounced level, or the one that an output was set to. It outlasts the wire, so a change during an outage is an event.
    settled: Option<bool>,
    /// An input's events that could not be stored yet, oldest first.
    unstored: VecDeque<Event>,
    /// Until when an output that reached its limit stays off.
    rests_until: Option<Instant>,
    memory: Memory,
}

/// Why a wire was given up, though it worked.
enum End {
    Released,
    BoardChanged,
}

impl Pin {
    pub(super) fn new(
        name: &str,
        device: String,
        config: &PinConfig,
        Hub { jobs, procedures, devices }: &Hub,
    ) -> Self {
        let memory = Memory::of(jobs, name);
        let rested = memory
            .cut_at
            .map(|at| Duration::try_from(at.duration_until(Timestamp::now())).unwrap_or_default());
        let heard = memory.heard.as_ref().filter(|(wiring, _)| *wiring == config.about());
        Self {
            name: name.into(),
            device,
            config: config.clone(),
            devices: devices.clone(),
            jobs: jobs.clone(),
            procedures: procedures.clone(),
            fault: Fault::new(jobs, Kind::Pin, name),
            on_since: None,
            settled: if config.is_output() {
                memory.is_on.then(|| !config.safe())
            } else {
                heard.map(|(_, level)| *level)
            },
            unstored: VecDeque::new(),
            rests_until: rested.and_then(|rested| Some(Instant::now() + config.rest().checked_sub(rested)?)),
            memory,
        }
    }

    /// Ends when `orders` is closed.
    pub async fn serve(mut self, mut board: Option<Presence>, mut orders: Orders) {
        loop {
            let error = match self.hold(&mut board, &mut orders).await {
                Ok(End::Released) => return,
                Ok(End::BoardChanged) => continue,
                Err(error) => error,
            };
            self.fault.set(Some(&error));
            self.devices.set_unavailable(&self.device, &format!("{error:#}"));
            if self.on_since.take().is_some() {
                self.tell(&format!("may still be on, and can't be switched off until it is back: {error:#}"));
                self.procedures.pin_went_safe(&self.device);
                self.remember(|it| it.is_on = false);
            }
            let retry = Instant::now() + RETRY;
            loop {
                tokio::select! {
                    biased;
                    () = changed(&mut board) => break,
                    () = sleep_until(retry) => break,
                    order = orders.recv() => match order {
                        Some((_, reply)) => drop(reply.send(Err(anyhow!("{}: {error:#}", self.name)))),
                        None => return,
                    },
                }
            }
        }
    }

    async fn hold(&mut self, board: &mut Option<Presence>, orders: &mut Orders) -> Result<End> {
        let mut wire = Wire::attach(&self.config, board.as_mut()).await?;
        if !self.config.is_output() {
            return self.listen(&mut wire, board, orders).await;
        }
        if self.on_since.take().is_some() {
            self.tell("was on, and is now at its safe level because its board was reset");
            self.procedures.pin_went_safe(&self.device);
        } else if self.memory.is_on {
            self.tell("was on when Rockpool stopped unexpectedly, and is now at its safe level");
        }
        self.remember(|it| it.is_on = false);
        self.fault.set(None);
        self.announce_output(self.config.safe());
        self.drive(&mut wire, board, orders).await
    }

    fn report(&self, level: bool) -> Reported {
        self.devices.report(&self.device, json!({"value": u8::from(level)}), Timestamp::now())
    }

    /// For a level that is no change. A trigger that waits for it to last must still know of it.
    fn recall(&self, event: &Event) {
        if let Err(error) = self.procedures.recall(event) {
            tracing::error!("{}: {error:#}", self.name);
        }
    }

    fn limit(&self) -> Option<Instant> {
        Some(self.on_since? + self.config.max_on()?)
    }

    fn state(&self, level: bool) -> Value {
        let mut state = json!({"value": u8::from(level)});
        if let Some(limit) = self.limit() {
            state["safe_in_seconds"] = json!(limit.duration_since(Instant::now()).as_millis().div_ceil(1000));
        }
        state
    }

    /// Passes a failure on as well.
    fn answer(&self, reply: Reply, state: Result<Value>) -> Result<()> {
        reply.send(state.as_ref().cloned().map_err(|error| anyhow!("{}: {error:#}", self.name))).ok();
        state.map(drop)
    }

    fn tell(&self, news: &str) {
        let news = format!("The output {} {news}.", self.name);
        tracing::warn!("{news}");
        let jobs = self.jobs.clone();
        let alert = move || jobs.commit(|tx| jobs.alert(tx, &news));
        if let Err(error) = alert() {
            tracing::error!("{error:#}");
            tokio::spawn(async move {
                while alert().is_err() {
                    sleep(RETRY).await;
                }
            });
        }
    }
}

async fn until(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}

/// Returns when the pin's board has been lost, found or reset.
async fn changed(board: &mut Option<Presence>) {
    if let Some(board) = board
        && board.changed().await.is_ok()
    {
        return;
    }
    pending().await
}
