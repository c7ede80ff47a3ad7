//! The limit on live sandboxes. Groups get slots in the order they asked, and an idle sandbox gives way.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

pub(crate) struct Slots {
    free: Arc<Semaphore>,
    /// Groups that wait for a slot.
    waiting: AtomicUsize,
    /// Sandboxes that are stopping for them.
    yielding: Arc<AtomicUsize>,
    wanted: Notify,
}

pub(crate) struct Slot {
    _permit: OwnedSemaphorePermit,
    yielding: Option<Arc<AtomicUsize>>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let free = Arc::new(Semaphore::new(count.clamp(1, Semaphore::MAX_PERMITS)));
        Self { free, waiting: AtomicUsize::new(0), yielding: Arc::default(), wanted: Notify::new() }
    }

    /// Cancel this only to shut down: the wait would stay counted.
    pub async fn acquire(&self) -> anyhow::Result<Slot> {
        if let Some(slot) = self.vacant() {
            return Ok(slot);
        }
        self.waiting.fetch_add(1, Relaxed);
        self.wanted.notify_one();
        let permit = Arc::clone(&self.free).acquire_owned().await;
        self.waiting.fetch_sub(1, Relaxed);
        Ok(Slot { _permit: permit?, yielding: None })
    }

    /// A slot that nobody holds or waits for.
    pub fn vacant(&self) -> Option<Slot> {
        Some(Slot { _permit: Arc::clone(&self.free).try_acquire_owned().ok()?, yielding: None })
    }

    /// Whether this slot's holder must give it up now. Only as many are told to as are waiting.
    pub fn must_yield(&self, slot: &mut Slot) -> bool {
        if slot.yielding.is_none() && self.waiting.load(Relaxed) > self.yielding.load(Relaxed) {
            self.yielding.fetch_add(1, Relaxed);
            slot.yielding = Some(Arc::clone(&self.yielding));
        }
        slot.yielding.is_some()
    }

    /// Wakes the longest idle holder when a group starts to wait.
    pub async fn wanted(&self) {
        self.wanted.notified().await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(yielding) = &self.yielding {
            yielding.fetch_sub(1, Relaxed);
        }
    }
}
