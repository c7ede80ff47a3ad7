//! WhatsApp as the library shows it to us, and builders for the library's messages.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use library::bytes::Bytes;
use library::download::{DownloadParams, MediaType};
use library::prelude::{Event, InboundMessage, Jid, MessageField, MessageInfo, wa};
use library::types::events::{Connected, Disconnected, ServerAck};
use library::wacore::net::DisconnectReason;
use rockpool_channels::whatsapp::linked::{Account, Device, Session, library};
use rockpool_supervisor::{FetchError, SendError};
use tokio::sync::mpsc::UnboundedSender;

pub const OWNER: &str = "447700900001";
pub const ASSISTANT: &str = "447700900002";
pub const MAI: &str = "447700900003";
pub const ACCOUNT_LID: &str = "100000000000009";
pub const FAMILY: &str = "120363000000000001@g.us";

#[derive(Default)]
pub struct Server(Mutex<State>);

#[derive(Default)]
pub struct State {
    pub account: &'static str,
    pub connections: usize,
    pub client: Option<(Arc<Session>, UnboundedSender<Arc<Event>>)>,
    /// By LID.
    pub phones: HashMap<String, String>,
    /// By path.
    pub files: HashMap<String, Vec<u8>>,
    pub sent: Vec<Sent>,
    pub typing: Vec<(String, bool)>,
    pub appears_offline: bool,
    pub reject_next: Option<&'static str>,
    pub break_after_next: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub to: String,
    pub id: String,
    pub message: wa::Message,
}

impl Server {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn emit(&self, event: Event) {
        self.state().client.as_ref().unwrap().1.send(Arc::new(event)).unwrap();
    }
}

pub fn connected() -> Event {
    Event::Connected(Connected::builder().build())
}

pub fn disconnected() -> Event {
    Event::Disconnected(Disconnected::builder().reason(DisconnectReason::StreamEnded).build())
}

#[library::async_trait]
impl Device for Server {
    async fn run(&self, _: &Path, session: Arc<Session>, events: UnboundedSender<Arc<Event>>) -> Result<()> {
        events.send(Arc::new(connected())).unwrap();
        self.state().connections += 1;
        self.state().client = Some((session, events));
        std::future::pending().await
    }

    fn account(&self) -> Option<Account> {
        Some(Account { phone: self.state().account.into(), lid: Some(ACCOUNT_LID.into()) })
    }

    async fn phone_of(&self, lid: &Jid) -> Result<Option<String>> {
        Ok(self.state().phones.get(lid.user.as_str()).cloned())
    }

    async fn group_title(&self, _: &Jid) -> Result<String> {
        Ok("Book Club".into())
    }

    async fn send(&self, to: Jid, id: &str, message: wa::Message) -> Result<(), SendError> {
        let rejected = self.state().reject_next.take();
        // A phone shows one message for each id.
        if rejected.is_none() && self.state().sent.iter().all(|it| it.id != id) {
            self.state().sent.push(Sent { to: to.to_string(), id: id.into(), message });
        }
        if std::mem::take(&mut self.state().break_after_next) {
            self.emit(disconnected());
            let events = self.state().client.as_ref().unwrap().1.clone();
            tokio::spawn(async move {
                tokio::time::sleep(std::time::Duration::from_millis(200)).await;
                events.send(Arc::new(connected()))
            });
        } else {
            let ack = ServerAck::builder().id(id.into()).class("message".into());
            self.emit(Event::ServerAck(ack.maybe_error(rejected.map(String::from)).build()));
        }
        Ok(())
    }

    async fn typing(&self, to: &Jid, on: bool) -> Result<()> {
        self.state().typing.push((to.to_string(), on));
        Ok(())
    }

    async fn appear_offline(&self) -> Result<()> {
        self.state().appears_offline = true;
        Ok(())
    }

    async fn upload(&self, data: Vec<u8>, kind: MediaType) -> Result<(String, DownloadParams), SendError> {
        let stored = DownloadParams::encrypted("/up", &[1], &[2], &[3], data.len() as u64, kind);
        self.state().files.insert("/up".into(), data);
        Ok(("https://media.invalid/up".into(), stored))
    }

    async fn download(&self, file: &DownloadParams, _: u64) -> Result<Bytes, FetchError> {
        let keys = (file.media_key.as_deref(), &file.file_sha256[..], file.file_enc_sha256.as_deref());
        let data = self.state().files.get(&file.direct_path).cloned();
        let data = data.filter(|_| keys == (Some(&[1][..]), &[2][..], Some(&[3][..])));
        data.map(Bytes::from).ok_or(FetchError::Failed("it has expired".into()))
    }
}

/// A bare number stands for its phone id.
pub fn jid(id: &str) -> Jid {
    if id.contains('@') { id.parse().unwrap() } else { Jid::pn(id) }
}

pub fn text(text: &str) -> wa::Message {
    wa::Message { conversation: Some(text.into()), ..Default::default() }
}

pub fn with_context(text: &str, context: wa::ContextInfo) -> wa::Message {
    let context_info = MessageField::some(context);
    let extended =
        wa::message::ExtendedTextMessage { text: Some(text.into()), context_info, ..Default::default() };
    wa::Message { extended_text_message: MessageField::some(extended), ..Default::default() }
}

/// As when the account is picked from the mention list.
pub fn mention(words: &str) -> wa::Message {
    let context = wa::ContextInfo { mentioned_jid: vec![format!("{ACCOUNT_LID}@lid")], ..Default::default() };
    with_context(&format!("@{ACCOUNT_LID} {words}"), context)
}

pub fn quoting(id: &str, author: &str, quoted: &str) -> wa::ContextInfo {
    wa::ContextInfo {
        stanza_id: Some(id.into()),
        participant: Some(jid(author).to_string()),
        quoted_message: MessageField::some(text(quoted)),
        ..Default::default()
    }
}

pub fn wrapped(message: wa::Message) -> MessageField<wa::message::FutureProofMessage> {
    MessageField::some(wa::message::FutureProofMessage { message: MessageField::some(message) })
}

pub fn inbound(info: MessageInfo, message: wa::Message) -> InboundMessage {
    InboundMessage::builder().message(Arc::new(message)).info(Arc::new(info)).build()
}
