//! Whether anything could fire a trigger.

use anyhow::{Context, Result, bail, ensure};
use rockpool_supervisor::GroupId;

use super::{Source, Trigger};
use crate::devices::{Devices, matches};
use crate::sources::Listeners;

impl Listeners {
    pub fn check(&self, trigger: &Trigger) -> Result<()> {
        let missing = match &trigger.source {
            Source::Webhook { .. } if !self.gateway => "[gateway]".into(),
            Source::Sun { .. } if self.location.is_none() => {
                "`latitude` and `longitude` under [assistant]".into()
            }
            source if source.is_foreign() => {
                bail!(
                    "`{trigger}` is a trigger of ZeroClaw's that can't fire here; use a webhook, mqtt or cron trigger"
                )
            }
            Source::Mqtt { .. } if !self.broker => "[mqtt]".into(),
            Source::Peripheral { board, signal }
                if !self.signals.contains(&(board.clone(), signal.clone())) =>
            {
                let known = self.signals.iter().map(|(board, signal)| format!("; there is {board}/{signal}"));
                format!("an input of that board/signal{}", known.collect::<String>())
            }
            _ => return Ok(()),
        };
        bail!("`{trigger}` can't fire until config.toml has {missing}")
    }
}

impl Trigger {
    /// Fails for a name that fits none of the group's devices.
    pub fn check_devices(&self, devices: &Devices, group: &GroupId) -> Result<()> {
        let Source::Device { name: names } = &self.source else { return Ok(()) };
        for name in names.exact() {
            devices.get(group, name).with_context(|| format!("`{self}` can't fire for {name}"))?;
        }
        for pattern in names.all().iter().filter(|it| it.contains('*')) {
            ensure!(
                devices.visible(group).iter().any(|it| matches(pattern, &it.described.name)),
                "`{self}` can't fire for {pattern}, which fits none of the devices of the group {group}; see \
                 `rockpool device list`"
            );
        }
        Ok(())
    }
}
