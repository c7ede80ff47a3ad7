//! A new session replays nothing, so what was said since the last one is read from each registered chat.

use anyhow::Result;
use rockpool_supervisor::{Incoming, Place, SendError};
use serde::Deserialize;
use serde_json::Value;

use super::directory::{Room, unless_refused};
use super::message::{Message, number};
use super::progress::Progress;
use super::receive::{Receiver, read};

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
        // First, since a later message may ask about what was edited.
        for edit in self.progress.edits.clone() {
            match self.read_edit(&edit).await {
                Ok(()) => drop(self.progress.edits.remove(&edit)),
                Err(error) => {
                    problems.push(format!(
                        "cannot read an edit in {}: {}",
                        edit.0,
                        error.downcast::<SendError>()?
                    ));
                }
            }
        }
        for chat in std::mem::take(&mut self.unread).into_iter().filter(|it| inbox.is_registered(it)) {
            if let Err(error) = self.read_chat(&chat).await {
                let failure: SendError = error.downcast()?;
                let problem = format!("cannot catch up on {}:{chat}: {failure}", inbox.channel());
                if !matches!(failure, SendError::Refused(_)) {
                    problems.push(problem);
                    self.held.behind(inbox, &chat)?;
                    self.unread.push(chat);
                    continue;
                }
                tracing::warn!("{problem}");
            }
            self.held.caught_up(inbox, &chat)?;
        }
        self.again.put_off();
        self.progress.behind = !problems.is_empty();
        inbox.warn("history", self.progress.behind.then(|| problems.join("; ")));
        self.progress.save(inbox)
    }

    /// One that is gone needs no reading.
    async fn read_edit(&mut self, (channel, id): &(String, String)) -> Result<()> {
        let found: Option<Value> =
            unless_refused(self.api.get(&["channels", channel, "messages", id], &[]).await)?;
        if let Some(found) = found
            && let Some(message) = read::<Message>(self.inbox, &found)?
            && let Some(incoming) = message.incoming(&mut self.directory, self.inbox, self.me).await?
        {
            self.inbox.accept(&[Incoming { revision: message.revision(), ..incoming }])?;
        }
        Ok(())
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
                for found in &page {
                    let Some(message) = read::<Message>(self.inbox, found)? else { continue };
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
