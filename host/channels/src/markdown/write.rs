//! The way from styled text to a markup that is written in the text itself.

use super::{Span, Styled, render};

/// One step along a styled text. Spans open and close in nested order.
pub enum Piece<'a> {
    Open(&'a Span),
    Text(&'a str),
    Close(&'a Span),
}

impl Styled {
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let (mut pieces, mut open, mut written) = (Vec::new(), Vec::<&Span>::new(), 0);
        let mut after_text = |at: usize, piece| {
            pieces.extend(self.text.get(written..at).filter(|text| !text.is_empty()).map(Piece::Text));
            pieces.extend(piece);
            written = at;
        };
        for next in self.spans.iter().map(Some).chain([None]) {
            let start = next.map_or(self.text.len(), |span| span.range.start);
            while let Some(span) = open.pop_if(|span| span.range.end <= start) {
                after_text(span.range.end, Some(Piece::Close(span)));
            }
            after_text(start, next.map(Piece::Open));
            open.extend(next);
        }
        pieces
    }
}

/// Splits Markdown so that each part, as `write` gives it, has at most `limit` units. Returns both forms.
pub fn fit(
    markdown: &str,
    limit: usize,
    width: fn(char) -> usize,
    write: impl Fn(&Styled) -> String,
) -> Vec<(Styled, String)> {
    let whole = render(markdown);
    let mut room = limit;
    // How much room the marks need is known only once the cuts are.
    loop {
        let parts = whole.split(room, width);
        let texts: Vec<_> = parts.iter().map(&write).collect();
        if room <= 1 || texts.iter().all(|text| text.chars().map(width).sum::<usize>() <= limit) {
            return parts.into_iter().zip(texts).collect();
        }
        room = room * 7 / 8;
    }
}
