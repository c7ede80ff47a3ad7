//! What only `main` can do: see the chats, register one, and change another group's files.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use cap_std::fs::{Dir, OpenOptions};
use rockpool_ipc::{ToolSpec, is_instruction_file};
use rockpool_supervisor::instructions::Instructions;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{Bearing, ChatId, ConfigChange, GroupId, HostTool, RunContext};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::feature::{Feature, FeatureConfig, Tools};
use crate::instructions::propose;
use crate::spec;

pub(crate) struct AdminFeature;

impl Feature for AdminFeature {
    fn configure(&self, _: &FeatureConfig) -> Result<Tools> {
        Ok(vec![Arc::new(ChatList), Arc::new(GroupRegister), Arc::new(GroupFileWrite)])
    }
}

fn for_main(group: &GroupId, name: &str, description: &str, parameters: &[&str]) -> Option<ToolSpec> {
    group.is_main().then(|| spec::strings(name, description, parameters))
}

struct ChatList;

#[async_trait]
impl HostTool for ChatList {
    fn name(&self) -> &'static str {
        "chat_list"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        for_main(group, self.name(), "List the chats heard from, and the group of each.", &[])
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    async fn run(&self, context: &RunContext, _: Value) -> Result<String> {
        let (settings, mut chats) = (context.settings(), context.store().read(|tx| tx.chats())?);
        // Their order alone would tell who has written in private, and when.
        chats.retain(|it| settings.group_of(&it.chat).is_none_or(|(group, _)| !group.is_private()));
        // As JSON, since strangers choose the titles.
        let rows = chats.iter().take(100).map(|it| {
            json!({"chat": it.chat, "title": it.title, "group": settings.group_of(&it.chat).map(|(id, _)| id)})
        });
        let (rows, more) = (Value::from_iter(rows), chats.len().saturating_sub(100));
        Ok(if more == 0 { rows.to_string() } else { format!("{rows}\n{more} older chats are left out.") })
    }
}

struct GroupRegister;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Registration {
    group: GroupId,
    chat: ChatId,
}

#[async_trait]
impl HostTool for GroupRegister {
    fn name(&self) -> &'static str {
        "group_register"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        for_main(group, self.name(), "Serve a chat, in a new or existing group.", &["group", "chat"])
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let Registration { group, chat } = Registration::deserialize(input)?;
        ensure!(!group.is_private(), "a group's name starts with a letter or a digit");
        ensure!(context.settings().group_of(&chat).is_none(), "{chat} is registered already");
        Ok((Risk::Medium, group.to_string()))
    }

    fn bearing(&self, _: &RunContext, _: &Value) -> Bearing {
        Bearing::Steers
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Registration { group, chat } = serde_json::from_value(input)?;
        let done = format!("{chat} is now served by the group {group}.");
        context.touch_outside()?;
        context.change_config(&ConfigChange::AddChat { group, chat }).map(|()| done)
    }
}

struct GroupFileWrite;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupFile {
    group: String,
    path: String,
    content: String,
}

#[async_trait]
impl HostTool for GroupFileWrite {
    fn name(&self) -> &'static str {
        "group_file_write"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "Write a file in another group's folder. The group may be \"global\".";
        for_main(group, self.name(), description, &["group", "path", "content"])
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let GroupFile { group, path, .. } = GroupFile::deserialize(input)?;
        let known = group == "global" || context.settings().groups.keys().any(|id| id.as_str() == group);
        ensure!(known, "there is no group {group:?}; use one that chat_list names, or \"global\"");
        // An owner is asked about those in any case, and once is enough.
        Ok((if instruction_file(&path).is_some() { Risk::Low } else { Risk::Medium }, group))
    }

    fn bearing(&self, _: &RunContext, input: &Value) -> Bearing {
        if input["path"].as_str().and_then(instruction_file).is_some() {
            Bearing::Contained
        } else {
            Bearing::Steers
        }
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let GroupFile { group, path, content } = serde_json::from_value(input)?;
        let home = context.home();
        let (folder, instructions) = match group.parse() {
            Ok(id) => (home.group(&id)?, Instructions::of(home, &id)),
            Err(_) => (home.global()?, Instructions::global(home)),
        };
        if let Some(file) = instruction_file(&path).map(String::from) {
            return propose(context, instructions, move |it| it.replace(&file, &content)).await;
        }
        context.checkpoint_file(group.parse().ok(), Path::new(&path)).await?;
        context.mark_folder(&folder)?;
        context.touch_outside()?;
        write(&folder, &instructions, Path::new(&path), &content)
            .with_context(|| format!("cannot write {path:?} within {group}"))?;
        Ok(format!("Wrote {path} in {group}."))
    }
}

fn instruction_file(path: &str) -> Option<&str> {
    Some(path.trim_start_matches("./")).filter(|it| is_instruction_file(it))
}

/// That group's agent may have left links and pipes anywhere. The folder's handle keeps every path
/// inside it, and the rename replaces what is there without opening it.
fn write(folder: &Path, instructions: &Instructions, path: &Path, content: &str) -> Result<()> {
    const TEMPORARY: &str = ".rockpool-host-write";
    let top = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    let (parent, name) = path.parent().zip(path.file_name()).context("that is no file's name")?;
    top.create_dir_all(parent)?;
    let folder = top.open_dir(Path::new(".").join(parent))?;
    ensure!(!instructions.are_in(&folder, name)?, "it holds instructions; give the path as AGENTS.md");
    folder.remove_file(TEMPORARY).ok();
    folder
        .open_with(TEMPORARY, OpenOptions::new().write(true).create_new(true))?
        .write_all(content.as_bytes())?;
    Ok(folder.rename(TEMPORARY, &folder, name)?)
}
