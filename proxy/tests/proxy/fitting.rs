use serde_json::{Value, json};

use crate::world::{Reply, World, routing};

fn file(kind: &str, media_type: &str, data: &str) -> Value {
    json!({"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}})
}

/// The blocks twice: in a tool's result, and from the user.
fn showing(blocks: &[Value]) -> Value {
    json!({"messages": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": blocks}]},
        {"role": "user", "content": blocks},
    ]})
}

async fn sent(mut config: Value, request: Value) -> Value {
    let world = World::new("openai", vec![Reply::json(400, json!({}))]).await;
    config["base_url"] = world.origin.clone().into();
    world.proxy.configure(routing(config));
    world.send(request).await;
    world.seen().remove(0).body
}

#[tokio::test]
async fn a_file_that_the_model_cannot_take_becomes_a_note() {
    let request =
        showing(&[file("image", "image/png", "iVBOR"), file("document", "application/pdf", "JVBER")]);
    for (config, images, documents) in [
        (json!({"kind": "anthropic", "model": "claude-sonnet-4-6"}), 2, 2),
        (json!({"kind": "anthropic", "model": "claude-sonnet-4-6", "images": false}), 0, 2),
        (json!({"kind": "anthropic"}), 0, 0),
        (json!({"kind": "openai"}), 0, 0),
        (json!({"kind": "openai", "model": "gpt-4o"}), 2, 0),
        (json!({"kind": "openai", "documents": true}), 0, 2),
    ] {
        let body = sent(config.clone(), request.clone()).await.to_string();
        let counts = ["iVBOR", "JVBER", "was left out"].map(|text| body.matches(text).count());
        assert_eq!(counts, [images, documents, 4 - images - documents], "{config}");
    }
}

#[tokio::test]
async fn a_pdf_goes_to_openai_as_a_file_part() {
    let request =
        json!({"messages": [{"role": "user", "content": [file("document", "application/pdf", "JV")]}]});
    let part = json!({"filename": "document.pdf", "file_data": "data:application/pdf;base64,JV"});
    let body = sent(json!({"kind": "openai", "documents": true}), request).await;
    assert_eq!(body["messages"][0]["content"], json!([{"type": "file", "file": part}]));
}

#[tokio::test]
async fn a_misnamed_image_is_renamed_and_a_huge_or_strange_one_left_out() {
    let huge = file("image", "image/png", &"A".repeat((5 << 20) + 1));
    let blocks = [file("image", "image/png", "/9j/"), huge, file("image", "image/heic", "AAAA")];
    let request = json!({"messages": [{"role": "user", "content": blocks}]});
    let body = sent(json!({"kind": "anthropic", "images": true}), request).await;
    let blocks = &body["messages"][0]["content"];
    assert_eq!(blocks[0], file("image", "image/jpeg", "/9j/"));
    assert!(blocks[1]["text"].as_str().unwrap().contains("too large"));
    assert!(blocks[2]["text"].as_str().unwrap().contains("only JPEG"));
}

#[tokio::test]
async fn a_block_that_the_provider_refuses_is_left_out_of_a_second_try() {
    let thought = json!({"type": "thinking", "thinking": "hm", "signature": "SUSPECT"});
    let thinking =
        json!({"messages": [{"role": "assistant", "content": [thought, {"type": "text", "text": "a"}]}]});
    for (request, complaint) in [
        (showing(&[file("image", "image/png", "SUSPECT")]), "Could not process image"),
        (thinking, "Invalid `signature` in `thinking` block"),
    ] {
        let world =
            World::new("anthropic", vec![Reply::json(400, json!({"error": {"message": complaint}}))]).await;
        assert_eq!(world.send(request).await.complaint(), complaint);
        let held: Vec<_> =
            world.seen().iter().map(|seen| seen.body.to_string().contains("SUSPECT")).collect();
        assert_eq!(held, [true, false]);
    }
}

#[tokio::test]
async fn another_providers_call_ids_are_replaced_in_pairs() {
    let long = "x".repeat(41);
    let ids = ["functions.f:0", "call_0", "call_0", "c00000000", &long];
    let messages = ids.iter().flat_map(|id| {
        [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "f", "input": "{"}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]}),
        ]
    });
    let request = json!({"messages": messages.collect::<Value>()});
    for (kind, model, expected) in [
        ("anthropic", "claude", ["c00000000", "call_0", "c00000001", "c00000002", &long]),
        ("openai", "gpt-4o", ["functions.f:0", "call_0", "c00000000", "c00000001", "c00000002"]),
        ("openai", "mistral-large", ["c00000000", "c00000001", "c00000002", "c00000003", "c00000004"]),
    ] {
        let body = sent(json!({"kind": kind, "model": model}), request.clone()).await;
        let (call, result) = match kind {
            "anthropic" => ("/content/0/id", "/content/0/tool_use_id"),
            _ => ("/tool_calls/0/id", "/tool_call_id"),
        };
        for (at, id) in expected.into_iter().enumerate() {
            assert_eq!(body["messages"][2 * at].pointer(call).unwrap(), id);
            assert_eq!(body["messages"][2 * at + 1].pointer(result).unwrap(), id);
        }
        assert_eq!(body.to_string().matches("invalid_json").count(), ids.len());
    }
}

#[tokio::test]
async fn a_full_context_is_reported_in_anthropics_words() {
    for (status, error) in [
        (400, json!({"code": "context_length_exceeded", "message": "Too much."})),
        (
            400,
            json!({"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}),
        ),
        (500, json!({"message": "the request exceeds the available context size"})),
        (200, json!({"message": "This model's maximum context length is 8 tokens."})),
    ] {
        let world = World::new("openai", vec![Reply::json(status, json!({"error": error}))]).await;
        let answer = world.ask().await;
        assert_eq!(answer.complaint(), format!("prompt is too long: {}", error["message"].as_str().unwrap()));
        assert_eq!((answer.status, world.seen().len()), (400, 1));
    }
}
