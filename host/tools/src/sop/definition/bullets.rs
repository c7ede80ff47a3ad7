//! A step's settings, as the bullets under it in SOP.md.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Condition, Port, Step};
use crate::schedule::Length;

/// Each setting, and other ways to spell it. A hyphen or a space stands for `_`.
const KEYS: [&str; 28] = [
    "call",
    "if condition",
    "tools",
    "requires_confirmation",
    "kind",
    "wait",
    "wait_for wait_until",
    "acknowledge",
    "escalate escalate_to",
    "set",
    "timeout",
    "retry retries",
    "on_failure on_error",
    "on_timeout",
    "next",
    "when",
    "switch",
    "terminal",
    "depends_on",
    "mode",
    "allow_tools",
    "deny_tools",
    "agent",
    "capability",
    "policy",
    "decide",
    "unless_decided",
    "calls",
];

/// The setting that a bullet with this key, in lower case, gives.
pub(super) fn setting(key: &str) -> Option<&'static str> {
    KEYS.iter().find(|it| it.split(' ').any(|it| it == key))?.split(' ').next()
}

/// Any setting but `call` and `set`, whose JSON may take several lines. After an error the step is as it was.
pub(super) fn apply(step: &mut Step, key: &str, value: &str) -> Result<()> {
    let word = value.to_lowercase().replace(['-', ' '], "_");
    match key {
        "requires_confirmation" => step.requires_confirmation |= yes_or_no(key, &word)?,
        "terminal" => step.terminal = yes_or_no(key, &word)?,
        "kind" => match word.as_str() {
            "checkpoint" | "approval" => step.checkpoint = true,
            "execute" => {}
            "capability" => step.unsupported.push("kind: capability".into()),
            _ => bail!("kind is checkpoint or execute"),
        },
        // A step's own mode adds a question, and never takes one away.
        "mode" => match word.as_str() {
            "auto" | "deterministic" => {}
            "supervised" | "step_by_step" | "priority_based" => step.requires_confirmation = true,
            _ => bail!("mode is auto, supervised, step_by_step, priority_based or deterministic"),
        },
        "tools" => step.tools = list(value),
        "allow_tools" => step.allow_tools = Some(list(value)),
        "deny_tools" => step.deny_tools = list(value),
        "if" => step.condition = Some(condition(value)?),
        "wait_for" => step.wait_for = Some(condition(value)?),
        "wait" => step.wait = Some(unquoted(value).parse::<Length>()?.positive(key)?),
        "timeout" => step.timeout = Some(unquoted(value).parse::<Length>()?.positive(key)?),
        "acknowledge" => {
            ensure!(
                !unquoted(value).is_empty(),
                "say what people are to be told, as in `acknowledge: A leak!`"
            );
            step.acknowledge = Some(unquoted(value).into());
        }
        "escalate" => {
            ensure!(!list(value).is_empty(), "name who is told next, as in `escalate: Anna, Ben`");
            step.escalate = list(value);
        }
        "retry" => {
            step.retry = value.parse().ok().context("`retry` is how many more tries, as in `retry: 3`")?
        }
        "on_failure" => step.on_failure = Some(unquoted(value).parse()?),
        "on_timeout" => step.on_timeout = Some(unquoted(value).parse()?),
        "next" => step.next = Some(unquoted(value).parse()?),
        "depends_on" => {
            let numbers = list(value).iter().map(|it| it.parse().ok()).collect::<Option<_>>();
            step.depends_on = numbers.context("`depends_on` lists steps by their numbers, as in 1, 2")?;
        }
        "agent" => {
            ensure!(!value.is_empty() && !value.contains(char::is_whitespace), "`agent` is one name");
            step.agent = Some(value.into());
        }
        // ZeroClaw loads these whatever they say.
        "when" => match condition(value) {
            Ok(when) => step.when = Some(when),
            Err(_) => step.unsupported.push(format!("{key}: {value}")),
        },
        "switch" => match value.split(';').filter(|it| !it.trim().is_empty()).map(port).collect() {
            Some(ports) => step.switch = ports,
            None => step.unsupported.push(format!("{key}: {value}")),
        },
        _ => step.unsupported.push(format!("{key}: {value}")),
    }
    Ok(())
}

/// `name>condition>step`
fn port(text: &str) -> Option<Port> {
    let (name, rest) = text.split_once('>')?;
    let (when, goto) = rest.rsplit_once('>')?;
    let when = Some(when.trim()).filter(|it| !it.is_empty()).map(condition).transpose().ok()?;
    Some(Port { name: name.trim().into(), when, goto: goto.trim().parse().ok()? })
}

fn condition(text: &str) -> Result<Condition> {
    let condition: Condition = text.parse()?;
    ensure!(!condition.is_bare(), "say what to compare, as in `steps.1 < 5` or `$.temp < 5`");
    Ok(condition)
}

fn yes_or_no(key: &str, word: &str) -> Result<bool> {
    match word {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => bail!("{key} is true or false"),
    }
}

fn list(text: &str) -> Vec<String> {
    let names = text.split(',').map(|it| it.trim_matches([' ', '`', '[', ']', '"']));
    names.filter(|it| !it.is_empty()).map(String::from).collect()
}

/// Without one pair of quotes that encloses it all.
fn unquoted(text: &str) -> &str {
    let inside = text.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
    inside.filter(|it| !it.contains('"')).unwrap_or(text).trim()
}

/// Each bullet's text, with no line break in it.
pub(super) fn write(step: &Step) -> Vec<String> {
    fn of(key: &str, value: Option<impl ToString>) -> Option<String> {
        value.map(|it| format!("{key}: {}", it.to_string()))
    }
    fn of_list<T: ToString>(key: &str, items: &[T], between: &str) -> Option<String> {
        let items: Vec<_> = items.iter().map(T::to_string).collect();
        of(key, (!items.is_empty()).then(|| items.join(between)))
    }
    let port = |it: &Port| {
        format!("{}>{}>{}", it.name, it.when.as_ref().map(Condition::to_string).unwrap_or_default(), it.goto)
    };
    let call = |it: &super::StepCall| format!("{} {}", it.tool, Value::from(it.args.clone()));
    let settings = [
        of_list("tools", &step.tools, ", "),
        of("requires_confirmation", step.requires_confirmation.then_some(true)),
        of("kind", step.checkpoint.then_some("checkpoint")),
        of("if", step.condition.as_ref()),
        of("call", step.call.as_ref().map(call)),
        of("wait", step.wait),
        of("wait_for", step.wait_for.as_ref()),
        of("acknowledge", step.acknowledge.as_ref()),
        of_list("escalate", &step.escalate, ", "),
        of("set", (!step.set.is_empty()).then(|| Value::from(step.set.clone()))),
        of("timeout", step.timeout),
        of("retry", Some(step.retry).filter(|it| *it > 0)),
        of("on_failure", step.on_failure),
        of("on_timeout", step.on_timeout),
        of("when", step.when.as_ref()),
        of_list("switch", &step.switch.iter().map(port).collect::<Vec<_>>(), "; "),
        of("next", step.next),
        of("terminal", step.terminal.then_some(true)),
        of_list("depends_on", &step.depends_on, ", "),
        of("allow-tools", step.allow_tools.as_ref().map(|it| it.join(", "))),
        of_list("deny-tools", &step.deny_tools, ", "),
        of("agent", step.agent.as_ref()),
    ];
    let all = settings.into_iter().flatten().chain(step.unsupported.iter().cloned());
    all.map(|it| it.replace(['\n', '\r'], " ")).collect()
}
