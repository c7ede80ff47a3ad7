//! What the host itself says in a chat.

mod language;
mod wording;

use anyhow::Result;
pub use language::Language;
pub(crate) use language::{literal, words};

use crate::host::Host;
use crate::store::{Approval, Queued, Turn, Tx};
use crate::totp::CodeRefused;
use crate::{ChatId, Choice, GroupId, OutgoingKind};

pub(crate) enum Notice<'a> {
    CutShort,
    SetAside,
    Overspent,
    Warning(&'a rockpool_proxy::Warning),
    Parked,
    TooFast,
    Building,
    Approval {
        approval: &'a Approval,
        seconds: u32,
    },
    Answered {
        approval: &'a Approval,
        always: bool,
    },
    NoAnswer {
        approval: &'a Approval,
    },
    Refused(&'a Refusal),
    Stopped,
    Resumed,
    Paired,
    Registered {
        group: &'a GroupId,
        name: &'a str,
    },
    AlreadyRegistered {
        group: &'a GroupId,
    },
    NotRegistered,
    NameNeeded,
    ConfigUnchanged,
    /// Tells a sender why their file was not read.
    Attachment {
        name: &'a str,
        problem: crate::media::Problem,
    },
    MaybeMissed {
        channel: &'a str,
        hours: i64,
    },
    /// Markdown that is in the chat's language already.
    Worded(&'a str),
    // Only the owner is told causes.
    Fault {
        cause: &'a str,
    },
    Missed {
        channel: &'a str,
        cause: &'a str,
    },
    /// A fault that holds up no reply.
    Attention {
        cause: &'a str,
    },
    BuildFailed {
        group: &'a GroupId,
        output: &'a str,
        has_earlier: bool,
    },
    SendFailed {
        chat: &'a ChatId,
        id: i64,
        cause: &'a str,
    },
    SendUnknown {
        chat: &'a ChatId,
        id: i64,
        cause: &'a str,
    },
}

/// Why an owner's answer or command did nothing.
#[derive(Debug)]
pub enum Refusal {
    NoSuchApproval,
    Expired,
    AlreadyAnswered,
    Withdrawn,
    CodeEachTime,
    OnceOnly,
    CodeNeeded,
    NotEnrolled,
    Code(CodeRefused),
    NotStopped,
}

/// Tells the chat what became of its turn. A console follows each message's fate itself, cause and all.
pub(crate) fn to_chat(host: &Host, tx: &Tx, turn: &Turn, notice: &Notice) -> Result<()> {
    if host.settings().is_console(&turn.chat) {
        return Ok(());
    }
    say(host, tx, (&turn.chat, turn.thread.as_deref()), notice)
}

/// Returns the chat that was told. With none, the log and `status` are all that the owner has.
pub(crate) fn to_owner(host: &Host, tx: &Tx, notice: &Notice) -> Result<Option<ChatId>> {
    let chat = owner_chat(host);
    chat.iter().try_for_each(|chat| say(host, tx, (chat, None), notice))?;
    Ok(chat)
}

pub(crate) fn owner_chat(host: &Host) -> Option<ChatId> {
    owner_chats(host).into_iter().next()
}

/// Where the owner can be reached: `main`'s chats first, then each channel's private chat with its first owner.
pub(crate) fn owner_chats(host: &Host) -> Vec<ChatId> {
    let settings = host.settings();
    let main = settings.groups.get(&GroupId::main()).into_iter().flat_map(|main| &main.chats);
    let private = host.channels.iter().filter_map(|(name, channel)| {
        let owner = settings.channels.get(name)?.owners.first()?;
        Some(ChatId::new(name, &channel.private_chat(owner)?))
    });
    main.filter(|chat| host.channels.contains_key(chat.channel())).cloned().chain(private).collect()
}

pub(crate) fn command_sign(host: &Host, chat: &ChatId) -> &'static str {
    host.channels.get(chat.channel()).map_or("/", |channel| channel.command_sign())
}

pub(crate) fn say(host: &Host, tx: &Tx, place: (&ChatId, Option<&str>), notice: &Notice) -> Result<()> {
    ask(host, tx, place, notice, &[])
}

pub(crate) fn ask(
    host: &Host,
    tx: &Tx,
    place: (&ChatId, Option<&str>),
    notice: &Notice,
    choices: &[Choice],
) -> Result<()> {
    let markdown = notice.in_words(host.settings().language_in(place.0), command_sign(host, place.0));
    host.enqueue(tx, &Queued { choices, ..Queued::new(OutgoingKind::Notice, place, &markdown) })
}
