//! `[hardware.pins.NAME]`

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::HardwareConfig;

/// ZeroClaw's name for a Raspberry Pi's own pins.
const HEADER: &str = "rpi-gpio";

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PinConfig {
    /// A GPIO chip's label or path. With neither this nor `board`, it is a Raspberry Pi's header.
    pub chip: Option<String>,
    /// The `[hardware.boards.NAME]` that the pin is on.
    pub board: Option<String>,
    /// Its number (BCM on a Raspberry Pi), or the name of a chip's line.
    #[serde(deserialize_with = "number_or_name")]
    #[schemars(extend("type" = ["integer", "string"]))]
    pub pin: String,
    /// Whether it is read or driven.
    direction: Direction,
    /// The groups that may use it.
    #[serde(default)]
    pub groups: Vec<String>,
    /// Whether 1 means a low voltage, as on many relay boards.
    #[serde(default)]
    pub active_low: bool,
    /// For an output: its level at rest. Unset, it is 0.
    #[schemars(extend("type" = ["integer", "boolean", "string"]))]
    safe: Option<Value>,
    /// For an output: the longest that it stays on.
    max_on_seconds: Option<NonZeroU32>,
    /// For an output: how long it stays off once `max_on_seconds` has switched it off. Unset, it is as long again.
    /// With 0 the limit is a plain timer, and nobody is told.
    rest_seconds: Option<u32>,
    /// For an input: its pull resistor.
    #[serde(default)]
    pub pull: Pull,
    /// For an input: how long a new level must last to be an event. Unset, it is 50.
    debounce_ms: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Input,
    Output,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pull {
    #[default]
    None,
    Up,
    Down,
}

impl PinConfig {
    /// Each board and signal that a trigger may know this pin by.
    pub fn signals(&self, name: &str) -> Vec<(String, String)> {
        let Self { board, chip, pin, .. } = self;
        let mut boards = vec![board.as_deref().or(chip.as_deref()).unwrap_or(HEADER)];
        boards.extend(chip.as_ref().filter(|it| it.starts_with("pinctrl-")).map(|_| HEADER));
        let mut signals = vec![name.to_owned(), format!("pin_{pin}")];
        signals.dedup();
        boards.iter().flat_map(|board| signals.iter().map(|it| (board.to_string(), it.clone()))).collect()
    }

    pub fn is_output(&self) -> bool {
        self.direction == Direction::Output
    }

    pub fn safe(&self) -> bool {
        self.safe.as_ref().is_some_and(|it| self.level(it).is_ok_and(|level| level))
    }

    pub fn max_on(&self) -> Option<Duration> {
        self.max_on_seconds.map(|it| Duration::from_secs(it.get().into()))
    }

    pub fn rest(&self) -> Duration {
        self.rest_seconds.map(|it| Duration::from_secs(it.into())).or(self.max_on()).unwrap_or_default()
    }

    pub fn debounce(&self) -> Duration {
        Duration::from_millis(self.debounce_ms.unwrap_or(50).into())
    }

    /// A level as people and models write it.
    pub fn level(&self, value: &Value) -> Result<bool> {
        let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().to_lowercase());
        match text.as_str() {
            "high" | "low" if self.active_low => bail!("{value} is ambiguous with active_low; write 0 or 1"),
            "1" | "1.0" | "true" | "on" | "high" => Ok(true),
            "0" | "0.0" | "false" | "off" | "low" => Ok(false),
            _ => bail!("a level is 0 or 1"),
        }
    }

    pub(super) fn place(&self) -> String {
        let Self { pin, .. } = self;
        match (&self.board, &self.chip) {
            (Some(board), _) => format!("pin {pin} of board {board}"),
            (_, Some(chip)) => format!("line {pin} of chip {chip}"),
            _ => format!("line {pin} of the Raspberry Pi's header"),
        }
    }

    pub fn about(&self) -> String {
        let mut parts =
            vec![format!("{} on {}", if self.is_output() { "output" } else { "input" }, self.place())];
        parts.extend(self.active_low.then(|| "active low".into()));
        parts.extend(self.is_output().then(|| format!("safe at {}", u8::from(self.safe()))));
        parts.extend(self.max_on_seconds.map(|it| format!("on for at most {it} s")));
        parts.extend((self.pull != Pull::None).then(|| format!("pulled {:?}", self.pull).to_lowercase()));
        parts.join(", ")
    }

    pub(super) fn check(&self, all: &HardwareConfig) -> Result<()> {
        if let Some(board) = &self.board {
            ensure!(self.chip.is_none(), "chip: a pin is on a chip or on a board; remove one of the keys");
            ensure!(all.boards.contains_key(board), "board: there is no [hardware.boards.{board}]; add it");
            ensure!(self.pin.parse::<u32>().is_ok(), "pin: a board's pin is a number");
        }
        let (other, misplaced) = if self.is_output() {
            ("input", [("pull", self.pull != Pull::None), ("debounce_ms", self.debounce_ms.is_some())])
        } else {
            ("output", [("safe", self.safe.is_some()), ("max_on_seconds", self.max_on_seconds.is_some())])
        };
        if let Some((key, _)) = misplaced.iter().find(|(_, is_set)| *is_set) {
            bail!("{key}: only an {other} has this; remove it, or change `direction`");
        }
        ensure!(
            self.rest_seconds.is_none() || self.max_on_seconds.is_some(),
            "rest_seconds: a rest follows max_on_seconds; set that too, or remove this"
        );
        if let Some(Err(error)) = self.safe.as_ref().map(|it| self.level(it)) {
            bail!("safe: {error}");
        }
        ensure!(self.debounce_ms.is_none_or(|it| (1..=60_000).contains(&it)), "debounce_ms: use 1 to 60000");
        Ok(())
    }
}

fn number_or_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), |it| it.trim().into());
    match text.parse::<u32>() {
        Ok(number) => Ok(number.to_string()),
        Err(_) if value.is_string() && !text.is_empty() => Ok(text),
        Err(_) => Err(de::Error::custom("write a number from 0, or a line's name in quotes")),
    }
}
