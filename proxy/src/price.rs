//! What a model's tokens cost.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Usage;

/// Input, output, cache reads and cache writes. docs/providers.md gives the source and its date.
const LIST_PRICES: &[(&str, [f64; 4])] = &[
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
    ("claude-haiku-5-5", [0.1, 0.5, 0.01, 0.125]),
    ("claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    ("claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    ("claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    ("gpt-4o", [2.5, 10.0, 1.25, 2.5]),
    ("gpt-4o-mini", [0.15, 0.6, 0.075, 0.15]),
    ("gpt-4.1", [2.0, 8.0, 0.5, 2.0]),
    ("gpt-4.1-mini", [0.4, 1.6, 0.1, 0.4]),
    ("gpt-5.4", [2.5, 15.0, 0.25, 2.5]),
    ("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75]),
    ("gpt-5.4-nano", [0.2, 1.25, 0.02, 0.2]),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0]),
    ("gpt-5.6", [5.0, 30.0, 0.5, 6.25]),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125]),
    ("gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25]),
    ("gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5]),
    ("gpt-6.2-astra", [8.0, 40.0, 0.4, 10.0]),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0]),
    ("gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5]),
    ("gemini-3.5-flash-lite", [0.3, 2.5, 0.03, 0.3]),
    ("gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-flash-latest", [0.75, 3.75, 0.075, 0.75]),
    ("gemini-pro-latest", [2.0, 12.0, 0.2, 2.0]),
    ("deepseek-v4-flash", [0.3, 1.2, 0.006, 0.3]),
    ("deepseek-v4-pro", [1.32, 3.96, 0.044, 1.32]),
    ("grok-4.3", [1.25, 2.5, 0.2, 1.25]),
    ("grok-4.7", [2.0, 6.0, 0.5, 2.0]),
    ("mistral-large-latest", [0.7, 2.1, 0.07, 0.7]),
    ("mistral-medium-latest", [1.5, 7.5, 0.15, 1.5]),
    ("mistral-small-latest", [0.15, 0.6, 0.015, 0.15]),
    ("kimi-k3", [3.0, 15.0, 0.3, 3.0]),
    ("glm-5.3", [1.4, 4.4, 0.26, 1.4]),
];

/// For a million tokens.
const EMBEDDING_PRICES: &[(&str, f64)] = &[
    ("text-embedding-3-small", 0.02),
    ("text-embedding-3-large", 0.13),
    ("text-embedding-ada-002", 0.1),
    ("gemini-embedding-001", 0.15),
    ("gemini-embedding-2", 0.2),
    ("mistral-embed", 0.1),
];

/// For a second of sound. Any other model is taken to cost what `whisper-1` does.
const TRANSCRIPTION_PRICES: &[(&str, f64)] = &[
    ("gpt-4o-mini-transcribe", 0.000_05),
    ("gpt-transcribe", 0.000_075),
    ("whisper-large-v3", 0.000_030_83),
    ("whisper-large-v3-turbo", 0.000_011_11),
    ("voxtral-mini-latest", 0.000_05),
];
const WHISPER_PRICE: f64 = 0.000_1;
/// The ledger and the limits count in tokens, so sound is too.
pub(crate) const TOKENS_PER_SECOND: f64 = 10.0;

/// US dollars for a million tokens. Cached tokens with no price of their own cost as much as input.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For input.
    input: f64,
    /// For output.
    output: f64,
    /// For input read from the cache. Unset, it is as `input`.
    cache_read: Option<f64>,
    /// For input written to the cache. Unset, it is as `input`.
    cache_write: Option<f64>,
}

impl Price {
    pub const FREE: Self = Self { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

    pub(crate) fn listed(model: &str) -> Option<Self> {
        let [input, output, read, write] = find(LIST_PRICES, model)?;
        Some(Self { input, output, cache_read: Some(read), cache_write: Some(write) })
    }

    pub(crate) fn of_embeddings(model: &str) -> Option<Self> {
        Some(Self { input: find(EMBEDDING_PRICES, model)?, ..Self::FREE })
    }

    pub(crate) fn of_transcription(model: &str) -> Self {
        let second = find(TRANSCRIPTION_PRICES, model).unwrap_or(WHISPER_PRICE);
        Self { input: second * 1e6 / TOKENS_PER_SECOND, ..Self::FREE }
    }

    pub(crate) fn is_valid(self) -> bool {
        self.rates().iter().all(|rate| rate.is_finite() && *rate >= 0.0)
    }

    pub(crate) fn of(self, usage: Usage) -> f64 {
        let tokens =
            [usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens];
        tokens.iter().zip(self.rates()).map(|(tokens, rate)| *tokens as f64 * rate).sum::<f64>() / 1e6
    }

    fn rates(self) -> [f64; 4] {
        [
            self.input,
            self.output,
            self.cache_read.unwrap_or(self.input),
            self.cache_write.unwrap_or(self.input),
        ]
    }
}

/// A vendor before the name and a date after it are ignored. Any other ending is another model.
fn find<T: Copy>(prices: &[(&str, T)], model: &str) -> Option<T> {
    let model = model.rsplit('/').next()?;
    // Bedrock's names are like `us.anthropic.claude-haiku-4-5-20251001-v1:0`.
    let model = model.split_once("anthropic.").map_or(model, |(_, name)| name.trim_end_matches("-v1:0"));
    let is_date = |end: &str| end.strip_prefix('-').is_some_and(|end| end.parse::<Date>().is_ok());
    let names = |name: &str| model.strip_prefix(name).is_some_and(|end| end.is_empty() || is_date(end));
    prices.iter().find(|(name, _)| names(name)).map(|(_, price)| *price)
}
