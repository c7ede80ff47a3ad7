//! From a new connection to the server's welcome: capabilities, SASL and a free nick.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use irc_proto::{CapSubCommand, Command};
use rockpool_ipc::text::prefix;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::link::{Link, Numeric, SILENT};
use super::names::Casing;
use crate::net::tls::Server;

/// `batch` marks the history that some servers replay, and `message-tags` brings ids and marks bots.
const WANTED: [&str; 3] = ["account-tag", "batch", "message-tags"];
/// 400 characters of Base64.
const SASL_CHUNK: usize = 300;

pub struct Login {
    pub server: Server,
    pub nick: String,
    pub account: String,
    pub password: Option<SecretString>,
    pub patience: Duration,
}

/// What the server told us as we came in.
#[derive(Default)]
pub struct Welcome {
    pub nick: String,
    pub casing: Casing,
    /// Each message says whose account it is from.
    pub tags_accounts: bool,
    /// The user mode that marks a bot.
    pub bot_mode: Option<char>,
}

/// Trying again soon would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

impl Login {
    pub async fn enter(&self) -> Result<(Link, Welcome)> {
        let mut link = Link::new(self.server.connect().await?, self.patience);
        let welcome = timeout(self.patience, self.register(&mut link)).await;
        let welcome = welcome.map_err(|_| anyhow!("{SILENT}, and the scheme and port in `server`"))??;
        Ok((link, welcome))
    }

    async fn register(&self, link: &mut Link) -> Result<Welcome> {
        let mut welcome = Welcome { nick: self.nick.clone(), ..Welcome::default() };
        let (mut asked, mut digits, mut logged_in) = (Vec::new(), 1..=9, false);
        let no_sasl = || {
            Refused("the IRC server offers no SASL login; remove `password`, or use another server".into())
        };
        for line in ["CAP LS 302", &format!("NICK {}", self.nick), "USER rockpool 0 * :Rockpool"] {
            link.write(line).await?;
        }
        loop {
            let message = link.read().await?;
            match &message.command {
                Command::PING(token, _) => link.pong(token).await?,
                Command::CAP(_, CapSubCommand::LS, first, more) => {
                    let offered = more.as_ref().or(first.as_ref()).map_or("", String::as_str);
                    let sasl = self.password.as_ref().map(|_| "sasl");
                    let offered =
                        |name: &&str| offered.split(' ').any(|it| it.split('=').next() == Some(*name));
                    asked.extend(WANTED.into_iter().chain(sasl).filter(offered));
                    // Only the list's last line has no `*` before it.
                    if more.is_none() {
                        ensure!(sasl.is_none() || asked.contains(&"sasl"), no_sasl());
                        let request = format!("CAP REQ :{}", asked.join(" "));
                        link.write(if asked.is_empty() { "CAP END" } else { &request }).await?;
                    }
                }
                Command::CAP(_, answer @ (CapSubCommand::ACK | CapSubCommand::NAK), ..) => {
                    let granted = *answer == CapSubCommand::ACK;
                    ensure!(granted || self.password.is_none(), no_sasl());
                    welcome.tags_accounts = granted && asked.contains(&"account-tag");
                    link.write(if self.password.is_some() { "AUTHENTICATE PLAIN" } else { "CAP END" })
                        .await?;
                }
                Command::AUTHENTICATE(_) => self.authenticate(link).await?,
                Command::Response(irc_proto::Response::RPL_WELCOME, words) => {
                    ensure!(logged_in || self.password.is_none(), no_sasl());
                    welcome.nick = words.first().cloned().unwrap_or(welcome.nick);
                }
                _ => {}
            }
            let Some(reply) = Numeric::of(&message) else { continue };
            let refused = |what: &str, fix: &str| {
                Refused(format!("the IRC server refused {what}: {}; {fix}", reply.cause()))
            };
            match reply.code {
                5 => reply.words.iter().for_each(|word| welcome.note(word)),
                // The message of the day ends the welcome.
                376 | 422 => return Ok(welcome),
                433 | 436 | 437 => {
                    let Some(digit) = digits.next() else { bail!(refused("ten nicks", "change `nick`")) };
                    // Every server takes nine characters.
                    link.write(&format!("NICK {}{digit}", prefix(&self.nick, 8))).await?;
                }
                903 => {
                    logged_in = true;
                    link.write("CAP END").await?;
                }
                432 => bail!(refused("the nick", "change `nick`")),
                463..=465 => bail!(refused("the connection", "ask its operator, or use another server")),
                902 | 904..=906 => bail!(refused("the login", "check `account` and `password`")),
                _ => {}
            }
        }
    }

    async fn authenticate(&self, link: &mut Link) -> Result<()> {
        let Some(password) = &self.password else { return Ok(()) };
        let plain = format!("\0{}\0{}", self.account, password.expose_secret());
        for chunk in plain.as_bytes().chunks(SASL_CHUNK) {
            link.write(&format!("AUTHENTICATE {}", STANDARD.encode(chunk))).await?;
        }
        // After a full line, the server waits for more.
        if plain.len().div_ceil(3).is_multiple_of(SASL_CHUNK / 3) {
            link.write("AUTHENTICATE +").await?;
        }
        Ok(())
    }
}

impl Welcome {
    fn note(&mut self, feature: &str) {
        match feature.split_once('=') {
            Some(("CASEMAPPING", name)) => self.casing = Casing::named(name),
            Some(("BOT", mode)) => self.bot_mode = mode.chars().next(),
            _ => {}
        }
    }
}
