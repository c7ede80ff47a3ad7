//! The part of a failed build's output that its owner needs.

use std::collections::VecDeque;

const KEPT_LINES: usize = 30;
const MAX_BYTES: usize = 2500;

/// The lines from the first error on, or without one, the last lines.
#[derive(Default)]
pub struct Transcript {
    lines: VecDeque<String>,
    has_error: bool,
}

impl Transcript {
    pub fn push(&mut self, line: &str) {
        if !self.has_error && line.starts_with("error") {
            *self = Self { lines: VecDeque::new(), has_error: true };
        }
        if self.lines.len() == KEPT_LINES {
            if self.has_error {
                return;
            }
            self.lines.pop_front();
        }
        self.lines.push_back(line.into());
    }

    pub fn finish(self) -> String {
        rockpool_ipc::text::shorten(&Vec::from(self.lines).join("\n"), MAX_BYTES).into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_failed_build_shows_30_lines_or_2500_bytes() {
        let shown = |line: &str, count| {
            let mut transcript = super::Transcript::default();
            (0..count).for_each(|_| transcript.push(line));
            transcript.finish()
        };
        assert_eq!([30, 31].map(|count| shown("error", count).lines().count()), [30, 30]);
        assert_eq!([2500, 2501].map(|bytes| shown(&"z".repeat(bytes), 1).ends_with('…')), [false, true]);
    }
}
