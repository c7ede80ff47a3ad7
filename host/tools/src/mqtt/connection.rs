//! One connection, from dialling to its failure. Each has a new client, so nothing is sent late from an old one.

use std::convert::Infallible;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use anyhow::{Context, Result, anyhow};
use rockpool_supervisor::Home;
use rockpool_supervisor::jobs::Jobs;
use rumqttc::{
    AckMode, AsyncClient, ConnectReturnCode, ConnectionError, EventLoop, Packet, Publish, QoS, StateError,
};
use serde_json::Value;
use tokio::sync::watch;

use super::devices::{Arrival, Message, MqttDevices};
use super::{MqttConfig, socket, subscriptions};
use crate::sop::{self, Event, Procedures};
use crate::sources::MQTT;

/// A message must be read to be skipped, and a wildcard may well match a camera's pictures. Zigbee2MQTT's list
/// takes about 30 KB for each device.
const MAX_PACKET_BYTES: usize = 32 << 20;
/// A broker that falls silent is noticed within twice this.
const KEEP_ALIVE_SECONDS: u16 = 15;
/// A steady flood must not pass for a backlog for ever.
const MAX_BACKLOG_ROUNDS: u32 = 200;

pub struct Connection<'a> {
    pub config: &'a MqttConfig,
    pub jobs: &'a Jobs,
    pub procedures: &'a Procedures,
    pub devices: &'a MqttDevices,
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
        let (client, mut events, has_session) = self.dial(false).await?;
        self.client.send_replace(Some(client.clone()));
        if !self.procedures.listens() {
            self.jobs.health(MQTT, None);
            // It only publishes. What it does not acknowledge, the broker sends again to the next daemon.
            loop {
                events.poll().await.map_err(|error| explain(&error))?;
            }
        }
        self.devices.connected(has_session);
        let has_devices = !self.devices.wanted().borrow().topics.is_empty();
        let backlog =
            Backlog { count: AtomicU32::new(0), lasts: AtomicBool::new(has_session && has_devices) };
        let subscribe = async {
            backlog.wait(&client).await?;
            subscriptions::follow(&client, self.procedures.topics(), self.devices, self.jobs).await
        };
        tokio::select! {
            biased;
            failure = self.receive(&client, &mut events, &backlog, is_blocked) => failure,
            failure = subscribe => failure,
        }
    }

    /// Also says whether the broker remembers us.
    async fn dial(&self, forget: bool) -> Result<(AsyncClient, EventLoop, bool)> {
        let mut options = self.config.options(self.jobs.home())?;
        options
            .set_keep_alive(KEEP_ALIVE_SECONDS)
            .set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES)
            .set_socket_connector(socket::connect)
            .set_ack_mode(AckMode::Manual)
            // Each acknowledgement then leaves before the next message is read.
            .set_read_batch_size(1);
        if forget {
            options.set_clean_session(true);
        }
        let (client, mut events) = AsyncClient::builder(options).unbounded().try_build()?;

        let answer = events.poll().await.map_err(|error| explain(&error))?;
        let has_session =
            matches!(answer, rumqttc::Event::Incoming(Packet::ConnAck(it)) if it.session_present);
        if !has_session {
            self.jobs.store().write(sop::forget_packets)?;
        }
        Ok((client, events, has_session))
    }

    async fn receive(
        &self,
        client: &AsyncClient,
        events: &mut EventLoop,
        backlog: &Backlog,
        is_blocked: &mut bool,
    ) -> Result<Infallible> {
        loop {
            let event = events.poll().await.map_err(|error| {
                *is_blocked = is_too_big(&error);
                explain(&error)
            })?;
            let rumqttc::Event::Incoming(packet) = event else { continue };
            let Packet::Publish(message) = packet else {
                if !backlog.lasts.load(Relaxed) {
                    self.devices.in_touch();
                }
                continue;
            };
            let arrival = backlog.arrival(&message);
            // A flood must leave the daemon's one thread time for the rest.
            tokio::task::yield_now().await;
            self.store(&message, arrival).context("cannot store a message's run")?;
            client.try_ack(&message)?;
        }
    }

    fn store(&self, packet: &Publish, arrival: Arrival) -> Result<()> {
        let topic = String::from_utf8_lossy(&packet.topic);
        let message = Message::new(&topic, &packet.payload, arrival);
        let reported = self.devices.hear(&message);
        let is_outdated = reported.as_ref().is_some_and(Vec::is_empty);
        let event = |payload| Event::Mqtt {
            topic: topic.to_string(),
            payload,
            packet: (packet.qos != QoS::AtMostOnce)
                .then_some(sop::Packet { id: packet.pkid, resent: packet.dup }),
            devices: reported.unwrap_or_default(),
        };
        match (message.value().cloned(), arrival) {
            (Ok(payload), Arrival::Retained) if !is_outdated => self.procedures.recall(&event(payload)),
            (_, Arrival::Retained) => Ok(()),
            (Ok(payload), _) => self.procedures.fire(&event(payload)).map(drop),
            (Err(why), _) => self.procedures.refuse(&event(Value::Null), why),
        }
    }
}

/// The messages that the broker kept while we were away. They come first, and nothing marks their end.
struct Backlog {
    count: AtomicU32,
    lasts: AtomicBool,
}

impl Backlog {
    fn arrival(&self, message: &Publish) -> Arrival {
        // The broker marks as retained only what it replays to a new subscription.
        if message.retain {
            Arrival::Retained
        } else if message.qos != QoS::AtMostOnce && self.lasts.load(Relaxed) {
            self.count.fetch_add(1, Relaxed);
            Arrival::Kept
        } else {
            Arrival::Live
        }
    }

    /// They are over once a request that changes nothing is answered with none of them in between.
    async fn wait(&self, client: &AsyncClient) -> Result<()> {
        for _ in (0..MAX_BACKLOG_ROUNDS).take_while(|_| self.lasts.load(Relaxed)) {
            let before = self.count.load(Relaxed);
            client.try_unsubscribe_tracked("rockpool/caught-up")?.wait_async().await?;
            self.lasts.store(self.count.load(Relaxed) != before, Relaxed);
        }
        self.lasts.store(false, Relaxed);
        Ok(())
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
