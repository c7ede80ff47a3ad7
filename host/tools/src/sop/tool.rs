//! `sop_run`: an agent starts one of its own group's manual procedures.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{Bearing, Found, GroupId, HostTool, RunContext};
use serde_json::{Value, json};

use super::definition::{self, Definition, Source};
use super::listing;
use super::runs::LABEL;
use super::runs::start::{self, By};

pub(super) struct SopRun;

/// A procedure can start none, so that no two keep starting each other.
fn startable(context: &RunContext) -> Vec<Definition> {
    if context.job().is_some_and(|label| label.starts_with(LABEL)) {
        return Vec::new();
    }
    let all = definition::load_all(context.home()).into_iter().flatten().filter_map(|(_, it)| it.ok());
    let settings = context.settings();
    let own = all.filter(|it| {
        listing::is_for(&settings, context.group(), &it.group, it.chat.as_ref()) && it.runnable().is_ok()
    });
    own.filter(|it| it.triggers.iter().any(|it| it.source == Source::Manual)).collect()
}

fn named(context: &RunContext, input: &Value) -> Result<Definition> {
    startable(context).into_iter().find(|it| input["name"] == it.name.as_str()).context(
        "refused: `name` must be one of this group's procedures that has a manual trigger, \
         and one procedure can't start another",
    )
}

fn properties(names: &[&String]) -> Value {
    json!({
        "name": {"type": "string", "enum": names},
        "payload": {"type": "object", "description": "Values that its steps read"},
    })
}

#[async_trait]
impl HostTool for SopRun {
    fn name(&self) -> &'static str {
        "sop_run"
    }

    fn spec(&self, _group: &GroupId) -> Option<ToolSpec> {
        None
    }

    async fn discover(&self, context: &RunContext) -> Vec<ToolSpec> {
        let procedures = startable(context);
        if procedures.is_empty() || context.refuses(self.name(), self.least_risk()) {
            return Vec::new();
        }
        let names: Vec<_> = procedures.iter().map(|it| &it.name).collect();
        let about: String =
            procedures.iter().map(|it| format!("\n{}: {}", it.name, shorten(&it.description, 120))).collect();
        let description =
            format!("Start a saved procedure. It runs by itself, and may ask an owner first.{about}");
        vec![ToolSpec::new(self.name(), &description, properties(&names), &["name"])]
    }

    async fn find(&self, _context: &RunContext, name: &str, input: &Value) -> Result<Option<Found>> {
        if name != self.name() {
            return Ok(None);
        }
        let schema = json!({"properties": properties(&[])});
        Ok(Some((Arc::new(Self), rockpool_ipc::arguments::coerce(&schema, input, &[])?)))
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((Risk::Low, named(context, input)?.name))
    }

    fn bearing(&self, _: &RunContext, input: &Value) -> Bearing {
        Bearing::Sends(input.clone())
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let definition = named(context, &input)?;
        let payload = input.get("payload").filter(|it| !it.is_null()).cloned().unwrap_or(json!({}));
        context.touch_outside()?;
        let maker = context.maker()?;
        let run = context.jobs().commit(|tx| {
            let run = start::manually(tx, &context.settings(), &definition, &payload, By::Agent)?;
            super::runs::set_maker(tx, run, maker).map(|()| run)
        })?;
        Ok(format!("Run {run} of {} is queued. It has not finished; don't wait for it.", definition.name))
    }
}
