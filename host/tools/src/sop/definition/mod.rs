//! What SOP.toml and SOP.md say.

mod bullets;
pub(super) mod comparisons;
mod condition;
mod contract;
mod expression;
mod folder;
mod listeners;
mod manifest;
pub(super) mod reads;
mod routing;
mod step;
mod steps;
pub mod template;
#[cfg(test)]
mod tests;
mod tools;
mod trigger;
mod trigger_file;
mod trigger_names;
mod zeroclaw;

use anyhow::{Result, bail, ensure};
use rockpool_supervisor::{ChatId, GroupId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

pub use condition::Condition;
pub use expression::Names;
pub use folder::{Files, check_name, folder, load, load_all};
pub use step::{Next, Port, Route, Step};
pub use template::literal;
pub(super) use tools::Takes;
pub use trigger::{Source, Trigger};
pub use trigger_names::DeviceNames;
pub use zeroclaw::tools_named;

const STORED_VERSION: u64 = 1;
/// Repeating one of these changes nothing.
pub(super) const READS: [&str; 8] = [
    "file_read",
    "file_list",
    "memory_search",
    "web_search",
    "gpio_read",
    "sensor_read",
    "device_list",
    "device_history",
];
/// All that one of these does is to queue a message.
pub(super) const SENDS: [&str; 3] = ["send_message", "send_file", "chart"];

/// Its serialized form is what an owner is shown and what the digest covers. A new field must be left out of
/// that while it has its default, or every approval is withdrawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// Its folder's name.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    pub group: GroupId,
    /// Where it speaks, if not in the group's first chat.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chat: Option<ChatId>,
    pub mode: Mode,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: Priority,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cooldown_secs: u32,
    pub max_concurrent: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub admission_policy: Admission,
    pub triggers: Vec<Trigger>,
    pub steps: Vec<Step>,
    /// What is done once a run or one of its sensors has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_failure: Vec<Step>,
    /// While this many runs wait for an owner, events queue. With 0 there is no such limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_pending_approvals: u32,
    /// Whose it was in ZeroClaw. Unless `group` is given, a group of that name has it here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<String>,
    /// It has ZeroClaw's `[decision]`, and so can't run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_decision: bool,
    /// It has `enabled = false`, and so can't run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_disabled: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Auto,
    #[default]
    Supervised,
    StepByStep,
    PriorityBased,
    Deterministic,
}

/// What becomes of an event that finds the procedure busy. All names but the last are ZeroClaw's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Admission {
    /// It queues.
    #[default]
    Parallel,
    /// It queues until no other run is under way, not even one that waits for an owner.
    Hold,
    /// It queues, in place of any from its source.
    Coalesce,
    /// It is skipped.
    Drop,
    /// It takes the place of its source's run, even one that is under way.
    Restart,
}

/// A tool call. The strings in `args` are templates; [`StepCall::input`] fills them in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepCall {
    pub tool: String,
    #[serde(default)]
    pub args: Map<String, Value>,
}

impl StepCall {
    /// The pin, topic, file or address that it acts on, if it names one.
    pub(super) fn target(&self) -> Option<&Value> {
        ["name", "topic", "path", "url"].iter().find_map(|key| self.args.get(*key))
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A mode or a priority, as the files spell it.
pub fn word(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

impl Definition {
    /// All that an approval covers.
    pub fn shown(&self) -> Value {
        json!(self)
    }

    pub fn digest(&self) -> String {
        let mut shown = self.shown();
        shown.sort_all_objects();
        hex::encode(Sha256::digest(shown.to_string()))
    }

    /// How many of its runs may work at once.
    pub(super) fn at_once(&self) -> u32 {
        if self.admission_policy == Admission::Hold { 1 } else { self.max_concurrent }
    }

    /// The calls that leave something in a new state.
    pub(super) fn effects(&self) -> impl Iterator<Item = &StepCall> {
        let calls = self.all_steps().filter_map(|(_, step)| step.call.as_ref());
        calls.filter(|call| !READS.iter().chain(&SENDS).any(|it| *it == call.tool))
    }

    /// A run's own copy.
    pub fn to_stored(&self) -> String {
        json!({"v": STORED_VERSION, "definition": self}).to_string()
    }

    pub fn from_stored(text: &str) -> Result<Self> {
        let stored: Value = serde_json::from_str(text)?;
        ensure!(stored["v"] == STORED_VERSION, "a newer Rockpool stored this procedure; upgrade");
        Ok(Self::deserialize(&stored["definition"])?)
    }

    /// A procedure may load with steps that nothing here could follow. No run of it may start.
    pub fn runnable(&self) -> Result<()> {
        self.check_supported()?;
        match self.all_steps().find(|(_, step)| step.needs_model() && step.next.is_none()) {
            Some((number, _)) if self.mode == Mode::Deterministic => bail!(
                "step {number} names no tool call, and a deterministic procedure has no model to choose one; \
                 give it a `call`, or use another mode"
            ),
            _ => Ok(()),
        }
    }
}
