//! What the host itself says in a chat.

use std::fmt;

use anyhow::Result;

use crate::host::Host;
use crate::store::{Approval, ApprovalState, Queued, Turn, Tx};
use crate::totp::CodeRefused;
use crate::{ChatId, Choice, GroupId, OutgoingKind};

pub(crate) enum Notice<'a> {
    CutShort,
    SetAside,
    Parked,
    TooFast,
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
    // Only the owner is told causes.
    Fault {
        cause: &'a str,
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
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("No approval has that token.")]
    NoSuchApproval,
    #[error("That request had expired, so nothing was run.")]
    Expired,
    #[error("That request was answered already, so nothing more was run.")]
    AlreadyAnswered,
    #[error("That request was withdrawn, so nothing was run.")]
    Withdrawn,
    #[error("This needs a one-time code each time, so it can't be allowed for always.")]
    CodeEachTime,
    #[error("This needs a one-time code. Add the six digits from your authenticator app.")]
    CodeNeeded,
    #[error("This needs a one-time code, but none is set up. Run `rockpool totp enroll`.")]
    NotEnrolled,
    #[error("{0}")]
    Code(CodeRefused),
    #[error("Rockpool is not stopped.")]
    NotStopped,
}

impl fmt::Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = |it: &Approval| match it.scope.as_str() {
            "" => format!("any `{}` in the group `{}`", it.tool, it.group),
            scope => format!("`{}` for `{scope}` in the group `{}`", it.tool, it.group),
        };
        match self {
            Self::CutShort => write!(
                f,
                "I was cut short, so I may not have finished. Ask me to go on if something is missing."
            ),
            Self::SetAside => write!(f, "I couldn't answer that after several tries, so I've set it aside."),
            Self::Parked => {
                write!(f, "I can't answer right now. Your messages are kept, and I'll reply once I can.")
            }
            Self::TooFast => {
                write!(f, "That is too many messages for one minute. I skipped some; ask again shortly.")
            }
            Self::Approval { approval, seconds } => {
                let Approval { token, group, tool, action, needs_code, .. } = approval;
                write!(
                    f,
                    "The group `{group}` wants to run `{tool}`:\n```\n{action}\n```\nAn owner has {seconds} s to answer "
                )?;
                if *needs_code {
                    write!(f, "`{token} approve CODE`, with a one-time code, or `{token} deny`.")
                } else {
                    write!(
                        f,
                        "`{token} approve`, `{token} deny`, or `{token} always` to allow {}.",
                        scope(approval)
                    )
                }
            }
            Self::Answered { approval, always: true } => {
                write!(
                    f,
                    "Approved, and from now on so is {}. `rockpool grants` can undo that.",
                    scope(approval)
                )
            }
            Self::Answered { approval, .. } if approval.state == ApprovalState::Denied => {
                write!(f, "Denied.")
            }
            Self::Answered { .. } => write!(f, "Approved."),
            Self::NoAnswer { approval } => {
                write!(f, "No answer came in time, so `{}` was not run.", approval.tool)
            }
            Self::Refused(refusal) => write!(f, "{refusal}"),
            Self::Stopped => {
                write!(f, "Everything is stopped. New messages are kept until an owner sends /resume.")
            }
            Self::Resumed => write!(f, "Resumed."),
            Self::Paired => write!(f, "You are now an owner. Send /register in a chat to have me serve it."),
            Self::Registered { group, name } => {
                write!(f, "This chat is now in the group `{group}`. Call me with @{name}.")
            }
            Self::AlreadyRegistered { group } => write!(f, "This chat is in the group `{group}` already."),
            Self::NameNeeded => {
                write!(f, "Give the group a name of a-z, 0-9 and -, as in `/register family`.")
            }
            Self::ConfigUnchanged => write!(f, "I couldn't change config.toml. The log says why."),
            Self::Fault { cause } => {
                write!(f, "I can't answer until this is mended. Messages are kept.\n\n{cause}")
            }
            Self::SendFailed { chat, id, cause } => {
                write!(
                    f,
                    "A message to {chat} was refused: {cause}\n\nTo try again: `rockpool outbox resend {id}`"
                )
            }
            Self::SendUnknown { chat, id, cause } => {
                write!(
                    f,
                    "A message to {chat} may not have arrived: {cause}\n\nIf it is missing: `rockpool outbox resend {id}`"
                )
            }
        }
    }
}

pub(crate) fn choice_label(word: &str) -> String {
    match word {
        "approve" => "Approve",
        "deny" => "Deny",
        _ => "Always",
    }
    .into()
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
    host.enqueue(tx, &Queued { choices, ..Queued::new(OutgoingKind::Notice, place, &notice.to_string()) })
}
