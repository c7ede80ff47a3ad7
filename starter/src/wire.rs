//! What the daemon and the model's process say to each other: one JSON value a line.
//! Both are the same executable, so there is no version.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize, Deserialize)]
pub enum Order {
    Answer(Job),
    /// Ends the job in hand early, as `Failed`.
    Cancel,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub system: String,
    pub tools: Vec<Tool>,
    pub earlier: Vec<Exchange>,
    pub now: Exchange,
    pub max_tokens: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// A user's message and all that came of it.
#[derive(Default, Serialize, Deserialize)]
pub struct Exchange {
    pub message: String,
    pub steps: Vec<Step>,
    pub reply: String,
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    pub call: Call,
    pub result: String,
    pub failed: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub name: String,
    pub arguments: Map<String, Value>,
}

/// Every job ends with one `Done` or `Failed`.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Text(String),
    Call(Call),
    Done(Totals),
    Failed(String),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Totals {
    pub read: u64,
    pub reused: u64,
    pub written: u64,
    pub cut_short: bool,
}
