//! Telegram, as a bot that long-polls the Bot API.

mod api;
mod markup;
mod poll;
mod typing;
mod update;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rockpool_supervisor::{Activity, Channel, Inbox, Outgoing, Part, Place, SendError};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};

use api::{Api, Failure};
use markup::Markup;
use typing::Typing;

const SEND_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub token: SecretString,
    pub base_url: Option<String>,
}

pub struct Telegram {
    api: Arc<Api>,
    typing: Typing,
}

impl Telegram {
    /// Checks the settings, and does no I/O.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self { api: Arc::new(Api::new(config)?), typing: Typing::default() })
    }

    async fn send_message(&self, outgoing: &Outgoing, markup: Option<Markup>) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Sent {
            message_id: i64,
        }

        let mut request = address(&outgoing.place);
        request["text"] = json!(outgoing.part.text);
        // For a preview Telegram fetches the address, which would be a way out of a sandbox with no network.
        request["link_preview_options"] = json!({ "is_disabled": true });
        if let Some(markup) = markup {
            request["text"] = json!(markup.text);
            request["entities"] = json!(markup.entities);
        }
        // Groups have negative ids. In a private chat it is plain who is being answered.
        let reply_to = outgoing.reply_to.as_ref().filter(|_| outgoing.place.chat.starts_with('-'));
        if let Some(id) = reply_to {
            request["reply_parameters"] =
                json!({ "message_id": number(id), "allow_sending_without_reply": true });
        }
        if !outgoing.choices.is_empty() {
            let buttons =
                outgoing.choices.iter().map(|it| json!({ "text": it.label, "callback_data": it.answer }));
            request["reply_markup"] = json!({ "inline_keyboard": [Value::from_iter(buttons)] });
        }
        let sent: Sent = self.api.call("sendMessage", &request, SEND_DEADLINE).await?;
        Ok(sent.message_id.to_string())
    }
}

#[async_trait]
impl Channel for Telegram {
    async fn receive(&self, inbox: Inbox) {
        poll::run(&self.api, &inbox).await;
    }

    fn split(&self, markdown: &str) -> Vec<Part> {
        markup::parts(markdown)
    }

    async fn send(&self, outgoing: &Outgoing) -> Result<String, SendError> {
        let markup = outgoing.part.markup.as_deref().and_then(Markup::read);
        let styled = markup.is_some();
        let mut result = self.send_message(outgoing, markup).await;
        if styled && result.as_ref().is_err_and(Failure::is_about_markup) {
            result = self.send_message(outgoing, None).await;
        }
        result.map_err(|failure| {
            let cause = failure.to_string();
            match failure {
                // A refused token can be mended, and then the reply is still wanted.
                Failure::Status { code: 401 | 404 | 429 | 503, wait, .. } => {
                    self.typing.hush(&outgoing.place.chat, wait.unwrap_or_default());
                    SendError::Later { cause, wait }
                }
                Failure::Unreachable(_) => SendError::Later { cause, wait: None },
                Failure::Status { code: ..500, .. } => SendError::Refused(cause),
                Failure::Status { .. } | Failure::NoAnswer(_) => SendError::Unknown(cause),
            }
        })
    }

    fn show(&self, place: &Place, activity: &Activity) {
        match activity {
            Activity::Started => self.typing.start(&self.api, place),
            Activity::Ended => self.typing.stop(place),
            Activity::Text { .. } | Activity::Tool { .. } => {}
        }
    }

    fn private_chat(&self, owner: &str) -> Option<String> {
        Some(owner.to_owned())
    }
}

/// The start of any request that goes to a chat.
fn address(place: &Place) -> Value {
    let mut request = json!({ "chat_id": number(&place.chat) });
    if let Some(thread) = &place.thread {
        request["message_thread_id"] = number(thread);
    }
    request
}

/// An id that is no number is passed on as it is, for Telegram to judge.
fn number(id: &str) -> Value {
    id.parse::<i64>().map_or_else(|_| id.into(), Value::from)
}
