//! What a procedure keeps between its runs: `set` writes it, and `vars.NAME` reads it.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{GroupId, Home, Traces};
use serde_json::{Map, Value};

use super::definition::{self, Definition, Names, template};
use super::world::Scope;
use crate::payload::as_text;

pub(super) const SCHEMA: &str = include_str!("sql/variables.sql");
/// Of one procedure.
const MAX_VARIABLES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
/// As JSON.
const MAX_VALUE_BYTES: usize = 4096;

/// Checks a `set` as it is written, and returns what it reads.
pub fn check(set: &Map<String, Value>) -> Result<Names> {
    ensure!(!set.is_empty(), r#"say what to set, as in: set: {{"told": true}}"#);
    ensure!(set.len() <= MAX_VARIABLES, "a procedure may have {MAX_VARIABLES} variables");
    let mut names = Names::default();
    for (name, value) in set {
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        ensure!(
            is_word && name.len() <= MAX_NAME_BYTES,
            "`{name:.70}` can't name a variable; use up to {MAX_NAME_BYTES} letters, digits and _"
        );
        names.add(&template::names_in(value)?);
    }
    Ok(names)
}

/// The new values. Each is worked out from the old ones, and null unsets a variable.
pub fn fill(set: &Map<String, Value>, scope: Scope) -> Result<Map<String, Value>> {
    let filled = template::fill_values(set, scope)?;
    for (name, value) in &filled {
        ensure!(
            value.to_string().len() <= MAX_VALUE_BYTES && template::depth(value) < template::MAX_DEPTH,
            "vars.{name} would be over 4 KiB, or nest too deep; keep only the part that you need"
        );
    }
    Ok(filled)
}

/// Returns the new values, as the step's output. It must be called in the transaction that records the step as
/// done: then neither a kill nor another run of the procedure can lose or repeat an `n + 1`.
pub fn set(tx: &Tx, it: &Definition, set: &Map<String, Value>, scope: Scope) -> Result<String> {
    let mut world = scope.world.clone();
    world.variables = of(tx, it)?;
    let filled = fill(set, Scope { world: &world, ..scope }).context("cannot set a variable")?;
    let known: BTreeSet<_> = it.all_steps().flat_map(|(_, step)| step.set.keys()).collect();
    ensure!(known.len() <= MAX_VARIABLES, "a procedure may have {MAX_VARIABLES} variables");
    // What only an earlier version of the procedure set gives way, so that edits can't pile variables up.
    let is_full = world.variables.len() + filled.len() > MAX_VARIABLES;
    let is_gone =
        |name: &&String| is_full && !known.contains(name) || filled.get(*name) == Some(&Value::Null);
    for name in world.variables.keys().filter(is_gone) {
        tx.run("DELETE FROM sop_variables WHERE procedure = ? AND name = ?", (&it.name, name))?;
    }
    let sql =
        "INSERT OR REPLACE INTO sop_variables (procedure, grp, name, value, is_text) VALUES (?, ?, ?, ?, ?)";
    for (name, value) in &filled {
        if !value.is_null() && world.variables.get(name) != Some(value) {
            tx.run(sql, (&it.name, &it.group, name, as_text(value), value.is_string()))?;
        }
    }
    Ok(Value::from(filled).to_string())
}

pub fn of(tx: &Tx, it: &Definition) -> Result<Map<String, Value>> {
    let sql = "SELECT name, value, is_text FROM sop_variables WHERE procedure = ? AND grp = ? ORDER BY name";
    let rows: Vec<(String, String, bool)> = tx.all(sql, (&it.name, &it.group), |row| row.try_into())?;
    // What is left of JSON after striking may be only text.
    let read = |(name, value, is_text): (String, String, bool)| {
        (name, serde_json::from_str(&value).ok().filter(|_| !is_text).unwrap_or(Value::String(value)))
    };
    Ok(rows.into_iter().map(read).collect())
}

pub fn remove(tx: &Tx, procedure: &str) -> Result<()> {
    tx.run("DELETE FROM sop_variables WHERE procedure = ?", [procedure]).map(drop)
}

/// They follow their procedure's folder. One that a run has set under the new name meanwhile is newer, and stays.
pub(super) fn rename(tx: &Tx, from: &str, to: &str) -> Result<()> {
    tx.run("UPDATE OR IGNORE sop_variables SET procedure = ? WHERE procedure = ?", [to, from])?;
    remove(tx, from)
}

/// Removes those of procedures whose folders were deleted by hand.
pub(super) fn prune(tx: &Tx, home: &Home) -> Result<()> {
    let kept: Vec<String> = tx.all("SELECT DISTINCT procedure FROM sop_variables", (), |row| row.get(0))?;
    let is_gone = |name: &&String| matches!(definition::folder(home).join(name).try_exists(), Ok(false));
    kept.iter().filter(is_gone).try_for_each(|name| remove(tx, name))
}

pub(super) fn strike(tx: &Tx, traces: &Traces, group: Option<&GroupId>) -> Result<()> {
    tx.strike(traces, ("sop_variables", &["value"]), "grp = coalesce(?, grp)", [group]).map(drop)
}
