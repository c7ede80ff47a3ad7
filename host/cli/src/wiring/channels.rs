//! The kinds of channel, and how a table of config.toml becomes one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use rockpool_channels::terminal::{Refresh, Terminal};
use rockpool_channels::{self as adapters, telegram, webhook, whatsapp};
use rockpool_supervisor::{Channel, Home, Store, editors};
use schemars::{Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use crate::acp::Editors;
use crate::config::{Config, nearest, parse_section};

pub const TERMINAL: &str = "terminal";
pub const WEBHOOK: &str = "webhook";
/// The kind whose ids have no letter case.
pub const CASELESS: &str = "email";
/// The keys that every channel has.
pub const SHARED_KEYS: &[&str] = &["kind", "owners", "autonomy", "live_replies"];
const ALWAYS: [&str; 3] = ["telegram", "webhook", "whatsapp_cloud"];
/// Each is behind the Cargo feature of its name.
const OPTIONAL: [&str; 6] = ["discord", "email", "irc", "matrix", "slack", "whatsapp"];

pub type Channels = BTreeMap<String, Arc<dyn Channel>>;

/// The channels on this machine, which need no config.
pub fn local_channels(home: &Home, store: &Store, refresh: Refresh) -> Result<Channels> {
    let mut channels = Channels::new();
    channels.insert(TERMINAL.into(), Arc::new(Terminal::listen(&home.data(""), refresh)?));
    channels.insert(editors::CHANNEL.into(), Arc::new(Editors::listen(home, store.clone())?));
    Ok(channels)
}

/// Fails at the first mistake in a channel that is not among those `left_out`.
pub fn check_platforms(home: &Home, config: &Config, left_out: &[String]) -> Result<()> {
    let mut names = config.channels.keys().filter(|name| !left_out.contains(name));
    names.try_for_each(|name| platform(home, config, name).map(drop))
}

/// Builds a configured channel, which connects to nothing yet.
pub fn platform(home: &Home, config: &Config, name: &str) -> Result<Arc<dyn Channel>> {
    build(home, config, name).context(config.path.clone())
}

fn build(home: &Home, config: &Config, name: &str) -> Result<Arc<dyn Channel>> {
    let section = format!("channels.{name}");
    let found = config.channels.get(name).with_context(|| format!("there is no [{section}]"))?;
    let (kind, table) = found.as_ref().map_err(|mistake| anyhow!("{mistake}"))?;
    let is_called = ["webhook", "whatsapp_cloud"].contains(&kind.as_str());
    ensure!(!is_called || config.gateway.is_some(), "{section}: its webhook needs a [gateway] section");
    let keys = (section.as_str(), table);
    match kind.as_str() {
        #[cfg(feature = "discord")]
        "discord" => with(keys, adapters::discord::Discord::new),
        #[cfg(feature = "email")]
        "email" => with(keys, adapters::email::Email::new),
        #[cfg(feature = "irc")]
        "irc" => with(keys, adapters::irc::Irc::new),
        #[cfg(feature = "matrix")]
        "matrix" => with(keys, adapters::matrix::Matrix::new),
        #[cfg(feature = "slack")]
        "slack" => with(keys, adapters::slack::Slack::new),
        "telegram" => with(keys, adapters::telegram::Telegram::new),
        WEBHOOK => {
            let token = |table: &toml::Table| Some(table.get("token")?.as_str()?.trim().to_owned());
            let channel = with(keys, webhook::Webhook::new)?;
            let all = config.channels.values().flatten();
            let twins = all.filter(|it| it.0 == WEBHOOK && token(&it.1) == token(table)).count();
            ensure!(twins == 1, "{section}: the token tells webhooks apart; give each its own `token`");
            Ok(channel)
        }
        #[cfg(feature = "whatsapp")]
        "whatsapp" => with(keys, |it| whatsapp::linked::Linked::new(it, login_folder(home, name))),
        #[cfg(not(feature = "whatsapp"))]
        "whatsapp" if login_folder(home, name).exists() => {
            Err(unknown_kind(kind, &[]).context(format!("{section}: its login is kept")))
        }
        "whatsapp_cloud" => with(keys, whatsapp::cloud::Cloud::new),
        _ => Err(unknown_kind(kind, &[&ALWAYS[..], &OPTIONAL].concat()).context(section)),
    }
}

fn with<K: DeserializeOwned, C: Channel + 'static>(
    (section, table): (&str, &toml::Table),
    new: impl FnOnce(&K) -> Result<C>,
) -> Result<Arc<dyn Channel>> {
    Ok(Arc::new(new(&parse_section(section, table, SHARED_KEYS)?).context(section.to_owned())?))
}

/// For a kind that is misspelt, or that this build lacks.
pub fn unknown_kind(kind: &str, known: &[&str]) -> anyhow::Error {
    match OPTIONAL.contains(&kind) {
        true => anyhow!("this build has no {kind}; install a package, or build with the feature `{kind}`"),
        false => anyhow!("there is no channel of kind {kind:?}; {}", nearest(kind, known)),
    }
}

/// Each kind of channel, with the keys that are its own.
pub fn channel_schemas(generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
    vec![
        ("telegram", generator.subschema_for::<telegram::Config>()),
        #[cfg(feature = "whatsapp")]
        ("whatsapp", generator.subschema_for::<whatsapp::linked::Config>()),
        ("whatsapp_cloud", generator.subschema_for::<whatsapp::cloud::Config>()),
        #[cfg(feature = "discord")]
        ("discord", generator.subschema_for::<adapters::discord::Config>()),
        #[cfg(feature = "slack")]
        ("slack", generator.subschema_for::<adapters::slack::Config>()),
        #[cfg(feature = "matrix")]
        ("matrix", generator.subschema_for::<adapters::matrix::Config>()),
        #[cfg(feature = "email")]
        ("email", generator.subschema_for::<adapters::email::Config>()),
        #[cfg(feature = "irc")]
        ("irc", generator.subschema_for::<adapters::irc::Config>()),
        ("webhook", generator.subschema_for::<webhook::Config>()),
    ]
}

pub fn login_folder(home: &Home, channel: &str) -> PathBuf {
    home.root().join("secrets/logins").join(channel)
}
