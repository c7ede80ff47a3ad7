//! The tools. To add one, copy `file_write.rs` and put the new file's name in the list below.

/// Declares each file as a module, and gathers the `TOOL` that it defines.
macro_rules! tools {
    ($($file:ident),* $(,)?) => {
        $(mod $file;)*
        const TOOLS: &[Tool] = &[$($file::TOOL),*];
    };
}

tools! {
    shell,
    file_read,
    file_write,
    file_edit,
    file_list,
    archive_search,
    browser,
    delegate,
}

pub mod confine;
mod download;
pub mod fit;
pub mod process;

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context as _, Result, anyhow, ensure};
use futures_util::future::BoxFuture;
use rockpool_ipc::arguments::coerce;
use rockpool_ipc::{Call, Output, Response, Run, ToolSpec, Turn, text};
use serde_json::{Map, Value, json};

use super::attachments::media::Media;
use super::host::Attempt;
use super::model::Connection;
use super::stream::ToolCall;
use super::transcript::{Transcript, archive};
use super::{Workspace, instructions, speech};

const MAX_RESULT_BYTES: usize = 30_000;
const MIN_RESULT_BYTES: usize = 200;
/// Allowed beyond the cap, for a tool's own note on what it left out and how it ended.
const NOTE_BYTES: usize = 400;
/// Leaves room in a mailbox item for the longest result, with every byte of it escaped.
const MAX_INPUT_BYTES: usize = 768 << 10;
const MAX_NAME_BYTES: usize = 128;
/// The tools that change nothing. Their calls run side by side, and are made again after a crash.
const READERS: [&str; 3] = ["file_read", "file_list", "archive_search"];
const RECEIPT: &str = "\n[receipt: ";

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
    pub turn: &'a Turn,
    pub workspace: &'a Workspace,
    host: &'a Attempt<'a>,
    proxy: Connection,
    /// The most bytes that a result should have.
    pub cap: usize,
    /// Added to a process's environment. A model has no say in it.
    env: BTreeMap<String, String>,
}

impl<'a> Context<'a> {
    pub fn new(
        turn: &'a Turn,
        workspace: &'a Workspace,
        host: &'a Attempt<'a>,
        proxy: Connection,
        room: usize,
    ) -> Self {
        let cap = room.clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        Self { turn, workspace, host, proxy, cap, env: BTreeMap::new() }
    }

    /// Bounded, and never empty.
    fn present(&self, result: &str) -> String {
        match result.trim() {
            "" => "(no output)".to_owned(),
            _ if result.len() <= self.cap + NOTE_BYTES => result.to_owned(),
            _ => format!("{}\n[cut short; {} bytes in all]", text::prefix(result, self.cap), result.len()),
        }
    }

    async fn request(&self, call: Call, id: &str) -> Result<Response> {
        let response = self.host.request(call, Some(id)).await?;
        Ok(Response { content: self.present(&response.content), ..response })
    }

    /// Gets a receipt for a call that we dealt with ourselves.
    async fn report(&self, call: &ToolCall, input: &Value, result: Result<String>) -> Result<Response> {
        let ok = result.is_ok();
        let content = self.present(&result.unwrap_or_else(|error| format!("{error:#}")));
        let name = text::prefix(&call.name, MAX_NAME_BYTES).to_owned();
        let report = Call::Report { name, input: input.clone(), ok, result: content.clone() };
        Ok(Response { ok, content, ..self.host.request(report, Some(&call.id)).await? })
    }
}

/// What the model is offered: our tools, then the host's.
pub fn specs<'a>(turn: &'a Turn, workspace: &Workspace) -> Vec<Cow<'a, ToolSpec>> {
    let own = offered(turn, workspace).map(|tool| Cow::Owned(tool.spec(turn.model.brief)));
    own.chain(turn.host_tools.iter().map(Cow::Borrowed)).collect()
}

/// Whether the tool called `name`, ours or the host's, changes nothing.
pub fn only_reads(context: &Context<'_>, name: &str) -> bool {
    if context.turn.calls_in_order {
        false
    } else if offered(context.turn, context.workspace).any(|tool| tool.name == name) {
        READERS.contains(&name)
    } else {
        context.turn.read_only_tools.iter().any(|it| it == name)
    }
}

/// The result or the error, as the model will see it. The outer error is a broken mailbox or transcript.
pub async fn run(
    context: &Context<'_>,
    call: &ToolCall,
    transcript: &Transcript,
    overtaken: bool,
) -> Result<Result<String, String>> {
    let Response { ok, mut content, receipt, .. } = dispatch(context, call, transcript, overtaken).await?;
    if let Some(receipt) = receipt.filter(|_| !context.turn.model.brief) {
        content += &format!("{RECEIPT}{receipt}]");
    }
    Ok(if ok { Ok(content) } else { Err(content) })
}

/// Runs a tool for the host, with no model.
pub async fn run_without_model(
    workspace: &Workspace,
    proxy: &Connection,
    host: &Attempt<'_>,
    run: &Run,
) -> Result<Output> {
    host.post(&Output::Activity { tool: run.name.clone(), detail: String::new() })?;
    let turn = Turn { limits: run.limits, ..Turn::default() };
    let context = Context::new(&turn, workspace, host, proxy.clone(), MAX_RESULT_BYTES);
    let context = Context { env: run.env.clone(), ..context };
    let tool = offered(&turn, workspace).find(|tool| tool.name == run.name);
    let result = match tool {
        Some(tool) => async { (tool.run)(&context, &tool.coerce(&run.input)?).await }.await,
        None => Err(anyhow!("this group has no tool {:?}", run.name)),
    };
    if !READERS.contains(&run.name.as_str()) {
        workspace.sync().await;
    }
    let (ok, content) = (result.is_ok(), result.unwrap_or_else(|error| format!("{error:#}")));
    Ok(Output::Result {
        ok,
        content: if content.trim().is_empty() { content } else { context.present(&content) },
    })
}

/// What [`run`] gave, less the one part that differs every time.
pub fn without_receipt(result: &str) -> &str {
    result.rsplit_once(RECEIPT).map_or(result, |(content, _)| content)
}

/// The image or PDF that a successful call asked to see.
pub fn shown(context: &Context<'_>, call: &ToolCall, result: &str) -> Option<Media> {
    if call.name == browser::TOOL.name {
        return browser::media(context);
    }
    match call.name.as_str() {
        _ if !without_receipt(result).ends_with(file_read::SHOWN) => None,
        download::FETCH => file_read::media(context, download::saved(context, result)?),
        name if name == file_read::TOOL.name => file_read::media(
            context,
            file_read::TOOL.coerce(call.input.as_ref().ok()?).ok()?["path"].as_str()?,
        ),
        _ => None,
    }
}

pub fn activity(call: &ToolCall) -> Output {
    let field = |name| call.input.as_ref().ok()?[name].as_str();
    let detail = ["command", "path", "url", "query", "task"].into_iter().find_map(field).unwrap_or_default();
    let line = |text: &str| text::shorten(text.trim(), 200).replace(char::is_control, " ");
    Output::Activity { tool: line(&call.name), detail: line(detail) }
}

async fn dispatch(
    context: &Context<'_>,
    call: &ToolCall,
    transcript: &Transcript,
    overtaken: bool,
) -> Result<Response> {
    let name = &call.name;
    let input = match arguments(call) {
        Ok(input) => input,
        Err(error) => return context.report(call, &Value::Null, Err(error)).await,
    };
    if overtaken {
        let why = anyhow!("not run: a new message came; read it, then call again if this is still wanted");
        context.report(call, input, Err(why)).await
    } else if let Some(tool) = offered(context.turn, context.workspace).find(|tool| tool.name == name) {
        let input = &match tool.coerce(input) {
            Ok(input) => input,
            Err(error) => return context.report(call, input, Err(error)).await,
        };
        if let Some(proposal) = instructions::proposal(context.workspace, context.turn, name, input) {
            transcript.sync()?;
            return context.request(proposal, &call.id).await;
        }
        let verdict =
            context.request(Call::Check { name: name.clone(), input: input.clone() }, &call.id).await?;
        if !verdict.ok {
            return Ok(verdict);
        }
        let writes = !READERS.contains(&tool.name);
        if writes {
            transcript.mark_started(&call.id)?;
        }
        // The host remembers only the last call that finished, so the results before this one must be safe.
        transcript.sync()?;
        let result = (tool.run)(context, input).await;
        if writes {
            context.workspace.sync().await;
        }
        context.report(call, input, result).await
    } else if is_hosts(context.turn, name) {
        // The host may act on it, after which no power cut may make us forget that we asked.
        transcript.sync()?;
        match spoken(name, input.clone()) {
            Ok(sent) => {
                let response =
                    context.request(Call::Tool { name: name.clone(), input: sent }, &call.id).await?;
                Ok(if name == download::FETCH {
                    download::read(context, input, response).await
                } else {
                    response
                })
            }
            Err(error) => context.report(call, input, Err(error)).await,
        }
    } else {
        context.report(call, input, Err(anyhow!("no tool {name:?} is on offer"))).await
    }
}

/// Whether the host offers it. A model may well call by name a tool that is offered through `tool_call`.
fn is_hosts(turn: &Turn, name: &str) -> bool {
    let pair = turn.host_tools.iter().find(|tool| tool.name == "tool_call");
    let on_demand = pair.and_then(|it| it.input_schema["properties"]["tool"]["enum"].as_array());
    turn.host_tools.iter().any(|tool| tool.name == name)
        || on_demand.into_iter().flatten().any(|it| it == name)
}

/// A host tool's arguments, with any words for a chat cleaned as a reply is.
fn spoken(tool: &str, input: Value) -> Result<Value> {
    let field = match tool {
        "send_message" | "send_voice" => "text",
        "send_file" => "caption",
        _ => return Ok(input),
    };
    // The host would make words of them too, but those would not be cleaned.
    let mut input = coerce(&json!({"properties": {field: {"type": "string"}}}), &input, &[]).unwrap_or(input);
    if let Some(Value::String(text)) = input.get_mut(field).filter(|text| **text != "") {
        *text = speech::clean(text).text;
        ensure!(field == "caption" || !text.is_empty(), "not sent: the text holds nothing for a chat");
    }
    Ok(input)
}

/// The call's arguments, if a mailbox item can carry them.
fn arguments(call: &ToolCall) -> Result<&Value> {
    let input =
        call.input.as_ref().map_err(|why| anyhow!("not run: the arguments must be a JSON object ({why})"))?;
    ensure!(
        input.to_string().len() <= MAX_INPUT_BYTES,
        "not run: the arguments are over {MAX_INPUT_BYTES} bytes; do it in smaller pieces"
    );
    Ok(input)
}

fn offered(turn: &Turn, workspace: &Workspace) -> impl Iterator<Item = &'static Tool> + Send {
    let archived = !turn.model.brief && archive::names(turn).any(|name| workspace.open_state.exists(name));
    let useful = TOOLS.iter().filter(move |tool| archived || tool.name != archive_search::TOOL.name);
    let useful = useful.filter(|tool| !turn.model.brief || tool.name != delegate::TOOL.name);
    let browses = !turn.model.brief && browser::is_granted();
    let useful = useful.filter(move |tool| browses || tool.name != browser::TOOL.name);
    useful.filter(|tool| !turn.withheld_tools.iter().any(|name| name == tool.name))
}

fn string<'a>(input: &'a Value, name: &str) -> Result<&'a str> {
    input[name].as_str().with_context(|| format!("the argument {name:?} is required, as a string"))
}

fn offset(input: &Value) -> Result<usize> {
    let given = input.get("offset").map_or(Some(0), |it| it.as_u64()?.try_into().ok());
    given.context("`offset` must be a whole number, from 0")
}

impl Tool {
    fn coerce(&self, input: &Value) -> Result<Value> {
        Ok(coerce(&self.spec(false).input_schema, input, &[])?)
    }

    fn spec(&self, brief: bool) -> ToolSpec {
        let parameters = self.required.iter().chain(self.optional.iter().filter(|_| !brief));
        let properties: Map<_, _> =
            parameters.map(|(name, kind)| (name.to_string(), json!({"type": kind}))).collect();
        let required: Vec<_> = self.required.iter().map(|(name, _)| *name).collect();
        let description = if brief { self.brief } else { self.description };
        ToolSpec::new(self.name, description, properties.into(), &required)
    }
}
