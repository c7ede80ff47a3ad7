//! `rockpool status`

use anyhow::Result;
use rockpool_daemon::control::{Control, Report};
use rockpool_daemon::install::Install;
use rockpool_supervisor::store::Status;

use crate::output::{Format, local};

pub fn run(install: &Install, format: Format) -> Result<()> {
    format.print(&Control::new(install).status()?, lines)
}

fn lines(report: &Report) -> Vec<String> {
    let Report { running, counts, unregistered_chats, tasks, procedures } = report;
    let Status { stopped, approvals, messages, turns, outbox, sandboxes, faults } = counts;
    let live: Vec<_> =
        sandboxes.iter().map(|it| format!("{} (since {})", it.group, local(it.since))).collect();
    let mut lines = vec![
        format!("daemon     {}", if *running { "running" } else { "stopped; start it with `rockpool run`" }),
        format!("sandboxes  {}", if live.is_empty() { "none live".into() } else { live.join(", ") }),
        format!("messages   {} stored, {} due", messages.stored, messages.due),
        format!(
            "ignored    {} with no trigger, {} not allowed, {} too fast; {unregistered_chats} unregistered chats",
            messages.no_trigger, messages.not_allowed, messages.rate_limited
        ),
        format!(
            "turns      {} open, {} answered, {} failing, {} cut short, {} set aside",
            turns.open, turns.answered, turns.failing, turns.cut_short, turns.set_aside
        ),
        format!(
            "outbox     {} sent, {} waiting, {} failed, {} unknown",
            outbox.sent,
            outbox.pending + outbox.sending,
            outbox.failed,
            outbox.unknown
        ),
        format!(
            "tasks      {} active, {} paused, {} failing{}",
            tasks.active,
            tasks.paused,
            tasks.failing,
            tasks.next.map(|next| format!("; the next is at {}", local(next))).unwrap_or_default()
        ),
        format!(
            "procedures {} running or queued, {} waiting, {} failing",
            procedures.running, procedures.waiting, procedures.failing
        ),
    ];
    if approvals.pending > 0 {
        lines.push(format!("approvals  {} waiting; see `rockpool approvals list`", approvals.pending));
    }
    lines.extend(stopped.then(|| "STOPPED    nothing runs until `rockpool resume`".into()));
    lines.extend(
        faults.iter().map(|it| format!("FAULT      {}, since {}: {}", it.source, local(it.since), it.detail)),
    );
    lines
}
