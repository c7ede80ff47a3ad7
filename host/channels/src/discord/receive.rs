//! What each event means to us. They are dealt with in order, and count as heard only then.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use reqwest::Method;
use reqwest::header::USER_AGENT;
use rockpool_supervisor::{Inbox, Incoming};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::api::{AGENT, Api};
use super::directory::Directory;
use super::message::{Message, Press, User, number};
use super::progress::{Progress, Session};
use crate::skipped::Skipped;

fn read<T: DeserializeOwned>(skipped: &Skipped, frame: &Value) -> Option<T> {
    let kind = frame["t"].as_str().unwrap_or_default();
    T::deserialize(&frame["d"])
        .inspect_err(|error| skipped.note(&format!("{kind} that cannot be read: {error}")))
        .ok()
}

pub struct Receiver<'a> {
    pub api: &'a Api,
    pub inbox: &'a Inbox,
    pub me: &'a User,
    pub skipped: &'a Skipped,
    pub progress: &'a mut Progress,
    pub directory: Directory<'a>,
}

impl Receiver<'_> {
    /// Until the frames end. After an error, resuming the session brings the same event again.
    pub async fn run(&mut self, mut frames: mpsc::Receiver<Value>, heard: &AtomicU64) -> Result<()> {
        self.catch_up().await?;
        while let Some(frame) = frames.recv().await {
            self.handle(&frame).await?;
            if let (Some(session), Some(seq)) = (&mut self.progress.session, frame["s"].as_u64()) {
                session.seq = seq;
                heard.store(seq, Ordering::Relaxed);
            }
            self.progress.save(self.inbox)?;
            self.catch_up().await?;
            if frame["t"] == "READY" || frame["t"] == "RESUMED" {
                self.inbox.health(None);
            }
        }
        Ok(())
    }

    async fn handle(&mut self, frame: &Value) -> Result<()> {
        let data = &frame["d"];
        match frame["t"].as_str().unwrap_or_default() {
            "READY" => {
                let id = data["session_id"].as_str().context("Discord named no session")?.into();
                let url = data["resume_gateway_url"].as_str().map(String::from);
                (self.progress.session, self.progress.behind) = (Some(Session { id, url, seq: 0 }), true);
            }
            "MESSAGE_CREATE" => {
                let Some(message) = read::<Message>(self.skipped, frame) else { return Ok(()) };
                self.store(&message, 0).await?;
                Progress::note_heard(self.inbox, &message.channel_id, number(&message.id))?;
                self.progress.newest = self.progress.newest.max(number(&message.id));
            }
            // A preview or a pin is an update too, but changes no time of editing.
            "MESSAGE_UPDATE" if data["edited_timestamp"].is_string() => {
                let message = read::<Message>(self.skipped, frame);
                if let Some(message) = message.filter(|it| number(&it.id) > self.progress.first) {
                    self.store(&message, message.edited_timestamp.unwrap_or_default().as_millisecond())
                        .await?;
                }
            }
            "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE" => {
                if let Some(room) = read(self.skipped, frame) {
                    self.directory.learn(room);
                }
            }
            "RESUMED" | "GUILD_CREATE" | "INTERACTION_CREATE" | "MESSAGE_UPDATE" | "MESSAGE_DELETE" => {}
            other => self.skipped.note(other),
        }
        Ok(())
    }

    async fn store(&mut self, message: &Message, revision: i64) -> Result<()> {
        match message.incoming(&mut self.directory, self.inbox, self.me).await? {
            Some(incoming) => self.inbox.accept(&[Incoming { revision, ..incoming }]),
            None => Ok(()),
        }
    }
}

/// Discord wants an answer within three seconds, so a press waits behind no other event.
pub fn press(api: &Arc<Api>, inbox: &Inbox, me: &User, skipped: &Skipped, frame: &Value) -> Result<()> {
    let Some(press) = read::<Press>(skipped, frame) else { return Ok(()) };
    inbox.accept(press.incoming(inbox, me).as_slice())?;
    let (api, url) = (Arc::clone(api), api.http.url(&["interactions", &press.id, &press.token, "callback"]));
    // It only says that the press was heard, so it may fail. No rate limit of the bot's applies to it.
    tokio::spawn(async move {
        api.http
            .call(Method::POST, url, |it| it.header(USER_AGENT, AGENT).json(&json!({ "type": 6 })))
            .await
            .ok();
    });
    Ok(())
}
