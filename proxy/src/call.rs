//! The one way to a model, for sandboxes and the host alike: route, fit, budget, meter, ask.

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use serde_json::json;

use crate::budget::{Payer, Spend, Spender, TurnSpend};
use crate::meter::Meter;
use crate::provider::estimate_tokens;
use crate::routing::Named;
use crate::usage::Account;
use crate::{
    Events, Hint, Model, Price, Provider, ProviderError, Proxy, Request, Usage, Warning, encode, fit, retry,
    salvage,
};
use rockpool_ipc::lock;

/// Who is asking, and for what kind of model.
pub(crate) struct Call {
    pub spender: Spender,
    pub turn: TurnSpend,
    pub choice: Option<String>,
    pub hint: Option<Hint>,
}

impl Proxy {
    /// Asks the cheap model, or else the one that the config gives `group`, with no tools, and charges that group.
    pub async fn complete(&self, group: &str, system: &str, prompt: &str) -> Result<String, ProviderError> {
        let mut body = json!({"messages": [{"role": "user", "content": prompt}]});
        if !system.is_empty() {
            body["system"] = system.into();
        }
        let choice = self.routing().groups.get(group).cloned();
        let spender = Spender { group: group.into(), job: false };
        let call = Call { spender, turn: TurnSpend::default(), choice, hint: Some(Hint::Cheap) };
        let events = self.start(&call, Request { body, betas: None }).await?;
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

    /// Goes down the chain until a provider begins to answer. From then on there is no going back, as the
    /// sandbox has seen text; a failure rests the provider, so that the sandbox's next try goes to another.
    pub(crate) async fn start(&self, call: &Call, mut request: Request) -> Result<Events, ProviderError> {
        let mut chain = self.chain(call, &request)?.into_iter().peekable();
        let mut worst: Option<ProviderError> = None;
        while let Some((name, provider)) = chain.next() {
            let last = chain.peek().is_none();
            // Each provider gets the request fitted to itself.
            let own = if last { std::mem::take(&mut request) } else { request.clone() };
            let error = match self.start_at(call, (name.clone(), provider), own, last).await {
                Ok(events) => return Ok(events),
                Err(error) if error.is_the_requests() => return Err(error),
                Err(error) => error,
            };
            if !error.is_about_budget() {
                lock(&self.resting).failed(&name, &error);
            }
            if !last {
                tracing::warn!("provider {name} failed, so the next is tried: {:?}", error.message);
                // The fallback would hide this for good.
                if let Some(fault) = &error.fault {
                    self.purse.warn(Warning::FellBack {
                        provider: name,
                        cause: fault.detail.clone(),
                        day: self.today(),
                    });
                }
            }
            // A fault parks the turn, which is right only if waiting helps with none of them.
            worst = worst.filter(|worst| worst.fault.is_none() || error.fault.is_some()).or(Some(error));
        }
        Err(worst.unwrap_or_else(ProviderError::cut_off))
    }

    fn chain(&self, call: &Call, request: &Request) -> Result<Vec<Named>, ProviderError> {
        let routing = self.routing();
        let chosen = routing.chosen(call.choice.as_deref())?;
        let blind = !chosen.1.model().profile.images && routing.hints.contains_key(&Hint::Vision);
        let thinks = request.body["thinking"]["type"].as_str().is_some_and(|it| it != "disabled");
        let hint = (blind && has_image(&request.body["messages"])).then_some(Hint::Vision);
        let mut chain = routing.chain(chosen, call.hint.or(hint).or(thinks.then_some(Hint::Reasoning)));
        let resting = lock(&self.resting);
        chain.sort_by_key(|(name, _)| resting.contains(name));
        Ok(chain)
    }

    async fn start_at(
        &self,
        call: &Call,
        (name, provider): Named,
        mut request: Request,
        last: bool,
    ) -> Result<Events, ProviderError> {
        let Model { profile, price, name: model, .. } = provider.model();
        let (profile, price) = (*profile, *price);
        fit::attachments(&mut request.body, profile);
        let input = Usage { input_tokens: estimate_tokens(&request.body), ..Usage::default() };
        let most = Usage {
            output_tokens: request.body["max_tokens"].as_u64().unwrap_or(profile.max_tokens.into()).max(1),
            ..input
        };
        let account = self.account(call.spender.clone(), &name, model);
        let mut meter =
            self.admit(account, call.turn.clone(), price, [input, most], input.input_tokens).await?;
        let events = match ask(&*provider, &mut request, last).await {
            Ok(events) => events,
            Err(error) => {
                meter.refused();
                return Err(error);
            }
        };
        let resting = self.resting.clone();
        let events = events.inspect(move |event| match event {
            Ok(event) => {
                if meter.see(event) {
                    lock(&resting).worked(&name);
                }
            }
            Err(error) if error.is_the_requests() => {}
            Err(error) => lock(&resting).failed(&name, error),
        });
        Ok(salvage::apply(events.boxed(), &request))
    }

    pub(crate) fn account(&self, spender: Spender, provider: &str, model: &str) -> Account {
        Account { day: self.today(), spender, provider: provider.into(), model: model.into() }
    }

    /// Lets a request through if the `least` that it uses fits the budget, and holds back the `most`. Unless the
    /// meter learns better, it is charged for `estimated_input`.
    pub(crate) async fn admit(
        &self,
        account: Account,
        turn: TurnSpend,
        price: Option<Price>,
        [least, most]: [Usage; 2],
        estimated_input: u64,
    ) -> Result<Meter, ProviderError> {
        let budgets = self.routing().budgets.clone();
        let limits = budgets.limits(&account.spender, &lock(&self.ledger.0));
        let payer = Payer { spender: account.spender.clone(), turn, day: account.day, limits };
        let hold =
            self.purse.admit(&self.ledger, payer, Spend::of(least, price), Spend::of(most, price)).await?;
        Ok(Meter::new(self.ledger.clone(), hold, account, price, estimated_input))
    }

    fn today(&self) -> jiff::civil::Date {
        self.routing().timezone.to_datetime(Timestamp::now()).date()
    }
}

/// A block that the provider refuses stays in the transcript, and would fail every later request.
async fn ask(provider: &dyn Provider, request: &mut Request, last: bool) -> Result<Events, ProviderError> {
    loop {
        match retry::start(provider, request, last).await {
            Err(error) if fit::remove_refused(&mut request.body, &error) => {
                tracing::info!(?error.message, "asking the provider again without the blocks that it refused");
            }
            started => return started,
        }
    }
}

fn has_image(content: &serde_json::Value) -> bool {
    content
        .as_array()
        .is_some_and(|items| items.iter().any(|it| it["type"] == "image" || has_image(&it["content"])))
}
