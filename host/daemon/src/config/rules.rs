//! A rule that names no tool would silently do nothing, so it makes the config invalid.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use rockpool_supervisor::policy::{INSIDE_TOOLS, PASSAGES};
use rockpool_supervisor::{GroupConfig, GroupId, Home, Settings};
use rockpool_tools::feature::Tools;

use super::nearest;

/// The tools that a config may lack. A rule may name one before it is set up.
const OPTIONAL_TOOLS: [&str; 5] =
    ["homeassistant_call", "mcp_call", "mcp_search", "mqtt_publish", "web_search"];

/// What other agents call ours.
const OTHER_NAMES: [(&str, &[&str]); 5] = [
    ("shell", &["bash", "sh", "zsh", "exec", "terminal", "command", "run_command", "run_shell_command"]),
    ("file_read", &["read", "read_file"]),
    ("file_write", &["write", "write_file"]),
    ("file_edit", &["edit", "edit_file"]),
    ("web_fetch", &["fetch"]),
];

/// `servers` are the names under `[mcp]`, whose tools are known only once they run.
pub(super) fn check(home: &Home, settings: &Settings, on_host: &Tools, servers: &[String]) -> Result<()> {
    let served: Vec<_> = servers.iter().map(|server| format!("{server}__*")).collect();
    let mut tools = BTreeSet::from_iter(INSIDE_TOOLS.into_iter().chain(PASSAGES).chain(OPTIONAL_TOOLS));
    tools.insert(rockpool_supervisor::checkpoints::NO_CHECKPOINT);
    tools.extend(on_host.iter().map(|it| it.name()).chain(served.iter().map(String::as_str)));
    let tools = Vec::from_iter(tools);

    // An agent of the owner's own may have tools of any name.
    let has_own_agent = |(id, group): (&GroupId, &GroupConfig)| {
        group.agent.is_some() || home.runners().join(id.as_str()).exists()
    };
    let any_own = settings.groups.iter().any(has_own_agent);
    let channels =
        settings.channels.iter().map(|(name, it)| (format!("channels.{name}."), &it.autonomy, any_own));
    let groups = settings
        .groups
        .iter()
        .map(|(id, it)| (format!("groups.{id}."), &it.autonomy, has_own_agent((id, it))));
    for (section, autonomy, own_agent) in
        channels.chain(groups).chain([(String::new(), &settings.autonomy, any_own)])
    {
        ensure!(
            section.is_empty() || !autonomy.resume_needs_code(),
            "{section}autonomy.require_code: \"resume\" does nothing here; move it to [autonomy]"
        );
        if let Some((key, entry)) = autonomy.unmatched(&tools).first().filter(|_| !own_agent) {
            bail!("{section}autonomy.{key}: {entry:?} matches no tool; {}", suggestion(entry, &tools));
        }
    }
    Ok(())
}

fn suggestion(entry: &str, tools: &[&str]) -> String {
    let word = entry.split(|it: char| !it.is_alphanumeric() && it != '_').find(|it| !it.is_empty());
    let word = word.unwrap_or_default().to_lowercase();
    match OTHER_NAMES.iter().find(|(_, others)| others.contains(&word.as_str())) {
        Some((ours, _)) => format!("did you mean `{ours}`?"),
        None => nearest(entry, tools),
    }
}
