//! `gpio_read`, `gpio_write` and `gpio_pulse`

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use serde_json::{Value, json};

use super::{Action, Hardware, HardwareConfig, Key, Kind};

const MAX_PULSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Read,
    Write,
    Pulse,
}

/// It goes by the config in force, so a right that is withdrawn while an owner is asked is gone.
struct Tool(Verb, Hardware);

pub(super) fn all(hardware: &Hardware) -> Vec<Arc<dyn HostTool>> {
    let verbs = [Verb::Read, Verb::Write, Verb::Pulse];
    verbs.map(|verb| Arc::new(Tool(verb, hardware.clone())) as Arc<dyn HostTool>).into()
}

impl Tool {
    /// The devices that `group` may use this on.
    fn names<'a>(&self, config: &'a HardwareConfig, group: &GroupId) -> Vec<&'a str> {
        let may = |groups: &[String]| groups.iter().any(|it| it == group.configured().as_str());
        let pins = config.pins.iter().filter(|(_, pin)| self.0 == Verb::Read || pin.is_output());
        pins.filter(|it| may(&it.1.groups)).map(|it| it.0.as_str()).collect()
    }

    fn parse(&self, group: &GroupId, input: &Value) -> Result<(Key, Action)> {
        let config = self.1.config();
        let names = self.names(&config, group);
        let name = input["name"].as_str().filter(|it| names.contains(it)).with_context(|| {
            format!("refused: in this group, `name` for {} is one of: {}", self.name(), names.join(", "))
        })?;
        let action = match self.0 {
            Verb::Read => Action::Read,
            Verb::Write => {
                Action::Write(config.pins[name].level(&input["value"]).context("refused: `value`")?)
            }
            Verb::Pulse => {
                let longest = config.pins[name].max_on().map_or(MAX_PULSE, |it| it.min(MAX_PULSE));
                let length = Duration::from_millis(input["ms"].as_u64().unwrap_or(0));
                ensure!(
                    !length.is_zero() && length <= longest,
                    "refused: `ms` for {name} is a whole number from 1 to {}",
                    longest.as_millis()
                );
                Action::Pulse(length)
            }
        };
        Ok(((Kind::Pin, name.into()), action))
    }
}

#[async_trait]
impl HostTool for Tool {
    fn name(&self) -> &str {
        match self.0 {
            Verb::Read => "gpio_read",
            Verb::Write => "gpio_write",
            Verb::Pulse => "gpio_pulse",
        }
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let config = self.1.config();
        let names = Some(self.names(&config, group)).filter(|it| !it.is_empty())?;
        let (description, more) = match self.0 {
            Verb::Read => (r#"Read a pin. Gives {"value": 0 or 1}."#, None),
            Verb::Write => {
                ("Set an output pin: `value` is 0 (off) or 1 (on). It keeps that level.", Some("value"))
            }
            Verb::Pulse => ("Pulse an output pin: on for `ms` milliseconds, then off again.", Some("ms")),
        };
        let mut properties = json!({"name": {"type": "string", "enum": names}});
        if let Some(more) = more {
            properties[more] = json!({"type": "integer"});
        }
        let required: Vec<_> = ["name"].into_iter().chain(more).collect();
        Some(ToolSpec::new(self.name(), description, properties, &required))
    }

    /// Each spec lists the pins, and `sensor_read` reads one too.
    fn on_demand(&self) -> bool {
        true
    }

    fn loose(&self) -> &[&str] {
        &["value"]
    }

    fn least_risk(&self) -> Risk {
        match self.0 {
            Verb::Read => Risk::Read,
            Verb::Write | Verb::Pulse => Risk::Medium,
        }
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let ((_, name), _) = self.parse(context.group(), input)?;
        Ok((self.least_risk(), name))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (key, action) = self.parse(context.group(), &input)?;
        if !matches!(action, Action::Read) {
            context.touch_outside()?;
        }
        Ok(self.1.order(&key, action).await?.to_string())
    }
}
