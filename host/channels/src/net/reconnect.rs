//! The wait between tries at a connection, or at anything else that the platform has failed at.

use std::time::Duration;

use rockpool_supervisor::Inbox;
use tokio::time::{Instant, sleep};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(30);
/// A connection that lasted this long was sound, so the waits start over.
const SOUND: Duration = Duration::from_secs(60);

pub struct Backoff {
    next: Duration,
    /// When the next try may begin.
    due: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self { next: FIRST, due: Instant::now() }
    }

    /// Puts the next try off, for longer each time.
    pub fn put_off(&mut self) {
        if self.due.elapsed() > SOUND {
            self.next = FIRST;
        }
        *self = Self { next: LONGEST.min(self.next * 2), due: Instant::now() + self.next };
    }

    /// Shows the problem in `status`, and waits for the next try, no less than `at_least`.
    pub async fn after(&mut self, inbox: &Inbox, problem: &anyhow::Error, at_least: Option<Duration>) {
        inbox.health(Some(format!("{problem:#}")));
        self.put_off();
        sleep(self.wait().max(at_least.unwrap_or_default())).await;
        self.due = Instant::now();
    }

    /// How long it is until the next try.
    pub fn wait(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }
}
