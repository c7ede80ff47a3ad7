//! A tool as the model is told of it.

use rockpool_ipc::ToolSpec;
use serde_json::{Map, Value, json};

pub fn object(name: &str, description: &str, properties: Value, required: &[&str]) -> ToolSpec {
    let input_schema = json!({"type": "object", "properties": properties, "required": required});
    ToolSpec { name: name.into(), description: description.into(), input_schema }
}

/// A tool whose parameters are all required strings.
pub fn strings(name: &str, description: &str, parameters: &[&str]) -> ToolSpec {
    let properties: Map<_, _> =
        parameters.iter().map(|it| (it.to_string(), json!({"type": "string"}))).collect();
    object(name, description, Value::Object(properties), parameters)
}
