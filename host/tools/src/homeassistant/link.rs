//! What tools hold of a connection. Each connection has its own, so nothing is sent late over the next.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::lock;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::socket::Incoming;

/// Home Assistant answers once the service has ended, which for a slow radio takes many seconds.
const TO_FINISH: Duration = Duration::from_secs(60);

pub type Command = (Value, oneshot::Sender<Incoming>);

pub struct Link {
    commands: mpsc::UnboundedSender<Command>,
    /// Every entity's id, also of those that no group has, and whether Home Assistant can reach it.
    reachable: Mutex<HashMap<String, bool>>,
}

impl Link {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Command>) {
        let (commands, waiting) = mpsc::unbounded_channel();
        (Self { commands, reachable: Mutex::default() }, waiting)
    }

    pub fn reachable(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        lock(&self.reachable)
    }

    pub async fn ask<T: DeserializeOwned>(&self, command: Value) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        self.commands
            .send((command, answer))
            .ok()
            .context("nothing was sent, as the connection to Home Assistant just ended")?;
        let answer = timeout(TO_FINISH, answered).await.ok().and_then(Result::ok);
        answer.context("Home Assistant did not answer, so it may or may not have acted")?.result()
    }

    /// Returns the service's response, if one is wanted.
    pub async fn call(
        &self,
        service: &str,
        entity: Option<&str>,
        data: Value,
        wants_response: bool,
    ) -> Result<Value> {
        let (domain, service) = service.split_once('.').unwrap_or_default();
        let mut command =
            json!({"type": "call_service", "domain": domain, "service": service, "service_data": data});
        if let Some(id) = entity {
            self.check_reachable(id)?;
            command["target"] = json!({"entity_id": id});
        }
        if wants_response {
            command["return_response"] = true.into();
        }
        Ok(self.ask::<Value>(command).await?.get_mut("response").map(Value::take).unwrap_or_default())
    }

    /// Home Assistant skips an entity that is missing or unavailable, and reports success.
    pub fn check_reachable(&self, id: &str) -> Result<()> {
        let is_reachable = self.reachable().get(id).copied();
        let is_reachable =
            is_reachable.with_context(|| format!("Home Assistant has no {id}; see device_list"))?;
        ensure!(
            is_reachable,
            "nothing was sent, as Home Assistant can't reach {id}; check its power and its connection"
        );
        Ok(())
    }
}
