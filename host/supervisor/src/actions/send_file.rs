//! The `send_file` tool.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::media::kind::{self, Kind};
use crate::media::{Folder, Way, off_thread, uploads};
use crate::policy::Risk;
use crate::{Attachment, GroupId, Home, HostTool, OutgoingFile, RunContext, Settings};

const GROUP: &str = "/workspace/group";
const SHARED: &str = "/workspace/shared";
const MEDIA: &str = "/workspace/media";

pub struct SendFile;

#[derive(Deserialize)]
struct Input {
    path: String,
    caption: Option<String>,
}

#[async_trait]
impl HostTool for SendFile {
    fn name(&self) -> &'static str {
        "send_file"
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        locate(context, &Input::deserialize(input)?.path).map(|_| (Risk::Low, String::new()))
    }

    fn spec(&self, _group: &GroupId) -> Option<ToolSpec> {
        let properties = json!({"path": {"type": "string"}, "caption": {"type": "string"}});
        Some(ToolSpec::new(self.name(), "Send a file from your folder to this chat.", properties, &["path"]))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let Input { path, caption } = serde_json::from_value(input)?;
        let (parent, holder, within) = locate(context, &path)?;
        let (home, group, settings) = (context.home().clone(), context.group().clone(), context.settings());
        room_for_copy(context).await?;
        let file = off_thread(move || {
            let content = Folder::open(&parent, &holder)?.read(&within, settings.media.max_bytes())?;
            keep_copy(&home, &group, &settings, &within, &content)
        });
        let file = file.await.with_context(|| format!("cannot send {path:?}"))?;
        context.send_copy(&file, &caption.unwrap_or_default())?;
        Ok(format!("Queued {}.", file.name))
    }
}

impl RunContext {
    /// Sends this chat a file that the host made.
    pub async fn send_made(&self, name: &str, content: Vec<u8>, caption: &str) -> Result<()> {
        let (home, group, settings) = (self.home().clone(), self.group().clone(), self.settings());
        let name = PathBuf::from(name);
        room_for_copy(self).await?;
        let file = off_thread(move || keep_copy(&home, &group, &settings, &name, &content)).await?;
        self.send_copy(&file, caption)
    }

    /// The copy is removed if it can't be queued.
    pub(super) fn send_copy(&self, file: &OutgoingFile, caption: &str) -> Result<()> {
        self.say(self.chat(), caption.trim(), Some(file))
            .inspect_err(|_| drop(std::fs::remove_file(&file.path)))
    }
}

pub(super) async fn room_for_copy(context: &RunContext) -> Result<()> {
    uploads::check_room(context.home(), context.store(), &context.settings().media, context.group()).await
}

/// The outbox gets the very bytes that were checked, whatever the agent does to its file afterwards.
fn keep_copy(
    home: &Home,
    group: &GroupId,
    settings: &Settings,
    path: &Path,
    content: &[u8],
) -> Result<OutgoingFile> {
    ensure!(!content.is_empty(), "it is empty");
    let named = [content, path.as_os_str().as_encoded_bytes()];
    ensure!(
        !named.iter().any(|it| settings.leaks.finds_in(it)),
        "it holds a secret, or what looks like a key"
    );
    let claim = Attachment { name: Some(path.to_string_lossy().into()), ..Attachment::default() };
    let (name, parent) = (kind::label(&claim), Way::Out.path(home));
    let copy = format!("{}-{name}", crate::types::random_id()?);
    Folder::open(&parent, group)?.save(&copy, content)?;
    let media_type = Kind::of(content, &claim).media_type.into();
    Ok(OutgoingFile { path: parent.join(group.as_str()).join(copy), name, media_type, voice: None })
}

/// The parent of the folder that holds the file, whose folder that is, and the path within it.
/// This goes by spelling alone. The folder's handle is what keeps links from leading out.
fn locate(context: &RunContext, path: &str) -> Result<(PathBuf, GroupId, PathBuf)> {
    ensure!(path.len() < 4096, "the path is 4096 bytes or longer; use a shorter one");
    let (home, group) = (context.home(), context.group());
    // This is how an attachment is named, unless the group has such a folder of its own.
    let is_media =
        path.starts_with("media/") && !home.parent_of(group).join(group.as_str()).join("media").exists();
    let path = absolute(if is_media { "/workspace" } else { GROUP }, path);
    let own = [(GROUP, home.parent_of(group), group.clone()), (MEDIA, Way::In.path(home), group.clone())];
    let shared = group.is_private().then(|| (SHARED, home.groups(), group.configured()));
    let found = own.into_iter().chain(shared).find_map(|(mount, parent, holder)| {
        let within =
            path.strip_prefix(parent.join(holder.as_str())).or_else(|_| path.strip_prefix(mount)).ok()?;
        Some((mount, parent, holder, within))
    });
    let (mount, parent, holder, within) = found
        .context("refused: only files in your working directory or in media can be sent; copy it there")?;
    context.may_read(&Path::new(mount).join(within))?;
    Ok((parent, holder, Path::new(".").join(within)))
}

fn absolute(from: &str, path: &str) -> PathBuf {
    let mut at = PathBuf::from(from);
    for part in Path::new(path.strip_prefix("~/").unwrap_or(path)).components() {
        match part {
            Component::ParentDir => _ = at.pop(),
            Component::CurDir => {}
            part => at.push(part),
        }
        // What stands in for the workspace where there is no mount namespace.
        if at.ends_with("workspace") && at.ancestors().any(|it| it.ends_with("data/sandbox")) {
            at = "/workspace".into();
        }
    }
    at
}
