use serde_json::{Value, json};

use crate::world::{Reply, World, hello, routing};

#[tokio::test]
async fn a_conversation_with_tools_and_images_is_rewritten() {
    let image =
        json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}});
    let world = World::new("openai", vec![Reply::says("ok")]).await;
    let request = json!({
        "system": [{"type": "text", "text": "Be kind."}],
        "tools": [{"name": "look", "description": "Looks.", "input_schema": {"type": "object"}}],
        "messages": [
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": [{"type": "text", "text": " "}]},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "another's", "signature": "abc"},
                {"type": "tool_use", "id": "a", "name": "look", "input": {"at": 1}},
                {"type": "tool_use", "id": "b", "name": "look", "input": {}},
            ]},
            {"role": "user", "content": [
                {"type": "text", "text": "and?"},
                {"type": "tool_result", "tool_use_id": "a", "content": [image]},
                {"type": "tool_result", "tool_use_id": "b", "content": "", "is_error": true},
            ]},
        ],
    });
    assert_eq!(world.send(request).await.all("text"), "ok");
    let expected = json!({
        "model": "the-model", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 4096,
        "tools": [{"type": "function", "function":
            {"name": "look", "description": "Looks.", "parameters": {"type": "object", "properties": {}}}}],
        "messages": [
            {"role": "system", "content": "Be kind."},
            {"role": "user", "content": "hi"},
            {"role": "assistant", "content": null, "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "look", "arguments": "{\"at\":1}"}},
                {"id": "b", "type": "function", "function": {"name": "look", "arguments": "{}"}},
            ]},
            {"role": "tool", "tool_call_id": "a", "content": "(see the next message)"},
            {"role": "tool", "tool_call_id": "b", "content": "Error: (no output)"},
            {"role": "user", "content": [
                {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}},
                {"type": "text", "text": "and?"},
            ]},
        ],
    });
    assert_eq!(world.seen()[0].body, expected);
}

/// Fragments are `[index, id, name, arguments]`, and calls `[name, input]`.
async fn check_calls(fragments: Value, finish: &str, expected: Value) {
    let delta = |f: &Value| json!({"tool_calls": [{"index": f[0], "id": f[1], "function": {"name": f[2], "arguments": f[3]}}]});
    let deltas: Vec<_> = fragments.as_array().unwrap().iter().map(delta).collect();
    let world = World::new("openai", vec![Reply::deltas(&deltas, Some(finish))]).await;
    for stream in [true, false] {
        let answer = world.send(hello(stream)).await;
        let calls: Value = answer.calls().iter().map(|call| json!([call["name"], call["input"]])).collect();
        assert_eq!(calls, expected, "{fragments}");
        let ids: std::collections::HashSet<_> = answer.calls().iter().map(|call| &call["id"]).collect();
        assert_eq!(ids.len(), answer.calls().len());
        assert_eq!(answer.stop, if finish == "length" { "max_tokens" } else { "tool_use" });
    }
}

#[tokio::test]
async fn calls_are_assembled_once_however_they_are_split() {
    let (x, y) = ("{\"x\":1}", "{\"y\":2}");
    for fragments in [
        json!([[0, "a", "f", "{\"x\""], [1, "b", "g", "{\"y\""], [0, null, null, ":1}"], [1, "", "", ":2}"]]),
        json!([[0, "a", "f", ""], [0, "a2", "f", "{\"x\":"], [0, "a3", null, "1}"], [1, "b", "g", y]]),
        json!([[0, "a", "f", x], [0, "b", "g", y]]),
        json!([[null, "a", "f", "{\"x\""], [null, "b", "g", y], [null, "a", null, ":1}"]]),
        json!([[null, "", "f", x], [null, "", "g", {"y": 2}]]),
        json!([[0, "same", "f", x], [1, "same", "g", y]]),
    ] {
        check_calls(fragments, "stop", json!([["f", {"x": 1}], ["g", {"y": 2}]])).await;
    }
    check_calls(
        json!([[0, "a", "f", x], [0, "b", "f", x]]),
        "stop",
        json!([["f", {"x": 1}], ["f", {"x": 1}]]),
    )
    .await;
    check_calls(json!([[0, "a", "f", ""], [1, "b", "f", null]]), "tool_calls", json!([["f", {}], ["f", {}]]))
        .await;
}

#[tokio::test]
async fn only_the_brace_that_closes_the_arguments_ends_a_call() {
    let pieces = [r#"{"a":{}"#, r#","b":"\"}"#, "{}", r#"\\"} "#, "{}"];
    let fragments = (0..).zip(pieces).map(|(id, piece): (u8, _)| json!([0, id.to_string(), "f", piece]));
    check_calls(fragments.collect(), "stop", json!([["f", {"a": {}, "b": "\"}{}\\"}], ["f", {}]])).await;
}

#[tokio::test]
async fn broken_or_unfinished_arguments_never_become_an_empty_object() {
    check_calls(json!([[0, "a", "f", "{\"x\": oops"]]), "tool_calls", json!([["f", "{\"x\": oops"]])).await;
    check_calls(json!([[0, "a", "f", ""]]), "length", json!([])).await;
}

#[tokio::test]
async fn blank_content_makes_no_block_and_split_characters_are_rejoined() {
    let blank = Reply::deltas(&[json!({"content": null}), json!({"content": " \n"})], Some("stop"));
    let text = "你好 👨‍👩‍👧 Việt".repeat(9);
    let world = World::new("openai", vec![blank, Reply::says(&text)]).await;
    let answer = world.ask().await;
    assert!(answer.content.is_empty() && answer.stop == "end_turn");
    assert_eq!(world.ask().await.all("text"), text);
}

#[tokio::test]
async fn reasoning_goes_back_as_it_came_and_only_to_its_model() {
    let extra = json!({"google": {"thought_signature": "SIG"}});
    let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let mut signed_call = call.clone();
    signed_call["extra_content"] = extra.clone();
    let detail =
        |key: &str, value: &str| json!({"reasoning_details": [{"type": "reasoning.text", key: value}]});
    let joined = json!({"reasoning_details": [{"type": "reasoning.text", "text": "hm", "signature": "SIG"}]});
    let same = |fields: Value| (vec![fields.clone()], fields);
    for (mut deltas, fields) in [
        same(json!({"reasoning_content": "hm"})),
        same(json!({"reasoning": "hm"})),
        same(json!({"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]})),
        same(json!({"extra_content": extra})),
        same(json!({"tool_calls": [signed_call]})),
        (vec![detail("text", "h"), detail("text", "m"), detail("signature", "SIG")], joined),
    ] {
        if fields["tool_calls"].is_null() {
            deltas.push(json!({"tool_calls": [call]}));
        }
        let script = vec![Reply::deltas(&deltas, Some("tool_calls")), Reply::json(400, json!({}))];
        let world = World::new("openai", script).await;
        let again = json!({"messages": [{"role": "assistant", "content": world.ask().await.content}]});
        for (kind, model) in [("openai", "the-model"), ("openai", "another"), ("anthropic", "the-model")] {
            world.proxy.configure(routing(json!({"kind": kind, "model": model, "base_url": world.origin})));
            world.send(again.clone()).await;
        }
        let sent: Vec<_> = world.seen().iter().map(|seen| seen.body["messages"][0].clone()).collect();
        let mut expected = json!({"role": "assistant", "content": null, "tool_calls": [call]});
        assert_eq!(sent[2], expected);
        expected.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        assert_eq!(sent[1], expected);
        assert_eq!(sent[3]["content"], json!([{"type": "tool_use", "id": "a", "name": "f", "input": {}}]));
    }
}

#[tokio::test]
async fn a_whole_anthropic_answer_can_be_streamed_and_sent_back() {
    let content = json!([
        {"type": "thinking", "thinking": "hm", "signature": "SIG"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 1}},
    ]);
    let message = json!({"content": content, "stop_reason": "tool_use", "usage": {"output_tokens": 7}});
    let world = World::new("anthropic", vec![Reply::json(200, message)]).await;
    let messages = json!([{"role": "assistant", "content": content}]);
    for stream in [true, false] {
        let answer = world.send(json!({"stream": stream, "messages": messages})).await;
        assert_eq!(
            json!([answer.content, answer.stop, answer.usage["output_tokens"]]),
            json!([content, "tool_use", 7])
        );
    }
    assert_eq!(world.seen()[0].body["messages"], messages);
}

#[tokio::test]
async fn a_compressed_stream_arrives_intact() {
    let mut reply = Reply::says("squeezed").header("content-encoding", "gzip");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzip, &reply.body).unwrap();
    reply.body = gzip.finish().unwrap();
    assert_eq!(World::new("openai", vec![reply]).await.ask().await.all("text"), "squeezed");
}

#[tokio::test]
async fn opaque_fields_on_every_chunk_do_not_split_the_text() {
    let deltas = vec![json!({"content": "la", "extra_content": {"google": {}}}); 5];
    let answer = World::new("openai", vec![Reply::deltas(&deltas, Some("stop"))]).await.ask().await;
    assert!(answer.content.iter().any(|block| block["text"] == "lalalalala"));
}
