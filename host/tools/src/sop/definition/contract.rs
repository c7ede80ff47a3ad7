//! ZeroClaw's `- input:` and `- output:`: a JSON Schema for what a model's step is given, and for its reply. They are
//! lines of the step's text, so the model reads them too.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Step;

impl Step {
    /// A step is given the last output, or else the payload.
    pub(in crate::sop) fn check_input(&self, last: Option<&str>, payload: &Value) -> Result<()> {
        let Some(schema) = self.schema("input") else { return Ok(()) };
        check(&schema, &last.map_or_else(|| payload.clone(), parsed), "its input")
            .context("it is not as `input` says")
    }

    /// The reply, without the fence that a model may have put around its JSON.
    pub(in crate::sop) fn checked_output(&self, reply: String, is_tested: bool) -> Result<String> {
        let fenced = reply.trim().strip_prefix("```json").and_then(|it| it.strip_suffix("```"));
        let is_read = is_tested || self.schema("output").is_some();
        let reply = fenced.filter(|_| is_read).map_or(reply.clone(), |json| json.trim().into());
        if let Some(schema) = self.schema("output").filter(|it| it["type"] != "string") {
            check(&schema, &parsed(&reply), "the reply").context("it is not as `output` says")?;
        }
        Ok(reply)
    }

    pub(in crate::sop) fn schema(&self, key: &str) -> Option<Value> {
        let start = format!("- {key}:");
        let schema = self.body.lines().find_map(|line| serde_json::from_str(line.strip_prefix(&start)?).ok());
        schema.filter(Value::is_object)
    }
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

fn check(schema: &Value, value: &Value, place: &str) -> Result<()> {
    let is_of = |kind: &Value| match kind.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("number") => value.is_number(),
        Some("integer") => value.as_f64().is_some_and(|it| it.fract() == 0.0),
        Some("boolean") => value.is_boolean(),
        Some("null") => value.is_null(),
        _ => true,
    };
    let kinds = &schema["type"];
    ensure!(
        kinds.as_array().map_or(is_of(kinds), |it| it.iter().any(is_of)),
        "{place} must be of the type {kinds}"
    );
    ensure!(
        schema["enum"].as_array().is_none_or(|it| it.contains(value)),
        "{place} must be one of {}",
        schema["enum"]
    );
    for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        ensure!(value.get(key).is_some(), "{place} lacks `{key}`");
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        value.get(key).map_or(Ok(()), |it| check(inner, it, &format!("`{key}`")))?;
    }
    let mut items = value.as_array().into_iter().flatten().filter(|_| schema["items"].is_object());
    items.try_for_each(|it| check(&schema["items"], it, &format!("an item of {place}")))
}
