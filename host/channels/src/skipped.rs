//! Events that an adapter makes nothing of. Each kind is logged once.

use std::collections::HashSet;
use std::sync::Mutex;

use rockpool_ipc::lock;
use rockpool_ipc::text::shorten;

/// On some platforms, anyone in a chat can make up kinds.
const MAX_KINDS: usize = 100;

pub struct Skipped {
    platform: &'static str,
    logged: Mutex<HashSet<String>>,
}

impl Skipped {
    pub fn new(platform: &'static str) -> Self {
        Self { platform, logged: Mutex::default() }
    }

    pub fn note(&self, kind: &str) {
        let (mut logged, kind) = (lock(&self.logged), shorten(kind, 100));
        if logged.len() < MAX_KINDS && logged.insert(kind.to_string()) {
            tracing::info!("skipping {} events of the kind {kind:?}", self.platform);
        }
    }
}
