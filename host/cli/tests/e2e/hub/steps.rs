//! Steps that wait, fail and branch.

mod acknowledging;
mod failures;
mod waits;
mod zeroclaw;

use std::process::{Child, Stdio};

use rockpool_testkit::{FAMILY, Reply, World, eventually, says};
use serde_json::{Value, json};

const MANUAL: &str = "[[triggers]]\ntype = 'manual'";

/// A deterministic procedure of the family's. Each step is its bullets, one a line, below any heading that it has.
fn write(world: &World, name: &str, toml: &str, steps: &[&str]) {
    let mut text = String::from("## Steps\n");
    for (number, step) in (1..).zip(steps) {
        let (headings, bullets): (Vec<_>, _) = step.lines().partition(|it| it.starts_with("## "));
        text.extend(headings.iter().map(|it| format!("{it}\n")));
        text += &format!("{number}. **Step**\n");
        text.extend(bullets.iter().map(|it| format!("   - {it}\n")));
    }
    world.write(&format!("sops/{name}/SOP.md"), text);
    let head = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'";
    world.write(&format!("sops/{name}/SOP.toml"), format!("{head}\n{toml}"));
}

fn approved(world: &World, name: &str, toml: &str, steps: &[&str]) {
    write(world, name, toml, steps);
    world.succeeds(&["sop", "approve", name, "--anyway"]);
}

fn say(text: &str) -> String {
    format!("call: send_message {}", json!({"text": text}))
}

fn shell(command: &str) -> String {
    format!("call: shell {}", json!({"command": command}))
}

/// `sop run`, which goes on until the run or the daemon ends.
fn begin(world: &World, name: &str, payload: Value) -> Child {
    let mut command = world.command(&["sop", "run", name, "--payload", &payload.to_string()]);
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The agent is another source than the owner, and its runs queue.
fn have_the_agent_start(world: &World, name: &str, payload: Value) {
    let before = runs(world, name).len();
    world.model.will([Reply::tool("sop_run", json!({"name": name, "payload": payload}))]);
    world.telegram.post(says(FAMILY, "@Rocky start it"));
    eventually("the run", || runs(world, name).len() > before);
}

fn runs(world: &World, name: &str) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&["sop", "runs", name, "--json"])).unwrap()
}

fn last(world: &World, name: &str) -> Value {
    runs(world, name).pop().unwrap_or_default()
}

#[track_caller]
fn ended(world: &World, name: &str) -> Value {
    eventually("the run to end", || last(world, name)["ended_at"].is_string());
    last(world, name)
}

/// What the newest run says that it waits for, once that begins so.
#[track_caller]
fn waiting(world: &World, name: &str, start: &str) -> Value {
    eventually(start, || last(world, name)["detail"].as_str().is_some_and(|it| it.starts_with(start)));
    last(world, name)["detail"].clone()
}

/// Each try's step and state.
fn trace(run: &Value) -> Vec<String> {
    let rows = run["steps"].as_array().unwrap().iter();
    rows.map(|it| format!("{} {}", it["number"], it["state"].as_str().unwrap())).collect()
}
