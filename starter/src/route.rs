//! Action or chat? Shown any tools, the model calls one for most small talk, so it first labels the message.

use anyhow::Result;
use rockpool_ipc::text;

use crate::engine::Engine;
use crate::model::Cache;
use crate::prompt::Prompt;

const CHAT: &str = " chat";
const ACTION: &str = " file";
/// By how much the action label's logit must lead: midway between the labels in the tuning half of `tests/routing.tsv`.
const MARGIN: f32 = 1.35;
const MAX_MESSAGE_BYTES: usize = 400;

const EXAMPLES: [(&str, &str); 18] = [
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
    ("how do you say cat in French?", CHAT),
    ("make a new folder called work", ACTION),
    ("What time is it?", ACTION),
    ("say something nice", CHAT),
];

pub fn is_action(engine: &mut Engine, cache: &mut Cache, message: &str) -> Result<bool> {
    Ok(lead(engine, cache, message)? > MARGIN)
}

fn lead(engine: &mut Engine, cache: &mut Cache, message: &str) -> Result<f32> {
    // On one line, the message cannot pose as a further example.
    let message = text::prefix(message, MAX_MESSAGE_BYTES).split_whitespace().collect::<Vec<_>>().join(" ");
    let examples = EXAMPLES.map(|(message, label)| format!("Message: {message}\nCategory:{label}\n\n"));
    let prompt = Prompt::default().text(&examples.concat()).text(&format!("Message: {message}\nCategory:"));
    let logits = engine.logits(cache, &prompt)?;
    Ok(logits[engine.first_token(ACTION)?] - logits[engine.first_token(CHAT)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[ignore = "downloads and runs the model"]
    async fn most_wordings_are_routed_rightly() {
        let dir = std::path::Path::new(&std::env::var_os("ROCKPOOL_MODELS").unwrap()).join("starter");
        crate::download(&dir).await.unwrap();
        let (mut engine, mut cache) = (Engine::load(&dir).unwrap(), Cache::new().unwrap());
        for half in ["tuning\t", "held-out\t"] {
            let cases =
                include_str!("../tests/routing.tsv").lines().filter_map(|line| line.strip_prefix(half));
            let (mut right, mut all) = (0, 0);
            for (label, message) in cases.map(|case| case.split_once('\t').unwrap()) {
                let lead = lead(&mut engine, &mut cache, message).unwrap();
                println!("{half}{label}\t{lead:.1}\t{message}");
                right += usize::from((lead > MARGIN) == (label == "action"));
                all += 1;
            }
            println!("{half}{right} of {all} right");
            assert!(all > 0 && right * 100 >= all * 85);
        }
    }
}
