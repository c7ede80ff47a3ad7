//! `[hardware]`

mod pin;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::pin::{PinConfig, Pull};
use super::Key;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HardwareConfig {
    /// A digital pin, on a GPIO chip or on a board.
    pub(super) pins: BTreeMap<String, PinConfig>,
    /// A sensor that the kernel shows as a file.
    pub(super) sensors: BTreeMap<String, SensorConfig>,
    /// A microcontroller on a serial port.
    pub(super) boards: BTreeMap<String, BoardConfig>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SensorConfig {
    /// The file, as an absolute path. One folder in it may be `*`.
    pub path: PathBuf,
    /// Picks the folder for `*` by what its `name` file says.
    pub device: Option<String>,
    /// The reading is multiplied by this. Unset, it suits the file's name.
    pub scale: Option<f64>,
    /// Added after `scale`.
    #[serde(default)]
    pub offset: f64,
    /// Given with the value.
    pub unit: Option<String>,
    /// How often it is read for its history and for `device` triggers.
    #[serde(default = "usual_probe_seconds")]
    pub probe_seconds: u64,
    /// The groups that may read it.
    #[serde(default)]
    pub groups: Vec<String>,
}

fn usual_probe_seconds() -> u64 {
    30
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BoardConfig {
    /// The serial device, which must be set. A path under `/dev/serial/by-id/` survives replugging.
    pub port: String,
    /// The line's speed.
    pub baud: u32,
    /// The wait for an answer, up to 10,000.
    pub timeout_ms: u64,
    /// How often a quiet board is pinged.
    pub probe_seconds: u64,
}

impl Default for BoardConfig {
    fn default() -> Self {
        Self { port: String::new(), baud: 115_200, timeout_ms: 1000, probe_seconds: 10 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Pin,
    Sensor,
    Board,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pin => "pin",
            Self::Sensor => "sensor",
            Self::Board => "board",
        })
    }
}

/// A configured device, as its owner is shown it.
#[derive(Serialize)]
pub struct Device {
    pub kind: Kind,
    pub name: String,
    pub about: String,
    pub groups: Vec<String>,
}

impl HardwareConfig {
    /// `groups` are those that exist. The error names the key.
    pub fn check(&self, groups: &[&str]) -> Result<()> {
        let mut places = HashMap::new();
        for Device { kind, name, groups: allowed, .. } in self.devices() {
            let table = format!("hardware.{kind}s.{name}");
            let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
            ensure!(
                is_plain && (1..=64).contains(&name.len()),
                "{table}: a name has 1 to 64 letters, digits, `-` and `_`"
            );
            if let Some(unknown) = allowed.iter().find(|it| !groups.contains(&it.as_str())) {
                bail!("{table}.groups: there is no group {unknown:?}; use any of: {}", groups.join(", "));
            }
            let (checked, place) = match kind {
                Kind::Pin => (self.pins[&name].check(self), Some(("pin", self.pins[&name].place()))),
                Kind::Sensor => (self.sensors[&name].check(), None),
                Kind::Board => (self.boards[&name].check(), Some(("port", self.boards[&name].port.clone()))),
            };
            checked.map_err(|error| anyhow!("{table}.{error}"))?;
            if let Some((key, place)) = place
                && let Some(other) = places.insert(place.clone(), table.clone())
            {
                bail!("{table}.{key}: {other} has {place} too; remove one of them");
            }
        }
        Ok(())
    }

    pub fn signals(&self) -> Vec<(String, String)> {
        self.pins.iter().filter(|it| !it.1.is_output()).flat_map(|(name, pin)| pin.signals(name)).collect()
    }

    pub fn devices(&self) -> Vec<Device> {
        let device = |kind, name: &String, about, groups: &[String]| Device {
            kind,
            name: name.clone(),
            about,
            groups: groups.to_vec(),
        };
        let boards = self.boards.iter().map(|(name, it)| device(Kind::Board, name, it.port.clone(), &[]));
        let pins = self.pins.iter().map(|(name, it)| device(Kind::Pin, name, it.about(), &it.groups));
        let sensors = (self.sensors.iter())
            .map(|(name, it)| device(Kind::Sensor, name, it.path.display().to_string(), &it.groups));
        boards.chain(pins).chain(sensors).collect()
    }

    /// Whether a device can carry on undisturbed under `other`.
    pub(super) fn agrees_on(&self, (kind, name): &Key, other: &Self) -> bool {
        let same_board = |name: &String| self.boards.get(name) == other.boards.get(name);
        match kind {
            Kind::Board => same_board(name),
            Kind::Sensor => self.sensors.get(name) == other.sensors.get(name),
            Kind::Pin => self.pins.get(name).is_some_and(|pin| {
                other.pins.get(name) == Some(pin)
                    && pin.board.iter().all(same_board)
                    && self.device_of_pin(name) == other.device_of_pin(name)
            }),
        }
    }
}

impl SensorConfig {
    fn check(&self) -> Result<()> {
        ensure!(self.path.is_absolute(), "path: write the whole path, from /");
        let stars = self.path.to_string_lossy().matches('*').count();
        let has_wild_folder = self.path.parent().is_some_and(|it| it.iter().any(|part| part == "*"));
        ensure!(stars == usize::from(has_wild_folder), "path: `*` can only stand for one whole folder");
        ensure!(has_wild_folder || self.device.is_none(), "device: write `*` for its folder in `path`");
        ensure!(self.scale.is_none_or(f64::is_normal), "scale: use a number other than 0");
        ensure!(self.offset.is_finite(), "offset: use a number");
        ensure!((1..=3600).contains(&self.probe_seconds), "probe_seconds: use 1 to 3600");
        Ok(())
    }
}

impl BoardConfig {
    fn check(&self) -> Result<()> {
        ensure!(self.port.starts_with('/'), "port: write the device's path, such as \"/dev/ttyACM0\"");
        ensure!(self.baud > 0, "baud: use the board's speed, usually 115200");
        ensure!((1..=10_000).contains(&self.timeout_ms), "timeout_ms: use 1 to 10000");
        ensure!((1..=86_400).contains(&self.probe_seconds), "probe_seconds: use 1 to 86400");
        Ok(())
    }
}
