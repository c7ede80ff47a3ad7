//! A chat's new messages wait a little for older ones that could not be read yet, so that a passing fault
//! does not turn "on, off" into "off, on". Nothing here is stored: the adapter must be able to read it again.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use rockpool_ipc::lock;
use rockpool_supervisor::{Inbox, Incoming};

/// After that, an answer out of order is better than none.
const LONGEST: Duration = Duration::from_secs(60);
const MOST: usize = 1000;

/// For each room that is behind: since when, and what waits.
#[derive(Default)]
pub struct Held(Mutex<HashMap<String, (Instant, Vec<Incoming>)>>);

impl Held {
    /// Call it after each failed try at reading the room.
    pub fn behind(&self, inbox: &Inbox, room: &str) -> Result<()> {
        let mut rooms = lock(&self.0);
        let (since, waiting) = rooms.entry(room.into()).or_insert_with(|| (Instant::now(), Vec::new()));
        if since.elapsed() < LONGEST { Ok(()) } else { inbox.accept(waiting).map(|()| waiting.clear()) }
    }

    pub fn caught_up(&self, inbox: &Inbox, room: &str) -> Result<()> {
        lock(&self.0).remove(room).map_or(Ok(()), |(_, waiting)| inbox.accept(&waiting))
    }

    /// Stores new messages, unless they have to wait. A command such as the stop never does.
    pub fn accept(&self, inbox: &Inbox, room: &str, mut messages: Vec<Incoming>) -> Result<()> {
        if let Some((since, waiting)) = lock(&self.0).get_mut(room) {
            waiting.extend(messages.extract_if(.., |it| !inbox.is_command(&it.text)));
            if since.elapsed() >= LONGEST || waiting.len() > MOST {
                messages.splice(..0, waiting.drain(..));
            }
        }
        if messages.is_empty() { Ok(()) } else { inbox.accept(&messages) }
    }
}
