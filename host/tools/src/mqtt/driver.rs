//! `device_set`, for a device on the broker.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Map, Value};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::timeout;

use super::{Mqtt, devices, publish};
use crate::devices::{Described, Driver};

/// Zigbee2MQTT reports the new state once the device has answered, and gives up on that after about this long.
const TO_OBEY: Duration = Duration::from_secs(10);
/// A long backlog must not hold up a valve.
const TO_HEAR: Duration = Duration::from_secs(3);

#[async_trait]
impl Driver for Mqtt {
    fn check(&self, device: &Described, state: &Value) -> Result<()> {
        devices::command(device, state).map(drop)
    }

    async fn set(&self, device: &Described, state: &Value) -> Result<String> {
        let (command, name) = (devices::command(device, state)?, &device.name);
        let (client, listens) = (self.connected().await?, *self.listens.borrow());
        if listens {
            // Just after connecting, the device's answer would be missed, or taken for an old message.
            timeout(TO_HEAR, self.devices.hearing()).await.ok();
        }
        let states = self.devices.states();
        for message in &command.messages {
            publish::send(&client, message).await?;
        }
        if command.echo.is_empty() || !listens {
            // It is sent even so, as what is known may be out of date.
            if let Some(why) = self.devices.why_down(name) {
                bail!("the broker took the command, but {name} may not get it, as {why}");
            }
            return Ok(format!("The broker took the command for {name}."));
        }
        let obeyed = timeout(TO_OBEY, echo(states, device.topic.as_deref(), &command.echo)).await;
        ensure!(
            obeyed.is_ok(),
            "the broker took the command, but {name} has not confirmed it: {}",
            self.devices.why_down(name).unwrap_or("check its power and its reach")
        );
        Ok(format!("{name} confirms {}.", Value::from(command.echo)))
    }
}

async fn echo(mut states: Receiver<Arc<(String, Value)>>, topic: Option<&str>, wanted: &Map<String, Value>) {
    loop {
        match states.recv().await.as_deref() {
            Ok((from, state))
                if Some(from.as_str()) == topic && wanted.iter().all(|(key, it)| state[key] == *it) =>
            {
                return;
            }
            Err(RecvError::Closed) => std::future::pending().await,
            _ => {}
        }
    }
}
