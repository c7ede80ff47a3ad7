//! Commands in a chat. The host carries them out in the transaction that stores them, with no model call.

mod acknowledge;
mod everyday;
mod link;
mod parse;
mod reminders;
mod report;

use anyhow::Result;
pub use everyday::{is_command_name, menu};
pub use parse::is_command;
pub(crate) use parse::{Command, Everyday, parse};

use crate::approvals::{self, Answer};
use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::Tx;
use crate::{ChatId, ConfigChange, GroupId, Incoming, Language, estop, pairing};

/// One command, and where it came from.
#[derive(Clone, Copy)]
pub(crate) struct Invocation<'a> {
    pub host: &'a Host,
    pub tx: &'a Tx<'a>,
    pub chat: &'a ChatId,
    pub message: &'a Incoming,
    pub owner: bool,
}

impl Invocation<'_> {
    /// The caller has checked that the sender is an owner, unless the command is `/pair`, an everyday one,
    /// or an answer that they may give.
    pub fn run(&self, command: &Command) -> Result<()> {
        let (tx, settings) = (self.tx, self.host.settings());
        let by = format!("{}:{}", self.chat.channel(), self.message.sender);
        match command {
            Command::Everyday(command) => match settings.group_of(self.chat) {
                Some((group, _)) => match everyday::run(self, group, command)? {
                    answer if answer.is_empty() => Ok(()),
                    answer => self.say(&Notice::Worded(&answer)),
                },
                None => self.say(&Notice::NotRegistered),
            },
            Command::Pair { code } => self.pair(code),
            Command::Link { code } => self.link(code),
            Command::Register { name } => self.register(name.as_deref()),
            Command::Estop => estop::stop(tx, &by).and_then(|()| self.say(&Notice::Stopped)),
            Command::Resume { code } => {
                match estop::resume(
                    tx,
                    settings.autonomy.resume_needs_code(),
                    (settings.totp.as_ref(), code.as_deref()),
                )? {
                    Ok(()) => self.say(&Notice::Resumed),
                    Err(refusal) => self.say(&Notice::Refused(&refusal)),
                }
            }
            // A grant would hold for everyone in the group.
            Command::Answer { token, answer: Answer::Always, .. }
                if !self.owner && tx.approval(token)?.is_some_and(|it| !it.group.is_private()) =>
            {
                self.say(&Notice::Worded(&crate::types::words!(self.language(), "always-is-owners")))
            }
            Command::Answer { token, answer, code } => {
                match approvals::answer(tx, token, *answer, &by, (settings.totp.as_ref(), code.as_deref()))? {
                    Ok(approval) => {
                        tx.note_answer_told(token, (self.chat, self.message.place.thread.as_deref()))?;
                        self.say(&Notice::Answered { approval: &approval, always: *answer == Answer::Always })
                    }
                    Err(refusal) => self.say(&Notice::Refused(&refusal)),
                }
            }
        }
    }

    /// Tells a member, once for each approval, why their answer did nothing.
    pub fn refuse_answer(&self, group: &GroupId, token: &str) -> Result<()> {
        let is_first = self.tx.tries_to_answer((group, self.chat), &self.message.sender, token)? == 1;
        if is_first && self.tx.approval(token)?.is_some() { self.say(&Notice::OwnersAnswer) } else { Ok(()) }
    }

    /// A wrong code gets silence, like anything else from a stranger.
    fn pair(&self, code: &str) -> Result<()> {
        let settings = self.host.settings();
        let sender = format!("{}:{}", self.chat.channel(), self.message.sender);
        if self.owner || !pairing::redeem(self.tx, &sender, code)? {
            return Ok(());
        }
        let vacant = settings.groups.get(&GroupId::main()).is_some_and(|main| main.chats.is_empty());
        let becomes_main = vacant && self.message.private && settings.group_of(self.chat).is_none();
        let owner =
            ConfigChange::AddOwner { channel: self.chat.channel().into(), id: self.message.sender.clone() };
        let main =
            becomes_main.then(|| ConfigChange::AddChat { group: GroupId::main(), chat: self.chat.clone() });
        self.change([owner].into_iter().chain(main), &Notice::Paired)
    }

    fn register(&self, name: Option<&str>) -> Result<()> {
        let settings = self.host.settings();
        if let Some((group, _)) = settings.group_of(self.chat) {
            return self.say(&Notice::AlreadyRegistered { group });
        }
        // A name taken from the title never joins an existing group: whoever chose the title would choose whose files it sees.
        // A removed group's folder is still there.
        let unused = |it: &GroupId| {
            !settings.groups.contains_key(it) && !self.host.home.groups().join(it.as_str()).exists()
        };
        let from_title = || GroupId::from_title(&self.message.chat_title).filter(unused);
        match name.map_or_else(from_title, |name| name.parse().ok()) {
            Some(group) => {
                let change = ConfigChange::AddChat { group: group.clone(), chat: self.chat.clone() };
                self.change([change], &Notice::Registered { group: &group, name: &settings.name })
            }
            None => self.say(&Notice::NameNeeded),
        }
    }

    fn change(&self, changes: impl IntoIterator<Item = ConfigChange>, done: &Notice) -> Result<()> {
        match changes.into_iter().try_for_each(|change| self.host.change_config(&change)) {
            Ok(()) => self.say(done),
            Err(error) => {
                tracing::error!("{error:#}");
                self.say(&Notice::ConfigUnchanged)
            }
        }
    }

    fn language(&self) -> Language {
        self.host.settings().language_in(self.chat)
    }

    fn sign(&self) -> &'static str {
        notice::command_sign(self.host, self.chat)
    }

    fn say(&self, notice: &Notice) -> Result<()> {
        notice::say(self.host, self.tx, (self.chat, self.message.place.thread.as_deref()), notice)
    }
}
