//! Making, checking, trying and looking after procedures.

mod checks;
mod dry_runs;
mod looking_after;

use rockpool_testkit::{Board, FAMILY, OWNER, Reply, World, eventually, says};
use serde_json::Value;

use crate::stopped;

type Who = (i64, &'static str);
const OLIVE: Who = (OWNER, "Olive");

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    let missing: Vec<_> = parts.iter().filter(|it| !text.contains(**it)).collect();
    assert!(missing.is_empty(), "{missing:#?} not in:\n{text}");
}

/// The family has a thermometer and a heater. The safe's sensor is only `main`'s.
fn house() -> (World, Board) {
    let (mut world, board) = (stopped(), Board::start());
    let (port, sensor) = (board.path(), world.home().join("reading"));
    world.write("reading", "20\n");
    world.configure(
        "hardware",
        &format!(
            "boards.shed = {{ port = {port:?}, timeout_ms = 10000 }}
             pins.heater = {{ board = 'shed', pin = 5, direction = 'output', groups = ['family'] }}
             sensors.lounge = {{ path = {sensor:?}, groups = ['family'] }}
             sensors.safe = {{ path = {sensor:?}, groups = ['main'] }}"
        ),
    );
    (world, board)
}

fn start_with_readings(world: &mut World) {
    world.start();
    eventually("a reading", || world.succeeds(&["device", "list", "--json"]).contains("\"value\": 20"));
}

/// `steps` has the bullets of each.
fn write(world: &World, name: &str, manifest: &str, steps: &[&str]) {
    let head = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'";
    world.write(&format!("sops/{name}/SOP.toml"), format!("{head}\n{manifest}"));
    let step = |(number, it): (u32, &&str)| {
        format!("{number}. **Step {number}**\n   - {}\n", it.replace('\n', "\n   - "))
    };
    world.write(
        &format!("sops/{name}/SOP.md"),
        format!("## Steps\n{}", String::from_iter((1..).zip(steps).map(step))),
    );
}

/// Has the model make one call in the family's chat. With a `button`, the owner is asked and presses it. Returns the
/// question and the call's result.
#[track_caller]
fn call(world: &World, who: Who, (tool, input): (&str, Value), button: Option<&str>) -> (String, String) {
    let (answer, asked) =
        (format!("Seen to {}.", world.model.requests().len()), world.telegram.prompts(FAMILY).len());
    world.model.will([Reply::tool(tool, input), Reply::text(&answer)]);
    world.telegram.post(says(FAMILY, "@Rocky cancel or see to it").from(who.0, who.1));
    let has_answered = || world.telegram.texts(FAMILY).iter().any(|it| it.contains(&answer));
    eventually("a question or the answer", || has_answered() || world.telegram.prompts(FAMILY).len() > asked);
    let prompt = world.telegram.prompts(FAMILY).into_iter().nth(asked);
    if let Some(prompt) = &prompt {
        world.telegram.press(prompt, button.unwrap_or_else(|| panic!("asked: {}", prompt.text)), OWNER);
    }
    eventually("the answer", has_answered);
    world.settle();
    let result = world.model.requests().pop().unwrap().tool_results().pop().unwrap();
    assert_eq!(prompt.is_some(), button.is_some(), "{result}");
    (prompt.map(|it| it.text).unwrap_or_default(), result)
}
