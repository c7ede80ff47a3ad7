//! The one way to a model, for sandboxes and the host alike: route, fit, meter, ask.

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde_json::json;

use crate::meter::Meter;
use crate::usage::Account;
use crate::{Events, Provider, ProviderError, Proxy, Request, encode, fit, retry};

impl Proxy {
    /// Asks the provider that the config gives `group`, with no tools, and charges that group.
    pub async fn complete(&self, group: &str, system: &str, prompt: &str) -> Result<String, ProviderError> {
        let mut body = json!({"messages": [{"role": "user", "content": prompt}]});
        if !system.is_empty() {
            body["system"] = system.into();
        }
        let choice = self.routing().groups.get(group).cloned();
        let events = self.start(group, choice.as_deref(), &mut Request { body, betas: None }).await?;
        let (mut events, mut text) = (encode::encode(events), String::new());
        while let Some(event) = events.try_next().await? {
            text += event["delta"]["text"].as_str().unwrap_or_default();
            if event["delta"]["stop_reason"] == "max_tokens" {
                // Reading on lets the meter see the end.
                events.count().await;
                return Err(ProviderError::new(
                    502,
                    "the answer was cut short; raise the provider's max_tokens",
                ));
            }
        }
        Ok(text)
    }

    pub(crate) async fn start(
        &self,
        group: &str,
        choice: Option<&str>,
        request: &mut Request,
    ) -> Result<Events, ProviderError> {
        let (name, provider) = self.route(choice)?;
        fit::attachments(&mut request.body, provider.profile());
        let day = self.routing().timezone.to_datetime(Timestamp::now()).date();
        let account = Account { day, group: group.into(), provider: name, model: provider.model().into() };
        let mut meter = Meter::new(self.ledger.clone(), account, provider.price(), request);
        match ask(&*provider, request).await {
            Ok(events) => Ok(events.inspect_ok(move |event| meter.see(event)).boxed()),
            Err(error) => {
                meter.refused();
                Err(error)
            }
        }
    }
}

/// A block that the provider refuses stays in the transcript, and would fail every later request.
async fn ask(provider: &dyn Provider, request: &mut Request) -> Result<Events, ProviderError> {
    loop {
        match retry::start(provider, request).await {
            Err(error) if fit::remove_refused(&mut request.body, &error) => {
                tracing::info!(?error.message, "asking the provider again without the blocks that it refused");
            }
            started => return started,
        }
    }
}
