//! The history as a request's messages, with what the file does not hold: images, PDFs and memories.

use std::borrow::Cow;

use anyhow::Result;
use rockpool_ipc::ModelProfile;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::{Kind, Transcript};
use crate::agent::Workspace;
use crate::agent::attachments::media::MAX_SHOWN;

#[derive(Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Vec<Cow<'a, RawValue>>,
}

impl Transcript {
    /// With `bare`, notes stand in for all images and PDFs.
    pub fn messages(
        &self,
        workspace: &Workspace,
        model: ModelProfile,
        bare: bool,
    ) -> Result<Vec<Message<'_>>> {
        let entries: Vec<_> = self.entries.iter().filter(|entry| entry.kind != Kind::Reply).collect();
        let mut to_come: usize = entries.iter().map(|entry| entry.media.len()).sum();
        let mut messages = Vec::new();
        for run in entries.chunk_by(|a, b| (a.kind == Kind::Assistant) == (b.kind == Kind::Assistant)) {
            let blocks = run.iter().flat_map(|entry| entry.recalled.iter().chain(&entry.content));
            let mut content: Vec<_> = blocks.map(|block| Cow::Borrowed(block.as_ref())).collect();
            // Last, because nothing may come between a step's results.
            for media in run.iter().flat_map(|entry| &entry.media) {
                to_come -= 1;
                for block in media.blocks(workspace, model, to_come < MAX_SHOWN, bare) {
                    content.push(Cow::Owned(to_raw_value(&block)?));
                }
            }
            let role =
                if run.iter().any(|entry| entry.kind == Kind::Assistant) { "assistant" } else { "user" };
            messages.push(Message { role, content });
        }
        Ok(messages)
    }

    pub fn shows_media(&self) -> bool {
        self.entries.iter().flat_map(|entry| &entry.media).rev().take(MAX_SHOWN).any(|media| !media.refused)
    }

    /// The images and PDFs now on show are never sent again.
    pub fn refuse_media(&mut self) -> Result<()> {
        let shown = self.entries.iter_mut().flat_map(|entry| &mut entry.media).rev().take(MAX_SHOWN);
        shown.for_each(|media| media.refused = true);
        self.rewrite()
    }

    /// Shows `text` before the newest messages, unless this turn has been shown the same.
    pub fn recall(&mut self, text: &str) -> Result<()> {
        let block = to_raw_value(&json!({"type": "text", "text": text}))?;
        if !self.entries.iter().flat_map(|entry| &entry.recalled).any(|shown| shown.get() == block.get())
            && let Some(entry) = self.entries.iter_mut().rfind(|entry| entry.kind == Kind::User)
        {
            entry.recalled = Some(block);
        }
        Ok(())
    }

    pub fn clear_recalled(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.recalled = None);
    }
}
