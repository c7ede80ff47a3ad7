//! Providers refuse each other's call ids. A replacement depends only on what came before it, so
//! the start of a conversation stays the same from one request to the next.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::text;

pub(super) struct CallIds {
    is_valid: fn(&str) -> bool,
    used: HashSet<String>,
    replaced: u32,
    /// What the latest call with each id was sent as.
    sent_as: HashMap<String, String>,
}

impl CallIds {
    pub fn new(is_valid: fn(&str) -> bool) -> Self {
        Self { is_valid, used: HashSet::new(), replaced: 0, sent_as: HashMap::new() }
    }

    pub fn call(&mut self, id: &Value) -> Value {
        let mut sent = text(id).to_owned();
        while sent.is_empty() || !(self.is_valid)(&sent) || !self.used.insert(sent.clone()) {
            // Nine letters and digits suit every provider.
            sent = format!("c{:08x}", self.replaced);
            self.replaced += 1;
        }
        self.sent_as.insert(text(id).into(), sent.clone());
        sent.into()
    }

    pub fn result(&self, id: &Value) -> Value {
        self.sent_as.get(text(id)).map_or_else(|| id.clone(), |sent| sent.as_str().into())
    }
}
