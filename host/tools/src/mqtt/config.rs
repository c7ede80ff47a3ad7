//! `[mqtt]`

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rockpool_supervisor::Home;
use rumqttc::{Broker, MqttOptions, Transport};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::devices::{DiscoveryConfig, Sources, TopicConfig, ZigbeeConfig};
use crate::devices::fold;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MqttConfig {
    /// The broker, as `mqtt://HOST` or `mqtts://HOST`, with an optional `:PORT`.
    #[schemars(with = "Option<String>")]
    pub(super) url: Option<Address>,
    /// The name to log in with.
    username: Option<String>,
    /// The password for `username`.
    #[schemars(with = "Option<String>")]
    password: Option<SecretString>,
    /// A PEM file to trust in place of the system's authorities.
    ca_file: Option<PathBuf>,
    /// Unset, it is made from the machine's name and the home's path.
    client_id: Option<String>,
    /// Whether the broker keeps no messages while Rockpool is away.
    clean_session: bool,
    /// For each group, the topic filters that it may publish to.
    pub(super) publish: BTreeMap<String, Vec<String>>,
    /// A device that publishes its state on a topic.
    devices: BTreeMap<String, TopicConfig>,
    /// Takes the devices and groups that Zigbee2MQTT lists.
    zigbee2mqtt: Option<ZigbeeConfig>,
    /// Takes the devices that announce themselves by Home Assistant's MQTT discovery.
    discovery: Option<DiscoveryConfig>,
}

impl MqttConfig {
    pub fn has_broker(&self) -> bool {
        self.url.is_some()
    }

    /// `groups` are those that exist. The error names the key.
    pub fn check(&self, groups: &[&str]) -> Result<()> {
        let Some(url) = &self.url else {
            ensure!(
                !self.sends() && self.connects_like(&Self::default()),
                "mqtt.url is missing; give the broker's, such as \"mqtt://localhost\""
            );
            return Ok(());
        };
        ensure!(self.username.is_some() || self.password.is_none(), "mqtt.password needs mqtt.username too");
        ensure!(self.client_id.as_deref() != Some(""), "mqtt.client_id is empty; remove it, or give a name");
        if let Some(file) = &self.ca_file {
            ensure!(url.tls, "mqtt.ca_file is for TLS; start mqtt.url with mqtts://");
            ensure!(file.is_absolute(), "mqtt.ca_file: write the whole path, starting with /");
        }
        for (group, filters) in &self.publish {
            ensure!(
                groups.contains(&group.as_str()),
                "mqtt.publish.{group}: there is no such group; use one of: {}",
                groups.join(", ")
            );
            for filter in filters {
                ensure!(
                    rumqttc::valid_filter(filter) && !filter.starts_with('$'),
                    "mqtt.publish.{group}: {filter:?} is not a topic to publish to; + stands for one whole \
                     level, # only for the last, and topics that start with $ are the broker's"
                );
            }
        }
        let mut names = BTreeMap::new();
        for (name, device) in &self.devices {
            device.check(name, groups)?;
            if let Some(other) = names.insert(fold(name), name) {
                bail!("mqtt.devices.{name}: that is the same name as {other}; rename one of them");
            }
        }
        self.zigbee2mqtt.as_ref().map_or(Ok(()), |it| it.check(groups))?;
        self.discovery.as_ref().map_or(Ok(()), |it| it.check(groups))
    }

    /// Whether a tool may have something to publish.
    pub(super) fn sends(&self) -> bool {
        self.sources() != Sources::default()
    }

    pub(super) fn sources(&self) -> Sources {
        Sources {
            configured: self.devices.clone(),
            zigbee: self.zigbee2mqtt.clone(),
            discovery: self.discovery.clone(),
            publish: self.publish.clone(),
        }
    }

    /// The same login under another id, since a broker throws out a client whose id connects again.
    pub(super) fn visitor(&self) -> Self {
        Self {
            client_id: Some(format!("rockpoolcheck{}", std::process::id())),
            clean_session: true,
            ..self.clone()
        }
    }

    pub(super) fn connects_like(&self, other: &Self) -> bool {
        self.connection() == other.connection()
    }

    fn connection(&self) -> impl PartialEq {
        let password = self.password.as_ref().map(ExposeSecret::expose_secret);
        (&self.url, &self.username, password, &self.ca_file, &self.client_id, self.clean_session)
    }

    pub(super) fn options(&self, home: &Home) -> Result<MqttOptions> {
        let Address { host, port, tls } = self.url.as_ref().context("mqtt.url is missing")?;
        let id = self.client_id.clone().unwrap_or_else(|| client_id(home));
        let mut options = MqttOptions::new(id, Broker::tcp(host, *port));
        options.set_clean_session(self.clean_session);
        match (&self.username, &self.password) {
            (Some(name), Some(password)) => {
                options.set_credentials(name, password.expose_secret().to_owned())
            }
            (Some(name), None) => options.set_username(name),
            (None, _) => &mut options,
        };
        if let Some(file) = &self.ca_file {
            let pem = std::fs::read(file)
                .with_context(|| format!("mqtt.ca_file: cannot read {}", file.display()))?;
            options.set_transport(Transport::tls(pem, None, None));
        } else if *tls {
            let transport = Transport::try_tls_with_default_config();
            options
                .set_transport(transport.context("cannot read the system's certificates; set mqtt.ca_file")?);
        }
        Ok(options)
    }
}

/// The same at each start, so that the broker knows us, and within the 23 letters and digits that all brokers take.
fn client_id(home: &Home) -> String {
    let machine = rustix::system::uname();
    let hash = Sha256::new().chain_update(machine.nodename().to_bytes());
    format!("rockpool{}", hex::encode(&hash.chain_update(home.root().as_os_str().as_bytes()).finalize()[..7]))
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Address {
    host: String,
    port: u16,
    tls: bool,
}

/// No error repeats the text, which may hold a password.
impl TryFrom<String> for Address {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORM: &str =
            "write mqtt://HOST, or mqtts://HOST for TLS, with :PORT if it is not the usual one";
        let url = url::Url::parse(&text).map_err(|_| FORM)?;
        let tls = match url.scheme() {
            "mqtt" | "tcp" => false,
            "mqtts" | "ssl" => true,
            _ => return Err(FORM),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err("put the login in mqtt.username and mqtt.password");
        }
        let is_bare = matches!(url.path(), "" | "/") && url.query().is_none();
        let host = url.host_str().filter(|_| is_bare).ok_or(FORM)?.into();
        Ok(Self { host, port: url.port().unwrap_or(if tls { 8883 } else { 1883 }), tls })
    }
}
