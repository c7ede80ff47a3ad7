//! How an origin sets its outputs, and reads what need not be waited for.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_supervisor::GroupId;
use serde_json::Value;

use super::{Described, Device, Devices, Origin, lock};

/// Each method is given the device as its origin declared it. `state` is as a model or a procedure wrote it.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Refuses a state that the device can't take, and says which it can. It touches nothing.
    fn check(&self, _device: &Described, _state: &Value) -> Result<()> {
        Ok(())
    }

    /// Returns what the caller is told.
    async fn set(&self, device: &Described, state: &Value) -> Result<String>;

    /// The state at this moment, of a device that can be asked for it.
    async fn read(&self, _device: &Described) -> Result<Option<Value>> {
        Ok(None)
    }
}

pub(super) type Drivers = Mutex<BTreeMap<Origin, Arc<dyn Driver>>>;

impl Devices {
    pub fn drive(&self, origin: Origin, driver: Arc<dyn Driver>) {
        if let Some(drivers) = self.drivers() {
            lock(&drivers).insert(origin, driver);
        }
    }

    /// The device, if `group` may set it, and to that.
    pub fn switchable(&self, group: &GroupId, name: &str, state: &Value) -> Result<Device> {
        let device = self.get(group, name)?;
        let (name, group_name) = (&device.described.name, group.configured());
        ensure!(
            device.described.may_switch(group),
            "refused: the group {group_name} can only read {name}. If it is an output, an owner can let the group \
             switch it, under [{}] in config.toml",
            device.described.origin
        );
        ensure!(!state.is_null(), "give the `state` to set {name} to");
        if let Some((driver, described)) = self.driver(name) {
            driver.check(&described, state)?;
        }
        Ok(device)
    }

    /// The caller has checked the right to.
    pub async fn set(&self, name: &str, state: &Value) -> Result<String> {
        let (driver, described) =
            self.driver(name).with_context(|| format!("{name} is not connected; see `rockpool status`"))?;
        driver.set(&described, state).await
    }

    pub(super) fn driver(&self, name: &str) -> Option<(Arc<dyn Driver>, Arc<Described>)> {
        let described = self.table().named(name)?.1.described.clone()?;
        let driver = Arc::clone(lock(&*self.drivers()?).get(&described.origin)?);
        Some((driver, described))
    }

    /// A driver may hold the supervisor, which would keep the database from closing.
    pub(super) fn forget_drivers(&self) {
        let taken = self.drivers().map(|it| std::mem::take(&mut *lock(&it)));
        drop(taken);
    }
}
