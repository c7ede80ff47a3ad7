//! Every feature. A new one is a module that implements [`Feature`], and a line here.

use std::sync::Arc;

use anyhow::Result;
use rockpool_supervisor::forget::Fact;
use rockpool_supervisor::store::Tx;
use rockpool_supervisor::{AskChoice, React, SendFile, SendMessage, SendVoice, WentPrivate, jobs};

use crate::devices::{Devices, Origin};
use crate::feature::{Feature, FeatureConfig, Tools};
use crate::{admin, hardware, history, mcp, memory, mqtt, people, reminders, skills, sop, tasks, web};

pub struct Features {
    /// Their tools are offered in this order, and they start and stop in it.
    pub all: Vec<Box<dyn Feature>>,
    /// Also among `all`.
    pub devices: Devices,
    /// Also among `all`. Webhooks, pins and the broker start runs through it.
    pub procedures: sop::ProceduresFeature,
    /// Also among `all`. The supervisor hands it what people answer to reminders.
    pub reminders: reminders::RemindersFeature,
}

impl Default for Features {
    fn default() -> Self {
        let devices = Devices::default();
        let procedures = sop::ProceduresFeature::new(&devices);
        let reminders = reminders::RemindersFeature::default();
        let all: Vec<Box<dyn Feature>> = vec![
            Box::new(memory::MemoryFeature::default()),
            Box::new(history::HistoryFeature::default()),
            Box::new(web::WebFeature),
            Box::new(skills::SkillsFeature),
            Box::new(admin::AdminFeature),
            Box::new(crate::instructions::InstructionsFeature),
            // Before the features whose work it ends.
            Box::new(crate::membership::MembershipFeature),
            Box::new(people::PeopleFeature),
            Box::new(mcp::McpFeature),
            Box::new(reminders.clone()),
            Box::new(tasks::TasksFeature::default()),
            Box::new(devices.clone()),
            Box::new(procedures.clone()),
            Box::new(hardware::HardwareFeature::new(&procedures, &devices.of(Origin::Hardware))),
            Box::new(mqtt::MqttFeature::new(&procedures, &devices)),
            Box::new(crate::homeassistant::HomeAssistantFeature::new(&procedures, &devices)),
        ];
        Self { all, devices, procedures, reminders }
    }
}

impl Features {
    pub fn take_private(tx: &Tx, went: &WentPrivate) -> Result<()> {
        Self::default().all.iter().try_for_each(|feature| feature.take_private(tx, went))
    }

    pub fn forget_fact(tx: &Tx, fact: &Fact) -> Result<Vec<String>> {
        let lines = Self::default().all.into_iter().map(|feature| feature.forget_fact(tx, fact));
        Ok(lines.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Gives each the config, and returns every tool that runs on the host.
    pub fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let mut tools: Tools =
            vec![Arc::new(SendMessage), Arc::new(SendFile), Arc::new(React), Arc::new(AskChoice)];
        tools.push(Arc::new(SendVoice(config.section("media")?)));
        tools.extend(jobs::tools());
        tools.push(Arc::new(memory::MemoryForget(Self::forget_fact)));
        for feature in &self.all {
            tools.extend(feature.configure(config)?);
        }
        Ok(tools)
    }
}
