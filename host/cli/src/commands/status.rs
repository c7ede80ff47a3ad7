//! `rockpool status`

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::{Status, Tx};
use rockpool_tools::sop::runs;
use rockpool_tools::tasks::{self, State};
use serde::Serialize;

use super::{local, why};
use crate::args::Format;
use crate::install::Install;

#[derive(Serialize)]
pub struct Report {
    running: bool,
    #[serde(flatten)]
    counts: Status,
    unregistered_chats: usize,
    tasks: Tasks,
    procedures: Procedures,
}

#[derive(Serialize)]
struct Tasks {
    active: usize,
    paused: usize,
    /// Those whose last run failed.
    failing: usize,
    next: Option<Timestamp>,
}

#[derive(Serialize)]
struct Procedures {
    running: u32,
    waiting: u32,
    /// Those whose last run failed.
    failing: u32,
}

pub fn run(install: &Install, format: Format) -> Result<()> {
    format.print(&report(install)?, Report::lines)
}

pub fn report(install: &Install) -> Result<Report> {
    let running = install.daemon_runs();
    let mut report = install.store()?.read(|tx| {
        let (under_way, waiting, failing) = runs::counts(tx)?;
        Ok(Report {
            running,
            counts: tx.status()?,
            unregistered_chats: why::unregistered(install, tx)?.len(),
            tasks: Tasks::count(tx)?,
            procedures: Procedures { running: under_way, waiting, failing },
        })
    })?;
    // A daemon that was killed leaves its list, though no sandbox outlives it.
    report.counts.sandboxes.retain(|_| running);
    Ok(report)
}

impl Tasks {
    fn count(tx: &Tx) -> Result<Self> {
        let all = tasks::list(tx, None, false)?;
        let active = || all.iter().filter(|it| it.state == State::Active);
        Ok(Self {
            active: active().count(),
            paused: all.iter().filter(|it| it.state == State::Paused).count(),
            failing: all.iter().filter(|it| it.failures > 0).count(),
            next: active().filter_map(|it| it.place.next).min(),
        })
    }
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let Self { running, counts, unregistered_chats, tasks, procedures } = self;
        let Status { stopped, approvals, messages, turns, outbox, sandboxes, faults } = counts;
        let live: Vec<_> =
            sandboxes.iter().map(|it| format!("{} (since {})", it.group, local(it.since))).collect();
        let mut lines = vec![
            format!(
                "daemon     {}",
                if *running { "running" } else { "stopped; start it with `rockpool run`" }
            ),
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
                "procedures {} running, {} waiting, {} failing",
                procedures.running, procedures.waiting, procedures.failing
            ),
        ];
        if approvals.pending > 0 {
            lines.push(format!("approvals  {} waiting; see `rockpool approvals list`", approvals.pending));
        }
        lines.extend(stopped.then(|| "STOPPED    nothing runs until `rockpool resume`".into()));
        lines.extend(
            faults
                .iter()
                .map(|it| format!("FAULT      {}, since {}: {}", it.source, local(it.since), it.detail)),
        );
        lines
    }
}
