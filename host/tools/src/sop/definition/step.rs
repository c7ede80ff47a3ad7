//! One step: what it does, and where the run goes from it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Condition, Names, StepCall, is_default, template};
use crate::schedule::Length;

/// Part of what an approval covers, so every field is left out of the serialized form at its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub body: String,
    /// Suggestions for the model.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub requires_confirmation: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub checkpoint: bool,
    #[serde(rename = "if", alias = "condition", skip_serializing_if = "is_default")]
    pub condition: Option<Condition>,
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<StepCall>,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<Length>,
    #[serde(skip_serializing_if = "is_default")]
    pub wait_for: Option<Condition>,
    /// What people are told until one of them answers. It is a template.
    #[serde(skip_serializing_if = "is_default")]
    pub acknowledge: Option<String>,
    /// Who is told next, one after each `timeout`.
    #[serde(skip_serializing_if = "is_default")]
    pub escalate: Vec<String>,
    /// Variables and their templates. They are set once the rest of the step is done.
    #[serde(skip_serializing_if = "is_default")]
    pub set: Map<String, Value>,
    /// For each try.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Length>,
    /// How many more tries follow one that fails.
    #[serde(skip_serializing_if = "is_default")]
    pub retry: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: Option<Route>,
    /// With none, running out of time is a failure like any other.
    #[serde(skip_serializing_if = "is_default")]
    pub on_timeout: Option<Route>,
    /// Where the run goes once the step is done. A step that is skipped leads to the one below it.
    #[serde(skip_serializing_if = "is_default")]
    pub next: Option<Next>,

    // The rest are ZeroClaw's.
    /// `switch` and `next` count only if this holds once the step is done. With neither, it is as `if`.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<Condition>,
    /// The first that holds leads on. If none does, the run ends.
    #[serde(skip_serializing_if = "is_default")]
    pub switch: Vec<Port>,
    /// The run ends, where it would have gone on to the step below.
    #[serde(skip_serializing_if = "is_default")]
    pub terminal: bool,
    /// The run ends here unless these have been done.
    #[serde(skip_serializing_if = "is_default")]
    pub depends_on: Vec<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_tools: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub deny_tools: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// Settings that can't be obeyed, as they were written. With one, the procedure loads and does not run.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Vec<String>,
}

/// What follows a failure or a timeout.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Route {
    Fail,
    /// This many more tries, and then it fails.
    Retry(u32),
    Goto(u32),
    /// On to the step below, or to its `next`.
    Continue,
    /// The run ends there, and has not failed.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Next {
    Step(u32),
    End,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Port {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub when: Option<Condition>,
    pub goto: u32,
}

impl Step {
    /// Whether only its text says what to do.
    pub fn needs_model(&self) -> bool {
        let only_leads_on = self.body.is_empty()
            && self.next.is_some_and(|next| next == Next::End || self.condition.is_some());
        self.actions().is_empty() && self.set.is_empty() && !self.checkpoint && !only_leads_on
    }

    /// Whether it is there to let time pass.
    pub fn waits(&self) -> bool {
        self.wait.is_some() || self.wait_for.is_some() || self.acknowledge.is_some()
    }

    /// What its conditions and templates read. It fails if one of the templates is faulty.
    pub fn names(&self) -> Result<Names> {
        let mut names = self.call.as_ref().map(StepCall::names).transpose()?.unwrap_or_default();
        self.condition.iter().chain(&self.wait_for).for_each(|it| names.add(it.names()));
        names.add(&template::names_in_text(self.acknowledge.as_deref().unwrap_or_default())?);
        names.add(&template::names_in(&self.set.clone().into())?);
        Ok(names)
    }

    /// The settings that it has, of those of which a step may have one.
    pub(super) fn actions(&self) -> Vec<&'static str> {
        let all = [
            ("call", self.call.is_some()),
            ("wait", self.wait.is_some()),
            ("wait_for", self.wait_for.is_some()),
            ("acknowledge", self.acknowledge.is_some()),
        ];
        all.into_iter().filter_map(|(name, has)| has.then_some(name)).collect()
    }
}

impl FromStr for Route {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase().replace(':', " ");
        Ok(match lower.split_whitespace().collect::<Vec<_>>()[..] {
            ["fail"] => Self::Fail,
            ["continue"] => Self::Continue,
            ["end"] | ["goto", "end"] => Self::End,
            ["retry", count] => Self::Retry(count.parse().context("write how often, as in retry:3")?),
            ["goto", step] => Self::Goto(step.parse().context("write a step's number, as in goto:4")?),
            _ => bail!("\"{text:.40}\" is none of fail, continue, end, retry:N and goto:N"),
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fail => f.write_str("fail"),
            Self::Retry(count) => write!(f, "retry:{count}"),
            Self::Goto(step) => write!(f, "goto:{step}"),
            Self::Continue => f.write_str("continue"),
            Self::End => f.write_str("end"),
        }
    }
}

impl TryFrom<String> for Route {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error| format!("{error:#}"))
    }
}

impl From<Route> for String {
    fn from(route: Route) -> Self {
        route.to_string()
    }
}

impl FromStr for Next {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("end") {
            return Ok(Self::End);
        }
        text.trim().parse().map(Self::Step).ok().context("`next` is a step's number, or end")
    }
}

impl fmt::Display for Next {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => write!(f, "{step}"),
            Self::End => f.write_str("end"),
        }
    }
}

impl TryFrom<Value> for Next {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        crate::payload::as_text(&value).parse()
    }
}

impl From<Next> for Value {
    fn from(next: Next) -> Self {
        match next {
            Next::Step(step) => json!(step),
            Next::End => json!("end"),
        }
    }
}
