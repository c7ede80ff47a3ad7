//! What the host itself says in a chat.

pub(crate) mod question;
pub(crate) mod standing;
mod undone;
pub(crate) mod verbatim;
mod wording;

use anyhow::Result;

pub(crate) use self::undone::undone;
use self::wording::About;
use crate::host::Host;
use crate::store::{Approval, Queued, Turn, Tx, Untold};
use crate::{ChatId, Choice, GroupId, OutgoingKind, Refusal};

pub(crate) enum Notice<'a> {
    CutShort,
    SetAside,
    Unfinished(rockpool_ipc::Unfinished),
    Overspent,
    DiskLimit,
    OutOfBudget,
    Warning(&'a rockpool_proxy::Warning),
    Parked,
    TooFast,
    Building,
    Approval {
        approval: &'a Approval,
        /// Who asks for what, in the chat's language.
        question: &'a str,
        seconds: u32,
        asker_answers: bool,
    },
    /// The same, in a private chat whose person can't answer it.
    ShownToOwner {
        question: &'a str,
    },
    /// To a member who tried to answer.
    OwnersAnswer,
    /// To an asker who did not see the answer.
    AnsweredElsewhere {
        approval: &'a Approval,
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
    Outage {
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
    Unanswered {
        chat: &'a ChatId,
        text: &'a str,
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
        text: &'a str,
        cause: &'a str,
    },
    SendUnknown {
        chat: &'a ChatId,
        id: i64,
        text: &'a str,
        cause: &'a str,
    },
}

/// Tells the chat what became of its turn. A console follows each message's fate itself, cause and all.
pub(crate) fn to_chat(host: &Host, tx: &Tx, turn: &Turn, notice: &Notice) -> Result<()> {
    if host.settings().is_console(&turn.chat) {
        return Ok(());
    }
    say(host, tx, (&turn.chat, turn.thread.as_deref()), notice)
}

/// If this daemon reaches none of the owner's chats, the notice waits for one that does, or for `main`'s terminal.
pub(crate) fn to_owner(host: &Host, tx: &Tx, notice: &Notice) -> Result<()> {
    let Some(chat) = owners_mailbox(host) else { return Ok(()) };
    let language = host.settings().language_in(&chat);
    let name = notice.chat().map(|about| question::chat_name(tx, about, language, true)).transpose()?;
    let markdown = worded_with(host, &chat, notice, name);
    host.enqueue(
        tx,
        &Queued { for_owner: true, ..Queued::new(OutgoingKind::Notice, (&chat, None), &markdown) },
    )
    .map(drop)
}

/// Where [`to_owner`] puts a notice.
pub(crate) fn owners_mailbox(host: &Host) -> Option<ChatId> {
    let (settings, main) = (host.settings(), GroupId::main());
    owner_chat(host)
        .or_else(|| settings.groups.get(&main)?.chats.first().cloned())
        .or_else(|| settings.console_of(&main))
}

/// Queues what was left with [`Tx::tell_owner_later`] and its like.
pub(crate) fn tell_untold(host: &Host, tx: &Tx) -> Result<()> {
    tx.take_untold()?.iter().try_for_each(|it| match it {
        Untold::Owner(cause) => to_owner(host, tx, &Notice::Attention { cause }),
        Untold::CutShort(chat, _) if host.settings().is_console(chat) => Ok(()),
        Untold::CutShort(chat, thread) => say(host, tx, (chat, thread.as_deref()), &Notice::CutShort),
    })
}

/// As Markdown, in the chat's language.
pub(crate) fn worded(host: &Host, chat: &ChatId, notice: &Notice) -> String {
    worded_with(host, chat, notice, None)
}

/// `name` is that of the chat that the notice is about.
fn worded_with(host: &Host, chat: &ChatId, notice: &Notice, name: Option<String>) -> String {
    let settings = host.settings();
    let hides =
        |about: &ChatId| about != chat && settings.group_of(about).is_some_and(|(it, _)| it.is_private());
    let about = About { name, is_private: notice.chat().is_some_and(hides) };
    notice.in_words(settings.language_in(chat), command_sign(host, chat), &about)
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
    let mut chats: Vec<_> = main.filter(|chat| host.channels.contains_key(chat.channel())).cloned().collect();
    let private: Vec<_> = private.filter(|chat| !chats.contains(chat)).collect();
    chats.extend(private);
    chats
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
    let markdown = worded(host, place.0, notice);
    host.enqueue(tx, &Queued { choices, ..Queued::new(OutgoingKind::Notice, place, &markdown) }).map(drop)
}
