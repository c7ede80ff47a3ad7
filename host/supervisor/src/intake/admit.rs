//! What an arriving message is: a command, a trigger, context, or nothing to us.

use anyhow::Result;

use super::commands::{self, Command, Invocation};
use super::interpret::interpret;
use super::{private_request, trigger};
use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::{Role, Tx};
use crate::{ChatId, GroupConfig, GroupId, Incoming, Settings, Trigger, estop, hearing, paste};

/// Stores the message if its chat is registered, and acts on it if it is a command.
pub(crate) fn admit(host: &Host, tx: &Tx, chat: &ChatId, message: &Incoming) -> Result<()> {
    let Some(message) = &interpret(host, tx, chat, message)? else { return Ok(()) };
    // Read for each message: the one before may have registered this chat.
    let settings = host.settings();
    let owner = settings.is_owner(chat.channel(), &message.sender);
    let command = match commands::parse(&message.text, &settings.name, message.addressed) {
        Some(Command::Answer { token, .. }) if is_a_word(tx, &token, owner)? => None,
        command => command.filter(|_| message.revision == 0),
    };
    let known = tx.is_private(chat)?.is_some();
    tx.saw_chat(chat, message)?;
    let (call, main) = (Invocation { host, tx, chat, message, owner }, GroupId::main());
    let command = match call.reply_to_reminder()?.or(command) {
        None => call.acknowledgement()?,
        command => command,
    };
    if call.answers_reminder_unserved(command.as_ref())? || call.acknowledges_unserved(command.as_ref())? {
        return Ok(());
    }
    let place = (chat, message.place.thread.as_deref());
    let private_chat = host.channels.get(chat.channel()).and_then(|it| it.private_chat(&message.sender));
    let owners_own = private_chat.as_deref() == Some(chat.on_platform());
    if owner && (owners_own || settings.serves(&main, chat)) && !settings.takes_requests(chat.channel()) {
        tx.retry_owners_notices(chat)?;
    }
    match (settings.group_of(chat), command) {
        // Never stored, as its sender is a stranger until it has worked.
        (_, Some(command @ Command::Pair { .. })) => return call.run(&command),
        // The code is the proof, wherever it is sent from.
        (_, Some(Command::Link { code })) => return call.link(&code),
        // On the owner's own number, a chat that is not registered may be with a friend, and must hear nothing.
        (group, Some(command))
            if owner && (group.is_some() || owners_own || matches!(command, Command::Register { .. })) =>
        {
            if tx.add_message(group.map_or(&main, |(id, _)| id), chat, message, Role::Command, owner)? {
                return call.run(&command);
            }
        }
        (Some((group, config)), command) => {
            let mut role = match (role(&settings, (group, config), chat, message, owner), &command) {
                (role, None) => role,
                (Role::Trigger | Role::Context, Some(Command::Everyday(_))) => Role::Command,
                (Role::Trigger | Role::Context, Some(Command::Answer { token, .. }))
                    if tx.may_answer(token, tx.person_id(chat.channel(), &message.sender)?)? =>
                {
                    Role::Command
                }
                (Role::Trigger | Role::Context, Some(_)) => Role::OwnersOnly,
                _ => Role::NotAllowed,
            };
            // Mending a typo afterwards asks for no second answer.
            if role == Role::Trigger && message.revision != 0 && tx.was_answered(group, chat, message)? {
                role = Role::Context;
            }
            let mut first_over = false;
            if matches!(role, Role::Trigger | Role::Command) && !owner {
                let (taken, refused) = tx.last_minute(chat, message)?;
                if taken >= config.messages_per_minute.unwrap_or(settings.limits.messages_per_minute).get() {
                    (role, first_over) = (Role::RateLimited, refused == 0);
                }
            }
            if !tx.add_message(group, chat, message, role, owner)? {
                return Ok(());
            }
            if let (Role::Command, Some(command)) = (role, &command) {
                return call.run(command);
            }
            if let (Role::OwnersOnly, Some(Command::Answer { token, .. })) = (role, &command) {
                return call.refuse_answer(group, token);
            }
            hearing::expect(host, tx, message, role)?;
            let due = paste::join(host, tx, (group, chat), role)?;
            // It follows what an aside is answering, so no other run may take it up meanwhile.
            if !due.is_empty() && tx.has_aside(place, &message.sender)? && tx.has_room_for_aside(chat)? {
                tx.add_aside((group, chat), &due)?;
            }
            if first_over {
                notice::say(host, tx, place, &Notice::TooFast)?;
            } else if role == Role::Trigger
                && estop::is_stopped(tx)?
                && !settings.is_console(chat)
                && estop::first_to_wait(tx, chat)?
            {
                notice::say(host, tx, place, &Notice::Parked)?;
            }
        }
        // An answer to an approval is no wish to talk in private.
        (None, Some(Command::Answer { .. })) => {}
        (None, _) if private_request::hold(host, tx, chat, message)? => {}
        (None, _) if known => {}
        (None, _) => tracing::info!(
            "{chat} is not registered; an owner can send /register there, or run `rockpool group add NAME {chat}`"
        ),
    }
    Ok(())
}

/// "thanks always" has the shape of an answer. While an owner is being asked, theirs is taken for a mistyped one.
fn is_a_word(tx: &Tx, token: &str, owner: bool) -> Result<bool> {
    Ok(token.bytes().all(|it| it.is_ascii_alphabetic())
        && tx.approval(token)?.is_none()
        && (!owner || tx.pending_approvals()?.is_empty()))
}

pub(crate) fn role(
    settings: &Settings,
    (group, config): (&GroupId, &GroupConfig),
    chat: &ChatId,
    message: &Incoming,
    owner: bool,
) -> Role {
    // Whoever is not allowed is not overheard either: the agent would act on their words all the same.
    let allowed = owner || config.hears(group, chat, &message.sender);
    let always = config.trigger.map_or(message.private, |trigger| trigger == Trigger::Always);
    if !allowed {
        Role::NotAllowed
    } else if message.is_happening || message.reaction.is_some() && !message.addressed {
        Role::Context
    } else if always || message.addressed || trigger::mentions(&message.text, &settings.name) {
        Role::Trigger
    } else {
        Role::Context
    }
}
