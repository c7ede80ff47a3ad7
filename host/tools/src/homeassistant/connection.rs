//! One connection, from dialling to its failure.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use jiff::Timestamp;
use rockpool_supervisor::jobs::Jobs;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};

use super::link::Link;
use super::socket::{Incoming, Socket, TO_ANSWER};
use super::state::State;
use super::{HomeAssistant, HomeAssistantConfig};
use crate::sop::Procedures;
use crate::sources::HOME_ASSISTANT;

const PING_AFTER: Duration = Duration::from_secs(30);
/// Messages that are handled together, so that a burst of new entities is declared once.
const MAX_BURST: usize = 200;

#[derive(Deserialize)]
struct Event {
    data: Change,
}

#[derive(Deserialize)]
struct Change {
    entity_id: String,
    /// None, if the entity was removed.
    new_state: Option<State>,
}

pub struct Connection<'a> {
    pub shared: &'a HomeAssistant,
    pub config: &'a HomeAssistantConfig,
    pub jobs: &'a Jobs,
    pub procedures: &'a Procedures,
}

impl Connection<'_> {
    pub async fn run(&self) -> Result<Infallible> {
        let mut socket = Socket::open(self.config).await?;
        // Until it has started, its states are placeholders.
        while socket.ask::<Value>(json!({"type": "get_config"})).await?["state"] != "RUNNING" {
            self.fail("Home Assistant is starting; if that lasts, see its log");
            sleep(Duration::from_secs(1)).await;
        }
        // The changes that come before all the states do are in those already.
        socket.ask::<Value>(json!({"type": "subscribe_events", "event_type": "state_changed"})).await?;
        let states: Vec<State> = socket.ask(json!({"type": "get_states"})).await?;
        let (link, mut commands) = Link::new();
        let link = Arc::new(link);
        link.reachable().extend(states.iter().map(|it| (it.entity_id.clone(), it.is_reachable())));
        self.shared.link.send_replace(Some(Arc::clone(&link)));
        self.shared
            .entities()
            .take(&states, false, self.procedures, self.jobs.store())
            .context("cannot store a change's run")?;
        self.shared.entities().drop_missing(|id| link.reachable().contains_key(id));
        self.jobs.health(HOME_ASSISTANT, None);
        tracing::info!("{HOME_ASSISTANT}: connected; it has {} entities", states.len());
        drop(states);

        let (mut waiting, mut deadline, mut has_pinged) =
            (HashMap::new(), Instant::now() + PING_AFTER, false);
        loop {
            tokio::select! {
                message = socket.next() => {
                    (deadline, has_pinged) = (Instant::now() + PING_AFTER, false);
                    let more = std::iter::from_fn(|| socket.next().now_or_never());
                    let (burst, end) = until_failure([message].into_iter().chain(more).take(MAX_BURST));
                    let (events, answers): (Vec<_>, Vec<_>) = burst.into_iter().partition(|it| it.event.is_some());
                    self.take(&link, &events)?;
                    for answer in answers {
                        if let Some(caller) = answer.id.and_then(|id| waiting.remove(&id)) {
                            drop(tokio::sync::oneshot::Sender::send(caller, answer));
                        }
                    }
                    end?;
                    // A flood must leave the daemon's one thread time for the rest.
                    tokio::task::yield_now().await;
                }
                // A caller that has given up, as at the emergency stop, no longer wants it sent.
                Some((command, caller)) = commands.recv() => if !caller.is_closed() {
                    waiting.retain(|_, it| !tokio::sync::oneshot::Sender::is_closed(it));
                    waiting.insert(socket.send(command).await?, caller);
                },
                () = sleep_until(deadline) => {
                    ensure!(!has_pinged, "Home Assistant has gone silent; check it, and the network");
                    socket.send(json!({"type": "ping"})).await?;
                    (deadline, has_pinged) = (Instant::now() + TO_ANSWER, true);
                }
            }
        }
    }

    pub fn fail(&self, problem: &str) {
        self.shared.link.send_replace(None);
        self.jobs.health(HOME_ASSISTANT, Some(problem.into()));
        self.shared.entities().lose_all(Timestamp::now());
    }

    fn take(&self, link: &Link, events: &[Incoming]) -> Result<()> {
        let (mut states, mut removed) = (Vec::new(), Vec::new());
        for event in events.iter().filter_map(|it| it.event.as_ref()) {
            match serde_json::from_str(event.get()) {
                Ok(Event { data: Change { entity_id, new_state: Some(state) } }) => {
                    link.reachable().insert(entity_id, state.is_reachable());
                    states.push(state);
                }
                Ok(Event { data: Change { entity_id, new_state: None } }) => {
                    link.reachable().remove(&entity_id);
                    removed.push(entity_id);
                }
                Err(error) => {
                    tracing::warn!("{HOME_ASSISTANT}: an event has an unknown form ({:?})", error.classify())
                }
            }
        }
        let mut entities = self.shared.entities();
        entities
            .take(&states, true, self.procedures, self.jobs.store())
            .context("cannot store a change's run")?;
        removed.iter().filter(|id| !link.reachable().contains_key(*id)).for_each(|id| entities.lose(id));
        Ok(())
    }
}

/// What came before a connection's end still counts.
fn until_failure(mut messages: impl Iterator<Item = Result<Incoming>>) -> (Vec<Incoming>, Result<()>) {
    let mut whole = Vec::new();
    let end = messages.try_for_each(|it| it.map(|it| whole.push(it)));
    (whole, end)
}

/// Logs in, and holds the config against the entities that there are.
pub async fn check(config: &HomeAssistantConfig) -> Result<Checked> {
    let mut socket = Socket::open(config).await?;
    let states: Vec<State> = socket.ask(json!({"type": "get_states"})).await?;
    let ids = || states.iter().map(|it| it.entity_id.as_str());
    let is_idle = |pattern: &&str| !ids().any(|id| crate::devices::matches(pattern, id));
    let idle = Vec::from_iter(config.see.all().chain(config.switch.all()).map(|it| it.1).filter(is_idle));
    let given = ids().filter(|id| config.gives(id)).count();
    let warning = match (idle.as_slice(), given) {
        ([], 0) => Some("no group has any entity; list some under [homeassistant.see]".into()),
        ([], _) => None,
        _ => Some(format!("no entity's id matches {}; mend that in [homeassistant]", idle.join(", "))),
    };
    Ok(Checked {
        summary: format!("it took the token; groups have {given} of its {} entities", states.len()),
        warning,
    })
}

pub struct Checked {
    pub summary: String,
    pub warning: Option<String>,
}
