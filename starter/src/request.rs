//! Cuts a Messages request, which is untrusted, down to a job of bounded size.

use std::collections::HashMap;

use rockpool_ipc::text::shorten;
use serde_json::Value;

use crate::coaching;
use crate::wire::{Call, Exchange, Job, Step, Tool};

pub const MAX_TOKENS: u32 = 384;
const MAX_TOOLS: usize = 8;
const MAX_SYSTEM_BYTES: usize = 600;
const MAX_RESULT_BYTES: usize = 1200;
/// Far more than fits the context; it only bounds the work of finding that out.
const MAX_BYTES: usize = 16 << 10;
const MAX_STEPS: usize = 8;
/// Old exchanges are forgotten this many at a time, because each change to the start means reading all again.
const FORGET: usize = 3;

/// `None` unless the conversation ends with something to answer.
pub fn job(body: &Value) -> Option<Job> {
    let mut earlier = exchanges(&body["messages"]);
    let mut now = earlier.pop()?;
    now.reply.clear();
    earlier.drain(..(earlier.len() / FORGET).saturating_sub(1) * FORGET);
    let tool = |tool: &Value| {
        Some(Tool {
            name: tool["name"].as_str()?.to_owned(),
            description: tool["description"].as_str().unwrap_or_default().to_owned(),
            parameters: tool["input_schema"].clone(),
        })
    };
    let tools = items(&body["tools"]).filter(|tool| body["tool_choice"]["type"] != "none" && is_small(tool));
    let system = text(&body["system"], MAX_SYSTEM_BYTES);
    Some(Job {
        system: if system.is_empty() { "You are a helpful assistant.".into() } else { system },
        tools: tools.filter_map(tool).filter_map(coaching::reword).take(MAX_TOOLS).collect(),
        earlier,
        now,
        max_tokens: body["max_tokens"].as_u64().unwrap_or(u64::MAX).clamp(1, MAX_TOKENS.into()) as usize,
    })
}

fn exchanges(messages: &Value) -> Vec<Exchange> {
    let (mut exchanges, mut calls) = (Vec::<Exchange>::new(), HashMap::new());
    for message in items(messages) {
        for block in items(&message["content"]) {
            if block["type"] == "tool_use" {
                calls.insert(block["id"].as_str(), block);
            } else if block["type"] == "tool_result"
                && let Some(call) = calls.remove(&block["tool_use_id"].as_str())
                && let Some(exchange) =
                    exchanges.last_mut().filter(|exchange| exchange.steps.len() < MAX_STEPS)
            {
                let arguments =
                    call["input"].as_object().filter(|_| is_small(call)).cloned().unwrap_or_default();
                let call = Call { name: text(&call["name"], MAX_BYTES), arguments };
                exchange.steps.push(Step {
                    call,
                    result: text(&block["content"], MAX_RESULT_BYTES),
                    failed: block["is_error"] == true,
                });
            }
        }
        let said = text(&message["content"], MAX_BYTES);
        match exchanges.last_mut() {
            _ if said.trim().is_empty() => {}
            Some(exchange) if message["role"] == "assistant" => exchange.reply = said,
            _ if message["role"] == "user" => {
                exchanges.push(Exchange { message: said, ..Exchange::default() })
            }
            _ => {}
        }
    }
    exchanges
}

/// The text of a string or of a list of blocks.
fn text(content: &Value, max_bytes: usize) -> String {
    let blocks = items(content).filter_map(|block| match block["type"].as_str() {
        Some("image" | "document") => Some("(an attachment that you cannot see)"),
        _ => block["text"].as_str(),
    });
    shorten(&content.as_str().into_iter().chain(blocks).collect::<Vec<_>>().join("\n"), max_bytes)
        .into_owned()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn is_small(value: &Value) -> bool {
    value.to_string().len() <= MAX_BYTES
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_result_is_paired_with_its_call_and_shortened() {
        let job = job(&json!({"max_tokens": 64000, "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": "Hello."},
            {"role": "user", "content": [{"type": "text", "text": "read a"}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "file_read", "input": {"path": "a"}}]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "0", "content": "an orphan"},
                {"type": "tool_result", "tool_use_id": "1", "content": "é".repeat(9000)},
            ]},
        ]}))
        .unwrap();
        assert_eq!((&*job.earlier[0].reply, &*job.now.message, job.max_tokens), ("Hello.", "read a", 384));
        let [step] = &job.now.steps[..] else { panic!("not one step") };
        assert_eq!(step.call.arguments["path"], "a");
        assert!(step.result.starts_with('é') && step.result.len() < MAX_RESULT_BYTES + 4);
    }

    #[test]
    fn a_long_conversation_keeps_its_last_few_exchanges() {
        for count in 6..40 {
            let messages: Vec<_> =
                (0..=count).map(|n| json!({"role": "user", "content": n.to_string()})).collect();
            let job = job(&json!({"messages": messages})).unwrap();
            assert_eq!(job.now.message, count.to_string());
            assert!((3..=5).contains(&job.earlier.len()));
        }
    }

    #[test]
    fn a_request_with_nothing_to_answer_is_no_job() {
        for messages in [json!([]), json!([1, null, {"role": "user", "content": [[], 2]}])] {
            assert!(job(&json!({"messages": messages, "tools": 3})).is_none());
        }
    }

    #[test]
    fn each_part_of_a_request_is_cut_just_past_its_limit() {
        for past in [0, 1] {
            let text = |bytes: usize| "z".repeat(bytes + past);
            let kept = |bytes: usize| "z".repeat(bytes) + &"…".repeat(past);
            let step = [
                json!({"type": "tool_use", "id": "1", "name": "t"}),
                json!({"type": "tool_result", "tool_use_id": "1", "content": text(1200)}),
            ];
            let mut messages = vec![json!({"role": "user", "content": text(16 << 10)})];
            messages.extend(vec![json!({"content": step}); 8 + past]);
            let tools = vec![json!({"name": "t"}); 8 + past];
            let body =
                json!({"system": text(600), "tools": tools, "max_tokens": 384 + past, "messages": messages});
            let Job { system, tools, now, max_tokens, .. } = job(&body).unwrap();
            assert_eq!((tools.len(), now.steps.len(), max_tokens), (8, 8, 384));
            assert_eq!(
                [&system, &now.message, &now.steps[0].result],
                [600, 16 << 10, 1200].map(kept).each_ref()
            );
        }
    }
}
