//! Makes `openapi.json` from the handlers' signatures. The result is kept in the repository, so that the dashboard's
//! check needs no compiler and the daemon carries no generator. `ROCKPOOL_WRITE_REFERENCES=1` writes it anew.

use std::collections::BTreeSet;

use axum::http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, ReplaceConstValue, Transform};
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::input::{Body, Path, Query};
use super::*;

/// The document's frame, and the routes whose answers are not JSON made from a type.
const UNTYPED: &str = include_str!("untyped.json");

#[test]
fn the_contract_is_what_the_types_give() {
    let made = serde_json::to_string_pretty(&document()).unwrap() + "\n";
    if std::env::var_os("ROCKPOOL_WRITE_REFERENCES").is_some() {
        return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/openapi.json"), made).unwrap();
    }
    assert!(made == OPENAPI, "openapi.json is stale; run this test with ROCKPOOL_WRITE_REFERENCES=1");
}

/// The end-to-end tests compare the methods and the answers.
#[test]
fn the_contract_names_exactly_the_routes() {
    let contract = document();
    let named: BTreeSet<_> = contract["paths"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(named, table().into_iter().map(|(path, _)| path).chain(["/webhook/{chat}"]).collect());
}

fn document() -> Value {
    let mut api = Document::new();
    api.add(
        "POST /api/pair",
        session::pair,
        201,
        "pair",
        "Trade the code of a `rockpool dashboard` link, once, for a token",
    );
    api.add("GET /api/session", session::show, 200, "getSession", "The token in use, and the assistant");
    api.add("DELETE /api/session", session::end, 200, "signOut", "Revoke the token in use");
    api.add("GET /api/status", control::status, 200, "getStatus", "What `rockpool status --json` gives");
    api.add("GET /api/estop", control::stop_state, 200, "getStop", "Whether the emergency stop is on");
    api.add("POST /api/estop", control::stop, 200, "stop", "Stop everything");
    api.add("POST /api/resume", control::resume, 200, "resume", "End the emergency stop");
    api.add("GET /api/groups", chats::groups, 200, "listGroups", "The groups and their sandboxes");
    api.add(
        "POST /api/groups/{group}/messages",
        chats::send,
        202,
        "sendMessage",
        "Say something as the owner, in the group's terminal chat",
    );
    api.add(
        "POST /api/groups/{group}/uploads",
        files::upload,
        201,
        "uploadFile",
        "Store a file of up to `media.max_mb`, to pass among a message's `files`",
    );
    api.add(
        "GET /api/messages/{id}",
        history::message,
        200,
        "getMessage",
        "A message by its `seq`, with its fate and replies",
    );
    api.add("GET /api/chats", chats::list, 200, "listChats", "Every chat, the last heard from first");
    api.add(
        "GET /api/chats/{chat}/messages",
        history::page,
        200,
        "getHistory",
        "What was said in a chat, in both directions",
    );
    api.add("GET /api/memory", memory::list, 200, "listMemories", "Memories");
    api.add(
        "GET /api/memory/search",
        memory::search,
        200,
        "searchMemories",
        "Search a group's memories as its agent does, best first",
    );
    api.add(
        "POST /api/groups/{group}/memory",
        memory::store,
        201,
        "storeMemory",
        "Store a memory. It supersedes one with the same key",
    );
    api.add(
        "DELETE /api/groups/{group}/memory",
        memory::forget,
        200,
        "forgetMemory",
        "Erase a memory, also from history and receipts",
    );
    api.add("GET /api/tasks", tasks::list, 200, "listTasks", "Tasks, oldest first");
    api.add(
        "POST /api/groups/{group}/tasks",
        tasks::create,
        201,
        "createTask",
        "Schedule a prompt. Give one of `cron`, `every` and `at`",
    );
    api.add("POST /api/tasks/{id}/pause", tasks::pause, 200, "pauseTask", "Start no more runs");
    api.add("POST /api/tasks/{id}/resume", tasks::resume, 200, "resumeTask", "Go on from the next due time");
    api.add("POST /api/tasks/{id}/cancel", tasks::cancel, 200, "cancelTask", "End a task for good");
    api.add("GET /api/task-runs", tasks::runs, 200, "listTaskRuns", "Tasks' runs, newest first");
    api.add("GET /api/procedures", procedures::list, 200, "listProcedures", "Procedures");
    api.add(
        "GET /api/procedures/{name}",
        procedures::explain,
        200,
        "explainProcedure",
        "One, in plain words",
    );
    api.add(
        "DELETE /api/procedures/{name}",
        procedures::delete,
        200,
        "deleteProcedure",
        "Set its folder aside",
    );
    api.add(
        "GET /api/procedures/{name}/dry-run",
        procedures::dry_run,
        200,
        "dryRun",
        "What it would have done last week",
    );
    api.add(
        "POST /api/procedures/{name}/pause",
        procedures::pause,
        200,
        "pauseProcedure",
        "Start no more runs",
    );
    api.add("POST /api/procedures/{name}/resume", procedures::resume, 200, "resumeProcedure", "End a pause");
    api.add(
        "POST /api/procedures/{name}/runs",
        procedures::start,
        202,
        "startProcedure",
        "Start a procedure as the owner",
    );
    api.add(
        "GET /api/procedure-runs",
        procedures::runs,
        200,
        "listProcedureRuns",
        "Procedures' runs with their steps, newest first",
    );
    api.add("GET /api/procedure-runs/{id}", procedures::run, 200, "getProcedureRun", "One run");
    api.add(
        "POST /api/procedure-runs/{id}/cancel",
        procedures::cancel,
        200,
        "cancelProcedureRun",
        "End a run that is under way",
    );
    api.add("GET /api/devices", devices::list, 200, "listDevices", "Devices with their last states, by name");
    api.add(
        "GET /api/devices/{name}/history",
        devices::history,
        200,
        "getDeviceHistory",
        "The peaks and changes of a device's fields",
    );
    api.add("GET /api/approvals", control::approvals, 200, "listApprovals", "What waits for an owner");
    api.add("POST /api/approvals/{token}", control::answer, 200, "answerApproval", "Answer an approval");
    api.add(
        "GET /api/checkpoints",
        checkpoints::list,
        200,
        "listCheckpoints",
        "What has changed files, newest first",
    );
    api.add("GET /api/checkpoints/{id}", checkpoints::diff, 200, "getCheckpoint", "Its first 500 changes");
    api.add(
        "POST /api/checkpoints/{id}/undo",
        checkpoints::undo,
        200,
        "undoCheckpoint",
        "Take back its changes, and keep later edits. 409 while its run is writing",
    );
    api.add(
        "POST /api/checkpoints/{id}/restore",
        checkpoints::restore,
        200,
        "restoreCheckpoint",
        "Make its folders as they were before it",
    );
    api.add("GET /api/receipts", records::receipts, 200, "listReceipts", "Receipts");
    api.add(
        "POST /api/receipts/verify",
        records::verify,
        200,
        "verifyReceipts",
        "Check the whole chain. A broken one is a 200 with `faults`",
    );
    api.add(
        "GET /api/usage",
        records::usage,
        200,
        "getUsage",
        "Tokens and cost by day, group and model, oldest first",
    );
    api.add("GET /api/config", config::show, 200, "getConfig", "config.toml without its secrets");
    api.add(
        "PUT /api/config",
        config::save,
        200,
        "saveConfig",
        "Check and save config.toml. 409 if it changed since `version`, 400 if it is not valid",
    );
    api.add(
        "POST /api/config/check",
        config::check,
        200,
        "checkConfig",
        "Check a text as `rockpool config check` would, and save nothing",
    );
    api.finish()
}

struct Document {
    json: Value,
    answers: SchemaGenerator,
}

impl Document {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let mut answers =
            settings.with(|it| it.definitions_path = "/components/schemas".into()).into_generator();
        answers.subschema_for::<Refusal>();
        Self { json: serde_json::from_str(UNTYPED).unwrap(), answers }
    }

    fn add<I, H: Handler<I>>(&mut self, route: &str, _: H, status: u16, id: &str, summary: &str) {
        let (method, path) = route.split_once(' ').unwrap();
        let mut operation = json!({"operationId": id, "summary": summary});
        H::describe_inputs(path, &mut operation);
        let reason = StatusCode::from_u16(status).unwrap().canonical_reason();
        let answer = plain(H::Output::schema(&mut self.answers));
        operation["responses"] = json!({
            status.to_string(): {"description": reason, "content": content(answer)},
            "default": {"$ref": "#/components/responses/Refusal"},
        });
        self.json["paths"][path][method.to_lowercase()] = operation;
    }

    /// Adds the named schemas, and what the types cannot say.
    fn finish(mut self) -> Value {
        let mut named = self.answers.take_definitions(false);
        for (at, name) in ["Message", "Send"].into_iter().enumerate() {
            let variant = std::mem::replace(&mut named["HistoryItem"]["oneOf"][at], reference(name));
            named.insert(name.into(), variant);
        }
        for (name, schema) in named {
            self.json["components"]["schemas"][name] = plain(schema.try_into().unwrap());
        }
        // These two are read from the database as text.
        let schemas = &mut self.json["components"]["schemas"];
        schemas["Send"]["properties"]["kind"]["enum"] = json!(["reply", "message", "notice", "draft"]);
        schemas["UsageLine"]["properties"]["day"]["format"] = json!("date");
        let paths = &mut self.json["paths"];
        paths["/api/pair"]["post"]["security"] = json!([]);
        // These two never answer with a send.
        paths["/api/messages/{id}"]["get"]["responses"]["200"]["content"] = content(reference("Message"));
        paths["/api/groups/{group}/messages"]["post"]["responses"]["202"]["content"] =
            content(reference("Message"));
        // Only a change to a task can do without a prompt.
        let new_task = &mut paths["/api/groups/{group}/tasks"]["post"]["requestBody"];
        new_task["required"] = json!(true);
        new_task["content"]["application/json"]["schema"]["required"] = json!(["prompt"]);
        self.json
    }
}

trait Handler<Inputs> {
    type Output: Output;

    fn describe_inputs(path: &str, operation: &mut Value);
}

macro_rules! handler_of {
    ($($input:ident)*) => {
        impl<F: Fn($($input),*) -> R, R: Future<Output: Output>, $($input: Input),*> Handler<($($input,)*)> for F {
            type Output = R::Output;

            fn describe_inputs(path: &str, operation: &mut Value) {
                $($input::describe(path, operation);)*
            }
        }
    };
}
handler_of!(A);
handler_of!(A B);
handler_of!(A B C);
handler_of!(A B C D);

/// A handler's argument.
trait Input {
    fn describe(_path: &str, _operation: &mut Value) {}
}

impl Input for App {}

impl<T> Input for Extension<T> {}

impl Input for axum::body::Bytes {
    fn describe(_: &str, operation: &mut Value) {
        let content = json!({"application/octet-stream": {"schema": {}}});
        operation["requestBody"] = json!({"required": true, "content": content});
    }
}

impl<T: JsonSchema> Input for Path<T> {
    fn describe(path: &str, operation: &mut Value) {
        let name = path.split(['{', '}']).nth(1).unwrap();
        let parameter = json!({"name": name, "in": "path", "required": true, "schema": taken::<T>()});
        push(&mut operation["parameters"], parameter);
    }
}

impl<T: JsonSchema> Input for Query<T> {
    fn describe(_: &str, operation: &mut Value) {
        let query = taken::<T>();
        for (name, schema) in query["properties"].as_object().unwrap() {
            let required = list(&query["required"]).contains(&json!(name));
            let schema = without_null(schema.clone());
            let parameter = json!({"name": name, "in": "query", "required": required, "schema": schema});
            push(&mut operation["parameters"], parameter);
        }
    }
}

impl<T: JsonSchema> Input for Body<T> {
    fn describe(_: &str, operation: &mut Value) {
        let body = taken::<T>();
        operation["requestBody"] = json!({"required": body["required"].is_array(), "content": content(body)});
    }
}

/// What a handler returns.
trait Output {
    fn schema(generator: &mut SchemaGenerator) -> Schema;
}

impl<T: JsonSchema> Output for Json<T> {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl<T: Output> Output for (StatusCode, T) {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        T::schema(generator)
    }
}

impl<T: Output> Output for Result<T, Refusal> {
    fn schema(generator: &mut SchemaGenerator) -> Schema {
        T::schema(generator)
    }
}

/// What a request may give for a `T`.
fn taken<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    plain(settings.into_generator().subschema_for::<T>())
}

/// In the few keywords that the dashboard's types and the end-to-end tests know.
fn plain(mut schema: Schema) -> Value {
    let mut no_booleans = ReplaceBoolSchemas::default();
    no_booleans.skip_additional_properties = true;
    no_booleans.transform(&mut schema);
    ReplaceConstValue::default().transform(&mut schema);
    RecursiveTransform(merge_variants).transform(&mut schema);
    schema.to_value()
}

/// Makes one list of an enum's words, or one object of its variants' fields. Named variants stay apart.
fn merge_variants(schema: &mut Schema) {
    let mut whole = schema.clone().to_value();
    let variants = list(&whole["oneOf"]);
    let Some(kind) = variants.first().and_then(|it| it.get("type")) else { return };
    whole.as_object_mut().unwrap().shift_remove("oneOf");
    whole["type"] = kind.clone();
    for variant in &variants {
        list(&variant["enum"]).into_iter().for_each(|word| push(&mut whole["enum"], word));
        for (name, field) in variant["properties"].as_object().into_iter().flatten() {
            match &mut whole["properties"][name] {
                first @ Value::Null => *first = field.clone(),
                tag => list(&field["enum"]).into_iter().for_each(|word| push(&mut tag["enum"], word)),
            }
        }
    }
    let in_all = |name: &Value| variants.iter().all(|it| list(&it["required"]).contains(name));
    list(&variants[0]["required"]).into_iter().filter(in_all).for_each(|it| push(&mut whole["required"], it));
    *schema = whole.try_into().unwrap();
}

/// A query has no null: a parameter is given or left out.
fn without_null(mut schema: Value) -> Value {
    if let Some(kind) = schema["type"].get(0).cloned() {
        schema["type"] = kind;
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|it| !it.is_null());
    }
    schema.as_object_mut().unwrap().retain(|_, it| !it.is_null());
    schema
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

fn push(array: &mut Value, item: Value) {
    *array = list(array).into_iter().chain([item]).collect();
}
