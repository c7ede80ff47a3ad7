//! A server's list of tools, made safe to show to any model.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use rmcp::model::{PaginatedRequestParams, Tool};
use rmcp::{Peer, RoleClient};
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::{prefix, shorten};
use rockpool_supervisor::policy;
use serde_json::{Value, json};

use super::MAX_MESSAGE_BYTES;

pub(super) const MAX_SPEC_BYTES: usize = 16 << 10;
const MAX_TOOLS: usize = 500;
const MAX_PAGES: usize = 50;
const MAX_OWN_NAME_BYTES: usize = 128;
/// What every provider takes.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 2000;
const MAX_SCHEMA_DEPTH: usize = 12;

pub(super) struct Listed {
    /// What the server calls it.
    pub own_name: String,
    pub spec: ToolSpec,
    pub bytes: usize,
    /// Whether its schema may go in a request. One that a provider refused would fail every turn.
    pub plain: bool,
}

/// In the order of their names.
pub(super) async fn list(server: &str, peer: &Peer<RoleClient>) -> Result<Vec<Arc<Listed>>> {
    let (mut tools, mut cursor, mut left_out, mut bytes) = (BTreeMap::new(), None, 0, 0);
    for _ in 0..MAX_PAGES {
        let page = peer.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor))).await?;
        bytes += serde_json::to_string(&page)?.len();
        ensure!(bytes <= MAX_MESSAGE_BYTES, "its list of tools is over {MAX_MESSAGE_BYTES} bytes");
        ensure!(tools.len() + left_out + page.tools.len() <= MAX_TOOLS, "it has over {MAX_TOOLS} tools");
        for tool in &page.tools {
            match Listed::new(server, tool).filter(|it| !tools.contains_key(&it.spec.name)) {
                Some(tool) => drop(tools.insert(tool.spec.name.clone(), Arc::new(tool))),
                None => left_out += 1,
            }
        }
        cursor = page.next_cursor.filter(|it| !it.is_empty());
        if cursor.is_none() {
            if left_out > 0 {
                tracing::warn!(
                    "{left_out} tools of the MCP server {server} are left out: each is over {MAX_SPEC_BYTES} bytes, \
                     has a name of over {MAX_OWN_NAME_BYTES}, or shares its name"
                );
            }
            return Ok(tools.into_values().collect());
        }
    }
    bail!("its list of tools is over {MAX_PAGES} pages")
}

impl Listed {
    fn new(server: &str, tool: &Tool) -> Option<Self> {
        let mut name = format!("{server}__{}", safe(&tool.name));
        if name.len() > MAX_NAME_BYTES {
            name = format!(
                "{}_{:08x}",
                prefix(&name, MAX_NAME_BYTES - 9),
                crc32fast::hash(tool.name.as_bytes())
            );
        }
        let description = tool.description.as_deref().map(str::trim).filter(|it| !it.is_empty());
        let description = shorten(description.unwrap_or(&name), MAX_DESCRIPTION_BYTES).into_owned();
        let mut schema = (*tool.input_schema).clone();
        schema.shift_remove("$schema");
        schema.entry("properties").or_insert(json!({}));
        let whole = ["anyOf", "oneOf", "allOf", "enum", "$ref"].iter().all(|key| !schema.contains_key(*key));
        let input_schema = Value::Object(schema);
        let plain = whole && input_schema["type"] == "object" && is_plain(&input_schema, &input_schema, 0);
        let spec = ToolSpec { name, description, input_schema };
        let bytes = json!(spec).to_string().len();
        let fits = bytes <= MAX_SPEC_BYTES && (1..=MAX_OWN_NAME_BYTES).contains(&tool.name.len());
        fits.then(|| Self { own_name: tool.name.to_string(), spec, bytes, plain })
    }

    pub fn fits(&self, pattern: &str) -> bool {
        policy::names(&pattern.split('*').map(safe).collect::<Vec<_>>().join("*"), &safe(&self.own_name))
    }
}

fn safe(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Whether it uses only the common keywords, each in its proper form.
fn is_plain(schema: &Value, root: &Value, depth: usize) -> bool {
    const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];
    let inner = |it: &Value| is_plain(it, root, depth + 1);
    let is_type = |it: &Value| it.as_str().is_some_and(|it| TYPES.contains(&it));
    let is_scalar = |it: &Value| !it.is_array() && !it.is_object();
    let is_key = |it: &str| (1..=MAX_NAME_BYTES).contains(&it.len()) && safe(it) == it;
    let distinct = |list: &[Value]| list.iter().enumerate().all(|(at, it)| !list[..at].contains(it));
    let keyword = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        ("type", Value::Array(list)) => !list.is_empty() && list.iter().all(is_type) && distinct(list),
        ("type", _) => is_type(value),
        ("title" | "description" | "format", Value::String(_)) => true,
        ("properties" | "$defs", Value::Object(named)) => {
            named.iter().all(|(key, it)| is_key(key) && inner(it))
        }
        ("$ref", Value::String(to)) => {
            to.strip_prefix("#/$defs/").is_some_and(|it| root["$defs"][it].is_object())
        }
        ("anyOf" | "oneOf" | "allOf", Value::Array(list)) => !list.is_empty() && list.iter().all(inner),
        ("additionalProperties" | "uniqueItems" | "deprecated", Value::Bool(_)) => true,
        ("items" | "additionalProperties" | "propertyNames", _) => inner(value),
        ("required", Value::Array(list)) => {
            list.len() <= 100 && list.iter().all(Value::is_string) && distinct(list)
        }
        ("enum", Value::Array(list)) => !list.is_empty() && list.iter().all(is_scalar),
        ("default" | "examples", Value::Array(list)) => list.iter().all(is_scalar),
        ("default", Value::Object(named)) => named.values().all(is_scalar),
        ("default" | "const", _) => is_scalar(value),
        ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", Value::Number(_)) => true,
        ("minLength" | "maxLength" | "minItems" | "maxItems", _) => value.is_u64(),
        _ => false,
    };
    let says_its_items = schema["type"] != "array" || schema["items"].is_object();
    depth <= MAX_SCHEMA_DEPTH && says_its_items && schema.as_object().is_some_and(|it| it.iter().all(keyword))
}
