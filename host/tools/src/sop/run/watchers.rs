//! The conditions that runs wait for. Each is judged as a reading comes in, so that even a button's press, which
//! the next message undoes, is not missed.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use rockpool_ipc::lock;
use tokio::sync::oneshot;

use crate::devices::fold;
use crate::sop::definition::Names;

#[derive(Clone)]
pub(crate) struct Watchers {
    all: Arc<Mutex<Vec<Watcher>>>,
    /// When the daemon began to hear devices.
    pub since: Instant,
}

impl Default for Watchers {
    fn default() -> Self {
        Self { all: Arc::default(), since: Instant::now() }
    }
}

struct Watcher {
    /// Folded. With none, any device's reading may matter.
    devices: Option<BTreeSet<String>>,
    holds: Box<dyn Fn() -> bool + Send>,
    met: oneshot::Sender<()>,
}

impl Watchers {
    /// Resolves once `holds` does after a reading of a device in `names`. Dropping it ends the watch.
    pub fn watch(&self, names: &Names, holds: impl Fn() -> bool + Send + 'static) -> oneshot::Receiver<()> {
        let (met, watch) = oneshot::channel();
        let devices = (!names.any_device).then(|| names.devices.iter().map(|it| fold(it)).collect());
        let mut all = self.all();
        all.retain(|it| !it.met.is_closed());
        all.push(Watcher { devices, holds: Box::new(holds), met });
        watch
    }

    /// The device's new state is in the table.
    pub fn heard(&self, device: &str) {
        let mut all = self.all();
        if all.is_empty() {
            return;
        }
        let device = fold(device);
        let is_over = |it: &mut Watcher| {
            it.met.is_closed() || it.devices.as_ref().is_none_or(|it| it.contains(&device)) && (it.holds)()
        };
        for watcher in all.extract_if(.., is_over) {
            watcher.met.send(()).ok();
        }
    }

    fn all(&self) -> MutexGuard<'_, Vec<Watcher>> {
        lock(&self.all)
    }
}
