//! A `[providers.NAME]` table, checked and turned into a provider.

mod families;
mod presets;

use std::sync::Arc;

use reqwest::Url;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use self::families::model;
use crate::dialect::{Anthropic, Bedrock, Gemini, Ollama, OpenAi, Service};
use crate::upstream::Upstream;
use crate::{Price, Provider};

const COMPLETIONS: &str = "/chat/completions";
/// Beside the presets.
const KINDS: &[&str] = &["anthropic", "openai", "azure", "gemini", "bedrock", "ollama"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    /// `anthropic`, `openai`, `azure`, `gemini`, `bedrock`, `ollama`, `starter`, or a preset such as `groq`.
    pub kind: String,
    /// The model's name, which every kind but `starter` needs. An unknown one works, with cautious defaults.
    pub model: Option<String>,
    /// The service's key. No sandbox sees it.
    #[schemars(with = "Option<String>")]
    pub api_key: Option<SecretString>,
    /// The service's address, in place of the kind's own.
    pub base_url: Option<String>,
    /// For `bedrock`: the AWS region.
    pub region: Option<String>,
    /// For `bedrock`: the access key's id.
    #[schemars(with = "Option<String>")]
    pub access_key_id: Option<SecretString>,
    /// For `bedrock`: the access key's secret.
    #[schemars(with = "Option<String>")]
    pub secret_access_key: Option<SecretString>,
    /// For `bedrock`: the token of a temporary access key.
    #[schemars(with = "Option<String>")]
    pub session_token: Option<SecretString>,
    /// Tokens that the model can read. Unset, it goes by the model's name.
    pub context_window: Option<u32>,
    /// Tokens in one answer. Unset, it goes by the model's name.
    pub max_tokens: Option<u32>,
    /// Whether the model sees images. Unset, it goes by the model's name.
    pub images: Option<bool>,
    /// Whether the model reads PDFs. Unset, it goes by the model's name.
    pub documents: Option<bool>,
    /// US dollars for a million tokens, in place of the list price.
    pub price: Option<Price>,
}

impl ProviderConfig {
    fn base_ends_with(&self, end: &str) -> bool {
        let url = self.base_url.as_deref().and_then(|url| Url::parse(url).ok());
        url.is_some_and(|url| url.path().trim_end_matches('/').ends_with(end))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("providers.{provider}.{key} {problem}")]
pub struct ConfigError {
    provider: String,
    key: &'static str,
    problem: String,
}

/// The key at fault, and what is wrong with it.
pub(crate) type Problem = (&'static str, String);

/// Checks the table called `name`. Nothing is opened until the first request.
pub fn provider(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    build(name, config).map_err(|(key, problem)| ConfigError { provider: name.into(), key, problem })
}

fn build(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, Problem> {
    let upstream = |default_base: &str, path: &str, needs_key| -> Result<_, Problem> {
        let url = endpoint(config.base_url.as_deref().unwrap_or(default_base), path)?;
        let aws = [&config.access_key_id, &config.secret_access_key, &config.session_token];
        Ok(Upstream::new(name, url, key(config, needs_key)?, aws.into_iter().flatten().cloned().collect()))
    };
    let compatible = |upstream: Arc<Upstream>| -> Result<_, Problem> {
        let service = Service::of(&config.kind, upstream.url.host_str().unwrap_or_default());
        Ok(Arc::new(OpenAi { model: model(config)?, upstream, service }))
    };
    Ok(match config.kind.as_str() {
        "anthropic" => Arc::new(Anthropic {
            model: model(config)?,
            upstream: upstream("https://api.anthropic.com", "/v1/messages", true)?,
        }),
        // A server of one's own may well need no key.
        "openai" => {
            compatible(upstream("https://api.openai.com/v1", COMPLETIONS, config.base_url.is_none())?)?
        }
        "azure" => compatible(upstream("", &azure_path(config)?, true)?)?,
        "gemini" if config.base_ends_with("/openai") => compatible(upstream("", COMPLETIONS, true)?)?,
        "gemini" => {
            let (model, base) = (model(config)?, "https://generativelanguage.googleapis.com/v1beta");
            let bare = config
                .base_url
                .as_deref()
                .and_then(|url| Url::parse(url).ok())
                .is_some_and(|url| url.path() == "/");
            let (version, id) = (if bare { "/v1beta" } else { "" }, model.name.trim_start_matches("models/"));
            let upstream = upstream(base, &format!("{version}/models/{id}:streamGenerateContent"), true)?;
            Arc::new(Gemini { model, upstream })
        }
        "ollama" if config.base_ends_with("/v1") => compatible(upstream("", COMPLETIONS, false)?)?,
        "ollama" => Arc::new(Ollama {
            model: model(config)?,
            upstream: upstream("http://localhost:11434", "/api/chat", false)?,
        }),
        "bedrock" => Arc::new(Bedrock::new(config, model(config)?, |base| upstream(base, "/model", false))?),
        other => {
            compatible(upstream(presets::base_url(other).ok_or_else(|| unknown(other))?, COMPLETIONS, true)?)?
        }
    })
}

fn unknown(kind: &str) -> Problem {
    let presets = presets::PRESETS.iter().map(|(kind, _)| *kind);
    let kinds: Vec<_> = KINDS.iter().copied().chain(["starter"]).chain(presets).collect();
    ("kind", format!("is {kind:?}, which is unknown; use one of {}", kinds.join(", ")))
}

/// A dated `api-version` selects Azure's older route, which names the deployment in its path.
fn azure_path(config: &ProviderConfig) -> Result<String, Problem> {
    let missing = "is missing; set it to your resource's address, like \"https://NAME.openai.azure.com\"";
    let base = config.base_url.as_deref().ok_or(("base_url", missing.into()))?;
    Ok(if base.contains("/deployments/") || config.base_ends_with(COMPLETIONS) {
        COMPLETIONS.into()
    } else if base.contains("api-version=20") && !config.base_ends_with("/v1") {
        format!("/openai/deployments/{}{COMPLETIONS}", model(config)?.name)
    } else {
        format!("/openai/v1{COMPLETIONS}")
    })
}

/// Appends `path` to `base`, less whatever start of it the base already ends with.
fn endpoint(base: &str, path: &str) -> Result<Url, Problem> {
    // The value is not quoted: a URL can hold a secret.
    let bad = |why: &str| ("base_url", format!("{why}; write it like \"https://example.com/v1\""));
    let mut url = Url::parse(base).map_err(|error| bad(&format!("is not a URL ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(bad("must start with http:// or https://"));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(bad("holds a user or password, where only api_key may hold a secret"));
    }
    let prefix = url.path().trim_end_matches('/');
    let mut starts = std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
    let prefix = starts.find_map(|start| prefix.strip_suffix(start)).unwrap_or(prefix);
    url.set_path(&format!("{prefix}{path}"));
    Ok(url)
}

fn key(config: &ProviderConfig, needed: bool) -> Result<Option<SecretString>, Problem> {
    let key = secret("api_key", &config.api_key)?;
    if key.is_some() || !needed {
        return Ok(key);
    }
    let problem = match config.api_key {
        None => "is missing; set it, for example to \"${MY_API_KEY}\"",
        Some(_) => "is empty; set it, or the variable that it names, to your key",
    };
    Err(("api_key", problem.into()))
}

/// The value of `key`, if a header can carry it. An empty one counts as unset.
pub(crate) fn secret(
    key: &'static str,
    value: &Option<SecretString>,
) -> Result<Option<SecretString>, Problem> {
    let problem = "holds a space, a line break or a character that no key has; copy the key again";
    match value.as_ref().map(ExposeSecret::expose_secret) {
        None | Some("") => Ok(None),
        Some(text) if text.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(value.clone()),
        Some(_) => Err((key, problem.into())),
    }
}
