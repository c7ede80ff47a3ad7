//! The signature of requests and of callbacks. It covers the chat, so that neither can be moved to another.

use anyhow::{Result, ensure};
use hmac::{Hmac, KeyInit, Mac};
use hyper::HeaderMap;
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

const TIMESTAMP: &str = "x-rockpool-timestamp";
const SIGNATURE: &str = "x-rockpool-signature";
const MAX_SKEW_SECONDS: u64 = 300;

pub struct Signer(Hmac<Sha256>);

impl Signer {
    pub fn new(secret: &SecretString) -> Result<Self> {
        let secret = secret.expose_secret().trim();
        ensure!(
            !secret.is_empty(),
            "`signing_secret` is empty; make one with `openssl rand -hex 32`, or remove it"
        );
        Ok(Self(Hmac::new_from_slice(secret.as_bytes())?))
    }

    pub fn headers(&self, chat: &str, body: &[u8]) -> [(&'static str, String); 2] {
        let now = Timestamp::now().as_second().to_string();
        let signature = hex::encode(self.mac(&now, chat, body).finalize().into_bytes());
        [(TIMESTAMP, now), (SIGNATURE, format!("sha256={signature}"))]
    }

    pub fn verify(&self, chat: &str, headers: &HeaderMap, body: &[u8]) -> Result<(), &'static str> {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let (time, signature) = header(TIMESTAMP).zip(header(SIGNATURE)).ok_or(
            "this channel has a `signing_secret`; send X-Rockpool-Timestamp and X-Rockpool-Signature",
        )?;
        let is_recent = |second: i64| second.abs_diff(Timestamp::now().as_second()) <= MAX_SKEW_SECONDS;
        if !time.parse().is_ok_and(is_recent) {
            return Err(
                "X-Rockpool-Timestamp must be seconds since 1970, within 5 minutes of now; check both clocks",
            );
        }
        let offered = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
        // `verify_slice` takes constant time.
        offered.and_then(|it| self.mac(time, chat, body).verify_slice(&it).ok()).ok_or(
            "X-Rockpool-Signature is wrong; send `sha256=` and the hex HMAC of the timestamp, the chat and the body, \
             joined by line feeds",
        )
    }

    fn mac(&self, time: &str, chat: &str, body: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(format!("{time}\n{chat}\n")).chain_update(body)
    }
}
