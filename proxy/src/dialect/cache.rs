//! Claude caches a prompt only up to where it is marked.

use serde_json::{Value, json};

use super::list;

/// Marks a Messages or Chat Completions request, unless the sandbox chose its own places. Four is
/// the most allowed: the tools, the system prompt, the conversation's end, and its end one request
/// ago, since the server looks only a little way back for an earlier entry.
pub(super) fn mark(body: &mut Value) {
    if is_marked(body) {
        return;
    }
    // A server tool may not take a mark, and in Chat Completions no tool does.
    if list(&body["tools"]).last().is_some_and(|tool| tool["input_schema"].is_object()) {
        mark_end(&mut body["tools"]);
    }
    let has_system = body.get("system").is_some();
    if let Some(system) = body.get_mut("system") {
        as_blocks(system);
        mark_end(system);
    }
    let mut ends = 0..2;
    for (at, message) in
        body["messages"].as_array_mut().into_iter().flat_map(|all| all.iter_mut().enumerate()).rev()
    {
        let (asks, instructs) = (message["role"] != "assistant", at == 0 && message["role"] == "system");
        if let Some(content) = message.get_mut("content").filter(|_| asks) {
            // All of them, so that a message keeps its form when the mark moves on.
            as_blocks(content);
            if instructs && !has_system || ends.next().is_some() {
                mark_end(content);
            }
        }
    }
}

fn is_marked(value: &Value) -> bool {
    let mut inside = ["tools", "system", "messages", "content"].iter().flat_map(|key| list(&value[key]));
    !value["cache_control"].is_null() || inside.any(is_marked)
}

fn as_blocks(content: &mut Value) {
    if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
}

fn mark_end(blocks: &mut Value) {
    if let Some(Value::Object(last)) = blocks.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        last.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}
