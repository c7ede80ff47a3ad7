//! config.toml: its sections, and the checks that span them. Each crate defines its own section's keys.

mod edit;
mod parse;

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use edit::{edit, write};
use jiff::tz::TimeZone;
pub use parse::{nearest, parse_section, read};
use rockpool_proxy::ProviderConfig;
use rockpool_supervisor::{ChannelSettings, GroupConfig, GroupId, Home, LimitsConfig, Settings};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::wiring::TERMINAL;

/// Holds secrets, so it has no `Debug`.
pub struct Config {
    /// The file, for error messages.
    pub path: String,
    pub stamp: Stamp,
    pub settings: Settings,
    pub provider: String,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub sandbox: rockpool_container::Config,
    /// Each channel's kind, and the keys that are that kind's own.
    pub channels: BTreeMap<String, (String, Table)>,
    /// What a running daemon can't change.
    pub fixed_at_start: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    assistant: Assistant,
    providers: BTreeMap<String, ProviderConfig>,
    sandbox: rockpool_container::Config,
    limits: LimitsConfig,
    channels: BTreeMap<String, Table>,
    groups: BTreeMap<GroupId, GroupConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Assistant {
    name: Option<String>,
    timezone: Option<String>,
    provider: Option<String>,
}

/// Differs whenever the file may have changed.
pub type Stamp = Vec<(u64, i64, i64, u64)>;

pub fn stamp(home: &Home) -> Stamp {
    home.config().metadata().iter().map(|it| (it.ino(), it.mtime(), it.mtime_nsec(), it.len())).collect()
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let (path, stamp) = (home.config().display().to_string(), stamp(home));
        let mut table = read(home)?;
        parse::expand(&mut table).and_then(|()| Self::of(&table, path.clone(), stamp)).context(path)
    }

    fn of(table: &Table, path: String, stamp: Stamp) -> Result<Self> {
        let File { assistant, providers, sandbox, limits, channels, mut groups } =
            parse_section("", table, &[])?;
        let mut access =
            BTreeMap::from([(TERMINAL.into(), ChannelSettings { owners: Vec::new(), console: true })]);
        let mut platforms = BTreeMap::new();
        for (name, mut table) in channels {
            ensure!(
                name != TERMINAL && !name.contains(':'),
                "channels.{name}: that name is taken; choose another"
            );
            let kind = match table.remove("kind") {
                None => name.clone(),
                Some(Value::String(kind)) => kind,
                Some(_) => bail!("channels.{name}.kind: write a name in quotes, such as \"telegram\""),
            };
            let owners = owners(table.remove("owners")).with_context(|| format!("channels.{name}.owners"))?;
            access.insert(name.clone(), ChannelSettings { owners, console: false });
            platforms.insert(name, (kind, table));
        }
        groups.entry(GroupId::main()).or_default();
        check_chats(&groups, &platforms.keys().map(String::as_str).collect::<Vec<_>>())?;

        let name = assistant.name.as_deref().unwrap_or("Rocky").trim().trim_start_matches('@').to_owned();
        ensure!(!name.is_empty(), "assistant.name is empty; give it a name, such as \"Rocky\"");
        let timezone = assistant.timezone.map_or_else(|| Ok(TimeZone::system()), |zone| TimeZone::get(&zone));
        let timezone =
            timezone.context("assistant.timezone: write a zone's name, such as \"Europe/Berlin\"")?;
        let idle = Duration::from_secs(sandbox.idle_seconds);
        Ok(Self {
            path,
            stamp,
            settings: Settings { name, timezone, channels: access, groups, limits, idle },
            provider: chosen(assistant.provider, &providers.keys().map(String::as_str).collect::<Vec<_>>())?,
            providers,
            fixed_at_start: format!("{sandbox:?} {platforms:?}"),
            sandbox,
            channels: platforms,
        })
    }
}

/// One section alone, for commands that must work without the daemon's environment.
pub fn section<T: DeserializeOwned>(home: &Home, name: &str) -> Result<T> {
    let mut table = read(home)?;
    table.retain(|key, _| key == name);
    table.entry(name).or_insert(Table::new().into());
    let parsed =
        parse::expand(&mut table).and_then(|()| parse_section::<BTreeMap<String, T>>("", &table, &[]));
    parsed.context(home.config().display().to_string())?.remove(name).context("the section is missing")
}

pub fn groups(home: &Home) -> Result<BTreeMap<GroupId, GroupConfig>> {
    let mut groups: BTreeMap<_, _> = section(home, "groups")?;
    groups.entry(GroupId::main()).or_default();
    Ok(groups)
}

fn chosen(named: Option<String>, providers: &[&str]) -> Result<String> {
    match (named.as_deref(), providers) {
        (_, []) => bail!("there is no provider; add [providers.main], or remove the file and run `rockpool`"),
        (Some(name), _) if providers.contains(&name) => Ok(name.into()),
        (Some(name), _) => {
            bail!("assistant.provider: there is no [providers.{name}]; {}", nearest(name, providers))
        }
        (None, [only]) => Ok((*only).into()),
        (None, _) if providers.contains(&"main") => Ok("main".into()),
        (None, _) => {
            bail!("there are several providers; set assistant.provider to one of {}", providers.join(", "))
        }
    }
}

fn owners(list: Option<Value>) -> Result<Vec<String>> {
    let id = |owner: Value| match owner {
        Value::String(id) if !id.trim().is_empty() => Ok(id.trim().to_owned()),
        Value::Integer(id) => Ok(id.to_string()),
        _ => bail!("write each owner's platform id, as in [\"1001\"]"),
    };
    match list {
        None => Ok(Vec::new()),
        Some(Value::Array(list)) => list.into_iter().map(id).collect(),
        Some(_) => bail!("write a list of platform ids, as in [\"1001\"]"),
    }
}

pub fn check_chats(groups: &BTreeMap<GroupId, GroupConfig>, channels: &[&str]) -> Result<()> {
    let mut served = HashMap::new();
    for (id, group) in groups {
        ensure!(
            id.is_main() || group.see_groups.is_none(),
            "groups.{id}.see_groups: only main has this; remove it"
        );
        for chat in &group.chats {
            let channel = chat.channel();
            ensure!(
                channel != TERMINAL,
                "groups.{id}.chats: remove {chat}, as the terminal reaches every group"
            );
            ensure!(
                channels.contains(&channel),
                "groups.{id}.chats: {chat} needs a section [channels.{channel}]"
            );
            if let Some(other) = served.insert(chat, id).filter(|other| *other != id) {
                bail!("groups.{id}.chats: {chat} is in groups.{other} too; a chat belongs to one group");
            }
        }
    }
    Ok(())
}
