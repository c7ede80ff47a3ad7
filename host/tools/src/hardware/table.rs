//! Pins and sensors in the table of devices.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::config::{PinConfig, SensorConfig};
use super::{Action, Hardware, HardwareConfig, Key, Kind};
use crate::devices::{Described, Driver, Origin};

/// A pin may have a sensor's name, which `sensor_read` has always taken for the sensor.
const BESIDE_A_SENSOR: &str = " (pin)";

impl HardwareConfig {
    pub(super) fn described(&self) -> Vec<Described> {
        let sensor = |(name, it): (&String, &SensorConfig)| Described {
            about: format!("a sensor that is read every {} s", it.probe_seconds),
            see: it.groups.clone(),
            units: it.unit.iter().map(|unit| ("value".into(), unit.clone())).collect(),
            ..Described::new(name, Origin::Hardware)
        };
        let pin = |(name, it): (&String, &PinConfig)| Described {
            about: match (it.is_output(), it.max_on()) {
                (false, _) => "an input pin, 0 or 1, which reports when it changes".into(),
                (true, None) => "an output pin; set it to on (1) or off (0)".into(),
                (true, Some(limit)) => {
                    format!(
                        "an output pin; set it to on (1) or off (0); back to safe after {} s",
                        limit.as_secs()
                    )
                }
            },
            see: it.groups.clone(),
            switch: if it.is_output() { it.groups.clone() } else { Vec::new() },
            safe: it.is_output().then(|| json!(u8::from(it.safe()))),
            ..Described::new(self.device_of_pin(name), Origin::Hardware)
        };
        self.sensors.iter().map(sensor).chain(self.pins.iter().map(pin)).collect()
    }

    pub(super) fn device_of_pin(&self, name: &str) -> String {
        format!("{name}{}", if self.sensors.contains_key(name) { BESIDE_A_SENSOR } else { "" })
    }

    fn key(&self, device: &Described) -> Key {
        let kind = if self.sensors.contains_key(&device.name) { Kind::Sensor } else { Kind::Pin };
        (kind, device.name.trim_end_matches(BESIDE_A_SENSOR).into())
    }

    /// The state may be written as the pin reports it, or as for a Zigbee switch.
    fn level(&self, device: &Described, state: &Value) -> Result<bool> {
        let pin = self.pins.get(&self.key(device).1).context("it is no pin")?;
        let only =
            state.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("value").or(it.get("state")));
        pin.level(only.unwrap_or(state)).with_context(|| format!("{} takes on or off", device.name))
    }
}

#[async_trait]
impl Driver for Hardware {
    fn check(&self, device: &Described, state: &Value) -> Result<()> {
        self.config().level(device, state).map(drop)
    }

    async fn set(&self, device: &Described, state: &Value) -> Result<String> {
        let config = self.config();
        Ok(self.order(&config.key(device), Action::Write(config.level(device, state)?)).await?.to_string())
    }

    async fn read(&self, device: &Described) -> Result<Option<Value>> {
        self.order(&self.config().key(device), Action::Read).await.map(Some)
    }
}
