//! Keeping the history within the window: its older part moves to the archive, and a summary takes its place.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::{Turn, text};

use super::model::{Broken, Model, Refusal};
use super::transcript::Transcript;
use super::{prompt, speech};

const MIN_SUMMARY_BYTES: usize = 500;
const MAX_SUMMARY_BYTES: usize = 8000;
const PATIENCE: Duration = Duration::from_secs(120);
const UNSUMMARIZED: &str = "\n(Some later history is only in the archive.)";

/// Cuts the history to half of the model's room, so that its start seldom changes. With `all`, no settled
/// exchange is kept.
pub async fn run(turn: &Turn, model: &Model, transcript: &mut Transcript, all: bool) -> Result<()> {
    let older = transcript.older(model.room / 2, turn.settled, all);
    let cap = (model.room / 8).clamp(MIN_SUMMARY_BYTES, MAX_SUMMARY_BYTES);
    let framed = transcript.summary();
    let earlier = framed.trim_start_matches("<summary>").trim_end_matches("</summary>");
    let lines = transcript.lines(&older);
    if turn.model.brief {
        return transcript.archive(&older, None);
    } else if lines.is_empty() && (earlier.len() <= 2 * cap || !transcript.is_over(model.room)) {
        return Ok(());
    }
    let mut summary = summarize(model, earlier, &lines, cap).await;
    if summary.as_ref().is_err_and(anyhow::Error::is::<Broken>) {
        summary = summarize(model, earlier, &lines, cap).await;
    }
    let summary = match summary {
        Ok(summary) => summary,
        // The turn cannot go on either, so the history is kept for a summary once there is money again.
        Err(error) if error.downcast_ref().is_some_and(Refusal::is_over_budget) => return Err(error),
        Err(error) => {
            eprintln!("rockpool-runner: archived the older history without a summary: {error:#}");
            format!("{}{UNSUMMARIZED}", text::shorten(earlier.trim_end_matches(UNSUMMARIZED), cap + 3))
        }
    };
    transcript.archive(&older, Some(&format!("<summary>{}</summary>", summary.replace('<', "&lt;"))))
}

async fn summarize(model: &Model, earlier: &str, lines: &[String], cap: usize) -> Result<String> {
    let room = model.room.max(4 * MIN_SUMMARY_BYTES);
    let earlier = text::shorten(earlier, room / 3);
    // The longest entries are shortened first. If there are too many even so, the oldest are left out.
    let mut left = room * 9 / 10 - earlier.len();
    let each = prompt::fair_cap(lines.iter().map(String::len), left * 9 / 10);
    let newest = lines.iter().rev().map(|line| text::shorten(line, each)).take_while(|line| {
        left = left.saturating_sub(line.len() + 2);
        left > 0
    });
    let mut kept: Vec<_> = newest.collect();
    kept.reverse();
    let material = format!("Earlier summary:\n{earlier}\n\nConversation since:\n{}", kept.join("\n"));
    let system = prompt::summarizer(cap / 10);
    let answer = tokio::time::timeout(PATIENCE, model.summarize(&system, &material));
    let summary = speech::clean(&answer.await.context("the model took too long")??.text()).text;
    ensure!(!summary.trim().is_empty(), "the model's answer was blank");
    Ok(text::shorten(summary.trim(), cap).into_owned())
}
