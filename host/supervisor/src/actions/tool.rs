//! Tools that run on the host, at a sandbox's request.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use async_trait::async_trait;
use rockpool_container::Plan;
use rockpool_ipc::{Batch, ToolSpec};
use serde_json::Value;

use crate::policy::Risk;
use crate::sandbox::Equipment;
use crate::{GroupId, RunContext, Settings, lock};

/// A tool, and the input to run it with.
pub type Found = (Arc<dyn HostTool>, Value);

/// What a call means for a run that may have read outside content.
#[derive(Clone, Debug, PartialEq)]
pub enum Bearing {
    /// It stays with the run and its chat, or the proxy weighs it.
    Contained,
    /// It shows what was said or stored at any earlier time.
    LooksBack,
    /// It hands this to someone else.
    Sends(Value),
    /// It ends or erases something, which no checkpoint brings back.
    Removes,
    /// It ticks off or moves a reminder.
    PutsOff,
    /// Later runs will follow it.
    Steers,
}

#[async_trait]
pub trait HostTool: Send + Sync {
    fn name(&self) -> &str;

    /// Nothing, for a group that doesn't have this tool.
    fn spec(&self, group: &GroupId) -> Option<ToolSpec>;

    /// Whether it is used so seldom that the prompt only names it, with the first clause of its description.
    /// The model fetches its spec when it needs it, so that may be long.
    fn on_demand(&self) -> bool {
        false
    }

    /// The arguments that it takes in more forms than its spec says. The others are coerced to the spec's types.
    fn loose(&self) -> &[&str] {
        &[]
    }

    /// More tools to offer in this turn, which only asking can tell.
    async fn discover(&self, _context: &RunContext) -> Vec<ToolSpec> {
        Vec::new()
    }

    /// What a call of a discovered tool comes to. Policy and the receipt see that, whatever was called.
    async fn find(&self, _context: &RunContext, _name: &str, _input: &Value) -> Result<Option<Found>> {
        Ok(None)
    }

    /// Adds what it needs to the group's sandbox, which is replaced when that changes. Called for every turn.
    fn equip(&self, _settings: &Settings, _group: &GroupId, _plan: &mut Plan) {}

    /// Such a tool is not offered to a group whose `network` is `none`.
    fn needs_network(&self) -> bool {
        false
    }

    /// The risk of its most harmless use. If even that is refused, the tool is not offered.
    fn least_risk(&self) -> Risk;

    /// Whether no use of it changes anything, so that the agent may make several calls at once.
    fn only_reads(&self) -> bool {
        false
    }

    /// The input as an owner is shown it, and as `assess` and `run` get it. A tool whose input points at
    /// something that can change adds here what that is now.
    async fn pin(&self, _context: &RunContext, input: &Value) -> Result<Value> {
        Ok(input.clone())
    }

    /// The risk of this call, and what an owner's "always" would cover. An error refuses it with no prompt.
    fn assess(&self, _context: &RunContext, _input: &Value) -> Result<(Risk, String)> {
        Ok((self.least_risk(), String::new()))
    }

    fn bearing(&self, _context: &RunContext, _input: &Value) -> Bearing {
        Bearing::Contained
    }

    /// What the agent should know as it reads these messages, without having to ask. A failure gives nothing.
    async fn recall(&self, _context: &RunContext, _batch: &Batch) -> Vec<String> {
        Vec::new()
    }

    /// Runs once policy has allowed it. Both the result and the error are read by the model.
    async fn run(&self, context: &RunContext, input: Value) -> Result<String>;
}

/// The host's tools. Every clone sees them replaced when the config changes.
#[derive(Clone, Default)]
pub struct Toolbox(Arc<Mutex<Vec<Arc<dyn HostTool>>>>);

impl Toolbox {
    pub fn replace(&self, tools: Vec<Arc<dyn HostTool>>) {
        *lock(&self.0) = tools;
    }

    pub fn all(&self) -> Vec<Arc<dyn HostTool>> {
        lock(&self.0).clone()
    }

    pub(crate) fn equipment(&self) -> Equipment {
        let tools = self.clone();
        Box::new(move |settings, group, plan| {
            tools.all().iter().for_each(|it| it.equip(settings, group, plan))
        })
    }
}
