//! What a model can do, as far as its name tells. The owner's own settings come first.

use rockpool_ipc::ModelProfile;

use super::{Problem, ProviderConfig};
use crate::Model;
use crate::Price;

const GPT: &[&str] = &["gpt-4o", "gpt-4.1", "gpt-5", "gpt-6"];
const FIRST_CLAUDE_3: &[&str] = &["claude-3-haiku", "claude-3-opus"];

pub(super) fn model(config: &ProviderConfig) -> Result<Model, Problem> {
    let name = config.model.as_deref().map(str::trim).filter(|name| !name.is_empty());
    let name = name.ok_or(("model", "is missing; set it to the provider's name for a model".into()))?;
    let family = name.to_lowercase();
    let (window, longest_answer) = known_limits(config, &family);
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
    let local = is_local(config, &family);
    let price = config.price.or_else(|| if local { Some(Price::FREE) } else { Price::listed(&family) });
    let images = config.images.unwrap_or_else(|| sees_images(&family));
    let documents = config.documents.unwrap_or_else(|| reads_pdfs(config, &family));
    let profile = ModelProfile { context_window, max_tokens, brief: false, images, documents };
    Ok(Model { name: name.into(), profile, cap: config.max_tokens, price })
}

fn is_local(config: &ProviderConfig, model: &str) -> bool {
    let in_cloud = config.base_url.as_deref().is_some_and(|url| url.starts_with("https://ollama.com"));
    config.kind == "ollama" && !in_cloud && !model.ends_with("cloud")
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
        "anthropic" | "bedrock" => model.contains("claude") && !is_of(model, FIRST_CLAUDE_3),
        "gemini" => model.contains("gemini-"),
        "openai" => at_openai && is_of(model, GPT),
        _ => false,
    }
}

/// A context window and an answer length that the whole family can do.
fn known_limits(config: &ProviderConfig, model: &str) -> (u32, u32) {
    match config.kind.as_str() {
        // Ollama's own default, which its compatible API can't change.
        _ if is_local(config, model) && config.base_ends_with("/v1") => (4096, 1024),
        // The window takes the owner's memory, whatever the model could do.
        _ if is_local(config, model) => (8192, 2048),
        _ if is_of(model, FIRST_CLAUDE_3) => (200_000, 4096),
        _ if model.contains("claude") => (200_000, 8192),
        _ if is_of(model, GPT) || model.contains("gemini-") => (128_000, 8192),
        _ => (32_000, 4096),
    }
}
