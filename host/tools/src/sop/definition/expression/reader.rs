//! Looking a value up, and saying what there is when it is missing.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use anyhow::{Context, Error, Result, bail};
use rockpool_ipc::text::shorten;
use serde_json::{Value, json};

use super::path::Root;
use crate::sop::world::Scope;
use crate::web::page::Answer;

/// Of all the values that one condition or one call reads and works out.
const MAX_HANDLED_BYTES: usize = 8 << 20;
/// Of the keys that an error lists.
const SHOWN_BYTES: usize = 200;

/// The one kind of failure that `default` and `== null` pass over.
#[derive(Debug, thiserror::Error)]
pub(super) enum Missing {
    #[error("{0}")]
    Absent(String),
    #[error("there is no value at {0}: it is null; allow for that with `| default(…)` or `!= null`")]
    Null(String),
}

pub(in crate::sop::definition) fn is_null(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(Missing::Null(_)))
}

/// Serves one condition, or all the templates of one call.
pub(in crate::sop::definition) struct Reader<'a> {
    scope: Scope<'a>,
    parsed: BTreeMap<usize, Parsed>,
    room: usize,
}

/// A step's output.
enum Parsed {
    Plain(Value),
    /// `body` is none if it was cut short.
    Http {
        status: u16,
        body: Option<Value>,
    },
}

impl<'a> Reader<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        Self { scope, parsed: BTreeMap::new(), room: MAX_HANDLED_BYTES }
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room =
            self.room.checked_sub(bytes).context("its values come to over 8 MiB; name smaller parts")?;
        Ok(())
    }

    pub(super) fn output(&self, step: usize) -> Result<&'a str> {
        let output = step.checked_sub(1).and_then(|it| self.scope.outputs.get(it)?.as_deref());
        Ok(output
            .ok_or_else(|| Missing::Absent(format!("step {step} did not run, so it has no output")))?
            .trim_end())
    }

    pub(super) fn read(&mut self, root: Root, keys: &[String]) -> Result<Value> {
        let Scope { payload, world, .. } = self.scope;
        let first = keys.first().map_or("", String::as_str);
        let absent = |why: &str| Missing::Absent(format!("there is no value at {}: {why}", root.show(keys)));
        match root {
            Root::Payload | Root::Part(_) => descend(payload, root, keys, 0),
            Root::Reading => payload.get("value").cloned().map_or_else(|| descend(payload, root, &[], 0), Ok),
            Root::Step(step) => self.step(step, keys),
            Root::Devices => descend(world.device(first)?.fresh(world.now()?.timestamp())?, root, keys, 1),
            Root::Available => Ok(world.device(first)?.fresh(world.now()?.timestamp()).is_ok().into()),
            Root::Age => {
                let age = world.device(first)?.age(world.now()?.timestamp());
                Ok(age
                    .ok_or_else(|| {
                        Missing::Absent(format!("{first} has not reported yet, so it has no age"))
                    })?
                    .as_secs()
                    .into())
            }
            Root::Variables => {
                let unset = || absent("it has not been set yet; give it a first value with `| default(…)`");
                descend(world.variables.get(first).ok_or_else(unset)?, root, keys, 1)
            }
            Root::Trigger if first == "type" => {
                Ok(world.kind.ok_or_else(|| absent("no trigger started this run"))?.into())
            }
            Root::Trigger => {
                let value = if first == "topic" { &world.topic } else { &world.device };
                Ok(value.clone().ok_or_else(|| absent(&format!("no {first} started this run")))?.into())
            }
            Root::Error => Ok(world.error.clone().ok_or_else(|| absent("nothing has failed"))?.into()),
            Root::Sun => world.sun_is_up().map(Value::from),
            Root::Now => {
                let now = world.now()?;
                Ok(match first {
                    "time" => json!(now.strftime("%H:%M").to_string()),
                    "date" => json!(now.date().to_string()),
                    "weekday" => json!(now.strftime("%A").to_string()),
                    "hour" => json!(now.hour()),
                    "minute" => json!(now.minute()),
                    "day" => json!(now.day()),
                    "month" => json!(now.month()),
                    _ => json!(now.timestamp().as_second()),
                })
            }
        }
    }

    fn step(&mut self, step: usize, keys: &[String]) -> Result<Value> {
        let (root, output) = (Root::Step(step), self.output(step)?);
        let json_or_text = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let parsed = match self.parsed.entry(step) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(match Answer::read(output) {
                Some(Answer { status, body }) => {
                    Parsed::Http { status, body: body.map(str::trim).map(json_or_text) }
                }
                None => Parsed::Plain(json_or_text(output)),
            }),
        };
        match (&*parsed, keys.first().map(String::as_str)) {
            (Parsed::Plain(value), _) => descend(value, root, keys, 0),
            (Parsed::Http { .. }, None) => Ok(output.into()),
            (Parsed::Http { status, .. }, Some("status")) => descend(&json!(status), root, keys, 1),
            (Parsed::Http { body: None, .. }, _) => {
                bail!("the answer to step {step} was too long to keep whole; ask for less")
            }
            (Parsed::Http { status, body: Some(body) }, Some(first)) => {
                let found = descend(body, root, keys, usize::from(first == "body"));
                if *status < 300 {
                    found
                } else {
                    found.with_context(|| format!("the answer was HTTP {status}"))
                }
            }
        }
    }
}

/// `value` is what the first `taken` keys lead to. Null counts as missing.
pub(super) fn descend(mut value: &Value, root: Root, keys: &[String], taken: usize) -> Result<Value> {
    let missing = |why: String| Missing::Absent(format!("there is no value at {}: {why}", root.show(keys)));
    for (index, key) in keys.iter().enumerate().skip(taken) {
        let below = match value {
            Value::Array(items) => position(key, items.len()).and_then(|it| items.get(it)),
            _ => value.get(key),
        };
        value = below.ok_or_else(|| {
            let above = match keys.split_at(index).0 {
                [] if root == Root::Payload => "the payload".into(),
                above => root.show(above),
            };
            let subtracts = key.split_once('-').is_some_and(|it| value.get(it.0).is_some());
            let fix = if subtracts { "; to subtract, put spaces around the -" } else { "" };
            missing(format!("{above} {}{fix}", contents(value)))
        })?;
    }
    match value {
        Value::Null => Err(Missing::Null(root.show(keys)).into()),
        _ => Ok(value.clone()),
    }
}

/// -1 is the last.
fn position(key: &str, count: usize) -> Option<usize> {
    match key.strip_prefix('-') {
        Some(back) => count.checked_sub(back.parse().ok()?),
        None => key.parse().ok(),
    }
}

fn contents(value: &Value) -> String {
    match value {
        Value::Object(fields) if fields.is_empty() => "is empty".into(),
        Value::Object(fields) => {
            let keys: Vec<_> = fields.keys().take(SHOWN_BYTES).map(String::as_str).collect();
            format!("has {}", shorten(&keys.join(", ").replace(char::is_control, " "), SHOWN_BYTES))
        }
        Value::Array(items) => format!("is a list of {}, counted from 0", items.len()),
        _ => format!("is {:.60}", value.to_string()),
    }
}
