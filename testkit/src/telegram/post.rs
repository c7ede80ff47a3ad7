//! Messages from people, built as Telegram builds them.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::Sent;
use crate::OWNER;

#[derive(Clone, Debug)]
#[must_use = "hand it to `Telegram::post`"]
pub struct Post {
    message: Value,
    replied: Option<Sent>,
}

/// A message from the owner, or in a private chat (a positive id) from that person. Telegram's entities
/// for `@names` and `/commands` are added.
pub fn says(chat: i64, text: &str) -> Post {
    let date = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let mut message = json!({ "date": date, "chat": chat_object(chat), "text": text });
    let entities = entities(text);
    if !entities.is_empty() {
        message["entities"] = entities.into();
    }
    Post { message, replied: None }.from(if chat > 0 { chat } else { OWNER }, "Olive")
}

impl Post {
    pub fn from(self, id: i64, name: &str) -> Self {
        self.with("from", json!({ "id": id, "is_bot": false, "first_name": name }))
    }

    pub fn replying_to(self, sent: &Sent) -> Self {
        Self { replied: Some(sent.clone()), ..self }
    }

    /// Makes the text, if there is any, a photo's caption.
    pub fn on_a_photo(mut self) -> Self {
        let fields = self.message.as_object_mut().unwrap();
        for (old, new) in [("text", "caption"), ("entities", "caption_entities")] {
            if let Some(value) = fields.remove(old).filter(|value| value != "") {
                fields.insert(new.into(), value);
            }
        }
        self.with("photo", json!([{ "file_id": "p", "file_unique_id": "p", "width": 90, "height": 90 }]))
    }

    /// Sets any field of the message, such as `date`.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.message[field] = value.into();
        self
    }

    pub(super) fn into_message(mut self, id: i64, bot: &Value) -> Value {
        self.message["message_id"] = id.into();
        if let Some(sent) = self.replied {
            self.message["reply_to_message"] = bot_message(&sent, bot);
        }
        self.message
    }
}

pub(super) fn bot_message(sent: &Sent, bot: &Value) -> Value {
    json!({ "message_id": sent.id, "date": 1_800_000_000, "chat": chat_object(sent.chat), "from": bot, "text": sent.text })
}

fn chat_object(id: i64) -> Value {
    match id {
        1.. => json!({ "id": id, "type": "private", "first_name": "Olive" }),
        _ => json!({ "id": id, "type": "supergroup", "title": "Family" }),
    }
}

fn entities(text: &str) -> Vec<Value> {
    let mut entities = Vec::new();
    let mut offset = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let kind = match word.chars().next() {
            Some('@') => Some("mention"),
            Some('/') => Some("bot_command"),
            _ => None,
        };
        let name =
            word.chars().skip(1).take_while(|c| c.is_ascii_alphanumeric() || "_@".contains(*c)).count();
        if let Some(kind) = kind.filter(|_| name > 0) {
            entities.push(json!({ "type": kind, "offset": offset, "length": name + 1 }));
        }
        offset += word.encode_utf16().count();
    }
    entities
}
