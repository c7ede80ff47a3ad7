//! Values and conditions within our own sentences. Whatever a procedure's author wrote stands in quotes, on one line.

use serde_json::Value;

use crate::schedule::Length;
use crate::sop::definition::Condition;
use crate::sop::definition::comparisons::{self, Comparison};

/// A reader might take one for the end of a quotation.
const LIKE_A_QUOTE: [char; 12] = ['“', '”', '„', '‟', '″', '‶', '＂', '〃', '〝', '〞', 'ʺ', 'ˮ'];

/// As JSON, which has no line break in it and shows where it ends.
pub(in crate::sop) fn quoted(value: impl Into<Value>) -> String {
    let mut shown = String::new();
    for c in value.into().to_string().chars() {
        shown.extend(LIKE_A_QUOTE.contains(&c).then_some('\\'));
        shown.push(c);
    }
    shown
}

/// "A", "B" and "C"
pub(in crate::sop) fn listed(items: impl IntoIterator<Item = String>, joint: &str) -> String {
    let mut items = Vec::from_iter(items);
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} {joint} {last}", items.join(", ")),
        None => String::new(),
    }
}

pub(in crate::sop) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(in crate::sop) fn times(count: usize) -> String {
    if count == 1 { "once".into() } else { counted(count, "time") }
}

/// Without its sign.
pub(super) fn length(Length(length): Length) -> String {
    let millis = length.unsigned_abs().as_millis() as usize;
    let units = [("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000)];
    match units.into_iter().find(|(_, size)| millis.is_multiple_of(*size)) {
        Some((noun, size)) => counted(millis / size, noun),
        None => counted(millis, "millisecond"),
    }
}

/// In words where that is exact, and otherwise as it was written.
pub(super) fn condition(condition: &Condition) -> String {
    let text = condition.to_string();
    // Words would not show which of the two binds tighter.
    let is_mixed =
        |all: &[Comparison]| ["and", "or"].iter().all(|joint| all.iter().any(|it| it.joint == *joint));
    let simple = comparisons::of(&text).filter(|all| !is_mixed(all));
    let worded = simple.and_then(|all| all.iter().map(comparison).collect::<Option<Vec<_>>>());
    worded.map_or_else(|| format!("{} holds", quoted(text)), |it| it.join(" "))
}

fn comparison(Comparison { joint, path, operator, constant }: &Comparison) -> Option<String> {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let subject = match path[..] {
        ["$"] => "what came".into(),
        ["$", field] => format!("the event's {}", quoted(field)),
        ["devices", name, field] => format!("the {} of {}", quoted(field), quoted(name)),
        ["vars", name] => format!("the variable {}", quoted(name)),
        ["steps", step] => format!("the output of step {}", step.parse::<u32>().ok()?),
        ["steps", step, field] => format!("the {} from step {}", quoted(field), step.parse::<u32>().ok()?),
        ["now", part @ ("time" | "hour" | "weekday" | "date")] => format!("the {part}"),
        _ => return None,
    };
    let verb = match (*operator, path[0] == "now") {
        ("==", _) => "is",
        ("!=", _) => "is not",
        ("<", true) => "is before",
        (">", true) => "is after",
        ("<", false) => "is below",
        (">", false) => "is above",
        ("<=", _) => "is at most",
        _ => "is at least",
    };
    Some(format!("{joint} {subject} {verb} {}", quoted(constant.clone())).trim_start().into())
}
