//! What the host itself says in a chat.

use anyhow::Result;

use crate::host::Host;
use crate::store::{Queued, Turn, Tx};
use crate::{ChatId, GroupId, OutgoingKind};

pub(crate) enum Notice<'a> {
    CutShort,
    SetAside,
    Parked,
    // Only the owner is told causes.
    Fault { cause: &'a str },
    SendFailed { chat: &'a ChatId, id: i64, cause: &'a str },
    SendUnknown { chat: &'a ChatId, id: i64, cause: &'a str },
}

impl Notice<'_> {
    fn text(&self) -> String {
        match self {
            Self::CutShort => {
                "I was cut short, so I may not have finished. Ask me to go on if something is missing.".into()
            }
            Self::SetAside => "I couldn't answer that after several tries, so I've set it aside.".into(),
            Self::Parked => {
                "I can't answer right now. Your messages are kept, and I'll reply once I can.".into()
            }
            Self::Fault { cause } => {
                format!("I can't answer until this is mended. Messages are kept.\n\n{cause}")
            }
            Self::SendFailed { chat, id, cause } => {
                format!(
                    "A message to {chat} was refused: {cause}\n\nTo try again: `rockpool outbox resend {id}`"
                )
            }
            Self::SendUnknown { chat, id, cause } => format!(
                "A message to {chat} may not have arrived: {cause}\n\nIf it is missing: `rockpool outbox resend {id}`"
            ),
        }
    }
}

/// Tells the chat what became of its turn. A console follows each message's fate itself, cause and all.
pub(crate) fn to_chat(host: &Host, tx: &Tx, turn: &Turn, notice: &Notice) -> Result<()> {
    if host.settings().is_console(&turn.chat) {
        return Ok(());
    }
    queue(tx, &turn.chat, turn.thread.as_deref(), notice)
}

/// Returns the chat that was told. With none, the log and `status` are all that the owner has.
pub(crate) fn to_owner(host: &Host, tx: &Tx, notice: &Notice) -> Result<Option<ChatId>> {
    let chat = owner_chat(host);
    chat.iter().try_for_each(|chat| queue(tx, chat, None, notice))?;
    Ok(chat)
}

/// `main`'s first chat, or else a private chat with any owner.
fn owner_chat(host: &Host) -> Option<ChatId> {
    let settings = host.settings();
    let mut main = settings.groups.get(&GroupId::main())?.chats.iter();
    main.find(|chat| host.channels.contains_key(chat.channel())).cloned().or_else(|| {
        host.channels.iter().find_map(|(name, channel)| {
            let owner = settings.channels.get(name)?.owners.first()?;
            Some(ChatId::new(name, &channel.private_chat(owner)?))
        })
    })
}

fn queue(tx: &Tx, chat: &ChatId, thread: Option<&str>, notice: &Notice) -> Result<()> {
    let markdown = &notice.text();
    tx.enqueue(&Queued { chat, thread, kind: OutgoingKind::Notice, turn: None, reply_to: None, markdown })
}
