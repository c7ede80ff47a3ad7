//! The receiving loop.
//!
//! An offset makes Telegram forget every lower update, and update ids restart at random after a quiet
//! week. So an offset is sent once, to confirm the batch just stored, and is never saved or reused.
//! Without one Telegram repeats whatever is unconfirmed, and the inbox drops what it already has.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rockpool_supervisor::Inbox;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::api::{Api, Failure};
use super::update::{Update, User};

const LONG_POLL: Duration = Duration::from_secs(30);
/// How much longer than asked Telegram may take before the connection counts as dead.
const GRACE: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Keeps a server that answers empty polls at once from making us spin.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(100);

pub async fn run(api: &Arc<Api>, inbox: &Inbox) {
    let mut poller = Poller { api, inbox, me: None, confirm: None };
    let mut backoff = FIRST_BACKOFF;
    // A poll that does not wait shows at once whether the channel works.
    let mut hold = Duration::ZERO;
    loop {
        let Err(error) = poller.poll(hold).await else {
            inbox.health(None);
            if hold == LONG_POLL {
                backoff = FIRST_BACKOFF;
            }
            hold = LONG_POLL;
            continue;
        };
        inbox.health(Some(format!("{error:#}")));
        let (conflict, wait) = match error.downcast_ref() {
            Some(Failure::Status { code, wait, .. }) => (*code == 409, *wait),
            _ => (false, None),
        };
        // A short poll succeeds even beside a rival, and would hide it.
        hold = if conflict { LONG_POLL } else { Duration::ZERO };
        sleep(backoff.max(wait.unwrap_or_default())).await;
        backoff = MAX_BACKOFF.min(backoff * 2);
    }
}

struct Poller<'a> {
    api: &'a Arc<Api>,
    inbox: &'a Inbox,
    me: Option<User>,
    confirm: Option<i64>,
}

impl Poller<'_> {
    async fn poll(&mut self, hold: Duration) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Numbered {
            update_id: i64,
        }

        let me = match &self.me {
            Some(me) => me,
            None => self.me.insert(self.api.call("getMe", &json!({}), GRACE).await?),
        };
        let mut request =
            json!({ "timeout": hold.as_secs(), "allowed_updates": ["message", "callback_query"] });
        if let Some(offset) = self.confirm.take() {
            request["offset"] = offset.into();
        }
        let started = Instant::now();
        let updates: Vec<Box<RawValue>> = self.api.call("getUpdates", &request, hold + GRACE).await?;
        let Some(last) = updates.last() else {
            sleep_until(started + MIN_EMPTY_POLL.min(hold)).await;
            return Ok(());
        };
        let last: Numbered =
            serde_json::from_str(last.get()).context("Telegram sent an update with no id")?;

        // One by one, so that an update of a shape we don't know cannot hold up the rest.
        let decode = |raw: &RawValue| {
            serde_json::from_str::<Update>(raw.get())
                .inspect_err(|error| tracing::warn!("skipped a Telegram update that cannot be read: {error}"))
                .ok()
        };
        let updates: Vec<_> = updates.iter().filter_map(|raw| decode(raw)).collect();
        let presses: Vec<_> = updates.iter().filter_map(Update::press_id).collect();
        let messages: Vec<_> = updates.into_iter().filter_map(|update| update.incoming(me)).collect();
        self.inbox.accept(&messages).context("cannot store messages; Telegram keeps them for a day")?;
        self.confirm = Some(last.update_id.saturating_add(1));
        if !presses.is_empty() {
            tokio::spawn(acknowledge(Arc::clone(self.api), presses));
        }
        Ok(())
    }
}

/// Stops the buttons' spinners. That is all it does, so it may fail, and must not hold up the next poll.
async fn acknowledge(api: Arc<Api>, presses: Vec<String>) {
    for id in presses {
        api.call::<Value>("answerCallbackQuery", &json!({ "callback_query_id": id }), GRACE).await.ok();
    }
}
