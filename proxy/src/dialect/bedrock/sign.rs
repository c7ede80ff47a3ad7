//! AWS Signature Version 4, for a POST to Bedrock. The `aws-sigv4` crate would bring the SDK's
//! runtime, and a second `http` and time library, for these few lines.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::Position;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) struct Signer {
    pub region: String,
    pub access_key_id: SecretString,
    pub secret_access_key: SecretString,
    pub session_token: Option<SecretString>,
}

impl Signer {
    pub fn headers(&self, url: &Url, body: &[u8], now: Timestamp) -> HeaderMap {
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{}/bedrock/aws4_request", now.strftime("%Y%m%d"), self.region);
        let mut signed =
            vec![("host", &url[Position::BeforeHost..Position::AfterPort]), ("x-amz-date", &time)];
        signed
            .extend(self.session_token.as_ref().map(|token| ("x-amz-security-token", token.expose_secret())));
        let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String = signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        // The path is encoded already, and AWS wants it encoded once more.
        let path = url.path().split('/').map(encode).collect::<Vec<_>>().join("/");
        let request = format!("POST\n{path}\n{}\n{lines}\n{names}\n{}", query(url), hash(body));

        let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(request.as_bytes()));
        let secret = format!("AWS4{}", self.secret_access_key.expose_secret()).into_bytes();
        let signature = hex::encode(scope.split('/').chain([statement.as_str()]).fold(secret, mac));
        let id = self.access_key_id.expose_secret();
        let authorization =
            format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");

        let mut headers = HeaderMap::new();
        // The client writes the host itself.
        for (name, value) in signed.into_iter().skip(1).chain([("authorization", authorization.as_str())]) {
            if let Ok(mut value) = HeaderValue::try_from(value) {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
        }
        headers
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A model's id as one path segment, even if it was copied from a URL.
pub(super) fn segment(model: &str) -> String {
    encode(&percent_decode_str(model).decode_utf8_lossy())
}

fn query(url: &Url) -> String {
    let mut pairs: Vec<_> = url.query_pairs().map(|(key, value)| [encode(&key), encode(&value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    // HMAC takes a key of any length.
    let keyed = Hmac::<Sha256>::new_from_slice(&key);
    keyed.map(|mac| mac.chain_update(text).finalize().into_bytes().to_vec()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values were made by botocore's `SigV4Auth`.
    #[test]
    fn signatures_match_those_of_the_official_sdk() {
        let arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.amazon.nova-pro-v1:0";
        for (origin, query, token, signature) in [
            (
                "https://bedrock-runtime.eu-west-1.amazonaws.com",
                "",
                None,
                "e793ec1f51b0b1142c4d4e4d3da633e906dc9201772bad7c63e0ed9aec430484",
            ),
            (
                "http://127.0.0.1:8080/aws",
                "?b=1%202&a=",
                Some("to/ken+="),
                "d5086cdede175d36ea18b42137953d638ed0ac4a6c80f490e4266a531d9017bd",
            ),
        ] {
            let signer = Signer {
                region: "eu-west-1".into(),
                access_key_id: "AKIDEXAMPLE".into(),
                secret_access_key: "example/secret".into(),
                session_token: token.map(Into::into),
            };
            let url = format!("{origin}/model/{}/converse-stream{query}", segment(arn)).parse().unwrap();
            let headers = signer.headers(&url, b"{}", "2026-01-02T03:04:05Z".parse().unwrap());
            let names =
                if token.is_some() { "host;x-amz-date;x-amz-security-token" } else { "host;x-amz-date" };
            let credential = "Credential=AKIDEXAMPLE/20260102/eu-west-1/bedrock/aws4_request";
            let expected =
                format!("AWS4-HMAC-SHA256 {credential}, SignedHeaders={names}, Signature={signature}");
            assert_eq!(headers["authorization"].to_str().unwrap(), expected);
        }
    }
}
