//! What of a model's text may reach a chat: not its thinking, its raw tool calls or the marker for silence.

pub const SILENT: &str = "[SILENT]";

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Silence,
    Thinking,
    /// Thinking only ahead of the answer, since documents have such tags too.
    Preamble,
    Call,
}

/// How a hidden stretch starts and ends, in lower case. One that never ends hides the rest.
const HIDDEN: &[(&str, &str, Kind)] = &[
    ("[silent]", "", Kind::Silence),
    ("<think>", "</think>", Kind::Thinking),
    ("<thinking>", "</thinking>", Kind::Thinking),
    ("<thought>", "</thought>", Kind::Preamble),
    ("<reasoning>", "</reasoning>", Kind::Preamble),
    ("<tool_call>", "</tool_call>", Kind::Call),
    ("<tool_calls>", "</tool_calls>", Kind::Call),
    ("<tool_use>", "</tool_use>", Kind::Call),
    ("<function_calls>", "</function_calls>", Kind::Call),
    ("<function=", "</function>", Kind::Call),
    ("<invoke name=", "</invoke>", Kind::Call),
    ("<|tool_call_start|>", "<|tool_call_end|>", Kind::Call),
    ("<|python_tag|>", "<|eom_id|>", Kind::Call),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>", Kind::Call),
    ("[tool_calls]", "[/tool_calls]", Kind::Call),
];

pub struct Speech {
    pub text: String,
    /// The marker was used, so empty text is meant.
    pub silent: bool,
}

pub fn clean(text: &str) -> Speech {
    scan(text, true)
}

/// For text that is still arriving. Holds back an end that may yet turn out to be hidden.
pub fn so_far(text: &str) -> String {
    scan(text, false).text
}

fn scan(text: &str, whole: bool) -> Speech {
    // It has the same offsets as `text`.
    let lower = text.to_ascii_lowercase();
    let mut speech = Speech { text: String::new(), silent: false };
    let mut at = 0;
    while let Some(rest) = lower.get(at..)
        && let Some(first) = rest.chars().next()
    {
        let tags = || HIDDEN.iter().take_while(|_| matches!(first, '<' | '['));
        if !whole && tags().any(|(start, ..)| start.starts_with(rest)) {
            break;
        }
        let mut kept = code(rest).unwrap_or(first.len_utf8());
        if let Some((start, end, kind)) = tags().find(|(start, ..)| rest.starts_with(start))
            && may_start(*kind, &speech.text)
        {
            let inside = at + start.len();
            let beyond = lower.get(inside..).and_then(|it| it.find(end)).map(|it| inside + it + end.len());
            if !whole && beyond.is_none() {
                break;
            }
            let (after, after_end) =
                (text.get(inside..).unwrap_or_default(), beyond.and_then(|it| text.get(it..)));
            if !is_mention(*kind, &speech.text, after, after_end) {
                speech.silent |= *kind == Kind::Silence;
                at = beyond.unwrap_or(text.len());
                continue;
            }
            kept = start.len();
        }
        speech.text += text.get(at..at + kept).unwrap_or_default();
        at += kept;
    }
    // Models like to dress the marker up, as in **[SILENT]**.
    let bare = speech.text.trim().trim_matches(['*', '_', '`', '"', '.']).to_ascii_uppercase();
    speech.silent |= bare == SILENT;
    if bare == SILENT || (speech.silent && bare.is_empty()) || (!whole && SILENT.starts_with(&bare)) {
        speech.text.clear();
    } else if speech.text.len() < text.len() {
        speech.text = if whole { speech.text.trim() } else { speech.text.trim_start() }.to_owned();
    }
    speech
}

/// The length of the code block or span that starts `text`. A block may be left open; a span ends on its line.
fn code(text: &str) -> Option<usize> {
    let mark = text.chars().next().filter(|first| matches!(first, '`' | '~'))?;
    let inside = text.trim_start_matches(mark);
    let fence = text.strip_suffix(inside)?;
    let end = |within: &str| within.find(fence).map(|length| length + 2 * fence.len());
    Some(match (fence.len(), mark) {
        (3.., _) => end(inside).unwrap_or(text.len()),
        (_, '`') => {
            let stop = inside.find(['`', '\n']).unwrap_or(inside.len());
            inside.get(..stop + fence.len()).and_then(end).unwrap_or(fence.len())
        }
        _ => fence.len(),
    })
}

/// Whether a tag can be meant after this text. Nothing is after an opening quote, nor thinking within a sentence.
fn may_start(kind: Kind, before: &str) -> bool {
    let quoted = before.strip_suffix(['"', '\'', '‘', '«', '(']);
    if quoted.is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '\n', '(']))
        || before.ends_with(['“', '「'])
    {
        return false;
    }
    match kind {
        Kind::Preamble => before.trim_start().is_empty(),
        // A colon brings in an example.
        Kind::Thinking => !in_sentence(before) && !before.trim_end().ends_with([':', '：']),
        Kind::Silence | Kind::Call => true,
    }
}

/// Whether a tag is being talked about, going by what follows it and what follows its closing tag, if it has one.
fn is_mention(kind: Kind, before: &str, after: &str, after_end: Option<&str>) -> bool {
    let block = after_end.and_then(|rest| after.strip_suffix(rest));
    // As in "<think> opens it and </think> closes it".
    let both_are_words = goes_on(after) && after_end.is_none_or(goes_on);
    match kind {
        Kind::Silence => {
            after.starts_with('(') || in_sentence(before) && (goes_on(after) || after.starts_with(' '))
        }
        Kind::Preamble => both_are_words || block.is_none() && after.starts_with(' '),
        Kind::Thinking => both_are_words,
        Kind::Call => {
            let body = after.trim_start();
            let has_call = body.starts_with(['{', '[', '<']) && !body.starts_with("</")
                || after.starts_with(|next: char| next.is_ascii_alphabetic() || next == '"');
            !has_call && (both_are_words || in_sentence(before) && block.is_none_or(|it| !it.contains('\n')))
        }
    }
}

fn in_sentence(before: &str) -> bool {
    let line = before.trim_end_matches([' ', '\t']);
    // The dot of a list's number ends none.
    let numbered = line.strip_suffix('.').is_some_and(|it| {
        let start = it.trim_end_matches(|last: char| last.is_ascii_digit());
        start.len() < it.len() && (start.is_empty() || start.ends_with('\n'))
    });
    numbered || line.ends_with(|last| !"\n.!?。".contains(last))
}

/// Whether this reads as the rest of a sentence that has begun.
fn goes_on(after: &str) -> bool {
    let word = after.strip_prefix(' ').and_then(|rest| rest.chars().next());
    word.is_some_and(|first| !first.is_uppercase() && !first.is_whitespace())
        || after.starts_with([',', '.', ';', ':', '(', ')', '?', '!', '…'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_text_shows_at_no_point_of_a_stream() {
        for (raw, said) in [
            ("<think>secret `</think>\n\nSeven.", "Seven."),
            ("Seven. <THINK> Secret", "Seven."),
            ("It's ` 七。<thinking>secret</thinking>", "It's ` 七。"),
            ("<think> secret </think> Seven.", "Seven."),
            ("<thought>secret</thought><reasoning>secret</reasoning>Seven.", "Seven."),
            ("Looking: <function=secret>", "Looking:"),
            ("Looking.\n<tool_call>{\"name\": \"secret\"}</tool_call>", "Looking."),
            ("[TOOL_CALLS]secret{}", ""),
            ("<think>secret</think> [SILENT]\n", ""),
            ("**[silent]**", ""),
            ("[SILENT] all is well", "all is well"),
            ("It is 7.<think>secret", "It is 7."),
            ("`[SILENT]`", ""),
            ("Good night [SILENT]", "Good night"),
        ] {
            assert_eq!(clean(raw).text, said);
            for start in (0..=raw.len()).filter_map(|end| raw.get(..end)) {
                assert!(said.starts_with(so_far(start).trim()), "{start}");
            }
        }
        assert!(clean("[SILENT]").silent && !clean("<think>[SILENT]").silent);
    }

    #[test]
    fn code_and_mentions_survive() {
        for text in [
            "```xml\n<think>a</think>\n[SILENT]\n```\n",
            "~~~\n<tool_call>",
            "`<think>` opens it.",
            "It puts <think> before and </think> after.",
            "Write \"<think>hm</think>\" or answer [SILENT], as you like.",
            "[Silent](https://a.test) Night",
            "1. <think>\n2. <tool_call>\n3. <thought>",
            "1 < 2 [sic] <",
            "...",
        ] {
            assert_eq!(clean(text).text, text);
        }
    }
}
