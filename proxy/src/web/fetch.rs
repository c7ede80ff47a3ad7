//! Requests that the host makes for a group's tools.

use hyper::header::LOCATION;

use super::client::{exchange, parse};
use super::{WebError, WebRequest, WebResponse, resolve};
use crate::Session;

const MAX_REDIRECTS: usize = 10;

impl Session {
    /// Follows redirects, admitting each hop afresh. A write is sent once, so its redirect is the answer.
    pub async fn fetch(&self, mut request: WebRequest) -> Result<WebResponse, WebError> {
        let (turn, writes) = (self.web_turn()?, request.writes());
        turn.during(async {
            for _ in 0..=MAX_REDIRECTS {
                let (url, target) = parse(&request.url)?;
                let addresses = turn.admit(&target, request.writes()).await?;
                let response = exchange(url, &addresses, request.clone()).await?;
                let next = response.headers.get(LOCATION).filter(|_| response.status.is_redirection());
                let next =
                    next.and_then(|to| response.url.join(&String::from_utf8_lossy(to.as_bytes())).ok());
                let Some(next) = next.filter(|_| !writes) else { return Ok(response) };
                if next.origin() != response.url.origin() {
                    request.headers.clear();
                }
                request.url = next.into();
            }
            Err(WebError::new(502, format!("the page redirects more than {MAX_REDIRECTS} times")))
        })
        .await
    }

    /// For a service whose address the owner configured, which may thus be private or unlisted.
    /// No redirect is followed, as the request may carry a key.
    pub async fn consult(&self, request: WebRequest) -> Result<WebResponse, WebError> {
        let turn = self.web_turn()?;
        turn.during(async {
            turn.permit_web(request.writes()).await?;
            let (url, target) = parse(&request.url)?;
            exchange(url, &resolve(&target).await?, request).await
        })
        .await
    }
}
