//! What an owner wrote of a procedure, and whether a stranger's text started this run of it.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use rockpool_supervisor::store::now;
use rockpool_supervisor::{Brief, Home};
use serde_json::Value;

use crate::sop::definition::{self, Definition};
use crate::sop::world::{Scope, World};

/// A reading or a state has no more, and gives no orders.
const MAX_STATE_LETTERS: usize = 24;
/// Room for a prefix and a device's name. A sender chooses what a wildcard matches.
const MAX_TOPIC_LETTERS: usize = 64;

pub(crate) fn of(home: &Home, definition: &Definition, scope: Scope) -> Result<Brief> {
    let files =
        std::fs::read_dir(definition::folder(home).join(&definition.name)).into_iter().flatten().flatten();
    let written_at = files.filter_map(|it| Some(it.path().metadata().ok()?.mtime() * 1000)).max();
    let steps = Vec::from_iter(definition.all_steps().map(|it| it.1));
    let text = serde_json::to_string(&steps)?.replace("\\n", " ");
    let states = if text.contains("devices") { states(definition, scope.world) } else { Vec::new() };
    let topic = scope.world.topic.as_deref().unwrap_or_default();
    Ok(Brief {
        name: format!("procedure {}", definition.name),
        words: text.clone(),
        script: text,
        written_at: written_at.unwrap_or_else(now).max(1),
        has_outside_text: has_outside_text(scope.payload)
            || has_outside_text(&states.into())
            // A variable may hold what an earlier run was sent.
            || scope.world.variables.values().map(letters).sum::<usize>() > MAX_STATE_LETTERS
            || letters(&topic.into()) > MAX_TOPIC_LETTERS,
    })
}

/// The parts of devices' states that its steps name.
fn states(definition: &Definition, world: &World) -> Vec<Value> {
    let read = |(device, field): (String, String)| {
        let state = world.device(&device).ok()?.state?;
        if field.is_empty() { Some(state) } else { state.get(&field).cloned() }
    };
    definition.names().device_fields.into_iter().filter_map(read).collect()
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
