//! Every procedure in brief, sound or not.

use anyhow::{Context, Result};
use jiff::Timestamp;
use rockpool_ipc::text::{decode, shorten};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{ChatId, GroupId, Home, Settings};
use schemars::JsonSchema;
use serde::Serialize;

use super::definition::{self, Mode};
use super::explain::words::quoted;
use super::explain::{self, Calendar};
use super::runs::{self, State};
use super::{approval, pauses};

/// Of a description or a problem, in a line.
const SHOWN_BYTES: usize = 200;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Procedure")]
pub struct Row {
    pub name: String,
    pub description: String,
    pub group: Option<GroupId>,
    pub mode: Option<Mode>,
    pub triggers: Vec<String>,
    /// The triggers in words, each of which reads on from "It starts".
    pub starts: Vec<String>,
    pub approved: bool,
    pub paused: bool,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub next_run: Option<Timestamp>,
    /// How its last run ended.
    pub last_state: Option<State>,
    pub problem: Option<String>,
    #[serde(skip)]
    chat: Option<ChatId>,
}

impl Row {
    pub fn state(&self) -> &'static str {
        match self {
            Self { paused: true, .. } => "paused",
            Self { problem: Some(_), .. } => "broken",
            Self { approved: true, .. } => "approved",
            _ => "not approved",
        }
    }

    pub(super) fn line(&self, calendar: &Calendar) -> String {
        let description = Some(&self.description).filter(|it| !it.is_empty());
        let parts = [
            description.map(|it| format!("{}.", quoted(shorten(it, SHOWN_BYTES)))),
            self.problem.as_ref().map(|it| format!("{}.", shorten(it, SHOWN_BYTES))),
            (!self.starts.is_empty()).then(|| format!("It starts {}.", self.starts.join("; and "))),
            self.next_run.map(|at| format!("Next run: {}.", calendar.near(at))),
            (self.last_state == Some(State::Failed)).then(|| "Its last run failed.".into()),
        ];
        parts
            .into_iter()
            .flatten()
            .fold(format!("{} ({}):", self.name, self.state()), |all, it| format!("{all} {it}"))
    }
}

pub fn rows(tx: &Tx, home: &Home, calendar: &Calendar) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, loaded) in definition::load_all(home)? {
        let (paused, last_state) =
            (pauses::is_paused(tx, &name)?, runs::last_of(tx, &name)?.map(|it| it.state));
        let row = Row { name, paused, last_state, ..Row::default() };
        rows.push(match loaded {
            Ok(it) => Row {
                approved: approval::is_granted(tx, &it.name, &it.digest())?,
                problem: it.runnable().err().map(|error| format!("{error:#}")),
                triggers: it.triggers.iter().map(ToString::to_string).collect(),
                starts: it.triggers.iter().map(explain::trigger).collect(),
                next_run: calendar.next_run(&it).filter(|_| !paused),
                description: it.description,
                group: Some(it.group),
                chat: it.chat,
                mode: Some(it.mode),
                ..row
            },
            Err(error) => {
                Row { problem: Some(format!("{error:#}")), group: group_of(home, &row.name), ..row }
            }
        });
    }
    Ok(rows)
}

/// Of a procedure that does not load, so that its group learns that it is broken.
fn group_of(home: &Home, name: &str) -> Option<GroupId> {
    let file = definition::folder(home).join(name).join("SOP.toml");
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= 1 << 16)?;
    let manifest: toml::Table = decode(&std::fs::read(file).ok()?, None).ok()?.parse().ok()?;
    manifest.get("sop")?.get("group").map_or(Some(GroupId::main()), |it| it.as_str()?.parse().ok())
}

/// Whether `viewer` may see a procedure of that group and chat. A private chat has those of its shared group, and one
/// that speaks in a private chat is that chat's alone.
pub(super) fn is_for(settings: &Settings, viewer: &GroupId, group: &GroupId, chat: Option<&ChatId>) -> bool {
    let speaks_to = chat.and_then(|it| settings.group_of(it));
    *group == viewer.configured() && speaks_to.is_none_or(|(it, _)| !it.is_private() || it == viewer)
}

pub(super) fn of_group(tx: &Tx, home: &Home, settings: &Settings, group: &GroupId) -> Result<Vec<Row>> {
    let mut rows = rows(tx, home, &Calendar::of(settings))?;
    rows.retain(|it| it.group.as_ref().is_some_and(|own| is_for(settings, group, own, it.chat.as_ref())));
    Ok(rows)
}

/// By its name as someone might say it.
pub(super) fn find<'a>(rows: &'a [Row], name: &str) -> Result<&'a Row> {
    let plain = |name: &str| name.trim().to_lowercase().replace([' ', '_'], "-");
    let found = rows
        .iter()
        .find(|it| it.name == name)
        .or_else(|| rows.iter().find(|it| plain(&it.name) == plain(name)));
    found.with_context(|| {
        let names: Vec<_> = rows.iter().map(|it| it.name.as_str()).collect();
        format!("this group has no procedure {}; it has [{}]", quoted(shorten(name, 80)), names.join(", "))
    })
}

pub(super) fn text(rows: &[Row], calendar: &Calendar) -> String {
    match rows {
        [] => "This group has no procedures. Say what should happen, and when, to have one made.".into(),
        _ => Vec::from_iter(rows.iter().map(|it| it.line(calendar))).join("\n\n"),
    }
}
