//! Asking an owner. All of the state is in the database, where no sandbox reaches it and a restart keeps it.
//!
//! An answer is bound to the hash of the exact action, not to a request or a turn. So the agent that
//! resumes after a restart finds its prompt, or its answer, by asking for the same thing again.

mod answer;
mod ask;

pub(crate) use answer::expire;
pub use answer::{Answer, answer};
pub(crate) use ask::{ask, confirm};

/// Easy to type on a phone: no letter that looks like a digit.
const TOKEN_ALPHABET: &str = "abcdefghjkmnpqrstuvwxyz23456789";
const TOKEN_LENGTH: usize = 6;

/// Whether a button's data is what one of our buttons holds. A client can send any data it likes.
pub fn is_answer(text: &str) -> bool {
    matches!(text.split_once(' '), Some((token, "approve" | "deny" | "always")) if is_token(token))
}

pub(crate) fn is_token(word: &str) -> bool {
    word.len() == TOKEN_LENGTH && word.chars().all(|c| TOKEN_ALPHABET.contains(c))
}

/// Also serves for pairing codes.
pub(crate) fn random_code(length: usize) -> anyhow::Result<String> {
    let pick = |_| {
        let random = u32::from_ne_bytes(crate::random_bytes::<4>()?);
        Ok(TOKEN_ALPHABET.chars().nth(random as usize % TOKEN_ALPHABET.len()).unwrap_or('a'))
    };
    (0..length).map(pick).collect()
}
