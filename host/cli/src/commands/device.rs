//! `rockpool device`

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_daemon::config;
use rockpool_daemon::control::Control;
use rockpool_daemon::install::Install;
use rockpool_ipc::text::shorten;
use rockpool_tools::devices::{Asked, Field, Listed, Moment, Summary, span};
use serde::Serialize;

use crate::output::Format;

const NONE: &str =
    "There are no devices. Add some under [hardware], [mqtt] or [homeassistant] in config.toml.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each device's last state and its age
    List(Format),
    /// Show one device, and its history
    Show {
        /// As `list` shows it
        name: String,
        /// Only this field, in more detail
        #[arg(long)]
        field: Option<String>,
        /// How far back, such as 7d, or a date
        #[arg(long, default_value = "24h")]
        since: String,
        #[command(flatten)]
        format: Format,
    },
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    device: Listed,
    history: Summary,
}

pub async fn run(install: &Install, command: Command) -> Result<()> {
    let (devices, now) = (Control::new(install).current_devices().await?, Timestamp::now());
    match command {
        Command::List(format) => {
            let all: Vec<_> = devices.all().into_iter().map(|it| it.listed(now)).collect();
            let width = all.iter().map(|it| it.name.chars().count()).max().unwrap_or(0).min(40);
            format.list(&all, NONE, |it| {
                let problem = it.problem.as_ref().map(|it| format!("\n  It {it}.")).unwrap_or_default();
                format!("{:<width$}  {:>11}  {}{problem}", it.name, age(it), shorten(&state(it), 100))
            })
        }
        Command::Show { name, field, since, format } => {
            let device = devices.find(&name).ok_or_else(|| devices.unknown(None, &name))?;
            let local = now.to_zoned_datetime(config::timezone(&install.home)?);
            let asked = Asked { field, since: Some(since), until: None };
            let history = devices.summary(&install.store()?, &device, &asked, &local)?;
            format.print(&Shown { device: device.listed(now), history }, describe)
        }
    }
}

fn age(device: &Listed) -> String {
    match (device.age_seconds, &device.state) {
        (Some(seconds), _) => format!("{} ago", span(Duration::from_secs(seconds))),
        (None, Some(_)) => "age unknown".into(),
        (None, None) => "never".into(),
    }
}

fn state(device: &Listed) -> String {
    device.state.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn describe(Shown { device, history }: &Shown) -> Vec<String> {
    let groups = if device.groups.is_empty() { "no group".into() } else { device.groups.join(", ") };
    let facts = [
        ("Name", device.name.clone()),
        ("Called", device.label.clone().unwrap_or_default()),
        ("From", format!("{} {}", device.origin, device.topic.as_deref().unwrap_or_default())),
        ("About", device.about.clone()),
        ("Read by", groups),
        ("Set by", device.switch.join(", ")),
        ("State", state(device)),
        ("Reported", age(device)),
        ("Problem", device.problem.as_ref().map(|it| format!("It {it}.")).unwrap_or_default()),
    ];
    let facts = facts.iter().filter(|it| !it.1.is_empty());
    let mut lines: Vec<_> = facts.map(|(name, text)| format!("{name:<9} {}", text.trim_end())).collect();
    if !history.fields.is_empty() {
        lines.push(format!("\nSince {}:", history.recorded_from.as_ref().unwrap_or(&history.since)));
    }
    for (name, Field { unit, first, last, low, high, changes, course, .. }) in &history.fields {
        let unit = unit.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        let changes = changes.map(|it| format!("; changes: {it}")).unwrap_or_default();
        lines.push(format!("{name}: from {first} to {last}{unit}{changes}"));
        let peaks = [(low, "  lowest"), (high, "  highest")].map(|(it, word)| Some((it.as_ref()?, word)));
        let moments = course.iter().map(|it| (it, "")).chain(peaks.into_iter().flatten());
        lines.extend(moments.map(|(Moment { at, value }, word)| format!("  {at}  {value}{word}")));
    }
    lines.extend(history.unavailable_at.iter().map(|at| format!("It became unavailable at {at}.")));
    lines
}
