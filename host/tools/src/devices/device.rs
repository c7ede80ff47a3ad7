//! What is known of one device, and whether that can be relied on.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use rockpool_supervisor::GroupId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The `max_age` of a sensor that is given none. One on a battery may report only once a day.
pub const MAX_SILENCE: Duration = Duration::from_secs(25 * 3600);

/// Of two devices with one name, the earlier origin's keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "DeviceOrigin")]
pub enum Origin {
    Hardware,
    Mqtt,
    HomeAssistant,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hardware => "hardware",
            Self::Mqtt => "mqtt",
            Self::HomeAssistant => "homeassistant",
        })
    }
}

/// What a device's origin says of it. It is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Described {
    pub name: String,
    pub origin: Origin,
    /// What people call it, where the name is an id.
    pub label: Option<String>,
    /// Its model, and what it can be set to.
    pub about: String,
    pub topic: Option<String>,
    /// The groups that may read it.
    pub see: Vec<String>,
    /// The groups that may set it, and so read it too.
    pub switch: Vec<String>,
    /// With none, it is never stale by age.
    pub max_age: Option<Duration>,
    /// An output's safe state.
    pub safe: Option<Value>,
    /// By field.
    pub units: BTreeMap<String, String>,
    /// Its name and description are not from config.toml.
    pub discovered: bool,
    /// Whatever else its origin must remember of it.
    pub detail: Value,
}

impl Described {
    pub fn new(name: impl Into<String>, origin: Origin) -> Self {
        Self {
            name: name.into(),
            origin,
            label: None,
            about: String::new(),
            topic: None,
            see: Vec::new(),
            switch: Vec::new(),
            max_age: None,
            safe: None,
            units: BTreeMap::new(),
            discovered: false,
            detail: Value::Null,
        }
    }

    pub fn may_see(&self, group: &GroupId) -> bool {
        has(&self.see, group) || self.may_switch(group)
    }

    pub fn may_switch(&self, group: &GroupId) -> bool {
        has(&self.switch, group)
    }
}

fn has(groups: &[String], group: &GroupId) -> bool {
    let group = group.configured();
    groups.iter().any(|it| it == group.as_str())
}

#[derive(Clone, Debug)]
pub struct Device {
    pub described: Described,
    /// Its last payload.
    pub state: Option<Value>,
    /// When it last reported. A retained state is no older than this.
    pub at: Option<Timestamp>,
    pub available: bool,
    /// Why it is unavailable, if its origin said.
    pub problem: Option<String>,
    /// When the state was first seen, if it is a broker's retained one.
    pub retained_at: Option<Timestamp>,
    /// A daemon that was killed, or went on after a backup, may have known a newer state.
    pub overtaken: bool,
}

impl Device {
    pub fn new(described: Described) -> Self {
        Self {
            described,
            state: None,
            at: None,
            available: true,
            problem: None,
            retained_at: None,
            overtaken: false,
        }
    }

    pub fn age(&self, now: Timestamp) -> Option<Duration> {
        self.at.map(|at| distance(at, now))
    }

    /// The state, if it can be acted on.
    pub fn fresh(&self, now: Timestamp) -> Result<&Value, SensorFailed> {
        self.fresh_within(now, self.described.max_age)
    }

    pub fn fresh_within(&self, now: Timestamp, max_age: Option<Duration>) -> Result<&Value, SensorFailed> {
        let failed = |why| Err(SensorFailed { name: self.described.name.clone(), why });
        if !self.available {
            return failed(Why::Unavailable(self.problem.clone().unwrap_or_default()));
        }
        let Some(state) = &self.state else { return failed(Why::NeverReported) };
        if let Some(limit) = max_age
            && self.age(now).is_none_or(|age| age > limit)
        {
            return failed(match self.retained_at.or(self.at).map(|at| distance(at, now)) {
                Some(age) if age > limit => Why::TooOld { age, limit },
                _ => Why::AgeUnknown,
            });
        }
        if self.overtaken { failed(Why::Overtaken) } else { Ok(state) }
    }
}

/// Either way, so that a reading which a wrong clock dated next year is not fresh until then.
fn distance(at: Timestamp, now: Timestamp) -> Duration {
    at.duration_until(now).unsigned_abs()
}

/// A state as it was just reported, under the name that the table has for its device.
#[derive(Clone, Debug, PartialEq)]
pub struct Reported {
    pub name: String,
    pub state: Value,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{name} {why}")]
pub struct SensorFailed {
    pub name: String,
    pub why: Why,
}

/// Each reads on from the device's name.
#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    NeverReported,
    /// With the cause, or else empty.
    Unavailable(String),
    TooOld {
        age: Duration,
        limit: Duration,
    },
    /// All that is known is a broker's retained state.
    AgeUnknown,
    Overtaken,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CHECK: &str = "check its power and its connection";
        match self {
            Self::NeverReported => write!(f, "has not reported yet; if that lasts, {CHECK}"),
            Self::Unavailable(cause) if cause.is_empty() => write!(f, "is unavailable; {CHECK}"),
            Self::Unavailable(cause) => write!(f, "is unavailable: {cause}"),
            Self::TooOld { age, limit } => {
                write!(f, "has been silent for {}, and its max_age is {}; {CHECK}", span(*age), span(*limit))
            }
            Self::AgeUnknown => {
                write!(f, "has only a retained state, whose age is unknown; wait for its next report")
            }
            Self::Overtaken => {
                write!(f, "may have changed since its state was last saved; wait for its next report")
            }
        }
    }
}

/// A length of time in its largest unit that still counts two.
pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
