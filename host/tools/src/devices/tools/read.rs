//! `sensor_read` and `device_history`

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use serde_json::{Map, Value, json};

use super::{expose, given, name};
use crate::devices::plain::{has_free_text, is_plain_name};
use crate::devices::{Asked, Device, Devices, SensorFailed, Why};

const RETAINED: &str = "This is the broker's retained state. It may be old, so say that its age is unknown.";

pub(super) struct SensorRead(pub Devices);

#[async_trait]
impl HostTool for SensorRead {
    fn name(&self) -> &'static str {
        "sensor_read"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "Read a sensor or any other device: its state's fields. Fails if that is stale.";
        self.0.any(|it| it.may_see(group)).then(|| crate::spec::strings(self.name(), description, &["name"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((Risk::Read, self.0.get(context.group(), name(input)?)?.described.name))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let device = self.0.get(context.group(), name(&input)?)?;
        if let Some((driver, described)) = self.0.driver(&device.described.name)
            && let Some(state) = driver.read(&described).await?
        {
            return Ok(state.to_string());
        }
        // The driver may have waited for it.
        let device = self.0.get(context.group(), &device.described.name)?;
        let reading = reading(&device)?;
        let Device { described, state, .. } = &device;
        let has_odd_unit = described.units.values().any(|it| !is_plain_name(it));
        if has_odd_unit || state.as_ref().is_some_and(|it| has_free_text(described, it)) {
            expose(context, described)?;
        }
        Ok(Value::Object(reading).to_string())
    }
}

/// The state's own fields, and beside them what is known of it.
fn reading(device: &Device) -> Result<Map<String, Value>> {
    let now = Timestamp::now();
    let state = match (device.fresh(now), &device.state) {
        (Ok(state), _) | (Err(SensorFailed { why: Why::AgeUnknown, .. }), Some(state)) => state.clone(),
        (Err(failed), _) => return Err(failed.into()),
    };
    let mut reading = match state {
        Value::Object(fields) => fields,
        value => Map::from_iter([("value".into(), value)]),
    };
    let units = device.described.units.iter().filter(|it| reading.contains_key(it.0));
    let units: Map<_, _> = units.map(|(field, unit)| (field.clone(), json!(unit))).collect();
    let more = [
        (!units.is_empty()).then(|| ("units", json!(units))),
        Some(("age_seconds", json!(device.known_age(now)))),
        Some(("available", json!(true))),
        device.retained_at.map(|_| ("note", json!(RETAINED))),
    ];
    for (key, value) in more.into_iter().flatten() {
        reading.entry(key).or_insert(value);
    }
    Ok(reading)
}

pub(super) struct DeviceHistory(pub Devices);

#[async_trait]
impl HostTool for DeviceHistory {
    fn name(&self) -> &'static str {
        "device_history"
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "A device's past readings and changes. For each measurement it gives first, last, low, \
            high and rise (last less first: what a meter used, unless it was reset; chart allows for that). \
            For a door, switch or mode it gives the number of \
            changes and the last ones. Name one `field` to get its course in more detail. Times are local.";
        let properties = json!({
            "name": {"type": "string", "description": "As device_list shows it"},
            "field": {"type": "string", "description": "Such as temperature. Left out: all of them"},
            "since": {"type": "string", "description": "\"24h\" (the default), \"7d\", \"yesterday\", or a date"},
            "until": {"type": "string", "description": "Likewise. Left out: now"},
        });
        self.0
            .any(|it| it.may_see(group))
            .then(|| ToolSpec::new(self.name(), description, properties, &["name"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    fn only_reads(&self) -> bool {
        true
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((Risk::Read, self.0.get(context.group(), name(input)?)?.described.name))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let device = self.0.get(context.group(), name(&input)?)?;
        let now = Timestamp::now().to_zoned_datetime(context.settings().timezone.clone());
        let (devices, store, described) = (self.0.clone(), context.store().clone(), device.described.clone());
        let [field, since, until] =
            ["field", "since", "until"].map(|key| given(&input, key).map(String::from));
        let asked = Asked { field, since, until };
        let read = move || devices.summary(&store, &device, &asked, &now);
        let summary = tokio::task::spawn_blocking(read).await??;
        let said = summary.fields.iter().map(|(path, it)| {
            let course: Vec<_> = it.course.iter().map(|it| &it.value).collect();
            (path.clone(), json!([it.unit, it.first, it.last, course]))
        });
        if has_free_text(&described, &Value::Object(said.collect())) {
            expose(context, &described)?;
        }
        Ok(serde_json::to_string(&summary)?)
    }
}
