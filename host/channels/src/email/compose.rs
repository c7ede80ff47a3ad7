//! What we say, as a mail.

use anyhow::{Context, Result};
use lettre::Message;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Body, Mailbox, MultiPart, SinglePart};
use rockpool_supervisor::Outgoing;

use super::Account;
use super::screen::{address, one_line};
use super::thread::Thread;

/// It goes to the chat's own address, which is the proven one, whatever Reply-To a mail had.
pub async fn mail(account: &Account, name: &str, id: &str, outgoing: &Outgoing) -> Result<Message> {
    let Outgoing { place, part, file, .. } = outgoing;
    let to = address(&place.chat).with_context(|| format!("{:?} is not a mail address", place.chat))?;
    let thread = place.thread.as_deref().and_then(|thread| serde_json::from_str::<Thread>(thread).ok());
    let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
    let automatic = if thread.is_some() { "auto-replied" } else { "auto-generated" };
    let mut mail = Message::builder()
        .from(Mailbox::new(Some(one_line(name, 100)), account.address.clone()))
        .to(Mailbox::new(None, to))
        .message_id(Some(format!("<{id}>")))
        .raw_header(header("Auto-Submitted", automatic))
        .raw_header(header("X-Auto-Response-Suppress", "All"));
    if let Some(Thread { subject, references }) = thread {
        let marked = subject.to_ascii_lowercase().starts_with("re:");
        mail = mail.subject(if marked { subject } else { format!("Re: {subject}") });
        let ids: Vec<_> = references.iter().map(|id| format!("<{id}>")).collect();
        if let Some(last) = ids.last() {
            mail = mail.in_reply_to(last.clone()).references(ids.join(" "));
        }
    } else {
        let first = part.text.lines().next().or(file.as_ref().map(|file| file.name.as_str()));
        mail = mail.subject(one_line(first.unwrap_or(name), 70));
    }

    let text = SinglePart::plain(part.text.clone());
    let Some(file) = file else { return Ok(mail.singlepart(text)?) };
    let bytes = tokio::fs::read(&file.path).await.with_context(|| format!("cannot read {}", file.name))?;
    let body =
        Body::new_with_encoding(bytes, ContentTransferEncoding::Base64).ok().context("cannot encode")?;
    let kind =
        ContentType::parse(&file.media_type).or_else(|_| ContentType::parse("application/octet-stream"));
    let attached = Attachment::new(one_line(&file.name, 200)).body(body, kind?);
    Ok(mail.multipart(MultiPart::mixed().singlepart(text).singlepart(attached))?)
}
