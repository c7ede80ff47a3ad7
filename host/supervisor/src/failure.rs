//! What a failed attempt leaves behind.

use std::time::Duration;

use anyhow::Result;
use rockpool_container::Exit;

use crate::LimitsConfig;
use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::{Turn, TurnState, Tx};

/// How often a turn that fails by itself is tried again.
pub(crate) const RETRIES: u32 = 5;

// The faults that park a turn.
pub(crate) const MODEL: &str = "model";
pub(crate) const SANDBOX: &str = "sandbox";
pub(crate) const HOST: &str = "host";

#[derive(Debug)]
pub(crate) enum Failure {
    /// The daemon stopped or died, which is not the turn's doing.
    Interrupted,
    /// Every turn would fail until the owner mends this.
    Fault {
        source: &'static str,
        detail: String,
    },
    Error(String),
}

impl Failure {
    /// Adds how the sandbox ended, if that was not by our hand.
    pub fn explained_by(self, exit: Option<Exit>) -> Self {
        match (self, exit) {
            (Self::Error(_), Some(exit @ Exit::OutOfMemory)) => Self::Error(exit.to_string()),
            (Self::Error(error), Some(exit @ Exit::Died { .. })) => Self::Error(format!("{error}: {exit}")),
            (failure, _) => failure,
        }
    }

    fn cause(&self) -> &str {
        match self {
            Self::Interrupted => "Rockpool stopped during the turn",
            Self::Fault { detail, .. } | Self::Error(detail) => detail,
        }
    }
}

/// Once something was said or touched, running the turn again would do that twice.
fn decide(failure: &Failure, visible: bool, earlier_failures: u32) -> TurnState {
    match failure {
        _ if visible => TurnState::CutShort,
        Failure::Interrupted => TurnState::Interrupted,
        Failure::Fault { .. } => TurnState::Parked,
        Failure::Error(_) if earlier_failures < RETRIES => TurnState::Failed,
        Failure::Error(_) => TurnState::SetAside,
    }
}

/// Closes the turn and queues its notices. Returns how often it has failed, if it is to be retried.
pub(crate) fn record(host: &Host, tx: &Tx, turn: &Turn, failure: &Failure) -> Result<u32> {
    let (key, cause) = ((&turn.group, &turn.chat), failure.cause());
    let failures = tx.attempts(key, turn.after, TurnState::Failed)?;
    let parked_before = tx.attempts(key, turn.after, TurnState::Parked)? > 0;
    let state = decide(failure, tx.is_visible(turn)?, failures);
    if !tx.close_turn(turn, state, turn.through, Some(cause))? {
        return Ok(0);
    }
    let mut owner_told_in = None;
    if let Failure::Fault { source, .. } = failure
        && tx.raise_fault(source, cause)?
    {
        tracing::error!("{source}: {cause}");
        owner_told_in = notice::to_owner(host, tx, &Notice::Fault { cause })?;
    }
    if !matches!(state, TurnState::Parked | TurnState::Interrupted) {
        tracing::warn!("group {}: the turn in {} is {state}: {cause}", turn.group, turn.chat);
    }
    match state {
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

/// An answered turn proves that all of these work.
pub(crate) fn clear_faults(tx: &Tx) -> Result<()> {
    [MODEL, SANDBOX, HOST].into_iter().try_for_each(|source| tx.clear_fault(source).map(drop))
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
