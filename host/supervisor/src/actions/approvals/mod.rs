//! Asking an owner. All of the state is in the database, where no sandbox reaches it and a restart keeps it.
//!
//! An answer is bound to the hash of the exact action, not to a request or a turn. So the agent that
//! resumes after a restart finds its prompt, or its answer, by asking for the same thing again.

mod answer;
mod ask;

pub(crate) use answer::expire;
pub use answer::{Answer, answer};
pub(crate) use ask::{Answerer, ask, confirm};

pub(crate) use self::ask::visible;
pub use crate::notice::question::{WaitingApproval, waiting};

pub(crate) const TOKEN_LENGTH: usize = 6;

/// A question ran out before an owner answered it. It holds the words that say why it was asked, if any do.
#[derive(Debug, thiserror::Error)]
#[error("refused: no answer came from an owner in time{0}")]
pub struct Unanswered(String);

/// Whether a button's data is what one of our buttons holds. A client can send any data it likes.
pub fn is_answer(text: &str) -> bool {
    matches!(text.split_once(' '), Some((token, "approve" | "deny" | "always")) if is_token(token))
        || crate::host::is_reminders_button(text)
        || text.strip_prefix("/ack ").is_some_and(|id| id.parse::<u64>().is_ok())
}

impl crate::Outgoing {
    /// If it asks for an approval: the token, and the first answer that is offered.
    pub fn approval(&self) -> Option<(&str, &str)> {
        self.choices.first()?.answer.split_once(' ').filter(|(token, _)| is_token(token))
    }
}

pub(crate) fn is_token(word: &str) -> bool {
    word.len() == TOKEN_LENGTH && word.chars().all(|c| crate::types::CODE_ALPHABET.contains(c))
}
