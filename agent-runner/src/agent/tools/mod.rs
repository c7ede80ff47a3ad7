//! The tools. To add one, copy `file_write.rs`, declare the module and list it in [`TOOLS`].

mod confine;
mod file_edit;
mod file_list;
mod file_read;
mod file_write;
mod process;
mod shell;

use anyhow::{Context as _, Result, anyhow, ensure};
use futures_util::future::BoxFuture;
use rockpool_ipc::{Call, Output, ToolSpec, Turn, text};
use serde_json::{Map, Value, json};

use super::Workspace;
use super::host::Attempt;
use super::stream::ToolCall;

const TOOLS: &[Tool] = &[shell::TOOL, file_read::TOOL, file_write::TOOL, file_edit::TOOL, file_list::TOOL];

const MAX_RESULT_BYTES: usize = 30_000;
const MIN_RESULT_BYTES: usize = 200;
/// Allowed beyond the cap, for a tool's own note on what it left out and how it ended.
const NOTE_BYTES: usize = 400;

struct Tool {
    name: &'static str,
    description: &'static str,
    /// The description for a tiny model, which is offered no optional parameters either.
    brief: &'static str,
    /// Each parameter's name and JSON type.
    required: &'static [(&'static str, &'static str)],
    optional: &'static [(&'static str, &'static str)],
    /// An error goes back to the model, which can try something else.
    run: for<'a> fn(&'a Context<'a>, &'a Value) -> BoxFuture<'a, Result<String>>,
}

pub struct Context<'a> {
    turn: &'a Turn,
    workspace: &'a Workspace,
    host: &'a Attempt<'a>,
    /// The most bytes that a result should have.
    cap: usize,
}

impl<'a> Context<'a> {
    pub fn new(turn: &'a Turn, workspace: &'a Workspace, host: &'a Attempt<'a>, room: usize) -> Self {
        Self { turn, workspace, host, cap: room.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES) }
    }
}

/// What the model is offered: our tools, then the host's.
pub fn specs(turn: &Turn) -> Vec<ToolSpec> {
    offered(turn).map(|tool| tool.spec(turn.model.brief)).chain(turn.host_tools.iter().cloned()).collect()
}

/// The result or the error, as the model will see it: bounded, and never empty.
pub async fn run(context: &Context<'_>, call: &ToolCall) -> Result<String, String> {
    let present = |result: &str| match result.trim() {
        "" => "(no output)".to_owned(),
        _ if result.len() <= context.cap + NOTE_BYTES => result.to_owned(),
        _ => format!("{}\n[cut short; {} bytes in all]", text::prefix(result, context.cap), result.len()),
    };
    dispatch(context, call).await.map(|text| present(&text)).map_err(|error| present(&format!("{error:#}")))
}

pub fn activity(call: &ToolCall) -> Output {
    let field = |name| call.input.as_ref().ok()?[name].as_str();
    let detail = ["command", "path", "url", "query"].into_iter().find_map(field).unwrap_or_default();
    let line = |text: &str| text::shorten(text.trim(), 200).replace(char::is_control, " ");
    Output::Activity { tool: line(&call.name), detail: line(detail) }
}

async fn dispatch(context: &Context<'_>, ToolCall { name, input, .. }: &ToolCall) -> Result<String> {
    let input =
        input.as_ref().map_err(|why| anyhow!("not run: the arguments must be a JSON object ({why})"))?;
    if let Some(tool) = offered(context.turn).find(|tool| tool.name == name) {
        return (tool.run)(context, input).await;
    }
    ensure!(context.turn.host_tools.iter().any(|tool| tool.name == *name), "no tool {name:?} is on offer");
    let response = context.host.request(Call::Tool { name: name.clone(), input: input.clone() }).await?;
    ensure!(response.ok, response.content);
    Ok(response.content)
}

fn offered(turn: &Turn) -> impl Iterator<Item = &'static Tool> {
    TOOLS.iter().filter(|tool| !turn.withheld_tools.iter().any(|name| name == tool.name))
}

fn string<'a>(input: &'a Value, name: &str) -> Result<&'a str> {
    input[name].as_str().with_context(|| format!("the argument {name:?} is required, as a string"))
}

impl Tool {
    fn spec(&self, brief: bool) -> ToolSpec {
        let parameters = self.required.iter().chain(self.optional.iter().filter(|_| !brief));
        let properties: Map<_, _> =
            parameters.map(|(name, kind)| (name.to_string(), json!({"type": kind}))).collect();
        let required: Vec<_> = self.required.iter().map(|(name, _)| name).collect();
        ToolSpec {
            name: self.name.to_owned(),
            description: if brief { self.brief } else { self.description }.to_owned(),
            input_schema: json!({"type": "object", "properties": properties, "required": required}),
        }
    }
}
