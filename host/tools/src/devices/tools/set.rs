//! `device_set`

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::{Risk, Verdict};
use rockpool_supervisor::{Bearing, GroupId, HostTool, RunContext};
use serde_json::{Value, json};

use super::{expose, name};
use crate::devices::plain::is_plainly_described;
use crate::devices::samples::fields;
use crate::devices::{Device, Devices, Origin};
use crate::payload::as_text;

const MAX_STATE_BYTES: usize = 4096;

pub(super) struct DeviceSet(pub Devices);

impl DeviceSet {
    /// Returns the device's name as the table has it, and the state.
    fn check(&self, context: &RunContext, input: &Value) -> Result<(String, Value)> {
        let (state, settings) = (&input["state"], context.settings());
        ensure!(
            as_text(state).len() <= MAX_STATE_BYTES,
            "the state is over {MAX_STATE_BYTES} bytes; send less"
        );
        // Some models can only send an object as text.
        let object = state.as_str().and_then(|it| serde_json::from_str(it).ok()).filter(Value::is_object);
        let state = object.unwrap_or_else(|| state.clone());
        let mut texts = vec![as_text(&state)];
        fields("", &state, &mut |_, value| texts.push(as_text(value)));
        ensure!(
            texts.iter().all(|it| settings.leaks.redact(it) == it.as_str()),
            "refused: the state holds a secret"
        );
        let switchable = self.0.switchable(context.group(), name(input)?, &state);
        // The refusal lists what the device says that it takes.
        if switchable.is_err()
            && let Ok(Device { described, .. }) = self.0.get(context.group(), name(input)?)
            && !is_plainly_described(&described)
        {
            expose(context, &described)?;
        }
        let device = switchable?.described;
        if device.origin == Origin::Hardware {
            // At low risk, only a list that names the tool makes it ask.
            let policy = settings.policy(context.group(), context.chat().channel());
            let [pins, ours] =
                ["gpio_write", self.name()].map(|it| strictness(&policy.decide(it, Risk::Low)));
            ensure!(
                pins <= ours,
                "refused: config.toml has a stricter rule for gpio_write, so set a pin with that"
            );
        }
        Ok((device.name, state))
    }
}

fn strictness(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Allow => 0,
        Verdict::Ask { needs_code, .. } => 1 + u8::from(*needs_code),
        Verdict::Refuse(_) => 3,
    }
}

#[async_trait]
impl HostTool for DeviceSet {
    fn name(&self) -> &'static str {
        "device_set"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "Switch or set a device {name, state}. It takes any that device_list shows as `settable`, \
            whose `about` says what it can be set to.";
        let state =
            "\"on\" or \"off\", or an object of fields such as {\"state\": \"ON\", \"brightness\": 128}";
        let properties =
            json!({"name": {"type": "string"}, "state": {"type": "string", "description": state}});
        let spec = || ToolSpec::new(self.name(), description, properties, &["name", "state"]);
        self.0.any(|it| it.may_switch(group)).then(spec)
    }

    fn loose(&self) -> &[&str] {
        &["state"]
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((Risk::Medium, self.check(context, input)?.0))
    }

    fn bearing(&self, _: &RunContext, input: &Value) -> Bearing {
        Bearing::Sends(input.clone())
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (name, state) = self.check(context, &input)?;
        context.touch_outside()?;
        self.0.set(&name, &state).await
    }
}
