//! What of a model's text may reach a chat: not its thinking, its raw tool calls or the marker for silence.

pub const SILENT: &str = "[SILENT]";

/// How a hidden stretch starts and ends, in lower case. One that never ends hides the rest.
const HIDDEN: &[(&str, &str)] = &[
    ("[silent]", ""),
    ("</think>", ""),
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<tool_call>", "</tool_call>"),
    ("<tool_calls>", "</tool_calls>"),
    ("<tool_use>", "</tool_use>"),
    ("<function_calls>", "</function_calls>"),
    ("<function=", "</function>"),
    ("<invoke name=", "</invoke>"),
    ("<|tool_call_start|>", "<|tool_call_end|>"),
    ("<|python_tag|>", "<|eom_id|>"),
    ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),
    ("[tool_calls]", "[/tool_calls]"),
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
    let (mut at, mut think_mentioned) = (0, false);
    while let Some(rest) = lower.get(at..)
        && let Some(first) = rest.chars().next()
    {
        if !whole && matches!(first, '<' | '[') && HIDDEN.iter().any(|(start, _)| start.starts_with(rest)) {
            break;
        }
        let mut kept = code(rest).unwrap_or(first.len_utf8());
        let mut starts = HIDDEN.iter().take_while(|_| matches!(first, '<' | '['));
        if let Some((start, end, after)) =
            starts.find_map(|(start, end)| Some((*start, *end, rest.strip_prefix(start)?)))
        {
            if !(is_mention(&speech.text, after) || start == "</think>" && think_mentioned) {
                // Some chat templates write the opening tag themselves.
                if start == "</think>" {
                    speech.text.clear();
                }
                speech.silent |= start.eq_ignore_ascii_case(SILENT);
                at += start.len() + after.find(end).map_or(after.len(), |inside| inside + end.len());
                continue;
            }
            think_mentioned |= start == "<think>";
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

/// Whether a tag is being talked about: it follows an opening quote, or stands as a word inside a sentence.
fn is_mention(before: &str, after: &str) -> bool {
    let quoted = before.strip_suffix(['"', '\'', '“', '‘', '«', '「']);
    let opens = quoted.is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '\n', '(']));
    let last = before.trim_end_matches([' ', '\t']).chars().next_back();
    let inside = last.is_some_and(|last| !"\n.!?。".contains(last));
    opens
        || before.ends_with(['“', '「'])
        || (inside && after.starts_with([' ', ',', '.', ';', ':', ')', '?', '!']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hidden_text_shows_at_no_point_of_a_stream() {
        for (raw, said) in [
            ("<think>secret `</think>\n\nSeven.", "Seven."),
            ("Seven. <THINK> secret", "Seven."),
            ("It's ` 七<thinking>secret</thinking>.", "It's ` 七."),
            ("Looking.\n<tool_call>{\"name\": \"secret\"}</tool_call>", "Looking."),
            ("[TOOL_CALLS]secret{}", ""),
            ("<think>secret</think> [SILENT]\n", ""),
            ("**[silent]**", ""),
            ("`[SILENT]`", ""),
            ("Good night [SILENT]", "Good night"),
        ] {
            assert_eq!(clean(raw).text, said);
            for start in (0..=raw.len()).filter_map(|end| raw.get(..end)) {
                assert!(said.starts_with(so_far(start).trim()), "{start}");
            }
        }
        assert_eq!(clean("secret\n</think>\nSeven.").text, "Seven.");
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
            "1 < 2 [sic] <",
            "...",
        ] {
            assert_eq!(clean(text).text, text);
        }
    }
}
