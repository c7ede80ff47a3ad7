//! A finished turn's receipts as a procedure's steps.

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{ChatId, GroupId};
use serde_json::Value;

use crate::sop::definition::{Call, Definition, Mode, Priority, Source, Step, Trigger, literal};

pub struct Recording {
    /// Deterministic, and started by hand.
    pub definition: Definition,
    /// The arguments of each step, which every run will use as they are.
    pub frozen: Vec<String>,
    /// The turn's calls that are not steps, each with the reason.
    pub left_out: Vec<String>,
}

/// Receipts that are no part of a turn's work: a command's connections, and dealings with procedures.
const IS_WORK: &str = "tool != 'network' AND tool NOT GLOB 'sop_*'";

/// From the last turn that answered a person and called a tool: in `chat`, or else in any of the group's.
pub fn record(tx: &Tx, name: &str, group: &GroupId, chat: Option<&ChatId>) -> Result<Recording> {
    // A turn that was tried again has its receipts under each attempt.
    let sql = format!(
        "SELECT done.chat, done.after FROM receipts
         JOIN turns attempt ON attempt.id = receipts.turn
         JOIN turns done ON (done.grp, done.chat, done.after) = (attempt.grp, attempt.chat, attempt.after)
         WHERE group_id = ?1 AND (?2 IS NULL OR attempt.chat = ?2) AND {IS_WORK}
           AND attempt.through > attempt.after AND done.through > done.after AND done.state = 'answered'
         ORDER BY seq DESC LIMIT 1"
    );
    let last: Option<(ChatId, i64)> = tx.first(&sql, (group, chat), |row| Ok((row.get(0)?, row.get(1)?)))?;
    let (chat, after) = last.with_context(|| {
        format!(
            "no finished turn of the group {group} has called a tool; have the agent do the job once first"
        )
    })?;
    let sql = format!(
        "SELECT tool, outcome, input FROM receipts WHERE {IS_WORK} AND turn IN
           (SELECT id FROM turns WHERE grp = ? AND chat = ? AND after = ? AND through > after)
         ORDER BY seq"
    );
    let calls: Vec<(String, String, Option<String>)> =
        tx.all(&sql, (group, &chat, after), |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;

    let (mut steps, mut frozen, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for (tool, outcome, input) in calls {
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
            call: Some(Call { tool, args }),
            ..Step::default()
        });
    }
    ensure!(!steps.is_empty(), "none of the last turn's calls can be repeated: {}", left_out.join(", "));
    let definition = Definition {
        name: name.into(),
        description: String::new(),
        group: group.clone(),
        chat: Some(chat),
        mode: Mode::Deterministic,
        priority: Priority::Normal,
        cooldown_secs: 0,
        max_concurrent: 1,
        admission_policy: Default::default(),
        triggers: vec![Trigger { source: Source::Manual, condition: None }],
        steps,
    };
    Ok(Recording { definition, frozen, left_out })
}
