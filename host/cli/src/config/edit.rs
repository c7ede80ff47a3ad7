//! Changing config.toml. Comments, layout and references to secrets stay as they were.

use std::io::Write;

use anyhow::{Context, Result};
use rockpool_supervisor::Home;
use toml_edit::DocumentMut;

use super::parse;

pub fn edit<T>(home: &Home, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
    // Two edits at once would lose one.
    let lock = std::fs::File::create(home.data("config.lock"))?;
    lock.lock()?;
    // Reports bad syntax without quoting it.
    parse::read(home)?;
    let mut document = parse::text(home)?.parse()?;
    let result = change(&mut document)?;
    write(home, &document.to_string())?;
    Ok(result)
}

/// Replaces the file whole, readable only by its owner. A link to the file stays a link.
pub fn write(home: &Home, text: &str) -> Result<()> {
    let path = home.config().canonicalize().unwrap_or_else(|_| home.config());
    let replace = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(home.root()))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(file.persist(&path).map(drop)?)
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
