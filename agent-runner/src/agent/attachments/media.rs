//! Images and PDFs. The transcript holds their paths, and each request reads and checks them afresh,
//! since the model may have been changed and the file pruned.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;
use rockpool_ipc::ModelProfile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::{Workspace, prompt};

pub const PDF: &[u8] = b"%PDF-";
/// What one takes of the window, in bytes of text. It is right for a photo; a PDF may take much more.
pub const WEIGHT: usize = 4800;
/// Only the newest are replayed.
pub const MAX_SHOWN: usize = 4;
/// In base64 this is 5 MB, the lowest limit among the large providers.
const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Media {
    /// Absolute, or under the workspace.
    path: String,
    /// The provider took a request only once this was left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
}

impl Media {
    pub fn new(path: &str) -> Self {
        Self { path: path.to_owned(), refused: false }
    }

    /// A label and the file, or a note on why it is missing.
    pub fn blocks(&self, workspace: &Workspace, model: ModelProfile, recent: bool, bare: bool) -> Vec<Value> {
        let path = workspace.root.join(&self.path);
        let loaded = match recent {
            _ if self.refused || (recent && bare) => Err(anyhow!("the model's provider refused it")),
            false => Err(anyhow!("only the newest files are; file_read shows it again")),
            true => load(workspace, model, &path),
        };
        let label = |problem| json!({"type": "text", "text": prompt::media_label(&path, problem)});
        match loaded {
            Ok((media_type, bytes)) => {
                let kind = if bytes.starts_with(PDF) { "document" } else { "image" };
                let mut block = json!({"type": kind, "source": {"type": "base64", "media_type": media_type}});
                block["source"]["data"] = BASE64_STANDARD.encode(bytes).into();
                vec![label(None), block]
            }
            Err(error) => vec![label(Some(format!("{error:#}")))],
        }
    }
}

/// The media type of a file that starts so, if providers take it.
pub fn kind(start: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(start) {
        _ if start.starts_with(PDF) => Some("application/pdf"),
        Ok(ImageType::Jpeg) => Some("image/jpeg"),
        Ok(ImageType::Png) => Some("image/png"),
        Ok(ImageType::Gif) if start.starts_with(b"GIF8") => Some("image/gif"),
        Ok(ImageType::Webp) => Some("image/webp"),
        _ => None,
    }
}

/// The file's media type and content, or why `model` can't be shown it.
pub fn load(workspace: &Workspace, model: ModelProfile, path: &Path) -> Result<(&'static str, Vec<u8>)> {
    let mut bytes = Vec::new();
    workspace.open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let media_type = kind(&bytes).context("it is not a JPEG, PNG, GIF, WebP or PDF file")?;
    let is_pdf = bytes.starts_with(PDF);
    ensure!(is_pdf || model.images, "this model cannot see images");
    ensure!(!is_pdf || model.documents, "this model cannot see PDFs");
    ensure!(bytes.len() <= MAX_BYTES, "it is too large to show, at over {MAX_BYTES} bytes");
    if !is_pdf {
        let size = imagesize::blob_size(&bytes).ok().filter(|size| size.width.min(size.height) > 0);
        let size = size.context("the image is damaged")?;
        ensure!(
            size.width.max(size.height) <= MAX_SIDE,
            "it is too large to show, at over {MAX_SIDE} pixels a side"
        );
    }
    Ok((media_type, bytes))
}
