//! The devices that a trigger names.

use std::fmt;

use anyhow::{Result, ensure};
use rockpool_supervisor::GroupId;
use serde::{Deserialize, Serialize};

use crate::devices::{Device, Devices, matches};

const MAX_NAMES: usize = 200;
const MAX_BYTES: usize = 256;

/// In each, `*` stands for any text. Letter case makes no difference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`name` is a device's name in quotes, or a list of those")]
pub enum DeviceNames {
    One(String),
    Several(Vec<String>),
}

impl DeviceNames {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }

    /// Those with no `*`.
    pub fn exact(&self) -> impl Iterator<Item = &String> {
        self.all().iter().filter(|it| !it.contains('*'))
    }

    pub fn matches(&self, device: &str) -> bool {
        self.all().iter().any(|name| matches(name, device))
    }

    /// Those of the group's devices that it names.
    pub fn among(&self, devices: &Devices, group: &GroupId) -> Vec<Device> {
        if self.exact().count() == self.all().len() {
            let found = self.exact().filter_map(|name| devices.find(name));
            return found.filter(|it| it.described.may_see(group)).collect();
        }
        devices.visible(group).into_iter().filter(|it| self.matches(&it.described.name)).collect()
    }

    pub(super) fn checked(self) -> Result<Self> {
        let mut names: Vec<String> = self.all().iter().map(|it| it.trim().into()).collect();
        ensure!(
            !names.is_empty() && names.iter().all(|it| !it.is_empty()),
            "a device trigger needs `name`; `rockpool device list` shows them"
        );
        ensure!(
            names.len() <= MAX_NAMES && names.iter().all(|it| it.len() <= MAX_BYTES),
            "a trigger may have {MAX_NAMES} names of {MAX_BYTES} bytes; cover more with *, as in \"leak *\""
        );
        Ok(if names.len() == 1 { Self::One(names.remove(0)) } else { Self::Several(names) })
    }
}

impl fmt::Display for DeviceNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.all().join(", "))
    }
}
