//! An expression that is true or false, such as `$.temp < 5 and not sun.up`. It is compiled once.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Error, Result, ensure};
use serde::{Deserialize, Serialize};

use super::expression::{Expression, Names, Reader};
use crate::sop::world::Scope;

const MAX_BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    text: String,
    expression: Arc<Expression>,
}

impl Condition {
    /// A value that is missing, or can't be compared, is an error. A failed sensor's is a `SensorFailed`.
    pub fn holds(&self, scope: Scope) -> Result<bool> {
        let value = self.expression.value(&mut Reader::new(scope));
        value.map(|it| it == true).with_context(|| format!("cannot tell whether {self}"))
    }

    pub fn names(&self) -> &Names {
        &self.expression.names
    }

    /// What it names on a side of `<`, `<=`, `>` or `>=`.
    pub fn ranked(&self) -> &Names {
        &self.expression.ranked
    }

    /// Whether a comparison has no left side, as in `> 0`.
    pub fn is_bare(&self) -> bool {
        self.expression.is_bare
    }

    /// The steps whose outputs it reads.
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.names().steps.iter().copied()
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_BYTES, "a condition may have {MAX_BYTES} bytes");
        let text = text.trim();
        ensure!(!text.contains(['\n', '\r']), "write a condition on one line");
        // Home Assistant's conditions stand in braces.
        let inside = text.strip_prefix("{{").and_then(|it| it.strip_suffix("}}")).unwrap_or(text);
        let expression =
            Expression::condition(inside).with_context(|| format!("in the condition `{text}`"))?;
        Ok(Self { text: text.into(), expression: Arc::new(expression) })
    }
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

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Debug for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.text)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
