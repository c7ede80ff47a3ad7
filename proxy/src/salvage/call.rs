//! Text that began like a tool call, held back until it is known whether it is one.

use serde_json::Value;

use crate::Event;

pub(super) const TAG_END: &str = "</tool_call>";
pub(super) const FENCE: &str = "```";
/// More than a model writes in one answer. Anything longer is let go as text.
pub(super) const MAX_BYTES: usize = 1 << 20;
const HEAD_BYTES: usize = 128;
const NAME_KEYS: [&str; 2] = ["name", "tool"];
const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];
const OTHER_KEYS: [&str; 3] = ["type", "id", "function"];

pub(super) enum Progress {
    Open,
    Over,
    /// The last character was not taken.
    NoCall,
}

#[derive(Default)]
pub(super) struct Candidate {
    /// Everything, with the opener.
    pub written: String,
    closer: &'static str,
    json_start: usize,
    json_end: Option<usize>,
    closed: bool,
    /// The start of the JSON, without white space.
    head: String,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// What came after the JSON and may be the closer.
    tail: String,
}

impl Candidate {
    pub fn new(opener: String, closer: &'static str) -> Self {
        Self { json_start: opener.len(), written: opener, closer, ..Self::default() }
    }

    pub fn read(&mut self, next: char, tools: &[String]) -> Progress {
        if self.json_end.is_none() && self.head.len() < HEAD_BYTES && !next.is_whitespace() {
            self.head.push(next);
            if !self.starts_well(tools) {
                return Progress::NoCall;
            }
        }
        if self.written.len() >= MAX_BYTES {
            return Progress::NoCall;
        }
        self.written.push(next);
        if !self.in_string && self.written.ends_with(self.closer) {
            self.closed = true;
            self.json_end.get_or_insert(self.written.len() - self.closer.len());
            return Progress::Over;
        }
        if self.json_end.is_none() {
            self.follow_json(next);
        } else if !self.tail.is_empty() || !(next.is_whitespace() || next == '}') {
            self.tail.push(next);
        }
        if self.closer.starts_with(&self.tail) { Progress::Open } else { Progress::Over }
    }

    /// Lets an ordinary code block go at its first few characters.
    fn starts_well(&self, tools: &[String]) -> bool {
        let head = self.head.strip_prefix('[').unwrap_or(&self.head);
        let fits = |start: String| start.starts_with(head) || head.starts_with(&start);
        let named = |key| tools.iter().any(|tool| fits(format!("{{\"{key}\":\"{tool}\"")));
        NAME_KEYS.iter().any(named)
            || ARGUMENT_KEYS.iter().chain(&OTHER_KEYS).any(|key| fits(format!("{{\"{key}\":")))
    }

    fn follow_json(&mut self, next: char) {
        match next {
            _ if self.escaped => self.escaped = false,
            '"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = next == '\\',
            '{' | '[' => self.depth += 1,
            '}' | ']' if self.depth > 1 => self.depth -= 1,
            '}' | ']' => self.json_end = Some(self.written.len()),
            _ => {}
        }
    }

    /// The markup, and the text that was read beyond it.
    pub fn split(&self) -> (&str, &str) {
        let end = self.json_end.filter(|_| !self.closed && !self.tail.is_empty());
        end.and_then(|end| self.written.split_at_checked(end)).unwrap_or((&self.written, ""))
    }

    pub fn calls(&self, tools: &[String]) -> Option<Vec<Event>> {
        let fenced = self.closer == FENCE;
        // A code block that goes on after its first value is showing something.
        if fenced && !self.closed && !self.tail.is_empty() {
            return None;
        }
        let json = self.written.get(self.json_start..self.json_end.unwrap_or(self.written.len()))?;
        match serde_json::from_str(json) {
            Ok(Value::Array(values)) if !values.is_empty() => {
                values.iter().map(|value| call(value, tools, fenced)).collect()
            }
            Ok(value) => Some(vec![call(&value, tools, fenced)?]),
            Err(_) if fenced => None,
            // Passed on broken, it comes back to the model as an error that it can correct.
            Err(_) => {
                let name =
                    tools.iter().find(|tool| self.head.starts_with(&format!("{{\"name\":\"{tool}\"")))?;
                Some(vec![Event::ToolCall {
                    id: String::new(),
                    name: name.clone(),
                    arguments: json.trim().into(),
                }])
            }
        }
    }
}

fn call(value: &Value, tools: &[String], fenced: bool) -> Option<Event> {
    let fields = value.get("function").unwrap_or(value).as_object()?;
    let name = NAME_KEYS.iter().find_map(|key| fields.get(*key)?.as_str())?;
    let arguments = ARGUMENT_KEYS.iter().find_map(|key| fields.get(*key));
    let known = |key: &String| NAME_KEYS.iter().chain(&ARGUMENT_KEYS).chain(&OTHER_KEYS).any(|it| it == key);
    let plain = fields.keys().all(known);
    // A tool's description, or a record that happens to bear a tool's name, is no call.
    if !tools.iter().any(|tool| tool == name) || fenced && !(plain && arguments.is_some()) {
        return None;
    }
    let arguments = match arguments {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Null) | None if plain => String::new(),
        Some(arguments) => arguments.to_string(),
        // They stand beside the name.
        None => {
            let names = |key: &str, value: &Value| NAME_KEYS.contains(&key) && value == name;
            let beside = fields.clone().into_iter().filter(|(key, value)| !names(key, value));
            beside.collect::<Value>().to_string()
        }
    };
    Some(Event::ToolCall { id: String::new(), name: name.into(), arguments })
}
