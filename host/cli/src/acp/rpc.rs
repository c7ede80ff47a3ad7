//! JSON-RPC 2.0, a message on each line.

use std::io;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;

const MAX_LINE_BYTES: usize = 4 << 20;

const NOT_JSON: i32 = -32700;
pub const BAD_REQUEST: i32 = -32600;
pub const NO_METHOD: i32 = -32601;
const BAD_PARAMS: i32 = -32602;
const FAILED: i32 = -32603;
const NOT_FOUND: i32 = -32002;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    code: i32,
    message: String,
}

impl Error {
    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(BAD_PARAMS, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(FAILED, message)
    }

    pub fn no_session() -> Self {
        Self::new(NOT_FOUND, "there is no such session; load it first, or start a new one")
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(format!("{error:#}"))
    }
}

pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// After an error, `result` is null.
    Response {
        id: Value,
        result: Value,
    },
    Bad {
        id: Value,
        error: Error,
    },
}

/// The way to the editor.
#[derive(Clone)]
pub struct Peer(pub mpsc::UnboundedSender<Value>);

impl Peer {
    pub fn answer(&self, id: &Value, outcome: Result<Value, Error>) {
        self.send(match outcome {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": error}),
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn request(&self, id: &str, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    fn send(&self, message: Value) {
        self.0.send(message).ok();
    }
}

pub fn parse<T: DeserializeOwned>(params: &Value) -> Result<T, Error> {
    serde_path_to_error::deserialize(params).map_err(|error| Error::invalid(format!("params: {error}")))
}

pub fn field<T: DeserializeOwned>(params: &Value, name: &str) -> Result<T, Error> {
    T::deserialize(&params[name]).map_err(|error| Error::invalid(format!("{name}: {error}")))
}

pub async fn write(mut messages: mpsc::UnboundedReceiver<Value>) -> io::Result<()> {
    let mut output = tokio::io::stdout();
    while let Some(message) = messages.recv().await {
        output.write_all(format!("{message}\n").as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}

/// Nothing, once the input has ended. A line that is too long is passed over without being held.
pub async fn read(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Message>> {
    let mut too_long = false;
    loop {
        let mut line = Vec::new();
        let count = (&mut *input).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if count > MAX_LINE_BYTES && !line.ends_with(b"\n") {
            too_long = true;
        } else if too_long {
            let error =
                Error::new(BAD_REQUEST, format!("the line is over {MAX_LINE_BYTES} bytes; send less"));
            return Ok(Some(Message::Bad { id: Value::Null, error }));
        } else if count == 0 {
            return Ok(None);
        } else if !text.is_empty() {
            return Ok(Some(message(text)));
        }
    }
}

fn message(line: &[u8]) -> Message {
    let bad = |id, code, why: &str| Message::Bad { id, error: Error::new(code, why) };
    let Ok(line) = str::from_utf8(line) else {
        return bad(Value::Null, NOT_JSON, "the line is not JSON in UTF-8");
    };
    let mut fields = match rockpool_channels::json::parse(line) {
        Ok(Value::Object(fields)) => fields,
        Ok(_) => return bad(Value::Null, BAD_REQUEST, "send one JSON object on each line"),
        Err(error) => return bad(Value::Null, NOT_JSON, &format!("the line is not JSON: {error}")),
    };
    let mut take = |name: &str| fields.remove(name);
    let id = take("id");
    if id.as_ref().is_some_and(|id| !(id.is_string() || id.is_number() || id.is_null())) {
        return bad(Value::Null, BAD_REQUEST, "an id is a string or a number");
    }
    if take("jsonrpc").is_none_or(|version| version != "2.0") {
        return bad(id.unwrap_or_default(), BAD_REQUEST, "\"jsonrpc\" must be \"2.0\"");
    }
    let (params, result) = (take("params").unwrap_or_default(), take("result"));
    match (id, take("method")) {
        (Some(id), Some(Value::String(method))) => Message::Request { id, method, params },
        (None, Some(Value::String(method))) => Message::Notification { method, params },
        (Some(id), None) if result.is_some() || take("error").is_some() => {
            Message::Response { id, result: result.unwrap_or_default() }
        }
        (id, _) => bad(id.unwrap_or_default(), BAD_REQUEST, "a request needs a \"method\", as a string"),
    }
}
