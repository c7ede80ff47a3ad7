//! A group that becomes a supergroup gets a new id. Telegram says so in both chats, and in refusing a send.

use anyhow::Result;
use rockpool_supervisor::{Inbox, Incoming};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Move {
    pub from: String,
    pub to: String,
}

/// A move that fails is shown and not waited for, as that would hold up every other chat.
pub fn follow(inbox: &Inbox, Move { from, to }: &Move) {
    let moved = inbox.move_chat(from, to).and_then(|()| inbox.keep(&format!("moved {from}"), to));
    let problem = |error| format!("{from} is now {to}; put the new id in its group's `chats`: {error:#}");
    inbox.warn(from, moved.err().map(problem));
}

/// Follows the moves that sends run into. One that is missed here comes again with the send's next try.
pub async fn follow_refusals(inbox: &Inbox, mut moves: watch::Receiver<Move>) {
    while moves.changed().await.is_ok() {
        follow(inbox, &moves.borrow_and_update());
    }
}

/// A send can learn of a move before the old chat's last messages have been polled.
pub fn redirect(inbox: &Inbox, message: &mut Incoming) -> Result<()> {
    if !inbox.is_registered(&message.place.chat)
        && let Some(to) = inbox.kept(&format!("moved {}", message.place.chat))?
    {
        // The new chat numbers its messages afresh.
        (message.place.chat, message.id) = (to, format!("old-{}", message.id));
    }
    Ok(())
}
