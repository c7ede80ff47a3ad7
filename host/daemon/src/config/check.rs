//! What config.toml must get right beyond the shape of each section.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use jiff::tz::TimeZone;
use rockpool_proxy::CredentialConfig;
use rockpool_supervisor::{GroupConfig, GroupId, Home, LeakCheck, Location};

use super::{TERMINAL, nearest};

pub(super) fn check_group(home: &Home, id: &GroupId, group: &GroupConfig, leaks: &LeakCheck) -> Result<()> {
    ensure!(
        !id.is_main() || group.allowed_senders.is_none(),
        "groups.main.allowed_senders: main hears only owners; remove it"
    );
    for (name, value) in &group.env {
        ensure!(
            leaks.redact(value) == *value,
            "groups.{id}.env.{name}: that is a secret, and a sandbox never holds one; use [credentials.NAME] instead"
        );
    }
    rockpool_container::check_env(&group.env).with_context(|| format!("groups.{id}.env"))?;
    rockpool_container::check_extra(home.root(), &group.mounts).with_context(|| format!("groups.{id}.mounts"))
}

pub(super) fn check_images(home: &Home, groups: &BTreeMap<GroupId, GroupConfig>) -> Result<()> {
    let mounts: Vec<_> = groups.values().flat_map(|it| it.mounts.clone()).collect();
    for (id, group) in groups {
        group.image(home).check(home.root(), &mounts).with_context(|| format!("groups.{id}"))?;
    }
    Ok(())
}

pub(super) fn check_credentials(
    credentials: &BTreeMap<String, CredentialConfig>,
    groups: &[&str],
) -> Result<()> {
    for (name, credential) in credentials {
        if let Some(unknown) = credential.groups.iter().find(|it| !groups.contains(&it.as_str())) {
            bail!("credentials.{name}.groups: there is no group {unknown:?}; {}", nearest(unknown, groups));
        }
    }
    Ok(())
}

/// `key` is the one that names it.
pub(super) fn check_provider(key: &str, name: &str, providers: &[&str]) -> Result<()> {
    ensure!(providers.contains(&name), "{key}: there is no [providers.{name}]; {}", nearest(name, providers));
    Ok(())
}

pub(super) fn chosen(named: Option<String>, providers: &[&str]) -> Result<String> {
    match (named.as_deref(), providers) {
        (_, []) => bail!("there is no provider; add [providers.main], or remove the file and run `rockpool`"),
        (Some(name), _) => check_provider("assistant.provider", name, providers).map(|()| name.to_owned()),
        (None, [only]) => Ok((*only).into()),
        (None, _) if providers.contains(&"main") => Ok("main".into()),
        (None, _) => {
            bail!("there are several providers; set assistant.provider to one of {}", providers.join(", "))
        }
    }
}

pub(super) fn zone(named: Option<String>) -> Result<TimeZone> {
    let zone = named.map_or_else(|| Ok(TimeZone::system()), |zone| TimeZone::get(&zone));
    zone.context("assistant.timezone: write a zone's name, such as \"Europe/Berlin\"")
}

pub(super) fn location(latitude: Option<f64>, longitude: Option<f64>) -> Result<Option<Location>> {
    let (Some(latitude), Some(longitude)) = (latitude, longitude) else {
        ensure!(latitude.or(longitude).is_none(), "set both assistant.latitude and assistant.longitude");
        return Ok(None);
    };
    ensure!(latitude.abs() <= 90.0, "assistant.latitude: write degrees from -90 (south) to 90, as in 52.52");
    ensure!(
        longitude.abs() <= 180.0,
        "assistant.longitude: write degrees from -180 (west) to 180, as in 13.4"
    );
    Ok(Some(Location { latitude, longitude }))
}

pub(super) fn check_chats(groups: &BTreeMap<GroupId, GroupConfig>, channels: &[&str]) -> Result<()> {
    let mut served = HashMap::new();
    for (id, group) in groups {
        ensure!(!id.is_private(), "groups.{id}: a group's name starts with a letter or a digit");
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
