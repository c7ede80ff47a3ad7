//! `sops/<name>/` on disk.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rockpool_supervisor::{GroupId, Home};

use super::{Definition, manifest, steps};

const MANIFEST: &str = "SOP.toml";
const STEPS: &str = "SOP.md";
const MAX_BYTES: usize = 64 * 1024;

/// The text of a procedure's two files.
pub struct Files {
    pub manifest: String,
    pub steps: String,
}

/// Where all procedures are. It may not exist.
pub fn folder(home: &Home) -> PathBuf {
    home.root().join("sops")
}

/// Each folder's name, in order, and what it says or why it can't be read.
pub fn load_all(home: &Home) -> Result<Vec<(String, Result<Definition>)>> {
    let all = names(home)?.into_iter().map(|name| {
        let definition = read_named(home, &name);
        (name, definition)
    });
    Ok(all.collect())
}

/// By its folder's name or, failing that, by the `name` in its SOP.toml.
pub fn load(home: &Home, name: &str) -> Result<Definition> {
    let names = names(home)?;
    if names.iter().any(|it| it == name) {
        return read_named(home, name);
    }
    let mut claimants = names.iter().filter(|it| {
        let text = read(&folder(home).join(it), MANIFEST).ok();
        text.and_then(|text| manifest::own_name(&text)).is_some_and(|own| own == name)
    });
    let found = claimants.next().filter(|_| claimants.next().is_none());
    read_named(
        home,
        found.with_context(|| format!("there is no procedure {name:?}; see `rockpool sop list`"))?,
    )
}

/// For a procedure that Rockpool is to write.
pub fn check_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_');
    ensure!(
        plain && name.len() <= 64 && name.starts_with(char::is_alphanumeric),
        "{name:?} can't name a procedure; use up to 64 of a-z, 0-9, - and _, as in \"frost-guard\""
    );
    Ok(())
}

fn names(home: &Home) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder(home)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder(home).display()))?,
    };
    let folders = entries.flatten().filter(|it| it.path().is_dir());
    let mut names: Vec<_> = folders.map(|it| it.file_name().to_string_lossy().into_owned()).collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

fn read_named(home: &Home, name: &str) -> Result<Definition> {
    let folder = folder(home).join(name);
    let parse = || {
        let manifest = read(&folder, MANIFEST)?;
        let needs_none = !folder.join(STEPS).exists() && manifest::own_steps(&manifest).is_some();
        let files = Files { manifest, steps: if needs_none { String::new() } else { read(&folder, STEPS)? } };
        let mut it = files.parse(name)?;
        if it.agent.is_some() {
            it.group =
                manifest::agents_group(&files.manifest).filter(|it| has_group(home, it)).unwrap_or(it.group);
        }
        anyhow::Ok(it)
    };
    parse().map_err(|error| anyhow::anyhow!("sops/{name}/{error:#}"))
}

fn has_group(home: &Home, group: &GroupId) -> bool {
    let bytes = fs::read(home.config()).unwrap_or_default();
    let config = rockpool_ipc::text::decode(&bytes, None).ok().and_then(|it| it.parse::<toml::Table>().ok());
    config.is_some_and(|it| it.get("groups").is_some_and(|all| all.get(group.as_str()).is_some()))
}

/// Every error starts with the file's name.
fn read(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    ensure!(path.is_file(), "{name} is missing; a procedure has {MANIFEST} and {STEPS}, spelled just so");
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("{name} can't be read"))?;
    ensure!(bytes.len() <= MAX_BYTES, "{name} is over 64 KiB; split the procedure");
    let text = rockpool_ipc::text::decode(&bytes, None).ok().filter(|it| !it.contains('\0'));
    let text = text.with_context(|| format!("{name} is not UTF-8; save it in that encoding"))?;
    // A Ctrl-Z is how some editors end a file.
    Ok(text.trim_end_matches('\u{1a}').replace("\r\n", "\n").replace('\r', "\n"))
}

impl Files {
    pub fn of(definition: &Definition) -> Result<Self> {
        Ok(Self { manifest: manifest::write(definition)?, steps: steps::write(definition) })
    }

    pub fn parse(&self, name: &str) -> Result<Definition> {
        for (name, text) in [(MANIFEST, &self.manifest), (STEPS, &self.steps)] {
            ensure!(text.len() <= MAX_BYTES, "{name} is over 64 KiB; split the procedure");
        }
        let definition = manifest::read(name, &self.manifest)?;
        let read = steps::read(&self.steps, definition.clone());
        let has_none = read.as_ref().is_err_and(|error| error.to_string() == steps::NO_STEPS);
        match has_none.then(|| manifest::own_steps(&self.manifest)).flatten() {
            Some(steps) => steps::read(&steps, definition).map_err(|error| {
                Self { manifest: String::new(), steps }.quote(error).context("SOP.toml, in [[steps]]")
            }),
            None => read,
        }
    }

    /// Adds the line that an error of [`Self::parse`] names, for someone who has not seen the files.
    pub fn quote(&self, error: anyhow::Error) -> anyhow::Error {
        let message = format!("{error:#}");
        let quoted = [(MANIFEST, &self.manifest), (STEPS, &self.steps)].iter().find_map(|(name, text)| {
            let (number, cause) = message.strip_prefix(name)?.strip_prefix(", line ")?.split_once(": ")?;
            let line = text.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?;
            Some(anyhow::anyhow!("at `{:.200}`: {cause}", line.trim()))
        });
        quoted.unwrap_or(error)
    }

    /// A new folder appears whole. In an old one each file is replaced whole, and other files stay.
    pub fn save(&self, home: &Home, name: &str) -> Result<PathBuf> {
        check_name(name)?;
        let (all, target) = (folder(home), folder(home).join(name));
        let save = || {
            fs::create_dir_all(&all)?;
            let draft = tempfile::Builder::new().prefix(".").tempdir_in(&all)?;
            for (name, text) in [(MANIFEST, &self.manifest), (STEPS, &self.steps)] {
                let mut file = File::create(draft.path().join(name))?;
                file.write_all(text.as_bytes())?;
                file.sync_all()?;
            }
            if target.exists() {
                [MANIFEST, STEPS]
                    .iter()
                    .try_for_each(|it| fs::rename(draft.path().join(it), target.join(it)))?;
            } else {
                fs::rename(draft.path(), &target)?;
            }
            [&target, &all].iter().try_for_each(|it| File::open(it)?.sync_all())
        };
        save().with_context(|| format!("cannot write {}", target.display()))?;
        Ok(target)
    }
}

impl std::fmt::Display for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "# {MANIFEST}\n\n{}\n# {STEPS}\n\n{}", self.manifest, self.steps)
    }
}
