//! The tools with which an agent proposes a procedure. It is always for the agent's own group.

mod recording;
mod submit;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use serde::Deserialize;
use serde_json::{Value, json};

use super::definition::{Admission, Definition, Mode, Priority, Step, Trigger};
use crate::sources::Listeners;
use crate::spec;
pub use recording::{Recording, record};
use submit::submit;

pub(super) fn tools(listeners: Listeners) -> Vec<Arc<dyn HostTool>> {
    vec![Arc::new(Propose(listeners)), Arc::new(Record)]
}

struct Propose(Listeners);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Proposal {
    name: String,
    #[serde(default)]
    description: String,
    mode: Option<Mode>,
    #[serde(default)]
    priority: Priority,
    #[serde(default)]
    cooldown_secs: u32,
    max_concurrent: Option<u32>,
    #[serde(default)]
    admission_policy: Admission,
    /// As they came, so that a misspelt `condition` is not passed over.
    #[serde(default)]
    triggers: Vec<Value>,
    steps: Vec<Step>,
}

#[async_trait]
impl HostTool for Propose {
    fn name(&self) -> &'static str {
        "sop_propose"
    }

    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        let list =
            |description| json!({"type": "array", "items": {"type": "object"}, "description": description});
        let properties = json!({
            "name": {"type": "string"},
            "cooldown_secs": {"type": "integer"},
            "triggers": list(
                "{type:cron,expression}, {type:mqtt,topic}, {type:webhook,path} or \
                 {type:peripheral,board,signal}; optional condition, e.g. $.temp < 5"
            ),
            "steps": list(
                "{title,call:{tool,args},if?,checkpoint?}. if: e.g. steps.1.value < 5. \
                 args may hold {{$.key}} (payload) or {{steps.1.key}} (output)"
            ),
        });
        let description = "Propose a procedure: fixed tool calls that run on a trigger with no model, once an \
                           owner approves. Reusing a name replaces it.";
        Some(ToolSpec::new(self.name(), description, properties, &["name", "steps"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Proposal {
            name,
            description,
            mode,
            priority,
            cooldown_secs,
            max_concurrent,
            admission_policy,
            triggers,
            steps,
        } = serde_json::from_value(input)?;
        let needs_model = steps.iter().any(Step::needs_model);
        let draft = Definition {
            name,
            description,
            group: context.group().configured(),
            chat: Some(context.chat().clone()),
            mode: mode.unwrap_or(if needs_model { Mode::Supervised } else { Mode::Deterministic }),
            priority,
            cooldown_secs,
            max_concurrent: max_concurrent.unwrap_or(1),
            admission_policy,
            triggers: triggers.iter().map(trigger).collect::<Result<_>>()?,
            steps,
        on_failure: Vec::new(),
        max_pending_approvals: 0,
        agent: None,
        has_decision: false,
    };
        draft.triggers.iter().try_for_each(|it| self.0.check(it))?;
        submit(context, &draft, &[]).await
    }
}

fn trigger(sent: &Value) -> Result<Trigger> {
    let trigger = Trigger::deserialize(sent)?;
    let understood = json!(trigger);
    let mut fields = sent.as_object().into_iter().flatten();
    match fields.find(|(key, value)| !value.is_null() && understood.get(key).is_none()) {
        Some((key, _)) => bail!("the trigger `{trigger}` has no use for `{key}`"),
        None => Ok(trigger),
    }
}

struct Record;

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

    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        Some(spec::strings(self.name(), "Propose the previous turn's tool calls as a procedure.", &["name"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Named { name } = serde_json::from_value(input)?;
        let Recording { definition, frozen, left_out } =
            context.store().read(|tx| record(tx, &name, context.group(), Some(context.chat())))?;
        let mut notes = vec![("frozen_arguments", json!(frozen))];
        notes.extend((!left_out.is_empty()).then(|| ("left_out", json!(left_out))));
        let editing = format!(
            "Say which arguments are frozen: {}. To change them or add a trigger, give sop_propose these steps: {}",
            frozen.join("; "),
            json!(definition.steps)
        );
        match submit(context, &definition, &notes).await {
            Ok(saved) => Ok(format!("{saved} {editing}")),
            Err(error) => bail!("{error:#}. {editing}"),
        }
    }
}
