//! OpenAI's Chat Completions, as the many compatible servers speak it.

mod answer;
mod reasoning;
mod request;

use std::sync::Arc;

use async_trait::async_trait;
use rockpool_ipc::ModelProfile;

use super::{Model, sse};
use crate::upstream::Upstream;
use crate::{Events, Price, Provider, ProviderError, Request};

pub(crate) struct OpenAi {
    pub model: Model,
    pub upstream: Arc<Upstream>,
}

#[async_trait]
impl Provider for OpenAi {
    fn model(&self) -> &str {
        &self.model.name
    }

    fn profile(&self) -> ModelProfile {
        self.model.profile
    }

    fn price(&self) -> Option<Price> {
        self.model.price
    }

    async fn messages(&self, request: &Request) -> Result<Events, ProviderError> {
        let url = self.upstream.url.clone();
        let body = request::build(&request.body, &self.model, url.host_str().unwrap_or_default());
        let headers = self.upstream.key_header("authorization", "Bearer ");
        let response = self.upstream.post(url, headers, &body).await?;
        sse::decode(&self.upstream, response, answer::Answer::new(&self.model.name)).await
    }
}
