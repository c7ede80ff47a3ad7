//! config.toml: its sections, and how they become settings. Each crate defines its own section's keys.

mod channel;
mod check;
mod edit;
mod expand;
mod hidden;
mod mcp;
mod parse;
mod schema;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use check::{check_chats, check_group, check_images, chosen};
pub use edit::{add_chats, apply, edit, lock, write};
pub use expand::{holds_secret, reaches_sandbox};
pub use hidden::Hidden;
use jiff::tz::TimeZone;
pub use parse::{nearest, parse_section, read};
use rockpool_gateway::GatewayConfig;
use rockpool_proxy::{BudgetConfig, CredentialConfig, Hint, ProviderConfig};
use rockpool_supervisor::policy::AutonomyConfig;
use rockpool_supervisor::retention::RetentionConfig;
use rockpool_supervisor::{
    ChannelSettings, GroupConfig, GroupId, Home, Language, LeakCheck, LimitsConfig, MediaConfig, Settings,
};
use rockpool_tools::SearchConfig;
use rockpool_tools::hardware::HardwareConfig;
use rockpool_tools::mcp::McpConfig;
use rockpool_tools::memory::MemoryConfig;
use rockpool_tools::mqtt::MqttConfig;
use rockpool_tools::tasks::TasksConfig;
pub use schema::schema;
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Table;

use crate::secrets::{self, SecretStore};
use crate::wiring::{self, TERMINAL};

const NAME: &str = "Rocky";

/// Holds secrets, so it has no `Debug`.
pub struct Config {
    /// The file, for error messages.
    pub path: String,
    pub stamp: Stamp,
    pub settings: Settings,
    pub provider: String,
    pub fallback: Vec<String>,
    pub routes: BTreeMap<Hint, String>,
    pub budget: BudgetConfig,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub credentials: BTreeMap<String, CredentialConfig>,
    pub sandbox: rockpool_container::Config,
    pub gateway: Option<GatewayConfig>,
    pub memory: MemoryConfig,
    pub tasks: TasksConfig,
    pub hardware: HardwareConfig,
    pub mqtt: MqttConfig,
    pub retention: RetentionConfig,
    pub channels: BTreeMap<String, channel::Platform>,
    /// What a running daemon can't change.
    pub fixed_at_start: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct File {
    /// Who the assistant is, and which model answers.
    assistant: Assistant,
    /// A model service. At least one is needed.
    providers: BTreeMap<String, ProviderConfig>,
    /// What isolates the groups, and its limits.
    sandbox: rockpool_container::Config,
    /// Limits on a turn.
    limits: LimitsConfig,
    /// Other providers for some kinds of request.
    #[schemars(schema_with = "schema::routes")]
    routes: BTreeMap<Hint, String>,
    /// Spending limits for all groups together. `inf` lifts one.
    budget: BudgetConfig,
    /// The policy: what runs, what asks an owner and what is refused.
    autonomy: AutonomyConfig,
    /// A secret that the host adds to web requests, so that no sandbox holds it.
    credentials: BTreeMap<String, CredentialConfig>,
    /// The service behind `web_search`. Without one, that tool is not offered.
    search: Option<SearchConfig>,
    /// The HTTP listener. Without this section nothing listens.
    gateway: Option<GatewayConfig>,
    /// An MCP server. A group has it once its own `mcp` names it.
    mcp: BTreeMap<String, McpConfig>,
    /// Files and voice notes.
    media: MediaConfig,
    /// What groups remember.
    memory: MemoryConfig,
    /// Scheduled tasks.
    tasks: TasksConfig,
    /// Pins, sensors and boards.
    hardware: HardwareConfig,
    /// An MQTT broker.
    mqtt: MqttConfig,
    /// How long messages, transcripts and the log are kept. What is pruned is gone for good.
    retention: RetentionConfig,
    /// An account on a chat platform.
    #[schemars(schema_with = "schema::channels")]
    channels: BTreeMap<String, Table>,
    /// A group: one sandbox, one folder and one memory. Its name has up to 64 of `a-z`, `0-9`, `-` and `_`.
    /// `main` is the owner's and always exists; `global` is reserved.
    #[schemars(with = "BTreeMap<String, GroupConfig>")]
    groups: BTreeMap<GroupId, GroupConfig>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Assistant {
    /// Its name. `@` and this, in any letter case, is a mention.
    #[schemars(extend("default" = NAME))]
    name: Option<String>,
    /// The zone of all times, such as `Europe/Berlin`. Unset, it is the system's.
    timezone: Option<String>,
    /// What the host itself speaks in chats.
    #[schemars(extend("default" = Language::default().code()))]
    language: Language,
    /// The `[providers.NAME]` that answers. Unset, it is the only one, or `main`.
    provider: Option<String>,
    /// The providers to try next, in order, when that one fails.
    fallback: Vec<String>,
}

/// Differs whenever the file or the secret store may have changed.
pub type Stamp = Vec<(u64, i64, i64, u64)>;

pub fn stamp(home: &Home) -> Stamp {
    let files = [home.config(), SecretStore::path(home)].into_iter().filter_map(|path| path.metadata().ok());
    files.map(|it| (it.ino(), it.mtime(), it.mtime_nsec(), it.len())).collect()
}

impl Config {
    pub fn load(home: &Home) -> Result<Self> {
        let stamp = stamp(home);
        Ok(Self { stamp, ..Self::from_text(home, &parse::text(home)?)? })
    }

    /// As if config.toml held `text`.
    pub fn from_text(home: &Home, text: &str) -> Result<Self> {
        let (path, stamp) = (home.config().display().to_string(), stamp(home));
        let mut table = parse::table(home, text)?;
        expand::expand(home, &mut table)
            .and_then(|secrets| Self::of(home, &table, secrets, stamp))
            .context(path)
    }

    /// Settings that are tried before they are written.
    pub fn unsaved(home: &Home, mut table: Table) -> Result<Self> {
        let secrets = expand::expand(home, &mut table)?;
        Self::of(home, &table, secrets, Stamp::new())
    }

    fn of(home: &Home, table: &Table, mut secrets: Vec<SecretString>, stamp: Stamp) -> Result<Self> {
        let File {
            assistant,
            providers,
            sandbox,
            limits,
            routes,
            budget,
            autonomy,
            credentials,
            search,
            gateway,
            mcp,
            media,
            memory,
            tasks,
            hardware,
            mqtt,
            retention,
            channels,
            mut groups,
        } = parse_section("", table, &[])?;
        let mut access =
            BTreeMap::from([(TERMINAL.into(), ChannelSettings { console: true, ..Default::default() })]);
        let mut platforms = BTreeMap::new();
        for (name, table) in channels {
            ensure!(
                ![TERMINAL, rockpool_supervisor::editors::CHANNEL].contains(&name.as_str())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
                "channels.{name}: choose another name, of letters, digits, - and _"
            );
            let (mut settings, platform) = channel::read(home, &name, table, &mut secrets)?;
            if platform.as_ref().is_ok_and(|(kind, _)| kind == "email") {
                channel::fold_case(&name, &mut settings, groups.values_mut());
            }
            access.insert(name.clone(), settings);
            platforms.insert(name, platform);
        }
        groups.entry(GroupId::main()).or_default();
        check_chats(&groups, &platforms.keys().map(String::as_str).collect::<Vec<_>>())?;

        secrets.extend(SecretStore::open(home)?.values());
        let leaks = Arc::new(LeakCheck::new(&secrets));
        let totp = secrets::totp(home)?;
        let provider_names: Vec<_> = providers.keys().map(String::as_str).collect();
        for (id, group) in &groups {
            check_group(home, id, group, &leaks)?;
        }
        check_images(home, &groups)?;
        let named = groups
            .iter()
            .filter_map(|(id, it)| Some((format!("groups.{id}.provider"), it.provider.as_ref()?)));
        let named = named.chain(assistant.fallback.iter().map(|name| ("assistant.fallback".into(), name)));
        for (key, name) in named.chain(routes.values().map(|name| ("routes".into(), name))) {
            ensure!(
                providers.contains_key(name),
                "{key}: there is no [providers.{name}]; {}",
                nearest(name, &provider_names)
            );
        }
        for (name, credential) in &credentials {
            let unknown = credential.groups.iter().find(|it| !groups.keys().any(|id| id.as_str() == *it));
            ensure!(
                unknown.is_none(),
                "credentials.{name}.groups: there is no group {:?}",
                unknown.map_or("", |it| it)
            );
        }
        mcp::check(&mcp, &groups, &credentials, &leaks)?;
        let group_names: Vec<_> = groups.keys().map(GroupId::as_str).collect();
        hardware.check(&group_names)?;
        mqtt.check(&group_names)?;
        let tools = wiring::tools(home, search, &credentials, &memory, mcp)?;

        let name = assistant.name.as_deref().unwrap_or(NAME).trim().trim_start_matches('@').to_owned();
        ensure!(!name.is_empty(), "assistant.name is empty; give it a name, such as \"Rocky\"");
        let timezone = assistant.timezone.map_or_else(|| Ok(TimeZone::system()), |zone| TimeZone::get(&zone));
        let timezone =
            timezone.context("assistant.timezone: write a zone's name, such as \"Europe/Berlin\"")?;
        let idle = Duration::from_secs(sandbox.idle_seconds);
        Ok(Self {
            path: home.config().display().to_string(),
            stamp,
            credentials,
            routes,
            budget,
            fallback: assistant.fallback,
            settings: Settings {
                name,
                timezone,
                channels: access,
                groups,
                editors: BTreeMap::new(),
                limits,
                idle,
                autonomy,
                tools,
                leaks,
                totp,
                media,
                language: assistant.language,
            },
            provider: chosen(assistant.provider, &provider_names)?,
            providers,
            fixed_at_start: format!("{sandbox:?} {platforms:?} {gateway:?}"),
            gateway,
            memory,
            tasks,
            hardware,
            mqtt,
            retention,
            sandbox,
            channels: platforms,
        })
    }
}

/// One section alone, for commands that must work without the daemon's environment.
pub fn section<T: DeserializeOwned>(home: &Home, name: &str) -> Result<T> {
    let mut table = read(home)?;
    table.retain(|key, _| key == name);
    let parsed = expand::expand(home, &mut table).and_then(|_| take(&mut table, "", name));
    parsed.context(home.config().display().to_string())
}

/// Each channel's `autonomy` table, without touching the channel's token.
pub fn channel_autonomy(home: &Home) -> Result<BTreeMap<String, AutonomyConfig>> {
    let path = || home.config().display().to_string();
    let channels: BTreeMap<String, Table> = take(&mut read(home)?, "", "channels").with_context(path)?;
    let parsed =
        channels.iter().map(|(name, table)| Ok((name.clone(), channel::autonomy(home, name, table)?)));
    parsed.collect::<Result<_>>().with_context(path)
}

/// Removes and parses the table under `key`, which may be missing.
fn take<T: DeserializeOwned>(table: &mut Table, section: &str, key: &str) -> Result<T> {
    let alone = Table::from_iter([(key.to_owned(), table.remove(key).unwrap_or(Table::new().into()))]);
    parse_section::<BTreeMap<String, T>>(section, &alone, &[])?.remove(key).context("the section is missing")
}

pub fn provider_names(home: &Home) -> Result<Vec<String>> {
    let providers: BTreeMap<String, Table> = take(&mut read(home)?, "", "providers")?;
    Ok(providers.into_keys().collect())
}

pub fn groups(home: &Home) -> Result<BTreeMap<GroupId, GroupConfig>> {
    let mut groups: BTreeMap<_, _> = section(home, "groups")?;
    groups.entry(GroupId::main()).or_default();
    Ok(groups)
}
