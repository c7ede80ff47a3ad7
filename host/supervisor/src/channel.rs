//! What a chat platform must do for the supervisor. An adapter only translates: storing, ordering,
//! retrying and deciding what triggers a turn all happen on this side.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use crate::Inbox;

#[async_trait]
pub trait Channel: Send + Sync {
    /// Receives until the future is dropped, reconnecting by itself. Called once.
    /// A message is acknowledged to the platform only after [`Inbox::accept`] has returned.
    async fn receive(&self, inbox: Inbox);

    /// Renders Markdown as the messages that this platform takes, in order.
    fn split(&self, markdown: &str) -> Vec<Part>;

    /// Waits until a send to this chat is worth trying. What waits here is still `pending`.
    async fn ready(&self, _chat: &str) {}

    /// Makes one try at sending, with a deadline, and returns the platform's id for the message.
    async fn send(&self, outgoing: &Outgoing) -> Result<String, SendError>;

    /// Shows what a turn is doing, if the platform can. Best effort, and returns at once.
    fn show(&self, place: &Place, activity: &Activity);

    /// The private chat with this owner, where the platform lets us start one.
    fn private_chat(&self, _owner: &str) -> Option<String> {
        None
    }
}

/// A chat, by the platform's own id, and a thread within it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub chat: String,
    pub thread: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Incoming {
    /// Our own identity on the platform, such as the bot's id.
    pub account: String,
    pub place: Place,
    pub chat_title: String,
    pub private: bool,
    /// The platform's unchanging id for the sender, never a name.
    pub sender: String,
    pub sender_name: String,
    pub id: String,
    /// Tells an edit from the message that it replaces. Zero for the original.
    pub revision: i64,
    pub sent_at: Timestamp,
    pub text: String,
    /// The text that it replies to.
    pub quote: Option<String>,
    /// It mentions us in the platform's own way, or replies to us.
    pub addressed: bool,
}

/// As much of a reply as fits one platform message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    /// Readable as it is, without the markup.
    pub text: String,
    /// Formatting in the adapter's own terms. It is stored, so an adapter must keep reading its older forms.
    pub markup: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outgoing {
    pub place: Place,
    pub part: Part,
    pub kind: OutgoingKind,
    /// The turn that said it.
    pub turn: Option<i64>,
    /// The platform's id of the message that it answers. Only on a reply's first part.
    pub reply_to: Option<String>,
    /// Buttons, where the platform has them. The text says how to answer without.
    pub choices: Vec<Choice>,
}

/// Pressing it is the same as sending `answer` in that chat.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Choice {
    pub label: String,
    pub answer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutgoingKind {
    /// A turn's last word.
    Reply,
    /// Sent by the agent during a turn.
    Message,
    /// The host's own words.
    Notice,
}

/// The texts reach logs and the owner, so they must hold no token.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SendError {
    /// Certainly not delivered, and worth another try: 429, 503, no connection.
    #[error("{cause}")]
    Later { cause: String, wait: Option<Duration> },
    /// Certainly not delivered, and never will be.
    #[error("{0}")]
    Refused(String),
    /// Perhaps delivered.
    #[error("{0}")]
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Started,
    /// More of the model's text; `first` begins a new draft.
    Text {
        text: String,
        first: bool,
    },
    Tool {
        name: String,
        detail: String,
    },
    /// The turn finished, failed or is waiting for something.
    Ended,
}
