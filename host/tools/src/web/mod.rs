//! The web as tools. Every request goes through the group's session with the proxy, and so under its rules.

mod body;
mod fetch;
pub(crate) mod page;
mod search;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_proxy::{CredentialConfig, WebRequest};
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::feature::{Feature, FeatureConfig, Tools};

pub use search::SearchConfig;

pub(crate) struct WebFeature;

impl Feature for WebFeature {
    fn configure(&self, config: &FeatureConfig) -> Result<Tools> {
        let credentials: BTreeMap<String, CredentialConfig> = config.section("credentials")?;
        let credentials =
            credentials.iter().map(|(name, it)| (format!("{name} ({})", it.base_url), it.groups.clone()));
        let mut tools: Tools =
            vec![Arc::new(fetch::WebFetch), Arc::new(HttpRequest { credentials: credentials.collect() })];
        if let Some(search) = config.section("search")? {
            tools.push(Arc::new(search::WebSearch::new(search)?));
        }
        Ok(tools)
    }
}

struct HttpRequest {
    /// Each credential as the model is told of it, and its groups.
    credentials: Vec<(String, Vec<String>)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpInput {
    url: String,
    method: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    #[serde(default)]
    body: Value,
    credential: Option<String>,
}

impl HttpInput {
    fn parse(input: &Value) -> Result<(WebRequest, Option<String>)> {
        let Self { url, method, headers, body, credential } = Self::deserialize(input)?;
        let method = method.as_deref().unwrap_or("GET").to_ascii_uppercase().parse()?;
        let mut request = WebRequest { method, url, ..Default::default() };
        for (name, value) in headers.unwrap_or_default() {
            let bad = || format!("the header {name:?} is not valid");
            let key: http::HeaderName = name.parse().with_context(bad)?;
            request.headers.append(key, value.parse().with_context(bad)?);
        }
        request.body = match body {
            Value::Null => Vec::new(),
            Value::String(text) => text.into(),
            json => {
                request.headers.entry("content-type").or_insert("application/json".parse()?);
                json.to_string().into()
            }
        };
        Ok((request, credential.filter(|name| !name.is_empty())))
    }
}

#[async_trait]
impl HostTool for HttpRequest {
    fn name(&self) -> &'static str {
        "http_request"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let text = json!({"type": "string"});
        let mut properties =
            json!({"url": text, "method": text, "headers": {"type": "object"}, "body": text});
        let mut description = String::from("Call an HTTP API.");
        let ours = self
            .credentials
            .iter()
            .filter(|(_, groups)| groups.iter().any(|it| it == group.configured().as_str()));
        let ours: Vec<_> = ours.map(|(told, _)| told.as_str()).collect();
        if !ours.is_empty() {
            properties["credential"] = text;
            description += &format!(
                " Name a credential and the host adds its secret: {}. Scripts can call \
                 http://127.0.0.1:3001/credentials/NAME/path.",
                ours.join(", ")
            );
        }
        Some(ToolSpec::new(self.name(), &description, properties, &["url"]))
    }

    fn loose(&self) -> &[&str] {
        &["body"]
    }

    fn least_risk(&self) -> Risk {
        Risk::Read
    }

    /// A write with a credential is weighed by the proxy's gate, which sees exactly what will be sent.
    fn assess(&self, _: &RunContext, input: &Value) -> Result<(Risk, String)> {
        Ok((if HttpInput::parse(input)?.0.writes() { Risk::Low } else { Risk::Read }, String::new()))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let response = match HttpInput::parse(&input)? {
            (request, Some(name)) => context.session().call(&name, request).await?,
            (request, None) => context.session().fetch(request).await?,
        };
        let text = page::raw(context.group(), &response, context.is_scripted());
        context.has_read(&text, &input.to_string(), Some(&response.url)).map(|()| text)
    }
}
