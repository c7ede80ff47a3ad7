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

use crate::disk::Reserve;
use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::Tx;
use crate::{approvals, estop, lock, older_database, sender, worker};

const TICK: Duration = Duration::from_secs(2);
const REAP_EVERY: Duration = Duration::from_secs(600);

pub(crate) async fn run(host: Arc<Host>) {
    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    let mut settings = host.settings.subscribe();
    // At start, and for new settings, the cursors say what is due: it may lie behind the watermark.
    let mut rescan = true;
    let mut reserve = Reserve::default();
    loop {
        rescan |= obey_stop(&host);
        if rescan {
            // A warm sandbox may no longer be allowed to live.
            lock(&host.workers).values().for_each(|worker| worker.notify_one());
        }
        let rung = host.store.read(|tx| ring(&host, tx, rescan));
        rescan &= rung.is_err();
        // Whoever was rung goes first: somebody is waiting for them, and nobody for the rest.
        tokio::task::yield_now().await;
        let (tended, stop) = (reserve.tend(&host), estop::record(&host.home, &host.store, "an owner"));
        // News may be of a damaged row, in whose place other work is due.
        match tended.and(stop).and(rung).and_then(|seen| tidy(&host, seen)) {
            Ok(had_news) => rescan |= had_news,
            Err(error) => tracing::error!("{error:#}"),
        }
        host.changed.send_replace(());
        tokio::select! {
            () = host.stored.notified() => {}
            _ = tick.tick() => {}
            _ = settings.changed() => rescan = true,
        }
    }
}

/// Ends all work during an emergency stop, whether the database can be read or not. Returns whether that is news.
fn obey_stop(host: &Host) -> bool {
    let unreadable = |_| host.is_stopped() || estop::is_halted(&host.home);
    let stopped = host.store.read(estop::is_stopped).unwrap_or_else(unreadable);
    let changed = host.stopped.swap(stopped, Ordering::Relaxed) != stopped;
    if changed {
        tracing::warn!(
            "{}",
            if stopped { "emergency stop: nothing runs until `rockpool resume`" } else { "resumed" }
        );
    }
    if stopped {
        lock(&host.running).values().for_each(CancellationToken::cancel);
    }
    changed
}

/// Returns the new watermark, if it has moved.
fn ring(host: &Arc<Host>, tx: &Tx, rescan: bool) -> Result<Option<Seq>> {
    let (watermark, newest): (Seq, _) = (tx.meta("watermark")?.unwrap_or_default(), tx.newest()?);
    let mut groups = Vec::new();
    if newest > watermark {
        groups = tx.triggered_since(watermark)?;
        for (group, chat) in tx.overheard_since(watermark)? {
            host.expect(tx, group, chat)?;
        }
    }
    if rescan {
        groups.extend(tx.due_groups()?);
    }
    groups.into_iter().for_each(|group| host.ring(&host.workers, group, worker::run));
    tx.chats_with_pending()?.into_iter().for_each(|chat| host.ring(&host.senders, chat, sender::run));
    Ok(Some(newest).filter(|newest| *newest > watermark))
}

/// Returns whether there was news to tell.
fn tidy(host: &Host, watermark: Option<Seq>) -> Result<bool> {
    if let Some(watermark) = watermark {
        host.store.write(|tx| tx.set_meta("watermark", watermark))?;
        older_database::mark(&host.home, watermark)?;
    }
    for warning in host.proxy.take_warnings() {
        // The proxy forgets what it warned of at a restart, and the database does not.
        let sql = "INSERT INTO meta VALUES ('warned ' || ?, 1) ON CONFLICT DO NOTHING";
        host.commit(|tx| match tx.run(sql, [warning.key()])? {
            0 => Ok(()),
            _ => {
                tracing::warn!("{warning:?}");
                notice::to_owner(host, tx, &Notice::Warning(&warning))
            }
        })?;
    }
    let has_news = host.store.read(|tx| tx.has_untold())?;
    if has_news {
        host.commit(|tx| notice::tell_untold(host, tx))?;
    }
    approvals::expire(host).map(|()| has_news)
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
