//! Where a value is: a root such as `$` or `devices`, and keys below it.

use std::fmt::Write;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Path {
    pub root: Root,
    pub keys: Vec<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Root {
    Payload,
    /// What a bare `> 0` tests: the payload, or its `value`.
    Reading,
    /// Counted from 1.
    Step(usize),
    Devices,
    /// Its one key is a device's name.
    Age,
    /// Its one key is a device's name.
    Available,
    Variables,
    Trigger,
    Now,
    Sun,
    Error,
    /// What an earlier part of the expression came to.
    Part(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Key {
    Fixed(String),
    /// By this part of the expression.
    Computed(usize),
}

/// The roots that have a name. `steps` takes its number from its first key.
pub(super) const ROOTS: [(&str, Root); 7] = [
    ("steps", Root::Step(0)),
    ("devices", Root::Devices),
    ("vars", Root::Variables),
    ("trigger", Root::Trigger),
    ("now", Root::Now),
    ("sun", Root::Sun),
    ("error", Root::Error),
];

impl Root {
    pub fn named(name: &str) -> Option<Self> {
        ROOTS.iter().find(|it| it.0 == name).map(|it| it.1)
    }

    /// All the keys that it has, if they are known beforehand.
    pub fn fields(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Trigger => Some(&["topic", "device", "type"]),
            Self::Now => Some(&["time", "hour", "minute", "weekday", "date", "day", "month", "timestamp"]),
            Self::Sun => Some(&["up"]),
            _ => None,
        }
    }

    /// As one would write it.
    pub fn show(self, keys: &[String]) -> String {
        let mut shown = match self {
            Self::Payload | Self::Reading => "$".into(),
            Self::Step(step) => format!("steps.{step}"),
            root => ROOTS.iter().find(|it| it.1 == root).map_or("(…)", |it| it.0).into(),
        };
        for key in keys {
            let is_plain = key.chars().all(|c| is_in_word(c) || c == '-');
            let _ = if is_plain { write!(shown, ".{key:.60}") } else { write!(shown, "[\"{key:.60}\"]") };
        }
        shown
    }
}

pub(super) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The one of `known` that `word` is a slip for, with at most that many letters wrong.
pub(super) fn meant<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
    slips: usize,
) -> Option<&'a str> {
    let distances = known.into_iter().map(|it| (strsim::damerau_levenshtein(&word.to_lowercase(), it), it));
    distances.filter(|it| it.0 <= slips).min().map(|it| it.1)
}
