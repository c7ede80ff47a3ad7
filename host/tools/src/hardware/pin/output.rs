//! Holding an output, and returning it to its safe level.

use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::estop;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{End, Pin, changed, until};
use crate::hardware::board::Presence;
use crate::hardware::wire::Wire;
use crate::hardware::{Action, Orders, Reply};
use crate::sop::Event;

/// For the emergency stop, should the supervisor be unable to announce it.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Of an output that keeps reaching its limit.
const TELL_AGAIN: SignedDuration = SignedDuration::from_hours(24);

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
            let news = async {
                tokio::select! {
                    Ok(()) = changes.changed() => {}
                    () = sleep(LOOK_EVERY) => {}
                }
            };
            let done = tokio::select! {
                biased;
                () = changed(board) => break Ok(End::BoardChanged),
                () = until(pulse_end) => self.set(wire, safe).await.map(|state| {
                    pulse.take().map(|(_, reply)| reply.send(Ok(state)));
                }),
                () = until(self.limit()) => self.cut_off(wire).await,
                () = until(self.rests_until) => {
                    self.rests_until = None;
                    self.procedures.pin_went_safe(&self.device);
                    Ok(())
                }
                () = news, if self.on_since.is_some() => {
                    if self.is_stopped() { self.set(wire, safe).await.map(drop) } else { Ok(()) }
                }
                order = orders.recv() => match order {
                    Some((action, reply)) => self.obey(wire, action, reply, &mut pulse).await,
                    None => break self.release(wire).await,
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
        let rest = self.rests_until.map(|end| end.duration_since(Instant::now())).unwrap_or_default();
        let resting = format!(
            "it was on for its max_on_seconds, and rests for {} s more",
            rest.as_millis().div_ceil(1000)
        );
        let refusal = match action {
            Action::Read => None,
            Action::Write(level) if level != on => None,
            _ if reply.is_closed() => return Ok(()),
            _ if self.is_stopped() => Some("the emergency stop holds it at its safe level"),
            _ if !rest.is_zero() => Some(resting.as_str()),
            _ if pulse.is_some() => Some("a pulse is under way; wait for its end"),
            Action::Pulse(_) if self.on_since.is_some() => Some("it is on already; switch it off first"),
            _ => None,
        };
        if let Some(refusal) = refusal {
            reply.send(Err(anyhow!("{}: {refusal}", self.name))).ok();
            return Ok(());
        }
        let was_on = self.on_since.is_some();
        let state = match action {
            Action::Read => wire.read().await.map(|level| self.state(level)),
            Action::Write(level) => self.set(wire, level).await,
            Action::Pulse(_) => self.set(wire, on).await,
        };
        if was_on && self.on_since.is_none() {
            self.remember(|it| it.told_at = None);
        }
        if let (Action::Pulse(length), Ok(_)) = (action, &state) {
            *pulse = Some((Instant::now() + length, reply));
            self.on_since = Some(Instant::now());
            return Ok(());
        }
        self.answer(reply, state)
    }

    /// Whatever kept it on this long is likely to ask again at once, so it rests.
    async fn cut_off(&mut self, wire: &mut Wire) -> Result<()> {
        let (now, rest) = (Timestamp::now(), self.config.rest());
        self.rests_until = Some(Instant::now() + rest);
        self.set(wire, self.config.safe()).await?;
        self.remember(|it| it.cut_at = Some(now));
        if !rest.is_zero() && self.memory.told_at.is_none_or(|at| at.duration_until(now).abs() > TELL_AGAIN) {
            self.tell(&format!(
                "was on for all of its max_on_seconds, so it was switched off, and stays off for {} s. \
                 Check the sensor or the procedure that should have switched it off",
                rest.as_secs()
            ));
            self.remember(|it| it.told_at = Some(now));
        }
        Ok(())
    }

    async fn release(&mut self, wire: &mut Wire) -> Result<End> {
        let was_on = self.on_since.is_some();
        self.set(wire, self.config.safe()).await?;
        if was_on {
            self.tell(
                "was on, and is now at its safe level because Rockpool stopped or the pin's config changed",
            );
            self.procedures.pin_went_safe(&self.device);
        }
        Ok(End::Released)
    }

    async fn set(&mut self, wire: &mut Wire, level: bool) -> Result<Value> {
        let is_on = level != self.config.safe();
        // Before the write, which may take effect and yet go unconfirmed.
        if is_on {
            self.remember(|it| it.is_on = true);
            self.on_since.get_or_insert_with(Instant::now);
        }
        wire.write(level).await?;
        self.on_since = self.on_since.filter(|_| is_on);
        self.remember(|it| it.is_on = is_on);
        if self.settled != Some(level) {
            self.announce_output(level);
        }
        Ok(self.state(level))
    }

    /// Only a change is an event, so a procedure that sets the output which started it comes to rest.
    pub(super) fn announce_output(&mut self, level: bool) {
        let event = Event::Device(self.report(level));
        let is_change = self.settled.replace(level).is_some_and(|before| before != level);
        if !self.procedures.listens() {
            return;
        }
        if !is_change {
            self.recall(&event);
        } else if let Err(error) = self.procedures.fire(&event) {
            tracing::error!("a change of {} started nothing: {error:#}", self.name);
        }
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
