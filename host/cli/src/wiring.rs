//! The only place that names concrete channels, providers and tools.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rockpool_channels::telegram::{self, Telegram};
use rockpool_channels::terminal::Terminal;
use rockpool_proxy::{CredentialConfig, Credentials, Provider, ProviderConfig, Routing};
use rockpool_supervisor::{Channel, Home, HostTool, SendMessage};
use rockpool_tools::{SearchConfig, admin};

use crate::config::{Config, nearest, parse_section};
use crate::daemon::Reach;

pub const TERMINAL: &str = "terminal";

pub fn routing(home: &Home, config: &Config) -> Result<Routing> {
    let build = |(name, it): (&String, _)| Ok((name.clone(), provider(home, name, it)?));
    let mut providers = config
        .providers
        .iter()
        .map(build)
        .collect::<Result<BTreeMap<_, _>>>()
        .context(config.path.clone())?;
    Ok(Routing {
        provider: providers.remove(&config.provider).context("the chosen provider is missing")?,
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
    search: Option<SearchConfig>,
    credentials: &BTreeMap<String, CredentialConfig>,
) -> Result<Vec<Arc<dyn HostTool>>> {
    let mut tools: Vec<Arc<dyn HostTool>> = vec![Arc::new(SendMessage)];
    tools.extend(rockpool_tools::web::tools(search, credentials)?);
    tools.extend(admin::tools());
    Ok(tools)
}

pub fn channels(home: &Home, config: &Config, reach: Reach) -> Result<BTreeMap<String, Arc<dyn Channel>>> {
    let mut channels = if reach == Reach::AllChannels { platforms(config)? } else { BTreeMap::new() };
    channels.insert(TERMINAL.into(), Arc::new(Terminal::listen(&home.data(""))?));
    Ok(channels)
}

/// Builds each configured channel, which connects to nothing yet.
pub fn platforms(config: &Config) -> Result<BTreeMap<String, Arc<dyn Channel>>> {
    let build = |(name, (kind, table)): (&String, &(String, toml::Table))| {
        let section = format!("channels.{name}");
        let channel: Arc<dyn Channel> = match kind.as_str() {
            "telegram" => {
                let config: telegram::Config =
                    parse_section(&section, table, &["kind", "owners", "autonomy"])?;
                Arc::new(Telegram::new(&config).context(section)?)
            }
            _ => bail!("{section}: there is no channel of kind {kind:?}; {}", nearest(kind, &["telegram"])),
        };
        Ok((name.clone(), channel))
    };
    config.channels.iter().map(build).collect::<Result<_>>().context(config.path.clone())
}
