use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper::upgrade::Upgraded;
use hyper::{Request, Response};
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::world::{Answer, Reply, World, hello};

fn connect(authority: &str) -> Request<Full<Bytes>> {
    Request::connect(authority).body(Full::default()).unwrap()
}

pub async fn tunnel(world: &World) -> Result<Upgraded, u16> {
    let response = world.link.clone().send_request(connect("link:3001")).await.unwrap();
    match response.status().as_u16() {
        200 => Ok(hyper::upgrade::on(response).await.unwrap()),
        refused => Err(refused),
    }
}

async fn endless() -> World {
    World::new("openai", vec![Reply { hang: true, ..Reply::deltas(&[json!({"content": "So"})], None) }]).await
}

async fn begin(world: &World) -> Response<hyper::body::Incoming> {
    world.post("/v1/messages", hello(true).to_string()).await
}

async fn upstream_closes(world: &World) {
    let closed = async {
        while world.log.lock().unwrap().closed == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(10), closed).await.expect("the upstream request lives on");
}

#[tokio::test]
async fn a_tunnel_serves_both_http_versions_but_no_tunnels() {
    let world = World::new("openai", vec![Reply::says("ok")]).await;
    let ask = |uri| Request::post(uri).body(Full::from(hello(true).to_string())).unwrap();

    let (mut old, connection) = http1::handshake(tunnel(&world).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    assert_eq!(
        Answer::read(old.send_request(ask("/v1/messages?beta=true")).await.unwrap()).await.all("text"),
        "ok"
    );

    let (mut new, connection) =
        http2::handshake(TokioExecutor::new(), tunnel(&world).await.unwrap()).await.unwrap();
    tokio::spawn(connection);
    let response = new.send_request(ask("http://127.0.0.1:3001/v1/messages")).await.unwrap();
    assert_eq!(Answer::read(response).await.all("text"), "ok");
    assert_eq!(new.send_request(connect("link:3001")).await.unwrap().status(), 403);
    assert_eq!(world.log.lock().unwrap().opened, 1, "the upstream connection is reused");
}

#[tokio::test]
async fn bad_requests_are_refused_before_the_provider_sees_them() {
    let world = World::new("anthropic", vec![]).await;
    for (path, body, status) in [
        ("/v1/files", hello(true).to_string(), 404),
        ("/v1/messages/batches", hello(true).to_string(), 404),
        ("/v1/messages", "{".into(), 400),
        ("/v1/messages", "[]".into(), 400),
        ("/v1/messages", "[".repeat(10_000), 400),
        ("/v1/messages", format!("{{\"messages\":[{}0]}}", "0,".repeat(300_000)), 413),
        ("/v1/messages", " ".repeat(33 << 20), 413),
    ] {
        let answer = Answer::read(world.post(path, body).await).await;
        assert_eq!(answer.status, status, "{}", answer.complaint());
    }
    let elsewhere = connect(world.origin.strip_prefix("http://").unwrap());
    assert_eq!(world.link.clone().send_request(elsewhere).await.unwrap().status(), 403);
    world.session.end_turn();
    assert!(world.ask().await.complaint().contains("turn open"));
    assert_eq!(world.log.lock().unwrap().opened, 0);
}

#[tokio::test]
async fn odd_shapes_and_punctuation_in_text_do_no_harm() {
    for kind in ["anthropic", "openai"] {
        let world = World::new(kind, vec![Reply::json(400, json!({"error": "no"}))]).await;
        let odd = json!([1, null, [], {"content": [1, "\",".repeat(300_000), {"type": "tool_result", "content": 1}]}]);
        let request =
            json!({"messages": odd, "system": 1, "tools": [1], "tool_choice": [], "max_tokens": -1});
        assert_eq!(world.send(request).await.complaint(), "no");
    }
}

#[tokio::test]
async fn requests_and_tunnels_are_limited_for_each_link() {
    let world = endless().await;
    let running = futures_util::future::join_all((0..8).map(|_| begin(&world))).await;
    assert!(running.iter().all(|response| response.status() == 200));
    assert_eq!(world.ask().await.status, 429);
    let open = futures_util::future::try_join_all((0..32).map(|_| tunnel(&world))).await;
    assert!(open.is_ok());
    assert_eq!(tunnel(&world).await.err(), Some(429));
    drop(running);
    upstream_closes(&world).await;
    assert_eq!(begin(&world).await.status(), 200);
}

#[tokio::test]
async fn text_flows_at_once_and_the_turn_s_end_stops_it() {
    let world = endless().await;
    let mut body = begin(&world).await.into_body();
    let first = body.frame().await.unwrap().unwrap().into_data().unwrap();
    assert!(String::from_utf8_lossy(&first).contains("\"So\""));
    world.session.end_turn();
    assert!(body.collect().await.unwrap().to_bytes().starts_with(b"event: error"));
    upstream_closes(&world).await;
}

#[tokio::test]
async fn dropping_the_link_ends_its_upstream_requests() {
    let world = endless().await;
    let _running = begin(&world).await;
    world.served.abort();
    upstream_closes(&world).await;
}

#[tokio::test]
async fn a_link_ends_quietly_or_names_what_went_wrong() {
    let world = World::new("openai", vec![]).await;
    let preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    for (written, closes, cause) in [
        (String::new(), true, "exited before"),
        (String::new(), false, "said nothing"),
        ("Welcome!\n".into(), false, "Welcome!"),
        (format!("{preface}some stray log line\n"), false, "link broke"),
    ] {
        let (host, mut sandbox) = tokio::io::duplex(4096);
        sandbox.write_all(written.as_bytes()).await.unwrap();
        let _open = (!closes).then_some(sandbox);
        let error = world.session.clone().serve(host).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    drop(world.link);
    world.served.await.unwrap().unwrap();
}

#[tokio::test]
async fn tokens_are_counted_by_anthropic_and_estimated_elsewhere() {
    let request = json!({"messages": [{"role": "user", "content": "word ".repeat(300)}]});
    for (kind, range, requests) in [("anthropic", 7..8, 1), ("openai", 300..600, 0)] {
        let world = World::new(kind, vec![Reply::json(200, json!({"input_tokens": 7}))]).await;
        let body =
            world.post("/v1/messages/count_tokens", request.to_string()).await.collect().await.unwrap();
        let count: Value = serde_json::from_slice(&body.to_bytes()).unwrap();
        assert!(range.contains(&count["input_tokens"].as_u64().unwrap()));
        assert_eq!(
            world.seen().iter().filter(|seen| seen.target.ends_with("/count_tokens")).count(),
            requests
        );
    }
}

#[tokio::test]
async fn large_requests_share_one_allowance() {
    let world = World::new("openai", vec![Reply::json(429, json!({})).header("retry-after", "60")]).await;
    let large = format!("{{\"messages\":[{}0]}}", "0,".repeat(240_000));
    let three = (0..3).map(|_| Box::pin(world.post("/v1/messages", large.clone())));
    let (refused, ..) = futures_util::future::select_all(three).await;
    assert!(Answer::read(refused).await.complaint().contains("too many large requests"));
}
