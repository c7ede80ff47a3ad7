//! What could not be read of a room is noted and tried again, so that the position moves on for all rooms.

use std::collections::BTreeMap;

use rockpool_supervisor::SendError;
use serde_json::json;

use super::api::is_server_fault;
use super::timeline::Timeline;
use super::{Session, later};

/// For each room, the positions between which it has events that we have not read.
type Gaps = BTreeMap<String, (String, String)>;

impl Session {
    /// Reads the room between two positions. Returns false if that has left a gap.
    pub async fn read_or_note(
        &self,
        room: &str,
        timeline: &Timeline,
        (since, until): (&str, &str),
    ) -> Result<bool, SendError> {
        let failure = match self.read_room(room, timeline, since).await {
            Err(failure) if is_server_fault(&failure) => Some(failure),
            other => other.map(|()| None)?,
        };
        let mut gaps = self.gaps()?;
        // What is new may be held until the gap is filled, so it becomes part of it.
        if failure.is_some() || gaps.contains_key(room) {
            gaps.entry(room.into()).or_insert_with(|| (since.into(), String::new())).1 = until.into();
            self.keep("gaps", &json!(gaps).to_string())?;
        }
        let Some(failure) = failure else { return Ok(true) };
        self.inbox.warn(room, Some(format!("some of its messages wait, and are tried again: {failure}")));
        self.held.behind(&self.inbox, room).map(|()| false).map_err(later)
    }

    pub async fn fill_gaps(&self) -> Result<(), SendError> {
        for (room, (since, until)) in self.gaps()? {
            if self.read_or_note(&room, &Timeline::before(&until), (&since, &until)).await? {
                self.held.caught_up(&self.inbox, &room).map_err(later)?;
                let mut gaps = self.gaps()?;
                gaps.remove(&room);
                self.keep("gaps", &json!(gaps).to_string())?;
                self.inbox.warn(&room, None);
            }
        }
        Ok(())
    }

    pub fn gaps(&self) -> Result<Gaps, SendError> {
        self.kept_json("gaps")
    }
}
