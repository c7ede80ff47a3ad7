//! The questions that are asked because something is an owner's, or another person's.

use serde_json::{Map, Value};

use super::verbatim::{self, block, name};
use crate::store::{Approval, OnAlways};
use crate::types::{literal, words};
use crate::{GroupId, Language, Markdown};

/// Each tool and action with which someone may have another's things changed. It has the Fluent message
/// `anothers-TOOL-ACTION`.
const ANOTHERS: [(&str, &str); 12] = [
    ("memory_forget", "forget"),
    ("procedures", "cancel"),
    ("procedures", "delete"),
    ("procedures", "pause"),
    ("procedures", "resume"),
    ("reminders", "cancel"),
    ("reminders", "done"),
    ("reminders", "snooze"),
    ("task_change", "cancel"),
    ("task_change", "pause"),
    ("task_change", "resume"),
    ("task_change", "update"),
];

/// The sentence for [`crate::RunContext::confirm_anothers`], and the thing itself. It takes the arguments that it uses.
pub(super) fn deed(
    approval: &Approval,
    language: Language,
    arguments: &mut Map<String, Value>,
) -> Option<(String, Option<String>)> {
    let anothers = arguments.get("anothers").filter(|_| approval.on_always == OnAlways::Refuse)?;
    let (tool, action) =
        ANOTHERS.into_iter().find(|it| approval.tool == it.0 && anothers["action"] == it.1)?;
    let who = anothers["whose"].as_str().map_or_else(|| words!(language, "anothers-nobody"), name);
    let text = match &anothers["text"] {
        Value::Null => words!(language, "anothers-private"),
        text => verbatim::text(text),
    };
    arguments.remove("anothers");
    Some((words!(language, &format!("anothers-{}-{action}", tool.replace('_', "-")), who = who), Some(text)))
}

/// Whether the text that was set aside is to be the group's instructions. `shown` has the diff.
pub(crate) fn stray(
    (language, markdown): (Language, Markdown),
    (group, aside): (&GroupId, &str),
    shown: &Value,
    token: &str,
) -> String {
    let diff = block(&verbatim::text(&shown["diff"]));
    // Where a block loses its look, the reader gets its fences.
    let diff = if markdown == Markdown::Stripped { block(&diff) } else { diff };
    words!(
        language,
        "instructions-stray",
        group = literal(group),
        aside = literal(aside),
        diff = diff,
        token = token
    )
}
