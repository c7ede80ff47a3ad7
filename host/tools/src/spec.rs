//! A tool as the model is told of it.

use rockpool_ipc::ToolSpec;
use serde_json::{Map, Value, json};

/// A tool whose parameters are all required strings.
pub fn strings(name: &str, description: &str, parameters: &[&str]) -> ToolSpec {
    let properties: Map<_, _> =
        parameters.iter().map(|it| (it.to_string(), json!({"type": "string"}))).collect();
    ToolSpec::new(name, description, Value::Object(properties), parameters)
}
