//! Tools that run on the host, at a sandbox's request.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::{Call, Response, ToolSpec};
use serde_json::Value;

use crate::host::Host;
use crate::store::{Queued, Turn};
use crate::{ChatId, GroupId, OutgoingKind};

/// The longest text that an agent can send to a chat at once.
pub(crate) const MAX_TEXT_BYTES: usize = 128 * 1024;
const MAX_MESSAGES: u32 = 50;

#[async_trait]
pub trait HostTool: Send + Sync {
    fn spec(&self, group: &GroupId) -> ToolSpec;

    /// Both the result and the error are read by the model.
    async fn run(&self, caller: &Caller, input: Value) -> Result<String>;
}

/// Who is asking. It comes from the mailbox that the request arrived in, never from the request.
pub struct Caller {
    pub(crate) host: Arc<Host>,
    pub(crate) turn: Turn,
}

impl Caller {
    pub(crate) async fn answer(self: Arc<Self>, id: String, call: Call) -> Response {
        let Call::Tool { name, input } = call;
        let run = async {
            let tool = self.host.tools.iter().find(|tool| tool.spec(&self.turn.group).name == name);
            tool.context("the host has no such tool")?.run(&self, input).await
        };
        match run.await {
            Ok(content) => Response { id, ok: true, content },
            Err(error) => Response { id, ok: false, content: format!("{error:#}") },
        }
    }

    /// Queues a message. From here on the turn will not be run again.
    pub(crate) fn say(&self, chat: &ChatId, markdown: &str) -> Result<()> {
        let turn = &self.turn;
        ensure!(!markdown.is_empty(), "the text is empty");
        ensure!(markdown.len() <= MAX_TEXT_BYTES, "the text is over {MAX_TEXT_BYTES} bytes; send less");
        self.host.commit(|tx| {
            ensure!(tx.messages_of(turn.id)? < MAX_MESSAGES, "one turn may send {MAX_MESSAGES} messages");
            ensure!(tx.mark_visible(turn)?, "the turn is over");
            let thread = turn.thread.as_deref().filter(|_| *chat == turn.chat);
            tx.enqueue(&Queued {
                chat,
                thread,
                kind: OutgoingKind::Message,
                turn: Some(turn.id),
                reply_to: None,
                markdown,
            })
        })
    }
}
