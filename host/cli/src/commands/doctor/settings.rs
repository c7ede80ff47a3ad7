//! What is valid in the config, and still unlikely to be what its owner wants.

use std::collections::BTreeSet;

use rockpool_container::Backend;
use rockpool_daemon::config::{Config, nearest};
use rockpool_daemon::install::Install;
use rockpool_supervisor::policy::{INSIDE_TOOLS, PASSAGES, Risk, Verdict};

use super::{Finding, State};
use crate::commands::sop;

pub fn examine(install: &Install, config: &Config) -> Vec<Finding> {
    let mut found = Vec::new();
    for (check, warnings, fine) in [
        ("risks", risks(config), "no risky setting"),
        ("policy", unmatched(config), "each tool that it names exists"),
    ] {
        found.extend(warnings.is_empty().then(|| Finding::new(check, State::Ok, fine)));
        found.extend(warnings.into_iter().map(|it| Finding::warning(check, it)));
    }
    found.push(concurrency(&config.sandbox, rockpool_container::machine_memory() >> 20));
    found.extend(procedures(install));
    found
}

fn risks(config: &Config) -> BTreeSet<String> {
    let (settings, mut risks) = (&config.settings, BTreeSet::new());
    if config.sandbox.backend == Backend::None {
        risks.insert("with no sandbox, agents can read your keys; remove `backend` under [sandbox]".into());
    }
    for (name, _) in settings.channels.iter().filter(|(_, it)| it.lacks_owner()) {
        risks.insert(format!(
            "nobody can approve anything on {name}, as it has no owner; run `rockpool pair`"
        ));
    }
    if let Some(gateway) = config.gateway.as_ref().filter(|it| it.allow_public_bind) {
        risks.insert(match gateway.bind.ip().is_loopback() {
            true => "gateway.allow_public_bind is set, and not needed on loopback; remove it".into(),
            false => format!(
                "other machines can reach the gateway at {}, and its tokens travel unencrypted; bind it to \
                 127.0.0.1, and use a tunnel",
                gateway.bind
            ),
        });
    }
    for (id, group) in &settings.groups {
        for channel in settings.channels.keys() {
            let policy = settings.policy(id, channel);
            let is_open = !id.is_main()
                && group.allowed_senders.is_none()
                && group.chats.iter().any(|chat| chat.channel() == channel);
            // No list can name this tool but by `*`.
            let asks_nothing = policy.decide(" ", Risk::Medium) == Verdict::Allow;
            risks.extend(policy.yolo_warning().map(|it| format!("{it} To be asked, lower `level`.")).or((is_open && asks_nothing).then(|| {
                format!(
                    "anyone in the chats of {id} can have it act outside its sandbox with no approval; set its \
                     `allowed_senders`, or level = \"supervised\""
                )
            })));
        }
    }
    risks
}

/// A misspelt prohibition prohibits nothing.
fn unmatched(config: &Config) -> BTreeSet<String> {
    let settings = &config.settings;
    let grants = settings.groups.values().flat_map(|it| &it.mcp);
    let servers = grants.filter_map(|it| it.split(':').next());
    let served: Vec<_> = servers.flat_map(|server| [format!("{server}__*"), "mcp_call".into()]).collect();
    let mut tools = BTreeSet::from_iter(INSIDE_TOOLS.into_iter().chain(PASSAGES));
    tools.extend(config.tools.iter().map(|it| it.name()).chain(served.iter().map(String::as_str)));
    let tools = Vec::from_iter(tools);
    let channels = settings.channels.iter().map(|(name, it)| (format!("channels.{name}."), &it.autonomy));
    let groups = settings.groups.iter().map(|(name, it)| (format!("groups.{name}."), &it.autonomy));
    let mut warnings = BTreeSet::new();
    for (section, autonomy) in channels.chain(groups).chain([(String::new(), &settings.autonomy)]) {
        for (key, entry) in autonomy.unmatched(&tools) {
            let fix = nearest(&entry, &tools);
            warnings.insert(format!("{section}autonomy.{key}: {entry:?} matches no tool; {fix}"));
        }
    }
    warnings
}

fn concurrency(sandbox: &rockpool_container::Config, machine_mb: u64) -> Finding {
    let (count, each) = (sandbox.live_limit() as u64, u64::from(sandbox.memory_mb));
    let found = format!("sandboxes: up to {count} of {each} MB each, on a machine of {machine_mb} MB");
    if each >= machine_mb {
        let fix = format!("one could take it all, so set memory_mb = {} under [sandbox]", machine_mb * 2 / 3);
        Finding::warning("concurrency", format!("{found}; {fix}"))
    } else if sandbox.max_live.is_some() && count.saturating_mul(each / 2) > machine_mb {
        Finding::warning("concurrency", format!("{found}; lower `max_live` under [sandbox], or remove it"))
    } else {
        Finding::new("concurrency", State::Ok, found)
    }
}

fn procedures(install: &Install) -> Vec<Finding> {
    let all = match sop::examine(install, None) {
        Ok(all) => all,
        Err(error) => return vec![Finding::of("procedures", Err(error))],
    };
    let finding = |sop::Finding { name, problem, notes, .. }: sop::Finding| {
        let check = format!("procedure {name}");
        match problem {
            Some(problem) => Finding::new(check, State::Failed, problem),
            None if notes.is_empty() => Finding::new(check, State::Ok, "its files are sound"),
            None => Finding::warning(check, notes.join("\n")),
        }
    };
    all.into_iter().map(finding).collect()
}
