//! Holding an output, and returning it to its safe level.

use anyhow::{Result, anyhow};
use rockpool_supervisor::estop;
use serde_json::Value;
use tokio::time::Instant;

use super::{End, Pin, changed, until};
use crate::hardware::board::Presence;
use crate::hardware::wire::Wire;
use crate::hardware::{Action, Orders, Reply};

impl Pin {
    pub(super) async fn drive(
        &mut self,
        wire: &mut Wire,
        board: &mut Option<Presence>,
        orders: &mut Orders,
    ) -> Result<End> {
        let (safe, mut changes) = (self.config.safe(), self.jobs.changes());
        let mut pulse: Option<(Instant, Reply)> = None;
        let ended = loop {
            let pulse_end = pulse.as_ref().map(|(end, _)| *end);
            let done = tokio::select! {
                biased;
                () = changed(board) => break Ok(End::BoardChanged),
                () = until(pulse_end) => self.set(wire, safe).await.map(|state| {
                    pulse.take().map(|(_, reply)| reply.send(Ok(state)));
                }),
                () = until(self.limit()) => {
                    tracing::warn!("{} has been on for its max_on_seconds, and goes to its safe level", self.name);
                    self.set(wire, safe).await.map(drop)
                }
                Ok(()) = changes.changed(), if self.on_since.is_some() => {
                    if self.is_stopped() { self.set(wire, safe).await.map(drop) } else { Ok(()) }
                }
                order = orders.recv() => match order {
                    Some((action, reply)) => self.obey(wire, action, reply, &mut pulse).await,
                    None => break self.set(wire, safe).await.map(|_| End::Released),
                },
            };
            if let Err(error) = done {
                break Err(error);
            }
            if self.on_since.is_none() {
                self.cut_short(pulse.take());
            }
        };
        self.cut_short(pulse);
        ended
    }

    /// Fails only if the wire does.
    async fn obey(
        &mut self,
        wire: &mut Wire,
        action: Action,
        reply: Reply,
        pulse: &mut Option<(Instant, Reply)>,
    ) -> Result<()> {
        let on = !self.config.safe();
        let refusal = match action {
            Action::Read => None,
            Action::Write(level) if level != on => None,
            _ if reply.is_closed() => return Ok(()),
            _ if self.is_stopped() => Some("the emergency stop holds it at its safe level"),
            _ if pulse.is_some() => Some("a pulse is under way; wait for its end"),
            Action::Pulse(_) if self.on_since.is_some() => Some("it is on already; switch it off first"),
            _ => None,
        };
        if let Some(refusal) = refusal {
            reply.send(Err(anyhow!("{}: {refusal}", self.name))).ok();
            return Ok(());
        }
        let state = match action {
            Action::Read => wire.read().await.map(|level| self.state(level)),
            Action::Write(level) => self.set(wire, level).await,
            Action::Pulse(_) => self.set(wire, on).await,
        };
        if let (Action::Pulse(length), Ok(_)) = (action, &state) {
            *pulse = Some((Instant::now() + length, reply));
            self.on_since = Some(Instant::now());
            return Ok(());
        }
        self.answer(reply, state)
    }

    async fn set(&mut self, wire: &mut Wire, level: bool) -> Result<Value> {
        let is_on = level != self.config.safe();
        // Before the write, which may take effect and yet go unconfirmed.
        if is_on {
            self.on_since.get_or_insert_with(Instant::now);
        }
        wire.write(level).await?;
        self.on_since = self.on_since.filter(|_| is_on);
        Ok(self.state(level))
    }

    /// From the database, which is ahead of the supervisor. If that can't be read, off is the safe guess.
    fn is_stopped(&self) -> bool {
        self.jobs.store().read(estop::is_stopped).unwrap_or(true)
    }

    fn cut_short(&self, pulse: Option<(Instant, Reply)>) {
        if let Some((_, reply)) = pulse {
            reply.send(Err(anyhow!("{}: the pulse began, but did not end as planned", self.name))).ok();
        }
    }
}
