//! OpenAI's Chat Completions, as the many compatible servers speak it.

pub(super) mod answer;
mod reasoning;
mod request;

use std::sync::Arc;

use async_trait::async_trait;

use super::{Model, sse};
use crate::upstream::Upstream;
use crate::{Events, Provider, ProviderError, Request};

pub(crate) struct OpenAi {
    pub model: Model,
    pub upstream: Arc<Upstream>,
    pub service: Service,
}

/// The services that depart from what most servers take.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    OpenAi,
    Azure,
    Mistral,
    Gemini,
    Other,
}

impl Service {
    pub fn of(kind: &str, host: &str) -> Self {
        match (kind, host) {
            ("azure", _) => Self::Azure,
            (_, "api.openai.com") => Self::OpenAi,
            ("mistral", _) | (_, "api.mistral.ai") => Self::Mistral,
            ("gemini" | "gemini-openai", _) | (_, "generativelanguage.googleapis.com") => Self::Gemini,
            _ => Self::Other,
        }
    }
}

#[async_trait]
impl Provider for OpenAi {
    fn model(&self) -> &Model {
        &self.model
    }

    async fn messages(&self, request: &mut Request) -> Result<Events, ProviderError> {
        let author = self.upstream.author(&self.model.name);
        let mut body = request::build(&request.body, &self.model, self.service, &author);
        if self.upstream.url.host_str() == Some("openrouter.ai") && self.model.name.contains("claude") {
            super::cache::mark(&mut body);
        }
        let headers = match self.service {
            Service::Azure => self.upstream.key_header("api-key", ""),
            _ => self.upstream.key_header("authorization", "Bearer "),
        };
        let response = self.upstream.post(self.upstream.url.clone(), headers, &body).await?;
        sse::decode(&self.upstream, response, answer::Answer::new(&author)).await
    }
}
