//! One line of a transcript.

use anyhow::Result;
use rockpool_ipc::Seq;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::agent::attachments::media::{self, Media};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The last message read so far.
    pub seq: Seq,
    pub kind: Kind,
    /// Messages API blocks, kept as text: they take less memory and are replayed byte for byte.
    pub content: Vec<Box<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Media>,
    /// On a summary that could not be brought up to date: it lacks the archive's entries from this `seq` on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lacks_from: Option<Seq>,
    /// A block of memories, shown for one turn and never saved.
    #[serde(skip)]
    pub recalled: Option<Box<RawValue>>,
}

/// What it takes to make an assistant entry's calls in a later attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Step {
    /// The turn's `settled`. Once that moves the turn is over, even if a follow-up that it read is still due.
    pub settled: Seq,
    /// The calls whose arguments did not parse. They are saved as `{}`, and must not run as that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub broken: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    /// Stands for all that is in the archive. It comes first.
    Summary,
    User,
    Assistant,
    /// One of our own tools is about to run. Only loading reads this, so it is not kept in memory.
    Started,
    /// One tool's result.
    Result,
    /// What was handed to the host for the chat. The model never sees it.
    Reply,
}

impl Entry {
    pub fn new(seq: Seq, kind: Kind, content: &[Value]) -> Result<Self> {
        Ok(Self {
            seq,
            kind,
            step: None,
            lacks_from: None,
            media: Vec::new(),
            recalled: None,
            content: content.iter().map(to_raw_value).collect::<Result<_, _>>()?,
        })
    }

    pub fn of_text(seq: Seq, kind: Kind, text: &str) -> Result<Self> {
        Self::new(seq, kind, &[json!({"type": "text", "text": text})])
    }

    pub fn result(seq: Seq, id: &str, result: Result<String, String>) -> Result<Self> {
        let block = match result {
            Ok(text) => json!({"type": "tool_result", "tool_use_id": id, "content": text}),
            Err(text) => json!({"type": "tool_result", "tool_use_id": id, "content": text, "is_error": true}),
        };
        Self::new(seq, Kind::Result, &[block])
    }

    pub fn size(&self) -> usize {
        /// What a message's braces and role take.
        const FRAME: usize = 32;
        let blocks = self.content.iter().chain(&self.recalled).map(|block| block.get().len());
        let media = self.media.len().min(media::MAX_SHOWN) * media::WEIGHT;
        if self.kind == Kind::Reply { 0 } else { FRAME + media + blocks.sum::<usize>() }
    }

    pub fn is_well_formed(&self) -> bool {
        let results = self.fields("tool_result", "tool_use_id").len();
        match self.kind {
            Kind::Result => results == 1 && self.content.len() == 1,
            Kind::Assistant => results == 0 && !(self.text().is_empty() && self.calls().is_empty()),
            Kind::User | Kind::Summary => results == 0 && self.calls().is_empty() && !self.text().is_empty(),
            Kind::Reply | Kind::Started => results == 0 && self.calls().is_empty(),
        }
    }

    pub fn calls(&self) -> Vec<String> {
        self.fields("tool_use", "id")
    }

    pub fn text(&self) -> String {
        self.fields("text", "text").concat().trim().to_owned()
    }

    /// One string field of each block of a type.
    pub fn fields(&self, block_type: &str, field: &str) -> Vec<String> {
        self.blocks(block_type).filter_map(|block| block[field].as_str().map(str::to_owned)).collect()
    }

    pub fn blocks(&self, block_type: &str) -> impl Iterator<Item = Value> {
        let blocks = self.content.iter().filter_map(|block| serde_json::from_str::<Value>(block.get()).ok());
        blocks.filter(move |block| block["type"] == block_type)
    }
}
