//! Being in the channels that are registered, and in those that an owner invites us to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;

use super::link::Numeric;
use super::names::{Listed, is_account, is_channel};
use super::session::Session;

const JOIN_AGAIN: Duration = Duration::from_secs(60);

/// Each name is folded.
#[derive(Default)]
pub struct Rooms {
    inside: BTreeSet<String>,
    invited: BTreeSet<String>,
    /// Each with the time before which we don't try to join it.
    registered: BTreeMap<String, Instant>,
    /// What `status` was last told about ids in the config.
    complaint: Option<String>,
}

impl Session<'_> {
    /// Joins and leaves until we are where the config says.
    pub async fn tend_rooms(&mut self) -> Result<()> {
        let listed = Listed::now(self.inbox);
        self.check_ids(&listed);
        let channels = listed.chats.iter().filter(|it| is_channel(it));
        let wanted: BTreeSet<_> = channels.map(|it| self.us.casing.fold(it)).collect();
        let dropped: Vec<_> =
            self.rooms.registered.extract_if(.., |name, _| !wanted.contains(name)).collect();
        for (name, _) in dropped {
            self.inbox.warn(&name, None);
            if self.is_inside(&name) {
                self.pace().await?;
                self.ask(&format!("PART {name}")).await?;
            }
        }
        let mut due = std::mem::take(&mut self.rooms.invited);
        for name in wanted {
            if *self.rooms.registered.entry(name.clone()).or_insert_with(Instant::now) <= Instant::now() {
                due.insert(name);
            }
        }
        due.retain(|name| !self.is_inside(name));
        for name in due {
            self.pace().await?;
            let replies = self.ask(&format!("JOIN {name}")).await?;
            if !self.is_inside(&name) {
                let cause =
                    replies.iter().find(|it| it.is_error()).map_or("no answer".into(), Numeric::cause);
                self.shut_out(&name, &format!("cannot join {name}: {cause}"));
            }
        }
        Ok(())
    }

    fn check_ids(&mut self, Listed { owners, chats, .. }: &Listed) {
        let odd = owners.iter().chain(chats.iter().filter(|it| !is_channel(it))).find(|it| !is_account(it));
        let complaint = odd.map(|it| {
            format!("{it:?} in config.toml is no account's name; an owner is an account, and a chat an account or a #channel")
        });
        if complaint != self.rooms.complaint {
            self.inbox.warn("ids", complaint.clone());
            self.rooms.complaint = complaint;
        }
    }

    pub fn is_inside(&self, channel: &str) -> bool {
        self.rooms.inside.contains(&self.us.casing.fold(channel))
    }

    /// Anyone may let us into a channel that is registered.
    pub fn invited(&mut self, channel: &str, by_owner: bool) {
        let name = self.us.casing.fold(channel);
        if by_owner || self.rooms.registered.contains_key(&name) {
            self.rooms.invited.insert(name);
        } else {
            self.link.skipped.note("invitation from someone who is no owner");
        }
    }

    pub fn entered(&mut self, channel: &str) {
        let name = self.us.casing.fold(channel);
        tracing::info!("joined {name} on IRC");
        self.inbox.warn(&name, None);
        self.may_reach(&name);
        self.rooms.inside.insert(name);
    }

    pub fn left(&mut self, channel: &str, kicked_by: Option<&str>) {
        let name = self.us.casing.fold(channel);
        self.rooms.inside.remove(&name);
        if let Some(nick) = kicked_by {
            self.shut_out(&name, &format!("{nick} kicked the assistant from {name}"));
        }
    }

    fn shut_out(&mut self, name: &str, cause: &str) {
        match self.rooms.registered.get_mut(name) {
            Some(next_try) => {
                *next_try = Instant::now() + JOIN_AGAIN;
                self.inbox
                    .warn(name, Some(format!("{cause}; invite it, or take the channel out of `chats`")));
            }
            None => tracing::warn!("{cause}"),
        }
    }

    /// The next connection may have another config, so it could not clear these.
    pub fn forget_rooms(&self) {
        self.rooms.registered.keys().for_each(|name| self.inbox.warn(name, None));
        self.inbox.warn("ids", None);
    }
}
