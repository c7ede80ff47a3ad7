//! One connection, from dialling to its failure. Each has a new client, so nothing is sent late from an old one.

use std::convert::Infallible;

use anyhow::{Context, Result, anyhow};
use rockpool_supervisor::Home;
use rockpool_supervisor::jobs::Jobs;
use rumqttc::{
    AckMode, AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, Packet, Publish, QoS, StateError,
};
use serde_json::Value;
use tokio::sync::watch;

use super::{MqttConfig, subscriptions};
use crate::payload;
use crate::sop::{self, Event, Procedures};
use crate::sources::MQTT;

/// A message must be read to be skipped, and a wildcard may well match a camera's pictures.
const MAX_PACKET_BYTES: usize = 8 << 20;
/// A broker that falls silent is noticed within twice this.
const KEEP_ALIVE_SECONDS: u16 = 15;

pub struct Connection<'a> {
    pub config: &'a MqttConfig,
    pub jobs: &'a Jobs,
    pub procedures: &'a Procedures,
    pub client: &'a watch::Sender<Option<AsyncClient>>,
}

impl Connection<'_> {
    /// `is_blocked` says that the broker holds a message for us which is too big to read. It would send that
    /// first on every connection, until it is told to forget us.
    pub async fn run(&self, is_blocked: &mut bool) -> Result<Infallible> {
        if *is_blocked {
            self.dial(true).await?;
            *is_blocked = false;
        }
        let (client, mut events) = self.dial(false).await?;
        self.client.send_replace(Some(client.clone()));
        if !self.procedures.listens() {
            self.jobs.health(MQTT, None);
            // It only publishes. What it does not acknowledge, the broker sends again to the next daemon.
            loop {
                events.poll().await.map_err(|error| explain(&error))?;
            }
        }
        tokio::select! {
            biased;
            failure = self.receive(&client, &mut events, is_blocked) => failure,
            failure = subscriptions::follow(&client, self.procedures.topics(), self.jobs) => failure,
        }
    }

    async fn dial(&self, forget: bool) -> Result<(AsyncClient, EventLoop)> {
        let mut options = self.config.options(self.jobs.home())?;
        options
            .set_keep_alive(KEEP_ALIVE_SECONDS)
            .set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES)
            .set_ack_mode(AckMode::Manual)
            // Each acknowledgement then leaves before the next message is read.
            .set_read_batch_size(1);
        if forget {
            options.set_clean_session(true);
        }
        let (client, mut events) = AsyncClient::builder(options).unbounded().try_build()?;
        let answer = events.poll().await.map_err(|error| explain(&error))?;
        if matches!(answer, rumqttc::Event::Incoming(Packet::ConnAck(it)) if !it.session_present) {
            self.jobs.store().write(sop::forget_packets)?;
        }
        Ok((client, events))
    }

    async fn receive(
        &self,
        client: &AsyncClient,
        events: &mut EventLoop,
        is_blocked: &mut bool,
    ) -> Result<Infallible> {
        loop {
            let event = events.poll().await.map_err(|error| {
                *is_blocked = is_too_big(&error);
                explain(&error)
            })?;
            let rumqttc::Event::Incoming(Packet::Publish(message)) = event else { continue };
            // A flood must leave the daemon's one thread time for the rest.
            tokio::task::yield_now().await;
            self.store(&message).context("cannot store a message's run")?;
            client.try_ack(&message)?;
        }
    }

    fn store(&self, message: &Publish) -> Result<()> {
        // The broker marks as retained only what it replays to a new subscription. That is of any age, and is no event.
        if message.retain {
            return Ok(());
        }
        let event = |payload| Event::Mqtt {
            topic: String::from_utf8_lossy(&message.topic).into_owned(),
            payload,
            packet: (message.qos != QoS::AtMostOnce)
                .then_some(sop::Packet { id: message.pkid, resent: message.dup }),
            devices: Vec::new(),
        };
        match payload::json_or_text(&message.payload) {
            Ok(payload) => self.procedures.fire(&event(payload)).map(drop),
            Err(why) => self.procedures.refuse(&event(Value::Null), &format!("{why:#}")),
        }
    }
}

/// Logs in and leaves. A running daemon's connection and the messages held for it are not touched.
pub async fn check(config: &MqttConfig, home: &Home) -> Result<String> {
    let (_client, mut events) =
        AsyncClient::builder(config.visitor().options(home)?).unbounded().try_build()?;
    events.poll().await.map_err(|error| explain(&error))?;
    Ok("the broker took the login".into())
}

fn is_too_big(error: &ConnectionError) -> bool {
    use rumqttc::mqttbytes::Error::PayloadSizeLimitExceeded;
    matches!(error, ConnectionError::MqttState(StateError::Deserialization(PayloadSizeLimitExceeded(_))))
}

fn explain(error: &ConnectionError) -> anyhow::Error {
    use ConnectReturnCode::{BadUserNamePassword, NotAuthorized};
    match error {
        ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized) => {
            anyhow!("the broker refused the login; check mqtt.username and mqtt.password")
        }
        ConnectionError::Tls(cause) => {
            anyhow!("TLS failed ({cause}); check mqtt.url, mqtt.ca_file and this machine's clock")
        }
        _ if is_too_big(error) => anyhow!(
            "the broker sent a message of over {MAX_PACKET_BYTES} bytes, so all that it holds for us is dropped; \
             narrow the triggers' topics"
        ),
        _ => anyhow!("no connection to the broker ({error}); check that it runs, and mqtt.url"),
    }
}
