//! config.toml for a backup, and the list of what a restore must be given again.

use std::fs;

use anyhow::{Context, Result};
use rockpool_supervisor::{Home, LeakCheck};
use secrecy::SecretString;
use toml_edit::DocumentMut;

use super::archive::Needs;
use crate::config::sensitive::{has_secret_address, may_hold_secret, reaches_sandbox};
use crate::secrets::SecretStore;
use crate::{config, wiring};

/// Without `with_secrets`, each key that is written out becomes a reference to the secret store.
pub fn config(home: &Home, with_secrets: bool) -> Result<(Vec<u8>, Needs)> {
    let bytes =
        fs::read(home.config()).with_context(|| format!("cannot read {}", home.config().display()))?;
    let text = String::from_utf8_lossy(&bytes).into_owned();
    let (scrubbed, Scrub { mut needs, mut values }) = scrub(&text).unwrap_or_default();
    if with_secrets {
        return Ok((bytes, Needs { variables: needs.variables, ..Needs::default() }));
    }
    config::read(home).context("its keys can't be left out until it is mended; or use --passphrase")?;
    // Parsing may have changed its line ends.
    let text = if values.is_empty() { text } else { scrubbed };
    match SecretStore::open(home) {
        Ok(store) => {
            needs.secrets.extend(store.names().into_iter().cloned());
            needs.totp = store.seeds.enrolled.is_some();
            values.extend(store.values());
        }
        Err(error) => eprintln!("warning: {error:#}"),
    }
    let logins = fs::read_dir(wiring::login_folder(home, "")).into_iter().flatten().flatten();
    let linked = logins.filter(|it| it.path().join("linked").exists());
    needs.logins.extend(linked.map(|it| it.file_name().to_string_lossy().into_owned()));

    let leaks = LeakCheck::new(&values);
    let lines = text.split_inclusive('\n').map(|line| match line.split_once('#') {
        Some((before, comment)) => format!("{before}#{}", leaks.redact(&scrub_comment(comment))),
        None => line.into(),
    });
    Ok((lines.collect::<String>().into(), needs))
}

/// An old key is often kept as a line that is commented out.
fn scrub_comment(comment: &str) -> String {
    match scrub(comment.trim_start_matches('#')) {
        Some((scrubbed, found)) if !found.values.is_empty() => scrubbed,
        _ => comment.into(),
    }
}

/// `None` if it is not TOML.
fn scrub(text: &str) -> Option<(String, Scrub)> {
    let (mut document, mut scrub) = (text.parse::<DocumentMut>().ok()?, Scrub::default());
    config::replace_strings(&mut document, |path, text| scrub.replacement(path, text));
    Some((document.to_string(), scrub))
}

#[derive(Default)]
struct Scrub {
    needs: Needs,
    /// What was taken out.
    values: Vec<SecretString>,
}

impl Scrub {
    fn replacement(&mut self, path: &str, text: &str) -> Option<String> {
        let is_secret = !text.is_empty() && (may_hold_secret(path) || has_secret_address(text));
        if let Some(name) = text.strip_prefix("secret:") {
            self.needs.secrets.insert(name.trim().into());
        } else if text.contains("${") {
            for name in config::references(text) {
                match name.strip_prefix("secret:") {
                    Some(name) => self.needs.secrets.insert(name.trim().into()),
                    None => self.needs.variables.insert(name.into()),
                };
            }
        } else if is_secret && !reaches_sandbox(path) {
            let name = self.name(path);
            self.values.push(text.into());
            self.needs.secrets.insert(name.clone());
            return Some(format!("secret:{name}"));
        }
        None
    }

    /// The key's path, as far as a secret's name can hold it.
    fn name(&self, path: &str) -> String {
        let fit = |c: char| if c.is_ascii_alphanumeric() || "_-.".contains(c) { c } else { '_' };
        let base: String = path.chars().map(fit).take(60).collect();
        let mut numbered = std::iter::once(base.clone()).chain((2..).map(|n| format!("{base}-{n}")));
        numbered.find(|it| !self.needs.secrets.contains(it)).unwrap_or_default()
    }
}
