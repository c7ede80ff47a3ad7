//! The only place that names concrete channels, providers and tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rockpool_channels::telegram::Telegram;
use rockpool_channels::terminal::Terminal;
use rockpool_channels::whatsapp;
use rockpool_proxy::{Budgets, CredentialConfig, Credentials, Provider, ProviderConfig, Routing};
use rockpool_supervisor::{Channel, Home, HostTool, SendFile, SendMessage, Store, editors};
use rockpool_tools::mcp::{self, McpConfig};
use rockpool_tools::memory::{self, MemoryConfig};
use rockpool_tools::{SearchConfig, admin};
use schemars::{Schema, SchemaGenerator};

use crate::acp::Editors;
use crate::config::{Config, nearest, parse_section};
use crate::daemon::Reach;

pub const TERMINAL: &str = "terminal";
const KINDS: &[&str] =
    &["discord", "email", "irc", "matrix", "slack", "telegram", "webhook", "whatsapp", "whatsapp_cloud"];
/// The keys that every channel has.
pub const SHARED_KEYS: &[&str] = &["kind", "owners", "autonomy", "live_replies"];

pub fn routing(home: &Home, config: &Config) -> Result<Routing> {
    let build = |(name, it): (&String, _)| Ok((name.clone(), provider(home, name, it)?));
    let providers = config
        .providers
        .iter()
        .map(build)
        .collect::<Result<BTreeMap<_, _>>>()
        .context(config.path.clone())?;
    let groups = config.settings.groups.iter();
    Ok(Routing {
        providers,
        default: config.provider.clone(),
        fallback: config.fallback.clone(),
        hints: config.routes.clone(),
        budgets: Budgets {
            global: config.budget,
            groups: groups.clone().map(|(id, it)| (id.to_string(), it.budget)).collect(),
        },
        groups: groups.filter_map(|(id, it)| Some((id.as_str().to_owned(), it.provider.clone()?))).collect(),
        timezone: config.settings.timezone.clone(),
        credentials: Credentials::new(&config.credentials).context(config.path.clone())?,
    })
}

fn provider(home: &Home, name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>> {
    if config.kind == "starter" { starter(home) } else { Ok(rockpool_proxy::provider(name, config)?) }
}

#[cfg(feature = "starter")]
fn starter(home: &Home) -> Result<Arc<dyn Provider>> {
    Ok(rockpool_starter::provider(starter_folder(home), std::env::current_exe()?))
}

#[cfg(feature = "starter")]
pub fn starter_folder(home: &Home) -> std::path::PathBuf {
    home.root().join("models/starter")
}

#[cfg(not(feature = "starter"))]
fn starter(_: &Home) -> Result<Arc<dyn Provider>> {
    bail!("this build has no starter model; install it without --minimal, or choose another provider")
}

pub fn tools(
    home: &Home,
    search: Option<SearchConfig>,
    credentials: &BTreeMap<String, CredentialConfig>,
    memory: &MemoryConfig,
    servers: BTreeMap<String, McpConfig>,
) -> Result<Vec<Arc<dyn HostTool>>> {
    let mut tools: Vec<Arc<dyn HostTool>> = vec![Arc::new(SendMessage), Arc::new(SendFile)];
    tools.extend(memory::tools(memory)?);
    tools.extend(rockpool_tools::web::tools(search, credentials)?);
    tools.extend(rockpool_tools::skills::tools(home));
    tools.extend(admin::tools());
    tools.extend(mcp::tools(servers));
    Ok(tools)
}

pub fn channels(
    home: &Home,
    store: &Store,
    config: &Config,
    reach: Reach,
) -> Result<BTreeMap<String, Arc<dyn Channel>>> {
    let mut channels = if reach == Reach::AllChannels { platforms(home, config)? } else { BTreeMap::new() };
    channels.insert(TERMINAL.into(), Arc::new(Terminal::listen(&home.data(""))?));
    channels.insert(editors::CHANNEL.into(), Arc::new(Editors::listen(home, store.clone())?));
    Ok(channels)
}

/// Builds each configured channel, which connects to nothing yet.
pub fn platforms(home: &Home, config: &Config) -> Result<BTreeMap<String, Arc<dyn Channel>>> {
    let build = |(name, (kind, table)): (&String, &(String, toml::Table))| {
        let section = format!("channels.{name}");
        let channel: Arc<dyn Channel> = match kind.as_str() {
            "telegram" => {
                Arc::new(Telegram::new(&parse_section(&section, table, SHARED_KEYS)?).context(section)?)
            }
            #[cfg(feature = "whatsapp")]
            "whatsapp" => {
                let config = parse_section(&section, table, SHARED_KEYS)?;
                Arc::new(whatsapp::linked::Linked::new(&config, login_folder(home, name)).context(section)?)
            }
            #[cfg(not(feature = "whatsapp"))]
            "whatsapp" => bail!(
                "{section}: this build can't use the login in {}; install Rockpool with the feature `whatsapp`",
                login_folder(home, name).display()
            ),
            "whatsapp_cloud" => {
                ensure!(config.gateway.is_some(), "{section}: its webhook needs a [gateway] section");
                Arc::new(
                    whatsapp::cloud::Cloud::new(&parse_section(&section, table, SHARED_KEYS)?)
                        .context(section)?,
                )
            }
            #[cfg(feature = "discord")]
            "discord" => Arc::new(
                rockpool_channels::discord::Discord::new(&parse_section(&section, table, SHARED_KEYS)?)
                    .context(section)?,
            ),
            #[cfg(feature = "email")]
            "email" => Arc::new(
                rockpool_channels::email::Email::new(&parse_section(&section, table, SHARED_KEYS)?)
                    .context(section)?,
            ),
            #[cfg(feature = "irc")]
            "irc" => Arc::new(
                rockpool_channels::irc::Irc::new(&parse_section(&section, table, SHARED_KEYS)?)
                    .context(section)?,
            ),
            #[cfg(feature = "matrix")]
            "matrix" => Arc::new(
                rockpool_channels::matrix::Matrix::new(&parse_section(&section, table, SHARED_KEYS)?)
                    .context(section)?,
            ),
            #[cfg(feature = "slack")]
            "slack" => Arc::new(
                rockpool_channels::slack::Slack::new(&parse_section(&section, table, SHARED_KEYS)?)
                    .context(section)?,
            ),
            "webhook" => {
                ensure!(config.gateway.is_some(), "{section}: its webhook needs a [gateway] section");
                Arc::new(
                    rockpool_channels::webhook::Webhook::new(&parse_section(&section, table, SHARED_KEYS)?)
                        .context(section)?,
                )
            }
            _ => bail!("{section}: there is no channel of kind {kind:?}; {}", nearest(kind, KINDS)),
        };
        Ok((name.clone(), channel))
    };
    config.channels.iter().map(build).collect::<Result<_>>().context(config.path.clone())
}

/// Each kind of channel, with the keys that are its own.
pub fn channel_schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
    vec![
        ("telegram", generator.subschema_for::<rockpool_channels::telegram::Config>()),
        #[cfg(feature = "whatsapp")]
        ("whatsapp", generator.subschema_for::<whatsapp::linked::Config>()),
        #[cfg(feature = "discord")]
        ("discord", generator.subschema_for::<rockpool_channels::discord::Config>()),
        #[cfg(feature = "email")]
        ("email", generator.subschema_for::<rockpool_channels::email::Config>()),
        #[cfg(feature = "irc")]
        ("irc", generator.subschema_for::<rockpool_channels::irc::Config>()),
        #[cfg(feature = "matrix")]
        ("matrix", generator.subschema_for::<rockpool_channels::matrix::Config>()),
        #[cfg(feature = "slack")]
        ("slack", generator.subschema_for::<rockpool_channels::slack::Config>()),
        ("webhook", generator.subschema_for::<rockpool_channels::webhook::Config>()),
        ("whatsapp_cloud", generator.subschema_for::<whatsapp::cloud::Config>()),
    ]
}

pub fn login_folder(home: &Home, channel: &str) -> std::path::PathBuf {
    home.root().join("secrets/logins").join(channel)
}
