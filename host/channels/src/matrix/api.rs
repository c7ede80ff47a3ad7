//! One call to the client-server API.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use rockpool_supervisor::SendError;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Config;
use crate::net::{Http, refusal, retry_after};

/// Ends the cause of every answer 401.
pub const NEW_TOKEN: &str =
    "; log the account in again, and put the new token in the channel's `access_token`";

/// A 5xx or no answer, which may be one room's trouble alone. A rate limit or a refused token is not.
pub fn is_server_fault(failure: &SendError) -> bool {
    matches!(failure, SendError::Unknown(_)) || failure.to_string().starts_with("the homeserver answered 5")
}

pub struct Api {
    pub http: Http,
    token: SecretString,
}

impl Api {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let mut http = Http::new("the homeserver", "homeserver", &config.homeserver)?;
        Ok(Self { token: http.token("access_token", &config.access_token)?, http })
    }

    pub async fn whoami(&self) -> Result<String, SendError> {
        #[derive(Deserialize)]
        struct Account {
            user_id: String,
        }

        self.get(&["account", "whoami"]).await.map(|Account { user_id }| user_id)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, SendError> {
        self.client(Method::GET, path, |request| request).await
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        body: &Value,
    ) -> Result<T, SendError> {
        self.client(method, path, |request| request.json(body)).await
    }

    /// Null if there is none, or none that we may or can read. To ask again would change nothing then.
    pub async fn look_up(&self, path: &[&str]) -> Result<Value, SendError> {
        match self.get::<Box<RawValue>>(path).await {
            Err(SendError::Refused(_)) => Ok(Value::Null),
            other => Ok(serde_json::from_str(other?.get()).unwrap_or_default()),
        }
    }

    pub async fn client<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<T, SendError> {
        self.http.json(self.call(method, &[&["client", "v3"], path].concat(), fill).await?).await
    }

    /// `path` follows `/_matrix`. The answer is a success or a redirect.
    pub async fn call(
        &self,
        method: Method,
        path: &[&str],
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, SendError> {
        let url = self.http.url(&[&["_matrix"], path].concat());
        let signed = |request: RequestBuilder| fill(request.bearer_auth(self.token.expose_secret()));
        let response = self.http.call(method, url, signed).await?;
        let (status, wait) = (response.status().as_u16(), retry_after(&response));
        if status < 400 {
            return Ok(response);
        }
        let body: Value = self.http.json(response).await.unwrap_or_default();
        let (code, words) = (body["errcode"].as_str(), body["error"].as_str());
        let remedy = match (status, code) {
            (401, _) => NEW_TOKEN,
            (403..=405, None) | (_, Some("M_UNRECOGNIZED")) => {
                "; check that the channel's `homeserver` is the address of its client API"
            }
            _ => "",
        };
        let said = self.http.redact(&format!("{status} {} {}", code.unwrap_or(""), words.unwrap_or("")));
        let wait = body["retry_after_ms"].as_u64().map(Duration::from_millis).or(wait);
        Err(refusal(status, format!("the homeserver answered {}{remedy}", said.trim_end()), wait))
    }
}
