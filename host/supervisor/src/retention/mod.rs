//! Removing what is older than the owner wants kept. Files that came with messages are `media`'s to prune.

mod transcripts;

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::watch;

use crate::jobs::Jobs;
use crate::receipts::Kept;
use crate::store::days_ago;

const EVERY: Duration = Duration::from_secs(6 * 3600);
const DEFAULT_ROUTINE_MB: u32 = 5;
/// Procedures and tasks that add this much in receipts do not wait for the next pass.
const PRUNE_AFTER_BYTES: u64 = 1 << 20;

/// `[retention]`
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionConfig {
    /// How long messages and replies are kept. Unset, there is no limit.
    pub message_days: Option<NonZeroU32>,
    /// How long a transcript or an archive is kept after it was last added to. Unset, there is no limit.
    pub transcript_days: Option<NonZeroU32>,
    /// The size of each conversation's archive, which loses its oldest part. Unset, there is no limit.
    pub archive_mb: Option<NonZeroU32>,
    /// How long receipts are kept. Unset, there is no limit.
    pub receipt_days: Option<NonZeroU32>,
    /// The size of each procedure's or task's receipts for calls with no model, which lose their oldest. Unset, it is 5.
    pub routine_mb: Option<NonZeroU32>,
    /// The size of the log, over its two files. Unset, it is 10.
    pub log_mb: Option<NonZeroU32>,
}

/// Keeps the disk from filling and wearing out, until it is dropped.
pub async fn serve(jobs: Jobs, changes: watch::Receiver<RetentionConfig>) {
    tokio::join!(jobs.0.host.receipts.follow(jobs.store()), keep_pruning(&jobs, changes));
}

/// At the start, when the settings change, four times a day, and sooner while routine work piles up.
async fn keep_pruning(jobs: &Jobs, mut changes: watch::Receiver<RetentionConfig>) {
    loop {
        let config = *changes.borrow_and_update();
        tokio::select! {
            // New settings end a pass at once, as they may keep what the old ones would remove.
            biased;
            Ok(()) = changes.changed() => {}
            () = async {
                let problem = prune(jobs, &config).await.err();
                jobs.health("retention", problem.map(|error| format!("{error:#}")));
                tokio::time::timeout(EVERY, jobs.0.host.receipts.grown_by(PRUNE_AFTER_BYTES)).await.ok();
            } => {}
        }
    }
}

async fn prune(jobs: &Jobs, config: &RetentionConfig) -> Result<()> {
    let kept = Kept {
        routine_bytes: u64::from(config.routine_mb.map_or(DEFAULT_ROUTINE_MB, u32::from)) << 20,
        since: config.receipt_days.map(|days| days_ago(days.get())),
    };
    // Each runs even if another fails.
    let receipts = jobs.0.host.receipts.prune(jobs.store(), kept).await;
    let rows = jobs.store().prune(config.message_days).await;
    let files = transcripts::prune(jobs.home(), jobs.store(), config).await;
    let (receipts, rows, files) = (receipts?, rows?, files?);
    if receipts + rows + files > 0 {
        tracing::info!("retention: pruned {receipts} receipts, {rows} rows and {files} transcript files");
    }
    Ok(())
}
