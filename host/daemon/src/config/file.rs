//! The sections of config.toml. Each crate defines its own section's keys.

use std::collections::BTreeMap;

use rockpool_proxy::{BudgetConfig, CredentialConfig, Hint, ProviderConfig};
use rockpool_supervisor::checkpoints::CheckpointsConfig;
use rockpool_supervisor::policy::AutonomyConfig;
use rockpool_supervisor::retention::RetentionConfig;
use rockpool_supervisor::{GroupConfig, GroupId, Language, LimitsConfig, MediaConfig};
use rockpool_tools::SearchConfig;
use rockpool_tools::hardware::HardwareConfig;
use rockpool_tools::homeassistant::HomeAssistantConfig;
use rockpool_tools::mcp::McpConfig;
use rockpool_tools::memory::MemoryConfig;
use rockpool_tools::mqtt::MqttConfig;
use rockpool_tools::tasks::TasksConfig;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Table;

use super::{GatewayConfig, NAME, schema};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    /// Who the assistant is, and which model answers.
    pub assistant: Assistant,
    /// A model service. At least one is needed.
    pub providers: BTreeMap<String, ProviderConfig>,
    /// What isolates the groups, and its limits.
    pub sandbox: rockpool_container::Config,
    /// Limits on a turn.
    pub limits: LimitsConfig,
    /// Other providers for some kinds of request.
    #[schemars(schema_with = "schema::routes")]
    pub routes: BTreeMap<Hint, String>,
    /// Spending limits for all groups together. `inf` lifts one.
    pub budget: BudgetConfig,
    /// The policy: what runs, what asks an owner and what is refused.
    pub autonomy: AutonomyConfig,
    /// A secret that the host adds to web requests, so that no sandbox holds it.
    pub credentials: BTreeMap<String, CredentialConfig>,
    /// The service behind `web_search`. Without one, that tool is not offered.
    pub search: Option<SearchConfig>,
    /// The HTTP listener. Without this section nothing listens.
    pub gateway: Option<GatewayConfig>,
    /// An MCP server. A group has it once its own `mcp` names it.
    pub mcp: BTreeMap<String, McpConfig>,
    /// Files and voice notes.
    pub media: MediaConfig,
    /// The copies by which changes to files are undone.
    pub checkpoints: CheckpointsConfig,
    /// What groups remember.
    pub memory: MemoryConfig,
    /// Scheduled tasks.
    pub tasks: TasksConfig,
    /// Pins, sensors and boards.
    pub hardware: HardwareConfig,
    /// An MQTT broker.
    pub mqtt: MqttConfig,
    /// A Home Assistant. No group has any of its entities until it is given them here.
    pub homeassistant: HomeAssistantConfig,
    /// How long messages, transcripts and the log are kept. What is pruned is gone for good.
    pub retention: RetentionConfig,
    /// An account on a chat platform.
    #[schemars(schema_with = "schema::channels")]
    pub channels: BTreeMap<String, Table>,
    /// A group: one folder, one memory and one set of rules. Its name has up to 64 of `a-z`, `0-9`, `-` and `_`.
    /// `main` is the owner's and always exists; `global` is reserved.
    #[schemars(with = "BTreeMap<String, GroupConfig>")]
    pub groups: BTreeMap<GroupId, GroupConfig>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Assistant {
    /// Its name. `@` and this, in any letter case, is a mention.
    #[schemars(extend("default" = NAME))]
    pub name: Option<String>,
    /// The zone of all times, such as `Europe/Berlin`. Unset, it is the system's.
    pub timezone: Option<String>,
    /// Where the home is, in degrees north, for sunrise and sunset.
    pub latitude: Option<f64>,
    /// In degrees east.
    pub longitude: Option<f64>,
    /// What the host itself speaks in chats.
    #[schemars(extend("default" = Language::default().code()))]
    pub language: Language,
    /// The `[providers.NAME]` that answers. Unset, it is the only one, or `main`.
    pub provider: Option<String>,
    /// The providers to try next, in order, when that one fails.
    pub fallback: Vec<String>,
}
