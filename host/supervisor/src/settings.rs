//! The supervisor's part of the config. It is replaced whole when the file changes.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rockpool_container::{ExtraMount, Image};
use rockpool_proxy::{BudgetConfig, Effort, HostPort, Network, WebRules};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checkpoints::CheckpointsConfig;
use crate::policy::{AutonomyConfig, Policy};
use crate::store::PrivateChat;
use crate::{ChatId, GroupId, Home, Language, LeakCheck, MediaConfig, Totp, editors};

#[derive(Clone)]
pub struct Settings {
    pub name: String,
    pub timezone: TimeZone,
    pub location: Option<Location>,
    pub channels: BTreeMap<String, ChannelSettings>,
    /// Always holds `main`.
    pub groups: BTreeMap<GroupId, GroupConfig>,
    /// The editors' sessions that are open. The supervisor keeps this itself.
    pub editors: BTreeMap<GroupId, GroupConfig>,
    /// The groups of members' private chats. The supervisor makes these from `private_chats`.
    pub private: BTreeMap<GroupId, GroupConfig>,
    pub private_chats: Vec<PrivateChat>,
    pub limits: LimitsConfig,
    /// How long a sandbox stays warm with nothing to do.
    pub idle: Duration,
    pub autonomy: AutonomyConfig,
    pub leaks: Arc<LeakCheck>,
    pub totp: Option<Totp>,
    pub language: Language,
    pub media: MediaConfig,
    pub checkpoints: CheckpointsConfig,
}

/// Where the home is, for the sun's times. In degrees north and east.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    pub latitude: f64,
    pub longitude: f64,
}

#[derive(Clone, Debug, Default)]
pub struct ChannelSettings {
    pub owners: Vec<String>,
    /// Only the owner can reach this channel, and it has one chat for each group, named as the group is.
    pub console: bool,
    /// Its messages are programs' requests. Each has a thread to itself, and its chat's name as its sender.
    /// The chats in `main` are owners.
    pub requests: bool,
    /// Whether a slow reply is shown as it grows, where the platform can edit.
    pub live_replies: bool,
    pub autonomy: AutonomyConfig,
}

impl ChannelSettings {
    /// Whether it is for people, of whom none is an owner yet.
    pub fn lacks_owner(&self) -> bool {
        !self.console && !self.requests && self.owners.is_empty()
    }
}

/// `[groups.NAME]`
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GroupConfig {
    /// The chats that it serves, each as `channel:id`. A chat belongs to one group.
    #[schemars(with = "Vec<String>")]
    pub chats: Vec<ChatId>,
    /// What starts a turn; other messages are context for the next. Unset, it is `mention` in a group chat
    /// and `always` in a private one.
    pub trigger: Option<Trigger>,
    /// What the host itself speaks in this group's chats. Unset, it is as in `[assistant]`.
    pub language: Option<Language>,
    /// The `[providers.NAME]` that answers, until an owner chooses another with /model.
    pub provider: Option<String>,
    /// How hard its model thinks. Unset, it is as in the provider's table.
    pub reasoning_effort: Option<Effort>,
    /// Its own spending limits. Those on a turn replace the global ones; the others hold besides them.
    pub budget: BudgetConfig,
    /// For `main`: whether it can read the other groups' folders. It can unless this is false.
    pub see_groups: Option<bool>,
    /// Who besides the owners is heard, each as `channel:id` or a bare id. Unset, everyone in the group's chats is.
    pub allowed_senders: Option<Vec<String>>,
    /// Triggers from one sender who is no owner. Unset, it is as in `[limits]`.
    pub messages_per_minute: Option<NonZeroU32>,
    /// What its files may take on the disk, in MiB. Unset, it is as in `[limits]`.
    pub disk_mb: Option<NonZeroU32>,
    /// Its own policy.
    pub autonomy: AutonomyConfig,
    /// Folders of yours that its sandbox sees.
    pub mounts: Vec<ExtraMount>,
    /// Plain variables for its sandbox. A secret is refused.
    pub env: BTreeMap<String, String>,
    /// Where it may go on the web: anywhere public, nowhere, or a list such as `["*.example.com"]`. `open` is `public`
    /// with no questions after it has read outside content.
    #[schemars(with = "serde_json::Value", extend("default" = "public", "anyOf" = [
        { "enum": ["public", "open", "none"] }, { "type": "array", "items": { "type": "string" } }
    ]))]
    pub network: Network,
    /// Each `host:port` that it may reach although the address is not public. `network` still applies.
    #[schemars(with = "Vec<String>")]
    pub private_hosts: Vec<HostPort>,
    /// Each `host:port` that serves packages and takes no uploads, such as your mirror. Downloads from it never ask.
    #[schemars(with = "Vec<String>")]
    pub package_indexes: Vec<HostPort>,
    /// Whether the links in a message to the assistant are opened, for their titles. They are unless this is false.
    pub link_titles: Option<bool>,
    /// A program to run in place of the stock agent, with its arguments.
    pub agent: Option<Vec<String>>,
    /// The image that its sandbox runs in, or that `packages` and `browser` are added to.
    pub image: Option<String>,
    /// Debian packages to add to its image.
    pub packages: Vec<String>,
    /// A Dockerfile to build its image from. The folder that holds it is the build's context.
    pub dockerfile: Option<PathBuf>,
    /// Whether it has the `browser` tool.
    pub browser: bool,
    /// The `[mcp.NAME]` servers that it has, each as `NAME` or `NAME:TOOL`. `TOOL` may hold `*`.
    pub mcp: Vec<String>,
}

impl GroupConfig {
    /// A relative `dockerfile` is in the home.
    pub fn image(&self, home: &Home) -> Image {
        Image {
            base: self.image.clone(),
            packages: self.packages.clone(),
            dockerfile: self.dockerfile.as_ref().map(|path| home.root().join(path)),
            browser: self.browser,
        }
    }

    pub fn web(&self) -> WebRules {
        WebRules { network: self.network.clone(), private_hosts: self.private_hosts.clone() }
    }

    /// Whether the group takes the messages of this sender, who is no owner.
    pub(crate) fn hears(&self, group: &GroupId, chat: &ChatId, sender: &str) -> bool {
        let in_full = ChatId::new(chat.channel(), sender);
        let is_sender = |it: &String| it.trim() == sender || it.parse().as_ref() == Ok(&in_full);
        !group.is_main() && self.allowed_senders.as_ref().is_none_or(|senders| senders.iter().any(is_sender))
    }
}

/// What a chat or a tool can change in config.toml.
#[derive(Clone, Debug)]
pub enum ConfigChange {
    AddOwner { channel: String, id: String },
    AddChat { group: GroupId, chat: ChatId },
    MoveChat { from: ChatId, to: ChatId },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    Mention,
    Always,
}

/// `[limits]`
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    /// Model calls in one turn.
    pub steps: NonZeroU32,
    /// How long one command may run.
    pub tool_seconds: NonZeroU32,
    /// How long one try at a turn may take.
    pub turn_seconds: NonZeroU32,
    /// Model calls in one background job.
    pub job_steps: NonZeroU32,
    /// How long one try at a background job may take, and any one command in it.
    pub job_seconds: NonZeroU32,
    /// How many sandboxes one group may use at once, besides those of its procedures. At 1, its runs take turns.
    pub sandboxes: NonZeroU32,
    /// The wait before a failed turn's first retry. Each later wait is twice the last.
    pub retry_ms: NonZeroU32,
    /// How long an owner has to answer.
    pub approval_seconds: NonZeroU32,
    /// Triggers from one sender who is no owner.
    pub messages_per_minute: NonZeroU32,
    /// What one group's files may take on the disk, in MiB. Unset, it is a quarter of the disk, and at most 10 GiB.
    pub disk_mb: Option<NonZeroU32>,
    /// The free space that no group may use, in MiB. Unset, it is a tenth of the disk, and at most 512.
    pub disk_reserve_mb: Option<u32>,
}

impl Default for LimitsConfig {
    fn default() -> Self {
        let of = |n| NonZeroU32::new(n).unwrap_or(NonZeroU32::MIN);
        Self {
            steps: of(40),
            tool_seconds: of(300),
            turn_seconds: of(3600),
            job_steps: of(200),
            job_seconds: of(4 * 3600),
            sandboxes: of(6),
            retry_ms: of(5000),
            approval_seconds: of(300),
            messages_per_minute: of(30),
            disk_mb: None,
            disk_reserve_mb: None,
        }
    }
}

impl LimitsConfig {
    pub(crate) fn for_agent(&self) -> rockpool_ipc::Limits {
        rockpool_ipc::Limits { steps: self.steps.get(), tool_seconds: self.tool_seconds.get() }
    }
}

impl Settings {
    /// The group that serves a chat, if the chat is registered.
    pub fn group_of(&self, chat: &ChatId) -> Option<(&GroupId, &GroupConfig)> {
        let console = self.is_console(chat);
        let groups = if chat.channel() == editors::CHANNEL { &self.editors } else { &self.groups };
        // A private chat is listed under its shared group too.
        self.private.iter().filter(|_| !console).chain(groups).find(|(id, group)| {
            if console { id.as_str() == chat.on_platform() } else { group.chats.contains(chat) }
        })
    }

    /// The rules for a turn of `group` that came from `channel`.
    pub fn policy(&self, group: &GroupId, channel: &str) -> Policy {
        let of_channel = self.channels.get(channel).map(|it| (channel, &it.autonomy));
        let own = if channel == editors::CHANNEL {
            self.editor_pattern()
        } else {
            self.groups.get_key_value(&group.configured())
        };
        Policy::new(&self.autonomy, of_channel, own.map(|(id, it)| (id, &it.autonomy)))
    }

    /// What the group's files may take, if the owner has said.
    pub(crate) fn disk_mb(&self, group: &GroupId) -> Option<u32> {
        self.group(group).and_then(|it| it.disk_mb).or(self.limits.disk_mb).map(NonZeroU32::get)
    }

    /// What the host speaks in a chat.
    pub fn language_in(&self, chat: &ChatId) -> Language {
        self.group_of(chat).and_then(|(_, group)| group.language).unwrap_or(self.language)
    }

    pub(crate) fn serves(&self, group: &GroupId, chat: &ChatId) -> bool {
        self.group_of(chat).is_some_and(|(serving, _)| serving == group)
    }

    /// Whether the group may speak there: in its own chats, and in the private ones that are listed under it.
    pub fn reaches(&self, group: &GroupId, chat: &ChatId) -> bool {
        self.group_of(chat).is_some_and(|(serving, _)| serving == group || serving.configured() == *group)
    }

    pub(crate) fn is_console(&self, chat: &ChatId) -> bool {
        chat.channel() == editors::CHANNEL
            || self.channels.get(chat.channel()).is_some_and(|channel| channel.console)
    }

    /// The group's chat at the terminal.
    pub(crate) fn console_of(&self, group: &GroupId) -> Option<ChatId> {
        self.channels
            .iter()
            .find(|(_, it)| it.console && !group.is_private())
            .map(|(name, _)| ChatId::new(name, group.as_str()))
    }

    pub fn takes_requests(&self, channel: &str) -> bool {
        self.channels.get(channel).is_some_and(|it| it.requests)
    }

    pub(crate) fn is_owner(&self, channel: &str, sender: &str) -> bool {
        channel == editors::CHANNEL
            || self.takes_requests(channel) && self.serves(&GroupId::main(), &ChatId::new(channel, sender))
            || self
                .channels
                .get(channel)
                .is_some_and(|it| it.console || it.owners.iter().any(|owner| owner == sender))
    }

    /// Whether the config lets this account be heard in the group. One that is gone has shut nobody out.
    pub(crate) fn hears(&self, group: &GroupId, channel: &str, sender: &str) -> bool {
        let config = self.group(&group.configured());
        self.is_owner(channel, sender)
            || config.is_none_or(|it| it.hears(group, &ChatId::new(channel, ""), sender))
    }

    /// The channel's `owners`, as the config spells them.
    pub fn owners_on(&self, channel: &str) -> Vec<String> {
        self.channels.get(channel).map(|it| it.owners.clone()).unwrap_or_default()
    }

    /// The platform's ids for this channel's registered chats.
    pub fn chats_on(&self, channel: &str) -> Vec<String> {
        let chats = self.groups.values().flat_map(|group| &group.chats);
        chats.filter(|chat| chat.channel() == channel).map(|chat| chat.on_platform().into()).collect()
    }

    pub(crate) fn local(&self, time: Timestamp) -> String {
        crate::store::local(time, &self.timezone)
    }

    /// A group of the config, a private one, or an open session.
    pub fn group(&self, id: &GroupId) -> Option<&GroupConfig> {
        self.groups.get(id).or_else(|| self.private.get(id)).or_else(|| self.editors.get(id))
    }

    /// A group of that name that serves chats is an ordinary one.
    pub(crate) fn editor_pattern(&self) -> Option<(&GroupId, &GroupConfig)> {
        self.groups.iter().find(|(id, it)| id.as_str() == editors::PATTERN && it.chats.is_empty())
    }

    /// Each private group has its shared group's settings, and those of its chats that are still listed there.
    pub fn set_private_chats(&mut self, chats: Vec<PrivateChat>) {
        self.private.clear();
        for PrivateChat { chat, group, .. } in &chats {
            if let Some(shared) = self.groups.get(&group.configured()).filter(|it| it.chats.contains(chat)) {
                let new = || GroupConfig { chats: Vec::new(), ..shared.clone() };
                self.private.entry(group.clone()).or_insert_with(new).chats.push(chat.clone());
            }
        }
        self.private_chats = chats;
    }

    /// Carries the private groups and the open sessions over to new settings.
    pub(crate) fn with_unconfigured_of(mut self, old: &Self) -> Self {
        self.set_private_chats(old.private_chats.clone());
        old.editors.iter().for_each(|(id, it)| self.add_editor(id, it.mounts.clone()));
        self
    }

    pub(crate) fn add_editor(&mut self, id: &GroupId, mounts: Vec<ExtraMount>) {
        let pattern = self.editor_pattern().map(|(_, it)| it.clone()).unwrap_or_default();
        self.editors.insert(id.clone(), GroupConfig { mounts, trigger: None, mcp: Vec::new(), ..pattern });
    }
}
