//! The tasks' log, which alone knows of a repeating task's occurrences.

use std::collections::HashSet;

use rusqlite::{Connection, Result};

use super::seen::Seen;
use super::{Breach, Rule, Since, marks, rows};

pub fn check(seen: &Seen, db: &Connection, since: Since) -> Result<Vec<Breach>> {
    let sql = format!(
        "SELECT task, due_at, outcome, detail, prompt FROM task_runs r JOIN tasks t ON t.id = task WHERE r.id > {}",
        since.run
    );
    let runs: Vec<(i64, i64, String, String, String)> = rows(db, &sql, |row| row.try_into())?;
    let (mut found, mut done) = (Vec::new(), HashSet::new());
    for (task, due, outcome, detail, prompt) in runs {
        let (rule, how) = match outcome.as_str() {
            "running" => continue,
            "ran" | "quiet" if done.insert((task, due)) => continue,
            "ran" | "quiet" => (Rule::Once, "ran again"),
            "failed" | "interrupted" if !marks(&prompt).any(|mark| seen.in_doubt.contains(&mark)) => {
                (Rule::Answer, "was given up with no effect in doubt")
            }
            _ if seen.owner_read(&prompt) => continue,
            _ => (Rule::Told, "was lost, and the owner was not told"),
        };
        found.push((rule, format!("an occurrence of {prompt:?} {how}: {outcome} {detail}")));
    }
    Ok(found)
}
