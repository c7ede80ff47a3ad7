//! What is kept outside the database: the master key and the chain's head.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::key::{KEY_BYTES, Key};
use crate::Home;

/// Of the head.
const VERSION: i64 = 1;

/// A place in the chain. The default is its start, before any receipt.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Link {
    pub seq: i64,
    pub mac: String,
}

#[derive(Serialize, Deserialize)]
struct Head {
    v: i64,
    #[serde(flatten)]
    link: Link,
    /// Without it, anyone could point the head at an earlier row.
    seal: String,
}

pub(super) struct Files {
    key: PathBuf,
    head: PathBuf,
}

impl Files {
    pub fn new(home: &Home) -> Self {
        Self { key: home.root().join("secrets/receipts.key"), head: home.data("receipts.head") }
    }

    /// Starts a chain. The head comes first, so that no crash leaves a key without one.
    pub fn create(&self) -> Result<Key> {
        let bytes = crate::types::random_bytes::<KEY_BYTES>()?;
        let key = Key::new(bytes.to_vec());
        self.write_head(&key, &Link::default())?;
        replace(&self.key, &bytes)?;
        // The key's folder may be new as well.
        self.key.ancestors().nth(2).map(|home| File::open(home)?.sync_all()).transpose()?;
        Ok(key)
    }

    pub fn key(&self) -> Result<Option<Key>> {
        let Some(bytes) = read(&self.key)? else { return Ok(None) };
        ensure!(bytes.len() == KEY_BYTES, "{} is damaged; restore it from a backup", self.key.display());
        Ok(Some(Key::new(bytes)))
    }

    /// `None` if it is missing, or is not what we wrote.
    pub fn head(&self, key: &Key) -> Result<Option<Link>> {
        let Some(head) = self.unchecked_head()? else { return Ok(None) };
        Ok((head.seal == seal(key, head.v, &head.link)?).then_some(head.link))
    }

    pub fn head_counts_receipts(&self) -> Result<bool> {
        Ok(self.unchecked_head()?.is_some_and(|head| head.link.seq != 0))
    }

    pub fn write_head(&self, key: &Key, link: &Link) -> Result<()> {
        let head = Head { v: VERSION, link: link.clone(), seal: seal(key, VERSION, link)? };
        replace(&self.head, &serde_json::to_vec(&head)?)
    }

    pub fn key_is_missing(&self) -> String {
        format!(
            "the receipts' key {} is missing; restore it from a backup, or start afresh as docs/operate/receipts.md says",
            self.key.display()
        )
    }

    pub fn head_is_lost(&self) -> String {
        format!(
            "the chain's head {} is missing or altered, so receipts may have been cut off the end",
            self.head.display()
        )
    }

    fn unchecked_head(&self) -> Result<Option<Head>> {
        Ok(read(&self.head)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

fn seal(key: &Key, version: i64, link: &Link) -> Result<String> {
    key.derive(&[b"head"])?.sign(&[&version.to_be_bytes(), &link.seq.to_be_bytes(), link.mac.as_bytes()])
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {}; check its owner", path.display())),
    }
}

/// Atomic and durable, with mode 0600.
fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().context("it is in no folder")?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        rockpool_ipc::crash::around("rename", || file.persist(path))?;
        Ok(File::open(folder)?.sync_all()?)
    };
    write().with_context(|| format!("cannot write {}; check its owner and the free space", path.display()))
}
