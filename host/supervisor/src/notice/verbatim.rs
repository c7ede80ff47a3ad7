//! Other people's text, and a model's, within the host's own words: as it reads, with nothing hidden, and marked off
//! so that it can't pass for the host's.

use std::fmt::Write;

use serde_json::Value;
use unicode_normalization::char::is_combining_mark;

use crate::types::literal;

/// More marks on one letter than any script needs can cover the lines around it.
const MAX_MARKS: usize = 3;

/// Writes whatever is invisible or reorders text as `\u202e`. Line breaks and tabs stay, unless there is nothing else.
pub(super) fn spelled_out(text: &str) -> String {
    let is_blank = text.trim().is_empty();
    let (mut shown, mut base, mut marks) = (String::new(), ' ', 0);
    for c in text.chars() {
        let is_seen = match c {
            ' ' | '\n' | '\t' => !is_blank,
            _ if c.is_ascii() => !c.is_ascii_control(),
            // Makes a symbol an emoji.
            '\u{fe0f}' => marks == 0 && !base.is_ascii() && !base.is_alphanumeric(),
            // Marks and letters that draw nothing.
            '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' => false,
            '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}' => {
                false
            }
            _ if is_combining_mark(c) => marks < MAX_MARKS && base.is_alphabetic(),
            _ => c.escape_debug().len() == 1,
        };
        (base, marks) = match is_seen {
            true if is_combining_mark(c) => (base, marks + 1),
            true => (c, 0),
            false => (' ', 0),
        };
        if is_seen {
            shown.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
        }
    }
    shown
}

/// A name or a title, as a code span.
pub(super) fn name(text: &str) -> String {
    literal(spelled_out(text.trim()).replace('`', "'"))
}

/// A code span, if that can show the value exactly.
pub(super) fn span(value: &Value) -> Option<String> {
    let text = text(value);
    let fits = !text.is_empty() && text.trim() == text && !text.contains(['\n', '\t', '`']);
    (fits && !is_nested(value)).then(|| literal(text))
}

/// A code block that nothing in it can end.
pub(super) fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// Plain text in which Markdown has no part.
pub(crate) fn lines(text: &str) -> String {
    block(&spelled_out(text))
}

/// A string as it reads, and a list or an object as an indented outline.
pub(super) fn text(value: &Value) -> String {
    match value {
        Value::String(text) => spelled_out(text),
        _ if is_nested(value) => {
            let mut lines = Vec::new();
            outline(value, "", &mut lines);
            lines.join("\n")
        }
        _ => value.to_string(),
    }
}

/// An argument's name. An odd one is quoted, so that it can't pass for a name and a value.
pub(super) fn key(name: &str) -> String {
    match !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
        true => name.into(),
        false => spelled_out(&Value::from(name).to_string()).replace('`', "\\u0060"),
    }
}

fn is_nested(value: &Value) -> bool {
    value.as_object().is_some_and(|it| !it.is_empty()) || value.as_array().is_some_and(|it| !it.is_empty())
}

fn outline(value: &Value, indent: &str, lines: &mut Vec<String>) {
    let fields = value.as_object().into_iter().flatten().map(|(name, it)| (format!("{}:", key(name)), it));
    let items =
        value.as_array().into_iter().flatten().zip(1..).map(|(it, number)| (format!("{number}."), it));
    for (label, value) in fields.chain(items) {
        if is_nested(value) {
            lines.push(format!("{indent}{label}"));
            outline(value, &format!("{indent}  "), lines);
            continue;
        }
        match text(value) {
            text if text.contains('\n') => {
                lines.push(format!("{indent}{label}"));
                lines.extend(text.split('\n').map(|line| format!("{indent}  | {line}")));
            }
            text => lines.push(format!("{indent}{label} {text}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn writing_in_any_script_reads_as_it_is_and_what_draws_nothing_is_spelled_out() {
        for text in ["echo \"cà phê\" \\\n\t'a'", "Vie\u{323}\u{302}t", "नमस्ते สวัสดี 한글", "I ❤\u{fe0f} 🦀"]
        {
            assert_eq!(spelled_out(text), text);
        }
        for (text, shown) in [
            ("a\u{202e}\u{200b}\u{e0041}", r"a\u202e\u200b\udb40\udc41"),
            ("ls\r\u{1b}[2K\u{7f}", r"ls\u000d\u001b[2K\u007f"),
            ("a\u{a0}\u{3164}\u{2028}b\u{fe0f}\u{e0100}", r"a\u00a0\u3164\u2028b\ufe0f\udb40\udd00"),
            ("a\u{301}\u{301}\u{301}\u{301}\u{301}", "a\u{301}\u{301}\u{301}\\u0301\\u0301"),
            (" \n", r"\u0020\u000a"),
        ] {
            assert_eq!(spelled_out(text), shown);
        }
    }

    #[test]
    fn nothing_in_an_outline_passes_for_another_field() {
        let value = json!({"steps": [{"command": "a\nsafe: true"}, 2], "x: y\n`": []});
        assert_eq!(
            text(&value),
            "steps:\n  1.\n    command:\n      | a\n      | safe: true\n  2. 2\n\"x: y\\n\\u0060\": []"
        );
    }
}
