//! How far a service call would reach. The token can do anything, so only this keeps a group to what it was given.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use rockpool_ipc::text::shorten;
use rockpool_supervisor::GroupId;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::HomeAssistantConfig;
use super::state::{domain, is_id};

const MAX_DATA_BYTES: usize = 16 << 10;
/// Under `homeassistant`, these work on an entity of any domain.
const SWITCHING: [&str; 3] = ["turn_on", "turn_off", "toggle"];
/// Home Assistant takes these from a call's data as well as from its target.
const TARGET_KEYS: [&str; 5] = ["entity_id", "device_id", "area_id", "floor_id", "label_id"];
/// A field of these kinds names or runs things that can't be held against a group's entities.
const FAR_SELECTORS: [&str; 8] =
    ["device", "area", "floor", "label", "target", "config_entry", "action", "template"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub service: String,
    pub name: Option<String>,
    #[serde(default)]
    pub data: Map<String, Value>,
}

impl Call {
    /// All that can be checked without Home Assistant.
    pub fn parse(input: &Value, config: &HomeAssistantConfig, group: &GroupId) -> Result<Self> {
        ensure!(
            input.to_string().len() <= MAX_DATA_BYTES,
            "the call is over {MAX_DATA_BYTES} bytes; send less"
        );
        let mut call = Self::deserialize(input)?;
        call.name = call.name.map(|it| it.trim().to_lowercase()).filter(|it| !it.is_empty());
        call.service = call.service.trim().to_lowercase();
        let whose = group.configured();
        if let Some(name) = &call.name {
            ensure!(
                is_id(name),
                "refused: `name` is one entity's id, such as light.kitchen; see device_list"
            );
            ensure!(
                config.switch.allows(group, name),
                "refused: the group {whose} may not switch {name}; an owner can add it to homeassistant.switch.{whose} in config.toml"
            );
            if !call.service.contains('.') {
                call.service = format!("{}.{}", domain(name), call.service);
            }
        }
        let service = call.service.as_str();
        ensure!(is_id(service), "refused: write `service` with its domain, such as light.turn_on");
        // Each script is also a service, which runs that script whatever `name` is.
        let is_script = service.strip_prefix("script.").is_some_and(|it| !SWITCHING.contains(&it));
        let is_general = service.strip_prefix("homeassistant.").is_some_and(|it| SWITCHING.contains(&it));
        let is_own =
            call.name.as_ref().is_some_and(|it| domain(it) == domain(service) && !is_script || is_general);
        if !is_own && !config.services.allows(group, service) {
            return Err(call.unlisted(group, "is not one of the entity in `name`"));
        }
        let mut found = None;
        visit(&call.data, &mut |text, is_key| {
            found = found.or(TARGET_KEYS.iter().find(|it| is_key && **it == text))
        });
        match found {
            Some(key) => bail!(
                "refused: `data` may not have {key}; give one entity in `name`, and call again for each other"
            ),
            None => Ok(call),
        }
    }

    /// `service` is Home Assistant's own description of it, and `entities` has every id.
    pub fn check(
        &self,
        service: &Value,
        entities: &HashMap<String, bool>,
        config: &HomeAssistantConfig,
        group: &GroupId,
    ) -> Result<()> {
        let (is_listed, fields) = (config.services.allows(group, &self.service), fields(service));
        let has_target = service.get("target").is_some() || fields.contains_key("entity_id");
        if !is_listed && !has_target {
            return Err(self.unlisted(group, "does not keep to one entity"));
        }
        match (has_target, &self.name) {
            (true, None) => bail!("refused: {} needs an entity in `name`", self.service),
            (false, Some(_)) => bail!("refused: {} takes no entity; leave `name` out", self.service),
            _ => {}
        }
        let may_switch = |id: &str| config.switch.allows(group, id);
        for (key, value) in &self.data {
            let has_selector =
                |kind: &str| fields.get(key.as_str()).is_some_and(|it| it["selector"].get(kind).is_some());
            if !is_listed && (key == "filename" || FAR_SELECTORS.into_iter().any(has_selector)) {
                return Err(self.unlisted(group, &format!("reaches beyond its entity by `{key}`")));
            }
            // Such a field also takes `all`, and the registry's own ids.
            let mut ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            ensure!(
                !has_selector("entity")
                    || ids.all(|it| it.as_str().is_some_and(|it| is_id(it) && may_switch(it))),
                "refused: `{key}` takes only the ids of entities that this group may switch"
            );
        }
        let mut foreign = None;
        visit(&self.data, &mut |text, _| {
            let text = text.to_lowercase();
            let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"_.".contains(it));
            let mut ids = words
                .map(|it| it.trim_matches('.'))
                .filter(|it| entities.contains_key(*it) && !may_switch(it));
            foreign = foreign.take().or(ids.next().map(String::from));
        });
        foreign.map_or(Ok(()), |id| bail!("refused: `data` names {id}, which this group may not switch"))
    }

    /// Its entry among all of Home Assistant's services.
    pub fn described(&self, domain_services: Option<Value>) -> Result<Value> {
        let (domain, service) = self.service.split_once('.').unwrap_or_default();
        let mut all =
            domain_services.with_context(|| format!("Home Assistant has no services under {domain}"))?;
        let names =
            Vec::from_iter(all.as_object().into_iter().flat_map(Map::keys).map(String::as_str)).join(", ");
        let found = all.get_mut(service).map(Value::take);
        found.with_context(|| format!("there is no {}; {domain} has: {}", self.service, shorten(&names, 600)))
    }

    fn unlisted(&self, group: &GroupId, why: &str) -> anyhow::Error {
        let (service, group) = (&self.service, group.configured());
        anyhow::anyhow!(
            "refused: {service} {why}, so an owner must first add it to homeassistant.services.{group} in config.toml"
        )
    }
}

/// By key, also those that the front end folds away in sections.
fn fields(service: &Value) -> HashMap<&str, &Value> {
    let mut all = HashMap::new();
    for (key, field) in service["fields"].as_object().into_iter().flatten() {
        match field.get("fields") {
            Some(_) => all.extend(fields(field)),
            None => drop(all.insert(key.as_str(), field)),
        }
    }
    all
}

/// Each text at any depth, with whether it is a key.
fn visit(members: &Map<String, Value>, see: &mut impl FnMut(&str, bool)) {
    members.keys().for_each(|key| see(key, true));
    let mut waiting = Vec::from_iter(members.values());
    while let Some(value) = waiting.pop() {
        match value {
            Value::Object(members) => {
                members.keys().for_each(|key| see(key, true));
                waiting.extend(members.values());
            }
            Value::Array(items) => waiting.extend(items),
            Value::String(text) => see(text, false),
            _ => {}
        }
    }
}
