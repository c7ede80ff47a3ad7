//! Borrowing a group's sandbox from its worker, between two turns.

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use crate::host::Host;
use crate::live::Live;
use crate::store::Turn;
use crate::{ChatId, GroupId, lock, worker};

tokio::task_local! {
    /// Set while a tool runs for a turn, which holds a sandbox and its slot.
    pub(crate) static IN_TURN: ();
}

pub(crate) struct Wish {
    group: GroupId,
    pub chat: ChatId,
    answer: oneshot::Sender<Result<Lease>>,
}

/// Goes back to the worker when it is dropped.
pub(super) struct Lease {
    held: Option<(Live, oneshot::Sender<(Live, bool)>)>,
    /// False while the agent is at work. A sandbox that comes back so is stopped, with all that runs in it.
    pub sound: bool,
}

impl Wish {
    /// The group's oldest that is still wanted.
    pub fn next(host: &Host, group: &GroupId) -> Option<Self> {
        let mut wishes = lock(&host.wishes);
        wishes.retain(|it| !it.answer.is_closed());
        let index = wishes.iter().position(|it| it.group == *group && !host.is_stopped())?;
        Some(wishes.remove(index))
    }

    /// Returns the sandbox once the job is done with it, and whether it can serve another turn.
    pub async fn grant(self, live: Live) -> Option<(Live, bool)> {
        let (back, returned) = oneshot::channel();
        drop(self.answer.send(Ok(Lease { held: Some((live, back)), sound: true })));
        returned.await.ok()
    }

    pub fn refuse(self, error: anyhow::Error) {
        drop(self.answer.send(Err(error)));
    }
}

impl Lease {
    pub async fn take(host: &Arc<Host>, Turn { group, chat, .. }: &Turn) -> Result<Self> {
        let (answer, lease) = oneshot::channel();
        lock(&host.wishes).push(Wish { group: group.clone(), chat: chat.clone(), answer });
        host.ring(&host.workers, group.clone(), worker::run);
        lease.await?.with_context(|| format!("cannot start the sandbox of the group {group}"))
    }

    pub fn live(&mut self) -> Result<&mut Live> {
        self.held.as_mut().map(|(live, _)| live).context("the sandbox was given back")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((live, back)) = self.held.take() {
            drop(back.send((live, self.sound)));
        }
    }
}
