//! A new session replays nothing, so what was said since the last one is read from each registered chat.

use anyhow::{Context, Result};
use rockpool_supervisor::{Place, SendError};
use serde::Deserialize;

use super::directory::{Room, unless_refused};
use super::message::number;
use super::progress::Progress;
use super::receive::Receiver;

#[derive(Default, Deserialize)]
struct Threads {
    threads: Vec<Room>,
}

impl Receiver<'_> {
    /// A chat that is closed to us is logged and passed over. After any other error, it goes on where it stopped.
    pub async fn catch_up(&mut self) -> Result<()> {
        if !self.progress.behind {
            return Ok(());
        }
        let settings = self.inbox.settings();
        let chats = settings.groups.values().flat_map(|group| &group.chats);
        let chats: Vec<_> = chats.filter(|chat| chat.channel() == self.inbox.channel()).collect();
        for chat in chats {
            match self.read_chat(chat.on_platform()).await {
                Err(error) if matches!(error.downcast_ref(), Some(SendError::Refused(_))) => {
                    tracing::warn!("cannot catch up on {chat}: {error}");
                }
                other => other.with_context(|| format!("cannot catch up on {chat}"))?,
            }
        }
        self.progress.behind = false;
        self.progress.save(self.inbox)
    }

    async fn read_chat(&mut self, chat: &str) -> Result<()> {
        let id = self.api.channel_of(&Place { chat: chat.into(), thread: None }).await?;
        let room: Room = self.api.get(&["channels", &id], &[]).await?;
        let mut rooms = Vec::new();
        if let Some(server) = room.guild_id.as_ref().filter(|_| room.has_threads()) {
            let active: Threads = self.api.get(&["guilds", server, "threads", "active"], &[]).await?;
            let (path, most) =
                (["channels", &id, "threads", "archived", "public"], [("limit", "100".into())]);
            let archived: Threads = unless_refused(self.api.get(&path, &most).await)?;
            rooms.extend(active.threads.into_iter().chain(archived.threads));
            rooms.retain(|thread| thread.parent_id.as_ref() == Some(&id));
        }
        if !room.is_forum() {
            rooms.insert(0, room);
        }
        for room in rooms {
            let mut after = self.progress.cursor(self.inbox, &room.id)?;
            let mut more = room.last_message_id.as_deref().is_some_and(|last| number(last) > after);
            let channel = room.id.clone();
            self.directory.learn(room);
            while more {
                let (page, goes_on) = self.api.history(&channel, &mut after).await?;
                let mut messages = Vec::new();
                for message in &page {
                    messages.extend(message.incoming(&mut self.directory, self.inbox, self.me).await?);
                }
                self.inbox.accept(&messages)?;
                Progress::note_heard(self.inbox, &channel, after)?;
                more = goes_on;
            }
        }
        Ok(())
    }
}
