//! One read-only IMAP connection.
//!
//! It reads the responses itself: the library's `fetch` takes a refusal or a cut connection for an
//! empty answer, which would look like a deleted mail.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_imap::error::Error;
use async_imap::imap_proto::{AttributeValue, MailboxDatum, RequestId, Response, Status};
use async_imap::{Client, Session};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use jiff::Timestamp;
use secrecy::ExposeSecret;
use tokio::time::timeout;

use super::{Account, RefusedLogin};
use crate::net::tls::Stream;

const DEADLINE: Duration = Duration::from_secs(45);
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(600);
/// IDLE is renewed this often, which shows whether the connection lives.
const IDLE: Duration = Duration::from_secs(120);
const SILENT: &str = "the IMAP server does not answer; check the network, and the port and scheme of `imap`";

pub struct Imap<'a> {
    account: &'a Account,
    session: Session<Stream>,
    /// The folder's UIDVALIDITY.
    pub validity: u32,
    /// The server has announced mail since the last [`Self::list`] began.
    news: bool,
}

#[derive(Default)]
pub struct Entry {
    pub uid: u32,
    pub size: usize,
    /// By the server's clock, which no sender sets.
    pub arrived: Option<Timestamp>,
    bytes: Option<Vec<u8>>,
}

enum Event {
    Entry(Entry),
    Continue,
    Done,
    Other,
}

impl<'a> Imap<'a> {
    pub async fn open(account: &'a Account) -> Result<Self> {
        timeout(DEADLINE, Self::log_in(account)).await.context(SILENT)?
    }

    async fn log_in(account: &'a Account) -> Result<Self> {
        let Account { imap: server, username, password, folder, .. } = account;
        let mut client = Client::new(server.connect().await?);
        client.read_response().await.ok().flatten().context(SILENT)?;
        if account.needs_starttls(server) {
            let started = client.run_command_and_check_ok("STARTTLS", None).await;
            started.ok().context("the IMAP server refuses STARTTLS, so it got no password; try imaps://")?;
            client = Client::new(server.secure(client.into_inner()).await?);
        }
        let mut session = match client.login(username, password.expose_secret()).await {
            Ok(session) => session,
            Err((Error::No(words), _)) if !words.to_ascii_lowercase().contains("unavailable") => {
                return Err(account.quote(words).context(RefusedLogin("IMAP")));
            }
            Err((error, _)) => return Err(account.quote(error).context("cannot log in to the IMAP server")),
        };
        let cannot_open = || format!("cannot open the folder {folder:?}; check `folder`");
        let opened = session.examine(utf7(folder)).await.map_err(|error| account.quote(error));
        let validity = opened.with_context(cannot_open)?.uid_validity.with_context(cannot_open)?;
        Ok(Self { account, session, validity, news: false })
    }

    /// The mails with these UIDs, in order. A set that ends in `*` always has the newest.
    pub async fn list(&mut self, uids: &str) -> Result<Vec<Entry>> {
        self.news = false;
        let mut entries = self.fetch(&format!("{uids} (UID RFC822.SIZE INTERNALDATE)"), DEADLINE).await?;
        // The rest tell of flags that another client changed.
        entries.retain(|entry| entry.arrived.is_some());
        entries.sort_by_key(|entry| entry.uid);
        Ok(entries)
    }

    /// As much of this range as the mail has, or `None` if it was deleted.
    pub async fn read(&mut self, uid: u32, range: Range<usize>) -> Result<Option<Vec<u8>>> {
        let request = format!("{uid} (UID BODY.PEEK[]<{}.{}>)", range.start, range.len());
        let entries = self.fetch(&request, DOWNLOAD_DEADLINE).await.with_context(|| {
            format!("cannot read the mail with UID {uid}; if this lasts, move it out of the folder")
        })?;
        Ok(entries.into_iter().filter(|entry| entry.uid == uid).find_map(|entry| entry.bytes))
    }

    /// Returns when there may be new mail.
    pub async fn idle(&mut self) -> Result<()> {
        if self.news {
            return Ok(());
        }
        let tag = self.session.run_command("IDLE").await?;
        while !matches!(timeout(DEADLINE, self.next(&tag)).await.context(SILENT)??, Event::Continue) {}
        let news = async {
            while !self.news {
                self.next(&tag).await?;
            }
            anyhow::Ok(())
        };
        timeout(IDLE, news).await.unwrap_or(Ok(()))?;
        self.session.run_command_untagged("DONE").await?;
        self.finish(&tag, DEADLINE).await.map(drop)
    }

    pub async fn close(mut self) {
        timeout(Duration::from_secs(2), self.session.logout()).await.ok();
    }

    async fn fetch(&mut self, request: &str, deadline: Duration) -> Result<Vec<Entry>> {
        let tag = self.session.run_command(format!("UID FETCH {request}")).await?;
        self.finish(&tag, deadline).await
    }

    async fn finish(&mut self, tag: &RequestId, deadline: Duration) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        loop {
            match timeout(deadline, self.next(tag)).await.context(SILENT)?? {
                Event::Entry(entry) => entries.push(entry),
                Event::Done => return Ok(entries),
                Event::Continue | Event::Other => {}
            }
        }
    }

    async fn next(&mut self, awaited: &RequestId) -> Result<Event> {
        const LOST: &str = "the connection to the IMAP server was lost";
        let account = self.account;
        let response = self.session.read_response().await.map_err(|error| account.quote(error));
        let response = response.context(LOST)?.context(LOST)?;
        Ok(match response.parsed() {
            Response::Fetch(_, attributes) => Event::Entry(entry(attributes)),
            Response::Continue { .. } => Event::Continue,
            Response::Done { tag, status: Status::Ok, .. } if tag == awaited => Event::Done,
            Response::Done { outcome, .. } => {
                let words = account.quote(outcome.information.as_deref().unwrap_or_default());
                bail!("the IMAP server refused a command: {words}")
            }
            Response::MailboxData(MailboxDatum::Exists(_)) => {
                self.news = true;
                Event::Other
            }
            _ => Event::Other,
        })
    }
}

fn entry(attributes: &[AttributeValue]) -> Entry {
    let mut entry = Entry::default();
    for attribute in attributes {
        match attribute {
            AttributeValue::Uid(uid) => entry.uid = *uid,
            AttributeValue::Rfc822Size(size) => entry.size = *size as usize,
            AttributeValue::InternalDate(date) => {
                let time = Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim());
                entry.arrived = Some(time.unwrap_or_else(|_| Timestamp::now()));
            }
            AttributeValue::BodySection { data, .. } => entry.bytes = data.as_deref().map(<[u8]>::to_vec),
            _ => {}
        }
    }
    entry
}

/// A folder's name as IMAP spells it (RFC 3501, 5.1.3).
fn utf7(name: &str) -> String {
    let units: Vec<_> = name.encode_utf16().collect();
    let spell = |run: &[u16]| {
        if run.iter().all(|unit| *unit < 128) {
            return String::from_utf16_lossy(run).replace('&', "&-");
        }
        let bytes: Vec<_> = run.iter().flat_map(|unit| unit.to_be_bytes()).collect();
        format!("&{}-", BASE64_STANDARD_NO_PAD.encode(bytes).replace('/', ","))
    };
    units.chunk_by(|a, b| (*a < 128) == (*b < 128)).map(spell).collect()
}
