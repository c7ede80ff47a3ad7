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
        self.settled.get_or_insert(level);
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
                        self.add_event(level);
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

    fn add_event(&mut self, level: bool) {
        if !self.procedures.listens() {
            return;
        }
        for (board, signal) in self.config.signals(&self.name) {
            let payload = json!({"name": self.name, "value": u8::from(level)});
            if self.unstored.len() == MAX_UNSTORED {
                self.unstored.pop_front();
            }
            self.unstored.push_back(Event::Peripheral { board, signal, payload, devices: Vec::new() });
        }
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
