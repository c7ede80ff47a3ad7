//! `procedures`: an agent looks after its own group's.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{Bearing, GroupId, GroupRole, HostTool, RunContext, SourceKind};
use serde_json::{Value, json};

use super::{Change, change, explain, trace};
use crate::devices::Devices;
use crate::sop::definition::Mode;
use crate::sop::explain::Calendar;
use crate::sop::listing::{self, Row};
use crate::sop::{definition, dry_run, runs};

const SHOWN_RUNS: usize = 10;
const SHOWN_RUN_BYTES: usize = 2000;
const ACTIONS: [(&str, Action); 8] = [
    ("list", Action::List),
    ("explain", Action::Explain),
    ("runs", Action::Runs),
    ("dry_run", Action::DryRun),
    ("pause", Action::Change(Change::Pause)),
    ("resume", Action::Change(Change::Resume)),
    ("cancel", Action::Change(Change::Cancel)),
    ("delete", Action::Change(Change::Delete)),
];

#[derive(Clone, Copy)]
enum Action {
    List,
    Explain,
    Runs,
    DryRun,
    Change(Change),
}

pub(in crate::sop) struct Manage(pub Devices);

fn action(input: &Value) -> Result<(&'static str, Action)> {
    let wanted = input["action"].as_str().unwrap_or("list").trim().to_lowercase().replace(['-', ' '], "_");
    let found = ACTIONS.into_iter().find(|it| it.0 == wanted);
    found.with_context(|| format!("`action` is one of: {}", ACTIONS.map(|it| it.0).join(", ")))
}

fn rows(context: &RunContext) -> Result<Vec<Row>> {
    context.store().read(|tx| listing::of_group(tx, context.home(), &context.settings(), context.group()))
}

fn named<'a>(rows: &'a [Row], input: &Value) -> Result<&'a Row> {
    listing::find(rows, input["name"].as_str().unwrap_or_default())
}

/// With anyone else among the askers, the model may be obeying them. In a procedure, it may be obeying the event.
fn is_owners_alone(context: &RunContext) -> Result<bool> {
    if let Some(run) = context.job().and_then(runs::labelled)
        && context.store().read(|tx| runs::definition(tx, run))?.mode != Mode::Deterministic
    {
        return Ok(false);
    }
    Ok(context.role()? == GroupRole::Owner)
}

#[async_trait]
impl HostTool for Manage {
    fn name(&self) -> &'static str {
        "procedures"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, _: &GroupId) -> Option<ToolSpec> {
        let description = "List, explain, pause or delete automations. `explain` gives one's steps, next run and \
            variables, and the JSON with which sop_propose changes it. `runs` traces the latest runs. `dry_run` tells \
            how often it would have fired last week. To turn one off, `pause` it; `cancel` ends its runs under way.";
        let properties = json!({
            "action": {"type": "string", "enum": ACTIONS.map(|it| it.0)},
            "name": {"type": "string", "description": "As `list` gives it. `runs` may leave it out"},
        });
        Some(ToolSpec::new(self.name(), description, properties, &["action"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let (_, Action::Change(_)) = action(input)? else { return Ok((Risk::Read, String::new())) };
        ensure!(
            context.role()? != GroupRole::Guest,
            "refused: a guest can't change procedures; a member can ask"
        );
        Ok((Risk::Low, named(&rows(context)?, input)?.name.clone()))
    }

    /// Not `Removes`, which any "cancel" in the asker's message would let pass. Where an owner is asked anyway, once
    /// is enough.
    fn bearing(&self, context: &RunContext, input: &Value) -> Bearing {
        match action(input) {
            Ok((_, Action::Change(_))) if is_owners_alone(context).unwrap_or(true) => Bearing::Steers,
            _ => Bearing::Contained,
        }
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (home, store, settings) = (context.home(), context.store(), context.settings());
        let (rows, calendar) = (rows(context)?, Calendar::of(&settings));
        let load = || definition::load(home, &named(&rows, &input)?.name);
        match action(&input)? {
            (_, Action::List) => Ok(listing::text(&rows, &calendar)),
            (_, Action::Explain) => {
                let it = load()?;
                let told = store.read(|tx| explain(tx, &calendar, &it))?;
                if told.has_outside_text {
                    context.expose(SourceKind::Event.unnamed())?;
                }
                Ok(format!("{}\n\nAs JSON: {}", told.lines().join("\n"), it.shown()))
            }
            (_, Action::Runs) => {
                let name = input["name"].as_str().filter(|it| !it.is_empty());
                traces(context, &rows, name.map(|it| listing::find(&rows, it)).transpose()?)
            }
            (_, Action::DryRun) => {
                Ok(dry_run::aside(store, &settings, &self.0, &load()?).await?.said.join("\n"))
            }
            (word, Action::Change(wanted)) => {
                let row = named(&rows, &input)?;
                if !is_owners_alone(context)? {
                    let about = (&context.group().configured(), &*row.line(&calendar));
                    context.confirm_anothers((self.name(), word), None, about, json!({})).await?;
                }
                context.touch_outside()?;
                let said = store.write_durably(|tx| {
                    // Another group's may have taken the name while an owner was asked.
                    let rows = listing::of_group(tx, home, &settings, context.group())?;
                    change(tx, home, &listing::find(&rows, &row.name)?.name, wanted)
                })?;
                context.jobs().commit(|_| Ok(said.said))
            }
        }
    }
}

fn traces(context: &RunContext, rows: &[Row], only: Option<&Row>) -> Result<String> {
    let (group, zone) = (context.group().configured(), context.settings().timezone.clone());
    let name = only.map(|it| it.name.as_str());
    let mut runs = context.store().read(|tx| runs::of_group(tx, &group, name, SHOWN_RUNS))?;
    runs.retain(|run| rows.iter().any(|it| it.name == run.procedure));
    if runs.is_empty() {
        return Ok("Nothing has run yet. An event that misses its condition is not listed.".into());
    }
    // A stranger may have written a payload, an output or an error.
    context.expose(SourceKind::Event.unnamed())?;
    let traces = runs.iter().map(|run| shorten(&trace::whole(run, &zone), SHOWN_RUN_BYTES).into_owned());
    Ok(format!("Newest first:\n{}", Vec::from_iter(traces).join("\n")))
}
