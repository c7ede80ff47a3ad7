//! HTTP answers to a sandbox: an event stream, a whole message or an error.

use std::io::{self, Write};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde_json::{Map, Value, json};

use crate::ProviderError;
use crate::encode::WireEvents;

/// Pings tell a client that a quiet answer (a long tool call being gathered) is still alive.
pub(crate) const PING_EVERY: Duration = Duration::from_secs(10);
const MAX_EVENTS_PER_FRAME: usize = 256;

pub(crate) type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

pub(crate) fn streamed(events: WireEvents) -> Response {
    let frames = stream::unfold(events.ready_chunks(MAX_EVENTS_PER_FRAME), |mut batches| async {
        let batch = tokio::time::timeout(PING_EVERY, batches.next()).await;
        let mut frame = Vec::with_capacity(1024);
        for event in batch.unwrap_or_else(|_| Some(vec![Ok(json!({"type": "ping"}))]))? {
            let event = event.unwrap_or_else(|error| error.to_json());
            let name = event["type"].as_str().unwrap_or_default().escape_debug();
            write!(frame, "event: {name}\ndata: ").ok()?;
            serde_json::to_writer(&mut frame, &event).ok()?;
            frame.extend(b"\n\n");
        }
        Some((Ok(Frame::data(Bytes::from(frame))), batches))
    });
    let mut response = Response::new(StreamBody::new(frames).boxed_unsync());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
    response
}

/// Gathers the events into one message, for a client that did not ask for a stream.
pub(crate) async fn whole(mut events: WireEvents) -> Result<Response, ProviderError> {
    let (mut message, mut usage, mut blocks) = (Map::new(), Map::new(), Vec::new());
    let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
    while let Some(event) = events.next().await {
        let event = event?;
        match event["type"].as_str() {
            Some("message_start") => {
                message = fields(&event["message"]);
                usage = fields(&event["message"]["usage"]);
            }
            Some("content_block_start") => blocks.push(fields(&event["content_block"])),
            Some("content_block_delta") => {
                if let Some(block) = event["index"].as_u64().and_then(|index| blocks.get_mut(index as usize))
                {
                    apply(block, fields(&event["delta"]));
                }
            }
            Some("message_delta") => {
                message.extend(fields(&event["delta"]));
                usage.extend(fields(&event["usage"]).into_iter().filter(|(_, count)| !count.is_null()));
            }
            _ => {}
        }
    }
    for block in &mut blocks {
        if let Some(Value::String(text)) = block.shift_remove("partial_json")
            && !text.is_empty()
        {
            // Broken JSON stays the string that it is: `{}` in its place would run the tool.
            block.insert("input".into(), serde_json::from_str(&text).unwrap_or(Value::String(text)));
        }
    }
    message.insert("content".into(), blocks.into());
    message.insert("usage".into(), usage.into());
    Ok(json(&message.into()))
}

/// A delta's fields carry the names of the block's fields that they extend.
fn apply(block: &mut Map<String, Value>, delta: Map<String, Value>) {
    for (key, more) in delta.into_iter().filter(|(key, _)| key != "type") {
        let (key, more) = if key == "citation" { ("citations".into(), json!([more])) } else { (key, more) };
        match (block.entry(key).or_insert(Value::Null), more) {
            (Value::String(text), Value::String(more)) => *text += &more,
            (Value::Array(items), Value::Array(more)) => items.extend(more),
            (field, more) => *field = more,
        }
    }
}

pub(crate) fn error(error: &ProviderError) -> Response {
    let mut response = json(&error.to_json());
    *response.status_mut() = StatusCode::from_u16(error.status).unwrap_or(StatusCode::BAD_GATEWAY);
    let headers = response.headers_mut();
    headers
        .insert("x-should-retry", HeaderValue::from_static(if error.retryable { "true" } else { "false" }));
    if let Some(wait) = error.retry_after {
        headers.insert(RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    }
    response
}

pub(crate) fn full(body: impl Into<Bytes>) -> Response {
    Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync())
}

pub(crate) fn json(value: &Value) -> Response {
    let mut response = full(value.to_string());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
