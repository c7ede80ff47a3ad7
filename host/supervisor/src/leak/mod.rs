//! The leak check: takes configured secrets and known key shapes out of what goes to a chat.
//!
//! Whole texts and drafts go through one scanner, which works on bytes. It moves forward only, and looks a
//! bounded way ahead.

mod shapes;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;

use secrecy::SecretString;

const MARK: &[u8] = b"[redacted]";

#[derive(Default)]
pub struct LeakCheck {
    values: values::Values,
}

impl LeakCheck {
    pub fn new(secrets: &[SecretString]) -> Self {
        Self { values: values::Values::new(secrets) }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (safe, _) = Scanner::default().scan(self, text.as_bytes(), false);
        if safe == text.as_bytes() { text.into() } else { String::from_utf8_lossy(&safe).into_owned().into() }
    }

    /// Whether a file holds a secret. Nothing is unpacked, so one in a compressed part is missed.
    pub(crate) fn finds_in(&self, bytes: &[u8]) -> bool {
        (0..bytes.len()).any(|at| {
            let mut ahead = Ahead { text: &bytes[at..], ran_out: false };
            let in_word = bytes[..at].last().is_some_and(u8::is_ascii_alphanumeric);
            // Every shape starts this way, and little of a binary file does.
            let printable = ahead.run(0, |byte| byte.is_ascii_graphic(), 8, 8).is_some();
            self.values.longest(&mut ahead).is_some()
                || (printable && shapes::longest(&mut ahead, in_word).is_some())
        })
    }
}

/// A reply that arrives in pieces. The pieces let through add up to what `redact` makes of the whole.
#[derive(Default)]
pub(crate) struct HeldDraft {
    scanner: Scanner,
    /// Begins with what may be the start of a secret, so it is never longer than the longest one.
    tail: Vec<u8>,
}

impl HeldDraft {
    /// Returns what can be shown now.
    pub fn push(&mut self, check: &LeakCheck, piece: &str) -> String {
        self.tail.extend(piece.as_bytes());
        let (safe, read) = self.scanner.scan(check, &self.tail, true);
        self.tail.drain(..read);
        String::from_utf8_lossy(&safe).into_owned()
    }

    pub fn finish(mut self, check: &LeakCheck) -> String {
        String::from_utf8_lossy(&self.scanner.scan(check, &self.tail, false).0).into_owned()
    }
}

#[derive(Default)]
struct Scanner {
    /// How many of the next bytes belong to a secret that is marked already.
    hidden: usize,
    in_word: bool,
}

impl Scanner {
    /// Returns the safe text and how many bytes it stands for. If `more` may follow, it stops where that matters.
    fn scan(&mut self, check: &LeakCheck, text: &[u8], more: bool) -> (Vec<u8>, usize) {
        let mut safe = Vec::with_capacity(text.len());
        for (at, &byte) in text.iter().enumerate() {
            let mut ahead = Ahead { text: &text[at..], ran_out: false };
            // Values are sought inside a secret too, as two may overlap.
            let value = check.values.longest(&mut ahead);
            let shape = if self.hidden == 0 { shapes::longest(&mut ahead, self.in_word) } else { None };
            if more && ahead.ran_out {
                return (safe, at);
            }
            match value.max(shape) {
                Some(length) if self.hidden > 0 => self.hidden = self.hidden.max(length),
                Some(length) => {
                    safe.extend(MARK);
                    self.hidden = length;
                }
                None if self.hidden == 0 => safe.push(byte),
                None => {}
            }
            self.hidden = self.hidden.saturating_sub(1);
            self.in_word = byte.is_ascii_alphanumeric();
        }
        (safe, text.len())
    }
}

/// The text from one position on. It notes any look past its end: more text might change that answer.
struct Ahead<'a> {
    text: &'a [u8],
    ran_out: bool,
}

impl Ahead<'_> {
    fn byte(&mut self, at: usize) -> Option<u8> {
        self.ran_out |= at >= self.text.len();
        self.text.get(at).copied()
    }

    /// Where `word` ends, if it starts at `at`.
    fn word(&mut self, at: usize, word: &[u8]) -> Option<usize> {
        word.iter().zip(at..).all(|(&byte, at)| self.byte(at) == Some(byte)).then_some(at + word.len())
    }

    /// Where a run of `min` or more bytes of a class ends. It is cut off at `max`.
    fn run(&mut self, at: usize, class: fn(u8) -> bool, min: usize, max: usize) -> Option<usize> {
        let length = (at..at + max).take_while(|&at| self.byte(at).is_some_and(class)).count();
        (length >= min).then_some(at + length)
    }

    /// The end of the first match within `reach` bytes of `at`.
    fn seek(
        &mut self,
        at: usize,
        reach: usize,
        matches: impl Fn(&mut Self, usize) -> Option<usize>,
    ) -> Option<usize> {
        (at..(at + reach).min(self.text.len() + 1)).find_map(|at| matches(self, at))
    }
}
