//! The values that conditions and templates can name.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use serde_json::Value;

use crate::payload::as_text;

/// What a run knows so far.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub payload: &'a Value,
    /// Each earlier step's output, in order; none for a step that was skipped.
    pub outputs: &'a [Option<String>],
}

/// `$.a.0` in the payload, or `steps.2.a` in a step's output.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Path {
    /// Counted from 1.
    pub step: Option<usize>,
    keys: Vec<String>,
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            format!(
                "`{text}` names no value; write $.key for the payload, or steps.1.key for a step's output"
            )
        };
        let dotted = text.replace('[', ".");
        let mut keys = dotted.split('.').map(|key| key.trim_end_matches(']').trim_matches(['"', '\'']));
        let step = match keys.next() {
            Some("$") => None,
            Some("steps") => {
                Some(keys.next().and_then(|it| it.parse().ok()).filter(|it| *it > 0).with_context(wrong)?)
            }
            _ => return Err(Error::msg(wrong())),
        };
        let keys: Vec<_> = keys.map(String::from).collect();
        let odd = |c: char| c.is_whitespace() || "*?(){}|".contains(c);
        ensure!(keys.iter().all(|key| !key.is_empty() && !key.contains(odd)), wrong());
        Ok(Self { step, keys })
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.step {
            Some(step) => write!(f, "steps.{step}")?,
            None => f.write_str("$")?,
        }
        self.keys.iter().try_for_each(|key| write!(f, ".{key}"))
    }
}

impl Scope<'_> {
    pub(super) fn value(&self, path: &Path) -> Result<Value> {
        let parsed;
        let root = match path.step {
            None => self.payload,
            Some(step) => {
                let output = self.output(step)?;
                parsed = serde_json::from_str(output).unwrap_or_else(|_| Value::from(output));
                &parsed
            }
        };
        let found = path.keys.iter().try_fold(root, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        });
        found.filter(|it| !it.is_null()).cloned().with_context(|| format!("there is no value at {path}"))
    }

    /// A step's whole output stays as the tool wrote it.
    pub(super) fn text(&self, path: &Path) -> Result<String> {
        match path.step {
            Some(step) if path.keys.is_empty() => self.output(step).map(String::from),
            _ => self.value(path).map(|value| as_text(&value)),
        }
    }

    fn output(&self, step: usize) -> Result<&str> {
        let output = self.outputs.get(step - 1).and_then(Option::as_deref);
        Ok(output.with_context(|| format!("step {step} did not run, so it has no output"))?.trim_end())
    }
}
