//! Files, both ways.

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::CONTENT_LENGTH;
use rockpool_supervisor::{Attachment, FetchError, OutgoingFile, SendError};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::api::{Api, Failure, required};
use crate::net::{FILE_DEADLINE, refusal, retry_after};

pub fn attachment(file: &Value) -> Option<Attachment> {
    Some(Attachment {
        handle: file["id"].as_str()?.into(),
        voice: file["subtype"] == "slack_audio",
        name: file["name"].as_str().map(String::from),
        media_type: file["mimetype"].as_str().map(String::from),
        size: file["size"].as_u64(),
    })
}

pub async fn fetch(api: &Api, attachment: &Attachment, max_bytes: u64) -> Result<Bytes, FetchError> {
    if attachment.size > Some(max_bytes) {
        return Err(FetchError::TooBig);
    }
    let about = api.call("files.info", &json!({ "file": attachment.handle })).await;
    let about = about.map_err(|failure| FetchError::Failed(failure.to_string()))?;
    // For a file in another service, this address is that service's, and must not get our token.
    let Some(url) = api.own(&about["file"]["url_private"]) else {
        return Err(FetchError::Failed("it is kept outside Slack".into()));
    };
    let request = api.http.call(Method::GET, url, |request| {
        request.bearer_auth(api.bot_token.expose_secret()).timeout(FILE_DEADLINE)
    });
    let response = request.await.map_err(|error| FetchError::Failed(error.to_string()))?;
    match response.status() {
        status if status.is_success() => api.http.read(response, max_bytes).await,
        status => Err(FetchError::Failed(format!("Slack answered {status}"))),
    }
}

/// Returns the id of the file, which no chat shows yet.
pub async fn upload(api: &Api, file: &OutgoingFile) -> Result<String, Failure> {
    let unreadable =
        |error: std::io::Error| SendError::Refused(format!("cannot read {}: {error}", file.name));
    let content = tokio::fs::File::open(&file.path).await.map_err(unreadable)?;
    let length = content.metadata().await.map_err(unreadable)?.len();
    if length == 0 {
        return Err(
            SendError::Refused(format!("{} is empty, and Slack takes no empty file", file.name)).into()
        );
    }
    let slot =
        api.call("files.getUploadURLExternal", &json!({ "filename": file.name, "length": length })).await?;
    let elsewhere =
        || SendError::Refused("the address for the upload is not Slack's; check `base_url`".into());
    let url = api.own(&slot["upload_url"]).ok_or_else(elsewhere)?;
    let request = api.http.call(Method::POST, url, |request| {
        request.header(CONTENT_LENGTH, length).body(content).timeout(FILE_DEADLINE)
    });
    let response = request.await?;
    match response.status() {
        status if status.is_success() => required(&slot["file_id"]),
        status => {
            let cause = format!("Slack answered the upload with {status}");
            Err(refusal(status.as_u16(), cause, retry_after(&response)).into())
        }
    }
}
