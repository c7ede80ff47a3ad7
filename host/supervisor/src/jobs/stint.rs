//! One call or one model's turn within a job.

use std::ops::Deref;
use std::sync::Arc;

use anyhow::Result;

use crate::host::Host;
use crate::live::Berth;
use crate::store::Turn;
use crate::{Caller, commands};

/// A caller whose way through the proxy is open. However it ends, that closes and each call has a receipt.
pub(super) struct Stint(Arc<Caller>);

impl Stint {
    pub fn begin(host: &Arc<Host>, turn: Turn, berth: &Arc<Berth>, consented: Vec<String>) -> Result<Self> {
        let provider = host.store.read(|tx| commands::provider_of(host, tx, &turn.group))?;
        let web = host.settings().groups.get(&turn.group).map(|it| it.web()).unwrap_or_default();
        let mut caller = Caller::new(host, turn, berth);
        caller.consented = consented;
        let caller = Arc::new(caller);
        berth.session.choose(provider.as_deref());
        berth.session.begin_job(Arc::<Caller>::clone(&caller), web);
        Ok(Self(caller))
    }
}

impl Deref for Stint {
    type Target = Arc<Caller>;

    fn deref(&self) -> &Arc<Caller> {
        &self.0
    }
}

impl Drop for Stint {
    fn drop(&mut self) {
        self.0.session().end_turn();
        if let Err(error) = self.0.finish() {
            tracing::error!("{error:#}");
        }
    }
}
