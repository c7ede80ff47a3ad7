//! The wait between tries at a connection.

use std::time::Duration;

use rockpool_supervisor::Inbox;
use tokio::time::{Instant, sleep};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(30);
/// A connection that lasted this long was sound, so the waits start over.
const SOUND: Duration = Duration::from_secs(60);

pub struct Backoff {
    next: Duration,
    tried: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self { next: FIRST, tried: Instant::now() }
    }

    /// Shows the problem in `status`, and waits: longer each time, and no less than `at_least`.
    pub async fn after(&mut self, inbox: &Inbox, problem: &anyhow::Error, at_least: Option<Duration>) {
        inbox.health(Some(format!("{problem:#}")));
        if self.tried.elapsed() > SOUND {
            self.next = FIRST;
        }
        sleep(self.next.max(at_least.unwrap_or_default())).await;
        *self = Self { next: LONGEST.min(self.next * 2), tried: Instant::now() };
    }
}
