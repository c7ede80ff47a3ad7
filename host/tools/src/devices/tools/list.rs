//! `device_list`

use std::cmp::Reverse;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::{prefix, shorten};
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use serde_json::{Value, json};

use super::{expose, given};
use crate::devices::names::{fold, words};
use crate::devices::plain::{is_plainly_described, without_free_text};
use crate::devices::samples::Sample;
use crate::devices::{Device, Devices};

/// For the devices that are shown in full, and for the names of the rest.
const MAX_BYTES: usize = 12 << 10;
const MAX_NAMES_BYTES: usize = 6 << 10;
const MAX_ABOUT_BYTES: usize = 1000;
const MAX_QUERY_BYTES: usize = 200;
const IN_PROCEDURES: &str = "In a procedure, the trigger {\"type\": \"device\", \"name\": NAME} fires at each report, \
    with the state as `$`, such as `$.temperature < 19`. Any device's state is `devices[\"NAME\"].field`. \
    device_set {name, state} sets one that is `settable`.";

pub(super) struct DeviceList(pub Devices);

#[async_trait]
impl HostTool for DeviceList {
    fn name(&self) -> &'static str {
        "device_list"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description =
            "List the home's sensors and switches with their states. `query` narrows it by words.";
        let properties = json!({"query": {"type": "string"}});
        self.0.any(|it| it.may_see(group)).then(|| ToolSpec::new(self.name(), description, properties, &[]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    fn only_reads(&self) -> bool {
        true
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (all, now) = (self.0.visible(context.group()), Timestamp::now());
        let (mut lines, mut found) = (Vec::new(), Vec::from_iter(&all));
        match given(&input, "query").map(|query| matching(&all, query)) {
            Some(none) if none.is_empty() => {
                lines.push("Nothing matches the query, so these are all.".into())
            }
            Some(some) => found = some,
            None => {}
        }
        let (mut bytes, mut names, mut unnamed) = (0, Vec::new(), 0);
        for device in found {
            let text = match bytes {
                ..MAX_BYTES => line(device, context.group(), now),
                _ if bytes < MAX_BYTES + MAX_NAMES_BYTES => json!(device.described.name).to_string(),
                _ => {
                    unnamed += 1;
                    continue;
                }
            };
            if !is_plainly_described(&device.described) {
                expose(context, &device.described)?;
            }
            let part = if bytes < MAX_BYTES { &mut lines } else { &mut names };
            bytes += text.len() + 1;
            part.push(text);
        }
        names.extend((unnamed > 0).then(|| format!("and {unnamed} more")));
        lines.extend(
            (!names.is_empty()).then(|| format!("Give a `query` to see these: {}.", names.join(", "))),
        );
        lines.push(IN_PROCEDURES.into());
        Ok(lines.join("\n"))
    }
}

/// Those that have any of the words, the best first. A word in the name counts double.
fn matching<'a>(devices: &'a [Device], query: &str) -> Vec<&'a Device> {
    let wanted = words(prefix(query, MAX_QUERY_BYTES));
    let score = |device: &Device| {
        let it = &device.described;
        let names = fold(&format!("{} {}", it.name, it.label.as_deref().unwrap_or_default()));
        let rest = fold(&format!("{} {}", it.about, device.fields().join(" ")));
        // "lights" finds a light.
        let stems = wanted.iter().map(|it| it.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(it));
        stems.map(|it| 2 * usize::from(names.contains(it)) + usize::from(rest.contains(it))).sum::<usize>()
    };
    let mut scored: Vec<_> = devices.iter().map(|it| (score(it), it)).filter(|it| it.0 > 0).collect();
    scored.sort_by_key(|it| Reverse(it.0));
    scored.into_iter().map(|it| it.1).collect()
}

/// Free text in a state is left out, so that one media player does not mark every listing as outside content.
fn line(device: &Device, group: &GroupId, now: Timestamp) -> String {
    let it = &device.described;
    let state = device.state.as_ref().map(|state| Sample::new(0, &without_free_text(it, state)).state());
    let is_settable = it.may_switch(group);
    let mut line = json!({
        "name": it.name,
        "label": it.label,
        "about": (!it.about.is_empty()).then(|| shorten(&it.about, MAX_ABOUT_BYTES)),
        "state": state,
        "units": (!it.units.is_empty()).then_some(&it.units),
        "age_seconds": device.known_age(now),
        "problem": device.fresh(now).err().map(|it| it.why.to_string()),
        "settable": is_settable,
        "safe": it.safe.as_ref().filter(|_| is_settable),
        "topic": it.topic,
    });
    line.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    line.to_string()
}
