//! Our requests against Slack's published methods, and events that Slack really sent.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rockpool_testkit::slack::BOT;

use super::*;

fn published(path: &str) -> Option<Value> {
    let root = PathBuf::from(std::env::var_os("ROCKPOOL_WIRE").expect("set ROCKPOOL_WIRE"));
    let text = std::fs::read_to_string(root.join("specs/slack").join(path)).ok()?;
    Some(serde_json::from_str(&text).unwrap())
}

fn fits(kind: &Value, value: &str) -> bool {
    match kind.as_str() {
        Some("boolean") => value.parse::<bool>().is_ok(),
        Some("integer" | "number") => value.parse::<u64>().is_ok(),
        Some("timestamp") => value.parse::<f64>().is_ok(),
        Some("array") => serde_json::from_str::<Vec<Value>>(value).is_ok(),
        Some("channel") => value.starts_with(['C', 'D', 'G']),
        _ => !value.is_empty(),
    }
}

#[test]
#[ignore = "needs the specifications in $ROCKPOOL_WIRE"]
fn every_request_is_valid_under_the_specification() {
    let mut it = Workspace::running_with(&[("channels.slack", "live_replies = true")]);
    sending::sends_a_file(&mut it);
    sending::drafts(&mut it, "Found.");
    it.world.configure("autonomy", "always_ask = ['shell']");
    it.restart();
    it.world.model.will([rockpool_testkit::Reply::shell("true")]);
    it.say("go on");
    rockpool_testkit::eventually("buttons", || {
        it.slack.sent(PRIVATE).iter().any(|it| it["blocks"][1].is_object())
    });

    let (methods, mut checked) = (published("rate_limit_tiers.json").unwrap(), BTreeSet::new());
    for (method, given) in it.slack.calls() {
        assert!(methods[&method].is_string(), "Slack has no {method}");
        let Some(spec) = published(&format!("methods/{method}.json")) else { continue };
        assert_ne!(spec["deprecated"], true, "{method}");
        for (name, value) in given.as_object().unwrap() {
            let about = &spec["args"][name];
            assert!(
                about.is_object() && fits(&about["type"], value.as_str().unwrap()),
                "{method}: {name} {value}"
            );
        }
        for (name, about) in spec["args"].as_object().unwrap() {
            assert!(about["required"] != true || given[name].is_string(), "{method} needs {name}");
        }
        checked.insert(method);
    }
    let expected = "apps.connections.open auth.test chat.postMessage chat.update conversations.replies \
                    files.completeUploadExternal files.getUploadURLExternal";
    assert_eq!(Vec::from_iter(checked).join(" "), expected);
}

#[test]
#[ignore = "needs the samples in $ROCKPOOL_WIRE"]
fn the_sample_events_are_handled() {
    let [mention, direct, actions] = ["mention", "direct-message", "actions-and-reaction"].map(|name| {
        let sample = published(&format!("events/{name}.json")).unwrap();
        let ours = sample.to_string().replace(sample["botUserId"].as_str().unwrap(), BOT);
        serde_json::from_str::<Value>(&ours).unwrap()
    });
    let channel = mention["mention"]["event"]["channel"].as_str().unwrap();
    let person = direct["directDM"]["event"]["user"].as_str().unwrap();
    let chats = format!("chats = ['slack:{channel}', 'slack:{person}']");
    let mut it = Workspace::running_with(&[("groups.family", &chats)]);
    for (payload, heard) in [
        (&mention["mention"], Some("@Rocky Hey")),
        (&mention["followUp"], None),
        (&direct["directDM"], Some("hello hello")),
        (&direct["followUp"], Some("cool!!")),
        (&actions["mention"], Some("@Rocky Test")),
        (&actions["action"], None),
        (&actions["reaction"], None),
        (&actions["staticSelectAction"], None),
        (&actions["radioButtonsAction"], None),
    ] {
        assert!(payload.is_object());
        let kind = if payload["type"] == "block_actions" { "interactive" } else { "events_api" };
        let envelope = it.slack.deliver(kind, payload.clone());
        it.settle();
        assert!(it.slack.is_acknowledged(&envelope));
        let requests = it.world.model.take_requests();
        assert_eq!(requests.len(), usize::from(heard.is_some()), "{payload}");
        assert!(heard.is_none_or(|text| requests[0].prompt().contains(text)), "{payload}");
    }

    // The sample's button, had it been one of ours.
    let mut press = actions["action"].clone();
    (press["actions"][0]["value"], press["user"]["id"]) = (json!("ab3k9x approve"), json!(OWNER));
    it.slack.deliver("interactive", press.clone());
    it.settle();
    assert_eq!(it.slack.sent(channel).pop().unwrap()["thread_ts"], press["container"]["thread_ts"]);
}
