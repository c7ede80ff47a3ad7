//! The host's side of one sandbox's mailboxes. Whatever it reads there may be hostile.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rockpool_ipc::text::shorten;
use rockpool_ipc::{BadItem, Bell, INPUT, Item, MESSAGES, Mailbox, REQUESTS, RESPONSES};
use serde::de::DeserializeOwned;

use crate::GroupId;
use crate::host::Host;

/// How many bad files are kept for the owner to look at, for each group.
const KEPT: usize = 20;

pub(crate) struct Mailboxes {
    pub input: Mailbox,
    pub messages: Mailbox,
    pub requests: Mailbox,
    pub responses: Mailbox,
    pub bell: Bell,
    group: GroupId,
    /// In no mount.
    rejected: PathBuf,
}

impl Mailboxes {
    /// Replaces whatever the last sandbox left with empty folders.
    pub fn fresh(host: &Host, group: &GroupId) -> Result<Self> {
        let root = host.home.group_data("ipc", group)?;
        remove(&root).with_context(|| format!("cannot empty {}; remove it by hand", root.display()))?;
        let make = |name| {
            let folder = root.join(name);
            let made = fs::create_dir_all(&folder).and_then(|()| Mailbox::open(&folder));
            made.with_context(|| format!("cannot make {}; check the free space", folder.display()))
        };
        Ok(Self {
            input: make(INPUT)?,
            messages: make(MESSAGES)?,
            requests: make(REQUESTS)?,
            responses: make(RESPONSES)?,
            bell: host.watcher.watch(&[&root.join(MESSAGES), &root.join(REQUESTS)]),
            group: group.clone(),
            rejected: host.home.data("rejected").join(group.as_str()),
        })
    }

    /// Takes one item. A bad one is set aside with its reason.
    pub fn take<T: DeserializeOwned>(&self, from: &Mailbox, name: &OsStr) -> Result<Option<Item<T>>> {
        match from.take(name) {
            Ok(item) => Ok(Some(item)),
            Err(reason) => {
                self.set_aside(from, name, &reason).map(|()| None).context("cannot set a bad file aside")
            }
        }
    }

    fn set_aside(&self, from: &Mailbox, name: &OsStr, reason: &BadItem) -> Result<()> {
        let folder = self.rejected.join(format!("{}", jiff::Timestamp::now().as_nanosecond()));
        fs::create_dir_all(&folder)?;
        let reason = format!("{name:?}: {}", shorten(&reason.to_string(), 400).escape_debug());
        fs::write(folder.join("reason.txt"), format!("{reason}\n"))?;
        from.set_aside(name, &folder.join("item"))?;
        tracing::warn!(
            "group {} wrote a bad IPC file, {reason}. It is now in {}",
            self.group,
            folder.display()
        );

        let mut kept: Vec<_> = fs::read_dir(&self.rejected)?.flatten().map(|entry| entry.path()).collect();
        kept.sort();
        Ok(kept.iter().rev().skip(KEPT).try_for_each(|old| remove(old))?)
    }
}

/// Removes a tree without following links, even where the sandbox took its own rights to a folder away.
fn remove(tree: &Path) -> std::io::Result<()> {
    fs::remove_dir_all(tree).or_else(|_| {
        std::process::Command::new("/bin/chmod").args(["-R", "u+rwX", "--"]).arg(tree).output()?;
        fs::remove_dir_all(tree)
    })
}
