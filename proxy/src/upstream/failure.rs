//! Reads a provider's failure: whether waiting helps, or only the owner can.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use rockpool_ipc::text::shorten;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{Upstream, causes};
use crate::error::{UNREACHED, status_of_type};
use crate::{FaultKind, ProviderError};

const MAX_MESSAGE_BYTES: usize = 1000;

// Providers word these differently, and send several of them with a plain 400 or 429.
const BAD_KEY: &[&str] =
    &["invalid_api_key", "api key not valid", "valid api key", "incorrect api key", "api key expired"];
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "insufficient balance",
    "api usage limits",
    "credits are depleted",
];
const BAD_MODEL: &[&str] = &[
    "model_not_found",
    "model_decommissioned",
    "invalid model",
    "model identifier is invalid",
    "with on-demand throughput",
    "not a valid model",
    "model not exist",
    "does not support tools",
    "requires more system memory",
    "location is not supported",
];
const OVERFLOW: &[&str] = &[
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input tokens exceeded",
    "too many input tokens",
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "maximum prompt length",
    "maximum number of tokens allowed",
    "exceeded model token limit",
    "prompt exceeds max length",
    "reduce the length of the messages",
];

impl Upstream {
    /// Sorts an error by its status, its words and its headers.
    pub fn refusal(&self, status: u16, headers: &HeaderMap, body: &Value) -> ProviderError {
        if status < 400 {
            return self.wrong_address(&format!("a redirect ({status}), which is never followed"));
        }
        let error = error_object(body);
        let said = [error, &error["message"], &error["Message"], &error["detail"]]
            .into_iter()
            .find_map(Value::as_str);
        let message = self.clean(&said.map_or_else(|| error.to_string(), str::to_owned));
        let message = if message.is_empty() { format!("the provider answered {status}") } else { message };

        let aws_type = header(headers, "x-amzn-errortype").unwrap_or_default();
        let words = format!("{aws_type} {} {} {message}", error["type"], error["code"]).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        if !matches!(status, 401..=403 | 429) && says(OVERFLOW) {
            return ProviderError::overflow(message);
        }
        let retryable = match header(headers, "x-should-retry") {
            Some(verdict) => verdict == "true",
            None => {
                matches!(status, 408 | 409 | 429 | 500..) && !says(&["request too large"]) && !is_daily(error)
            }
        };
        let retry_after = retry_after(headers).or_else(|| retry_info(error));
        let error = ProviderError { status, message, retryable, retry_after, fault: None };

        let table = format!("providers.{}", self.name);
        let (kind, cause, fix) = if status == 402 || says(NO_CREDIT) {
            (FaultKind::Quota, "is out of credit", format!("add credit there, or change {table}.api_key"))
        } else if matches!(status, 404 | 405) || says(BAD_MODEL) {
            (FaultKind::Config, "can't serve this model", format!("check {table}.model and {table}.base_url"))
        } else if status == 401 || says(BAD_KEY) || status == 403 && !says(&["flagged", "moderation"]) {
            let key = if self.secrets.is_empty() { "api_key" } else { "access_key_id and its secret" };
            (FaultKind::Key, "refused the key", format!("set {table}.{key} to a working key"))
        } else {
            return error;
        };
        let detail = format!("{} {cause} ({status}: {}); {fix}", self.title(), shorten(&error.message, 300));
        error.with_fault(kind, detail)
    }

    /// An error that came inside a 200.
    pub fn reported(&self, body: &Value) -> ProviderError {
        let error = error_object(body);
        let number = |key: &str| u16::try_from(error[key].as_u64()?).ok().filter(|n| (400..600).contains(n));
        let status =
            number("status_code").or(number("code")).or(error["type"].as_str().and_then(status_of_type));
        self.refusal(status.unwrap_or(502), &HeaderMap::new(), body)
    }

    /// Whatever answered with `what` is not the API that the config names.
    pub fn wrong_address(&self, what: &str) -> ProviderError {
        let (title, name) = (self.title(), &self.name);
        let detail = format!("{title} answered with {what}; check providers.{name}.base_url and its kind");
        ProviderError::new(502, &detail).with_fault(FaultKind::Config, detail)
    }

    pub(super) fn network(&self, error: reqwest::Error) -> ProviderError {
        let (title, name, unreached) = (self.title(), &self.name, error.is_connect());
        let cause = self.clean(&causes(error));
        let message = if unreached {
            format!("{UNREACHED} {title} ({cause}); check that it is up, and providers.{name}.base_url")
        } else {
            format!("the connection to {title} broke ({cause}); try again")
        };
        ProviderError::passing(502, message)
    }

    pub(super) fn silent(&self, wait: Duration) -> ProviderError {
        ProviderError::new(504, format!("{} sent nothing for {} s; try again", self.title(), wait.as_secs()))
    }

    pub(super) fn no_tls(&self, cause: &str) -> ProviderError {
        let detail = format!("cannot set up TLS for {} ({cause}); install ca-certificates", self.title());
        ProviderError::new(500, &detail).with_fault(FaultKind::Config, detail)
    }

    fn title(&self) -> String {
        format!("provider {:?} at {}", self.name, self.url.origin().ascii_serialization())
    }

    /// Servers quote keys and URLs back. Scrub before shortening, or half a key could stay.
    fn clean(&self, text: &str) -> String {
        let secrets = self.secrets.iter().chain(&self.key).map(ExposeSecret::expose_secret);
        let mut text = text.trim().to_owned();
        // A dummy such as "x" or "ollama" is no secret, and replacing it would garble the message.
        for secret in secrets.chain(self.url.query()).filter(|secret| secret.len() > 6) {
            text = text.replace(secret, "[redacted]");
        }
        shorten(&text, MAX_MESSAGE_BYTES).into_owned()
    }
}

/// Most servers nest it under `error`; Gemini wraps that in an array.
fn error_object(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").unwrap_or(body)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name, unit: f64| {
        Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * unit).ok()
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(|| {
        let date = httpdate::parse_http_date(header(headers, "retry-after")?).ok()?;
        date.duration_since(SystemTime::now()).ok()
    })
}

/// Google puts the delay in the body, as seconds with an `s`.
fn retry_info(error: &Value) -> Option<Duration> {
    let delay = error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// Google suggests a short delay even when the quota that ran out is the day's.
fn is_daily(error: &Value) -> bool {
    let details = error["details"].as_array().into_iter().flatten();
    let mut violations = details.filter_map(|detail| detail["violations"].as_array()).flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|id| id.contains("PerDay")))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
