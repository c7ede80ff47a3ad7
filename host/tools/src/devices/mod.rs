//! The one table of devices that tools, triggers and conditions read: pins, file sensors, MQTT topics and Home
//! Assistant's entities. Each origin declares its devices and reports their states. The table lives in memory, and
//! `saving` writes it out.

pub mod chart;
mod device;
mod driver;
mod entry;
mod feature;
mod history;
mod listed;
mod names;
mod pace;
mod past;
mod plain;
mod samples;
mod saving;
mod states;
mod summary;
mod table;
mod tools;

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use anyhow::Result;
use jiff::Timestamp;
use rockpool_ipc::lock;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::GroupId;
use rockpool_supervisor::store::Tx;
use serde_json::Value;
use tokio::sync::{Notify, watch};

pub use self::device::{Described, Device, MAX_SILENCE, Origin, Reported, SensorFailed, Why, span};
pub use self::driver::Driver;
use self::driver::Drivers;
use self::entry::Entry;
pub use self::listed::Listed;
pub use self::names::{fold, matches};
pub use self::plain::has_free_text;
pub use self::summary::{Asked, Field, Moment, Summary};
use self::table::Table;
use crate::Refused;

const MAX_STATE_BYTES: usize = 16 << 10;

/// A handle on the table. Only the methods that take a transaction or a store touch the database.
#[derive(Clone, Default)]
pub struct Devices {
    shared: Arc<Shared>,
    holder: Holder,
}

#[derive(Default)]
struct Shared {
    table: Mutex<Table>,
    changes: watch::Sender<()>,
    unsaved: Notify,
}

#[derive(Clone)]
enum Holder {
    Reader(Arc<Drivers>),
    /// Its driver may hold this handle, so this must not hold the driver.
    Origin(Origin, Weak<Drivers>),
}

impl Default for Holder {
    fn default() -> Self {
        Self::Reader(Arc::default())
    }
}

/// For origins. Through a handle from [`Devices::of`] they use their own names, whatever another's are.
impl Devices {
    #[must_use]
    pub fn of(&self, origin: Origin) -> Self {
        let drivers = self.drivers().as_ref().map(Arc::downgrade).unwrap_or_default();
        Self { shared: Arc::clone(&self.shared), holder: Holder::Origin(origin, drivers) }
    }

    /// All of that origin's devices. One that drops out keeps its state and history for when it is back.
    pub fn declare(&self, origin: Origin, devices: Vec<Described>) {
        if self.table().declare(origin, devices) {
            self.shared.changes.send_replace(());
            self.shared.unsaved.notify_one();
        }
    }

    /// As a feature starts: what that origin had declared to the last daemon.
    pub fn remembered(&self, origin: Origin) -> Vec<Described> {
        let table = self.table();
        table
            .entries
            .values()
            .filter_map(|it| it.saved.as_deref())
            .filter(|it| it.origin == origin)
            .cloned()
            .collect()
    }

    /// It makes the device available.
    pub fn report(&self, name: &str, state: Value, at: Timestamp) -> Reported {
        let shown = self.change(name, |entry, shared| match too_large(&state) {
            Some(cause) => mark(entry, Some(cause), shared),
            None => entry.report(&state, at, shared),
        });
        Reported { name: shown.unwrap_or_else(|| name.into()), state }
    }

    /// A state of unknown age, which never makes a dead sensor look fresh.
    pub fn report_retained(&self, name: &str, state: Value) {
        self.change(name, |entry, shared| match too_large(&state) {
            Some(cause) => mark(entry, Some(cause), shared),
            None => entry.report_retained(&state, shared),
        });
    }

    pub fn set_available(&self, name: &str, available: bool) {
        self.change(name, |entry, shared| mark(entry, (!available).then(String::new), shared));
    }

    /// `cause` is shown to people and to the model, so it quotes nothing that the device sent.
    pub fn set_unavailable(&self, name: &str, cause: &str) {
        self.change(name, |entry, shared| mark(entry, Some(cause.into()), shared));
    }

    /// For what is found out late. One that is unavailable already only gets the new `cause`.
    pub fn set_unavailable_since(&self, name: &str, cause: &str, since: Timestamp) {
        self.change(name, |entry, shared| {
            entry.known.unavailable.as_deref() != Some(cause)
                && entry.set_unavailable(Some(cause.into()), since, shared)
        });
    }

    /// `change` returns whether to save the entry now. This returns the device's shown name.
    fn change(
        &self,
        name: &str,
        change: impl FnOnce(&mut Entry, &mut entry::Shared) -> bool,
    ) -> Option<String> {
        let table = &mut *self.table();
        let id = match self.holder {
            Holder::Origin(origin, _) => (origin, name.into()),
            Holder::Reader(_) => table.named(name)?.0.clone(),
        };
        let entry = table.entries.get_mut(&id).filter(|it| it.described.is_some())?;
        let was_available = entry.known.unavailable.is_none();
        let before = (entry.is_unsaved, entry.floods);
        let is_urgent = change(entry, &mut table.shared);
        if is_urgent || before != (entry.is_unsaved, entry.floods) {
            self.shared.unsaved.notify_one();
        }
        if was_available != entry.known.unavailable.is_none() {
            self.shared.changes.send_replace(());
        }
        table.urgent.extend(is_urgent.then_some(id));
        Some(entry.shown.clone())
    }
}

fn mark(entry: &mut Entry, unavailable: Option<String>, shared: &mut entry::Shared) -> bool {
    entry.known.unavailable != unavailable && entry.set_unavailable(unavailable, Timestamp::now(), shared)
}

fn too_large(state: &Value) -> Option<String> {
    let cause = || format!("its state is over {} KiB; have it send less", MAX_STATE_BYTES >> 10);
    (state.to_string().len() > MAX_STATE_BYTES).then(cause)
}

/// For readers. Names are blind to letter case.
impl Devices {
    /// The table as a daemon last saved it.
    pub fn stored(tx: &Tx) -> Result<Self> {
        let devices = Self::default();
        devices.load(tx)?;
        devices.list_saved(|_| true);
        Ok(devices)
    }

    /// As [`Self::stored`], when the daemon is known to be ahead of none of the states.
    pub fn saved_just_now(tx: &Tx) -> Result<Self> {
        let devices = Self::default();
        states::load(tx, &mut devices.table())?;
        devices.list_saved(|_| true);
        Ok(devices)
    }

    /// Outside the daemon: adds the saved states to what a config declared, and the devices that were discovered.
    pub fn restore(&self, tx: &Tx) -> Result<()> {
        self.load(tx).map(|()| self.list_saved(|it| it.discovered))
    }

    fn load(&self, tx: &Tx) -> Result<()> {
        let mut table = self.table();
        states::load(tx, &mut table)?;
        for entry in table.entries.values_mut().filter(|it| it.is_ahead) {
            (entry.known.overtaken, entry.is_ahead, entry.is_unsaved) = (true, false, true);
        }
        Ok(())
    }

    fn list_saved(&self, is_wanted: impl Fn(&Described) -> bool) {
        let mut table = self.table();
        for entry in table.entries.values_mut().filter(|it| it.described.is_none()) {
            entry.described = entry.saved.clone().filter(|it| is_wanted(it));
        }
        table.name_all();
    }

    /// A device that the group may not see gets the same error as one that doesn't exist.
    pub fn get(&self, group: &GroupId, name: &str) -> Result<Device> {
        let found = self.find(name).filter(|it| it.described.may_see(group));
        found.ok_or_else(|| self.unknown(Some(group), name))
    }

    /// Whichever groups have it.
    pub fn find(&self, name: &str) -> Option<Device> {
        self.table().named(name)?.1.device()
    }

    /// The error for a name, with the near ones that the group may see. With no group, it is the owner who asks.
    pub fn unknown(&self, group: Option<&GroupId>, name: &str) -> anyhow::Error {
        let table = self.table();
        let seen = table.listed().filter(|(_, it)| group.is_none_or(|group| it.may_see(group)));
        let seen: Vec<_> = seen.map(|(entry, it)| (entry.shown.as_str(), it)).collect();
        let near =
            names::near(name, &seen).into_iter().filter(|it| group.is_none() || plain::is_plain_name(it));
        let near: Vec<_> = near.map(|it| format!("{it:?}")).collect();
        let fix = match (near.is_empty(), group) {
            (false, _) => format!("did you mean {}?", near.join(" or ")),
            (true, _) if seen.is_empty() => {
                "an owner adds devices, and gives them to groups, in config.toml".into()
            }
            (true, Some(_)) => "device_list shows those that it has".into(),
            (true, None) => "see `rockpool device list`".into(),
        };
        let whose = group.map_or("there is".into(), |it| format!("the group {} has", it.configured()));
        Refused::NotFound(format!("{whose} no device {:?}; {fix}", shorten(name, 100))).into()
    }

    /// In the order of their names.
    pub fn visible(&self, group: &GroupId) -> Vec<Device> {
        self.table().listed().filter(|it| it.1.may_see(group)).filter_map(|it| it.0.device()).collect()
    }

    pub fn all(&self) -> Vec<Device> {
        self.table().listed().filter_map(|it| it.0.device()).collect()
    }

    pub fn may_see(&self, group: &GroupId, name: &str) -> bool {
        self.table().named(name).and_then(|it| it.1.described.as_ref()).is_some_and(|it| it.may_see(group))
    }

    /// Whether any device is such. It copies none.
    pub fn any(&self, is_such: impl Fn(&Described) -> bool) -> bool {
        self.table().listed().any(|it| is_such(it.1))
    }

    /// Wakes on a declaration, and on a change of availability.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.shared.table)
    }

    fn drivers(&self) -> Option<Arc<Drivers>> {
        match &self.holder {
            Holder::Reader(drivers) => Some(Arc::clone(drivers)),
            Holder::Origin(_, drivers) => drivers.upgrade(),
        }
    }
}
