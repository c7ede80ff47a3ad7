use serde_json::json;

use crate::world::{KEY, Reply, World, hello, routing};

#[test]
fn a_bad_table_is_refused_with_its_key_named_and_no_secret() {
    for (key, value) in [
        ("kind", json!("antropic")),
        ("model", json!(null)),
        ("model", json!(" ")),
        ("api_key", json!(null)),
        ("api_key", json!("")),
        ("api_key", json!(format!("{KEY}\n"))),
        ("base_url", json!("localhost:8080")),
        ("base_url", json!("example.com")),
        ("base_url", json!(format!("https://me:{KEY}@example.com"))),
        ("context_window", json!(128)),
        ("price", json!({"input": -1, "output": 1})),
        ("max_tokens", json!(0)),
        ("max_tokens", json!(999_999)),
    ] {
        let mut table = json!({"kind": "anthropic", "model": "m", "api_key": KEY});
        table[key] = value;
        let error = rockpool_proxy::provider("main", &serde_json::from_value(table).unwrap()).err().unwrap();
        let error = error.to_string();
        assert!(error.starts_with(&format!("providers.main.{key} ")) && !error.contains(KEY), "{error}");
    }
}

#[tokio::test]
async fn the_base_url_keeps_its_prefix_and_query_and_doubles_nothing() {
    let world = World::new("openai", vec![Reply::json(400, json!({}))]).await;
    for (kind, base, target) in [
        ("anthropic", "/api/vendor", "/api/vendor/v1/messages"),
        ("anthropic", "/api/vendor/", "/api/vendor/v1/messages"),
        ("anthropic", "/api/vendor/v1/?a=1", "/api/vendor/v1/messages?a=1"),
        ("anthropic", "/apiv1", "/apiv1/v1/messages"),
        ("openai", "/api/vendor/", "/api/vendor/chat/completions"),
        ("openai", "/api/vendor/v1?a=1", "/api/vendor/v1/chat/completions?a=1"),
        ("openai", "/v1/chat/completions", "/v1/chat/completions"),
        ("groq", "/api/vendor", "/api/vendor/chat/completions"),
        ("azure", "/", "/openai/v1/chat/completions"),
        ("azure", "/api/vendor/openai/v1/", "/api/vendor/openai/v1/chat/completions"),
        (
            "azure",
            "?api-version=2024-10-21",
            "/openai/deployments/the-model/chat/completions?api-version=2024-10-21",
        ),
        (
            "azure",
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("gemini", "", "/v1beta/models/the-model:streamGenerateContent?alt=sse"),
        (
            "gemini",
            "/api/vendor/v1/?a=1",
            "/api/vendor/v1/models/the-model:streamGenerateContent?a=1&alt=sse",
        ),
        ("gemini", "/v1beta/models", "/v1beta/models/the-model:streamGenerateContent?alt=sse"),
        ("gemini", "/v1beta/openai/", "/v1beta/openai/chat/completions"),
        ("ollama", "", "/api/chat"),
        ("ollama", "/api", "/api/chat"),
        ("ollama", "/api/vendor/?a=1", "/api/vendor/api/chat?a=1"),
        ("ollama", "/v1/", "/v1/chat/completions"),
    ] {
        world.proxy.configure(routing(json!({"kind": kind, "base_url": world.origin.clone() + base})));
        world.ask().await;
        assert_eq!(world.seen().last().unwrap().target, target);
    }
}

#[tokio::test]
async fn the_owner_s_key_and_model_replace_the_sandbox_s() {
    for (kind, header, value) in [
        ("anthropic", "x-api-key", KEY.into()),
        ("openai", "authorization", format!("Bearer {KEY}")),
        ("xai", "authorization", format!("Bearer {KEY}")),
        ("ollama", "authorization", format!("Bearer {KEY}")),
        ("azure", "api-key", KEY.into()),
        ("gemini", "x-goog-api-key", KEY.into()),
    ] {
        let world = World::new(kind, vec![Reply::json(400, json!({}))]).await;
        world.ask().await;
        let seen = &world.seen()[0];
        assert_eq!(seen.headers[header], value);
        assert!(seen.body["model"] == "the-model" || seen.target.contains("/the-model:"));
        assert_eq!(seen.headers.contains_key("anthropic-beta"), kind == "anthropic");
        assert!(!format!("{:?}", seen.headers).contains("placeholder"));
    }
}

#[tokio::test]
async fn configured_limits_reach_the_agent_and_bind_it() {
    let world = World::new("openai", vec![Reply::says("ok")]).await;
    assert_eq!(world.session.profile().context_window, 32_000);
    let table = json!({"kind": "openai", "base_url": world.origin, "context_window": 2000, "max_tokens": 50});
    world.proxy.configure(routing(table));
    assert_eq!((world.session.profile().context_window, world.session.profile().max_tokens), (2000, 50));
    world.send(hello(true)).await;
    assert_eq!(world.seen()[0].body["max_tokens"], 50);
}
