//! A procedure in plain sentences, made with no model. They cover all that an approval covers.

mod steps;
pub(super) mod words;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{Location, Settings};

use self::words::{condition, length, listed, quoted};
use super::definition::{Admission, Definition, Mode, Priority, Source, Trigger, word};
use crate::schedule::Length;
use crate::schedule::sun::Crossing;

/// What the times of triggers depend on.
#[derive(Clone)]
pub struct Calendar {
    pub zone: TimeZone,
    pub location: Option<Location>,
}

impl Calendar {
    pub fn of(settings: &Settings) -> Self {
        Self { zone: settings.timezone.clone(), location: settings.location }
    }

    /// Nothing, if no trigger of it goes by the clock or the sun.
    pub fn next_run(&self, it: &Definition) -> Option<Timestamp> {
        let next =
            |trigger: &Trigger| trigger.schedule(self.location)?.next_after(Timestamp::now(), &self.zone);
        it.triggers.iter().filter_map(next).min()
    }

    /// Within a week or so of the present.
    pub(super) fn near(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.zone.clone()).strftime("%a %-d %b %H:%M").to_string()
    }

    pub(super) fn exact(&self, time: Timestamp) -> String {
        time.to_zoned_datetime(self.zone.clone()).strftime("%a %Y-%m-%d %H:%M %:Q").to_string()
    }
}

/// A line for each trigger and each step, and some around them.
pub fn sentences(tx: &Tx, it: &Definition) -> Result<Vec<String>> {
    // Every field is named, so that none can be approved unseen.
    let Definition {
        name,
        description,
        group,
        chat,
        mode,
        priority,
        cooldown_secs,
        max_concurrent,
        admission_policy,
        triggers,
        steps: _,
        on_failure: _,
        max_pending_approvals,
        agent,
        has_decision,
        is_disabled,
    } = it;
    let speaks = match chat {
        Some(chat) => {
            let title = tx
                .chats()?
                .into_iter()
                .find(|it| it.chat == *chat)
                .map(|it| it.title)
                .filter(|it| !it.trim().is_empty());
            format!(", and speaks in the chat {}", quoted(title.unwrap_or_else(|| chat.to_string())))
        }
        None => String::new(),
    };
    let mut lines = vec![format!("{} is a procedure of the group {group}{speaks}.", quoted(name.as_str()))];
    lines.extend(
        (!description.is_empty()).then(|| format!("Its author says {}.", quoted(description.as_str()))),
    );
    lines.extend(triggers.iter().map(|it| format!("It starts {}.", trigger(it))));
    lines.extend(triggers.is_empty().then(|| "Only an owner starts it, by hand.".into()));
    for (number, step) in it.all_steps() {
        let is_first_for_failure = it.is_for_failure(number) && !it.is_for_failure(number - 1);
        lines.extend(is_first_for_failure.then(|| "If a run or one of its sensors fails:".into()));
        lines.push(steps::step(number, step, *mode));
    }
    let cooldown = length(Length(jiff::SignedDuration::from_secs((*cooldown_secs).into())));
    let terms = [
        Some(asking(*mode, *priority).into()),
        (*priority != Priority::Normal).then(|| format!("Its priority is {}.", word(priority))),
        (*cooldown_secs > 0).then(|| format!("After a run it passes over the same source for {cooldown}.")),
        (*cooldown_secs > 0 && triggers.iter().any(Trigger::latches))
            .then(|| "What has become true meanwhile, and still is, starts it then.".into()),
        (*max_concurrent > 1).then(|| format!("Up to {max_concurrent} runs go on at once.")),
        when_busy(*admission_policy).map(|it| format!("An event that finds it busy {it}.")),
        (*max_pending_approvals > 0)
            .then(|| format!("Events queue while {max_pending_approvals} of its runs wait for an owner.")),
        agent.as_deref().map(|it| format!("It was written for the agent {}.", quoted(it))),
        is_disabled.then(|| "It has `enabled = false`, so nothing starts it.".into()),
        has_decision.then(|| "It has a [decision], which Rockpool can't obey.".into()),
    ];
    lines.push(Vec::from_iter(terms.into_iter().flatten()).join(" "));
    Ok(lines)
}

fn asking(mode: Mode, priority: Priority) -> &'static str {
    match mode {
        Mode::Deterministic => "Once approved, it runs unasked and with no model.",
        Mode::Auto => "It starts unasked.",
        Mode::PriorityBased if priority >= Priority::High => "At this priority it starts unasked.",
        Mode::PriorityBased => "At this priority an owner is asked before each run.",
        Mode::Supervised => "An owner is asked before each run.",
        Mode::StepByStep => "An owner is asked before each step.",
    }
}

fn when_busy(policy: Admission) -> Option<&'static str> {
    match policy {
        Admission::Parallel => None,
        Admission::Hold => Some("waits until no run is under way"),
        Admission::Coalesce => Some("replaces those that wait from its source"),
        Admission::Drop => Some("is skipped, even if it comes from another source"),
        Admission::Restart => Some("ends its source's run, and starts anew"),
    }
}

/// It reads on from "It starts".
pub(super) fn trigger(trigger: &Trigger) -> String {
    let Trigger { source, condition: only_if, hold, edge, after, max_age } = trigger;
    let mut said = match source {
        Source::Manual => "when someone asks for it".into(),
        Source::Cron { expression } => {
            let described = trigger.cron().map(|it| it.describe()).unwrap_or_default();
            let described =
                described.trim_end_matches('.').replacen("At ", "at ", 1).replacen("Every ", "every ", 1);
            format!("{described} (cron {})", quoted(expression.as_str()))
        }
        Source::Sun { event, offset } => {
            let event = if *event == Crossing::Sunrise { "sunrise" } else { "sunset" };
            match offset.0.signum() {
                0 => format!("at {event}"),
                1 => format!("{} after {event}", length(*offset)),
                _ => format!("{} before {event}", length(*offset)),
            }
        }
        Source::Device { name } => {
            let one = |it: &String| {
                format!("{}{}", if it.contains('*') { "any device named " } else { "" }, quoted(it.as_str()))
            };
            format!("on a report from {}", listed(name.all().iter().map(one), "or"))
        }
        Source::Webhook { path } => format!("on a call to the webhook {}", quoted(path.as_str())),
        Source::Mqtt { topic } => format!("on a message to the MQTT topic {}", quoted(topic.as_str())),
        Source::Peripheral { board, signal } => {
            format!("on a change of the input {} of {}", quoted(signal.as_str()), quoted(board.as_str()))
        }
        Source::Filesystem | Source::Calendar | Source::Channel | Source::Amqp => {
            format!("on {source} events, which Rockpool does not have")
        }
    };
    let is_once = *edge || hold.is_some() || after.is_some();
    said.extend(only_if.iter().map(|it| format!(", if {}", condition(it))));
    said.extend(hold.iter().map(|it| format!(" for {} on end", length(*it))));
    said.extend(after.iter().map(|it| format!(", after a time when {}", condition(it))));
    said.extend(is_once.then_some(", and not again until that has ceased"));
    said.extend(max_age.iter().map(|it| format!(". A sensor that is silent for {} has failed", length(*it))));
    said
}
