//! Servers want their reasoning back in the form that they sent it, and refuse each other's forms.
//! A thinking block's signature is the one opaque field that every Messages client keeps, so the
//! form travels there and the proxy remembers nothing.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialect::{OUR_SIGNATURE, text};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Reasoning {
    model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
    /// OpenRouter's `reasoning_details`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Value>,
    /// Gemini's `extra_content` on the message.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub extra: Value,
    /// The same on calls, each with its position.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub call_extras: Vec<(usize, Value)>,
}

/// Where the reasoning's text came.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Field {
    ReasoningContent,
    Reasoning,
    Content,
}

impl Reasoning {
    pub fn new(model: &str) -> Self {
        Self { model: model.into(), ..Self::default() }
    }

    /// Joins the fragments of one detail; encrypted ones come whole.
    pub fn add_detail(&mut self, fragment: &Value) {
        let continues = |last: &&mut Value| {
            ["type", "index"].iter().all(|key| last[key] == fragment[key])
                && last["data"].is_null()
                && text(&last["signature"]).is_empty()
        };
        let (Some(Value::Object(last)), Some(fields)) =
            (self.details.last_mut().filter(continues), fragment.as_object())
        else {
            return self.details.push(fragment.clone());
        };
        for (key, more) in fields.iter().filter(|(_, more)| !more.is_null()) {
            match last.entry(key).or_insert(Value::Null) {
                Value::String(so_far) if key == "text" || key == "summary" => *so_far += text(more),
                field => *field = more.clone(),
            }
        }
    }

    pub fn signature(&self) -> String {
        format!("{OUR_SIGNATURE}{}", json!(self))
    }

    /// `None` unless `model` itself did this reasoning.
    pub fn from_signature(signature: &str, model: &str) -> Option<Self> {
        let reasoning: Self = serde_json::from_str(signature.strip_prefix(OUR_SIGNATURE)?).ok()?;
        (reasoning.model == model).then_some(reasoning)
    }

    pub fn restore(self, thought: &str, message: &mut Value) {
        match self.field {
            Some(Field::ReasoningContent) => message["reasoning_content"] = thought.into(),
            Some(Field::Reasoning) => message["reasoning"] = thought.into(),
            Some(Field::Content) => {
                let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": thought}]});
                let said = message["content"].as_str().map(|said| json!({"type": "text", "text": said}));
                message["content"] = [thinking].into_iter().chain(said).collect();
            }
            None => {}
        }
        if !self.details.is_empty() {
            message["reasoning_details"] = self.details.into();
        }
        if !self.extra.is_null() {
            message["extra_content"] = self.extra;
        }
        for (position, extra) in self.call_extras {
            if let Some(call) = message.get_mut("tool_calls").and_then(|calls| calls.get_mut(position)) {
                call["extra_content"] = extra;
            }
        }
    }
}
