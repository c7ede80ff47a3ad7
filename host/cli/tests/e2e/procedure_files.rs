//! What procedures' files are read as, and what is said of a bad one.

use rockpool_testkit::World;
use serde_json::{Value, json};

use crate::stopped;

const MANIFEST: &str = r#"[sop]
name = "pump-watch"
description = "Looks after the pump"
version = "1.0.0"
priority = "high"
execution_mode = "priority_based"
cooldown_secs = 60
max_concurrent = 2

[[triggers]]
type = "mqtt"
topic = "cellar/+/pressure"
condition = "$.bar > 2.5"

[[triggers]]
type = "webhook"
path = "/sop/pump"

[[triggers]]
type = "cron"
expression = "0 7 * * 1-5"

[[triggers]]
type = "peripheral"
board = "nucleo"
signal = "pin_3"
condition = "> 0"

[[triggers]]
type = "manual"
"#;

const STEPS: &str = "# Pump

1. Not a step.

## Steps

1. **Look** — Read the gauge.
   1. Twice.
   - Note: it sticks.
   - tools: shell, http_request

<!--
2. **Drain**
-->

2. **Close the valve** - Slowly.
   ```
   ## Notes
   - kind: execute
   ```
   - requires_confirmation: true
   - kind: checkpoint

## Notes

1. Nor this.
";

fn write(world: &World, name: &str, manifest: impl AsRef<[u8]>, steps: impl AsRef<[u8]>) {
    world.write(&format!("sops/{name}/SOP.toml"), manifest);
    world.write(&format!("sops/{name}/SOP.md"), steps);
}

fn show(world: &World, name: &str) -> Value {
    serde_json::from_str(&world.succeeds(&["sop", "show", name, "--json"])).unwrap()
}

#[test]
fn a_zeroclaw_folder_loads_as_it_is_however_it_was_saved() {
    let world = stopped();
    write(&world, "pump", MANIFEST, STEPS);
    let clean = show(&world, "pump");
    let expected = json!({
        "name": "pump", "description": "Looks after the pump", "group": "main", "mode": "priority_based",
        "priority": "high", "cooldown_secs": 60, "max_concurrent": 2,
        "triggers": [
            {"type": "mqtt", "topic": "cellar/+/pressure", "condition": "$.bar > 2.5"},
            {"type": "webhook", "path": "/sop/pump"},
            {"type": "cron", "expression": "0 7 * * 1-5"},
            {"type": "peripheral", "board": "nucleo", "signal": "pin_3", "condition": "> 0"},
            {"type": "manual"},
        ],
        "steps": [
            {"title": "Look", "body": "Read the gauge.\n1. Twice.\n- Note: it sticks.", "tools": ["shell", "http_request"]},
            {"title": "Close the valve", "body": "Slowly.\n```\n## Notes\n- kind: execute\n```",
             "requires_confirmation": true, "checkpoint": true},
        ],
        "digest": clean["digest"], "approved": false,
    });
    assert_eq!(clean, expected);
    assert_eq!(show(&world, "pump-watch"), clean);
    assert!(world.succeeds(&["sop", "check"]).contains("can't fire until config.toml has [gateway]"));

    let saved: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', " \r\n")).into(),
        |text| text.replace("\n\n", "\n\n\n").replace('\n', "\r").trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| {
            let typed = text.replace("## Steps", "## STEPS:").replace("\"high\"", "\"High\"");
            typed.replace("   - requires_confirmation: true", "\t* **Requires confirmation:** True").into()
        },
    ];
    for (number, save) in saved.iter().enumerate() {
        write(&world, "pump", save(MANIFEST), save(STEPS));
        assert_eq!(show(&world, "pump"), clean, "{number}");
    }
}

#[test]
fn each_mistake_is_named_by_its_place_and_hides_no_other_procedure() {
    let world = stopped();
    let in_manifest = [
        ("1-5\"", "1-9\"", "line 21: in the cron line"),
        ("cellar/+/", "cellar/#/", "line 12: \"cellar/#/pressure\" is not a topic filter"),
        ("> 2.5", "> 2,5", "line 13: in the condition"),
        ("condition = \"> 0", "conditon = \"> 0", "line 27: unknown field `conditon`"),
        ("\"priority_based\"", "\"unattended\"", "line 6: unknown variant `unattended`"),
        ("signal = \"pin_3\"", "", "line 25: a peripheral trigger needs `signal`"),
        ("max_concurrent = 2", "max_concurrent = 0", "line 8: max_concurrent"),
        ("version = \"1.0.0\"", "group = \"nobody\"", "there is no group nobody"),
        ("priority_based", "deterministic", "step 1 names no tool call"),
    ];
    let (deep, many) = (format!("{}1{}", "{\"a\":".repeat(40), "}".repeat(40)), "\n1. **More**".repeat(100));
    let (deep, long) = (format!("- call: shell {deep}"), "x".repeat(70_000));
    let variables = format!("- set: {}", Value::from_iter((0..65).map(|it| (format!("n{it}"), it))));
    let in_steps = [
        (r#"- call: shell {"command": "echo {{$.a}}"}"#, "line 3: a value can't be part of a command"),
        (r#"- call: shell {"command": "ls", "env": "{{$}}"}"#, "line 3: name each variable"),
        (r#"- call: send_message {"text": "{{temp}}"}"#, "line 3: `temp` names no value"),
        (r#"- call: send_message {"text": "{{steps.1}}"}"#, "line 3: steps.1 is not an earlier step"),
        ("- call: send_message {text: 1}", "line 3: the arguments are not JSON"),
        ("- call: send_message", "step 1: send_message needs the argument \"text\""),
        ("- call: teleport", "step 1: the group main has no tool teleport"),
        ("- requires_confirmaton: true", "line 3: `requires_confirmaton` is not a setting"),
        ("- kind: chekpoint", "line 3: kind is checkpoint"),
        ("- if: $.a | rund > 1", "there is no filter `rund`; use round"),
        ("- if: > 0", "line 3: say what to compare"),
        ("- if: $.a > 0\n- if: $.b > 0", "line 4: this step has `if` twice"),
        ("3. **B**\n- if: steps.1 > 0", "line 4: number the steps"),
        ("```", "line 3: this code is not closed"),
        (deep.as_str(), "line 3: arguments may nest 16 deep"),
        (variables.as_str(), "a procedure may have 64 variables"),
        (many.as_str(), "line 103: a procedure may have 100 steps"),
        (long.as_str(), "SOP.md is over 64 KiB"),
    ];
    let mut expected = Vec::new();
    for (from, to, error) in in_manifest {
        write(&world, &format!("bad{}", expected.len()), MANIFEST.replace(from, to), STEPS);
        expected.push(error);
    }
    for (lines, error) in in_steps {
        write(&world, &format!("bad{}", expected.len()), MANIFEST, format!("## Steps\n1. **A**\n{lines}"));
        expected.push(error);
    }
    let (manifest, steps) = (
        include_str!("../../../../groups/examples/sops/leak-alarm/SOP.toml"),
        include_str!("../../../../groups/examples/sops/leak-alarm/SOP.md"),
    );
    write(&world, "good", manifest, steps);

    let said = world.fails(&["sop", "check"]);
    for (number, error) in expected.iter().enumerate() {
        let name = format!("bad{number}: ");
        assert!(said.lines().any(|it| it.contains(&name) && it.contains(error)), "{name}{error}\n{said}");
    }
    assert!(said.contains("sops/bad0/SOP.toml, line 21") && said.contains("sops/bad9/SOP.md, line 3"));
    assert!(world.succeeds(&["sop", "check", "good"]).contains("good: ok"));
    let listed = world.succeeds(&["sop", "list"]);
    assert_eq!(listed.lines().count(), expected.len() + 1);
    assert!(listed.contains("not approved mqtt home/+/leak if $.wet == true; webhook /sop/leak"), "{listed}");
    assert!(world.fails(&["sop", "show", "../sops/good"]).contains("there is no procedure"));
}
