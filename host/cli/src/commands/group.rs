//! `rockpool group`

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::{ChatId, GroupId, Home};
use serde_json::json;
use toml_edit::{Array, Item, Table};

use crate::args::Format;
use crate::config;
use crate::install::Install;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a group, or add chats to one. A running daemon picks it up
    Add {
        name: GroupId,
        /// Chats to serve, as in telegram:-1002003. `rockpool why` lists those that have written
        chats: Vec<ChatId>,
    },
    /// List the groups and their chats
    List(Format),
    /// Stop serving a group. Its folder and history stay
    Remove { name: GroupId },
}

pub fn run(install: &Install, command: Command) -> Result<()> {
    let home = &install.home;
    match command {
        Command::Add { name, chats } => {
            add(home, &name, &chats)?;
            println!("The group {name} has its folder in {}", home.group(&name)?.display());
            Ok(())
        }
        Command::List(format) => {
            let groups = config::groups(home)?;
            let rows = groups.iter().map(|(name, it)| json!({"name": name, "chats": it.chats}));
            format.print(&rows.collect::<Vec<_>>(), |_| {
                let chats = |chats: &[ChatId]| chats.iter().map(ChatId::as_str).collect::<Vec<_>>().join(" ");
                groups.iter().map(|(name, it)| format!("{name:<20} {}", chats(&it.chats))).collect()
            })
        }
        Command::Remove { name } => {
            ensure!(
                !name.is_main(),
                "main is the owner's group and always exists; edit its chats in config.toml"
            );
            config::edit(home, |file| {
                let removed = file
                    .get_mut("groups")
                    .and_then(|groups| groups.as_table_like_mut()?.remove(name.as_str()));
                removed.with_context(|| format!("there is no group {name}; see `rockpool group list`"))
            })?;
            println!("The group {name} is no longer served. Its folder stays in {}", home.groups().display());
            Ok(())
        }
    }
}

pub fn add(home: &Home, name: &GroupId, chats: &[ChatId]) -> Result<()> {
    config::edit(home, |file| {
        let mut groups = config::groups(home)?;
        let listed = &mut groups.entry(name.clone()).or_default().chats;
        let new: Vec<_> = chats.iter().filter(|chat| !listed.contains(chat)).cloned().collect();
        listed.extend(new.iter().cloned());
        let channels = file.get("channels").and_then(Item::as_table_like);
        config::check_chats(
            &groups,
            &channels.iter().flat_map(|it| it.iter()).map(|(name, _)| name).collect::<Vec<_>>(),
        )?;

        let mut unwritten = Table::new();
        unwritten.set_implicit(true);
        let groups = file.entry("groups").or_insert(unwritten.into()).as_table_like_mut();
        let group =
            groups.and_then(|it| it.entry(name.as_str()).or_insert(Table::new().into()).as_table_like_mut());
        let listed = group.and_then(|it| it.entry("chats").or_insert(Array::new().into()).as_array_mut());
        listed.context("[groups] is not a table of groups")?.extend(new.iter().map(ChatId::as_str));
        Ok(())
    })
}
