//! Waits out passing failures, which is safe only while the sandbox has seen nothing of the answer.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use crate::reply::PING_EVERY;
use crate::{Events, Provider, ProviderError, Request};

const FIRST_WAIT: Duration = Duration::from_millis(500);
// How many retries, and how much waiting in all.
const LAST_RESORT: (u32, Duration) = (3, Duration::from_secs(90));
const WITH_FALLBACK: (u32, Duration) = (1, Duration::from_secs(1));

pub(crate) async fn start(
    provider: &dyn Provider,
    request: &mut Request,
    last: bool,
) -> Result<Events, ProviderError> {
    let (mut retries, (max_retries, mut patience)) = (0, if last { LAST_RESORT } else { WITH_FALLBACK });
    loop {
        let error = match attempt(provider, request).await {
            Ok(events) => return Ok(events),
            Err(error) => error,
        };
        let backoff = (FIRST_WAIT * (1 << retries)).mul_f64(1.0 - fastrand::f64() / 4.0);
        let wait = error.retry_after.unwrap_or(backoff);
        if !error.retryable || retries == max_retries || wait > patience {
            return Err(error);
        }
        tracing::info!(error.status, ?error.message, ?wait, "asking the provider again after a wait");
        sleep(wait).await;
        retries += 1;
        patience -= wait;
    }
}

/// Looks at the first event, because providers also refuse inside a 200.
async fn attempt(provider: &dyn Provider, request: &mut Request) -> Result<Events, ProviderError> {
    let mut events = provider.messages(request).await?;
    match timeout(PING_EVERY, events.next()).await {
        Ok(first) => {
            let first = first.ok_or_else(ProviderError::cut_off)??;
            Ok(stream::iter([Ok(first)]).chain(events).boxed())
        }
        // A slow start: answer now, so that pings can flow.
        Err(_) => Ok(events),
    }
}
