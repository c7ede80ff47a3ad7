//! Telling the owner of runs that failed or did not happen, without flooding them.
//!
//! The first of a kind is told at once. Those that follow are counted, and summed up after a day, or after an hour
//! if a run has succeeded in between.

use anyhow::Result;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::jobs::Jobs;
use rockpool_supervisor::store::{Tx, now};
use serde_json::Value;

use super::definition::Definition;

/// Further kinds of one procedure count as one, so that 200 failing devices are not 200 messages.
const MAX_KINDS: u32 = 10;
const QUIET_IS_OVER: &str = "abs(told_at - ?1) > 3600000 * iif(recovered, 1, 24)";

/// `about` names the kind.
pub(super) fn tell(jobs: &Jobs, tx: &Tx, procedure: &str, about: &str, text: &str) -> Result<()> {
    if is_news(tx, procedure, about, text)? { jobs.alert(tx, text) } else { Ok(()) }
}

/// Returns whether the caller is to tell it. If not, it is part of the next summary.
pub(super) fn is_news(tx: &Tx, procedure: &str, about: &str, text: &str) -> Result<bool> {
    let sql = "SELECT count(told_at) FROM sop_notices WHERE procedure = ? AND about NOT IN (?, '')";
    let about = if tx.value::<u32>(sql, (procedure, about))? < MAX_KINDS { about } else { "" };
    let sql = "INSERT INTO sop_notices (procedure, about, told_at) VALUES (?, ?, ?)
               ON CONFLICT DO UPDATE SET more = more + 1, latest = ? RETURNING more = 0";
    tx.value(sql, (procedure, about, now(), text))
}

/// Once for each version of the procedure, as a wide topic may bring such payloads for ever.
pub(super) fn unreadable(jobs: &Jobs, tx: &Tx, it: &Definition, event: &str, why: &str) -> Result<()> {
    let sql = "INSERT INTO sop_notices (procedure, about) VALUES (?, ?) ON CONFLICT DO NOTHING";
    if tx.run(sql, (&it.name, it.digest()))? == 0 {
        return Ok(());
    }
    let text = format!(
        "The procedure {} did not run for {event}: {}. Check its conditions. `rockpool sop runs` lists any more of these.",
        it.name,
        shorten(why, 500)
    );
    jobs.alert(tx, &text)
}

pub(super) fn recovered(tx: &Tx, procedure: &str) -> Result<()> {
    tx.run("UPDATE sop_notices SET recovered = 1 WHERE procedure = ? AND NOT recovered", [procedure])
        .map(drop)
}

pub(super) fn sum_up(jobs: &Jobs) -> Result<()> {
    let due = format!("SELECT count(*) > 0 FROM sop_notices WHERE {QUIET_IS_OVER}");
    if !jobs.store().read(|tx| tx.value::<bool>(&due, [now()]))? {
        return Ok(());
    }
    jobs.commit(|tx| {
        let now = now();
        tx.run(&format!("DELETE FROM sop_notices WHERE more = 0 AND {QUIET_IS_OVER}"), [now])?;
        let sql = format!("SELECT procedure, more, latest FROM sop_notices WHERE {QUIET_IS_OVER}");
        let lines = tx.all(&sql, [now], |row| {
            let (procedure, more, latest): (String, u32, String) = row.try_into()?;
            Ok(format!("Runs of {procedure} that failed or did not happen since you were told: {more}. The last: {latest}"))
        })?;
        tx.run(&format!("UPDATE sop_notices SET told_at = ?1, recovered = 0, more = 0 WHERE {QUIET_IS_OVER}"), [now])?;
        if lines.is_empty() { Ok(()) } else { jobs.alert(tx, &lines.join("\n\n")) }
    })
}

/// An event in words.
pub(super) fn event(jobs: &Jobs, cause: &str, payload: &Value) -> String {
    format!("{cause} with {}", shorten(&jobs.settings().leaks.redact(&payload.to_string()), 300))
}
