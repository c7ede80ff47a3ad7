//! What becomes of a thermostat's outputs when nothing will control them: at a shutdown, and at the emergency stop.
//! Pins go to their safe level by themselves.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::{Risk, Verdict};
use tokio::time::timeout;

use super::outputs::{self, Order, rearm};
use crate::devices::Origin;
use crate::sop::Procedures;
use crate::sop::definition::StepCall;

/// How long a shutdown waits for outputs to confirm.
const UNTIL_LEFT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
enum Occasion {
    Shutdown,
    EmergencyStop,
}

impl Procedures {
    /// For a pin that went to its safe level by itself, and can be switched on again.
    pub fn pin_went_safe(&self, device: &str) {
        if let Err(error) = self.jobs.store().write(|tx| rearm(tx, device)) {
            tracing::error!("procedures: {error:#}");
        }
    }

    /// Pins start at their safe level.
    pub(crate) fn rearm_for_pins(&self) -> Result<()> {
        self.jobs.store().write(|tx| {
            outputs::regulated(tx)?
                .iter()
                .filter(|it| self.is_pin(it))
                .try_for_each(|it| rearm(tx, &it.output))
        })
    }

    pub(crate) async fn leave_safe_for_shutdown(&self) {
        if !self.listens || self.jobs.is_stopped() {
            return;
        }
        if let Err(error) = self.leave_safe(Occasion::Shutdown).await {
            tracing::error!("procedures: {error:#}");
        }
    }

    /// The stop ends runs, one of which may have been about to switch off, and lets no tool be called.
    pub(crate) fn follow_emergency_stop(&self, is_on: bool) -> Result<()> {
        if is_on {
            self.halted.notify_one();
        }
        self.jobs.commit(|tx| outputs::regulated(tx)?.iter().try_for_each(|it| rearm(tx, &it.output)))
    }

    /// Until it is dropped.
    pub(crate) async fn leave_safe_at_emergency_stops(self) {
        loop {
            self.halted.notified().await;
            if let Err(error) = self.leave_safe(Occasion::EmergencyStop).await {
                tracing::error!("procedures: {error:#}");
            }
        }
    }

    async fn leave_one(&self, order: &Order, occasion: Occasion) -> Result<()> {
        // There is no time to ask an owner.
        ensure!(order.is_approved, "its procedure is not approved");
        if let Occasion::Shutdown = occasion {
            return timeout(UNTIL_LEFT, outputs::try_once(&self.jobs, order)).await?;
        }
        // No tool may be called, so the host itself sets the device, as it does a pin.
        let StepCall { tool, args } = serde_json::from_str(&order.call)?;
        let verdict = self.jobs.settings().policy(&order.group, "").decide(&tool, Risk::Medium);
        ensure!(tool == "device_set", "it is no device");
        ensure!(!matches!(verdict, Verdict::Refuse(_)), "policy forbids device_set");
        let args = serde_json::Value::Object(args);
        let (name, state) = (args["name"].as_str().unwrap_or_default(), &args["state"]);
        let device = self.devices.switchable(&order.group, name, state)?;
        self.devices.set(&device.described.name, state).await.map(drop)
    }

    /// The owner is told of those that stay as they are.
    async fn leave_safe(&self, occasion: Occasion) -> Result<()> {
        let mut orders = self.jobs.store().read(outputs::regulated)?;
        orders.retain(|it| !self.is_pin(it));
        if orders.is_empty() {
            return Ok(());
        }
        // First, so that a kill in between leaves no heater off for good.
        self.jobs.commit(|tx| orders.iter().try_for_each(|it| rearm(tx, &it.output)))?;
        let tries: Vec<_> = orders.iter().map(|it| self.leave_one(it, occasion)).collect();
        let mut left = Vec::new();
        for (order, outcome) in orders.iter().zip(join_all(tries).await) {
            if let Err(error) = outcome {
                tracing::warn!("{} was not put in its safe state: {error:#}", order.output);
                left.push(order.output.as_str());
            }
        }
        if left.is_empty() {
            return Ok(());
        }
        let meanwhile = match occasion {
            Occasion::Shutdown => "While Rockpool is off",
            Occasion::EmergencyStop => "While the emergency stop is on",
        };
        let text = format!(
            "{meanwhile}, nothing controls {}. What is on stays on: switch it off by hand.",
            shorten(&left.join(", "), 500)
        );
        self.jobs.commit(|tx| self.jobs.alert(tx, &text))
    }

    fn is_pin(&self, order: &Order) -> bool {
        self.devices.find(&order.output).is_some_and(|it| it.described.origin == Origin::Hardware)
    }
}
