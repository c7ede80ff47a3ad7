//! SOP.toml.

use anyhow::{Context, Result, anyhow, bail, ensure};
use rockpool_supervisor::{ChatId, GroupId};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};
use toml::Spanned;

use super::{Admission, Condition, Definition, Mode, Priority, Source, Trigger};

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
    #[serde(rename = "version")]
    _version: IgnoredAny,
    #[serde(rename = "author")]
    _author: IgnoredAny,
    #[serde(rename = "tags")]
    _tags: IgnoredAny,
}

type Field = Option<Spanned<String>>;

/// Every kind of trigger in one, so that each value keeps its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(rename = "type")]
    kind: Spanned<String>,
    expression: Field,
    path: Field,
    topic: Field,
    board: Field,
    signal: Field,
    condition: Field,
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
                trigger(written.into_inner(), &mut at).with_context(|| place(text, at))
            })
            .collect::<Result<_>>()?,
        steps: Vec::new(),
        on_failure: Vec::new(),
        max_pending_approvals: sop.max_pending_approvals.unwrap_or_default(),
        agent: sop.agent,
        has_decision: decision.is_some(),
    })
}

/// Moves `at` to each value as it is read.
fn trigger(mut written: Written, at: &mut usize) -> Result<Trigger> {
    *at = written.kind.span().start;
    let kind = written.kind.get_ref().trim().to_lowercase();
    let mut take = |field: &mut Field, key: &str| {
        let value = field.take().inspect(|it| *at = it.span().start).map(|it| it.get_ref().trim().to_owned());
        value.filter(|it| !it.is_empty()).with_context(|| format!("a {kind} trigger needs `{key}`"))
    };
    let source = match kind.as_str() {
        "manual" => Source::Manual,
        "cron" => Source::cron(&take(&mut written.expression, "expression")?)?,
        "webhook" => Source::webhook(&take(&mut written.path, "path")?)?,
        "mqtt" => Source::mqtt(&take(&mut written.topic, "topic")?)?,
        "peripheral" => Source::Peripheral {
            board: take(&mut written.board, "board")?,
            signal: take(&mut written.signal, "signal")?,
        },
        _ => bail!("{kind:?} is no type of trigger; use manual, cron, webhook, mqtt or peripheral"),
    };
    let condition =
        take(&mut written.condition, "condition").ok().map(|it| it.parse::<Condition>()).transpose()?;
    ensure!(
        condition.iter().flat_map(Condition::steps).next().is_none(),
        "no step has run when a trigger fires; move this condition to a step's `if`"
    );
    let Written { expression, path, topic, board, signal, .. } = written;
    if let Some(stray) = [expression, path, topic, board, signal].into_iter().flatten().next() {
        *at = stray.span().start;
        bail!("a {kind} trigger has no use for this key; is a [[triggers]] line missing?");
    }
    Ok(Trigger { source, condition })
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
    });
    if let Value::Object(fields) = &mut sop {
        fields.retain(|_, value| !value.is_null());
    }
    let text = toml::to_string(&json!({"sop": sop, "triggers": definition.triggers}))?;
    Ok(if definition.has_decision { text + "\n[decision]\n" } else { text })
}
