//! `rockpool sop list`, `show` and `check`

use anyhow::{Result, ensure};
use rockpool_daemon::Control;
use rockpool_daemon::config::{self, Config};
use rockpool_daemon::install::Install;
use rockpool_tools::sop::approval;
use rockpool_tools::sop::checking::Findings;
use rockpool_tools::sop::definition::{self, Definition, Files, word};
use rockpool_tools::sop::listing::Row;
use serde::Serialize;

use crate::output::Format;

const NONE: &str = "No procedures. Ask for one in chat, or see `rockpool sop record --help`.";

pub fn list(install: &Install, format: Format) -> Result<()> {
    let rows = Control::new(install).procedures()?;
    let line = |row: &Row| match row {
        Row { name, group: Some(group), mode, problem: None, .. } => {
            let triggers = if row.triggers.is_empty() { "manual".into() } else { row.triggers.join("; ") };
            format!("{name:<24} {group:<12} {:<14} {:<12} {triggers}", word(mode), row.state())
        }
        Row { name, problem, .. } => format!("{name:<24} BROKEN: {}", problem.as_deref().unwrap_or_default()),
    };
    format.list(&rows, NONE, line)
}

fn state(approved: bool) -> &'static str {
    if approved { "approved" } else { "not approved" }
}

pub fn show(install: &Install, name: &str, format: Format) -> Result<()> {
    let definition = definition::load(&install.home, name)?;
    let digest = definition.digest();
    let approved = install.store()?.read(|tx| approval::is_granted(tx, &definition.name, &digest))?;
    let (mut shown, files) = (definition.shown(), Files::of(&definition)?);
    shown["digest"] = digest.into();
    shown["approved"] = approved.into();
    format.print(&shown, |_| vec![files.to_string(), format!("As it stands, it is {}.", state(approved))])
}

#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    /// All of `faults`, a line each.
    pub problem: Option<String>,
    pub faults: Vec<String>,
    /// What does not keep it from running.
    pub notes: Vec<String>,
}

/// One procedure, or all.
pub fn examine(install: &Install, name: Option<&str>) -> Result<Vec<Finding>> {
    let all = match name {
        Some(name) => vec![(name.into(), definition::load(&install.home, name))],
        None => definition::load_all(&install.home)?,
    };
    if all.is_empty() { Ok(Vec::new()) } else { examine_all(install, all) }
}

pub(super) fn examine_all(install: &Install, all: Vec<(String, Result<Definition>)>) -> Result<Vec<Finding>> {
    // This shell may lack the secrets that the daemon has.
    let (control, config) = (Control::new(install), Config::load(&install.home));
    let checker = match &config {
        Ok(config) => Ok((config, control.procedure_checker(config)?)),
        Err(error) => Err(error),
    };
    let examine = |it: Definition| match &checker {
        Ok((config, check)) => {
            let Findings { faults, unheard, notes } = check(&it);
            Ok((faults, unheard.into_iter().chain(notes).chain(strays(&it, config)).collect()))
        }
        Err(error) => {
            it.runnable()?;
            let known = config::groups(&install.home).map_or(true, |groups| groups.contains_key(&it.group));
            ensure!(known, "there is no group {}; see `rockpool group list`", it.group);
            Ok((
                Vec::new(),
                vec![format!("its tools were not checked, as the config does not load: {error:#}")],
            ))
        }
    };
    let finding = |(name, loaded): (String, Result<Definition>)| {
        let (faults, notes) =
            loaded.and_then(examine).unwrap_or_else(|error| (vec![format!("{error:#}")], Vec::new()));
        Finding { name, problem: (!faults.is_empty()).then(|| faults.join("\n")), faults, notes }
    };
    Ok(all.into_iter().map(finding).collect())
}

pub fn check(install: &Install, name: Option<&str>, format: Format) -> Result<()> {
    let findings = examine(install, name)?;
    format.print(&findings, |findings| {
        let mut lines = Vec::from_iter(findings.is_empty().then(|| NONE.into()));
        for Finding { name, problem, notes, .. } in findings {
            if problem.is_none() {
                lines.push(format!("{name}: ok"));
            }
            let whose = if problem.is_some() { format!("{name}:") } else { " ".into() };
            lines.extend(notes.iter().map(|it| format!("{whose} note: {it}")));
        }
        lines
    })?;
    let problems =
        findings.iter().flat_map(|it| it.faults.iter().map(|fault| format!("{}: {fault}", it.name)));
    let problems: Vec<_> = problems.collect();
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}

/// If it names a chat that is not its group's.
fn strays(definition: &Definition, config: &Config) -> Option<String> {
    let is_served = |chat| config.settings.group_of(chat).is_some_and(|(id, _)| *id == definition.group);
    let chat = definition.chat.as_ref().filter(|it| it.channel() != config::TERMINAL && !is_served(it))?;
    Some(format!("{chat} is not a chat of {}, so it speaks in the group's first", definition.group))
}
