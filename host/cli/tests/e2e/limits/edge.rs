//! Trying something at its limit, and one past it.

use rockpool_testkit::{OWNER, Reply, World};
use serde_json::Value;

use crate::{ask, stopped};

/// What was said, of a success or of a refusal.
pub type Tried = Result<String, String>;

/// `attempt` succeeds with `limit`, and with one more is refused in these words.
#[track_caller]
pub fn holds(limit: usize, words: &str, mut attempt: impl FnMut(usize) -> Tried) {
    if let Err(error) = attempt(limit) {
        panic!("{limit} was refused: {error:.500}");
    }
    match attempt(limit + 1) {
        Ok(said) => panic!("one over {limit} was taken: {said:.500}"),
        Err(error) => assert!(error.contains(words), "{words:?} is not in: {error:.500}"),
    }
}

/// `text`, with its `~` replaced by as many `x` as make it so many bytes long.
pub fn padded(text: &str, bytes: usize) -> String {
    text.replace('~', &"x".repeat(bytes + 1 - text.len()))
}

pub fn command(world: &World, arguments: &[&str]) -> Tried {
    let output = world.run(arguments);
    if output.status.success() { Ok(output.stdout) } else { Err(output.stderr) }
}

/// An install that asks for no approval, and whose model has room for any result.
pub fn unhindered(more: &[(&str, &str)]) -> World {
    let mut world = stopped();
    world.configure("autonomy", "level = 'full'");
    world.configure("providers.main", "context_window = 1000000");
    more.iter().for_each(|(table, toml)| world.configure(table, toml));
    world.start();
    world
}

/// One turn in `main` that calls the tool with each input. It fails if any call does.
#[track_caller]
pub fn tool(world: &World, name: &str, inputs: impl IntoIterator<Item = Value>) -> Tried {
    let calls = inputs.into_iter().fold(Reply::text(""), |reply, input| reply.and_tool(name, input));
    world.model.will([calls, Reply::text("Done.")]);
    let request = ask(world, OWNER, "go");
    let blocks = request.body["messages"].as_array().unwrap().last().unwrap()["content"].as_array().unwrap();
    let said = request.tool_results().join("\n");
    if blocks.iter().any(|it| it["is_error"] == true) { Err(said) } else { Ok(said) }
}
