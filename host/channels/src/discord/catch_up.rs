//! A new session replays nothing, so what was said since the last one is read from each registered chat.

use anyhow::Result;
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
    /// Has every registered chat read from its history, from where we last heard it.
    pub fn fall_behind(&mut self) {
        self.progress.behind = true;
        self.unread = self.inbox.settings().chats_on(self.inbox.channel());
    }

    /// A chat that is closed to us is logged and passed over. One that fails otherwise waits for the next try.
    pub async fn catch_up(&mut self) -> Result<()> {
        if !self.progress.behind || !self.again.wait().is_zero() {
            return Ok(());
        }
        let (inbox, mut problems) = (self.inbox, Vec::new());
        for chat in std::mem::take(&mut self.unread).into_iter().filter(|it| inbox.is_registered(it)) {
            let Err(error) = self.read_chat(&chat).await else { continue };
            let failure: SendError = error.downcast()?;
            let problem = format!("cannot catch up on {}:{chat}: {failure}", inbox.channel());
            if matches!(failure, SendError::Refused(_)) {
                tracing::warn!("{problem}");
            } else {
                problems.push(problem);
                self.unread.push(chat);
            }
        }
        self.again.put_off();
        self.progress.behind = !problems.is_empty();
        inbox.warn("history", self.progress.behind.then(|| problems.join("; ")));
        self.progress.save(inbox)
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
