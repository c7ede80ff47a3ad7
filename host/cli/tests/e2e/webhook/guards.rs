//! Who may call, and with what.

use jiff::Timestamp;
use rockpool_testkit::webhook::{SIGNING_SECRET, signature};
use serde_json::json;

use super::{BEARER, ask, assert_refused, post, replied, serving};
use crate::gateway::call;
use crate::stopped;

const HELLO: &str = r#"{"id": "1", "text": "hello"}"#;

#[test]
fn a_token_opens_its_own_channel_and_nothing_else() {
    let world = serving(&[
        ("channels.crm", "kind = 'webhook'\ntoken = ' another-token '"),
        ("groups.sales", "chats = ['crm:orders']"),
    ]);
    let full = format!("Authorization: Bearer {}", world.succeeds(&["token", "create", "script"]).trim());
    for header in ["Accept: */*", "Authorization: Bearer ", "Authorization: Bearer the-webhooks", &full] {
        assert_refused(post(&world, "orders", &[header], HELLO), 401, "[channels.webhook]");
    }
    assert_refused(post(&world, "orders", &[BEARER, "Host: example.org"], HELLO), 403, "gateway.hosts");
    assert_refused(post(&world, "orders", &[BEARER, "Origin: https://example.org"], HELLO), 403, "Origin");
    let others = ["GET /api/status", "POST /sop/frost", "POST /channels/webhook", "GET /webhook/orders"];
    assert_eq!(others.map(|it| call(&world, it, &[BEARER], "").0), [401, 401, 404, 405]);
    assert_eq!(world.status()["messages"]["stored"], 0);

    let other = "authorization: bearer another-token";
    assert_refused(post(&world, "me", &[other], HELLO), 404, "crm:me");
    assert_eq!(post(&world, "orders/", &[other], HELLO), replied("OK"));
    let why = world.succeeds(&["why"]);
    assert!(why.contains("crm:orders") && !why.contains("webhook:orders"), "{why}");
}

#[test]
fn a_signature_covers_the_time_the_chat_and_the_body() {
    let world = serving(&[("channels.webhook", &format!("signing_secret = '{SIGNING_SECRET}'"))]);
    let signed = |time: i64, signature: &str| {
        let headers = [format!("X-Rockpool-Timestamp: {time}"), format!("X-Rockpool-Signature: {signature}")];
        post(&world, "orders", &[BEARER, &headers[0], &headers[1]], HELLO)
    };
    let (now, sign) = (Timestamp::now().as_second(), |time: i64, chat: &str, body: &str| {
        signature(&time.to_string(), chat, body)
    });
    assert_refused(post(&world, "orders", &[BEARER], HELLO), 401, "send X-Rockpool-Timestamp");
    for wrong in
        [sign(now, "me", HELLO), sign(now, "orders", "{}"), sign(now - 1, "orders", HELLO), "sha256=".into()]
    {
        assert_refused(signed(now, &wrong), 401, "Signature is wrong");
    }
    for time in [now - 301, now + 3600, i64::MIN] {
        assert_refused(signed(time, &sign(time, "orders", HELLO)), 401, "clocks");
    }
    assert!((0..100).any(|_| signed(now, "sha256=00").0 == 429));
    assert_eq!(world.status()["messages"]["stored"], 0);
    assert_eq!(signed(now, &sign(now, "orders", HELLO)), replied("OK"));
}

#[test]
fn only_listed_addresses_may_call() {
    let mut world =
        serving(&[("channels.webhook", "allowed_addresses = ['192.0.2.0/24', '127.0.0.2', '::1']")]);
    let forwarded = [BEARER, "X-Forwarded-For: 192.0.2.1"];
    assert_refused(post(&world, "orders", &forwarded, HELLO), 403, "127.0.0.1 may not call");
    assert_eq!(world.status()["messages"]["stored"], 0);
    for listed in ["127.0.0.0/8", " 127.0.0.1"] {
        world.configure("channels.webhook", &format!("allowed_addresses = ['{listed}']"));
        world.restart();
        assert_eq!(post(&world, "orders", &[BEARER], HELLO), replied("OK"));
    }
}

#[test]
fn the_gateways_rate_holds_for_a_channels_token() {
    let world = serving(&[("gateway", "requests_per_minute = 1")]);
    assert_eq!(ask(&world, "me", "1", "/help").0, 200);
    assert_refused(ask(&world, "me", "2", "/help"), 429, "requests_per_minute");
}

#[test]
fn a_bad_body_is_refused_with_its_cause() {
    let world = serving(&[]);
    for (body, words) in [
        ("hello".into(), "send JSON"),
        (json!({"text": "hi"}).to_string(), "missing field `id`"),
        (json!({"id": "1", "text": "hi", "sender": "me"}).to_string(), "unknown field `sender`"),
        (json!({"id": null, "text": "hi"}).to_string(), "`id` must be"),
        (json!({"id": "", "text": "hi"}).to_string(), "1 to 200 bytes"),
        (json!({"id": "x".repeat(201), "text": "hi"}).to_string(), "1 to 200 bytes"),
        (json!({"id": "1", "text": " "}).to_string(), "is empty"),
        (json!({"id": "1", "text": "x".repeat(100_001)}).to_string(), "over 100000 bytes"),
        (format!(r#"{{"id": {}"#, "[".repeat(10_000)), "recursion limit"),
    ] {
        assert_refused(post(&world, "orders", &[BEARER], &body), 400, words);
    }
    for chat in ["a%0Ab", "%20"] {
        assert_refused(post(&world, chat, &[BEARER], HELLO), 400, "the chat's name");
    }
    assert_refused(post(&world, "orders", &[BEARER, "Content-Length: 1048577"], ""), 413, "1048576");
    assert_eq!(world.status()["messages"]["stored"], 0);

    assert_eq!(
        post(&world, "orders", &[BEARER], "\u{feff}{\"id\": 1, \"text\": \"hello\"}\r\n"),
        replied("OK")
    );
    assert_eq!(post(&world, "orders", &[BEARER], HELLO), replied("OK"));
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_bad_setting_is_named() {
    for (table, toml, words) in [
        ("channels.webhook", "token = ' '", "`token`"),
        ("channels.webhook", "signing_secret = ' '", "signing_secret"),
        ("channels.webhook", "allowed_addresses = []", "nobody could call"),
        ("channels.webhook", "allowed_addresses = ['10.0.0.0/33']", "no address or range"),
        ("channels.webhook", "callback_url = 'example.org'", "https://"),
        ("channels.webhook", "wait_seconds = 541", "0 to 540"),
        ("channels.crm", "kind = 'webhook'\ntoken = 'the-webhooks-token'", "its own `token`"),
    ] {
        let mut world = stopped();
        world.configure("gateway", "");
        world.configure("channels.webhook", "token = 'the-webhooks-token'");
        world.configure(table, toml);
        let error = world.fails(&["config", "check"]);
        assert!(error.contains(words) && !error.contains("the-webhooks-token"), "{error}");
    }
}
