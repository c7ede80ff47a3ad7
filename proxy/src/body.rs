//! Reads a sandbox's request bodies within its link's share of the host's memory.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::ProviderError;

const MAX_BODY_BYTES: usize = 32 << 20;
/// Parsed, `0,` takes some fifty times its length, so keys and values are counted as well.
const MAX_NODES: usize = 250_000;
const NODE_BYTES: usize = 128;
const LINK_BYTES: usize = MAX_BODY_BYTES + MAX_NODES * NODE_BYTES;

#[derive(Clone)]
pub(crate) struct Allowance(Arc<Semaphore>);

/// Memory in use, given back on drop.
pub(crate) type Claim = OwnedSemaphorePermit;

impl Allowance {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(LINK_BYTES)))
    }

    pub async fn read_json(&self, mut body: Incoming) -> Result<(Value, Claim), ProviderError> {
        let too_large = |limit| ProviderError::new(413, format!("the request is over {limit}; send less"));
        let mut claim = self.claim(0)?;
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame =
                frame.map_err(|error| ProviderError::new(400, format!("the request broke off: {error}")))?;
            let Ok(data) = frame.into_data() else { continue };
            let announced = body.size_hint().lower();
            if announced.saturating_add((bytes.len() + data.len()) as u64) > MAX_BODY_BYTES as u64 {
                return Err(too_large(format!("{} MiB", MAX_BODY_BYTES >> 20)));
            }
            claim.merge(self.claim(data.len())?);
            bytes.extend_from_slice(&data);
        }
        let nodes = count_nodes(&bytes);
        if nodes > MAX_NODES {
            return Err(too_large(format!("{MAX_NODES} JSON keys and values")));
        }
        claim.merge(self.claim(nodes * NODE_BYTES)?);
        let value = serde_json::from_slice(&bytes)
            .map_err(|error| ProviderError::new(400, format!("the request is not valid JSON: {error}")))?;
        Ok((value, claim))
    }

    fn claim(&self, bytes: usize) -> Result<Claim, ProviderError> {
        let claim = u32::try_from(bytes).ok().and_then(|n| self.0.clone().try_acquire_many_owned(n).ok());
        claim.ok_or_else(|| ProviderError::passing(429, "too many large requests at once; send them in turn"))
    }
}

fn count_nodes(json: &[u8]) -> usize {
    let (mut nodes, mut bytes) = (0, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while bytes.find(|it| matches!(it, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            b'[' | b'{' | b',' | b':' => nodes += 1,
            _ => {}
        }
    }
    nodes
}
