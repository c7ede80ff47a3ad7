//! Action or chat? Shown any tools, the model calls one for most small talk, so it first labels the message.

use anyhow::Result;
use rockpool_ipc::text;

use crate::engine::Engine;
use crate::model::Cache;
use crate::prompt::Prompt;

const CHAT: &str = " chat";
const ACTION: &str = " file";
/// By how much the action label's logit must lead. Chosen on the tuning half of `tests/routing.tsv`.
const MARGIN: f32 = 1.0;
const MAX_MESSAGE_BYTES: usize = 400;

const EXAMPLES: [(&str, &str); 16] = [
    ("Hi there!", CHAT),
    ("write good night to night.txt", ACTION),
    ("What is the tallest mountain?", CHAT),
    ("What does report.md say?", ACTION),
    ("Write a haiku about snow", CHAT),
    ("run ls -l", ACTION),
    ("What files do I have?", ACTION),
    ("List some dog breeds", CHAT),
    ("Thank you, that's great", CHAT),
    ("Can you create a file named x.csv with 1,2 in it?", ACTION),
    ("How do I make pancakes?", CHAT),
    ("remove the tmp folder", ACTION),
    ("How does a computer store files?", CHAT),
    ("put my name in me.txt", ACTION),
    ("What time is it?", ACTION),
    ("say something nice", CHAT),
];

pub fn is_action(engine: &mut Engine, cache: &mut Cache, message: &str) -> Result<bool> {
    // On one line, the message cannot pose as a further example.
    let message = text::prefix(message, MAX_MESSAGE_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
    let examples = EXAMPLES.map(|(message, label)| format!("Message: {message}\nCategory:{label}\n\n"));
    let prompt = Prompt::default().text(&examples.concat()).text(&format!("Message: {message}\nCategory:"));
    let logits = engine.logits(cache, &prompt)?;
    Ok(logits[engine.first_token(ACTION)?] - logits[engine.first_token(CHAT)?] > MARGIN)
}
