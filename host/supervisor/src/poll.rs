//! The poll loop: finds work in the store and rings whoever does it.
//!
//! Every commit wakes it, so nothing waits for the tick. The tick is the guarantee: it also finds what
//! another process wrote, such as `outbox resend`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rockpool_ipc::Seq;

use crate::host::Host;
use crate::{sender, worker};

const TICK: Duration = Duration::from_secs(2);
const REAP_EVERY: Duration = Duration::from_secs(600);

pub(crate) async fn run(host: Arc<Host>) {
    let mut settings = host.settings.subscribe();
    // At start, and for new settings, the cursors say what is due: it may lie behind the watermark.
    let mut rescan = true;
    loop {
        match look(&host, rescan) {
            Ok(()) => rescan = false,
            Err(error) => tracing::error!("{error:#}"),
        }
        tokio::select! {
            () = host.stored.notified() => {}
            () = tokio::time::sleep(TICK) => {}
            _ = settings.changed() => rescan = true,
        }
    }
}

fn look(host: &Arc<Host>, rescan: bool) -> Result<()> {
    let (watermark, newest, groups, chats) = host.store.read(|tx| {
        let watermark: Seq = tx.meta("watermark")?.unwrap_or_default();
        let mut groups = tx.triggered_since(watermark)?;
        for group in host.settings().groups.keys().filter(|_| rescan) {
            groups.extend(tx.due_chats(group)?.first().map(|_| group.clone()));
        }
        Ok((watermark, tx.newest()?, groups, tx.chats_with_pending()?))
    })?;
    groups.into_iter().for_each(|group| host.ring(&host.workers, group, worker::run));
    chats.into_iter().for_each(|chat| host.ring(&host.senders, chat, sender::run));
    if newest > watermark {
        host.store.write(|tx| tx.set_meta("watermark", newest))?;
    }
    Ok(())
}

/// Chooses the sandbox backend ahead of the first message, and removes sandboxes that nothing owns.
pub(crate) async fn reap(host: Arc<Host>) {
    loop {
        match host.sandboxes.reap().await {
            Ok(0) => {}
            Ok(count) => tracing::info!("removed {count} stray sandboxes"),
            Err(error) => tracing::warn!("{error}"),
        }
        tokio::time::sleep(REAP_EVERY).await;
    }
}
