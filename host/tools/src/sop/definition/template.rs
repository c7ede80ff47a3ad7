//! `{{$.temp}}` in a call's arguments, and in other text. What is filled in is never read as a template again.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use super::StepCall;
use super::expression::{Expression, Names, Reader, is_null};
use crate::payload::as_text;
use crate::sop::world::Scope;

pub(in crate::sop) const MAX_DEPTH: usize = 16;
const MAX_FILLED_BYTES: usize = 1024 * 1024;
/// A template that is a whole string keeps its value's type, except under these arguments, which take text.
const TEXT: [&str; 11] =
    ["text", "content", "caption", "prompt", "query", "key", "name", "path", "url", "topic", "env"];
const UNKNOWN: &str = "unknown";
/// All but the characters that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A host may come with its port.
const ESCAPED_IN_HOST: &AsciiSet = &ESCAPED.remove(b':');

enum Piece<'a> {
    Text(&'a str),
    /// With what stood between the braces.
    Value(&'a str, Box<Expression>),
}

/// Fills in strings that share one limit.
struct Filler<'a> {
    reader: Reader<'a>,
    room: usize,
}

impl StepCall {
    /// The tool's input. A missing value is an error.
    pub fn input(&self, scope: Scope) -> Result<Value> {
        Filler::new(scope).fields(&self.args, |key| key).map(Value::Object)
    }

    /// Checks the templates, and returns what they read.
    pub fn names(&self) -> Result<Names> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        ensure!(
            !self.tool.is_empty() && self.tool.chars().all(plain),
            r#"write a tool's name and its arguments, as in: call: send_message {{"text": "Hello"}}"#
        );
        let mut names = Names::default();
        for (key, value) in &self.args {
            each_template(value, |text, expression| {
                match (self.tool.as_str(), key.as_str()) {
                    ("shell", "command") => bail!(
                        r#"a value can't be part of a command; add "env": {{"X": "{{{{{text}}}}}"}} and write "$X" in the command"#
                    ),
                    ("shell", "env") => ensure!(value.is_object(), "name each variable in `env`"),
                    (tool, "check") if tool.contains("task") => {
                        bail!("a value can't be part of a task's check, which is a command")
                    }
                    // Nothing would tell the owner's part of the result from a sender's.
                    (_, "url" | "path" | "topic") if expression.joins && is_first(text, value) => {
                        bail!(
                            "write the fixed parts of `{key}` outside the braces, so that each value stays in its place"
                        )
                    }
                    _ => {}
                }
                names.add(&expression.names);
                Ok(())
            })?;
        }
        Ok(names)
    }
}

/// Whether the argument starts with the template that holds this text.
fn is_first(text: &str, argument: &Value) -> bool {
    let start = argument.as_str().and_then(|it| it.strip_prefix("{{"));
    start.is_some_and(|it| it.trim_start().starts_with(text))
}

/// Checks the templates in its strings, and returns what they read.
pub fn names_in(value: &Value) -> Result<Names> {
    let mut names = Names::default();
    each_template(value, |_, expression| {
        names.add(&expression.names);
        Ok(())
    })?;
    Ok(names)
}

/// What its templates compare by `<` or `>`.
pub fn ranked_in(value: &Value) -> Result<Names> {
    let mut names = Names::default();
    each_template(value, |_, expression| {
        names.add(&expression.ranked);
        Ok(())
    })?;
    Ok(names)
}

pub fn names_in_text(text: &str) -> Result<Names> {
    names_in(&text.into())
}

/// What those of its templates come to that work out a device's name, as `devices[$.room].text` does.
pub(in crate::sop) fn of_unnamed_devices(value: &Value, scope: Scope) -> Vec<Value> {
    let mut values = Vec::new();
    let visit = |_: &str, expression: &Expression| {
        if expression.names.any_device {
            values.extend(expression.value(&mut Reader::new(scope)).ok());
        }
        Ok(())
    };
    // The templates were checked as they were read.
    visit_templates(value, visit).ok();
    values
}

/// For an alarm, which is better sent with a gap in it than not at all.
pub fn fill_text(template: &str, scope: Scope) -> String {
    let Ok(pieces) = pieces(template) else { return template.into() };
    let mut filler = Filler::new(scope);
    let filled = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => Cow::from(*text),
        Piece::Value(_, expression) => {
            let text = filler.text(expression, "text").and_then(|it| filler.spend(&it).map(|()| it));
            text.map_or(UNKNOWN.into(), Cow::from)
        }
    });
    filled.collect()
}

/// Unlike a tool's arguments, these keys mean nothing.
pub(in crate::sop) fn fill_values(values: &Map<String, Value>, scope: Scope) -> Result<Map<String, Value>> {
    Filler::new(scope).fields(values, |_| "")
}

/// The template that gives exactly this value.
pub fn literal(value: &Value) -> Result<Value> {
    map_strings(value, &mut |text| Ok(text.replace("{{", "{{{{").into()))
}

pub(in crate::sop) fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn each_template(value: &Value, visit: impl FnMut(&str, &Expression) -> Result<()>) -> Result<()> {
    ensure!(depth(value) < MAX_DEPTH, "arguments may nest {MAX_DEPTH} deep");
    visit_templates(value, visit)
}

fn visit_templates(value: &Value, mut visit: impl FnMut(&str, &Expression) -> Result<()>) -> Result<()> {
    let checked = map_strings(value, &mut |text| {
        for piece in pieces(text)? {
            if let Piece::Value(text, expression) = piece {
                visit(text, &expression)?;
            }
        }
        Ok(Value::Null)
    });
    checked.map(drop)
}

fn map_strings(value: &Value, change: &mut dyn FnMut(&str) -> Result<Value>) -> Result<Value> {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter().map(|it| map_strings(it, change)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| Ok((key.clone(), map_strings(it, change)?))).collect()
        }
        _ => Ok(value.clone()),
    }
}

impl<'a> Filler<'a> {
    fn new(scope: Scope<'a>) -> Self {
        Self { reader: Reader::new(scope), room: MAX_FILLED_BYTES }
    }

    fn fields(
        &mut self,
        fields: &Map<String, Value>,
        argument: fn(&str) -> &str,
    ) -> Result<Map<String, Value>> {
        let filled = fields.iter().map(|(key, value)| {
            let value = map_strings(value, &mut |text| self.fill(text, argument(key)));
            Ok((key.clone(), value.with_context(|| format!("cannot fill in `{key}`"))?))
        });
        filled.collect()
    }

    /// `key` is the argument that the template is in.
    fn fill(&mut self, template: &str, key: &str) -> Result<Value> {
        let (pieces, mut filled) = (pieces(template)?, String::new());
        if let [Piece::Text(""), Piece::Value(_, alone), Piece::Text("")] = pieces.as_slice() {
            let value = match TEXT.contains(&key) {
                true => self.text(alone, key)?.into(),
                false => alone.value(&mut self.reader)?,
            };
            return self.spend(&as_text(&value)).map(|()| value);
        }
        for piece in &pieces {
            let text: Cow<str> = match piece {
                Piece::Text(text) => (*text).into(),
                Piece::Value(text, expression) => {
                    let value = self.text(expression, key)?;
                    as_part(key, &filled, value, &expression.names).with_context(|| text.to_string())?.into()
                }
            };
            self.spend(&text)?;
            filled.push_str(&text);
        }
        Ok(filled.into())
    }

    /// Devices report null for what they don't know yet, and that must not hold back a message to people.
    fn text(&mut self, expression: &Expression, key: &str) -> Result<String> {
        match expression.text(&mut self.reader) {
            Err(error) if is_null(&error) && ["text", "caption"].contains(&key) => Ok(UNKNOWN.into()),
            text => text,
        }
    }

    fn spend(&mut self, text: &str) -> Result<()> {
        self.room = self.room.checked_sub(text.len()).context("the arguments come to over 1 MiB")?;
        Ok(())
    }
}

/// Keeps a value within the part of an address, a path or a topic where it is written, after the text `before`.
fn as_part(key: &str, before: &str, value: String, from: &Names) -> Result<String> {
    let is_name = !matches!(value.as_str(), "" | "." | "..");
    match key {
        "path" => {
            ensure!(
                is_name && !value.contains('/'),
                "within a path it must be one name: no /, and not empty, . or .."
            );
            Ok(value)
        }
        // A value that starts the address is the address.
        "url" if !before.is_empty() => {
            let is_in_query = before.contains(['?', '#']);
            ensure!(is_name || is_in_query, "within an address's path it can't be empty, . or ..");
            let set = if before.ends_with("://") && !is_in_query { ESCAPED_IN_HOST } else { ESCAPED };
            Ok(utf8_percent_encode(&value, set).to_string())
        }
        // The trigger's own topic, or a device's name, may have several levels.
        "topic" if !before.is_empty() && *from != (Names { trigger: true, ..Names::default() }) => {
            ensure!(!value.contains(['/', '+', '#']), "within a topic it must be one level: no /, + or #");
            Ok(value)
        }
        _ => Ok(value),
    }
}

fn pieces(mut rest: &str) -> Result<Vec<Piece<'_>>> {
    const ESCAPE: &str = "for a plain {{, write {{{{";
    let mut pieces = Vec::new();
    while let Some((before, after)) = rest.split_once("{{") {
        pieces.push(Piece::Text(before));
        if let Some(after) = after.strip_prefix("{{") {
            pieces.push(Piece::Text("{{"));
            rest = after;
            continue;
        }
        let (text, after) =
            after.split_once("}}").with_context(|| format!("{{{{ is not closed; {ESCAPE}"))?;
        match Expression::template(text.trim()) {
            Ok(expression) => pieces.push(Piece::Value(text.trim(), Box::new(expression))),
            Err(error) => bail!("{error:#}; {ESCAPE}"),
        }
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}
