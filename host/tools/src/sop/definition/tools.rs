//! Whether a procedure's group can make the calls that it names.

use anyhow::{Context, Error, Result, anyhow, bail};
use rockpool_supervisor::policy::{INSIDE_TOOLS, Policy, Risk, Verdict};
use rockpool_supervisor::{Home, Settings};
use serde_json::{Map, Value, json};

use super::{Definition, StepCall};
use crate::feature::Tools;
use crate::mcp::grant;

/// The stock agent's tools that a step can call, with the arguments that each needs, and those that it may have.
/// An argument is text, unless a type follows its name.
const IN_SANDBOX: [(&str, &str, &str); 6] = [
    ("browser", "action", "url element:integer text submit:boolean offset:integer"),
    ("file_edit", "path old_text new_text", ""),
    ("file_list", "", "path"),
    ("file_read", "path", "offset:integer encoding raw:boolean"),
    ("file_write", "path content", ""),
    ("shell", "command", "env:object"),
];

/// A tool's arguments.
pub(in crate::sop) struct Takes {
    pub schema: Value,
    /// Those that it takes in more forms than the schema says.
    pub loose: Vec<String>,
}

impl Definition {
    /// Fails for the first call that certainly can't be made.
    pub(in crate::sop) fn check_calls(&self, home: &Home, settings: &Settings, tools: &Tools) -> Result<()> {
        for (number, step) in self.all_steps() {
            let Some(call) = &step.call else { continue };
            let takes = self.tool(&call.tool, home, settings, tools);
            let checked = takes.and_then(|it| it.and_then(|it| it.lacking(call).next()).map_or(Ok(()), Err));
            checked.with_context(|| format!("step {number}"))?;
        }
        Ok(())
    }

    /// Fails unless the group has the tool and may use it. Only a running agent or server can say what its own take.
    pub(in crate::sop) fn tool(
        &self,
        name: &str,
        home: &Home,
        settings: &Settings,
        tools: &Tools,
    ) -> Result<Option<Takes>> {
        let group = &self.group;
        let config = settings.groups.get(group);
        let config =
            config.with_context(|| format!("there is no group {group}; see `rockpool group list`"))?;
        let chat = self.chat.as_ref().or(config.chats.first());
        let own_agent = config.agent.is_some() || home.runners().join(group.as_str()).exists();
        let is_served = config.mcp.iter().any(|it| Some(grant(it).0) == name.split_once("__").map(|it| it.0));
        let mut named = tools.iter().filter(|it| it.name() == name);
        let (takes, risk) = match (named.find_map(|it| Some((it, it.spec(group)?))), in_sandbox(name)) {
            (Some((tool, spec)), _) => {
                let loose = tool.loose().iter().map(ToString::to_string).collect();
                (Some(Takes { schema: spec.input_schema, loose }), tool.least_risk())
            }
            _ if own_agent => (None, Policy::risk_inside(name)),
            (_, Some(takes)) => (Some(takes), Policy::risk_inside(name)),
            _ if INSIDE_TOOLS.contains(&name) => {
                bail!("{name} is only for a model; leave out `call`, and say what to do")
            }
            _ if is_served => (None, Risk::Read),
            _ => {
                let offered = tools.iter().filter(|it| it.spec(group).is_some()).map(|it| it.name());
                let known: Vec<_> = offered.chain(IN_SANDBOX.map(|it| it.0)).collect();
                bail!("the group {group} has no tool {name}; it has {}", known.join(", "))
            }
        };
        match settings.policy(group, chat.map_or("", |it| it.channel())).decide(name, risk) {
            Verdict::Refuse(why) => bail!(why),
            _ => Ok(takes),
        }
    }
}

fn in_sandbox(name: &str) -> Option<Takes> {
    let (_, required, optional) = IN_SANDBOX.into_iter().find(|it| it.0 == name)?;
    let property = |it: &str| {
        let (name, kind) = it.split_once(':').unwrap_or((it, "string"));
        (name.to_owned(), json!({"type": kind}))
    };
    let properties: Map<_, _> =
        required.split_whitespace().chain(optional.split_whitespace()).map(property).collect();
    let required: Vec<_> = required.split_whitespace().collect();
    Some(Takes { schema: json!({"properties": properties, "required": required}), loose: Vec::new() })
}

impl Takes {
    /// The arguments that are missing, or are none of their choices.
    pub fn lacking(&self, StepCall { tool, args }: &StepCall) -> impl Iterator<Item = Error> {
        let required = self.schema["required"].as_array().into_iter().flatten();
        let missing = required.filter(move |it| it.as_str().is_some_and(|it| !args.contains_key(it)));
        let unchosen = args.iter().filter_map(move |(key, value)| {
            let choices = &self.schema["properties"][key]["enum"];
            let is_fixed_text = value.as_str().is_some_and(|it| !it.contains("{{"));
            (is_fixed_text && !choices.as_array()?.contains(value))
                .then(|| anyhow!("the `{key}` of {tool} can't be {value}; use one of {choices}"))
        });
        missing.map(move |it| anyhow!("{tool} needs the argument {it}")).chain(unchosen)
    }
}
