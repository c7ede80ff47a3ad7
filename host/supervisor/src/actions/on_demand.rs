//! Tools that the prompt only names. The model reads one's spec with `tool_help`, and uses it through `tool_call`.
//!
//! Neither is an action of its own: policy and the receipt see the tool that is called.

use anyhow::{Context, Result};
use rockpool_ipc::ToolSpec;
use rockpool_ipc::arguments::coerce;
use rockpool_ipc::text::shorten;
use serde_json::{Value, json};

use super::RunContext;

pub(super) const HELP: &str = "tool_help";
pub(super) const CALL: &str = "tool_call";
const MAX_HINT_BYTES: usize = 48;

/// The pair that stands in for `tools`. It does not change when one is looked up, so a cached prompt stays valid.
pub(crate) fn stand_ins(tools: &[ToolSpec]) -> Vec<ToolSpec> {
    if tools.is_empty() {
        return Vec::new();
    }
    let hints: String = tools.iter().map(|it| format!("\n{}: {}", it.name, hint(it))).collect();
    let names: Vec<_> = tools.iter().map(|it| &it.name).collect();
    let help = format!("Learn how to use one of these further tools.{hints}");
    let call = json!({"tool": {"type": "string", "enum": names}, "arguments": {"type": "object"}});
    vec![
        ToolSpec::new(HELP, &help, json!({"tool": {"type": "string"}}), &["tool"]),
        ToolSpec::new(CALL, "Call a tool as tool_help describes it.", call, &["tool", "arguments"]),
    ]
}

/// The first clause of its description.
fn hint(tool: &ToolSpec) -> String {
    shorten(tool.description.split(['.', ':', ';', '\n']).next().unwrap_or_default(), MAX_HINT_BYTES).into()
}

impl RunContext {
    /// The answer to `tool_help`.
    pub(super) fn tool_help(&self, input: &Value) -> Result<String> {
        Ok(json!(self.named_on_demand(input)?).to_string())
    }

    /// The tool and the input that a `tool_call` stands for.
    pub(super) fn unwrap_call(&self, input: &Value) -> Result<(String, Value)> {
        let input = coerce(&json!({"properties": {"arguments": {"type": "object"}}}), input, &[])?;
        let arguments = input.get("arguments").cloned().unwrap_or_else(|| json!({}));
        Ok((self.named_on_demand(&input)?.name, arguments))
    }

    fn named_on_demand(&self, input: &Value) -> Result<ToolSpec> {
        let offered = self.offered().into_iter().filter(|(tool, _)| tool.on_demand());
        let specs: Vec<_> = offered.map(|(_, spec)| spec).collect();
        specs.iter().find(|it| input["tool"] == it.name.as_str()).cloned().with_context(|| {
            let names: Vec<_> = specs.iter().map(|it| it.name.as_str()).collect();
            format!("refused: `tool` is one of: {}. Call any other directly", names.join(", "))
        })
    }
}
