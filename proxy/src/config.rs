//! A `[providers.NAME]` table, checked and turned into a provider.

use std::sync::Arc;

use reqwest::Url;
use rockpool_ipc::ModelProfile;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::Provider;
use crate::dialect::{Anthropic, Model, OpenAi};
use crate::upstream::Upstream;

pub const KINDS: &[&str] = &["anthropic", "openai", "ollama"];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    pub kind: String,
    pub model: Option<String>,
    pub api_key: Option<SecretString>,
    pub base_url: Option<String>,
    pub context_window: Option<u32>,
    pub max_tokens: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
#[error("providers.{provider}.{key} {problem}")]
pub struct ConfigError {
    provider: String,
    key: &'static str,
    problem: String,
}

/// The key at fault, and what is wrong with it.
type Problem = (&'static str, String);

/// Checks the table called `name`. Nothing is opened until the first request.
pub fn provider(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    build(name, config).map_err(|(key, problem)| ConfigError { provider: name.into(), key, problem })
}

fn build(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, Problem> {
    let upstream = |default_base, path, needs_key| -> Result<_, Problem> {
        let url = endpoint(config.base_url.as_deref().unwrap_or(default_base), path)?;
        Ok(Upstream::new(name, url, key(config, needs_key)?))
    };
    Ok(match config.kind.as_str() {
        "anthropic" => Arc::new(Anthropic {
            model: model(config)?,
            upstream: upstream("https://api.anthropic.com", "/v1/messages", true)?,
        }),
        "openai" => Arc::new(OpenAi {
            model: model(config)?,
            // A server of one's own may well need no key.
            upstream: upstream("https://api.openai.com/v1", "/chat/completions", config.base_url.is_none())?,
        }),
        "ollama" => Arc::new(OpenAi {
            model: model(config)?,
            upstream: upstream("http://localhost:11434", "/v1/chat/completions", false)?,
        }),
        other => {
            let kinds = KINDS.join(", ");
            return Err(("kind", format!("is {other:?}, which is unknown; use one of {kinds}, starter")));
        }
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
    let problem = match config.api_key.as_ref().map(ExposeSecret::expose_secret) {
        None if needed => "is missing; set it, for example to \"${MY_API_KEY}\"",
        Some("") if needed => "is empty; set it, or the variable that it names, to your key",
        None | Some("") => return Ok(None),
        Some(key) if key.bytes().all(|byte| byte.is_ascii_graphic()) => return Ok(config.api_key.clone()),
        Some(_) => "holds a space, a line break or a character that no key has; copy the key again",
    };
    Err(("api_key", problem.into()))
}

fn model(config: &ProviderConfig) -> Result<Model, Problem> {
    let name = config.model.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let name = name.ok_or(("model", "is missing; set it to the provider's name for a model".into()))?;
    let (window, longest_answer) = known_limits(&config.kind, &name.to_lowercase());
    let context_window = config.context_window.unwrap_or(window);
    if context_window < 1024 {
        return Err(("context_window", "is counted in tokens and must be at least 1024".into()));
    }
    let max_tokens = config.max_tokens.unwrap_or(longest_answer.min(context_window / 4));
    if !(1..context_window).contains(&max_tokens) {
        let problem = format!("must be above 0 and below context_window ({context_window}); change either");
        return Err(("max_tokens", problem));
    }
    let profile = ModelProfile { context_window, max_tokens, brief: false };
    Ok(Model { name: name.into(), profile, cap: config.max_tokens })
}

/// A context window and an answer length that the whole family can do.
fn known_limits(kind: &str, model: &str) -> (u32, u32) {
    let any = |families: &[&str]| families.iter().any(|family| model.contains(family));
    match kind {
        // Ollama's own default, whatever the model could do. It cuts longer prompts without a word.
        "ollama" => (4096, 1024),
        _ if any(&["claude-3-haiku", "claude-3-opus"]) => (200_000, 4096),
        _ if any(&["claude"]) => (200_000, 8192),
        _ if any(&["gpt-4o", "gpt-4.1", "gpt-5", "gemini-"]) => (128_000, 8192),
        _ => (32_000, 4096),
    }
}
