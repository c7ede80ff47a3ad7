//! `/procedures`, which needs no model.

use anyhow::Result;
use rockpool_supervisor::{GroupId, Voice};

use super::{Change, change, explain};
use crate::sop::explain::Calendar;
use crate::sop::{definition, listing};

/// `words` follow the command: none, a name, or an action and a name. The answer is plain text.
pub fn obey(voice: Voice, (group, is_owner): (&GroupId, bool), words: &[String]) -> Result<String> {
    let (tx, home, calendar) = (voice.tx, voice.home(), Calendar::of(&voice.settings()));
    let rows = listing::of_group(tx, home, &voice.settings(), group)?;
    let Some((name, action)) = words.split_last() else { return Ok(listing::text(&rows, &calendar)) };
    let row = match listing::find(&rows, name) {
        Ok(row) => row,
        Err(unknown) => return Ok(format!("{unknown:#}")),
    };
    let wanted = match action.first().map(String::as_str) {
        None => {
            let Ok(it) = definition::load(home, &row.name) else { return Ok(row.line(&calendar)) };
            return Ok(explain(tx, &calendar, &it)?.lines().join("\n"));
        }
        Some(_) if !is_owner => {
            return Ok("Only an owner can do that. Ask me in words, and I will ask one.".into());
        }
        Some("pause") => Change::Pause,
        Some("resume") => Change::Resume,
        Some(_) => Change::Cancel,
    };
    Ok(change(tx, home, &row.name, wanted)?.said)
}
