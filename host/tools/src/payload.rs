//! From the bytes of a webhook or an MQTT message to the value that a procedure sees, and back to text.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub const MAX_BYTES: usize = 64 << 10;

/// An empty payload is `null`.
pub fn json(bytes: &[u8]) -> Result<Value> {
    match text(bytes)?.as_str() {
        "" => Ok(Value::Null),
        text => serde_json::from_str(text).context("the payload is not JSON"),
    }
}

/// `4.5` is a number, and `on` is text.
pub fn json_or_text(bytes: &[u8]) -> Result<Value> {
    json(bytes).or_else(|_| text(bytes).map(Value::from))
}

/// A string without its quotes, and anything else as JSON.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub(crate) fn text(bytes: &[u8]) -> Result<String> {
    ensure!(bytes.len() <= MAX_BYTES, "the payload is over {MAX_BYTES} bytes");
    let text = rockpool_ipc::text::decode(bytes, None).ok().context("the payload is not UTF-8 text")?;
    // Firmware often sends a C string's end along.
    Ok(text.trim_end_matches('\0').trim().into())
}
