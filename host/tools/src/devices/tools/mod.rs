//! What an agent or a procedure can do with the devices of its group. Each goes by the table as it is at that moment,
//! so a right that is withdrawn while an owner is asked is gone.

mod list;
mod read;
mod set;

use std::sync::Arc;

use anyhow::{Context, Result};
use rockpool_supervisor::{RunContext, SourceKind};
use serde_json::Value;

use super::{Described, Devices};
use crate::feature::Tools;

pub(super) fn all(devices: &Devices) -> Tools {
    vec![
        Arc::new(read::SensorRead(devices.clone())),
        Arc::new(list::DeviceList(devices.clone())),
        Arc::new(read::DeviceHistory(devices.clone())),
        Arc::new(set::DeviceSet(devices.clone())),
        Arc::new(super::chart::ChartTool(devices.clone())),
    ]
}

fn name(input: &Value) -> Result<&str> {
    input["name"].as_str().context("give the device's `name`, as device_list shows it")
}

/// An optional argument. Models often send an empty one.
fn given<'a>(input: &'a Value, key: &str) -> Option<&'a str> {
    input[key].as_str().filter(|it| !it.trim().is_empty())
}

/// Before free text from a device reaches a run.
fn expose(context: &RunContext, device: &Described) -> Result<()> {
    context.expose(SourceKind::Service.named(device.origin.to_string()))
}
