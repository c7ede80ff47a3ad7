//! Offering no more tools than the model's window has room for.

use std::borrow::Cow;

use anyhow::Result;
use rockpool_ipc::{ToolSpec, Turn};

use super::{TOOLS, specs};
use crate::agent::model::{self, Connection, Model};
use crate::agent::{Workspace, prompt};

/// Tools are left out only so far as to give the history this much, or three fifths of what the prompt leaves.
const ENOUGH_HISTORY_BYTES: usize = 8000;
/// What a household asks for most. Tools that are not named here come after these.
const BY_NEED: [&str; 19] = [
    "remind",
    "memory_store",
    "shell",
    "file_read",
    "schedule_task",
    "reminders",
    "task_list",
    "memory_search",
    "memory_forget",
    "sensor_read",
    "device_list",
    "tool_help",
    "tool_call",
    "web_search",
    "web_fetch",
    "file_write",
    "send_file",
    "send_message",
    "archive_search",
];

/// The model for `turn`, and the turn less the tools that it is not offered.
pub fn model_for<'a>(
    turn: &'a Turn,
    workspace: &Workspace,
    proxy: &Connection,
) -> Result<(Model, Cow<'a, Turn>)> {
    let (system, tools) = (prompt::system(workspace, turn), specs(turn, workspace));
    let free = model::input_bytes(turn.model).saturating_sub(system.len());
    let room = if turn.model.no_tools { 0 } else { free - ENOUGH_HISTORY_BYTES.min(free * 3 / 5) };
    // A tiny model's few tools are chosen for it already.
    if turn.model.brief || tools.iter().map(|tool| size(tool)).sum::<usize>() <= room {
        return Ok((Model::new(proxy.clone(), turn.model, &system, &tools)?, Cow::Borrowed(turn)));
    }
    let fewer = with_tools_within(turn, tools, room);
    let note = if turn.model.no_tools { "" } else { prompt::FEWER_TOOLS };
    let system = prompt::system(workspace, &fewer) + note;
    Ok((Model::new(proxy.clone(), turn.model, &system, &specs(&fewer, workspace))?, Cow::Owned(fewer)))
}

fn with_tools_within(turn: &Turn, mut tools: Vec<Cow<'_, ToolSpec>>, mut room: usize) -> Turn {
    tools.sort_by_key(|tool| BY_NEED.iter().position(|name| *name == tool.name).unwrap_or(BY_NEED.len()));
    tools.retain(|tool| room.checked_sub(size(tool)).map(|left| room = left).is_some());
    let is_kept = |name: &str| tools.iter().any(|tool| tool.name == name);
    let mut fewer = turn.clone();
    fewer.host_tools.retain(|tool| is_kept(&tool.name));
    fewer.withheld_tools = TOOLS.iter().filter(|tool| !is_kept(tool.name)).map(|it| it.name.into()).collect();
    fewer
}

fn size(tool: &ToolSpec) -> usize {
    serde_json::to_vec(tool).map_or(0, |json| json.len() + 1)
}
