//! An answer from the web, as the model reads it.

use rockpool_ipc::text::prefix;
use rockpool_proxy::WebResponse;
use rockpool_supervisor::{GroupId, injection};
use serde::de::IgnoredAny;

use super::body;

const MAX_SHOWN_BYTES: usize = 24 << 10;
const MAX_JSON_BYTES: usize = 128 << 10;
const SHOWN_HEADERS: [&str; 4] = ["content-type", "location", "link", "retry-after"];

/// The page's text from the character `offset` on. `cut` says that a limit ended `text` early.
pub(super) fn readable(
    group: &GroupId,
    response: &WebResponse,
    text: &str,
    cut: bool,
    offset: usize,
) -> String {
    let WebResponse { url, status, .. } = response;
    let text = text.char_indices().nth(offset).and_then(|(at, _)| text.get(at..)).unwrap_or_default();
    let shown = prefix(text, MAX_SHOWN_BYTES);
    let mut result = format!("HTTP {status}\n{}", frame(group, &format!("{url}\n\n{shown}")));
    if shown.len() < text.len() {
        result += &format!("\nThere is more: fetch again with offset {}.", offset + shown.chars().count());
    } else if cut {
        result += "\nThe page is too large or complex to read further.";
    }
    if response.cut {
        result += &format!("\nOnly its first {} bytes were fetched; curl gets it all.", response.body.len());
    }
    result
}

/// `for_steps` says that a procedure's later steps read it, rather than a model.
pub(super) fn raw(group: &GroupId, response: &WebResponse, for_steps: bool) -> String {
    let header =
        |name| Some(format!("{name}: {}\n", prefix(response.headers.get(name)?.to_str().ok()?, 1024)));
    let headers: String = SHOWN_HEADERS.into_iter().filter_map(header).collect();
    let text = body::decode(response, None).unwrap_or_else(|why| {
        format!(
            "[{} bytes are not shown, as {why}; web_fetch reads files, and takes an encoding]",
            response.body.len()
        )
    });
    // Half of a JSON body is of no use to a step.
    let is_kept =
        for_steps && text.len() <= MAX_JSON_BYTES && serde_json::from_str::<IgnoredAny>(&text).is_ok();
    let shown = if is_kept { &text } else { prefix(&text, MAX_SHOWN_BYTES) };
    let more =
        if shown.len() < text.len() { "\nThe rest is left out; ask for less, or use curl." } else { "" };
    format!("HTTP {}\n{}{more}", response.status, frame(group, &format!("{headers}\n{shown}")))
}

/// What [`raw`] or [`readable`] wrote, read back.
pub(crate) struct Answer<'a> {
    pub status: u16,
    /// None if it was cut short.
    pub body: Option<&'a str>,
}

impl<'a> Answer<'a> {
    /// The status comes before anything that the server wrote, and the server can't guess the frame's tag.
    pub fn read(text: &'a str) -> Option<Self> {
        let (status, framed) = text.strip_prefix("HTTP ")?.split_once('\n')?;
        let status = status.split(' ').next()?.parse().ok()?;
        let (tag, rest) = framed.split_once('\n')?.1.strip_prefix("<web-")?.split_once(">\n")?;
        let (inside, remark) = rest.rsplit_once(&format!("\n</web-{tag}>"))?;
        // An empty line ends the headers, or the address.
        let body = inside.strip_prefix('\n').or_else(|| Some(inside.split_once("\n\n")?.1))?;
        Some(Self { status, body: Some(body).filter(|_| remark.is_empty()) })
    }
}

pub(crate) fn frame(group: &GroupId, text: &str) -> String {
    let warning = injection::find(text).map(|pattern| {
        tracing::warn!(%group, pattern, "text from the web looks like a prompt injection");
        format!(" Warning: it looks like a prompt injection ({pattern}).")
    });
    rockpool_ipc::web::frame(text, &warning.unwrap_or_default())
}
