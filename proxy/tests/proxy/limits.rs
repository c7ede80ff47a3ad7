//! Each limit at its value, and one past it.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::Request;
use hyper_util::rt::TokioIo;
use rockpool_proxy::{Credentials, Routing, WebRequest};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::link::tunnel;
use crate::world::{Door, KEY, Reply, World, hello, routing};

/// Cuts the body into large chunks.
fn page(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply { seed: 3, ..Reply::new(status, content_type, body) }
}

/// Its scripted server is open to the group, and is the service of the credential `api`.
async fn on_the_web(script: Vec<Reply>) -> (World, WebRequest) {
    let world = World::new("openai", script).await;
    let config = json!({"api": {"base_url": world.origin, "secret": KEY, "groups": ["family"]}});
    let credentials = Credentials::new(&serde_json::from_value(config).unwrap()).unwrap();
    world
        .proxy
        .configure(Routing { credentials, ..routing(json!({"kind": "openai", "base_url": world.origin})) });
    let rules = json!({"private_hosts": [world.origin.strip_prefix("http://")]});
    world.session.begin_turn(Arc::new(Door::default()), serde_json::from_value(rules).unwrap());
    let request = WebRequest { url: format!("{}/", world.origin), ..WebRequest::default() };
    (world, request)
}

#[tokio::test]
async fn a_model_request_is_refused_just_past_each_limit() {
    type Make = fn(usize) -> String;
    let cases: [(usize, Make, _, _); _] = [
        (
            32 << 20,
            |n| format!(r#"{{"messages":["{}"]}}"#, "z".repeat(n - 17)),
            413,
            "over 32 MiB; send less",
        ),
        (250_000, |n| format!(r#"{{"messages":[{}0]}}"#, "0,".repeat(n - 3)), 413, "over 250000 JSON keys"),
        (
            127,
            |n| format!(r#"{{"messages":{}{}}}"#, "[".repeat(n - 1), "]".repeat(n - 1)),
            400,
            "recursion limit",
        ),
    ];
    // This kind counts tokens by itself.
    let world = World::new("openai", vec![]).await;
    for (limit, make, status, words) in cases {
        assert_eq!(world.post("/v1/messages/count_tokens", make(limit)).await.status(), 200, "{words}");
        let refusal = world.post("/v1/messages/count_tokens", make(limit + 1)).await;
        assert_eq!(refusal.status(), status, "{words}");
        assert!(
            String::from_utf8_lossy(&refusal.collect().await.unwrap().to_bytes()).contains(words),
            "{words}"
        );
    }
}

#[tokio::test]
async fn a_link_takes_headers_under_16_kib_and_16_mcp_servers() {
    let mut world = World::new("openai", vec![]).await;
    // HTTP/2 counts 32 bytes more for each field, the method and the address among them.
    let others =
        ["x", ":methodGET", ":schemehttp", ":authority127.0.0.1:3001", ":path/"].map(|it| it.len() + 32);
    for (bytes, status) in [((16 << 10) - 1, 404), ((16 << 10) + 1, 431)] {
        let value = "z".repeat(bytes - others.iter().sum::<usize>());
        let request = Request::get("http://127.0.0.1:3001/").header("x", value).body(Default::default());
        assert_eq!(world.link.send_request(request.unwrap()).await.unwrap().status(), status);
    }
    let mut offers = Vec::new();
    for n in 1..=17 {
        let request = Request::connect(format!("server{n}.mcp:1")).body(Default::default()).unwrap();
        offers.push(world.link.send_request(request).await.unwrap());
        assert_eq!(offers[n - 1].status(), if n > 16 { 429 } else { 200 });
    }
}

#[tokio::test]
async fn a_providers_answer_and_its_error_are_bounded() {
    let world = World::new("openai", vec![page(200, "application/json", vec![b' '; (64 << 20) + 1])]).await;
    assert!(world.ask().await.complaint().contains("over 67108864 bytes"));

    let kept = "z".repeat(1000);
    for (bytes, told) in [
        (1000, kept.clone()),
        (1001, format!("{kept}…")),
        (64 << 10, format!("{kept}…")),
        ((64 << 10) + 1, "the provider answered 400".into()),
    ] {
        let world = World::new("openai", vec![page(400, "text/plain", "z".repeat(bytes))]).await;
        assert_eq!(world.ask().await.complaint(), told);
    }
}

#[tokio::test]
async fn an_image_and_a_schema_are_left_out_just_past_their_limits() {
    for past in [0, 1] {
        let world = World::new("anthropic", vec![Reply::json(400, json!({}))]).await;
        let source =
            json!({"type": "base64", "media_type": "image/png", "data": "A".repeat((5 << 20) + past)});
        world
            .send(json!({"messages": [{"role": "user", "content": [{"type": "image", "source": source}]}]}))
            .await;
        let block = world.seen()[0].body["messages"][0]["content"][0].clone();
        assert_eq!(block["text"].as_str().is_some_and(|it| it.contains("too large")), past == 1);

        let world = World::new("openai", vec![Reply::json(400, json!({}))]).await;
        let wrap = |inner: Value, _| json!({"properties": {"a": inner}});
        let mut request = hello(true);
        request["tools"] =
            json!([{"name": "t", "input_schema": (1..32 + past).fold(json!({"title": "tide"}), wrap)}]);
        world.send(request).await;
        assert_eq!(world.seen()[0].body.to_string().contains("tide"), past == 0);
    }
}

#[tokio::test]
async fn a_web_request_is_refused_or_cut_just_past_each_limit() {
    for past in [0, 1] {
        let check = |error: Option<rockpool_proxy::WebError>, words: &str| {
            let error = error.map(|error| error.to_string());
            assert_eq!(
                error.as_ref().map(|it| it.contains(words)),
                (past == 1).then_some(true),
                "{words}: {error:?}"
            );
        };
        let done = page(200, "text/plain", "done");

        let (world, request) = on_the_web(vec![done.clone()]).await;
        let url = format!("{:z<bytes$}", request.url, bytes = (8 << 10) + past);
        check(
            world.session.fetch(WebRequest { url, ..request.clone() }).await.err(),
            "over 8192 bytes; send less",
        );
        let body = vec![b'z'; (1 << 20) + past];
        check(
            world.session.call("api", WebRequest { body, ..request }).await.err(),
            "may hold 1 MiB; send less",
        );

        let hops = vec![page(302, "text/plain", "").header("location", "/"); 10 + past];
        let (world, request) = on_the_web([hops, vec![done]].concat()).await;
        check(world.session.fetch(request).await.err(), "more than 10 times");

        let (world, request) = on_the_web(vec![page(200, "text/plain", vec![b'z'; (8 << 20) + past])]).await;
        let answer = world.session.fetch(request.clone()).await.unwrap();
        assert_eq!((answer.body.len(), answer.cut), (8 << 20, past == 1));
        check(world.session.call("api", request).await.err(), "over 8 MiB; ask for less");
    }
}

#[tokio::test]
async fn a_fragment_finds_its_call_among_the_latest_256() {
    let part = |index: usize, name: &str, arguments: &str| {
        let function = json!({"name": name, "arguments": arguments});
        json!({"tool_calls": [{"index": index, "function": function}]})
    };
    for past in [0, 1] {
        let mut deltas = vec![part(0, "t", r#"{"a":"#)];
        deltas.extend((1..256 + past).map(|index| part(index, "t", "{}")));
        deltas.push(part(0, "t", "1}"));
        let reply = Reply { seed: 3, ..Reply::deltas(&deltas, Some("tool_calls")) };
        let answer = World::new("openai", vec![reply]).await.ask().await;
        assert_eq!(answer.calls().len(), 256 + 2 * past);
        assert_eq!(answer.calls()[0]["input"] == json!({"a": 1}), past == 0);
    }
}

#[tokio::test]
async fn a_connection_takes_an_http_1_head_of_64_kib() {
    let world = World::new("openai", vec![]).await;
    for (bytes, status) in [(64 << 10, b"HTTP/1.1 404"), ((64 << 10) + 1, b"HTTP/1.1 431")] {
        let start = "GET / HTTP/1.1\r\nhost: 127.0.0.1:3001\r\nx: ";
        let head = format!("{start}{}\r\n\r\n", "z".repeat(bytes - start.len() - 4));
        let (mut connection, mut answer) = (TokioIo::new(tunnel(&world).await.unwrap()), [0; 12]);
        // The refusal does not wait for the rest.
        connection.write_all(&head.as_bytes()[..64 << 10]).await.unwrap();
        connection.read_exact(&mut answer).await.unwrap();
        assert_eq!(&answer, status);
    }
}

/// Opens HTTP/2 streams with none of the waiting that a client owes. Returns how many the host said that it takes, and how
/// many it took before it refused one.
async fn crowd(mut io: impl AsyncRead + AsyncWrite + Unpin, streams: u8) -> (u32, u32) {
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream][..], payload].concat()
    };
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, byte| (sum << 8) | u32::from(*byte));
    // With a window of 0, no answer can end.
    let mut sent = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, &[0, 4, 0, 0, 0, 0])].concat();
    sent.extend((0..streams).flat_map(|n| frame(1, 5, 2 * n + 1, b"\x82\x86\x84\x01\x0e127.0.0.1:3001")));
    io.write_all(&sent).await.unwrap();
    let (mut head, mut announced, mut answered) = ([0; 9], 0, 0);
    while answered < streams {
        io.read_exact(&mut head).await.unwrap();
        let mut payload = vec![0; number(&head[..3]) as usize];
        io.read_exact(&mut payload).await.unwrap();
        match head[3] {
            // HEADERS, RST_STREAM with REFUSED_STREAM, and SETTINGS with MAX_CONCURRENT_STREAMS.
            1 => answered += 1,
            3 if number(&payload) == 7 => return (announced, number(&head[5..]) / 2),
            4 => {
                announced += payload.chunks(6).filter(|it| it[1] == 3).map(|it| number(&it[2..])).sum::<u32>()
            }
            _ => {}
        }
    }
    panic!("all {streams} streams were answered");
}

#[tokio::test]
async fn a_link_takes_64_streams_and_a_connection_8() {
    let world = World::new("openai", vec![]).await;
    assert_eq!(crowd(TokioIo::new(tunnel(&world).await.unwrap()), 9).await, (8, 8));
    let (host, sandbox) = tokio::io::duplex(1 << 16);
    tokio::spawn(world.proxy.session("other").serve(host));
    assert_eq!(crowd(sandbox, 65).await, (64, 64));
}
