//! The one way that text is shortened anywhere in Rockpool.

use std::borrow::Cow;

use unicode_segmentation::UnicodeSegmentation;

/// The longest start of `text` that fits `max_bytes` and ends between two visible characters.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    if text.len() <= max_bytes {
        return text;
    }
    let starts = text.grapheme_indices(true).map(|(start, _)| start);
    let end = starts.take_while(|start| *start <= max_bytes).last().unwrap_or(0);
    text.get(..end).unwrap_or_default()
}

/// `text`, or its [`prefix`] and an ellipsis.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    let kept = prefix(text, max_bytes);
    if kept.len() == text.len() { Cow::Borrowed(text) } else { Cow::Owned(format!("{kept}…")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_length_breaks_a_character() {
        for text in ["你好世界", "Tiếng Việt", "Tie\u{302}\u{301}ng Vie\u{323}\u{302}t", "a👨‍👩‍👧‍👦b"]
        {
            let whole: Vec<_> = text.graphemes(true).collect();
            for max in 0..=text.len() {
                let kept = prefix(text, max);
                let parts: Vec<_> = kept.graphemes(true).collect();
                assert!(kept.len() <= max && whole.starts_with(&parts), "{text} at {max}");
                assert!(whole.get(parts.len()).is_none_or(|next| kept.len() + next.len() > max));
            }
        }
    }

    #[test]
    fn only_a_cut_is_marked() {
        assert_eq!(shorten("你好", 6), "你好");
        assert_eq!(shorten("你好", 5), "你…");
    }
}
