//! Gemini signs single parts of an answer, and wants each signature back on its part. They travel
//! in the signature of one thinking block, so the proxy remembers nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialect::content::blocks;
use crate::dialect::{OUR_SIGNATURE, text};

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Seal {
    pub thoughts: Vec<String>,
    pub texts: Vec<String>,
    /// By the call's position.
    pub calls: BTreeMap<usize, String>,
    /// The calls came with ids. A server that gives none may refuse them.
    pub ids: bool,
}

impl Seal {
    /// `None` if there is nothing to bring back.
    pub fn signature(&self, author: &str) -> Option<String> {
        (*self != Self::default())
            .then(|| format!("{OUR_SIGNATURE}{}", json!({"gemini": author, "seal": self})))
    }

    /// Empty unless `author` itself wrote this content.
    pub fn of(content: &Value, author: &str) -> Self {
        let open = |block: &Value| {
            let signed = text(&block["signature"]).strip_prefix(OUR_SIGNATURE)?;
            let signed = serde_json::from_str::<Value>(signed).ok().filter(|it| it["gemini"] == author)?;
            Self::deserialize(&signed["seal"]).ok()
        };
        blocks(content, "thinking").rev().find_map(open).unwrap_or_default()
    }
}
