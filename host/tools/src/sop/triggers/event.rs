//! What may start procedures.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::devices::Reported;
use crate::sop::definition::{DeviceNames, Source};
use crate::sop::runs::cause::Cause;

#[derive(Clone, Debug)]
pub enum Event {
    Mqtt {
        topic: String,
        payload: Value,
        /// Only a message that is to be acknowledged has one.
        packet: Option<Packet>,
        /// Those whose state it brought.
        devices: Vec<Reported>,
    },
    /// `path` starts with `/sop/`. With an `id` that was seen before, nothing starts.
    Webhook {
        path: String,
        id: Option<String>,
        payload: Value,
    },
    Peripheral {
        board: String,
        signal: String,
        payload: Value,
        devices: Vec<Reported>,
    },
    /// From a source that has no trigger type of its own.
    Device(Reported),
}

#[derive(Clone, Copy, Debug)]
pub struct Packet {
    pub id: u16,
    /// The broker has sent it before, and got no acknowledgement.
    pub resent: bool,
}

/// What one topic, path, pin or device said.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// With no wildcard.
    pub from: Source,
    pub topic: Option<String>,
    pub device: Option<String>,
    pub payload: Value,
}

impl Event {
    /// One for the message as it came, and one for each device in it.
    pub(crate) fn readings(&self) -> impl Iterator<Item = Reading> {
        let (message, topic, devices) = match self {
            Self::Mqtt { topic, payload, devices, .. } => {
                (Some((Source::Mqtt { topic: topic.clone() }, payload)), Some(topic), devices.as_slice())
            }
            Self::Webhook { path, payload, .. } => {
                (Some((Source::Webhook { path: path.clone() }, payload)), None, [].as_slice())
            }
            Self::Peripheral { board, signal, payload, devices } => {
                let from = Source::Peripheral { board: board.clone(), signal: signal.clone() };
                (Some((from, payload)), None, devices.as_slice())
            }
            Self::Device(device) => (None, None, std::slice::from_ref(device)),
        };
        let message = message.map(|(from, payload)| Reading {
            from,
            topic: topic.cloned(),
            device: devices.first().map(|it| it.name.clone()),
            payload: payload.clone(),
        });
        let states =
            devices.iter().map(move |it| Reading::of_device(&it.name, topic.cloned(), it.state.clone()));
        message.into_iter().chain(states)
    }

    /// Whether its sender will be told that it is stored, and then forget it.
    pub(super) fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Webhook { .. } | Self::Mqtt { packet: Some(_), .. })
    }
}

impl Reading {
    pub fn of_device(name: &str, topic: Option<String>, payload: Value) -> Self {
        let from = Source::Device { name: DeviceNames::One(name.into()) };
        Self { from, topic, device: Some(name.into()), payload }
    }

    pub fn is_of_device(&self) -> bool {
        matches!(self.from, Source::Device { .. })
    }

    pub fn cause(&self) -> Cause {
        let places = if self.is_of_device() { &Value::Null } else { &self.payload };
        let cause = Cause::event(&self.from.to_string(), places);
        Cause { topic: self.topic.clone(), device: self.device.clone(), ..cause }
    }
}
