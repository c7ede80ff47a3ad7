//! The simplest conditions, taken apart so that they can be put in words and held against real payloads.

use serde_json::Value;

/// Longest first.
const OPERATORS: [&str; 6] = ["==", "!=", "<=", ">=", "<", ">"];

/// A value against a constant, such as `devices["Hall"].temperature < 5`.
#[derive(Debug, PartialEq)]
pub(crate) struct Comparison {
    /// `and` or `or`, which joins it to the one before. The first has none.
    pub joint: &'static str,
    /// Such as `devices`, `Hall` and `temperature`.
    pub path: Vec<String>,
    pub operator: &'static str,
    pub constant: Value,
}

/// Nothing, unless such comparisons are all that the condition holds.
pub(crate) fn of(condition: &str) -> Option<Vec<Comparison>> {
    let (mut rest, mut all, mut joint) = (condition.trim(), Vec::new(), "");
    loop {
        let path = path(&mut rest)?;
        let operator = one_of(&mut rest, &OPERATORS)?;
        all.push(Comparison { joint, path, operator, constant: constant(&mut rest)? });
        if rest.is_empty() {
            return Some(all);
        }
        joint = one_of(&mut rest, &["and ", "or "])?.trim_end();
    }
}

fn one_of(rest: &mut &str, choices: &[&'static str]) -> Option<&'static str> {
    let (choice, after) = choices.iter().find_map(|it| Some((*it, rest.trim_start().strip_prefix(it)?)))?;
    *rest = after.trim_start();
    Some(choice)
}

fn word<'a>(rest: &mut &'a str, is_part: impl Fn(char) -> bool) -> Option<&'a str> {
    let (word, after) = rest.split_at(rest.find(|c| !is_part(c)).unwrap_or(rest.len()));
    *rest = after;
    Some(word).filter(|it| !it.is_empty())
}

/// One with an escape is left to the language itself.
fn text(rest: &mut &str) -> Option<String> {
    let quote = rest.chars().next().filter(|c| "\"'".contains(*c))?;
    let (text, after) = rest.strip_prefix(quote)?.split_once(quote).filter(|it| !it.0.contains('\\'))?;
    *rest = after;
    Some(text.into())
}

fn path(rest: &mut &str) -> Option<Vec<String>> {
    let mut path = vec![word(rest, |c| c == '$' || c.is_ascii_lowercase())?.to_owned()];
    loop {
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            path.push(word(rest, |c| c == '_' || c.is_alphanumeric())?.into());
        } else if let Some(after) = rest.strip_prefix('[') {
            *rest = after;
            path.push(text(rest)?);
            *rest = rest.strip_prefix(']')?;
        } else {
            return Some(path);
        }
    }
}

fn constant(rest: &mut &str) -> Option<Value> {
    match text(rest) {
        Some(text) => Some(text.into()),
        None => word(rest, |c| c.is_ascii_alphanumeric() || "-.".contains(c))?.parse().ok(),
    }
}
