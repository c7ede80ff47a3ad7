//! The tools with which an agent proposes a procedure. It is always for the agent's own group.

mod draft;
mod recording;
mod submit;
mod variants;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{ChatId, GroupId, HostTool, RunContext};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use self::draft::Draft;
pub use self::recording::{Recording, record};
use self::submit::Desk;
use super::checking::Rules;
use super::definition::{Definition, Mode};
use super::explain::words::quoted;
use crate::devices::Devices;
use crate::spec;

pub(super) fn tools(rules: Rules, devices: &Devices) -> Vec<Arc<dyn HostTool>> {
    let desk = Desk { rules, devices: devices.clone() };
    vec![Arc::new(Propose(desk.clone())), Arc::new(Record(desk))]
}

/// With no name, trigger or step.
fn blank(group: GroupId, chat: ChatId) -> Definition {
    Definition {
        name: String::new(),
        description: String::new(),
        group,
        chat: Some(chat),
        mode: Mode::Deterministic,
        priority: Default::default(),
        cooldown_secs: 0,
        max_concurrent: 1,
        admission_policy: Default::default(),
        triggers: Vec::new(),
        steps: Vec::new(),
        on_failure: Vec::new(),
        max_pending_approvals: 0,
        agent: None,
        has_decision: false,
        is_disabled: false,
    }
}

struct Propose(Desk);

#[async_trait]
impl HostTool for Propose {
    fn name(&self) -> &'static str {
        "sop_propose"
    }

    fn on_demand(&self) -> bool {
        true
    }

    /// This is all that a model learns of the language.
    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        let mut properties: Map<String, Value> = serde_json::from_str(include_str!("spec.json")).ok()?;
        let step = properties.shift_remove("step");
        let description = include_str!("spec.txt").trim_end();
        let mut spec = ToolSpec::new(self.name(), description, properties.into(), &["name", "steps"]);
        spec.input_schema["$defs"] = json!({"step": step});
        Some(spec)
    }

    fn loose(&self) -> &[&str] {
        &["triggers", "steps", "on_failure", "cooldown"]
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let draft = draft::read(input, blank(context.group().configured(), context.chat().clone()))?;
        self.0.submit(context, draft, Vec::new()).await
    }
}

struct Record(Desk);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Named {
    name: String,
}

#[async_trait]
impl HostTool for Record {
    fn name(&self) -> &'static str {
        "sop_record"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        Some(spec::strings(self.name(), "Save the last turn's tool calls as a procedure.", &["name"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Named { name } = serde_json::from_value(input)?;
        let Recording { definition, frozen, left_out } =
            context.store().read(|tx| record(tx, &name, context.group(), Some(context.chat())))?;
        let mut notes = vec!["It was recorded, so every run uses these very arguments.".into()];
        notes.extend(
            (!left_out.is_empty()).then(|| format!("Left out of the recording: {}.", quoted(left_out))),
        );
        let editing = format!(
            "Say which arguments are frozen: {}. To change them or add a trigger, give sop_propose these steps: {}",
            frozen.join("; "),
            json!(definition.steps)
        );
        match self.0.submit(context, Draft { definition, faults: Vec::new(), preview: false }, notes).await {
            Ok(saved) => Ok(format!("{saved} {editing}")),
            Err(error) => bail!("{error:#}. {editing}"),
        }
    }
}
