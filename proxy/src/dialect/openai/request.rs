//! A Messages request, rewritten for Chat Completions. Nothing is sent that the client did not set.

use serde_json::{Value, json};

use super::reasoning::Reasoning;
use crate::dialect::ids::CallIds;
use crate::dialect::{Model, arguments, list, text};

pub(super) fn build(request: &Value, model: &Model, host: &str) -> Value {
    let by_openai = host == "api.openai.com"
        || ["gpt-5", "gpt-6", "o1", "o3", "o4"].iter().any(|m| model.name.starts_with(m));
    let mut ids = CallIds::new(if host == "api.mistral.ai" || model.name.to_lowercase().contains("stral") {
        |id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
    } else if by_openai || model.name.contains("gpt-") {
        |id| id.len() <= 40
    } else {
        |_| true
    });
    let mut messages = Vec::new();
    let system = joined(&request["system"]);
    if !system.is_empty() {
        messages.push(json!({"role": "system", "content": system}));
    }
    for message in list(&request["messages"]) {
        if message["role"] == "assistant" {
            messages.extend(assistant(&message["content"], &model.name, &mut ids));
        } else {
            user(&message["content"], &ids, &mut messages);
        }
    }

    let mut body = json!({"model": model.name, "stream": true, "stream_options": {"include_usage": true}});
    body["messages"] = messages.into();
    // OpenAI's reasoning models refuse the old name, and many other servers don't know the new one.
    body[if by_openai { "max_completion_tokens" } else { "max_tokens" }] = model.max_tokens(request).into();
    for (theirs, ours) in [("temperature", "temperature"), ("top_p", "top_p"), ("stop", "stop_sequences")] {
        if !request[ours].is_null() {
            body[theirs] = request[ours].clone();
        }
    }
    tools(request, &mut body);
    body
}

fn tools(request: &Value, body: &mut Value) {
    // A tool with no schema is one that only Anthropic's servers know.
    let tools = list(&request["tools"]).iter().filter(|tool| tool["input_schema"].is_object());
    let function = |tool: &Value| {
        json!({"type": "function", "function": {
            "name": tool["name"], "description": text(&tool["description"]), "parameters": tool["input_schema"],
        }})
    };
    let tools: Vec<_> = tools.map(function).collect();
    if tools.is_empty() {
        return;
    }
    body["tools"] = tools.into();
    let choice = &request["tool_choice"];
    body["tool_choice"] = match text(&choice["type"]) {
        "" => return,
        "any" => json!("required"),
        "tool" => json!({"type": "function", "function": {"name": choice["name"]}}),
        same => json!(same),
    };
    if choice["disable_parallel_tool_use"] == true {
        body["parallel_tool_calls"] = false.into();
    }
}

fn assistant(content: &Value, model: &str, ids: &mut CallIds) -> Option<Value> {
    let said = joined(content);
    let calls: Vec<_> = blocks(content, "tool_use").map(|block| call(block, ids)).collect();
    if said.is_empty() && calls.is_empty() {
        return None;
    }
    let mut message = json!({"role": "assistant", "content": (!said.is_empty()).then_some(said)});
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let signed = |block: &Value| Reasoning::from_signature(text(&block["signature"]), model);
    if let Some(reasoning) = blocks(content, "thinking").rev().find_map(signed) {
        let thought: String = blocks(content, "thinking").map(|block| text(&block["thinking"])).collect();
        reasoning.restore(&thought, &mut message);
    }
    Some(message)
}

fn call(block: &Value, ids: &mut CallIds) -> Value {
    let (id, arguments) = (ids.call(&block["id"]), arguments(&block["input"]).to_string());
    json!({"id": id, "type": "function", "function": {"name": block["name"], "arguments": arguments}})
}

/// Results come first, since they must follow their calls. They hold only text, so their images
/// and documents move to the user's message.
fn user(content: &Value, ids: &CallIds, messages: &mut Vec<Value>) {
    let mut parts = Vec::new();
    for result in blocks(content, "tool_result") {
        let output = joined(&result["content"]);
        let attached: Vec<_> = list(&result["content"]).iter().filter_map(attachment).collect();
        let output = match (output.as_str(), attached.is_empty()) {
            ("", true) => "(no output)",
            ("", false) => "(see the next message)",
            (output, _) => output,
        };
        let output = format!("{}{output}", if result["is_error"] == true { "Error: " } else { "" });
        let id = ids.result(&result["tool_use_id"]);
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": output}));
        parts.extend(attached);
    }
    parts.extend(text_part(text(content)));
    parts.extend(
        list(content).iter().filter_map(|block| text_part(text(&block["text"])).or(attachment(block))),
    );
    if !parts.is_empty() {
        // A plain string is the one form that every server takes.
        let plain = parts.iter().all(|part| part["type"] == "text");
        let parts = Value::from(parts);
        messages.push(json!({"role": "user", "content": if plain { joined(&parts).into() } else { parts }}));
    }
}

fn attachment(block: &Value) -> Option<Value> {
    let source = &block["source"];
    let image = |url: &str| Some(json!({"type": "image_url", "image_url": {"url": url}}));
    let data_url = || format!("data:{};base64,{}", text(&source["media_type"]), text(&source["data"]));
    match (text(&block["type"]), text(&source["type"])) {
        ("text" | "tool_result", _) => None,
        ("image", "base64") => image(&data_url()),
        ("image", "url") => image(text(&source["url"])),
        ("document", "base64") => {
            let name = block["title"].as_str().unwrap_or("document");
            let name = format!("{}.pdf", name.trim_end_matches(".pdf"));
            Some(json!({"type": "file", "file": {"filename": name, "file_data": data_url()}}))
        }
        ("document", "text") => text_part(text(&source["data"])),
        (kind, _) => {
            text_part(&format!("[A block of type {kind:?} was left out: this model can't read it.]"))
        }
    }
}

fn text_part(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

/// The text of content that is a string or a list of blocks.
fn joined(content: &Value) -> String {
    let texts = blocks(content, "text").map(|block| text(&block["text"])).chain([text(content)]);
    texts.filter(|text| !text.trim().is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn blocks<'a>(content: &'a Value, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
    list(content).iter().filter(move |block| block["type"] == kind)
}
