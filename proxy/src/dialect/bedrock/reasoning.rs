//! Only the model that reasoned takes its reasoning back, so what seals it travels in the thinking
//! block's signature together with that model's name.

use serde_json::{Value, json};

use crate::Event;
use crate::dialect::{OUR_SIGNATURE, text};

pub(super) fn signed(model: &str, signature: &str) -> Event {
    Event::Signature(format!("{}signed {signature}", prefix(model)))
}

pub(super) fn redacted(model: &str, base64: &str) -> Event {
    Event::Signature(format!("{}redacted {base64}", prefix(model)))
}

/// A thinking block as `model` sent it; `None` if it was another's.
pub(super) fn restore(block: &Value, model: &str) -> Option<Value> {
    let content = match text(&block["signature"]).strip_prefix(&prefix(model))?.split_once(' ')? {
        ("redacted", base64) => json!({"redactedContent": base64}),
        (_, signature) => {
            json!({"reasoningText": {"text": text(&block["thinking"]), "signature": signature}})
        }
    };
    Some(json!({"reasoningContent": content}))
}

fn prefix(model: &str) -> String {
    format!("{OUR_SIGNATURE}bedrock {model} ")
}
