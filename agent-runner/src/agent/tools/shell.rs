use anyhow::Result;
use serde_json::Value;

use super::{Context, Tool, process, string};

pub const TOOL: Tool = Tool {
    name: "shell",
    description: "Run a command with /bin/sh in the working directory and return its output. Each call is a \
                  new shell, with a time limit. Redirect the output of anything left in the background.",
    brief: "Run a shell command",
    required: &[("command", "string")],
    optional: &[],
    run: |context, input| Box::pin(run(context, input)),
};

async fn run(context: &Context<'_>, input: &Value) -> Result<String> {
    process::run(context, &["/bin/sh", "-c", string(input, "command")?]).await
}
