//! What a failed attempt leaves behind.

use std::time::Duration;

use anyhow::Result;
use rockpool_container::Exit;
use rockpool_proxy::{Fault, FaultKind};

use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::{Turn, TurnState, Tx};
use crate::{GroupId, Home, LimitsConfig};

/// How often a turn that fails by itself is tried again.
pub(crate) const RETRIES: u32 = 5;

// The faults that park a turn.
const MODEL: &str = "model";
const BUDGET: &str = "budget";
pub(crate) const SANDBOX: &str = "sandbox";
pub(crate) const HOST: &str = "host";

/// Starts the key that says which fault a group last ran into.
const BLOCKED: &str = "blocked by ";

#[derive(Debug)]
pub(crate) enum Failure {
    /// The daemon stopped or died, which is not the turn's doing.
    Interrupted,
    /// Every turn would fail until the owner mends this.
    Fault {
        source: &'static str,
        detail: String,
    },
    /// It used up the budget for one turn, as another try would.
    Overspent(String),
    Error(String),
}

impl Failure {
    pub fn of(Fault { kind, detail }: Fault) -> Self {
        match kind {
            FaultKind::TurnBudget => Self::Overspent(detail),
            FaultKind::Budget => Self::Fault { source: BUDGET, detail },
            FaultKind::Key | FaultKind::Quota | FaultKind::Config => Self::Fault { source: MODEL, detail },
        }
    }

    pub fn no_room(group: &GroupId) -> Self {
        let detail = format!(
            "the instructions and tools of the group {group} fill its model's window; shorten AGENTS.md, \
             correct the provider's context_window, or use a model with a larger window"
        );
        Self::Fault { source: MODEL, detail }
    }

    pub fn disk_full(home: &Home) -> Self {
        let detail = format!("the disk that holds {} is full; free some space on it", home.root().display());
        Self::Fault { source: HOST, detail }
    }

    /// Adds how the sandbox ended, if that was not by our hand.
    pub fn explained_by(self, exit: Option<Exit>) -> Self {
        match (self, exit) {
            (Self::Error(_), Some(exit @ Exit::OutOfMemory)) => Self::Error(exit.to_string()),
            (Self::Error(error), Some(exit @ Exit::Died { .. })) => Self::Error(format!("{error}: {exit}")),
            (failure, _) => failure,
        }
    }

    pub fn cause(&self) -> &str {
        match self {
            Self::Interrupted => "Rockpool stopped during the turn",
            Self::Fault { detail, .. } | Self::Overspent(detail) | Self::Error(detail) => detail,
        }
    }
}

/// Once something was said or touched, running the turn again would do that twice.
fn decide(failure: &Failure, visible: bool, earlier_failures: u32) -> TurnState {
    match failure {
        _ if visible => TurnState::CutShort,
        Failure::Overspent(_) => TurnState::CutShort,
        Failure::Interrupted => TurnState::Interrupted,
        Failure::Fault { .. } => TurnState::Parked,
        Failure::Error(_) if earlier_failures < RETRIES => TurnState::Failed,
        Failure::Error(_) => TurnState::SetAside,
    }
}

/// Closes the turn and queues its notices. Returns how often it has failed, if it is to be retried.
pub(crate) fn record(host: &Host, tx: &Tx, turn: &Turn, failure: &Failure) -> Result<u32> {
    let (key, cause) = ((&turn.group, &turn.chat), failure.cause());
    // Whoever started a job decides what follows.
    if turn.job.is_some() {
        return tx.close_turn(turn, TurnState::CutShort, turn.through, Some(cause)).map(|_| 0);
    }
    let failures = tx.attempts(key, turn.after, TurnState::Failed)?;
    let parked_before = tx.attempts(key, turn.after, TurnState::Parked)? > 0;
    let state = decide(failure, tx.is_visible(turn)?, failures);
    if !tx.close_turn(turn, state, turn.through, Some(cause))? {
        return Ok(0);
    }
    let mut owner_told_in = None;
    if let Failure::Fault { source, .. } = failure {
        tx.set_meta(&format!("{BLOCKED}{source} {}", turn.group), 1)?;
        if tx.raise_fault(source, cause)? {
            tracing::error!("{source}: {cause}");
            owner_told_in = notice::to_owner(host, tx, &Notice::Fault { cause })?;
        }
    }
    if !matches!(state, TurnState::Parked | TurnState::Interrupted) {
        tracing::warn!("group {}: the turn in {} is {state}: {cause}", turn.group, turn.chat);
    }
    match state {
        TurnState::CutShort if matches!(failure, Failure::Overspent(_)) => {
            notice::to_chat(host, tx, turn, &Notice::Overspent)?
        }
        TurnState::CutShort => notice::to_chat(host, tx, turn, &Notice::CutShort)?,
        TurnState::SetAside => notice::to_chat(host, tx, turn, &Notice::SetAside)?,
        TurnState::Parked if !parked_before && owner_told_in.as_ref() != Some(&turn.chat) => {
            notice::to_chat(host, tx, turn, &Notice::Parked)?;
        }
        TurnState::Failed => return Ok(failures + 1),
        _ => {}
    }
    Ok(0)
}

/// An answered turn proves that these work for its group. One group's provider, mounts or budget may be
/// its own, so a fault lasts while it blocks any other; were it cleared, the owner would be told again.
pub(crate) fn clear_faults(host: &Host, tx: &Tx, group: &GroupId) -> Result<()> {
    let settings = host.settings();
    for fault in tx.faults()?.iter().filter(|it| [MODEL, BUDGET, SANDBOX, HOST].contains(&it.source.as_str()))
    {
        let key = |group: &GroupId| format!("{BLOCKED}{} {group}", fault.source);
        tx.run("DELETE FROM meta WHERE key = ?", [key(group)])?;
        let mut blocks_another = false;
        for other in settings.groups.keys() {
            blocks_another |= tx.meta::<i64>(&key(other))?.is_some() && !tx.due_chats(other)?.is_empty();
        }
        if !blocks_another {
            tx.clear_fault(&fault.source)?;
        }
    }
    Ok(())
}

/// The wait after so many failures in a row: by default 5, 10, 20, 40, and from then on 80 seconds.
pub(crate) fn backoff(limits: &LimitsConfig, failures: u32) -> Option<Duration> {
    let doublings = failures.min(RETRIES).checked_sub(1)?;
    Some(Duration::from_millis(u64::from(limits.retry_ms.get()) << doublings))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_turns_own_failures_use_up_its_retries() {
        let error = Failure::Error(String::new());
        let fault = Failure::Fault { source: MODEL, detail: String::new() };
        assert_eq!(decide(&error, false, 4), TurnState::Failed);
        assert_eq!(decide(&error, false, 5), TurnState::SetAside);
        assert_eq!(decide(&fault, false, 5), TurnState::Parked);
        assert_eq!(decide(&Failure::Interrupted, false, 5), TurnState::Interrupted);
        for failure in [error, fault, Failure::Interrupted] {
            assert_eq!(decide(&failure, true, 0), TurnState::CutShort);
        }
    }

    #[test]
    fn waits_double_up_to_eighty_seconds() {
        let waits: Vec<_> =
            (0..8).filter_map(|n| backoff(&LimitsConfig::default(), n)).map(|it| it.as_secs()).collect();
        assert_eq!(waits, [5, 10, 20, 40, 80, 80, 80]);
    }
}
