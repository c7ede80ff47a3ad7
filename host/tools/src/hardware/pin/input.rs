//! Turning an input's debounced changes into events.

use anyhow::Result;
use serde_json::json;
use tokio::time::Instant;

use super::{End, Pin, RETRY, changed, until};
use crate::hardware::Orders;
use crate::hardware::board::Presence;
use crate::hardware::wire::Wire;
use crate::sop::Event;

/// While the database can't be written. The oldest give way.
const MAX_UNSTORED: usize = 4000;

impl Pin {
    pub(super) async fn listen(
        &mut self,
        wire: &mut Wire,
        board: &mut Option<Presence>,
        orders: &mut Orders,
    ) -> Result<End> {
        let mut level = wire.read().await?;
        self.fault.set(None);
        // A level that differs from the last one is no state until it has settled.
        let settled = *self.settled.get_or_insert(level);
        let found = self.events(settled);
        if settled == level {
            found.iter().for_each(|event| self.recall(event));
        }
        let (mut changed_at, mut read_at) = (Instant::now(), Instant::now());
        loop {
            let retry = (!self.store_events()).then(|| Instant::now() + RETRY);
            let settles = (self.settled != Some(level)).then(|| changed_at + self.config.debounce());
            let poll = wire.poll_every().map(|every| read_at + every);
            let seen = tokio::select! {
                biased;
                () = changed(board) => return Ok(End::BoardChanged),
                order = orders.recv() => {
                    let Some((_, reply)) = order else { return Ok(End::Released) };
                    let state = wire.read().await.map(|level| self.state(level));
                    self.answer(reply, state)?;
                    continue;
                }
                edge = wire.edge() => edge?,
                () = until(settles) => {
                    // One sample of a polled input may have hit a bounce.
                    let seen = if wire.is_polled() { wire.read().await? } else { level };
                    if seen == level {
                        self.settled = Some(level);
                        self.add_events(level);
                    }
                    seen
                }
                () = until(retry) => continue,
                () = until(poll) => {
                    read_at = Instant::now();
                    wire.read().await?
                }
            };
            if seen != level {
                (level, changed_at) = (seen, Instant::now());
            }
        }
    }

    /// Reports the level, and gives an event for each name that a `peripheral` trigger may know the pin by.
    fn events(&self, level: bool) -> Vec<Event> {
        // With only one of them, so that a `device` trigger fires once.
        let mut devices = vec![self.report(level)];
        let payload = json!({"name": self.name, "value": u8::from(level)});
        let event = |(board, signal)| Event::Peripheral {
            board,
            signal,
            payload: payload.clone(),
            devices: std::mem::take(&mut devices),
        };
        self.config.signals(&self.name).into_iter().filter(|_| self.procedures.listens()).map(event).collect()
    }

    fn add_events(&mut self, level: bool) {
        self.unstored.extend(self.events(level));
        self.unstored.drain(..self.unstored.len().saturating_sub(MAX_UNSTORED));
    }

    /// Returns whether none is left.
    fn store_events(&mut self) -> bool {
        while let Some(event) = self.unstored.front() {
            if let Err(error) = self.procedures.fire(event) {
                tracing::error!("a change of {} waits to be stored: {error:#}", self.name);
                return false;
            }
            self.unstored.pop_front();
        }
        // A daemon that takes no events leaves a change for the next one to find.
        if self.procedures.listens() {
            let heard = self.settled.map(|level| (self.config.about(), level));
            self.remember(|it| it.heard = heard);
        }
        true
    }
}
