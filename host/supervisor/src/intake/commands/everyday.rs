//! The commands of a registered chat that steer its conversation and choose its model.

use anyhow::Result;
use rockpool_proxy::Price;

use super::{Everyday, Invocation, report};
use crate::host::Host;
use crate::store::{JobState, Tx, UndoRequest};
use crate::types::{GroupId, Language, literal, words};

const MENU: [&str; 15] = [
    "help",
    "status",
    "stop",
    "undo",
    "jobs",
    "reminders",
    "done",
    "snooze",
    "procedures",
    "new",
    "compact",
    "usage",
    "model",
    "why",
    "link",
];

/// Whether this, after a slash, is one of the host's commands, an owner's included.
pub fn is_command_name(word: &str) -> bool {
    MENU.contains(&word) || ["pair", "register", "estop", "resume", "ack"].contains(&word)
}

/// Each everyday command, without its slash, and what it does.
pub fn menu(language: Language) -> Vec<(String, String)> {
    MENU.iter().map(|&name| (name.into(), words!(language, &format!("menu-{name}")))).collect()
}

/// Carries the command out, and returns the answer as Markdown. It is empty if it is to follow.
pub(super) fn run(call: &Invocation, group: &GroupId, command: &Everyday) -> Result<String> {
    let (Invocation { host, tx, chat, .. }, language) = (*call, call.language());
    Ok(match command {
        Everyday::Usage | Everyday::Model(Some(_)) if !call.owner => words!(language, "owners-only"),
        Everyday::Help => {
            let intro = words!(language, "help", mention = literal(format!("@{}", host.settings().name)));
            report::list(
                &intro,
                menu(language).iter().map(|(name, does)| format!("{}{name}: {does}", call.sign())),
            )
        }
        Everyday::Status => report::status(call, group)?,
        Everyday::Usage => report::usage(call, group)?,
        Everyday::LinkCode => call.link_code()?,
        Everyday::Why => report::why(call, group)?,
        Everyday::Stop => {
            let had_leftovers = host.proxy.end_leftovers(group.as_str());
            let otherwise = if tx.stop_chat(group, chat)? { "turn-stopped" } else { "nothing-to-stop" };
            and_jobs(
                call,
                group,
                words!(language, if had_leftovers { "leftovers-stopped" } else { otherwise }),
            )?
        }
        Everyday::Undo { own } => {
            let (thread, sender) = (call.message.place.thread.clone(), call.message.sender.clone());
            let (group, chat) = (group.clone(), chat.clone());
            tx.ask_for_undo(&UndoRequest { group, chat, thread, sender, by_owner: call.owner, own: *own })?;
            String::new()
        }
        Everyday::New => {
            tx.stop_chat(group, chat)?;
            tx.start_afresh(group, chat)?;
            and_jobs(call, group, words!(language, "fresh"))?
        }
        Everyday::Compact => {
            tx.ask_for_compaction(group, chat)?;
            words!(language, "will-compact")
        }
        Everyday::Jobs => report::jobs(call, group)?,
        Everyday::CancelJob(id) => match tx.job(*id)?.filter(|it| it.is_background_in(group, chat)) {
            Some(job) if tx.cancel_job(&job)? => {
                tx.leave_note_in((group, chat), &format!("Someone has cancelled {}.", job.label()))?;
                words!(language, "job-cancelled", id = id.to_string())
            }
            _ => words!(language, "job-not-running", id = id.to_string(), sign = call.sign()),
        },
        Everyday::Reminders(command) => call.obey_reminders(command)?.unwrap_or_default(),
        Everyday::Acknowledge(ids) => call.acknowledge(ids)?,
        Everyday::Procedures(words) => crate::notice::verbatim::lines(&(host.procedures)(
            crate::Voice { host, tx },
            (group, call.owner),
            words,
        )?),
        Everyday::Model(None) => {
            let uses = words!(language, "model", model = model_of(host, tx, group)?);
            choices(call, &format!("{uses} {}", traits(call, group)?))
        }
        Everyday::Model(Some(name)) => switch_model(call, group, name)?,
    })
}

/// Says that background jobs go on, if the chat has any.
fn and_jobs(call: &Invocation, group: &GroupId, answer: String) -> Result<String> {
    let has_jobs = call.tx.jobs_in(group, call.chat)?.iter().any(|it| it.state == JobState::Open);
    Ok(if has_jobs {
        format!("{answer} {}", words!(call.language(), "jobs-go-on", sign = call.sign()))
    } else {
        answer
    })
}

/// As Markdown.
pub(super) fn model_of(host: &Host, tx: &Tx, group: &GroupId) -> Result<String> {
    let (provider, models) = (host.provider_of(tx, group)?, host.proxy.models());
    let chosen = models.iter().find(|(name, _)| Some(name) == provider.as_ref());
    Ok(literal(chosen.or(models.first()).map_or("", |(_, model)| model.as_str())))
}

/// `name` is in lower case.
fn switch_model(call: &Invocation, group: &GroupId, name: &str) -> Result<String> {
    let (Invocation { host, tx, .. }, language, models) = (*call, call.language(), call.host.proxy.models());
    let by_provider = models.iter().find(|(provider, _)| provider.to_lowercase() == name);
    match by_provider.or_else(|| models.iter().find(|(_, model)| model.to_lowercase() == name)) {
        Some((provider, _)) => tx.choose_provider(group, Some(provider))?,
        None if name == "default" => tx.choose_provider(group, None)?,
        None => return Ok(choices(call, &words!(language, "model-unknown", name = literal(name)))),
    }
    // What the last model's fault had parked is tried again now.
    host.rescan();
    let switched = words!(language, "model-switched", model = model_of(host, tx, group)?);
    Ok(format!("{switched} {}", traits(call, group)?))
}

/// The effort that the group's model is really sent, and whether its price is a guess.
fn traits(call: &Invocation, group: &GroupId) -> Result<String> {
    let (Invocation { host, tx, .. }, language) = (*call, call.language());
    let provider = host.proxy.provider(host.provider_of(tx, group)?.as_deref())?;
    let model = provider.model();
    let effort = match model.effort(host.settings().group(group).and_then(|it| it.reasoning_effort)) {
        Some(effort) => words!(language, "model-effort", effort = effort.as_str()),
        None if model.efforts.is_empty() => words!(language, "model-effort-fixed"),
        None => words!(language, "model-effort-default"),
    };
    Ok(match model.price.and_then(Price::guess) {
        Some(_) => format!("{effort} {}", words!(language, "model-price-guessed")),
        None => effort,
    })
}

fn choices(call: &Invocation, intro: &str) -> String {
    let models = call.host.proxy.models();
    let lines = models.iter().map(|(provider, model)| format!("{}: {}", literal(provider), literal(model)));
    report::list(&format!("{intro} {}", words!(call.language(), "model-choices", sign = call.sign())), lines)
}
