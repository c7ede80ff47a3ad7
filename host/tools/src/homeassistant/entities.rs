//! Keeps the table of devices the same as Home Assistant's states, and tells procedures of each change once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rockpool_supervisor::Store;
use serde_json::{Value, json};

use super::HomeAssistantConfig;
use super::state::{State, has_moved};
use crate::devices::{Described, Device, Devices, Origin, Reported};
use crate::sop::{Event, Procedures};

/// An entity that Home Assistant no longer has stays listed, as unavailable, for this long after its last state.
const KEPT_MISSING: SignedDuration = SignedDuration::from_hours(7 * 24);
/// After a connection, attributes that come or go are taken for Home Assistant's start, and not for news.
const SETTLING: Duration = Duration::from_secs(120);
const AWAY: &str = "Home Assistant is not connected; see `rockpool status`";
const MISSING: &str = "Home Assistant no longer has it; it may have been renamed";
/// In a description's `detail`: the last state that procedures know of, where a daemon that starts none has stored
/// a later one.
const HEARD: &str = "heard";

/// The entities that some group has.
pub struct Entities {
    devices: Devices,
    config: Arc<HomeAssistantConfig>,
    known: BTreeMap<String, Described>,
    connected_at: Instant,
}

impl Entities {
    pub fn new(devices: Devices) -> Self {
        Self { devices, config: Arc::default(), known: BTreeMap::new(), connected_at: Instant::now() }
    }

    /// Gives those known, and `remembered`, to the groups that `config` names. This needs no connection.
    pub fn grant(&mut self, config: Arc<HomeAssistantConfig>, remembered: Vec<Described>) {
        self.config = config;
        let all = std::mem::take(&mut self.known).into_values().chain(remembered);
        self.known = all.filter_map(|it| self.granted(it)).map(|it| (it.name.clone(), it)).collect();
        self.declare();
    }

    /// Their histories have a gap from `since`.
    pub fn lose_all(&self, since: Timestamp) {
        self.known.keys().for_each(|id| self.devices.set_unavailable_since(id, AWAY, since));
    }

    pub fn lose(&self, id: &str) {
        self.devices.set_unavailable(id, MISSING);
    }

    /// After connecting, with whether Home Assistant has an id.
    pub fn drop_missing(&mut self, exists: impl Fn(&str) -> bool) {
        for id in Vec::from_iter(self.known.keys().filter(|id| !exists(id)).cloned()) {
            self.lose(&id);
            if self
                .device(&id)
                .and_then(|it| it.at)
                .is_none_or(|at| Timestamp::now().duration_since(at) > KEPT_MISSING)
            {
                self.known.remove(&id);
            }
        }
        self.declare();
    }

    /// `is_live` says that these are changes as they happen, and not the states that were found on connecting.
    pub fn take(
        &mut self,
        states: &[State],
        is_live: bool,
        procedures: &Procedures,
        store: &Store,
    ) -> Result<()> {
        if !is_live {
            self.connected_at = Instant::now();
        }
        let (mut read, mut is_redescribed) = (Vec::new(), false);
        for state in states.iter().filter(|it| self.config.gives(&it.entity_id)) {
            let (described, payload) = state.read();
            let old = self.known.get(&state.entity_id);
            // An entity that is still loading may come without its name and unit.
            if let Some(mut described) = self.granted(described).filter(|_| payload.is_ok() || old.is_none())
            {
                described.detail = old.map(|it| it.detail.clone()).unwrap_or_default();
                is_redescribed |= old != Some(&described);
                self.known.insert(state.entity_id.clone(), described);
            }
            read.push((state, payload));
        }
        if is_redescribed {
            self.declare();
        }
        let mut is_owed_anew = false;
        let taken = read.into_iter().try_for_each(|(state, payload)| {
            match payload {
                Ok(payload) => is_owed_anew |= self.report(state, payload, is_live, procedures, store)?,
                Err(cause) => self.devices.set_unavailable(&state.entity_id, cause),
            }
            Ok(())
        });
        if is_owed_anew {
            self.declare();
        }
        taken
    }

    /// Returns whether it changed the entity's `detail`.
    fn report(
        &mut self,
        state: &State,
        mut payload: Value,
        is_live: bool,
        procedures: &Procedures,
        store: &Store,
    ) -> Result<bool> {
        let (id, now) = (&state.entity_id, Timestamp::now());
        let stored = self.device(id);
        let Some(Described { detail, .. }) = self.known.get_mut(id) else { return Ok(false) };
        let is_unbroken = stored.as_ref().is_some_and(|it| it.available && !it.overtaken);
        let is_resumed = !is_live && stored.as_ref().is_some_and(|it| !it.overtaken);
        let last = stored.and_then(|it| it.state);
        // A button that has forgotten its last press was not pressed.
        if let Some(last) = last.as_ref().filter(|_| payload["state"].is_null()) {
            payload["state"] = last["state"].clone();
        }
        let heard = detail.get(HEARD).or(last.as_ref());
        let is_news = match heard {
            Some(heard) if is_unbroken && self.connected_at.elapsed() > SETTLING => *heard != payload,
            Some(heard) => has_moved(heard, &payload),
            None => is_live,
        };
        let owed = match heard.filter(|_| is_news && !procedures.listens()) {
            Some(heard) => json!({HEARD: heard}),
            None => Value::Null,
        };
        let is_same = last.as_ref() == Some(&payload);
        let reported = if is_same && (is_unbroken || is_resumed) {
            // A new connection makes a sensor that has stuck no younger.
            self.devices.set_available(id, true);
            Reported { name: id.clone(), state: payload }
        } else {
            // Only a state that is found at the first meeting is older than this moment, for all that we know.
            let at = state.last_updated.filter(|_| last.is_none()).map_or(now, |it| it.min(now));
            self.devices.report(id, payload, at)
        };
        let mut fired = Ok(());
        match (procedures.listens(), is_news) {
            (true, true) => {
                fired = procedures.fire(&Event::Device(reported)).map(|all| {
                    // Else the next daemon, after a kill, would find the same change again.
                    if all.iter().any(|it| it.run.is_some()) {
                        self.devices.save_now(store, id);
                    }
                });
            }
            (true, false) if !(is_live && is_same && is_unbroken) => {
                fired = procedures.recall(&Event::Device(reported))
            }
            _ => {}
        }
        if fired.is_err() {
            // The next connection tries again.
            *detail = last.map(|it| json!({HEARD: it})).unwrap_or_default();
        }
        fired.map(|()| std::mem::replace(detail, owed.clone()) != owed)
    }

    fn device(&self, id: &str) -> Option<Device> {
        self.devices.find(id).filter(|it| it.described.origin == Origin::HomeAssistant)
    }

    fn granted(&self, it: Described) -> Option<Described> {
        let (see, switch) = (self.config.see.groups_for(&it.name), self.config.switch.groups_for(&it.name));
        (!see.is_empty() || !switch.is_empty()).then_some(Described { see, switch, ..it })
    }

    fn declare(&self) {
        self.devices.declare(Origin::HomeAssistant, self.known.values().cloned().collect());
    }
}
