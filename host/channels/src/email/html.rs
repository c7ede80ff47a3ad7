//! HTML as text, with quotations marked as in plain mail and each link's target after it.

use html2text::render::{RichAnnotation, TaggedLine};

/// Laying out a tree takes more than linear time, so larger HTML only has its tags removed.
const MAX_TAGS: usize = 1000;
const MAX_BYTES: usize = 100 << 10;
/// Wide enough that paragraphs stay on one line, however far they are indented.
const WIDTH: usize = 10_000;

pub fn to_text(html: &str) -> String {
    let lay_out = |html: &str| {
        let config = html2text::config::rich().raw_mode(true).allow_width_overflow();
        config.lines_from_read(html.as_bytes(), WIDTH).ok()
    };
    let small = Some(html).filter(|html| html.len() <= MAX_BYTES && html.matches('<').count() <= MAX_TAGS);
    match small.and_then(lay_out) {
        Some(lines) => lines.iter().map(line).collect::<Vec<_>>().join("\n"),
        None => mail_parser::decoders::html::html_to_text(html),
    }
}

fn line(line: &TaggedLine<Vec<RichAnnotation>>) -> String {
    let (mut text, mut last_target) = (String::new(), None);
    for piece in line.tagged_strings() {
        text += &piece.s;
        let target = piece.tag.iter().find_map(|tag| match tag {
            RichAnnotation::Link(url) if url.starts_with("http") => Some(url),
            _ => None,
        });
        if let Some(url) = target.filter(|url| last_target != target && piece.s.trim() != url.as_str()) {
            text += &crate::markdown::link_suffix(url);
        }
        last_target = target;
    }
    // HTML drops the space that makes this a signature's mark.
    if text.trim() == "--" { "-- ".into() } else { text }
}
