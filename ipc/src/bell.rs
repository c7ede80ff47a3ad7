//! Noticing new items: change events where the mount passes them, and a poll where it does not.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::lock;
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::Notify;

type Bells = Arc<Mutex<HashMap<PathBuf, Arc<Notify>>>>;

/// One for the whole process: each costs a thread, and Linux allows a user 128.
#[derive(Clone)]
pub struct Watcher {
    /// Absent when the system has none to give, which leaves the poll.
    events: Arc<Mutex<Option<RecommendedWatcher>>>,
    bells: Bells,
}

impl Default for Watcher {
    fn default() -> Self {
        let bells = Bells::default();
        let listeners = Arc::clone(&bells);
        let ring = move |event: notify::Result<Event>| {
            let listeners = lock(&listeners);
            for path in event.iter().flat_map(|event| &event.paths) {
                let finished =
                    path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
                if finished && let Some(bell) = path.parent().and_then(|dir| listeners.get(dir)) {
                    bell.notify_one();
                }
            }
        };
        let config = Config::default().with_event_kinds(EventKindMask::MODIFY_NAME);
        Self { events: Arc::new(Mutex::new(RecommendedWatcher::new(ring, config).ok())), bells }
    }
}

impl Watcher {
    /// A bell that rings when an item is renamed into any of `dirs`.
    pub fn watch(&self, dirs: &[&Path]) -> Bell {
        let rung = Arc::new(Notify::new());
        // Events name the real path.
        let dirs: Vec<_> = dirs.iter().filter_map(|dir| dir.canonicalize().ok()).collect();
        for dir in &dirs {
            lock(&self.bells).insert(dir.clone(), Arc::clone(&rung));
            if let Some(events) = lock(&self.events).as_mut() {
                // A folder that can't be watched is still polled.
                events.watch(dir, RecursiveMode::NonRecursive).ok();
            }
        }
        Bell { rung, dirs, watcher: self.clone() }
    }
}

pub struct Bell {
    rung: Arc<Notify>,
    dirs: Vec<PathBuf>,
    watcher: Watcher,
}

impl Bell {
    const POLL: Duration = Duration::from_millis(250);
    const IDLE_POLL: Duration = Duration::from_secs(1);

    /// Returns when it is worth looking in the folders again. Safe to cancel.
    pub async fn wait(&self) {
        tokio::time::timeout(Self::POLL, self.rung.notified()).await.ok();
    }

    /// For a wait that may last hours, where the polls would be most of the processor time spent.
    pub async fn wait_idly(&self) {
        tokio::time::timeout(Self::IDLE_POLL, self.rung.notified()).await.ok();
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        for dir in &self.dirs {
            lock(&self.watcher.bells).remove(dir);
            if let Some(events) = lock(&self.watcher.events).as_mut() {
                // The watch is gone already if the folder is.
                events.unwatch(dir).ok();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Input, Mailbox};

    #[tokio::test]
    async fn a_posted_item_rings_the_bell() {
        let dir = tempfile::tempdir().unwrap();
        let bell = Watcher::default().watch(&[dir.path()]);
        Mailbox::open(dir.path()).unwrap().post("a", &Input::Cancel).unwrap();
        assert!(tokio::time::timeout(Duration::from_secs(30), bell.rung.notified()).await.is_ok());
    }

    #[tokio::test]
    async fn the_poll_wakes_a_reader_that_gets_no_events() {
        let deaf = Watcher { events: Arc::default(), bells: Bells::default() };
        let dir = tempfile::tempdir().unwrap();
        assert!(
            tokio::time::timeout(Duration::from_secs(30), deaf.watch(&[dir.path()]).wait()).await.is_ok()
        );
    }
}
