//! What starts a procedure.

use std::fmt;

use anyhow::{Result, ensure};
use rockpool_supervisor::Location;
use serde::{Deserialize, Serialize};

use super::{Condition, DeviceNames, is_default, word};
use crate::schedule::sun::{Crossing, Sun};
use crate::schedule::{Cron, Length, Recurring, Schedule};
use crate::sources::covers;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    #[serde(flatten)]
    pub source: Source,
    #[serde(default, skip_serializing_if = "is_default")]
    pub condition: Option<Condition>,
    /// It fires once, when the condition has held for so long.
    #[serde(default, rename = "for", skip_serializing_if = "is_default")]
    pub hold: Option<Length>,
    /// It fires once, when the condition becomes true.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edge: bool,
    /// It fires once for each time that this was true before the condition.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<Condition>,
    /// A source that is silent for longer has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_age: Option<Length>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Source {
    Manual,
    Cron {
        expression: String,
    },
    Sun {
        event: Crossing,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: Length,
    },
    /// `path` starts with `/sop/`.
    Webhook {
        path: String,
    },
    /// `topic` is a filter, and may have wildcards.
    Mqtt {
        topic: String,
    },
    Peripheral {
        board: String,
        signal: String,
    },
    Device {
        name: DeviceNames,
    },
    // ZeroClaw has these four. A folder with one loads, so that its other triggers work.
    Filesystem,
    Calendar,
    Channel,
    Amqp,
}

impl From<Source> for Trigger {
    fn from(source: Source) -> Self {
        Self { source, condition: None, hold: None, edge: false, after: None, max_age: None }
    }
}

impl Trigger {
    /// Whether it fires once for a stretch of readings, and so must remember where each source stands.
    pub fn latches(&self) -> bool {
        self.edge || self.hold.is_some() || self.after.is_some()
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.condition.iter().chain(&self.after)
    }

    /// Whether what it asks can change with no word from its source.
    pub fn reads_surroundings(&self) -> bool {
        let mut names = self.conditions().map(Condition::names);
        names.any(|it| it.clock || it.any_device || !it.devices.is_empty() || !it.variables.is_empty())
    }

    pub fn cron(&self) -> Option<Cron> {
        let Source::Cron { expression } = &self.source else { return None };
        expression.parse().ok()
    }

    /// The times of a cron trigger, or of a sun trigger if there is a `location`.
    pub fn schedule(&self, location: Option<Location>) -> Option<Box<dyn Recurring>> {
        match self.source {
            Source::Sun { event, offset } => {
                Some(Box::new(Sun { location: location?, crossing: event, offset: offset.0 }))
            }
            _ => Some(Box::new(Schedule::Cron(self.cron()?))),
        }
    }
}

impl Source {
    /// Whether a trigger of this source listens to `one`, which has no wildcard.
    pub fn covers(&self, one: &Self) -> bool {
        match (self, one) {
            (Self::Mqtt { topic: filter }, Self::Mqtt { topic }) => covers(filter, topic),
            (Self::Webhook { path }, Self::Webhook { path: called }) => path == called.trim_end_matches('/'),
            (Self::Device { name }, Self::Device { name: DeviceNames::One(device) }) => name.matches(device),
            _ => self == one,
        }
    }

    /// Whether it is one of ZeroClaw's that nothing here fires.
    pub fn is_foreign(&self) -> bool {
        matches!(self, Self::Filesystem | Self::Calendar | Self::Channel | Self::Amqp)
    }

    pub(super) fn cron(expression: &str) -> Result<Self> {
        expression.parse::<Cron>()?;
        Ok(Self::Cron { expression: expression.into() })
    }

    pub(super) fn webhook(path: &str) -> Result<Self> {
        let rest = path.trim_matches('/');
        let rest = rest.strip_prefix("sop/").unwrap_or(rest);
        let plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.~".contains(c))
        };
        ensure!(rest.split('/').all(plain), "{path:?} is not a webhook's path; write one as \"/sop/door\"");
        Ok(Self::Webhook { path: format!("/sop/{rest}") })
    }

    pub(super) fn mqtt(topic: &str) -> Result<Self> {
        ensure!(
            rumqttc::valid_filter(topic) && !topic.contains(char::is_control),
            "{topic:?} is not a topic filter; + stands for one whole level, and # for the rest, as in \"home/+/temp/#\""
        );
        Ok(Self::Mqtt { topic: topic.into() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manual => write!(f, "manual"),
            Self::Cron { expression } => write!(f, "cron {expression}"),
            Self::Sun { event, offset } if offset.is_zero() => f.write_str(&word(event)),
            Self::Sun { event, offset } => {
                let side = if offset.0.is_negative() { "before" } else { "after" };
                write!(f, "{} {side} {}", Length(offset.0.abs()), word(event))
            }
            Self::Webhook { path } => write!(f, "webhook {path}"),
            Self::Mqtt { topic } => write!(f, "mqtt {topic}"),
            Self::Peripheral { board, signal } => write!(f, "peripheral {board}/{signal}"),
            Self::Device { name } => write!(f, "device {name}"),
            Self::Filesystem => f.write_str("filesystem"),
            Self::Calendar => f.write_str("calendar"),
            Self::Channel => f.write_str("channel"),
            Self::Amqp => f.write_str("amqp"),
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.source)?;
        let joint = if self.latches() { "once when" } else { "if" };
        self.condition.iter().try_for_each(|condition| write!(f, " {joint} {condition}"))?;
        self.hold.iter().try_for_each(|length| write!(f, " for {length}"))?;
        self.after.iter().try_for_each(|condition| write!(f, " after {condition}"))
    }
}
