//! `[homeassistant]`

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use crate::grants::Grants;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HomeAssistantConfig {
    /// Its address, such as `http://homeassistant.local:8123`.
    #[schemars(with = "Option<String>")]
    url: Option<Address>,
    /// A long-lived access token.
    #[schemars(with = "Option<String>")]
    token: Option<SecretString>,
    /// For each group, the ids of the entities that it may read. `*` stands for any text.
    pub(super) see: Grants,
    /// For each group, the entities that it may also control, by the services of their own domain.
    pub(super) switch: Grants,
    /// For each group, further services that it may call, such as `notify.mobile_app_*`.
    pub(super) services: Grants,
}

impl HomeAssistantConfig {
    pub fn is_set(&self) -> bool {
        self.url.is_some()
    }

    /// `groups` are those that exist. The error names the key.
    pub fn check(&self, groups: &[&str]) -> Result<()> {
        if self.is_set() || *self != Self::default() {
            self.login()?;
        }
        for (key, grants) in [("see", &self.see), ("switch", &self.switch), ("services", &self.services)] {
            grants.check(&format!("homeassistant.{key}"), groups)?;
            for (group, pattern) in grants.all() {
                let is_plain = pattern.chars().all(|it| it.is_ascii_alphanumeric() || "_.*".contains(it));
                ensure!(
                    is_plain && pattern.contains(['.', '*']),
                    "homeassistant.{key}.{group}: {pattern:?} can match nothing; write ids, such as \"light.kitchen\" \
                     or \"light.*\""
                );
            }
        }
        Ok(())
    }

    /// Whether any group has the entity.
    pub(super) fn gives(&self, id: &str) -> bool {
        self.see.all().chain(self.switch.all()).any(|(_, pattern)| crate::devices::matches(pattern, id))
    }

    /// The WebSocket's address, and the token.
    pub(super) fn login(&self) -> Result<(Url, &str)> {
        let Address(url) =
            self.url.clone().context("homeassistant.url is missing; give one like \"http://HOST:8123\"")?;
        let token = self.token().filter(|it| !it.is_empty()).context(
            "homeassistant.token is missing; create a long-lived access token on the Security tab of your profile there",
        )?;
        Ok((url, token))
    }

    fn token(&self) -> Option<&str> {
        self.token.as_ref().map(|it| it.expose_secret().trim())
    }
}

impl PartialEq for HomeAssistantConfig {
    fn eq(&self, other: &Self) -> bool {
        (&self.url, self.token(), &self.see, &self.switch, &self.services)
            == (&other.url, other.token(), &other.see, &other.switch, &other.services)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Address(Url);

/// Home Assistant can't be served below a path, so whatever page the address was copied from makes no difference.
impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORM: &str = "write http://HOST:8123, or https://HOST";
        let mut url = Url::parse(&text).and_then(|it| it.join("/api/websocket")).map_err(|_| FORM)?;
        let scheme = match url.scheme() {
            "http" | "ws" => "http",
            "https" | "wss" => "https",
            _ => return Err(FORM),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("leave the login out; Home Assistant takes homeassistant.token");
        }
        url.set_scheme(scheme).map_err(|()| FORM)?;
        Ok(Self(url))
    }
}
