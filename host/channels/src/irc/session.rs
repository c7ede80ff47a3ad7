//! One connection's life. It asks the server one thing at a time, so each reply has one possible cause, and
//! the server never has enough of our lines waiting to call it a flood.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, anyhow};
use irc_proto::{Command, Message};
use rockpool_supervisor::Inbox;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::hear::Heard;
use super::link::{Link, Numeric, SILENT};
use super::login::Welcome;
use super::rooms::Rooms;
use super::speak::Request;
use super::{Irc, Online};
use crate::net::Backoff;

const BURST: u32 = 4;
/// How often the config and the clocks are looked at.
const TICK: Duration = Duration::from_secs(1);
const NICK_AGAIN: Duration = Duration::from_secs(60);
const MOST_REPLIES: usize = 100;

pub struct Session<'a> {
    irc: &'a Irc,
    pub inbox: &'a Inbox,
    pub link: Link,
    pub us: Welcome,
    pub rooms: Rooms,
    /// What is not stored yet, oldest first.
    pub heard: VecDeque<Heard>,
    /// The nick that WHOIS is being asked about, until its holder lets go of it.
    pub watched: Option<String>,
    /// For when the server says that we ask WHOIS too often.
    pub whois_again: Backoff,
    /// A nick that is to be told why it was not heard.
    pub to_advise: Option<String>,
    /// When the lines sent so far will have been paid for.
    paid_at: Instant,
    nick_due: Instant,
    questions: u64,
}

impl<'a> Session<'a> {
    pub fn new(irc: &'a Irc, inbox: &'a Inbox, link: Link, us: Welcome) -> Self {
        let now = Instant::now();
        Self {
            irc,
            inbox,
            link,
            us,
            rooms: Rooms::default(),
            heard: VecDeque::new(),
            watched: None,
            whois_again: Backoff::new(),
            to_advise: None,
            paid_at: now,
            nick_due: now + NICK_AGAIN,
            questions: 0,
        }
    }

    /// Returns what ended the connection.
    pub async fn run(mut self) -> anyhow::Error {
        let Err(problem) = self.serve().await;
        self.irc.online.send_replace(None);
        self.give_up_on(|_| true);
        self.store();
        self.forget_rooms();
        problem
    }

    async fn serve(&mut self) -> Result<Infallible> {
        if let Some(mode) = self.us.bot_mode {
            self.ask(&format!("MODE {} +{mode}", self.us.nick)).await?;
        }
        self.report_nick();
        self.tend_rooms().await?;
        let (requests, mut waiting) = mpsc::unbounded_channel::<Request>();
        self.irc.online.send_replace(Some(Online { requests, out_of_reach: HashSet::new() }));
        self.inbox.health(None);
        let mut tick = Box::pin(sleep(TICK));
        loop {
            tokio::select! {
                message = self.link.read() => self.take(message?).await?,
                Some(request) = waiting.recv() => self.speak(request).await?,
                () = sleep(self.whois_again.wait()), if self.heard.iter().any(Heard::is_unidentified) => {
                    self.identify().await?;
                }
                () = &mut tick => {
                    self.upkeep().await?;
                    tick.set(sleep(TICK));
                }
            }
        }
    }

    async fn upkeep(&mut self) -> Result<()> {
        self.store();
        self.tend_rooms().await?;
        if self.lacks_nick() && self.nick_due <= Instant::now() {
            self.nick_due = Instant::now() + NICK_AGAIN;
            self.pace().await?;
            self.ask(&format!("NICK {}", self.irc.login.nick)).await?;
        }
        // Only when nothing else is being sent, so that strangers cannot crowd replies out.
        if let Some(nick) = self.to_advise.take_if(|_| self.paid_at <= Instant::now()) {
            self.pace().await?;
            self.ask(&format!("NOTICE {nick} :Log in to your account on this network, and say that again."))
                .await?;
        }
        if self.link.last_heard.elapsed() >= self.irc.login.patience {
            self.catch_up().await?;
        }
        Ok(())
    }

    /// Waits for our turn to send a line, and listens meanwhile.
    pub async fn pace(&mut self) -> Result<()> {
        let now = Instant::now();
        self.paid_at = self.paid_at.max(now) + self.irc.pace;
        let turn = now + (self.paid_at - now).saturating_sub(self.irc.pace * BURST);
        while Instant::now() < turn
            && let Ok(message) = timeout_at(turn, self.link.read()).await
        {
            self.take(message?).await?;
        }
        Ok(())
    }

    /// Sends a line, and returns the numbered replies to it.
    pub async fn ask(&mut self, line: &str) -> Result<Vec<Numeric>> {
        self.link.write(line).await?;
        self.catch_up().await
    }

    /// A server takes lines in order, so its PONG shows that it has dealt with all that we sent before.
    async fn catch_up(&mut self) -> Result<Vec<Numeric>> {
        self.questions += 1;
        let token = format!("rockpool{}", self.questions);
        self.link.write(&format!("PING :{token}")).await?;
        let (deadline, mut replies) = (Instant::now() + self.irc.login.patience, Vec::new());
        loop {
            let message = timeout_at(deadline, self.link.read()).await.map_err(|_| anyhow!(SILENT))??;
            if let Command::PONG(first, second) = &message.command
                && *second.as_ref().unwrap_or(first) == token
            {
                return Ok(replies);
            }
            replies.extend(Numeric::of(&message).filter(|_| replies.len() < MOST_REPLIES));
            self.take(message).await?;
        }
    }

    /// Deals with a line that we did not ask for.
    async fn take(&mut self, message: Message) -> Result<()> {
        let from = message.source_nickname().unwrap_or_default();
        let is_us = self.is_us(from);
        match &message.command {
            Command::PING(token, _) => self.link.pong(token).await?,
            Command::PRIVMSG(target, text) if !is_us => self.hear(&message, target, Some(text)),
            Command::INVITE(nick, channel) if self.is_us(nick) => self.hear(&message, channel, None),
            Command::JOIN(channel, ..) if is_us => self.entered(channel),
            Command::JOIN(..) => self.may_reach(from),
            Command::PART(channel, _) if is_us => self.left(channel, None),
            Command::KICK(channel, nick, _) if self.is_us(nick) => self.left(channel, Some(from)),
            Command::NICK(new) if is_us => {
                self.us.nick.clone_from(new);
                self.report_nick();
            }
            Command::NICK(new) => {
                self.let_go(from);
                self.follow(from, new);
            }
            Command::QUIT(_) => self.let_go(from),
            Command::Raw(kind, _) if kind.parse::<u16>().is_err() => self.link.skipped.note(kind),
            _ => {}
        }
        Ok(())
    }

    /// Whoever has this nick from now on may be someone else.
    fn let_go(&mut self, nick: &str) {
        let casing = self.us.casing;
        self.watched.take_if(|it| casing.same(it, nick));
        self.give_up_on(|it| casing.same(it, nick));
        self.store();
        if casing.same(nick, &self.irc.login.nick) {
            self.nick_due = Instant::now();
        }
    }

    pub fn is_us(&self, nick: &str) -> bool {
        self.us.casing.same(nick, &self.us.nick)
    }

    fn lacks_nick(&self) -> bool {
        !self.is_us(&self.irc.login.nick)
    }

    fn report_nick(&self) {
        let (wanted, nick) = (&self.irc.login.nick, &self.us.nick);
        let problem =
            format!("the nick {wanted} is not free, so the assistant is {nick}; wait, or change `nick`");
        self.inbox.warn("nick", self.lacks_nick().then_some(problem));
    }

    /// Holds back sends to this chat for a while.
    pub fn cannot_reach(&self, chat: &str) {
        self.irc
            .online
            .send_if_modified(|it| it.as_mut().is_some_and(|it| it.out_of_reach.insert(chat.into())));
    }

    pub fn may_reach(&self, chat: &str) {
        self.irc.online.send_if_modified(|online| {
            let Some(Online { out_of_reach, .. }) = online else { return false };
            out_of_reach.extract_if(|it| self.us.casing.same(it, chat)).count() > 0
        });
    }
}
