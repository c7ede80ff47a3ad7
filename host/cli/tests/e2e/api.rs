//! The gateway's API, its WebSocket and its metrics.

pub mod client;
mod config;
mod devices;
mod files;
mod socket;

use rockpool_testkit::{FAMILY, Reply, World};
use serde_json::{Value, json};

use self::client::Api;
use crate::gateway::{address, approved, call};
use crate::secrets::App;
use crate::{ask, stopped};

fn serving(autonomy: &str) -> World {
    let mut world = stopped();
    world.configure(
        "gateway",
        "bind = '127.0.0.1:0'\nhosts = ['hub.example.org']\nrequests_per_minute = 100000",
    );
    world.configure("autonomy", autonomy);
    world.start();
    world
}

fn link_code(world: &World, more: &[&str]) -> Value {
    let link = world.succeeds(&[&["dashboard", "--url", "https://hub.example.org/"], more].concat());
    json!({"code": link.trim().strip_prefix("https://hub.example.org/#pair=").unwrap()})
}

fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|it| it[field].clone()).collect()
}

#[test]
fn every_operation_does_its_job_and_answers_as_the_contract_says() {
    let world = serving("always_ask = ['shell']");
    let api = Api::new(&world, "script", "full");
    chats_and_approvals(&world, &api);
    memory(&api);
    tasks(&api);
    procedures(&world, &api);
    records(&world, &api);
    checkpoints(&world, &api);
    devices::operations(&world, &api);

    assert_eq!(api.post("/api/estop")["stopped"], true);
    assert_eq!(world.status()["stopped"], true);
    api.wait_for("/api/groups", |it| it[0]["sandbox"]["state"] == "off");
    assert_eq!(api.post("/api/resume"), json!({"stopped": false, "needs_code": false}));
    assert_eq!(api.get("/api/estop")["stopped"], false);
    api.refuses("POST /api/resume", Value::Null, 409, "");

    let config = api.get("/api/config");
    assert_eq!(api.ok("POST /api/config/check", json!({"text": config["text"]}))["valid"], true);
    api.ok("PUT /api/config", json!({"text": config["text"], "version": config["version"]}));
    api.ok("POST /api/pair", link_code(&world, &[]));
    assert_eq!(api.get("/api/openapi.json")["openapi"], "3.1.0");
    assert_eq!(api.get("/api/session")["assistant"], "Rocky");

    let operations = api.operations();
    for (_, path) in operations.iter().filter_map(|it| it.split_once(' ')) {
        for request in ["GET", "POST", "PUT", "DELETE", "PATCH"].map(|method| format!("{method} {path}")) {
            assert!(
                operations.contains(&request) || api.raw(&request.replace(['{', '}'], ""), "").0 == 405,
                "{request}"
            );
        }
    }
    api.ok("DELETE /api/session", Value::Null);
    api.refuses("GET /api/session", Value::Null, 401, "revoked");
    // These carry no JSON, and have tests of their own.
    let files = ["GET /api/messages/{id}/files/{index}", "GET /api/sends/{id}/file"];
    let rest = [files[0], files[1], "GET /api/ws", "POST /api/groups/{group}/uploads"];
    assert_eq!(Vec::from_iter(operations.difference(&api.used.borrow())), rest);
}

fn chats_and_approvals(world: &World, api: &Api) {
    let family = |state: &'static str| move |it: &Value| it[0]["sandbox"]["state"] == state;
    assert!(family("off")(&api.get("/api/groups")));
    world.model.will([Reply::shell("echo ran > ran.txt"), Reply::text("Done <b>now</b>")]);
    let sent = api.ok("POST /api/groups/family/messages", json!({"text": "run it"}));
    let asked = api.wait_for("/api/approvals", |it| it[0].is_object());
    assert_eq!(api.get("/api/groups")[0]["sandbox"], json!({"backend": "none", "state": "busy"}));
    let answer = format!("POST /api/approvals/{}", asked[0]["token"].as_str().unwrap());
    api.refuses(&answer, json!({"answer": "maybe"}), 400, "approve");
    assert_eq!(api.ok(&answer, json!({"answer": "approve"}))["state"], "approved");
    api.refuses(&answer, json!({"answer": "deny"}), 409, "answered already");
    let answered = api.wait_for(&format!("/api/messages/{}", sent["seq"]), |it| it["fate"] == "answered");
    assert!(answered["sends"].to_string().contains("Done <b>now</b>"), "{answered}");
    assert_eq!(world.read("groups/family/ran.txt").unwrap(), "ran\n");
    api.wait_for("/api/groups", family("idle"));
    // The reply waits for a terminal.
    let mut socket = api.socket().unwrap();
    socket.send(json!({"type": "join", "group": "family"}));
    while socket.next("message")["text"] != "Done <b>now</b>" {}

    let long = "word ".repeat(2000);
    world.model.will([Reply::text("One"), Reply::text(long.trim())]);
    ask(world, FAMILY, "@Rocky first");
    ask(world, FAMILY, "@Rocky second");
    for limit in [1, 3, 50] {
        let history = api.pages(&format!("/api/chats/telegram%3A{FAMILY}/messages?limit={limit}"));
        assert_eq!(column(&history, "text"), json!([long.trim(), "@Rocky second", "One", "@Rocky first"]));
        assert_eq!((&history[0]["state"], &history[1]["why"]), (&json!("sent"), &json!("answered")));
    }
    let chats = api.get("/api/chats");
    assert_eq!(column(chats.as_array().unwrap(), "group"), json!(["family", "family", "main", "main"]));
    assert_eq!(api.get("/api/status"), world.status());

    api.refuses("POST /api/groups/club/messages", json!({"text": "hi"}), 404, "no group club");
    api.refuses("POST /api/groups/main/messages", json!({"text": " "}), 400, "empty");
    api.refuses("POST /api/groups/main/messages", json!({"text": "x".repeat(100_001)}), 400, "over");
    api.refuses("POST /api/groups/main/messages", json!({"txt": "hi"}), 400, "`txt`");
    api.refuses("GET /api/chats/terminal:main/messages?limit=501", Value::Null, 400, "1 to 500");
    api.refuses("GET /api/messages/999", Value::Null, 404, "no message");
}

fn memory(api: &Api) {
    for (key, content) in [("pet", "A dog"), ("car", "Blue"), ("pet", "A cat called Mướp")] {
        api.ok("POST /api/groups/family/memory", json!({"key": key, "content": content, "category": "core"}));
    }
    assert_eq!(column(&api.pages("/api/memory?group=family&limit=1"), "key"), json!(["pet", "car"]));
    assert_eq!(api.pages("/api/memory?history=true&category=core").len(), 3);
    assert_eq!(api.get("/api/memory/search?group=family&q=cat")[0]["content"], "A cat called Mướp");
    assert_eq!(api.get("/api/memory/search?q=cat"), json!([]));
    assert_eq!(api.ok("DELETE /api/groups/family/memory?key=Pet", Value::Null)["forgotten"], 2);
    api.refuses("DELETE /api/groups/family/memory?key=pet", Value::Null, 404, "no memory");
    api.refuses("GET /api/memory?group=famly", Value::Null, 404, "no group");
}

fn tasks(api: &Api) {
    let create = "POST /api/groups/family/tasks";
    api.refuses(create, json!({"prompt": "Water", "every": "1s"}), 400, "min_interval_seconds");
    let id = api.ok(create, json!({"prompt": "Water", "every": "2h"}))["id"].clone();
    for (verb, state) in [("pause", "paused"), ("resume", "active"), ("cancel", "cancelled")] {
        assert_eq!(api.post(&format!("/api/tasks/{id}/{verb}"))["state"], state);
    }
    api.refuses(&format!("POST /api/tasks/{id}/pause"), Value::Null, 409, "cancelled");
    api.refuses("POST /api/tasks/99/pause", Value::Null, 404, "no task 99");
    assert_eq!((api.get("/api/tasks"), &api.get("/api/tasks?all=true")[0]["id"]), (json!([]), &id));
    let id = api.ok(create, json!({"prompt": "Feed", "at": "in 2s"}))["id"].clone();
    api.wait_for(&format!("/api/task-runs?task={id}"), |it| it[0]["delivery"] == "sent");
}

fn procedures(world: &World, api: &Api) {
    approved(world, "greet", "type = 'manual'", &[r#"call: send_message {"text": "Hello {{$.name}}"}"#]);
    approved(world, "hold", "type = 'manual'", &["kind: checkpoint"]);
    world.write("sops/torn/SOP.toml", "[");
    assert_eq!(
        column(api.get("/api/procedures").as_array().unwrap(), "approved"),
        json!([true, true, false])
    );
    let run = api.ok("POST /api/procedures/greet/runs", json!({"payload": {"name": "An"}}));
    let done = api.wait_for(&format!("/api/procedure-runs/{}", run["id"]), |it| it["state"] == "done");
    assert_eq!(done["steps"][0]["state"], "done");
    world.telegram.wait_for_text(FAMILY, "Hello An");
    let cancel = format!("/api/procedure-runs/{}/cancel", api.post("/api/procedures/hold/runs")["id"]);
    api.wait_for("/api/procedure-runs?limit=1", |it| it[0]["state"] == "waiting");
    assert_eq!(api.post(&cancel)["state"], "cancelled");
    api.refuses(&format!("POST {cancel}"), Value::Null, 409, "ended");
    api.refuses("POST /api/procedures/none/runs", Value::Null, 404, "no procedure");
    assert_eq!(api.get("/api/procedures/greet")["now"][0], "It is approved.");
    assert_eq!(api.get("/api/procedures/greet/dry-run")["fired"], Value::Null);
    for (change, paused) in [("pause", true), ("resume", false)] {
        api.post(&format!("/api/procedures/greet/{change}"));
        assert_eq!(api.get("/api/procedures")[0]["paused"], paused);
    }
    api.ok("DELETE /api/procedures/torn", Value::Null);
    api.refuses("POST /api/procedures/torn/pause", Value::Null, 404, "no procedure");
}

fn records(world: &World, api: &Api) {
    let receipts = api.pages("/api/receipts?group=family&limit=1");
    assert_eq!(column(&receipts, "tool"), json!(["send_message", "shell"]));
    assert_eq!(api.post("/api/receipts/verify")["faults"], 0);
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    database.execute("UPDATE receipts SET tool = 'other' WHERE seq = 1", []).unwrap();
    assert_eq!(api.post("/api/receipts/verify")["first_fault"]["seq"], 1);

    let (usage, requests) = (api.get("/api/usage?since=2020-01-01"), world.model.requests().len());
    assert_eq!(
        (&usage["lines"][0]["group"], &usage["total"]["requests"]),
        (&json!("family"), &json!(requests))
    );
    let metrics = api.get("/metrics");
    for line in [
        format!(
            r#"rockpool_model_requests_total{{group="family",provider="main",model="scripted"}} {requests}"#
        ),
        r#"rockpool_turns{state="answered"} 3"#.into(),
        r#"rockpool_sandbox_live{group="main"} 0"#.into(),
        "# TYPE rockpool_tool_calls_total counter".into(),
        "rockpool_tool_calls_total 2".into(),
    ] {
        assert!(metrics.as_str().unwrap().lines().any(|it| it == line), "{line} is not in {metrics}");
    }
}

#[test]
fn a_scoped_or_missing_token_opens_nothing_else() {
    let world = serving("");
    let (sensor, scraper) = (Api::new(&world, "sensor", "sop"), Api::new(&world, "scraper", "metrics"));
    sensor.refuses("GET /metrics", Value::Null, 403, "scope metrics");
    scraper.refuses("GET /api/status", Value::Null, 403, "scope full");
    assert_eq!((scraper.raw("POST /sop/frost", "").0, sensor.raw("POST /sop/frost", "").0), (403, 404));
    assert_eq!((sensor.socket().err(), call(&world, "GET /metrics", &[], "").0), (Some(403), 401));
    let open = ["GET /api/openapi.json", "POST /api/pair"];
    for operation in sensor.operations().iter().filter(|it| !open.contains(&it.as_str())) {
        let request = operation.replace(['{', '}'], "");
        // Many refusals turn into 429.
        assert!(matches!(call(&world, &request, &[], "").0, 401 | 429), "{request}");
        assert!(matches!(sensor.raw(&request, "").0, 403 | 429), "{request}");
        assert_eq!(matches!(scraper.raw(&request, "").0, 403 | 429), request != "GET /metrics", "{request}");
    }
    assert_eq!(world.status()["stopped"], false);
}

#[test]
fn a_link_gives_one_revocable_token_and_only_for_a_while() {
    let mut world = stopped();
    assert!(world.fails(&["dashboard"]).contains("add a line [gateway]"));
    world.configure("gateway", "bind = '0.0.0.0:8123'");
    assert!(world.fails(&["config", "check"]).contains("allow_public_bind"));
    world.configure("gateway", "allow_public_bind = true");
    let printed = world.run(&["dashboard"]);
    assert!(
        printed.stdout.starts_with("http://127.0.0.1:8123/#pair=") && printed.stderr.contains("not running")
    );
    assert!(world.fails(&["dashboard", "--url", "https://hub.example.org"]).contains("hosts = ["));
    assert!(world.fails(&["dashboard", "--url", "hub.example.org"]).contains("such as https://"));

    let world = serving("");
    let (brief, code, nobody) =
        (link_code(&world, &["--seconds", "1"]), link_code(&world, &[]), Api::with(&world, ""));
    for foreign in ["Origin: https://other.example.org", "Host: other.example.org"] {
        assert_eq!(call(&world, "POST /api/pair", &[foreign], &code.to_string()).0, 403);
    }
    let own = format!("Origin: http://{}", address(&world));
    assert_eq!(call(&world, "POST /api/pair", &[&own], r#"{"code": ""}"#).0, 401);
    let paired = nobody.ok("POST /api/pair", code.clone());
    nobody.refuses("POST /api/pair", code, 401, "rockpool dashboard");
    let phone = Api::with(&world, paired["token"].as_str().unwrap());
    assert_eq!(phone.get("/api/session")["name"], paired["name"]);
    world.succeeds(&["token", "revoke", paired["name"].as_str().unwrap()]);
    phone.refuses("GET /api/status", Value::Null, 401, "revoked");
    std::thread::sleep(std::time::Duration::from_secs(1));
    nobody.refuses("POST /api/pair", brief.clone(), 401, "expired");
    assert!((0..200).any(|_| nobody.call("POST /api/pair", brief.clone()).0 == 429));
    nobody.ok("POST /api/pair", link_code(&world, &[]));
}

#[test]
fn a_link_made_while_the_clock_was_ahead_does_not_outlive_its_term() {
    let world = serving("");
    let (early, nobody) = (link_code(&world, &[]), Api::with(&world, ""));
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    assert_eq!(database.execute("UPDATE links SET expires_at = expires_at + 86400000", ()).unwrap(), 1);
    nobody.refuses("POST /api/pair", early, 401, "expired");
    nobody.ok("POST /api/pair", link_code(&world, &[]));
}

#[test]
fn what_needs_a_one_time_code_needs_it_here_too() {
    let world = serving("require_code = ['shell', 'resume']");
    let api = Api::new(&world, "phone", "full");
    // Each app has one code left to spend now, so each use enrolls a new one.
    let needs_code = |request: &str, body: &dyn Fn() -> Value| {
        std::fs::remove_file(world.home().join("secrets/store")).ok();
        let (app, mut body) = (App::enrolled(&world), body());
        assert_eq!(api.refuses(request, body.clone(), 403, "code")["needs_code"], true);
        body["code"] = "12345".into();
        assert_eq!(api.refuses(request, body.clone(), 403, "")["needs_code"], true);
        body["code"] = app.code(1).into();
        api.ok(request, body)
    };
    assert_eq!(api.post("/api/estop"), json!({"stopped": true, "needs_code": true}));
    assert_eq!(needs_code("POST /api/resume", &|| json!({}))["stopped"], false);

    world.wait_for_log("was read again");
    world.model.will([Reply::shell("true")]);
    api.ok("POST /api/groups/main/messages", json!({"text": "go"}));
    let answer = format!("POST /api/approvals/{}", world.wait_for_approval());
    assert_eq!(needs_code(&answer, &|| json!({"answer": "approve"}))["state"], "approved");

    let edit = || {
        let config = api.get("/api/config");
        json!({"text": config["text"].as_str().unwrap().replace("Rocky", "Pebble"), "version": config["version"]})
    };
    assert_eq!(needs_code("PUT /api/config", &edit)["needs_code"], true);
    api.wait_for("/api/session", |it| it["assistant"] == "Pebble");
}

fn checkpoints(world: &World, api: &Api) {
    world.write("groups/family/list.md", "milk\n");
    let write = Reply::tool("file_write", json!({"path": "list.md", "content": "beer\n"}));
    world.model.will([write, Reply::text("Done.")]);
    ask(world, FAMILY, "@Rocky change the list");
    let path =
        format!("/api/checkpoints/{}", api.get("/api/checkpoints?group=family")[0]["id"].as_str().unwrap());
    assert!(api.get(&path)["changes"][0]["patch"].as_str().unwrap().contains("-milk\n+beer"));
    assert_eq!(api.post(&format!("{path}/undo"))["restored"], json!(["list.md"]));
    world.write("groups/family/list.md", "by hand");
    api.ok(&format!("POST {path}/restore"), json!({"paths": ["list.md"]}));
    assert_eq!(world.read("groups/family/list.md").unwrap(), "milk\n");
    api.refuses("POST /api/checkpoints/nothing/undo", Value::Null, 404, "no checkpoint");
    api.refuses("GET /api/checkpoints?group=nobody", Value::Null, 404, "no group");
}
