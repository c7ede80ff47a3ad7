//! A `[providers.NAME]` table, checked and turned into a provider.

use std::sync::Arc;

use reqwest::Url;
use rockpool_ipc::ModelProfile;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::dialect::{Anthropic, Model, OpenAi};
use crate::upstream::Upstream;
use crate::{Price, Provider};

pub const KINDS: &[&str] = &["anthropic", "openai", "ollama"];
const GPT: &[&str] = &["gpt-4o", "gpt-4.1", "gpt-5", "gpt-6"];
const FIRST_CLAUDE_3: &[&str] = &["claude-3-haiku", "claude-3-opus"];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    pub kind: String,
    pub model: Option<String>,
    pub api_key: Option<SecretString>,
    pub base_url: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<SecretString>,
    pub secret_access_key: Option<SecretString>,
    pub session_token: Option<SecretString>,
    pub context_window: Option<u32>,
    pub max_tokens: Option<u32>,
    pub images: Option<bool>,
    pub documents: Option<bool>,
    pub price: Option<Price>,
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
        let aws = [&config.access_key_id, &config.secret_access_key, &config.session_token];
        Ok(Upstream::new(name, url, key(config, needs_key)?, aws.into_iter().flatten().cloned().collect()))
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
    let family = name.to_lowercase();
    let (window, longest_answer) = known_limits(&config.kind, &family);
    let context_window = config.context_window.unwrap_or(window);
    if context_window < 1024 {
        return Err(("context_window", "is counted in tokens and must be at least 1024".into()));
    }
    let max_tokens = config.max_tokens.unwrap_or(longest_answer.min(context_window / 4));
    if !(1..context_window).contains(&max_tokens) {
        let problem = format!("must be above 0 and below context_window ({context_window}); change either");
        return Err(("max_tokens", problem));
    }
    if config.price.is_some_and(|price| !price.is_valid()) {
        return Err(("price", "is in US dollars for a million tokens; write numbers of 0 or more".into()));
    }
    let local = config.kind == "ollama" && !family.ends_with("cloud");
    let price = config.price.or_else(|| if local { Some(Price::FREE) } else { Price::listed(&family) });
    let images = config.images.unwrap_or_else(|| sees_images(&family));
    let documents = config.documents.unwrap_or_else(|| reads_pdfs(config, &family));
    let profile = ModelProfile { context_window, max_tokens, brief: false, images, documents };
    Ok(Model { name: name.into(), profile, cap: config.max_tokens, price })
}

fn is_of(model: &str, families: &[&str]) -> bool {
    families.iter().any(|family| model.contains(family))
}

fn sees_images(model: &str) -> bool {
    let hosted = ["claude", "gemini-", "grok-4", "kimi-k3", "pixtral"];
    let mistral = ["mistral-large-latest", "mistral-medium-latest", "mistral-small-latest"];
    [GPT, &hosted, &mistral, &["llava", "vision", "-vl"]].iter().any(|families| is_of(model, families))
}

/// This depends on the server too, and few compatible ones take OpenAI's file parts.
fn reads_pdfs(config: &ProviderConfig, model: &str) -> bool {
    let at_openai = config.base_url.as_deref().is_none_or(|url| url.starts_with("https://api.openai.com/"));
    match config.kind.as_str() {
        "anthropic" => model.contains("claude") && !is_of(model, FIRST_CLAUDE_3),
        "openai" => at_openai && is_of(model, GPT),
        _ => false,
    }
}

/// A context window and an answer length that the whole family can do.
fn known_limits(kind: &str, model: &str) -> (u32, u32) {
    match kind {
        // Ollama's own default, whatever the model could do. It cuts longer prompts without a word.
        "ollama" => (4096, 1024),
        _ if is_of(model, FIRST_CLAUDE_3) => (200_000, 4096),
        _ if model.contains("claude") => (200_000, 8192),
        _ if is_of(model, GPT) || model.contains("gemini-") => (128_000, 8192),
        _ => (32_000, 4096),
    }
}
