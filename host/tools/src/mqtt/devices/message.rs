//! A message from the broker, read no further than something needs.

use std::cell::OnceCell;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::template::Input;
use crate::payload;

/// A `last_seen` that is further ahead of our clock says nothing.
const CLOCKS_DIFFER: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, PartialEq)]
pub(in crate::mqtt) enum Arrival {
    Live,
    /// The broker kept it for us, from some time while we were away.
    Kept,
    /// It is of any age, and is no event.
    Retained,
}

pub(in crate::mqtt) struct Message<'a> {
    pub topic: &'a str,
    pub arrival: Arrival,
    pub bytes: &'a [u8],
    value: OnceCell<Result<Value, String>>,
    input: OnceCell<Input>,
}

impl<'a> Message<'a> {
    pub fn new(topic: &'a str, bytes: &'a [u8], arrival: Arrival) -> Self {
        Self { topic, arrival, bytes, value: OnceCell::new(), input: OnceCell::new() }
    }

    /// The error quotes nothing of the payload.
    pub fn value(&self) -> Result<&Value, &String> {
        self.value.get_or_init(|| payload::json_or_text(self.bytes).map_err(|why| why.to_string())).as_ref()
    }

    /// With no template, the text itself. `None` if the message is not for that template.
    pub(super) fn rendered(&self, template: Option<&str>) -> Result<Option<String>> {
        let Some(template) = template else {
            return Ok(Some(payload::text(self.bytes)?).filter(|it| !it.is_empty()));
        };
        let input = self.input.get_or_init(|| {
            Input::new(
                &payload::text(self.bytes).unwrap_or_default(),
                payload::json(self.bytes).ok().as_ref(),
            )
        });
        input.render(template)
    }

    /// When Zigbee2MQTT last heard the device, if it is set to say so.
    pub(super) fn last_seen(&self) -> Option<Timestamp> {
        let seen = match self.value().ok()?.get("last_seen")? {
            Value::String(text) => text.parse().ok()?,
            // Anything smaller is not in milliseconds.
            other => Timestamp::from_millisecond(other.as_i64().filter(|it| *it > 10_i64.pow(12))?).ok()?,
        };
        let now = Timestamp::now();
        (now.duration_until(seen) < CLOCKS_DIFFER).then_some(seen.min(now))
    }
}
