//! Sending a line, and finding the nick behind a private chat.

use anyhow::Result;
use rockpool_supervisor::SendError;
use tokio::sync::watch;

use super::names::{Listed, is_account, is_channel, is_nick};
use super::session::Session;

pub struct Request {
    pub chat: String,
    pub text: String,
    /// Always what would be true if the connection ended now. It is final once the request is dropped.
    pub outcome: watch::Sender<Result<(), SendError>>,
}

pub fn later(cause: impl Into<String>) -> SendError {
    SendError::Later { cause: cause.into(), wait: None }
}

impl Session<'_> {
    pub async fn speak(&mut self, Request { chat, text, outcome }: Request) -> Result<()> {
        let target = match self.target(&chat).await? {
            Ok(target) => target,
            Err(error) => {
                outcome.send_modify(|it| *it = Err(error));
                return Ok(());
            }
        };
        let doubt = SendError::Unknown("the connection to IRC ended before the server confirmed it".into());
        outcome.send_modify(|it| *it = Err(doubt));
        let replies = self.ask(&format!("PRIVMSG {target} :{text}")).await?;
        let result = match replies.iter().find(|it| it.is_error()) {
            None => Ok(()),
            // Someone who has just left may come back.
            Some(it) if it.means_slow_down() || it.code == 401 && !is_channel(&chat) => {
                Err(later(it.cause()))
            }
            Some(it) => Err(SendError::Refused(it.cause())),
        };
        outcome.send_modify(|it| *it = result);
        Ok(())
    }

    /// Waits for our turn, and says where a line for this chat is to go at once.
    async fn target(&mut self, chat: &str) -> Result<Result<String, SendError>> {
        let cause = if is_channel(chat) {
            self.pace().await?;
            if self.is_inside(chat) {
                return Ok(Ok(chat.into()));
            }
            format!("the assistant is not in {chat}")
        } else if is_account(chat) {
            let mut nicks: Vec<_> = self.last_nick(chat).into_iter().chain([chat.to_owned()]).collect();
            nicks.dedup_by(|one, other| self.us.casing.same(one, other));
            for nick in nicks.into_iter().filter(|it| is_nick(it)) {
                self.pace().await?;
                let account = match self.whois(&nick).await? {
                    Ok(holder) => holder.and_then(|it| it.account),
                    Err(cause) => return Ok(Err(later(cause))),
                };
                if account.is_some_and(|it| self.us.casing.same(&it, chat)) {
                    return Ok(Ok(nick));
                }
            }
            format!("{chat} is not on IRC, or not logged in")
        } else {
            let cause = format!("{chat:?} is neither a #channel nor an account; mend `chats` in config.toml");
            return Ok(Err(SendError::Refused(cause)));
        };
        self.cannot_reach(chat);
        // The wait is in `ready`, which ends it as soon as there is news.
        Ok(Err(SendError::Later { cause, wait: Some(std::time::Duration::ZERO) }))
    }

    /// Notes where to look for an account. It is only a hint: WHOIS decides before each line.
    pub fn remember(&self, account: &str, nick: &str) -> Result<()> {
        self.may_reach(account);
        if self.last_nick(account).as_deref() == Some(nick) {
            return Ok(());
        }
        self.inbox.keep(&self.nick_key(account), nick)
    }

    pub fn follow(&self, old: &str, new: &str) {
        let Listed { owners, chats, .. } = Listed::now(self.inbox);
        for account in owners.iter().chain(&chats).filter(|it| self.last_nick(it).as_deref() == Some(old)) {
            if let Err(error) = self.remember(account, new) {
                tracing::error!("{error:#}");
            }
        }
    }

    fn last_nick(&self, account: &str) -> Option<String> {
        self.inbox.kept(&self.nick_key(account)).inspect_err(|error| tracing::error!("{error:#}")).ok()?
    }

    fn nick_key(&self, account: &str) -> String {
        format!("nick of {}", self.us.casing.fold(account))
    }
}
