//! The agent's end of the four mailboxes.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use rockpool_ipc::{self as ipc, Batch, Bell, Call, Input, Item, Mailbox, Output, Request, Response};
use serde::de::DeserializeOwned;

pub struct Host {
    input: Incoming,
    responses: Incoming,
    messages: Mailbox,
    requests: Mailbox,
    /// Taken from `input`, and not yet acted on.
    unread: Mutex<VecDeque<Item<Input>>>,
    requests_made: AtomicU64,
}

impl Host {
    pub fn open(ipc: &Path) -> Result<Self> {
        let watcher = ipc::Watcher::default();
        let open = |name| {
            let path = ipc.join(name);
            Mailbox::open(&path).with_context(|| format!("cannot open the mailbox {}", path.display()))
        };
        let incoming = |name| {
            let path = ipc.join(name);
            anyhow::Ok(Incoming { mailbox: open(name)?, bell: watcher.watch(&[&path]), path })
        };
        Ok(Self {
            input: incoming(ipc::INPUT)?,
            responses: incoming(ipc::RESPONSES)?,
            messages: open(ipc::MESSAGES)?,
            requests: open(ipc::REQUESTS)?,
            unread: Mutex::default(),
            requests_made: AtomicU64::new(0),
        })
    }

    /// The next turn or tool to run. Drops whatever is left of earlier attempts.
    pub async fn next_work(&self) -> Result<(Attempt<'_>, Input)> {
        loop {
            let next = self.unread()?.pop_front();
            match next {
                Some(Item { attempt: id, body: work @ (Input::Turn(_) | Input::Run(_)), .. }) => {
                    return Ok((Attempt { host: self, id }, work));
                }
                Some(_) => {}
                None => self.input.bell.wait_idly().await,
            }
        }
    }

    fn unread(&self) -> Result<MutexGuard<'_, VecDeque<Item<Input>>>> {
        let mut unread = ipc::lock(&self.unread);
        unread.extend(self.input.take_all()?);
        Ok(unread)
    }
}

/// The host, as one attempt at a turn sees it.
pub struct Attempt<'a> {
    host: &'a Host,
    id: String,
}

impl Attempt<'_> {
    pub fn post(&self, output: &Output) -> Result<()> {
        self.host.messages.post(&self.id, output).context("cannot write to the mailbox")
    }

    /// Takes the follow-ups that are waiting.
    pub fn follow_ups(&self) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        self.host.unread()?.retain_mut(|item| match &mut item.body {
            Input::FollowUp(batch) if item.attempt == self.id => {
                batches.push(std::mem::take(batch));
                false
            }
            _ => true,
        });
        Ok(batches)
    }

    /// Whether a follow-up is waiting that speaks to the agent.
    pub fn is_addressed(&self) -> Result<bool> {
        Ok(self.host.unread()?.iter().any(|item| match &item.body {
            Input::FollowUp(batch) => item.attempt == self.id && batch.messages.iter().any(|it| it.trigger),
            _ => false,
        }))
    }

    /// Returns once the host cancels this attempt.
    pub async fn cancelled(&self) -> Result<()> {
        while !self.host.unread()?.iter().any(|item| item.attempt == self.id && item.body == Input::Cancel) {
            self.host.input.bell.wait().await;
        }
        Ok(())
    }

    /// Has no time limit, since the host may be waiting for a person.
    pub async fn request(&self, call: Call, call_id: Option<&str>) -> Result<Response> {
        let id = self.host.requests_made.fetch_add(1, Ordering::Relaxed).to_string();
        self.host
            .requests
            .post(&self.id, &Request { id: id.clone(), call_id: call_id.map(Into::into), call })?;
        loop {
            self.host.responses.bell.wait().await;
            let mut items = self.host.responses.take_all::<Response>()?.into_iter();
            if let Some(item) = items.find(|item| item.attempt == self.id && item.body.id == id) {
                return Ok(item.body);
            }
        }
    }
}

struct Incoming {
    mailbox: Mailbox,
    bell: Bell,
    path: PathBuf,
}

impl Incoming {
    fn take_all<T: DeserializeOwned>(&self) -> Result<Vec<Item<T>>> {
        let names = self.mailbox.pending().with_context(|| format!("cannot read {}", self.path.display()))?;
        Ok(names.iter().filter_map(|name| self.take(name)).collect())
    }

    fn take<T: DeserializeOwned>(&self, name: &OsStr) -> Option<Item<T>> {
        let set_aside = |error: &_| {
            eprintln!("rockpool-runner: set aside {name:?} of {}: {error}", self.path.display());
            // If it can't be moved it is passed over again next time.
            self.mailbox.set_aside(name, &self.path.join(".rejected")).ok();
        };
        self.mailbox.take(name).inspect_err(set_aside).ok()
    }
}
