//! The other ways in which models spell a proposal, where it is plain what they meant.

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// Each key, and what else it is called.
const TOP: [(&str, &str); 5] = [
    ("triggers", "trigger"),
    ("steps", "actions"),
    ("on_failure", "on_error"),
    ("mode", "execution_mode"),
    ("cooldown", "cooldown_secs cooldown_seconds"),
];
const TRIGGER: [(&str, &str); 6] = [
    ("type", "platform kind"),
    ("name", "device devices names entity entity_id"),
    ("condition", "if when"),
    ("expression", "cron schedule"),
    ("for", "hold duration"),
    ("edge", "once"),
];
const STEP: [(&str, &str); 9] = [
    ("title", "name"),
    ("body", "prompt description"),
    // ZeroClaw's `when` is judged after the step, which no model means by it.
    ("if", "condition when"),
    ("wait", "delay sleep"),
    ("wait_for", "wait_until"),
    ("escalate", "escalate_to"),
    ("retry", "retries"),
    ("on_failure", "on_error"),
    ("next", "goto"),
];
const CALL: [(&str, &str); 2] = [("tool", "name"), ("args", "arguments input parameters")];

/// A list, which may have come as its one item or as JSON in a string.
pub(super) fn list(value: Option<Value>) -> Vec<Value> {
    match value.map(unwrapped) {
        Some(Value::Array(items)) => items.into_iter().map(unwrapped).collect(),
        one => Vec::from_iter(one),
    }
}

fn unwrapped(value: Value) -> Value {
    let inside = value.as_str().and_then(|it| serde_json::from_str::<Value>(it).ok());
    inside.filter(|it| it.is_array() || it.is_object()).unwrap_or(value)
}

/// Without the fields that hold nothing, and with each under its proper key.
fn tidy(mut fields: Object, keys: &[(&str, &str)]) -> Object {
    fields.retain(|_, it| !(it.is_null() || it == "" || *it == json!([]) || *it == json!({})));
    for (key, others) in keys {
        if !fields.contains_key(*key)
            && let Some(value) = others.split(' ').find_map(|other| fields.shift_remove(other))
        {
            fields.insert((*key).into(), value);
        }
    }
    fields
}

/// Reads "true" and "3" as what they say.
fn unquote(fields: &mut Object, keys: &[&str]) {
    for (_, value) in fields.iter_mut().filter(|it| keys.contains(&it.0.as_str())) {
        if let Some(read) = value.as_str().and_then(|it| it.trim().to_lowercase().parse().ok()) {
            *value = read;
        }
    }
}

pub(super) fn top(fields: Object) -> Object {
    let mut fields = tidy(fields, &TOP);
    unquote(&mut fields, &["preview", "max_concurrent", "cooldown"]);
    if let Some(Value::String(name)) = fields.get_mut("name") {
        *name = name.to_lowercase().split_whitespace().collect::<Vec<_>>().join("-");
    }
    fields
}

pub(super) fn trigger(fields: Object) -> Object {
    let mut fields = tidy(fields, &TRIGGER);
    unquote(&mut fields, &["edge"]);
    fields.retain(|key, value| {
        !(key == "edge" && *value == false || key == "offset" && (*value == 0 || value == "0"))
    });
    let told_by = [
        ("name", "device"),
        ("expression", "cron"),
        ("event", "sun"),
        ("topic", "mqtt"),
        ("path", "webhook"),
    ];
    let implied = told_by.into_iter().find(|it| fields.contains_key(it.0)).map(|it| it.1);
    let kind =
        fields.get("type").and_then(Value::as_str).or(implied).unwrap_or_default().trim().to_lowercase();
    let kind = match kind.as_str() {
        "sunrise" | "sunset" => {
            fields.entry("event").or_insert(kind.as_str().into());
            "sun"
        }
        "state" | "sensor" => "device",
        "time" | "schedule" => "cron",
        kind => kind,
    };
    let at = fields.get("at").and_then(Value::as_str).and_then(|it| it.parse::<jiff::civil::Time>().ok());
    if let Some(at) = at.filter(|_| ["cron", ""].contains(&kind) && !fields.contains_key("expression")) {
        fields.shift_remove("at");
        fields.insert("expression".into(), format!("{} {} * * *", at.minute(), at.hour()).into());
        fields.insert("type".into(), "cron".into());
    } else if !kind.is_empty() {
        fields.insert("type".into(), kind.into());
    }
    fields
}

pub(super) fn step(fields: Object) -> Object {
    let mut fields = tidy(fields, &STEP);
    unquote(&mut fields, &["retry", "checkpoint", "requires_confirmation"]);
    let beside = ["args", "arguments"].iter().find_map(|key| fields.shift_remove(*key));
    let call =
        fields.shift_remove("call").or_else(|| fields.shift_remove("tool")).map(|it| self::call(it, beside));
    if let Some(Value::String(names)) = fields.get("escalate") {
        fields["escalate"] = names.split(',').map(str::trim).collect();
    }
    let does = ["wait", "wait_for", "acknowledge", "set"].into_iter().find(|key| fields.contains_key(*key));
    let title = call.as_ref().and_then(|it| it["tool"].as_str()).or(does).unwrap_or("step").replace('_', " ");
    fields.entry("title").or_insert(title.into());
    fields.extend(call.map(|it| ("call".into(), it)));
    fields
}

/// `beside` are arguments that stood next to the tool's name.
fn call(call: Value, beside: Option<Value>) -> Value {
    let mut fields = match unwrapped(call) {
        Value::Object(fields) => tidy(fields, &CALL),
        // As SOP.md has it.
        Value::String(text) => {
            let (tool, args) = text.split_at(text.find('{').unwrap_or(text.len()));
            tidy(
                [("tool".into(), tool.trim().into()), ("args".into(), args.into())].into_iter().collect(),
                &[],
            )
        }
        other => return other,
    };
    let args = fields.shift_remove("args").or(beside).map(unwrapped);
    // A model reaches some tools only through this one. A step names them directly.
    if fields.get("tool").is_some_and(|it| it == "tool_call")
        && let Some(inner @ Value::Object(_)) = args
    {
        return self::call(inner, None);
    }
    fields.extend(args.map(|it| ("args".into(), it)));
    fields.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(by: fn(Object) -> Object, sent: Value) -> Value {
        by(sent.as_object().unwrap().clone()).into()
    }

    #[test]
    fn what_is_plainly_meant_gets_its_proper_form() {
        for (sent, meant) in [
            (json!({"type": "Sunset", "offset": 0}), json!({"type": "sun", "event": "sunset"})),
            (json!({"type": "time", "at": "23:05"}), json!({"type": "cron", "expression": "5 23 * * *"})),
            (
                json!({"entity_id": ["a"], "once": "True"}),
                json!({"type": "device", "name": ["a"], "edge": true}),
            ),
        ] {
            assert_eq!(read(trigger, sent), meant);
        }
        let chart = json!({"tool": "chart", "args": {"name": "a"}});
        for sent in [
            json!({"call": "chart", "args": r#"{"name": "a"}"#, "if": ""}),
            json!({"call": {"name": "chart", "input": {"name": "a"}}}),
            json!({"call": {"tool": "tool_call", "args": {"tool": "chart", "arguments": {"name": "a"}}}}),
        ] {
            assert_eq!(read(step, sent), json!({"title": "chart", "call": chart}));
        }
    }
}
