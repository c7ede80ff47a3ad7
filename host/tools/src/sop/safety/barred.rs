//! Keeping runs from switching on again what was made safe.

use anyhow::Result;
use jiff::Timestamp;
use rockpool_supervisor::store::Tx;

use super::regulation::Plan;
use crate::devices::{Device, Devices};
use crate::sop::runs::cause::Cause;
use crate::sop::triggers::event::Reading;
use crate::sop::triggers::latches;
use crate::sop::triggers::watching::InForce;
use crate::sources::covers;

/// Why the run may not start, if it needs a sensor that has failed. A run on the word of that sensor, or of another
/// one in its place, may go ahead.
pub(crate) fn by_sensor(tx: &Tx, procedure: &str, cause: &Cause) -> Result<Option<String>> {
    let sql = "SELECT sensor FROM sop_failed_sensors
               WHERE procedure = ? AND regulates AND sensor IS NOT ? AND (is_read OR ?)";
    let is_blind = cause.device.is_none() && cause.topic.is_none();
    let sensor = tx.first(sql, (procedure, &cause.device, is_blind), |row| row.get::<_, String>(0))?;
    Ok(sensor.map(|it| format!("it switches by {it}, which has failed; it starts again once that is back")))
}

/// Whether this is only the last word of a thermostat's failed sensor, which a broker or a bridge has said again.
pub(crate) fn is_leftover(
    tx: &Tx,
    devices: &Devices,
    procedure: &str,
    reading: &Reading,
    is_news: bool,
) -> Result<bool> {
    let sql = "SELECT sensor, max_age FROM sop_failed_sensors WHERE procedure = ? AND regulates";
    let failed: Vec<(String, Option<i64>)> = tx.all(sql, [procedure], |row| row.try_into())?;
    let is_its = |Device { described, .. }: &Device| match &reading.device {
        Some(name) => *name == described.name,
        None => reading.topic.is_some() && reading.topic == described.topic,
    };
    Ok(failed.iter().any(|(sensor, max_age)| match devices.find(sensor) {
        Some(device) => {
            let age = device.age(Timestamp::now()).map_or(i64::MAX, |it| it.as_millis() as i64);
            is_its(&device) && (!device.available || max_age.is_some_and(|limit| age >= limit))
        }
        None => !is_news && reading.topic.as_ref().is_some_and(|topic| covers(sensor, topic)),
    }))
}

/// Why no run may start, if the procedure is the half of a thermostat that switches on, and the other half has gone.
pub(crate) fn by_partner(tx: &Tx, procedure: &str) -> Result<Option<String>> {
    let sql = "SELECT output FROM sop_unpaired WHERE procedure = ?";
    Ok(tx.first(sql, [procedure], |row| row.get::<_, String>(0))?.map(|output| {
        format!(
            "the procedure that switched {output} off is paused, deleted or no longer approved. Bring that back, or \
             pause and resume {procedure} to have it run alone"
        )
    }))
}

/// For when `plan` is new, and the rows of the outputs still say how things were.
pub(super) fn record_unpaired(
    tx: &Tx,
    plan: &Plan,
    in_force: &[InForce],
    is_put_away: impl Fn(&str) -> bool,
) -> Result<()> {
    let rows = |sql| tx.all(sql, (), |row| <(String, String, String)>::try_from(row));
    let find = |name: &str| in_force.iter().find(|it| it.it.name == name);
    let is_as_before =
        |name, digest: &str| find(name).is_some_and(|it| it.digest == digest && it.is_unattended());
    let before = rows("SELECT procedure, output, digest FROM sop_outputs WHERE regulated")?;
    for (procedure, output, digest) in &before {
        if is_as_before(procedure, digest)
            && !plan.regulates(output)
            && plan.switched_on.contains(&(procedure.clone(), output.clone()))
            && before.iter().any(|(other, same, digest)| same == output && !is_as_before(other, digest))
        {
            tx.run("INSERT OR IGNORE INTO sop_unpaired VALUES (?, ?, ?)", (procedure, output, digest))?;
        }
    }
    for (procedure, output, digest) in rows("SELECT procedure, output, digest FROM sop_unpaired")? {
        let was_edited = find(&procedure).is_some_and(|it| it.digest != digest);
        if was_edited || is_put_away(&procedure) || plan.regulates(&output) {
            tx.run("DELETE FROM sop_unpaired WHERE procedure = ? AND output = ?", (&procedure, output))?;
            latches::rearm(tx, &procedure)?;
        }
    }
    Ok(())
}
