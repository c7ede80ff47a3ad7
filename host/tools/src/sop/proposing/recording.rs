//! A finished turn's receipts as a procedure's steps.

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::store::past::PastCall;
use rockpool_supervisor::{ChatId, GroupId};
use serde_json::Value;

use crate::sop::definition::{Definition, Source, Step, StepCall, literal};

pub struct Recording {
    /// Deterministic, and started by hand.
    pub definition: Definition,
    /// The arguments of each step, which every run will use as they are.
    pub frozen: Vec<String>,
    /// The turn's calls that are not steps, each with the reason.
    pub left_out: Vec<String>,
}

/// From the last turn that answered a person and called a tool: in `chat`, or else in any of the group's.
pub fn record(tx: &Tx, name: &str, group: &GroupId, chat: Option<&ChatId>) -> Result<Recording> {
    let (chat, calls) = tx.last_calls(group, chat)?.with_context(|| {
        format!(
            "no finished turn of the group {group} has called a tool; have the agent do the job once first"
        )
    })?;
    let (mut steps, mut frozen, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for PastCall { tool, outcome, input } in calls {
        if outcome != "ok" || tool == "delegate" {
            left_out
                .push(format!("{tool} ({})", if outcome == "ok" { "it needs a model" } else { &outcome }));
            continue;
        }
        let input = input.with_context(|| format!("the arguments of {tool} were too large to keep"))?;
        let input = literal(&serde_json::from_str::<Value>(&input)?)?;
        let args = input.as_object().cloned().unwrap_or_default();
        if !args.is_empty() {
            let keys: Vec<_> = args.keys().map(String::as_str).collect();
            frozen.push(format!("step {}, {tool}: {}", steps.len() + 1, keys.join(", ")));
        }
        steps.push(Step {
            title: tool.replace('_', " "),
            call: Some(StepCall { tool, args }),
            ..Step::default()
        });
    }
    ensure!(!steps.is_empty(), "none of the last turn's calls can be repeated: {}", left_out.join(", "));
    let triggers = vec![Source::Manual.into()];
    let definition = Definition { name: name.into(), triggers, steps, ..super::blank(group.clone(), chat) };
    Ok(Recording { definition, frozen, left_out })
}
