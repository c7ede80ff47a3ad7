//! The parts that are tried for real.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rockpool_container::Backend;
use rockpool_daemon::config::{self, Config, GatewayConfig};
use rockpool_daemon::install::Install;
use rockpool_gateway::Gateway;
use rockpool_supervisor::runners::{Outcome, Runner};
use rockpool_supervisor::{Home, estop};
use rockpool_tools::homeassistant::{self, Checked};
use rockpool_tools::mcp::{McpConfig, grant};
use tokio::time::timeout;

use super::{DEADLINE, Finding, State};
use crate::checks::{self, Walls};
use crate::commands::hardware::examine;

const SHORT_DEADLINE: Duration = Duration::from_secs(30);

/// Each provider and the sandbox alone, and then both together.
pub async fn turn(home: &Home, config: &Config) -> Vec<Finding> {
    let (mut found, mut answers) = (Vec::new(), false);
    for (name, table) in &config.providers {
        let answer = checks::provider(home, config, name).await;
        answers |= *name == config.provider && answer.is_ok();
        let is_hosted = answer.is_ok() && table.kind != "starter";
        found.push(Finding::of(format!("provider {name}"), answer));
        if let Some(model) = table.model.as_deref().filter(|_| is_hosted) {
            // A key may be allowed to ask models, and not to list them.
            let catalog = rockpool_proxy::catalog(name, table).await.unwrap_or_default();
            let warning = checks::retirement(name, model.trim(), &catalog);
            found.extend(warning.map(|it| Finding::warning(format!("model {name}"), it)));
        }
    }
    let sandbox = checks::sandbox(home, config).await;
    let can_try = answers && sandbox.is_ok();
    match sandbox {
        Ok(sandbox) => found.extend(walls(&sandbox, config.sandbox.memory_mb)),
        Err(error) => found.push(Finding::of("sandbox", Err(error))),
    }
    found.push(match can_try {
        true => Finding::of("round trip", checks::round_trip(home, config).await),
        false => Finding::new("round trip", State::Skipped, "it needs the sandbox and the default provider"),
    });
    found
}

fn walls(walls: &Walls, memory_mb: u32) -> [Finding; 3] {
    let landlock = match walls.confines_tools {
        true => Finding::new("landlock", State::Ok, "tools cannot reach the transcripts or the mailbox"),
        false => Finding::warning(
            "landlock",
            "tools can change their own group's transcripts and mailbox; use Linux 5.13 or later with `landlock` \
             in its `lsm=` boot option, and an engine that allows it (Docker 23 or later)",
        ),
    };
    let memory = match walls.backend {
        Backend::Docker | Backend::Podman if walls.limits_memory => {
            Finding::new("memory limit", State::Ok, format!("the kernel holds a sandbox to {memory_mb} MB"))
        }
        Backend::Docker | Backend::Podman => Finding::warning(
            "memory limit",
            "the kernel does not enforce `memory_mb`, so it binds only each process alone. On a Raspberry Pi, add \
             `cgroup_enable=memory cgroup_memory=1` to the one line of /boot/firmware/cmdline.txt \
             (/boot/cmdline.txt on older systems), and reboot. A rootless engine needs cgroups v2",
        ),
        _ if cfg!(target_os = "linux") => {
            Finding::new("memory limit", State::Ok, format!("Rockpool holds a sandbox to {memory_mb} MB"))
        }
        _ => Finding::warning("memory limit", "nothing enforces `memory_mb`; use Docker or Podman"),
    };
    [Finding::new("sandbox", State::Ok, walls.to_string()), landlock, memory]
}

pub async fn connections(home: &Home, config: &Config, running: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    for name in config.channels.keys() {
        found.push(Finding::of(format!("channel {name}"), checks::channel(home, config, name).await));
    }
    found.push(Finding::of("transcription", checks::transcription(home, config).await));
    found.push(Finding::of("speech", checks::speech(home, config).await));
    if config.mqtt.has_broker() {
        let visit = timeout(SHORT_DEADLINE, rockpool_tools::mqtt::check(&config.mqtt, home)).await;
        let visit = visit.context("the broker did not answer; check that it runs, and mqtt.url");
        found.push(Finding::of("mqtt", visit.flatten()));
    }
    if config.homeassistant.is_set() {
        match homeassistant::check(&config.homeassistant).await {
            Ok(Checked { summary, warning }) => {
                found.push(Finding::of("homeassistant", Ok(summary)));
                found.extend(warning.map(|it| Finding::warning("homeassistant", it)));
            }
            Err(error) => found.push(Finding::of("homeassistant", Err(error))),
        }
    }
    if let Some(config) = &config.gateway {
        found.push(Finding::of("gateway", gateway(config, running).await));
    }
    found
}

/// Each server, for each group that has it: the image, the files and the network rules are the group's.
pub async fn mcp_servers(install: &Install, config: &Config) -> Vec<Finding> {
    let servers: BTreeMap<String, McpConfig> = match config::section(&install.home, "mcp") {
        Ok(servers) => servers,
        Err(error) => return vec![Finding::of("mcp", Err(error))],
    };
    let mut found = Vec::new();
    for (name, server) in &servers {
        let (check, groups) = (format!("mcp {name}"), config.settings.groups.iter());
        let groups = Vec::from_iter(groups.filter(|(_, it)| it.mcp.iter().any(|it| grant(it).0 == name)));
        if groups.is_empty() {
            found.push(Finding::warning(
                &check,
                format!("no group has it; add \"{name}\" to a group's `mcp`"),
            ));
        }
        for (group, _) in groups {
            let may_run =
                install.store().and_then(|it| it.read(estop::is_stopped)).is_ok_and(|stopped| !stopped);
            if !may_run || install.home.data("stopped").exists() {
                found.push(Finding::new(
                    &check,
                    State::Skipped,
                    "it needs the database, and no emergency stop",
                ));
                break;
            }
            found.push(match checks::mcp_server(install, config, group, name, server).await.transpose() {
                Some(tried) => Finding::of(&check, tried),
                None => Finding::new(&check, State::Skipped, format!("policy never lets {group} start it")),
            });
        }
    }
    found
}

async fn gateway(config: &GatewayConfig, running: bool) -> Result<String> {
    let bind = config.bind;
    // With port 0, only the daemon knows which it got.
    if !running || bind.port() == 0 {
        return Gateway::bind(config).map(|_| format!("it can listen on {bind}"));
    }
    let client = rockpool_proxy::http_client().no_proxy().timeout(SHORT_DEADLINE).build()?;
    match client.get(config.base_url(None)? + "/health").send().await {
        Ok(answer) if answer.status().is_success() => Ok(format!("it answers on {bind}")),
        _ => {
            bail!("it does not answer on {bind}; start `rockpool run` again, as [gateway] is read only then")
        }
    }
}

pub async fn hardware(install: &Install) -> Vec<Finding> {
    let examined = timeout(DEADLINE, examine(install)).await;
    match examined.context("a device did not answer; check its wiring").flatten() {
        Ok(devices) => {
            let state = |ok| if ok { State::Ok } else { State::Failed };
            let name = |it: &rockpool_tools::hardware::Device| format!("{} {}", it.kind, it.name);
            devices.into_iter().map(|it| Finding::new(name(&it.device), state(it.ok), it.detail)).collect()
        }
        Err(error) => vec![Finding::of("hardware", Err(error))],
    }
}

/// Builds nothing: it reports how the last build went.
pub async fn runners(home: &Home, config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    for (id, group) in &config.settings.groups {
        let (check, build) = (format!("agent {id}"), format!("run `rockpool group build {id}`"));
        let current = timeout(DEADLINE, Runner::of(home, id, group).current()).await;
        found.push(match current.context("cannot read its source; check the disk").flatten() {
            Ok(Some(Outcome { agent: None, failure: None })) => continue,
            Ok(Some(Outcome { failure: None, .. })) => Finding::new(check, State::Ok, "it has its own agent"),
            Ok(Some(Outcome { agent, failure: Some(failure) })) => {
                let then = if agent.is_some() { "its last good one runs" } else { "it has no other" };
                let detail =
                    format!("it did not build, and {then}; mend runners/{id}, and {build}:\n{failure}");
                Finding::new(check, State::Failed, detail)
            }
            Ok(None) => {
                Finding::warning(check, format!("its source has not been built as it is now; {build}"))
            }
            Err(error) => Finding::of(check, Err(error)),
        });
    }
    found
}
