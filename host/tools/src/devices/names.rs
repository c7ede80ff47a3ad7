//! Devices' names as people type them.

use unicode_normalization::UnicodeNormalization;

use super::Described;

pub(super) const MAX_NAME_BYTES: usize = 200;
const MAX_NEAR: usize = 5;

/// Two names are the same if this is.
pub fn fold(name: &str) -> String {
    name.trim().to_lowercase().nfc().collect()
}

/// Whether `name` is `pattern`, in which `*` stands for any text. Blind to letter case.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (fold(pattern), fold(name));
    let mut parts = pattern.split('*');
    let Some(rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|it| it.1));
    rest.is_some_and(|it| it.ends_with(last))
}

pub(super) fn is_usable(name: &str) -> bool {
    !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control)
}

pub(super) fn words(text: &str) -> Vec<String> {
    let text = fold(text);
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(Into::into).collect()
}

/// The names that `wanted` may have been meant for, the likeliest first. Among a few, that is all of them.
pub(super) fn near<'a>(wanted: &str, devices: &[(&'a str, &Described)]) -> Vec<&'a str> {
    let wanted = words(rockpool_ipc::text::prefix(wanted, MAX_NAME_BYTES));
    let likeness = |name: &str| {
        let known = words(name);
        let is_in = |word: &&String| known.iter().any(|it| strsim::jaro_winkler(word, it) > 0.88);
        let shared = wanted.iter().filter(is_in).count() as f64 / wanted.len().max(1) as f64;
        shared + strsim::normalized_damerau_levenshtein(&wanted.concat(), &known.concat())
    };
    let score = |(name, it): &(&'a str, &Described)| {
        (likeness(name).max(it.label.as_deref().map_or(0.0, likeness)), *name)
    };
    let mut scored: Vec<_> =
        devices.iter().map(score).filter(|it| it.0 > 0.6 || devices.len() <= MAX_NEAR).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MAX_NEAR).map(|it| it.1).collect()
}
