//! What a failed attempt leaves behind.

use std::time::Duration;

use anyhow::Result;
use rockpool_container::Exit;
use rockpool_proxy::{Fault, FaultKind};

use crate::disk::Overrun;
use crate::host::Host;
use crate::notice::{self, Notice};
use crate::store::{Fate, Turn, TurnState, Tx, now};
use crate::{ChatId, GroupId, Home, LimitsConfig, estop};

/// How often a turn that fails by itself is tried again.
pub(crate) const RETRIES: u32 = 5;

// The faults that park a turn.
const MODEL: &str = "model";
const BUDGET: &str = "budget";
/// The one that passes by itself.
pub(crate) const OUTAGE: &str = "provider";
const SANDBOX: &str = "sandbox";
const HOST: &str = "host";
/// Starts the key that says which fault a group last ran into.
const BLOCKED: &str = "blocked by ";
/// Starts the key that says that the owner has heard of a fault.
const TOLD: &str = "owner told of ";
/// An outage is the owner's business once it has lasted this many times `limits.retry_ms`: three minutes.
const LONG_OUTAGE: i64 = 36;
/// How many of a set-aside turn's calls the agent is reminded of.
const NOTED_CALLS: usize = 20;

#[derive(Debug)]
pub(crate) enum Failure {
    /// The daemon stopped or died, which is not the turn's doing.
    Interrupted,
    /// Every turn would fail until this passes, or the owner mends it.
    Fault { source: &'static str, detail: String },
    /// It used up the budget for one turn, as another try would.
    Overspent(String),
    /// It took more of the disk than its group may.
    Overgrown(String),
    /// It failed by itself, and may do better in another try.
    Error(String),
    /// It failed by itself, and another try is not worth making.
    Final(String),
}

impl Failure {
    pub fn of(Fault { kind, detail }: Fault) -> Self {
        match kind {
            FaultKind::TurnBudget => Self::Overspent(detail),
            FaultKind::Budget => Self::Fault { source: BUDGET, detail },
            FaultKind::Key | FaultKind::Quota | FaultKind::Config => Self::Fault { source: MODEL, detail },
            FaultKind::Outage | FaultKind::Breakdown => Self::Fault { source: OUTAGE, detail },
        }
    }

    pub fn no_room(group: &GroupId) -> Self {
        let detail = format!(
            "the instructions and tools of the group {group} fill its model's window; shorten AGENTS.md, \
             correct the provider's context_window, or use a model with a larger window"
        );
        Self::Fault { source: MODEL, detail }
    }

    pub fn of_overrun(overrun: Overrun) -> Self {
        match overrun {
            Overrun::Own(detail) => Self::Overgrown(detail),
            Overrun::Unexplained(detail) => Self::Fault { source: HOST, detail },
        }
    }

    pub fn disk_full(home: &Home) -> Self {
        let detail = format!("the disk that holds {} is full; free some space on it", home.root().display());
        Self::Fault { source: HOST, detail }
    }

    /// An error of the host's own, such as a database that can't be written.
    pub fn of_host(error: &anyhow::Error) -> Self {
        Self::Fault { source: HOST, detail: format!("{error:#}") }
    }

    pub fn no_sandbox(error: &anyhow::Error) -> Self {
        Self::Fault { source: SANDBOX, detail: format!("{error:#}") }
    }

    /// The wait after so many failures in a row: by default 5, 10, 20, 40, and from then on 80 seconds. An outage
    /// may end at any moment, and so is never left for more than 20.
    pub fn backoff(&self, limits: &LimitsConfig, failures: u32) -> Option<Duration> {
        let most = if matches!(self, Self::Fault { source: OUTAGE, .. }) { 3 } else { RETRIES };
        Some(Duration::from_millis(u64::from(limits.retry_ms.get()) << failures.min(most).checked_sub(1)?))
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
            Self::Fault { detail, .. }
            | Self::Overspent(detail)
            | Self::Overgrown(detail)
            | Self::Error(detail)
            | Self::Final(detail) => detail,
        }
    }
}

/// While an effect is in doubt, running the turn again could have it twice.
fn decide(failure: &Failure, in_doubt: bool, earlier_failures: u32) -> TurnState {
    match failure {
        _ if in_doubt => TurnState::CutShort,
        Failure::Overspent(_) | Failure::Overgrown(_) | Failure::Final(_) => TurnState::CutShort,
        Failure::Interrupted => TurnState::Interrupted,
        Failure::Fault { .. } => TurnState::Parked,
        Failure::Error(_) if earlier_failures < RETRIES => TurnState::Failed,
        Failure::Error(_) => TurnState::SetAside,
    }
}

/// Closes the turn and queues its notices. Returns how often it has failed, if it is to be retried for that.
pub(crate) fn record(host: &Host, tx: &Tx, turn: &Turn, failure: &Failure) -> Result<u32> {
    let mut cause = failure.cause().to_owned();
    if estop::is_stopped(tx)? {
        return tx.close_turn(turn, TurnState::Stopped, turn.through, None).map(|_| 0);
    } else if turn.job.is_some() && turn.work.is_none() {
        return tx.close_turn(turn, TurnState::CutShort, turn.through, Some(&cause)).map(|_| 0);
    }
    let tries = tx.tries(turn)?;
    let ended_in = |state| tries.iter().filter(|it| it.state == state).count() as u32;
    let in_doubt = tries.iter().any(|it| it.turn == turn.id && it.in_doubt);
    if in_doubt {
        cause += "; it is not tried again, as that could repeat what it did outside (see `rockpool receipts list`)";
    }
    let state = decide(failure, in_doubt, ended_in(TurnState::Failed));
    if !tx.close_turn(turn, state, turn.through, Some(&cause))? {
        return Ok(0);
    }
    if !matches!(state, TurnState::Parked | TurnState::Interrupted) {
        tracing::warn!("group {}: the turn in {} is {state}: {cause}", turn.group, turn.chat);
    }
    // Of a job, whoever started it does the telling.
    if turn.job.is_none() {
        let owner_told_in = raise(host, tx, turn, failure)?;
        match state {
            TurnState::Parked if ended_in(state) == 0 && owner_told_in.as_ref() != Some(&turn.chat) => {
                let is_budget = matches!(failure, Failure::Fault { source: BUDGET, .. });
                notice::to_chat(
                    host,
                    tx,
                    turn,
                    if is_budget { &Notice::OutOfBudget } else { &Notice::Parked },
                )?;
            }
            TurnState::CutShort | TurnState::SetAside => {
                tell_of_loss(host, tx, turn, (state, failure), &cause)?
            }
            _ => {}
        }
    }
    Ok(if state == TurnState::Failed { ended_in(state) + 1 } else { 0 })
}

/// Shows a fault in `status`, and tells the owner once. Returns the chat in which they were told just now.
fn raise(host: &Host, tx: &Tx, turn: &Turn, failure: &Failure) -> Result<Option<ChatId>> {
    let Failure::Fault { source, detail: cause } = failure else { return Ok(None) };
    tx.set_meta(&format!("{BLOCKED}{source} {}", turn.group), 1)?;
    if tx.raise_fault(source, cause)? {
        tracing::error!("{source}: {cause}");
    }
    let Some(chat) = notice::owner_chat(host) else { return Ok(None) };
    // Each group has a budget of its own, and so is news of its own.
    let key = format!("{TOLD}{source} {}", if *source == BUDGET { turn.group.as_str() } else { "" });
    if *source == OUTAGE && young_outage(host, tx)?.is_some() && chat != turn.chat
        || tx.meta::<i64>(&key)?.is_some()
    {
        return Ok(None);
    }
    tx.set_meta(&key, 1)?;
    let notice = if *source == OUTAGE { Notice::Outage { cause } } else { Notice::Fault { cause } };
    notice::to_owner(host, tx, &notice).map(|()| Some(chat))
}

/// The cause of an outage that is not yet the owner's business.
fn young_outage(host: &Host, tx: &Tx) -> Result<Option<String>> {
    let long_ago = now() - LONG_OUTAGE * i64::from(host.settings().limits.retry_ms.get());
    let mut faults = tx.faults()?.into_iter();
    Ok(faults.find(|it| it.source == OUTAGE && it.since.as_millisecond() > long_ago).map(|it| it.detail))
}

/// A terminal or a program gives up on a parked message. One that a young outage has parked is worth waiting for.
pub(crate) fn for_one_who_waits(host: &Host, tx: &Tx, fate: Fate) -> Result<Fate> {
    Ok(match fate {
        Fate::Parked { error } if young_outage(host, tx)?.as_ref() == Some(&error) => {
            Fate::Retrying { error }
        }
        fate => fate,
    })
}

/// The chat learns that its messages got no answer, and the owner which and why.
fn tell_of_loss(host: &Host, tx: &Tx, turn: &Turn, how: (TurnState, &Failure), cause: &str) -> Result<()> {
    let notice = match how {
        (TurnState::SetAside, _) => Notice::SetAside,
        (_, Failure::Overspent(_)) => Notice::Overspent,
        (_, Failure::Overgrown(_)) => Notice::DiskLimit,
        _ => Notice::CutShort,
    };
    // Its exchange is about to leave the history, and the agent must still know what it did.
    let calls = tx.calls_made(turn)?;
    if how.0 == TurnState::SetAside && !calls.is_empty() {
        let calls = calls[calls.len().saturating_sub(NOTED_CALLS)..].join("; ");
        tx.leave_note(
            turn.id,
            &format!("An earlier request was given up, after you had made these calls for it: {calls}"),
        )?;
    }
    if host.settings().is_console(&turn.chat) {
        return Ok(());
    }
    let loss = Notice::Unanswered {
        chat: &turn.chat,
        text: &tx.asked((&turn.group, &turn.chat), turn.after, turn.through)?,
        cause,
    };
    if notice::owner_chat(host).as_ref() == Some(&turn.chat) {
        let both = [&notice, &loss].map(|it| notice::worded(host, &turn.chat, it)).join("\n\n");
        return notice::to_chat(host, tx, turn, &Notice::Worded(&both));
    }
    notice::to_chat(host, tx, turn, &notice)?;
    notice::to_owner(host, tx, &loss)
}

/// An answered turn proves that these work for its group. One group's provider, mounts or budget may be
/// its own, so a fault lasts while it blocks any other; were it cleared, the owner would be told again.
pub(crate) fn clear_faults(host: &Host, tx: &Tx, group: &GroupId) -> Result<()> {
    let settings = host.settings();
    for fault in
        tx.faults()?.iter().filter(|it| [MODEL, BUDGET, OUTAGE, SANDBOX, HOST].contains(&it.source.as_str()))
    {
        let key = |group: &GroupId| format!("{BLOCKED}{} {group}", fault.source);
        tx.run("DELETE FROM meta WHERE key = ?", [key(group)])?;
        let mut blocks_another = false;
        for other in settings.groups.keys() {
            blocks_another |= tx.meta::<i64>(&key(other))?.is_some() && !tx.due_chats(other)?.is_empty();
        }
        if !blocks_another {
            tx.clear_fault(&fault.source)?;
            tx.run("DELETE FROM meta WHERE key GLOB ?", [format!("{TOLD}{} *", fault.source)])?;
        }
    }
    Ok(())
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
    fn waits_double_up_to_eighty_seconds_or_twenty_in_an_outage() {
        let waits = |source| -> Vec<_> {
            let fault = Failure::Fault { source, detail: String::new() };
            (0..8).filter_map(|n| fault.backoff(&LimitsConfig::default(), n)).map(|it| it.as_secs()).collect()
        };
        assert_eq!(waits(MODEL), [5, 10, 20, 40, 80, 80, 80]);
        assert_eq!(waits(OUTAGE), [5, 10, 20, 20, 20, 20, 20]);
    }
}
