//! How config.toml becomes settings.

mod channel;
mod check;
mod edit;
mod expand;
mod file;
mod gateway;
mod hidden;
mod mcp;
mod parse;
mod rules;
mod schema;
mod sections;
pub mod sensitive;

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub use channel::{SHARED_KEYS, TERMINAL, WEBHOOK};
use check::{check_chats, check_credentials, check_group, check_images, check_provider, chosen, zone};
pub use edit::{add_chats, apply, edit, list, lock, put, remove_chats, replace_strings, table, write};
pub use expand::references;
use file::File;
pub use gateway::GatewayConfig;
pub use hidden::Hidden;
pub use parse::{nearest, parse_section, read};
use rockpool_proxy::{BudgetConfig, CredentialConfig, Hint, ProviderConfig};
use rockpool_supervisor::retention::RetentionConfig;
use rockpool_supervisor::{ChannelSettings, GroupId, Home, LeakCheck, Settings};
use rockpool_tools::Features;
use rockpool_tools::feature::{FeatureConfig, Tools};
use rockpool_tools::homeassistant::HomeAssistantConfig;
use rockpool_tools::memory::MemoryConfig;
use rockpool_tools::mqtt::MqttConfig;
use rockpool_tools::sources::Listeners;
use rockpool_tools::tasks::TasksConfig;
pub use schema::schema;
pub use sections::{
    channel_autonomy, group, groups, max_file_bytes, owners, provider_names, section, timezone,
};
use toml::Table;

use crate::secrets::{self, SecretStore};

/// The assistant's, unless the owner chooses another.
pub const NAME: &str = "Rocky";

/// Holds secrets, so it has no `Debug`.
pub struct Config {
    /// The file, for error messages.
    pub path: String,
    /// Empty unless it was loaded from the file.
    pub stamp: Stamp,
    pub settings: Settings,
    pub features: FeatureConfig,
    /// The host's tools under this config, for checks. A daemon has its own, which reach its devices and its broker.
    pub tools: Tools,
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
    pub mqtt: MqttConfig,
    pub homeassistant: HomeAssistantConfig,
    pub retention: RetentionConfig,
    pub channels: BTreeMap<String, channel::Platform>,
    /// What a running daemon can't change.
    pub fixed_at_start: String,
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
        Self::unsaved(home, parse::table(home, text)?).context(home.config().display().to_string())
    }

    /// Settings that are tried before they are written.
    pub fn unsaved(home: &Home, mut table: Table) -> Result<Self> {
        let mut secrets = expand::expand(home, &mut table)?;
        let file: File = parse_section("", &table, &[])?;
        let File { assistant, providers, sandbox, gateway, mut groups, .. } = file;
        let mut access =
            BTreeMap::from([(TERMINAL.into(), ChannelSettings { console: true, ..Default::default() })]);
        let mut platforms = BTreeMap::new();
        for (name, table) in file.channels {
            ensure!(
                ![TERMINAL, rockpool_supervisor::editors::CHANNEL].contains(&name.as_str())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
                "channels.{name}: choose another name, of letters, digits, - and _"
            );
            let (settings, platform) = channel::read(home, &name, table, &mut secrets)?;
            access.insert(name.clone(), settings);
            platforms.insert(name, platform);
        }
        groups.entry(GroupId::main()).or_default();
        for name in channel::caseless(home, &table) {
            channel::fold_case(&name, groups.values_mut());
        }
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
        for (key, name) in named.chain(file.routes.values().map(|name| ("routes".into(), name))) {
            check_provider(&key, name, &provider_names)?;
        }
        let group_names: Vec<_> = groups.keys().map(GroupId::as_str).collect();
        check_credentials(&file.credentials, &group_names)?;
        mcp::check(&file.mcp, &groups, &file.credentials, &leaks)?;
        file.hardware.check(&group_names)?;
        file.mqtt.check(&group_names)?;
        file.homeassistant.check(&group_names)?;
        let servers: Vec<_> = file.mcp.keys().cloned().collect();
        let location = check::location(assistant.latitude, assistant.longitude)?;
        let features = FeatureConfig {
            home: home.clone(),
            file: table,
            providers: providers.keys().cloned().collect(),
            listeners: Listeners {
                gateway: gateway.is_some(),
                broker: file.mqtt.has_broker(),
                signals: file.hardware.signals(),
                location,
            },
        };
        let tools = Features::default().configure(&features)?;

        let name = assistant.name.as_deref().unwrap_or(NAME).trim().trim_start_matches('@').to_owned();
        ensure!(!name.is_empty(), "assistant.name is empty; give it a name, such as \"Rocky\"");
        let timezone = zone(assistant.timezone)?;
        let idle = Duration::from_secs(sandbox.idle_seconds);
        let config = Self {
            path: home.config().display().to_string(),
            stamp: Stamp::new(),
            credentials: file.credentials,
            routes: file.routes,
            budget: file.budget,
            fallback: assistant.fallback,
            settings: Settings {
                name,
                timezone,
                location,
                channels: access,
                groups,
                editors: BTreeMap::new(),
                private: BTreeMap::new(),
                private_chats: Vec::new(),
                limits: file.limits,
                idle,
                autonomy: file.autonomy,
                leaks,
                totp,
                media: file.media,
                checkpoints: file.checkpoints,
                language: assistant.language,
            },
            features,
            tools,
            provider: chosen(assistant.provider, &provider_names)?,
            providers,
            fixed_at_start: format!("{sandbox:?} {platforms:?} {gateway:?}"),
            gateway,
            memory: file.memory,
            tasks: file.tasks,
            mqtt: file.mqtt,
            homeassistant: file.homeassistant,
            retention: file.retention,
            sandbox,
            channels: platforms,
        };
        rules::check(home, &config.settings, &config.tools, &servers)?;
        Ok(config)
    }
}
