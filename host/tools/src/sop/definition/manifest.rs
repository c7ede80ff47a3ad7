//! SOP.toml.

use anyhow::{Context, Result, anyhow, bail};
use rockpool_supervisor::{ChatId, GroupId};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::trigger_file::{self, Written};
use super::{Admission, Definition, Mode, Priority};

const MAX_TRIGGERS: usize = 32;
const MAX_CONCURRENT: u32 = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    sop: Header,
    #[serde(default)]
    triggers: Vec<Spanned<Written>>,
    // The rest are ZeroClaw's.
    #[serde(default)]
    steps: Vec<Map<String, Value>>,
    decision: Option<IgnoredAny>,
    #[serde(default, rename = "positions")]
    _positions: IgnoredAny,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Header {
    name: String,
    description: String,
    group: Option<GroupId>,
    chat: Option<ChatId>,
    #[serde(deserialize_with = "any_case")]
    priority: Priority,
    #[serde(deserialize_with = "any_case", alias = "mode")]
    execution_mode: Mode,
    deterministic: bool,
    cooldown_secs: u32,
    max_concurrent: Option<Spanned<u32>>,
    #[serde(deserialize_with = "any_case")]
    admission_policy: Admission,
    max_pending_approvals: Option<u32>,
    agent: Option<String>,
    enabled: Option<bool>,
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "author")]
    _author: IgnoredAny,
    #[serde(rename = "tags")]
    _tags: IgnoredAny,
}

fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
    let word = String::deserialize(from)?.trim().to_lowercase().replace(['-', ' '], "_");
    serde_json::from_value(word.into()).map_err(serde::de::Error::custom)
}

fn place(text: &str, offset: usize) -> String {
    format!("SOP.toml, line {}", 1 + text.bytes().take(offset).filter(|it| *it == b'\n').count())
}

fn parse(text: &str) -> Result<Manifest> {
    toml::from_str(text).map_err(|error| anyhow!("SOP.toml, {}", crate::pasted::explain(text, &error)))
}

/// The `name` that it gives itself, which need not be its folder's.
pub(super) fn own_name(text: &str) -> Option<String> {
    parse(text).ok().map(|it| it.sop.name).filter(|name| !name.is_empty())
}

/// Its `[[steps]]` in the form of SOP.md, if it has any.
pub(super) fn own_steps(text: &str) -> Option<String> {
    parse(text).ok().filter(|it| !it.steps.is_empty()).map(|it| super::zeroclaw::as_markdown(&it.steps))
}

/// The group that its `agent` would be, unless it names its group.
pub(super) fn agents_group(text: &str) -> Option<GroupId> {
    let sop = parse(text).ok()?.sop;
    sop.agent.filter(|_| sop.group.is_none())?.trim().to_lowercase().parse().ok()
}

/// All but the steps.
pub(super) fn read(name: &str, text: &str) -> Result<Definition> {
    let Manifest { sop, triggers, decision, .. } = parse(text)?;
    // The versions of ZeroClaw that write these keys ask before each step of an urgent procedure.
    let asks_if_urgent = sop.agent.is_some() || sop.max_pending_approvals.is_some();
    let mode = match sop.execution_mode {
        _ if sop.deterministic => Mode::Deterministic,
        Mode::PriorityBased if asks_if_urgent && sop.priority >= Priority::High => Mode::StepByStep,
        mode => mode,
    };
    if let Some(extra) = triggers.get(MAX_TRIGGERS) {
        bail!("{}: a procedure may have {MAX_TRIGGERS} triggers", place(text, extra.span().start));
    }
    if let Some(count) = sop.max_concurrent.as_ref().filter(|it| !(1..=MAX_CONCURRENT).contains(it.get_ref()))
    {
        bail!("{}: max_concurrent must be from 1 to {MAX_CONCURRENT}", place(text, count.span().start));
    }
    Ok(Definition {
        name: name.into(),
        description: sop.description.trim().into(),
        group: sop.group.unwrap_or_else(GroupId::main),
        chat: sop.chat,
        mode,
        priority: sop.priority,
        cooldown_secs: sop.cooldown_secs,
        max_concurrent: sop.max_concurrent.map_or(1, Spanned::into_inner),
        admission_policy: sop.admission_policy,
        triggers: triggers
            .into_iter()
            .map(|written| {
                let mut at = written.span().start;
                trigger_file::read(written.into_inner(), &mut at).with_context(|| place(text, at))
            })
            .collect::<Result<_>>()?,
        steps: Vec::new(),
        on_failure: Vec::new(),
        max_pending_approvals: sop.max_pending_approvals.unwrap_or_default(),
        agent: sop.agent,
        has_decision: decision.is_some(),
        is_disabled: sop.enabled == Some(false),
    })
}

pub(super) fn write(definition: &Definition) -> Result<String> {
    let mut sop = json!({
        "name": definition.name,
        "description": definition.description,
        "group": definition.group,
        "chat": definition.chat,
        "execution_mode": definition.mode,
        "priority": definition.priority,
        "cooldown_secs": definition.cooldown_secs,
        "max_concurrent": definition.max_concurrent,
        "admission_policy": Some(definition.admission_policy).filter(|it| *it != Admission::default()),
        "max_pending_approvals": Some(definition.max_pending_approvals).filter(|it| *it > 0),
        "agent": definition.agent,
        "enabled": definition.is_disabled.then_some(false),
    });
    if let Value::Object(fields) = &mut sop {
        fields.retain(|_, value| !value.is_null());
    }
    let text = toml::to_string(&json!({"sop": sop, "triggers": definition.triggers}))?;
    Ok(if definition.has_decision { text + "\n[decision]\n" } else { text })
}
