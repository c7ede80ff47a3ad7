//! The "typing" indicator, which Telegram shows for five seconds a request.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rockpool_supervisor::Place;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::api::Api;
use super::send::address;

/// A reply that comes sooner costs no extra request.
const DELAY: Duration = Duration::from_millis(400);
const REPEAT: Duration = Duration::from_millis(4500);

#[derive(Default)]
pub struct Typing {
    tasks: Mutex<HashMap<Place, AbortOnDropHandle<()>>>,
    /// Until when Telegram wants to hear nothing for a chat.
    hushed: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Typing {
    pub fn start(&self, api: &Arc<Api>, place: &Place) {
        let (api, hushed, chat) = (api.clone(), self.hushed.clone(), place.chat.clone());
        let mut request = address(place);
        request["action"] = "typing".into();
        let task = tokio::spawn(async move {
            sleep(DELAY).await;
            loop {
                let allowed = lock(&hushed).get(&chat).is_none_or(|until| *until <= Instant::now());
                if allowed && let Err(failure) = api.call::<bool>("sendChatAction", &request, REPEAT).await {
                    return tracing::debug!("not showing typing for the rest of this turn: {failure}");
                }
                sleep(REPEAT).await;
            }
        });
        lock(&self.tasks).insert(place.clone(), AbortOnDropHandle::new(task));
    }

    pub fn stop(&self, place: &Place) {
        lock(&self.tasks).remove(place);
    }

    pub fn hush(&self, chat: &str, wait: Duration) {
        lock(&self.hushed).insert(chat.to_owned(), Instant::now() + wait);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
