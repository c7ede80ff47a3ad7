//! The table of devices.

use std::time::Duration;

use anyhow::Result;
use rockpool_channels::terminal::{Connection, FromUser, ToUser};
use rockpool_tools::Features;
use rockpool_tools::devices::Devices;

use super::Control;
use crate::config::Config;

const PATIENCE: Duration = Duration::from_secs(5);

impl Control {
    /// Outside the daemon, they are those of the config and those that were discovered, with their saved states.
    pub fn devices(&self) -> Result<Devices> {
        if let Some(daemon) = &self.daemon {
            return Ok(daemon.devices.clone());
        }
        // The config may need a key that only the daemon's environment has.
        let Ok(config) = Config::load(&self.install.home) else { return self.store()?.read(Devices::stored) };
        let features = Features::default();
        features.configure(&config.features)?;
        self.store()?.read(|tx| features.devices.restore(tx))?;
        Ok(features.devices)
    }

    /// For a command. A running daemon is first made to save what it knows.
    pub async fn current_devices(&self) -> Result<Devices> {
        // It does that before it answers a terminal, also one that names no group and is turned away.
        let ask = async {
            let mut daemon = Connection::to_daemon(&self.install.home.data("")).await?;
            daemon.send(&FromUser::Join { group: String::new() }).await?;
            daemon.next::<ToUser>().await
        };
        match tokio::time::timeout(PATIENCE, ask).await {
            Ok(Ok(Some(_))) => self.store()?.read(Devices::saved_just_now),
            _ => self.devices(),
        }
    }
}
