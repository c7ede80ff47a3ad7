//! How far we have heard, which outlasts the daemon.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::Inbox;
use serde::{Deserialize, Serialize};

use super::message::{MINUTE, id_at, number};

const KEY: &str = "gateway.1";

#[derive(Default, Deserialize, Serialize)]
pub struct Progress {
    /// The bot and the API that all this holds for.
    login: String,
    /// What has a lower id is from before the first start.
    pub first: u64,
    /// The highest id that the gateway has brought, in any channel.
    pub newest: u64,
    /// There is a gap that is not yet filled, as when a session begins.
    pub behind: bool,
    pub session: Option<Session>,
    /// The channel and id of each edited message that is still to be read. The history tells of no edits.
    #[serde(default)]
    pub edits: BTreeSet<(String, String)>,
}

#[derive(Deserialize, Serialize)]
pub struct Session {
    pub id: String,
    /// Where to resume it, unless that has failed.
    pub url: Option<String>,
    /// The last event that was dealt with.
    pub seq: u64,
}

impl Progress {
    pub fn load(inbox: &Inbox, login: String) -> Result<Self> {
        let kept = crate::unreadable::kept::<Self>(inbox, KEY)?;
        let progress = match kept.filter(|it| it.login == login) {
            Some(progress) => progress,
            None => Self { login, first: id_at(Timestamp::now()), ..Self::default() },
        };
        progress.save(inbox).map(|()| progress)
    }

    pub fn save(&self, inbox: &Inbox) -> Result<()> {
        inbox.keep(KEY, &serde_json::to_string(self)?)
    }

    /// The id after which this channel may have messages that we missed. One server's events can lag another's.
    pub fn cursor(&self, inbox: &Inbox, channel: &str) -> Result<u64> {
        let heard = inbox.kept(&format!("heard {channel}"))?.as_deref().map_or(0, number);
        Ok(heard.max(self.first).max(self.newest.saturating_sub(MINUTE)))
    }

    pub fn note_heard(inbox: &Inbox, channel: &str, id: u64) -> Result<()> {
        inbox.keep(&format!("heard {channel}"), &id.to_string())
    }
}
