//! Slack.

use async_trait::async_trait;
use rockpool_supervisor::{Activity, Channel, Inbox, Outgoing, Part, Place, SendError};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {}

pub enum Slack {}

impl Slack {
    pub fn new(_: &Config) -> anyhow::Result<Self> {
        anyhow::bail!("this channel is not built yet")
    }
}

#[async_trait]
impl Channel for Slack {
    async fn receive(&self, _: Inbox) {}

    fn split(&self, _: &str) -> Vec<Part> {
        match *self {}
    }

    async fn send(&self, _: &Outgoing) -> Result<String, SendError> {
        match *self {}
    }

    fn show(&self, _: &Place, _: &Activity) {}
}
