//! Granite's chat format. Control tokens come only from this file: text that spells one stays text.

use serde_json::{Value, json};

use crate::wire::{Call, Tool};

/// This token and all above it are control tokens.
pub const FIRST_CONTROL: u32 = 100_256;
pub const END_OF_TEXT: u32 = 100_257;
const START_OF_ROLE: u32 = 100_264;
const END_OF_ROLE: u32 = 100_265;
pub const CALL: u32 = 100_270;
pub const END_OF_CALL: u32 = 100_271;
const RESPONSE: u32 = 100_272;
const END_OF_RESPONSE: u32 = 100_273;
const TOOLS: u32 = 100_280;
const END_OF_TOOLS: u32 = 100_281;

#[derive(Clone)]
pub enum Piece {
    Control(u32),
    Text(String),
}

#[derive(Clone, Default)]
pub struct Prompt(pub Vec<Piece>);

impl Prompt {
    /// The system message that the model was trained to see when it has tools.
    pub fn with_tools(tools: &[Tool]) -> Self {
        let line = |tool| format!("\n{}", spaced(&json!({"type": "function", "function": tool})));
        let list: String = tools.iter().map(line).collect();
        Self::default()
            .role("system")
            .text("You are a helpful assistant with access to the following tools. ")
            .text("You may call one or more tools to assist with the user query.\n\n")
            .text("You are provided with function signatures within ")
            .within(TOOLS, "", END_OF_TOOLS)
            .text(" XML tags:\n")
            .within(TOOLS, &format!("{list}\n"), END_OF_TOOLS)
            .text("\n\nFor each tool call, return a json object with function name and arguments within ")
            .within(CALL, "", END_OF_CALL)
            .text(" XML tags:\n")
            .within(CALL, "\n{\"name\": <function-name>, \"arguments\": <args-json-object>}\n", END_OF_CALL)
            .text(".")
            .end()
    }

    pub fn message(self, role: &str, text: &str) -> Self {
        self.role(role).text(text).end()
    }

    pub fn finished_call(self, call: &Call, result: &str) -> Self {
        self.role("assistant")
            .within(CALL, &format!("\n{}\n", spaced(&json!(call))), END_OF_CALL)
            .end()
            .role("user")
            .text("\n")
            .within(RESPONSE, &format!("\n{result}\n"), END_OF_RESPONSE)
            .end()
    }

    pub fn role(self, role: &str) -> Self {
        self.within(START_OF_ROLE, role, END_OF_ROLE)
    }

    /// Adjoining texts are merged, because a token may span the seam.
    pub fn text(mut self, text: &str) -> Self {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
        self
    }

    pub fn control(mut self, token: u32) -> Self {
        self.0.push(Piece::Control(token));
        self
    }

    fn within(self, open: u32, text: &str, close: u32) -> Self {
        self.control(open).text(text).control(close)
    }

    fn end(self) -> Self {
        self.control(END_OF_TEXT).text("\n")
    }
}

/// JSON with a space after each comma and colon, as in the model's training.
fn spaced(value: &Value) -> String {
    let join = |items: Vec<String>| items.join(", ");
    match value {
        Value::Array(items) => format!("[{}]", join(items.iter().map(spaced).collect())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: {}", json!(key), spaced(value)));
            format!("{{{}}}", join(fields.collect()))
        }
        other => other.to_string(),
    }
}
