//! Procedures' files, and what their runs carry.

use rockpool_testkit::eventually;
use serde_json::json;

use super::edge::{command, holds, padded, tool, unhindered};
use super::gateway::{Caller, GATEWAY};
use crate::gateway::approved;
use crate::stopped;

const STEP: &str = "## Steps\n1. **A**\n";

#[test]
fn a_procedures_files_are_bounded() {
    let world = stopped();
    let show = |manifest: &str, steps: &str| {
        world.write("sops/p/SOP.toml", manifest);
        world.write("sops/p/SOP.md", steps);
        command(&world, &["sop", "show", "p"])
    };
    let (manifest, step) = (
        |more: String| show(&format!("[sop]\n{more}"), STEP),
        |more: String| show("[sop]", &format!("{STEP}{more}")),
    );
    holds(64 << 10, "SOP.toml is over 64 KiB; split", |n| show(&padded("[sop] #~", n), STEP));
    holds(64 << 10, "SOP.md is over 64 KiB; split", |n| show("[sop]", &padded(&format!("{STEP}~"), n)));
    holds(32, "may have 32 triggers", |n| manifest("[[triggers]]\ntype = 'manual'\n".repeat(n)));
    holds(100, "from 1 to 100", |n| manifest(format!("max_concurrent = {n}")));
    holds(100, "may have 100 steps", |n| step("1. **More**\n".repeat(n - 1)));
    holds(1024, "may have 1024 bytes", |n| step(format!("- if: {}", padded("$.a == ~", n))));
    holds(16, "may nest 16 deep", |n| {
        step(format!("- call: tool {}1{}", "{\"a\":".repeat(n), "}".repeat(n)))
    });
}

#[test]
fn a_runs_payload_and_what_is_made_of_it_are_bounded() {
    let world = unhindered(&[GATEWAY]);
    let caller = Caller::new(&world);
    let run = |name: &str, payload: String| {
        caller.send(
            &format!("POST /api/procedures/{name}/runs"),
            &[],
            &json!({"payload": payload}).to_string(),
        )
    };
    approved(
        &world,
        "echo",
        "type = 'manual'",
        &[r#"call: send_message {"text": "{{$}}{{$}}{{$}}{{$}}123456789"}"#],
    );
    // The payload's two quotes count.
    holds(256 << 10, "over 256 KiB; send less", |n| run("echo", "x".repeat(n - 2)));
    let runs = || caller.send("GET /api/procedure-runs", &[], "").unwrap();
    eventually("the step to fail", || runs().contains("the arguments come to over 1 MiB"));

    world.write("sops/think/SOP.toml", "[sop]\nexecution_mode = 'auto'\n[[triggers]]\ntype = 'manual'");
    world.write("sops/think/SOP.md", STEP);
    world.succeeds(&["sop", "approve", "think"]);
    run("think", "x".repeat((16 << 10) - 1)).unwrap();
    assert!(world.model.wait_for_request(1).prompt().contains(&format!("\"{}…", "x".repeat(16_383))));
}

#[test]
fn a_proposed_procedures_name_is_bounded() {
    let world = unhindered(&[]);
    let steps = json!([{"title": "A", "call": {"tool": "send_message", "args": {"text": "Hi"}}}]);
    let error = tool(&world, "sop_propose", [json!({"name": "p".repeat(65), "steps": steps})]).unwrap_err();
    assert!(error.contains("use up to 64"), "{error}");
}
