//! The model, asked directly and from inside a sandbox.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use futures_util::StreamExt;
use rockpool_ipc::{Batch, Input, Limits, Message, Output, Turn};
use rockpool_proxy::{Event, Gate, Passage, ProviderError, Proxy, Request, WebRules};
use rockpool_supervisor::Home;
use serde_json::json;

use super::probe::Probe;
use super::within;
use crate::config::Config;
use crate::install::Install;
use crate::wiring;

const QUESTION: &str = "Reply with the one word: ready";
/// A local model may have to be loaded first.
const SECONDS: u64 = 180;

/// Sends `[providers.NAME]` one tiny request, with no retry and no fallback.
pub async fn provider(home: &Home, config: &Config, name: &str) -> Result<String> {
    let provider = wiring::routing(home, config)?.providers.remove(name);
    let provider = provider.with_context(|| format!("there is no [providers.{name}] in {}", config.path))?;
    let fix = format!("check the network, and `model` and `base_url` under [providers.{name}]");
    let explain = |error: ProviderError| match error.fault {
        Some(fault) => anyhow!(fault.detail),
        None => anyhow!("{error}; {fix}"),
    };
    let body = json!({"max_tokens": 16, "messages": [{"role": "user", "content": QUESTION}]});
    let ask = async {
        let mut events = provider.messages(&mut Request { body, betas: None }).await.map_err(explain)?;
        while let Some(event) = events.next().await {
            match event.map_err(explain)? {
                Event::Stop(_) => return Ok(()),
                Event::Native(event) if event["type"] == "message_stop" => return Ok(()),
                _ => {}
            }
        }
        bail!("its answer was cut off; {fix}")
    };
    within(config, SECONDS, &fix, ask).await?;
    Ok(format!("{} answered", provider.model().name))
}

/// One turn of the stock agent, in a sandbox that serves no group, through the proxy to the default provider.
pub async fn round_trip(home: &Home, config: &Config) -> Result<String> {
    // The proxy records what this costs.
    let store = Install { home: home.clone() }.checked_store()?;
    let mut routing = wiring::routing(home, config)?;
    routing.fallback.clear();
    let session = Proxy::new(routing, store.connection()).session("doctor");
    session.begin_turn(Arc::new(Shut), WebRules::default());
    let question = Message {
        seq: 1,
        sender: "Owner".into(),
        text: QUESTION.into(),
        trigger: true,
        ..Default::default()
    };
    let turn = Input::Turn(Box::new(Turn {
        conversation: "check".into(),
        assistant: config.settings.name.clone(),
        private: true,
        batch: Batch { messages: vec![question], ..Default::default() },
        model: session.profile(),
        limits: Limits { steps: 3, tool_seconds: 10 },
        ..Default::default()
    }));

    let probe = Probe::start(home, config, &session).await?;
    let backend = probe.backend;
    let fix = format!("check [providers.{}], or choose a faster model", config.provider);
    let answer = async {
        match (probe.ask(&turn).await?, session.fault()) {
            (Output::Reply { text, .. }, _) if !text.trim().is_empty() => Ok(()),
            (_, Some(fault)) => bail!(fault.detail),
            (Output::Failed { error }, _) => bail!("{error}; check [providers.{}]", config.provider),
            (Output::NoRoom, _) => bail!("the model's window is too small; raise its `context_window`"),
            _ => bail!("the model said nothing; choose another under [providers.{}]", config.provider),
        }
    };
    let answered = within(config, SECONDS, &fix, answer).await;
    probe.stop(answered).await?;
    Ok(format!("a message went through the {backend} sandbox and the proxy to {}, and back", config.provider))
}

struct Shut;

#[async_trait]
impl Gate for Shut {
    async fn permit(&self, _: &Passage) -> Result<(), String> {
        Err("a check has no network".into())
    }
}
