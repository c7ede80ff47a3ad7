//! Comparisons such as `$.temp < 5`, joined by `and` and `or`.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::scope::{Path, Scope};
use crate::payload::as_text;

const MAX_BYTES: usize = 1024;
const OPERATORS: [(&str, &[Ordering]); 6] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    text: String,
    /// It holds if all the comparisons of one of these do.
    alternatives: Vec<Vec<Comparison>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Comparison {
    /// With none, as in `> 0`: the payload, or its `value`.
    left: Option<Path>,
    accepts: &'static [Ordering],
    right: Operand,
}

#[derive(Clone, Debug, PartialEq)]
enum Operand {
    Path(Path),
    Number(f64),
    Text(String),
}

impl Condition {
    /// A value that is missing, or can't be compared, is an error.
    pub fn holds(&self, scope: Scope) -> Result<bool> {
        // A payload may hold what only one of the alternatives asks about.
        let mut outcome = Ok(false);
        for all in &self.alternatives {
            match all.iter().map(|it| it.holds(scope)).find(|it| !matches!(it, Ok(true))) {
                None => return Ok(true),
                Some(Err(error)) => outcome = Err(error),
                Some(Ok(_)) => {}
            }
        }
        outcome.with_context(|| format!("cannot tell whether {self}"))
    }

    pub(super) fn is_bare(&self) -> bool {
        self.alternatives.iter().flatten().any(|it| it.left.is_none())
    }

    /// The steps whose outputs it reads.
    pub(super) fn steps(&self) -> impl Iterator<Item = usize> {
        self.alternatives.iter().flatten().flat_map(|it| {
            let right = if let Operand::Path(path) = &it.right { Some(path) } else { None };
            it.left.iter().chain(right).filter_map(|path| path.step)
        })
    }
}

impl Comparison {
    fn holds(&self, scope: Scope) -> Result<bool> {
        let left = match &self.left {
            Some(path) => scope.value(path)?,
            None => scope.value(&Path::default()).map(|it| it.get("value").cloned().unwrap_or(it))?,
        };
        let right = match &self.right {
            Operand::Path(path) => {
                let value = scope.value(path)?;
                &number(&value).map_or_else(|| Operand::Text(as_text(&value)), Operand::Number)
            }
            fixed => fixed,
        };
        let order = match (number(&left), right) {
            (Some(left), Operand::Number(right)) => left.partial_cmp(right),
            (_, Operand::Text(right)) if left.is_string() || !ranks(self.accepts) => {
                Some(as_text(&left).cmp(right))
            }
            _ => None,
        };
        match order {
            Some(order) => Ok(self.accepts.contains(&order)),
            None if ranks(self.accepts) => bail!("{:.60} can't be compared so", left.to_string()),
            None => Ok(!self.accepts.contains(&Equal)),
        }
    }
}

/// Whether the operator asks which is greater.
fn ranks(accepts: &[Ordering]) -> bool {
    accepts.contains(&Less) != accepts.contains(&Greater)
}

fn number(value: &Value) -> Option<f64> {
    match value {
        Value::Bool(on) => Some(f64::from(*on)),
        Value::String(text) => finite(text.trim()),
        _ => value.as_f64(),
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|it: &f64| it.is_finite())
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "a condition may have {MAX_BYTES} bytes");
        let text = text.trim();
        ensure!(!text.contains(['\n', '\r']), "write a condition on one line");
        let (mut alternatives, mut all, mut rest) = (Vec::new(), Vec::new(), text);
        loop {
            let (comparison, after) =
                comparison(rest).with_context(|| format!("in the condition `{text}`"))?;
            all.push(comparison);
            let (joint, next) = joint(after).unwrap_or(("", after));
            if joint != "and" {
                alternatives.push(std::mem::take(&mut all));
            }
            if joint.is_empty() {
                ensure!(
                    next.trim().is_empty(),
                    "in the condition `{text}`: put `and` or `or` before `{next}`"
                );
                return Ok(Self { text: text.into(), alternatives });
            }
            rest = next;
        }
    }
}

/// The `and` or `or` that the text starts with, and what follows it.
fn joint(text: &str) -> Option<(&'static str, &str)> {
    let start = text.trim_start();
    let (word, rest) = start.split_once(char::is_whitespace).unwrap_or((start, ""));
    [("and", "&&"), ("or", "||")].into_iter().find_map(|(name, sign)| {
        let spelled = start.len() < text.len() && word.eq_ignore_ascii_case(name);
        start.strip_prefix(sign).or(spelled.then_some(rest)).map(|rest| (name, rest))
    })
}

fn comparison(text: &str) -> Result<(Comparison, &str)> {
    let (left, rest) = text.split_at(text.find(['<', '>', '=', '!']).unwrap_or(text.len()));
    let (accepts, rest) = OPERATORS
        .iter()
        .find_map(|(sign, accepts)| Some((*accepts, rest.strip_prefix(sign)?.trim_start())))
        .context("compare with ==, !=, <, <=, > or >=, as in $.temp < 5")?;
    let left = Some(left.trim()).filter(|it| !it.is_empty()).map(str::parse).transpose()?;
    let (right, rest) = operand(rest, ranks(accepts))?;
    Ok((Comparison { left, accepts, right }, rest))
}

fn operand(text: &str, ranked: bool) -> Result<(Operand, &str)> {
    for (open, close) in [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')] {
        if let Some(quoted) = text.strip_prefix(open) {
            let (inside, rest) = quoted.split_once(close).context("a quote is not closed")?;
            return Ok((Operand::Text(inside.into()), rest));
        }
    }
    let end = text.char_indices().map(|it| it.0).find(|at| joint(text.split_at(*at).1).is_some());
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let plain = word.starts_with(char::is_alphabetic) && !word.contains(['<', '>', '=', '(', ')', '#', '"']);
    let operand = match finite(word) {
        Some(number) => Operand::Number(number),
        None if word.starts_with('$') || word.starts_with("steps.") => Operand::Path(word.parse()?),
        None if word == "null" => bail!("null counts as no value, and can't be compared"),
        None if plain && !ranked => Operand::Text(word.into()),
        None => bail!("`{word}` is not a number; write one as 5 or -2.5, and put text in quotes"),
    };
    Ok((operand, rest))
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map_err(|error| format!("{error:#}"))
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.text
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
