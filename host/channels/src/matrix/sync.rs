//! The receiving loop. The position is stored only once all before it is stored or noted as a gap, and
//! the inbox drops repeats.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Method;
use rockpool_supervisor::{Inbox, SendError};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::api::NEW_TOKEN;
use super::invitations::Invited;
use super::timeline::{PAGE, Timeline};
use super::{Session, later};
use crate::net::Backoff;

const LONG_POLL: Duration = Duration::from_secs(30);
/// How much longer than asked the homeserver may take before the connection counts as dead.
const GRACE: Duration = Duration::from_secs(30);
/// Keeps a server that answers empty polls at once from making us spin.
const MIN_EMPTY_POLL: Duration = Duration::from_millis(100);
const AFTER_REFUSED_LOGIN: Duration = Duration::from_secs(300);
const JOIN_AGAIN: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Batch {
    next_batch: String,
    #[serde(default)]
    rooms: Rooms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rooms {
    join: BTreeMap<String, Joined>,
    invite: BTreeMap<String, Invited>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Joined {
    timeline: Timeline,
}

pub async fn run(session: &Session, mut backoff: Backoff) {
    // A poll that does not wait shows at once whether the channel works.
    let mut hold = Duration::ZERO;
    let (mut next_join, mut greeted) = (Instant::now(), false);
    let mut gaps_again = Backoff::new();
    loop {
        let round = async {
            if next_join <= Instant::now() {
                session.join_rooms().await?;
                next_join = Instant::now() + JOIN_AGAIN;
            }
            // After the first poll and its invitations, one of which may be to a private room.
            if !greeted && hold == LONG_POLL {
                session.invite_owners().await?;
                greeted = true;
            }
            if session.gaps()?.is_empty() {
                gaps_again = Backoff::new();
                return poll(session, hold).await;
            }
            if gaps_again.wait().is_zero() {
                session.fill_gaps().await?;
                gaps_again.put_off();
            }
            poll(session, hold.min(gaps_again.wait())).await
        };
        match round.await {
            Ok(invited) => {
                session.inbox.health(None);
                hold = LONG_POLL;
                if invited {
                    next_join = Instant::now();
                }
            }
            Err(failure) => {
                rest(&mut backoff, &session.inbox, failure).await;
                (hold, next_join) = (Duration::ZERO, Instant::now());
            }
        }
    }
}

pub async fn rest(backoff: &mut Backoff, inbox: &Inbox, failure: SendError) {
    let wait = match &failure {
        SendError::Later { cause, .. } if cause.ends_with(NEW_TOKEN) => {
            inbox.alert(cause);
            Some(AFTER_REFUSED_LOGIN)
        }
        SendError::Later { wait, .. } => *wait,
        SendError::Refused(_) | SendError::Unknown(_) => None,
    };
    backoff.after(inbox, &failure.into(), wait).await;
}

/// Returns whether there were invitations.
async fn poll(session: &Session, hold: Duration) -> Result<bool, SendError> {
    let (since, started) = (session.kept("since")?.filter(|it| !it.is_empty()), Instant::now());
    let nothing = json!({ "not_types": ["*"] });
    let room = json!({
        "timeline": { "limit": if since.is_some() { PAGE } else { 1 } },
        "state": { "not_types": ["*"], "lazy_load_members": true },
        "ephemeral": nothing,
        "account_data": nothing,
    });
    let filter = json!({ "presence": nothing, "account_data": nothing, "room": room });
    let mut query = vec![("filter", filter.to_string()), ("timeout", hold.as_millis().to_string())];
    query.extend(since.clone().map(|since| ("since", since)));
    let answer = session.api.client(Method::GET, &["sync"], |it| it.query(&query).timeout(hold + GRACE));
    let batch: Batch = match answer.await {
        // As after a move to other server software. It would be refused for ever.
        Err(SendError::Refused(cause)) if since.is_some() && cause.contains("answered 400 M_") => {
            let cause = format!("starting afresh, as the stored position was refused: {cause}");
            session.inbox.missed(&cause).map_err(later)?;
            return session.keep("since", "").map(|()| false);
        }
        other => other?,
    };

    // What the very first poll brings is history.
    if let Some(since) = &since {
        for (room, joined) in &batch.rooms.join {
            session.read_or_note(room, &joined.timeline, (since, &batch.next_batch)).await?;
        }
    }
    for (room, invited) in &batch.rooms.invite {
        session.consider(room, invited).await?;
    }
    if since.as_ref() == Some(&batch.next_batch) {
        sleep_until(started + MIN_EMPTY_POLL).await;
    } else {
        session.keep("since", &batch.next_batch)?;
    }
    Ok(!batch.rooms.invite.is_empty())
}
