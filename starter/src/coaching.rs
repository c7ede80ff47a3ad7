//! What the model is shown before a request for action. Left to the tools' own descriptions, it invents
//! folders, reads files that it was asked to write, and renames by editing.

use serde_json::{Value, json};

use crate::prompt::Prompt;
use crate::wire::{Call, Step, Tool};

/// `tool` as the model is to see it, if at all.
pub fn reword(mut tool: Tool) -> Option<Tool> {
    let description = match tool.name.as_str() {
        "shell" => "Run a shell command, such as rm, mv, mkdir, df or date",
        "file_read" => "Show what an existing file says",
        "file_write" => "Create a file, or save, put or write text in it",
        "file_edit" => return None,
        _ => return Some(tool),
    };
    tool.description = description.into();
    Some(tool)
}

/// How the reply to this last step begins. After earlier writes, the model may only report that it read the file.
pub fn start_of_reply(Step { call, .. }: &Step) -> String {
    let path = call.arguments.get("path").and_then(Value::as_str).filter(|_| call.name == "file_read");
    path.map(|path| format!("{path} says:")).unwrap_or_default()
}

/// The system message, and worked examples of those tools that are on offer.
pub fn opening(tools: &[Tool]) -> Prompt {
    let mut prompt = Prompt::with_tools(tools);
    let mut example = |message, name: &str, arguments: Value, result, reply| {
        if tools.iter().any(|tool| tool.name == name) {
            let call =
                Call { name: name.into(), arguments: arguments.as_object().cloned().unwrap_or_default() };
            let before = std::mem::take(&mut prompt);
            prompt = before.message("user", message).finished_call(&call, result).message("assistant", reply);
        }
    };
    example(
        "rename x.md to y.md",
        "shell",
        json!({"command": "mv x.md y.md"}),
        "(no output)",
        "I ran `mv x.md y.md`.",
    );
    example("delete y.md", "shell", json!({"command": "rm y.md"}), "(no output)", "I ran `rm y.md`.");
    example(
        "Could you put the words good night into night.md?",
        "file_write",
        json!({"path": "night.md", "content": "good night"}),
        "Wrote 10 bytes to night.md",
        "I wrote \"good night\" to night.md.",
    );
    example(
        "show me night.md",
        "file_read",
        json!({"path": "night.md"}),
        "good night",
        "night.md says: good night",
    );
    prompt
}
