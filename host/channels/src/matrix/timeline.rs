//! A room's new events, in order and with no gap, from our joining on.

use reqwest::Method;
use rockpool_supervisor::SendError;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::event::{Event, Reader};
use super::{Session, later};

/// In events, each of up to 64 KiB.
pub const PAGE: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Timeline {
    events: Vec<Box<RawValue>>,
    /// Earlier events were left out.
    limited: bool,
    prev_batch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Page {
    chunk: Vec<Box<RawValue>>,
    end: Option<String>,
}

impl Timeline {
    /// One that leaves out all events up to this position.
    pub fn before(position: &str) -> Self {
        Self { events: Vec::new(), limited: true, prev_batch: Some(position.into()) }
    }
}

impl Session {
    pub async fn read_room(&self, room: &str, timeline: &Timeline, since: &str) -> Result<(), SendError> {
        let mut reader = Reader::new(self, room);
        let (newest, mut complete) = self.since_joining(&timeline.events);
        let mut next = timeline.prev_batch.clone().filter(|_| timeline.limited);
        // Only walking back finds where we joined. The pages are then fetched again, so that a gap of any
        // length needs the memory of one.
        let mut pages = Vec::new();
        while !complete && let Some(from) = next {
            let page = self.page(room, &from, since).await?;
            complete = self.since_joining(&page.chunk).1;
            next = page.end.filter(|end| *end != from);
            pages.extend((!page.chunk.is_empty()).then_some(from));
        }
        for from in pages.iter().rev() {
            let page = self.page(room, from, since).await?;
            self.take(&mut reader, &self.since_joining(&page.chunk).0).await?;
        }
        self.take(&mut reader, &newest).await?;
        reader.unread_edit.map_or(Ok(()), Err)
    }

    /// The events before `from`, oldest first.
    async fn page(&self, room: &str, from: &str, to: &str) -> Result<Page, SendError> {
        let query = [("dir", "b"), ("from", from), ("to", to), ("limit", &PAGE.to_string())];
        let page = self.api.client(Method::GET, &["rooms", room, "messages"], |it| it.query(&query)).await;
        let mut page = match page {
            Err(SendError::Refused(cause)) => {
                self.inbox.missed(&format!("cannot catch up on {room}: {cause}")).map_err(later)?;
                Page::default()
            }
            other => other?,
        };
        page.chunk.reverse();
        Ok(page)
    }

    /// The events that follow our joining, and whether that is among them.
    fn since_joining(&self, events: &[Box<RawValue>]) -> (Vec<Event>, bool) {
        // One by one, so that an event of a shape we don't know cannot hold up the rest.
        let events = events.iter().map(|raw| serde_json::from_str::<Event>(raw.get()));
        let mut events: Vec<_> =
            events.filter_map(|it| it.inspect_err(|_| self.skipped.note("malformed")).ok()).collect();
        let joined = events.iter().rposition(|event| event.is_joining_of(&self.me));
        (events.split_off(joined.map_or(0, |at| at + 1)), joined.is_some())
    }

    async fn take(&self, reader: &mut Reader<'_>, events: &[Event]) -> Result<(), SendError> {
        let mut messages = Vec::new();
        for event in events.iter().filter(|event| event.sender != self.me) {
            match event.kind.as_str() {
                "m.room.message" | "m.sticker" => messages.extend(reader.message(event).await?),
                "m.room.encrypted" | "m.room.encryption" => self.say_encrypted(reader.room).await?,
                _ if event.state_key.is_some() => {}
                kind => self.skipped.note(kind),
            }
        }
        if messages.is_empty() { Ok(()) } else { self.inbox.accept(&messages).map_err(later) }
    }
}
