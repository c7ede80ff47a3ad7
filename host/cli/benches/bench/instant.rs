//! A model that answers at once. The tests' stand-in checks and keeps each request, which takes it longer
//! the more a request holds.

use axum::Router;
use axum::body::Bytes;
use serde_json::json;

/// Answers "OK" in Anthropic's dialect for as long as the process lives. Returns its `base_url`.
pub fn start() -> String {
    let usage = json!({"input_tokens": 100, "output_tokens": 1});
    let events = [
        json!({"type": "message_start", "message": {
            "id": "msg_1", "type": "message", "role": "assistant", "model": "scripted",
            "content": [], "stop_reason": null, "usage": usage,
        }}),
        json!({"type": "ping"}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "OK"}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    let frames = events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    let answer = ([("content-type", "text/event-stream")], Bytes::from(frames.concat()));
    let router = Router::new().fallback(|_request: Bytes| async { answer });

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await };
    std::thread::spawn(|| crate::runtime().block_on(serve));
    url
}
