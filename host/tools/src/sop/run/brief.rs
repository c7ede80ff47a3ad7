//! What an owner wrote of a procedure, and whether a stranger's text started this run of it.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use rockpool_supervisor::store::now;
use rockpool_supervisor::{Brief, Home};
use serde_json::{Value, json};

use crate::devices::{Device, has_free_text};
use crate::sop::definition::{self, Definition, template};
use crate::sop::world::Scope;

/// A reading or a state has no more, and gives no orders.
const MAX_STATE_LETTERS: usize = 24;
/// Room for a prefix and a device's name. A sender chooses what a wildcard matches.
const MAX_NAME_LETTERS: usize = 64;

pub(crate) fn of(home: &Home, definition: &Definition, scope: Scope) -> Result<Brief> {
    let files =
        std::fs::read_dir(definition::folder(home).join(&definition.name)).into_iter().flatten().flatten();
    let written_at = files.filter_map(|it| Some(it.path().metadata().ok()?.mtime() * 1000)).max();
    let steps = Vec::from_iter(definition.all_steps().map(|it| it.1));
    let text = serde_json::to_string(&steps)?.replace("\\n", " ");
    let reads_free_text = text.contains("devices") && reads_free_text(definition, scope);

    Ok(Brief {
        name: format!("procedure {}", definition.name),
        words: text.clone(),
        script: text,
        written_at: written_at.unwrap_or_else(now).max(1),
        has_outside_text: is_payload_outside(scope) || reads_free_text
            // A variable may hold what an earlier run was sent.
            || scope.world.variables.values().map(letters).sum::<usize>() > MAX_STATE_LETTERS
            || scope.world.topic.iter().chain(&scope.world.device).any(|it| is_more_than_a_name(it)),
    })
}

/// A device's own words for its settings are no stranger's.
fn is_payload_outside(Scope { payload, world, .. }: Scope) -> bool {
    match world.device.as_deref().and_then(|name| world.device(name).ok()) {
        Some(device) => has_free_text(&device.described, payload),
        None => has_outside_text(payload),
    }
}

/// In the parts of devices' states that its steps name, or in what they take from a device whose name is worked out.
fn reads_free_text(definition: &Definition, scope: Scope) -> bool {
    let is_free = |(name, field): &(String, String)| {
        let Device { described, state, .. } = scope.world.device(name).ok()?;
        let part = if field.is_empty() { state? } else { json!({field: state?.get(field)?}) };
        Some(has_free_text(&described, &part))
    };
    let templates = definition.all_steps().map(|(_, it)| json!([it.call, it.acknowledge]));
    definition.names().device_fields.iter().any(|it| is_free(it) == Some(true))
        || has_outside_text(&template::of_unnamed_devices(&templates.collect(), scope).into())
}

/// Of a topic, a device or an event's source.
pub(crate) fn is_more_than_a_name(text: &str) -> bool {
    letters(&text.into()) > MAX_NAME_LETTERS
}

pub(crate) fn has_outside_text(payload: &Value) -> bool {
    letters(payload) > MAX_STATE_LETTERS
}

/// Those of its texts, and of any key that is too long for a name.
fn letters(payload: &Value) -> usize {
    let count = |text: &str| text.chars().filter(|c| c.is_alphabetic()).map(char::len_utf8).sum::<usize>();
    match payload {
        Value::String(text) => count(text),
        Value::Array(items) => items.iter().map(letters).sum(),
        Value::Object(fields) => {
            let of_key =
                |key: &str| if count(key) > MAX_STATE_LETTERS || key.contains(' ') { count(key) } else { 0 };
            fields.iter().map(|(key, it)| of_key(key) + letters(it)).sum()
        }
        _ => 0,
    }
}
