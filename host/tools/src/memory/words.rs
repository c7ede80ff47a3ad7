//! Text as search sees it, and how well a text answers a query.

use rockpool_ipc::text::prefix;
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

/// How much of any text is searchable.
const MAX_TEXT_BYTES: usize = 4000;
const MAX_TERMS: usize = 32;
/// English and Vietnamese words that say nothing of a question's subject. Those that are also Vietnamese
/// typed without marks ("an", "me", "can") are left out.
const FILLER: &str = "a about and are as at be did do does for from had has have how i if in is it of on or our \
    please s t that the their there they this to us was we were what when where which who why will with would \
    you your của gì không là nào nhé thì và ạ";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Word {
    /// With no marks and no English ending. Only letters and digits, so it is never query syntax.
    pub stem: String,
    written: String,
}

impl Word {
    fn is_filler(&self) -> bool {
        FILLER.split(' ').any(|it| it == self.written)
    }

    /// Chinese and Japanese have no spaces, so each character comes as a word of its own.
    fn is_character(&self) -> bool {
        self.written.chars().count() == 1 && self.written.chars().all(|c| c >= '\u{2e80}')
    }
}

pub(super) fn words(text: &str) -> Vec<Word> {
    let stemmer = Stemmer::create(Algorithm::English);
    let is_letter = |c: char| c.is_alphanumeric() || is_combining_mark(c);
    let spaced: String =
        prefix(text, MAX_TEXT_BYTES).nfkc().map(|c| if is_letter(c) { c } else { ' ' }).collect();
    let word = |written: &str| {
        let bare = written.nfd().filter(|c| c.is_alphanumeric() && !is_combining_mark(*c));
        let bare: String = bare.map(|c| if c == 'đ' { 'd' } else { c }).collect();
        (!bare.is_empty()).then(|| Word { stem: stemmer.stem(&bare).into(), written: written.into() })
    };
    spaced.to_lowercase().unicode_words().filter_map(word).collect()
}

/// A word, or two neighbouring characters.
pub(super) type Term = Vec<Word>;

/// What to look for, in the order asked.
pub(super) fn terms(query: &str) -> Vec<Term> {
    let words = words(query);
    let runs = words.chunk_by(|a, b| a.is_character() && b.is_character());
    let mut terms: Vec<Term> = Vec::new();
    for term in
        runs.flat_map(|run| run.windows(run.len().min(2))).filter(|term| !term.iter().all(Word::is_filler))
    {
        if terms.len() < MAX_TERMS && !terms.iter().any(|it| it == term) {
            terms.push(term.to_vec());
        }
    }
    terms
}

/// A short query without the filler at its ends: "Mai like to drink" of "what does Mai like to drink?".
pub(super) fn gist(query: &str) -> Option<Vec<Word>> {
    let mut words: Vec<_> = words(query).into_iter().skip_while(Word::is_filler).collect();
    words.truncate(words.iter().rposition(|it| !it.is_filler())? + 1);
    (2..=8).contains(&words.len()).then_some(words)
}

/// The weights of the terms that `text` has. A term counts for more when it is written just as asked, or
/// soon after the one before it; a long text counts for less.
pub(super) fn score(terms: &[(Term, f64)], text: &str) -> f64 {
    let words = words(text);
    let (mut total, mut previous) = (0.0, Vec::new());
    for (term, weight) in terms {
        let fits = |window: &[Word]| window.iter().zip(term).all(|(a, b)| a.stem == b.stem);
        let places: Vec<_> = words
            .windows(term.len())
            .enumerate()
            .filter(|(_, it)| fits(it))
            .map(|(at, _)| at)
            .take(8)
            .collect();
        let exact = words.windows(term.len()).any(|it| it == term);
        let follows =
            places.iter().any(|at| previous.iter().any(|before| (before + 1..=before + 2).contains(at)));
        if !places.is_empty() {
            total += weight * (1.0 + 0.1 * f64::from(exact) + 0.3 * f64::from(follows));
        }
        previous = places;
    }
    total / (1.0 + 0.1 * (1.0 + words.len() as f64).ln())
}
