//! Telling readings from free text. A temperature or a mode can't instruct a model, whereas a song's title or a
//! caller's name is a stranger's words. This goes by length alone, so it bounds what a stranger can say unmarked.

use std::collections::BTreeSet;

use rockpool_ipc::text::is_unspaced;
use serde_json::Value;

use super::{Described, Origin};

const MAX_VALUE_WORDS: usize = 3;
const MAX_NAME_WORDS: usize = 8;
const MAX_CLAUSE_WORDS: usize = 14;
/// Different ones, in all of a state's values.
const MAX_STATE_WORDS: usize = 40;
/// A longer run of letters counts as several words.
const WORD_LETTERS: usize = 16;
const WITHHELD: &str = "(free text, which sensor_read shows)";

/// Single letters, as in `25°C` or a time, are none.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphabetic()).filter(|it| it.len() > 1)
}

fn is_short(text: &str, max_words: usize) -> bool {
    let weight = |word: &str| {
        let letters = if word.contains(is_unspaced) { 2 } else { WORD_LETTERS };
        word.chars().count().div_ceil(letters)
    };
    text.len() <= 20 * max_words
        && !text.contains("://")
        && words(text).map(weight).sum::<usize>() <= max_words
}

pub(super) fn is_plain_name(name: &str) -> bool {
    is_short(name, MAX_NAME_WORDS)
}

fn is_plain_text(text: &str) -> bool {
    let mut around_dots = text.split('.').zip(text.split('.').skip(1));
    let has_host =
        around_dots.any(|(a, b)| a.ends_with(char::is_alphanumeric) && b.starts_with(char::is_alphabetic));
    is_short(text, MAX_VALUE_WORDS) && !has_host
}

/// A pin's or a file's state holds only a number, and a unit from config.toml.
pub(super) fn has_free_text(device: &Described, state: &Value) -> bool {
    without_free_text(device, state) != *state
}

pub(super) fn without_free_text(device: &Described, state: &Value) -> Value {
    if device.origin == Origin::Hardware {
        return state.clone();
    }
    let mut said = BTreeSet::new();
    let kept = withhold(state, &mut said);
    if said.len() > MAX_STATE_WORDS { WITHHELD.into() } else { kept }
}

fn withhold<'a>(value: &'a Value, said: &mut BTreeSet<&'a str>) -> Value {
    match value {
        Value::String(text) if is_plain_text(text) => {
            said.extend(words(text));
            value.clone()
        }
        Value::Object(members) if members.keys().all(|it| is_plain_name(it)) => {
            Value::Object(members.iter().map(|(key, it)| (key.clone(), withhold(it, said))).collect())
        }
        Value::Array(items) => items.iter().map(|it| withhold(it, said)).collect(),
        Value::String(_) | Value::Object(_) => WITHHELD.into(),
        _ => value.clone(),
    }
}

/// Of what discovery said of a device.
pub(super) fn is_plainly_described(it: &Described) -> bool {
    let names = [&it.name].into_iter().chain(&it.label).chain(it.units.keys()).chain(it.units.values());
    !it.discovered
        || (names.into_iter().all(|it| is_plain_name(it))
            && it.topic.as_ref().is_none_or(|it| is_short(it, MAX_CLAUSE_WORDS))
            && !it.about.contains("://")
            && it.about.split([';', ',', ':', '.', '|']).all(|it| is_short(it, MAX_CLAUSE_WORDS)))
}
