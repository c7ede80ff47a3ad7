//! The poll loop: finds work in the store and rings whoever does it.
//!
//! Every commit wakes it, so nothing waits for the tick. The tick is the guarantee: it also finds what
//! another process wrote, such as `outbox resend`.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use rockpool_ipc::Seq;
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::Tx;
use crate::{approvals, estop, lock, sender, worker};

const TICK: Duration = Duration::from_secs(2);
const REAP_EVERY: Duration = Duration::from_secs(600);

pub(crate) async fn run(host: Arc<Host>) {
    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut settings = host.settings.subscribe();
    // At start, and for new settings, the cursors say what is due: it may lie behind the watermark.
    let mut rescan = true;
    loop {
        let rung = host.store.read(|tx| ring(&host, tx, rescan));
        rescan &= rung.is_err();
        // Whoever was rung goes first: somebody is waiting for them, and nobody for the rest.
        tokio::task::yield_now().await;
        if let Err(error) = rung.and_then(|seen| tidy(&host, seen)) {
            tracing::error!("{error:#}");
        }
        host.changed.send_replace(());
        tokio::select! {
            () = host.stored.notified() => {}
            _ = tick.tick() => {}
            _ = settings.changed() => rescan = true,
        }
    }
}

/// Returns the new watermark, if it has moved.
fn ring(host: &Arc<Host>, tx: &Tx, mut rescan: bool) -> Result<Option<Seq>> {
    let stopped = estop::is_stopped(tx)?;
    if host.stopped.swap(stopped, Ordering::Relaxed) != stopped {
        tracing::warn!(
            "{}",
            if stopped { "emergency stop: nothing runs until `rockpool resume`" } else { "resumed" }
        );
        rescan = true;
    }
    if stopped {
        lock(&host.running).values().for_each(CancellationToken::cancel);
    }
    if rescan {
        // A warm sandbox may no longer be allowed to live.
        lock(&host.workers).values().for_each(|worker| worker.notify_one());
    }
    let (watermark, newest): (Seq, _) = (tx.meta("watermark")?.unwrap_or_default(), tx.newest()?);
    let mut groups = Vec::new();
    if newest > watermark {
        groups = tx.triggered_since(watermark)?;
        for (group, chat) in tx.overheard_since(watermark)? {
            host.expect(tx, group, chat)?;
        }
    }
    let settings = host.settings();
    for group in settings.groups.keys().chain(settings.editors.keys()).filter(|_| rescan) {
        groups.extend(tx.due_chats(group)?.first().map(|_| group.clone()));
    }
    groups.into_iter().for_each(|group| host.ring(&host.workers, group, worker::run));
    tx.chats_with_pending()?.into_iter().for_each(|chat| host.ring(&host.senders, chat, sender::run));
    Ok(Some(newest).filter(|newest| *newest > watermark))
}

fn tidy(host: &Host, watermark: Option<Seq>) -> Result<()> {
    if let Some(watermark) = watermark {
        host.store.write(|tx| tx.set_meta("watermark", watermark))?;
    }
    for warning in host.proxy.take_warnings() {
        // The proxy forgets what it warned of at a restart, and the database does not.
        let sql = "INSERT INTO meta VALUES ('warned ' || ?, 1) ON CONFLICT DO NOTHING";
        host.commit(|tx| match tx.run(sql, [warning.key()])? {
            0 => Ok(None),
            _ => {
                tracing::warn!("{warning:?}");
                notice::to_owner(host, tx, &Notice::Warning(&warning))
            }
        })?;
    }
    approvals::expire(host)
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
