//! `mqtt_publish`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use rumqttc::{AsyncClient, PublishOptions};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Mqtt;
use super::devices::{Outgoing, check_topic};
use crate::payload::{MAX_BYTES, as_text};

/// A procedure may resume before the daemon has connected.
const TO_CONNECT: Duration = Duration::from_secs(3);
const TO_CONFIRM: Duration = Duration::from_secs(15);

pub(super) struct Publish(pub Mqtt);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    topic: String,
    payload: Value,
    #[serde(default)]
    retain: bool,
}

impl Publish {
    fn allowed(&self, group: &GroupId) -> Vec<String> {
        self.0.config.borrow().publish.get(group.configured().as_str()).cloned().unwrap_or_default()
    }

    fn check(&self, context: &RunContext, input: &Value) -> Result<Message> {
        let message = Message::deserialize(input)?;
        let (topic, text, allowed) =
            (&message.topic, as_text(&message.payload), self.allowed(context.group()));
        check_topic(topic)?;
        ensure!(
            allowed.iter().any(|filter| rumqttc::matches(topic, filter)),
            "refused: mqtt.publish.{} in config.toml allows only {allowed:?}",
            context.group()
        );
        ensure!(text.len() <= MAX_BYTES, "the payload is over {MAX_BYTES} bytes; send less");
        let settings = context.settings();
        ensure!(
            [topic, &text].into_iter().all(|it| settings.leaks.redact(it) == it.as_str()),
            "refused: the message holds a secret"
        );
        Ok(message)
    }
}

#[async_trait]
impl HostTool for Publish {
    fn name(&self) -> &'static str {
        "mqtt_publish"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let allowed = self.allowed(group);
        let description = format!("Publish an MQTT message. Its topic must match: {}", allowed.join(", "));
        let text = json!({"type": "string"});
        let properties = json!({"topic": text, "payload": text, "retain": {"type": "boolean"}});
        (!allowed.is_empty())
            .then(|| ToolSpec::new(self.name(), &description, properties, &["topic", "payload"]))
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn loose(&self) -> &[&str] {
        &["payload"]
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((Risk::Medium, self.check(context, input)?.topic))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let client = self.0.connected().await?;
        // The config may have changed while an owner was asked.
        let Message { topic, payload, retain } = self.check(context, &input)?;
        context.touch_outside()?;
        let message = Outgoing { topic, payload: as_text(&payload), retain };
        send(&client, &message).await?;
        Ok(format!("The broker took the message for {}.", message.topic))
    }
}

impl Mqtt {
    pub(super) async fn connected(&self) -> Result<AsyncClient> {
        let mut connection = self.client.subscribe();
        let connected = async { connection.wait_for(Option::is_some).await.ok()?.clone() };
        let client = timeout(TO_CONNECT, connected).await.ok().flatten();
        client.context("nothing was sent, as the broker is not connected; see `rockpool status`")
    }
}

/// Returns once the broker has confirmed it.
pub(super) async fn send(client: &AsyncClient, message: &Outgoing) -> Result<()> {
    let options = PublishOptions::at_least_once().retain(message.retain);
    let notice = client.try_publish_tracked(&message.topic, message.payload.clone().into_bytes(), options);
    let notice = notice.ok().context("nothing was sent, as the connection to the broker just ended")?;
    let confirmed = matches!(timeout(TO_CONFIRM, notice.wait_completion_async()).await, Ok(Ok(())));
    ensure!(confirmed, "the broker did not confirm the message, so it may or may not have arrived");
    Ok(())
}
