//! One task for each chat empties its outbox in order, so that one chat's wait holds up no other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rockpool_ipc::text::shorten;
use tokio::sync::Notify;

use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::{Claimed, SendState, Tx};
use crate::{ChatId, OutgoingKind, SendError};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub(crate) async fn run(host: Arc<Host>, chat: ChatId, bell: Arc<Notify>) {
    let Some(channel) = host.channels.get(chat.channel()) else { return };
    let mut backoff = FIRST_WAIT;
    let mut pause = Duration::ZERO;
    loop {
        // The poll loop rings for as long as this chat has anything pending.
        let turn_to_send = async {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            bell.notified().await;
            channel.ready(chat.on_platform()).await;
        };
        if host.closing.run_until_cancelled(turn_to_send).await.is_none() {
            return;
        }
        pause = Duration::ZERO;
        let part = match host.store.write_durably(|tx| tx.claim(&chat, |markdown| channel.split(markdown))) {
            Ok(Some(part)) => part,
            Ok(None) => continue,
            Err(error) => {
                tracing::error!("{error:#}");
                continue;
            }
        };
        // Shutdown waits for this: to drop a send in flight would leave it in doubt.
        let result = channel.send(&part.outgoing).await;
        while let Err(error) = host.commit(|tx| record(&host, tx, &part, &result)) {
            tracing::error!("{error:#}");
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        if let Err(SendError::Later { wait, .. }) = result {
            pause = wait.unwrap_or(backoff);
            backoff = LONGEST_WAIT.min(backoff * 2);
        } else {
            backoff = FIRST_WAIT;
        }
    }
}

fn record(host: &Host, tx: &Tx, part: &Claimed, result: &Result<String, SendError>) -> Result<()> {
    let Claimed { id, chat, outgoing } = part;
    match result {
        Ok(platform_id) => tx.mark_sent(*id, platform_id),
        Err(SendError::Later { cause, .. }) => {
            tracing::info!("send {id} to {chat} will be tried again: {cause}");
            tx.mark_unsent(*id, SendState::Pending, cause)
        }
        Err(SendError::Unknown(cause)) => in_doubt(host, tx, part, cause),
        Err(SendError::Refused(cause)) => {
            tracing::warn!("send {id} to {chat} was refused: {cause}");
            tx.mark_unsent(*id, SendState::Failed, cause)?;
            if let Some(turn) = outgoing.turn {
                let start = shorten(&outgoing.part.text, 80);
                tx.leave_note(turn, &format!("Your message {start:?} was not delivered: {cause}"))?;
            }
            tell_owner(host, tx, part, &Notice::SendFailed { chat, id: *id, cause })
        }
    }
}

/// Sending it again could say it twice, so that is left to the owner.
pub(crate) fn in_doubt(host: &Host, tx: &Tx, part: &Claimed, cause: &str) -> Result<()> {
    let Claimed { id, chat, .. } = part;
    tracing::warn!("send {id} to {chat} may not have arrived: {cause}");
    tx.mark_unsent(*id, SendState::Unknown, cause)?;
    tell_owner(host, tx, part, &Notice::SendUnknown { chat, id: *id, cause })
}

fn tell_owner(host: &Host, tx: &Tx, part: &Claimed, notice: &Notice) -> Result<()> {
    // A notice about a notice could go round for ever.
    if part.outgoing.kind != OutgoingKind::Notice {
        notice::to_owner(host, tx, notice)?;
    }
    Ok(())
}
