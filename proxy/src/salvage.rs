//! What a model wrote as text but meant otherwise.

use crate::{Events, Request};

pub(crate) fn apply(events: Events, _request: &Request) -> Events {
    events
}
