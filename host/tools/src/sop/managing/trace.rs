//! A run as lines of text: what started it, and each try of each step.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::devices::span;
use crate::sop::runs::{Run, StepRow, StepState};

const INDENT: &str = "       ";

/// Its first line, and what it waits for or why it ended early.
pub fn brief(run: &Run, zone: &TimeZone) -> String {
    let times = if run.times > 1 { format!(", {} times", run.times) } else { String::new() };
    let started = clock(run.started_at, zone, "%Y-%m-%d %H:%M:%S");
    let first =
        format!("{:<6} {started}  {:<9} {} ({}{times})", run.id, run.state, run.procedure, run.trigger);
    below(first, run.detail.clone())
}

pub fn whole(run: &Run, zone: &TimeZone) -> String {
    let payload = run.payload.as_ref().map(|it| format!("payload: {it}")).filter(|it| it != "payload: {}");
    below(brief(run, zone), payload.into_iter().chain(run.steps.iter().map(|it| step(it, zone))))
}

/// For someone who follows a run. Scripts read this.
pub fn outcome(step: &StepRow) -> String {
    let note = step.note.as_ref().filter(|_| !matches!(step.state, StepState::Done | StepState::Skipped));
    lines(step, "", note)
}

fn step(step: &StepRow, zone: &TimeZone) -> String {
    let took = step.ended_at.map(|end| step.started_at.duration_until(end).unsigned_abs());
    let about = [
        Some(clock(step.started_at, zone, "%H:%M:%S")),
        took.map(|it| if it.as_secs() < 2 { format!("{} ms", it.as_millis()) } else { span(it) }),
        (step.tries > 1).then(|| format!("try {}", step.tries)),
        step.for_failure.then(|| "on failure".into()),
    ];
    let about = Vec::from_iter(about.into_iter().flatten()).join(", ");

    lines(step, &format!(" ({about})"), step.note.as_ref())
}

fn lines(step: &StepRow, about: &str, note: Option<&String>) -> String {
    let more = note.into_iter().chain(&step.output).flat_map(|it| it.lines());
    let more: String = more.map(|line| format!("\n   {line}")).collect();
    format!("{}. {}: {}{about}{more}", step.number, step.title, step.state)
}

fn below(first: String, rest: impl IntoIterator<Item = String>) -> String {
    rest.into_iter()
        .fold(first, |above, text| format!("{above}\n{INDENT}{}", text.replace('\n', &format!("\n{INDENT}"))))
}

fn clock(time: Timestamp, zone: &TimeZone, form: &str) -> String {
    time.to_zoned_datetime(zone.clone()).strftime(form).to_string()
}
