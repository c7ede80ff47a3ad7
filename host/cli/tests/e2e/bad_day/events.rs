//! Bursts of events, and devices and brokers that fail.

mod commands;
#[cfg(feature = "hardware")]
mod devices;
mod queue;

use rockpool_testkit::{OWNER, World, eventually};
use serde_json::{Value, json};

const SUBSCRIBED: &str = "Sending SUBACK to rockpool";
const ECHO: &str = r#"call: send_message {"text": "Heard {{$}}"}"#;
/// A step that lasts until the test calls [`open_gate`].
const GATE: &str = r#"call: shell {"command": "touch at-gate; until test -e gate; do sleep 0.05; done"}"#;

/// An approved, deterministic procedure of `family`. All that `settings` does not set has its default.
fn procedure(world: &World, name: &str, settings: &str, trigger: &str, steps: &[&str]) {
    let steps = (1..).zip(steps).map(|(number, step)| format!("{number}. **Step**\n   - {step}\n"));
    world.write(&format!("sops/{name}/SOP.md"), format!("## Steps\n{}", String::from_iter(steps)));
    let head = format!("[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'\n{settings}");
    world.write(&format!("sops/{name}/SOP.toml"), format!("{head}\n[[triggers]]\n{trigger}"));
    world.succeeds(&["sop", "approve", name]);
}

fn runs(world: &World, name: &str) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&["sop", "runs", name, "--json", "-n", "2000"])).unwrap()
}

fn states(world: &World, name: &str) -> Vec<Value> {
    runs(world, name).iter().map(|run| run["state"].clone()).collect()
}

#[track_caller]
fn wait_for_runs_to_end(world: &World) {
    world.wait_for_status("the runs to end", |it| {
        [&it["procedures"]["running"], &it["procedures"]["waiting"]] == [&json!(0); 2]
    });
    world.settle();
}

fn wait_at_gate(world: &World) {
    eventually("a run at the gate", || world.read("groups/family/at-gate").is_some());
}

fn open_gate(world: &World) {
    world.write("groups/family/gate", "");
}

/// The owner's messages that have these words.
fn told(world: &World, words: &str) -> Vec<String> {
    world.telegram.texts(OWNER).into_iter().filter(|it| it.contains(words)).collect()
}

#[track_caller]
fn wait_until_told(world: &World, words: &str) -> String {
    eventually(&format!("the owner to hear {words:?}"), || !told(world, words).is_empty());
    told(world, words).remove(0)
}
