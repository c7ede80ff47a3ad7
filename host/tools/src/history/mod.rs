//! Reading and searching what was said in chats.
//!
//! `scope` decides whose chats a call may see, and narrows them by its `input`. `read` gives them page by page.
//! `search` looks a `query` up in the `index`, and `rank` weighs each line with its neighbours. Both show `lines`.
//! If the owner asks for it, `meaning` has a say in the ranking.

mod index;
mod input;
mod lines;
mod meaning;
mod query;
mod rank;
mod read;
mod scope;
mod search;
pub(crate) mod when;

use std::sync::Arc;

use anyhow::Result;
use rockpool_supervisor::WentPrivate;
use rockpool_supervisor::store::Tx;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::feature::{Feature, FeatureConfig, Startup, Tools};
use crate::memory::MemoryConfig;
use crate::memory::embeddings::Embedder;

#[derive(Default)]
pub(crate) struct HistoryFeature(watch::Sender<Option<Arc<Embedder>>>);

impl Feature for HistoryFeature {
    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let embedder = config.section::<MemoryConfig>("memory")?.embedder(&config.home)?;
        let embedder = embedder.filter(|it| it.config.history).map(Arc::new);
        self.0.send_replace(embedder.clone());
        Ok(vec![Arc::new(search::HistorySearch { embedder }), Arc::new(read::HistoryRead)])
    }

    fn start(&self, daemon: &Startup, background: &mut JoinSet<()>) -> Result<()> {
        background.spawn(meaning::maintain(
            daemon.jobs.store().clone(),
            daemon.proxy.clone(),
            self.0.subscribe(),
        ));
        Ok(())
    }

    fn take_private(&self, tx: &Tx, went: &WentPrivate) -> Result<()> {
        tx.make_remarks_private(went)
    }
}
