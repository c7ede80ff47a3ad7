//! All that conditions and templates can read.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{GroupId, Location, Settings};
use serde_json::{Map, Value};

use super::definition::Definition;
use super::variables;
use crate::devices::{Device, Devices, fold};
use crate::schedule::sun;

/// What a run knows so far.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub payload: &'a Value,
    /// Each step's output, from step 1 on; none for a step that did not run.
    pub outputs: &'a [Option<String>],
    pub world: &'a World,
}

/// What lies around a run. The default has no clock and no devices, and reading either fails.
#[derive(Clone, Default)]
pub struct World {
    /// The `type` of the trigger that started the run.
    pub kind: Option<&'static str>,
    /// Of the event that started the run.
    pub topic: Option<String>,
    /// The one whose report started the run.
    pub device: Option<String>,
    /// What failed, for the steps that deal with that.
    pub error: Option<String>,
    pub variables: Map<String, Value>,
    house: Option<House>,
}

#[derive(Clone)]
struct House {
    zone: TimeZone,
    location: Option<Location>,
    group: GroupId,
    devices: Devices,
    /// With none, the clock and the devices are read as they are at each evaluation.
    past: Option<Past>,
}

#[derive(Clone)]
struct Past {
    at: Timestamp,
    /// Each device's last report, by its folded name. Null says that it became unavailable.
    reports: BTreeMap<String, (Value, Timestamp)>,
}

impl World {
    /// Its variables are those of this moment, so each step needs a new one.
    pub fn of_run(tx: &Tx, settings: &Settings, devices: &Devices, it: &Definition) -> Result<Self> {
        Ok(Self { variables: variables::of(tx, it)?, ..Self::new(settings, devices, it, None) })
    }

    /// One is made for each reading, so it asks the database only if a trigger names a variable.
    pub fn of_trigger(tx: &Tx, settings: &Settings, devices: &Devices, it: &Definition) -> Result<Self> {
        let mut conditions = it.triggers.iter().flat_map(|it| it.conditions());
        match conditions.any(|it| !it.names().variables.is_empty()) {
            true => Self::of_run(tx, settings, devices, it),
            false => Ok(Self::new(settings, devices, it, None)),
        }
    }

    /// For a dry run. No variable is set, and no device has reported until [`Self::replay`] says so.
    pub fn past(settings: &Settings, devices: &Devices, it: &Definition, at: Timestamp) -> Self {
        Self::new(settings, devices, it, Some(Past { at, reports: BTreeMap::new() }))
    }

    fn new(settings: &Settings, devices: &Devices, it: &Definition, past: Option<Past>) -> Self {
        let (zone, location) = (settings.timezone.clone(), settings.location);
        let house = House { zone, location, group: it.group.clone(), devices: devices.clone(), past };
        Self { house: Some(house), ..Self::default() }
    }

    #[cfg(test)]
    pub(super) fn in_london(devices: &Devices, at: Timestamp) -> Self {
        let house = House {
            zone: TimeZone::posix("GMT0BST,M3.5.0/1,M10.5.0").unwrap(),
            location: Some(Location { latitude: 51.5, longitude: 0.0 }),
            group: String::from("family").try_into().unwrap(),
            devices: devices.clone(),
            past: Some(Past { at, reports: BTreeMap::new() }),
        };
        Self { house: Some(house), ..Self::default() }
    }

    /// Moves a dry run's clock.
    pub fn go_to(&mut self, at: Timestamp) {
        if let Some(House { past: Some(past), .. }) = &mut self.house {
            past.at = at;
        }
    }

    /// Gives a dry run a row of a device's history.
    pub fn replay(&mut self, device: &str, state: Value, at: Timestamp) {
        if let Some(House { past: Some(past), .. }) = &mut self.house {
            past.reports.insert(fold(device), (state, at));
        }
    }

    pub(super) fn now(&self) -> Result<ZonedDateTime> {
        let House { zone, past, .. } = self.house()?;
        Ok(past.as_ref().map_or_else(Timestamp::now, |it| it.at).to_zoned_datetime(zone.clone()))
    }

    pub(super) fn sun_is_up(&self) -> Result<bool> {
        Ok(sun::is_up(sun::located(self.house()?.location)?, self.now()?.timestamp()))
    }

    /// Only one that the procedure's group may see.
    pub(super) fn device(&self, name: &str) -> Result<Device> {
        let House { devices, group, past, .. } = self.house()?;
        let live = devices.get(group, name)?;
        let Some(past) = past else { return Ok(live) };
        let mut then = Device::new(live.described);
        match past.reports.get(&fold(&then.described.name)) {
            Some((Value::Null, _)) => then.available = false,
            Some((state, at)) => (then.state, then.at) = (Some(state.clone()), Some(*at)),
            None => {}
        }
        Ok(then)
    }

    fn house(&self) -> Result<&House> {
        self.house.as_ref().context("the time and the devices are known only in a run")
    }
}
