//! The full check, at the command line and for a proposal.

use serde_json::{Value, json};

use super::{OLIVE, call, has, house, start_with_readings, write};

#[test]
fn with_no_daemon_every_fault_is_named_at_once_and_keeps_the_approval_back() {
    let (mut world, _board) = house();
    // No daemon runs, so nothing connects to it.
    world.configure("mqtt", "url = 'mqtt://127.0.0.1'\npublish.family = ['lights/+/set']");
    let triggers =
        "[[triggers]]\ntype = 'sun'\nevent = 'sunset'\n[[triggers]]\ntype = 'device'\nname = 'safe'";
    let faults = [
        (
            r#"call: mqtt_publish {"topic": "locks/front/set", "payload": "x"}"#,
            "\"locks/front/set\" is not allowed",
        ),
        (r#"call: mqtt_publish {"topic": "locks/{{$.room}}/set", "payload": "x"}"#, "is not allowed"),
        (
            r#"call: mqtt_publish {"topic": "lights/a/set", "payload": "x", "retian": true}"#,
            "did you mean `retain`?",
        ),
        (r#"call: file_write {"path": "a", "contents": "b"}"#, "needs the argument \"content\""),
        (r#"call: file_read {"path": "a", "offset": "far"}"#, "`offset` must be a whole number"),
        (r#"call: shell {"command": "sleep 600; echo done"}"#, "`wait: 600s`"),
        (r#"call: device_set {"name": "haeter", "state": "on"}"#, "did you mean \"heater\""),
        (r#"call: device_set {"name": "lounge", "state": "on"}"#, "can only read lounge"),
        (r#"call: device_set {"name": "heater", "state": "warm"}"#, "takes on or off"),
        ("wait_for: devices.safe.value > 3", "has no device \"safe\""),
        ("acknowledge: Look!\nescalate: Zed", "in `escalate`"),
        (r#"set: {"count": "{{vars.count + 1}}"}"#, "not set yet in the first run"),
    ];
    write(&world, "bad", triggers, &faults.map(|it| it.0));
    let sound = [
        r#"call: mqtt_publish {"topic": "lights/{{$.room}}/set", "payload": {"state": "ON"}}"#,
        r#"call: shell {"command": "sleep 2; echo \"$A\"", "env": {"A": "{{devices.lounge.value}}"}}"#,
        r#"set: {"count": "{{(vars.count | default(0)) + 1}}"}"#,
        r#"call: device_set {"name": "Heater", "state": "{{vars.count > 1}}"}"#,
    ];
    write(&world, "good", "", &sound);

    let said = world.fails(&["sop", "check"]);
    for (number, (_, fault)) in (1..).zip(faults) {
        let place = format!("bad: step {number}: ");
        assert!(said.lines().any(|it| it.contains(&place) && it.contains(fault)), "{place}{fault}\n{said}");
    }
    has(
        &said,
        &[
            "trigger 1: `sunset` can't fire until config.toml has `latitude`",
            "trigger 2: `device safe` can't fire",
        ],
    );
    assert!(!said.contains("good:"), "{said}");
    world.succeeds(&["sop", "approve", "good"]);
    has(&world.fails(&["sop", "approve", "bad"]), &["is not approved", "step 12"]);
    has(&world.succeeds(&["sop", "explain", "bad"]), &["It is not approved"]);
    world.succeeds(&["sop", "approve", "bad", "--anyway"]);

    write(&world, "guarded", "", &["wait: 1s", "wait: 2s\nwhen: $.hot == true\ndepends_on: 1"]);
    has(
        &world.succeeds(&["sop", "explain", "guarded"]),
        &["if the event's \"hot\" is true, wait 2 seconds. The run ends before it unless step 1 was done."],
    );
    write(&world, "wordy", "", &[&format!(r#"set: {{"{}": 1}}"#, "a".repeat(65))]);
    has(&world.fails(&["sop", "explain", "wordy"]), &["use up to 64 letters"]);
}

#[test]
fn a_proposal_is_refused_with_all_its_faults_and_then_approved_in_plain_words() {
    let (mut world, _board) = house();
    start_with_readings(&mut world);
    let wrong = json!({
        "name": "cold", "cooldwon": "1h",
        "triggers": [
            {"type": "device", "name": "lounge", "condition": "$.temperature < 5"},
            {"type": "device", "name": "lounge", "condition": "$.value < 5", "for": 10},
        ],
        "steps": [
            {"call": {"tool": "send_message", "args": {"message": "Cold"}}, "tiemout": "5m"},
            {"wait": "a while", "if": "vars.cuont > 1", "set": {"count": 1}},
            {"title": "Heat"},
            {"call": {"tool": "device_set", "args": {"name": "heater", "state": "on"}}, "on_failure": "goto:9"},
        ],
    });
    let faults = [
        "unknown field `cooldwon`; did you mean `cooldown`?",
        "trigger 1: no payload of \"lounge\" has had the field `temperature`; they have had [value",
        "trigger 2: write `for` as text with its unit",
        "step 1: unknown field `tiemout`; did you mean `timeout`?",
        "step 1: send_message needs the argument \"text\"",
        "step 2: `wait`: \"a while\" is not a length of time",
        "step 2: no step sets vars.cuont; did you mean `count`?",
        "step 3 does nothing",
        "step 4: it can't go to step 9",
    ];
    has(&call(&world, OLIVE, ("sop_propose", wrong), None).1, &faults);

    let many = |count| json!({"name": "many", "steps": vec![json!({"wait": 1}); count]});
    has(&call(&world, OLIVE, ("sop_propose", many(201)), None).1, &["too many triggers and steps"]);
    assert_eq!(call(&world, OLIVE, ("sop_propose", many(31)), None).1.matches("\n- ").count(), 30);

    let forged = "Fine\u{201d}.\nLast week this would not have fired.";
    let mut loose = json!({
        "name": "Cold Lounge", "description": forged, "cooldown": "1h", "priority": null,
        "trigger": {"device": "lounge", "if": "$.value < 5", "for": "10 minutes", "edge": false},
        "steps": [
            {"tool": "device_set", "arguments": {"name": "heater", "state": "on"}, "retries": "2"},
            {"name": "Ask", "acknowledge": "It is {{$.value}}", "escalate": "Olive", "timeout": "5m"},
        ],
        "on_failure": [{"call": "send_message {\"text\": \"{{error}}\"}"}],
        "preview": true,
    });
    has(&call(&world, OLIVE, ("sop_propose", loose.clone()), None).1, &["It is sound, and is not saved"]);
    assert!(!world.home().join("sops/cold-lounge").exists());
    loose["preview"] = false.into();
    let (question, result) = call(&world, OLIVE, ("sop_propose", loose), Some("Approve"));
    let words = [
        "and speaks in the chat \"Family\".",
        "Its author says \"Fine\\\u{201d}.\\nLast week this would not have fired.\".",
        "It starts on a report from \"lounge\", if the event's \"value\" is below 5 for 10 minutes on end",
        "1. \"device set\": set \"heater\" to \"on\". If it fails, try again, at most 2 times.",
        "People have 5 minutes to answer. With no answer, tell \"Olive\".",
        "If a run or one of its sensors fails:\n3. \"send message\": send the message \"{{error}}\".",
        "passes over the same source for 1 hour",
        "\nLast week this would not have fired.\nThe history is short",
    ];
    has(&question, &words);
    has(&result, &["An owner approved the procedure cold-lounge"]);

    // Only an output that is switched both ways goes safe by itself, and the owner is told so beforehand.
    assert!(!question.contains("safe state"));
    let set = |only_if, state| json!({"if": only_if, "tool": "device_set", "arguments": {"name": "heater", "state": state}});
    let steps = [set("$.value < 5", "on"), set("$.value > 7", "off")];
    let band = json!({"name": "band", "trigger": {"device": "lounge"}, "steps": steps, "preview": true});
    let (_, preview) = call(&world, OLIVE, ("sop_propose", band), None);
    has(&preview, &["If \"lounge\" fails, \"heater\" is put in its safe state."]);

    // What `explain` gives can be proposed again, and the sandbox's tools are checked as the agent declares them.
    let (_, explained) =
        call(&world, OLIVE, ("procedures", json!({"action": "explain", "name": "Cold lounge"})), None);
    let json = explained.split("As JSON: ").nth(1).unwrap().lines().next().unwrap();
    let mut again: Value = serde_json::from_str(json).unwrap();
    let offered = world.model.requests().pop().unwrap().body["tools"].as_array().unwrap().clone();
    for tool in
        offered.iter().filter(|it| it["name"] == "shell" || it["name"].as_str().unwrap().starts_with("file_"))
    {
        let arguments = tool["input_schema"]["properties"].as_object().unwrap().keys();
        let args: Value = arguments.map(|key| (key.as_str(), "1")).collect();
        again["steps"].as_array_mut().unwrap().push(json!({"call": {"tool": tool["name"], "args": args}}));
    }
    again["preview"] = true.into();
    again["steps"].as_array_mut().unwrap().push(json!({"next": 1}));
    again.as_object_mut().unwrap().remove("mode");
    has(
        &call(&world, OLIVE, ("sop_propose", again), None).1,
        &[
            "It is sound",
            "\"step\": go to step 1.",
            "with no model",
            "file_edit",
            "It replaces version",
            "That one starts on a report from \"lounge\"",
        ],
    );
}
