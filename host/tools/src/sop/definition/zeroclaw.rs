//! What only folders from ZeroClaw have: `[[steps]]`, limits on a step's tools, and settings that can't be obeyed.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::{Condition, Definition, Step};
use crate::payload::as_text;

/// ZeroClaw's names for tools and for groups of them, and the tools that do the same here.
const TOOLS: [(&str, &str); 8] = [
    ("fs filesystem", "file_read file_list file_write file_edit"),
    ("web network", "http_request web_search web_fetch browser"),
    ("terminal", "shell"),
    ("sop sop-control sop_control sop_execute", "sop_run"),
    ("read_file", "file_read"),
    ("write_file", "file_write"),
    ("edit_file", "file_edit"),
    ("memory_recall", "memory_search"),
];

/// The tools that a list of ZeroClaw's names stands for.
pub fn tools_named(names: &[String]) -> Vec<String> {
    let mut tools = Vec::new();
    for name in names.iter().map(|it| it.to_lowercase()) {
        let same = TOOLS.iter().filter(|(theirs, _)| theirs.split(' ').any(|it| it == name));
        tools.extend(same.flat_map(|(_, ours)| ours.split(' ').map(String::from)));
        tools.push(name);
    }
    tools
}

impl Step {
    /// Whether its output chooses the next step.
    pub(in crate::sop) fn is_routed(&self) -> bool {
        self.when.is_some() && self.next.is_some() || !self.switch.is_empty()
    }

    /// A `when` with no way to choose does nothing in ZeroClaw, yet people write it to have the step skipped.
    pub(in crate::sop) fn guard(&self, number: u32) -> Option<&Condition> {
        self.when.as_ref().filter(|when| !self.is_routed() && !reads(when, number))
    }

    pub(super) fn allows(&self, tool: &str) -> bool {
        let lists = |names: &[String]| tools_named(names).iter().any(|it| it.eq_ignore_ascii_case(tool));
        self.allow_tools.as_deref().is_none_or(lists) && !lists(&self.deny_tools)
    }
}

fn reads(when: &Condition, step: u32) -> bool {
    let text = when.to_string();
    text.split("steps.")
        .skip(1)
        .any(|rest| rest.split(|c: char| !c.is_ascii_digit()).next() == Some(&step.to_string()))
}

impl Definition {
    /// Each `when` that reads the step's output, which must then be JSON.
    pub(in crate::sop) fn tests_of(&self, number: u32) -> Vec<String> {
        let all = self
            .all_steps()
            .flat_map(|(_, it)| it.when.iter().chain(it.switch.iter().flat_map(|it| &it.when)));
        all.filter(|when| reads(when, number)).map(Condition::to_string).collect()
    }

    /// Fails if to run it would be to pass over something that its author ruled out.
    pub(super) fn check_supported(&self) -> Result<()> {
        ensure!(!self.is_disabled, "its SOP.toml says `enabled = false`");
        ensure!(
            !self.has_decision,
            "its [decision] has a model of ZeroClaw's say whether it runs; give its trigger a `condition` in its place"
        );
        for (number, step) in self.all_steps() {
            if !step.unsupported.is_empty() {
                bail!(
                    "step {number} has `{:.200}`, which Rockpool can't obey; write it as a `call`, an `if` or a \
                     checkpoint, or remove it",
                    step.unsupported.join("`, `")
                );
            }
            if let Some(agent) = step.agent.as_deref() {
                ensure!(
                    Some(agent) == self.agent.as_deref() || agent == self.group.as_str(),
                    "step {number} has `agent: {agent}`, and all steps run in the procedure's group; remove it, or \
                     make the step a procedure of its own"
                );
            }
            ensure!(
                step.when.is_none() || step.is_routed() || step.terminal || step.guard(number).is_some(),
                "the `when` of step {number} tests that step's own output, and has no `next` to choose; give it one, \
                 or move it to the step that is to be skipped"
            );
        }
        Ok(())
    }
}

/// `[[steps]]` as SOP.md would have them, so that one reader judges both.
pub(super) fn as_markdown(steps: &[Map<String, Value>]) -> String {
    let mut text = String::from("## Steps\n");
    for (position, step) in (1..).zip(steps) {
        let field =
            |key| step.get(key).map(|it| super::steps::one_line(&as_text(it))).filter(|it| !it.is_empty());
        let number = step.get("number").and_then(Value::as_u64).filter(|it| *it > 0).unwrap_or(position);
        let title = field("title").or(field("capability")).unwrap_or("Step".into()).replace('*', "");
        text += &format!("{number}. **{title}** {}\n", field("body").unwrap_or_default());
        for (key, value) in step {
            text.extend(
                bullets(key, value).iter().map(|it| format!("   - {}\n", it.replace(['\n', '\r'], " "))),
            );
        }
    }
    text
}

fn bullets(key: &str, value: &Value) -> Vec<String> {
    let joined = |items: &[Value], each: fn(&Value) -> String, between| {
        items.iter().map(each).collect::<Vec<_>>().join(between)
    };
    let port =
        |it: &Value| format!("{}>{}>{}", as_text(&it["name"]), it["when"].as_str().unwrap_or(""), it["goto"]);
    let one = |key: &str, value: String| vec![format!("{key}: {value}")];
    match (key, value) {
        ("number" | "title" | "body" | "pos", _) => Vec::new(),
        ("routing" | "scope" | "schema", Value::Object(fields)) => {
            fields.iter().flat_map(|(key, value)| bullets(key, value)).collect()
        }
        ("suggested_tools", _) => bullets("tools", value),
        ("allow", _) => bullets("allow_tools", value),
        ("deny", _) => bullets("deny_tools", value),
        ("gate_prompt", _) => bullets("prompt", value),
        ("calls", Value::Array(calls)) => calls.iter().map(|it| format!("call: {it}")).collect(),
        ("switch", Value::Array(ports)) => one(key, joined(ports, port, "; ")),
        ("on_failure", Value::Object(_)) if value["retry"].is_object() => {
            one(key, format!("retry:{}", value["retry"]["max"]))
        }
        ("on_failure", Value::Object(_)) => one(key, format!("goto:{}", value["goto"]["step"])),
        (_, Value::Array(items)) => one(key, joined(items, as_text, ", ")),
        _ => one(key, as_text(value)),
    }
}
