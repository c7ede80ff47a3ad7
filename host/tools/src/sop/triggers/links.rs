//! Whether we can hear the broker and Home Assistant. While we can't, a door may have been shut unheard.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::store::Tx;

use crate::devices::Origin;
use crate::sources::{HOME_ASSISTANT, MQTT};

/// For what was kept for us to arrive, after our start or a lost connection.
const SETTLE: SignedDuration = SignedDuration::from_secs(3);
/// Each with its name among the faults.
const LINKS: [(Origin, &str); 2] = [(Origin::Mqtt, MQTT), (Origin::HomeAssistant, HOME_ASSISTANT)];

/// Which of [`LINKS`] are down.
pub(crate) type Down = [bool; 2];

pub(crate) fn down(tx: &Tx) -> Result<Down> {
    let faults = tx.faults()?;
    Ok(LINKS.map(|(_, name)| faults.iter().any(|it| it.source == name)))
}

pub(crate) struct Links {
    began: Timestamp,
    down: Down,
    /// When each last went or came.
    changed_at: [Option<Timestamp>; 2],
}

impl Links {
    pub fn new(began: Timestamp) -> Self {
        Self { began, down: Down::default(), changed_at: [None; 2] }
    }

    pub fn update(&mut self, down: Down, now: Timestamp) {
        for (index, changed_at) in self.changed_at.iter_mut().enumerate() {
            *changed_at = if down[index] == self.down[index] { *changed_at } else { Some(now) };
        }
        self.down = down;
    }

    /// From when we know how things stand there. `None` while it is down.
    pub fn settled_at(&self, origin: Option<Origin>) -> Option<Timestamp> {
        let index = LINKS.iter().position(|it| Some(it.0) == origin);
        let since = index.and_then(|it| self.changed_at[it]).unwrap_or(self.began);
        since.checked_add(SETTLE).ok().filter(|_| index.is_none_or(|it| !self.down[it]))
    }
}
