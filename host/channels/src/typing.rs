//! The "typing" indicator, which a platform shows for a few seconds a request.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rockpool_ipc::lock;
use rockpool_supervisor::{Activity, Place};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

/// A reply that comes sooner costs no extra request.
const DELAY: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Typing {
    tasks: Mutex<HashMap<Place, AbortOnDropHandle<()>>>,
    /// Until when the platform wants to hear nothing for a chat.
    hushed: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Typing {
    /// Calls `ping` at this pace from a turn's start to its end, or until that fails once.
    pub fn follow<F, T, E>(
        &self,
        place: &Place,
        activity: &Activity,
        every: Duration,
        ping: impl Fn(Place) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<T, E>> + Send,
        E: Display,
    {
        match activity {
            Activity::Started => {}
            Activity::Ended => return drop(lock(&self.tasks).remove(place)),
            Activity::Text { .. } | Activity::Tool { .. } => return,
        }
        let (hushed, there) = (self.hushed.clone(), place.clone());
        let task = tokio::spawn(async move {
            sleep(DELAY).await;
            loop {
                let allowed = lock(&hushed).get(&there.chat).is_none_or(|until| *until <= Instant::now());
                if allowed && let Err(failure) = ping(there.clone()).await {
                    return tracing::debug!("not showing typing for the rest of this turn: {failure}");
                }
                sleep(every).await;
            }
        });
        lock(&self.tasks).insert(place.clone(), AbortOnDropHandle::new(task));
    }

    pub fn hush(&self, chat: &str, wait: Duration) {
        lock(&self.hushed).insert(chat.to_owned(), Instant::now() + wait);
    }
}
