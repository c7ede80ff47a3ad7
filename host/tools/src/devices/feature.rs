//! How the table joins the daemon. It starts before the origins, and `Devices::close` comes after them.

use anyhow::Result;
use rockpool_supervisor::store::Tx;
use tokio::task::JoinSet;

use super::{Devices, states};
use crate::feature::{Feature, FeatureConfig, Held, Migration, Startup, Tools};

impl Feature for Devices {
    fn migrations(&self) -> &'static [Migration] {
        &[(26, include_str!("schema.sql"))]
    }

    fn configure(&self, _: &FeatureConfig) -> Result<Tools> {
        Ok(super::tools::all(self))
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        daemon.jobs.store().read(|tx| self.load(tx))?;
        background.spawn(self.clone().keep_saved(daemon.jobs.clone()));
        Ok(())
    }

    fn hold_work(&self, tx: &Tx, _: &str) -> Result<Vec<Held>> {
        states::doubt_all(tx).map(|()| Vec::new())
    }
}
