//! The outputs that procedures are in charge of, as rows. A thermostat that goes out of force leaves its heater safe,
//! by the leave that it had until then.

use anyhow::Result;
use rockpool_supervisor::store::{Tx, now};
use serde_json::json;

use super::regulation::Plan;
use super::{barred, outputs};
use crate::sop::triggers::watching::InForce;

/// For an edit to be finished and approved, or a sensor that has gone from its origin's list to return.
const EDITING_MS: i64 = 30_000;

/// The outputs that would go to their safe state if the procedure were paused or deleted.
pub fn left_safe(tx: &Tx, procedure: &str) -> Result<Vec<String>> {
    let sql = "SELECT output FROM sop_outputs AS own WHERE procedure = ?1 AND regulated AND NOT EXISTS
                   (SELECT 1 FROM sop_outputs WHERE output = own.output AND procedure != ?1 AND regulated AND alone)";
    tx.all(sql, [procedure], |row| row.get(0))
}

/// `is_put_away` says whether a procedure is paused or deleted.
pub(crate) fn record(
    tx: &Tx,
    plan: &Plan,
    in_force: &[InForce],
    is_put_away: impl Fn(&str) -> bool,
) -> Result<()> {
    barred::record_unpaired(tx, plan, in_force, &is_put_away)?;
    let find = |name: &str| in_force.iter().find(|it| it.it.name == name && it.is_unattended());
    for ((procedure, name), output) in &plan.outputs {
        let Some(InForce { it, digest, is_approved }) = find(procedure) else { continue };
        let sql = "INSERT INTO sop_outputs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, NULL, NULL, NULL)
                   ON CONFLICT DO UPDATE SET (digest, grp, approved, call, regulated, alone) = (?3, ?4, ?5, ?6, ?7, ?8),
                       wanted = nullif(wanted, 'ended')
                   WHERE (digest, approved, call, regulated, alone) != (?3, ?5, ?6, ?7, ?8) OR wanted = 'ended'";
        let call = json!(output.safe).to_string();
        tx.run(
            sql,
            (procedure, name, digest, &it.group, is_approved, call, output.is_regulated, output.is_alone),
        )?;
    }
    let sql = "SELECT procedure, output, regulated, wanted FROM sop_outputs";
    let rows: Vec<(String, String, bool, Option<String>)> = tx.all(sql, (), |row| row.try_into())?;
    for (procedure, output, is_regulated, wanted) in rows {
        let key = (procedure, output);
        if plan.outputs.contains_key(&key) {
            continue;
        }
        if plan.regulates(&key.1) || wanted.is_none() && !is_regulated {
            tx.run("DELETE FROM sop_outputs WHERE procedure = ? AND output = ?", key)?;
        } else if wanted.as_deref() != Some("ended") {
            let is_urgent = wanted.is_some() || is_put_away(&key.0);
            outputs::order(tx, (&key.0, &key.1), "ended", if is_urgent { 0 } else { now() + EDITING_MS })?;
        } else if is_put_away(&key.0) {
            tx.run(
                "UPDATE sop_outputs SET wanted_at = 0 WHERE procedure = ? AND output = ? AND wanted_at > 0",
                key,
            )?;
        }
    }
    Ok(())
}
