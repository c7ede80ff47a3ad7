//! The receiving loop, and how far it has read.

use std::collections::HashSet;
use std::convert::Infallible;

use anyhow::{Context, Result};
use jiff::Timestamp;
use rockpool_supervisor::Inbox;
use serde::{Deserialize, Serialize};

use super::imap::{Entry, Imap};
use super::incoming::{self, Arrival};
use super::screen::{self, Skipped};
use super::{AFTER_REFUSED_LOGIN, Account, MAX_MAIL_BYTES, RefusedLogin, bounce};
use crate::net::Backoff;
use crate::unreadable;

/// Read first. It holds the header, most mails whole, and all that a stranger can have to say: a command.
const START_BYTES: usize = 128 << 10;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    validity: u32,
    uid: u32,
    /// Mail that arrived before this second has been dealt with, or is older than the first start.
    second: i64,
    /// After the server has renumbered the folder: its last UID then, and `second` then.
    renumbered: (u32, i64),
}

pub async fn run(account: &Account, inbox: &Inbox) {
    let mut watcher = Watcher { account, inbox, logged: HashSet::new() };
    let mut backoff = Backoff::new();
    loop {
        let Err(error) = watcher.follow().await;
        let Some(&refused) = error.downcast_ref::<RefusedLogin>() else {
            backoff.after(inbox, &error, None).await;
            continue;
        };
        // The server's own words may differ each time, and would then alert each time.
        tracing::warn!("{error:#}");
        inbox.alert(&refused.to_string());
        backoff.after(inbox, &refused.into(), Some(AFTER_REFUSED_LOGIN)).await;
    }
}

struct Watcher<'a> {
    account: &'a Account,
    inbox: &'a Inbox,
    logged: HashSet<Skipped>,
}

impl Watcher<'_> {
    async fn follow(&mut self) -> Result<Infallible> {
        let mut imap = Imap::open(self.account).await?;
        let mut cursor = self.resume(&mut imap).await?;
        loop {
            let mut entries = imap.list(&format!("{}:*", cursor.uid.saturating_add(1))).await?;
            entries.retain(|entry| entry.uid > cursor.uid);
            if entries.is_empty() {
                self.inbox.health(None);
                imap.idle().await?;
            }
            for entry in entries {
                let (last_old, dealt_with) = cursor.renumbered;
                let second = entry.arrived.unwrap_or_default().as_second();
                cursor.uid = entry.uid;
                if entry.uid > last_old || second >= dealt_with {
                    self.take(&mut imap, &entry).await?;
                    cursor.second = cursor.second.max(second.min(Timestamp::now().as_second()));
                    self.keep(&cursor)?;
                }
            }
        }
    }

    async fn resume(&self, imap: &mut Imap<'_>) -> Result<Cursor> {
        let kept = match unreadable::kept::<Cursor>(self.inbox, &self.key())? {
            Some(cursor) if cursor.validity == imap.validity => return Ok(cursor),
            other => other,
        };
        let (newest, validity) = (imap.list("*").await?.pop().unwrap_or_default(), imap.validity);
        let cursor = match kept {
            // The inbox drops what it has had already.
            Some(Cursor { second, .. }) => {
                Cursor { validity, uid: 0, second, renumbered: (newest.uid, second) }
            }
            None => {
                let after_newest = newest.arrived.unwrap_or_default().as_second() + 1;
                let second = after_newest.max(Timestamp::now().as_second());
                Cursor { validity, uid: newest.uid, second, ..Cursor::default() }
            }
        };
        self.keep(&cursor).map(|()| cursor)
    }

    async fn take(&mut self, imap: &mut Imap<'_>, entry: &Entry) -> Result<()> {
        let Some(mut raw) = imap.read(entry.uid, 0..START_BYTES).await? else { return Ok(()) };
        let letter = match screen::letter(self.account, &raw) {
            Ok(letter) => letter,
            Err((why, claimed)) => {
                self.skip(why, claimed.as_deref());
                return match (why, claimed.filter(|sender| self.knows(sender))) {
                    (Skipped::Automatic, _) => bounce::record(self.inbox, &raw),
                    (Skipped::Unreadable, Some(sender)) => unreadable::event(self.inbox, &sender, why),
                    _ => Ok(()),
                };
            }
        };
        let known = self.knows(&letter.sender);
        if known {
            self.inbox.warn(&format!("mail from {}", letter.sender), None);
        }
        if known && raw.len() >= START_BYTES && entry.size <= MAX_MAIL_BYTES {
            let Some(whole) = imap.read(entry.uid, 0..MAX_MAIL_BYTES).await? else { return Ok(()) };
            raw = whole;
        }
        let arrival = Arrival {
            account: self.account.address.to_string(),
            validity: imap.validity,
            uid: entry.uid,
            size: entry.size,
            time: entry.arrived.unwrap_or_default(),
        };
        let inbox = self.inbox.clone();
        let read = tokio::task::spawn_blocking(move || incoming::read(&inbox, &arrival, letter, &raw));
        self.inbox.accept(&[read.await??]).context("cannot store a mail; it waits in the mailbox")
    }

    fn skip(&mut self, why: Skipped, claimed: Option<&str>) {
        if self.logged.insert(why) {
            tracing::info!("skipped a mail, and will skip its like without a word: {why}");
        }
        if let Some(sender) = claimed.filter(|sender| self.knows(sender)) {
            self.inbox.warn(&format!("mail from {sender}"), Some(format!("one was skipped: {why}")));
        }
    }

    fn knows(&self, sender: &str) -> bool {
        let owners = self.inbox.settings().owners_on(self.inbox.channel());
        self.inbox.is_registered(sender) || owners.iter().any(|owner| owner == sender)
    }

    fn keep(&self, cursor: &Cursor) -> Result<()> {
        self.inbox.keep(&self.key(), &serde_json::to_string(cursor)?)
    }

    fn key(&self) -> String {
        format!("cursor.1 {} {}", self.account.address, self.account.folder)
    }
}
