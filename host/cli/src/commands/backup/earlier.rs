//! The backup that a new one is to replace, and whether it holds anything that the new one must not drop.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension};
use secrecy::SecretString;

use crate::commands::restore::unpack::{self, unpack};
use crate::install::Install;
use crate::secrets::SecretStore;
use crate::snapshot::{DATABASE, RECEIPTS_KEY, Scratch};

pub const STAYS: &str = "the backup that is there stays as it is. Choose another name, or delete that file if \
                         you no longer want it";

/// The kinds of file that a home does not lose in ordinary use.
#[derive(Default)]
pub struct Kinds(BTreeSet<&'static str>);

impl Kinds {
    pub fn note(&mut self, path: &Path, is_folder: bool) {
        self.0.extend(match path.to_str() {
            _ if is_folder => None,
            // A group's folder gets that one by itself.
            _ if path.starts_with("groups") && !path.ends_with("AGENTS.md") => Some("files of the groups"),
            Some("secrets/store") => Some("the secret store"),
            Some(RECEIPTS_KEY) => Some("the receipts' key"),
            _ => None,
        });
    }

    pub fn ensure_all_in(&self, new: &Self) -> Result<()> {
        let lost = Vec::from_iter(self.0.difference(&new.0).copied()).join(" and ");
        ensure!(lost.is_empty(), "it holds {lost}, which this home lacks");
        Ok(())
    }
}

/// Fails if the backup at `file` is better than any that can be taken of the `live` database. Returns what it holds.
pub fn compare(
    install: &Install,
    live: &Connection,
    file: &Path,
    passphrase: Option<&SecretString>,
    scratch: &Path,
) -> Result<Kinds> {
    let mut kinds = Kinds::default();
    if !fs::exists(file)? || file.metadata()?.len() == 0 {
        return Ok(kinds);
    }
    if passphrase.is_some() {
        crate::config::read(&install.home)?;
        SecretStore::open(&install.home)?;
    }
    let folder = Scratch::new(scratch.join("earlier"))?;
    let passphrase = || passphrase.cloned().context("it holds the keys, and this one has no --passphrase");
    let unpacked = unpack(&File::open(file)?, passphrase, &folder.0, &mut |path, is_folder| {
        kinds.note(path, is_folder);
        path == DATABASE
    });
    match unpacked {
        // Nothing can be restored from it.
        Err(error) if unpack::is_damage(&error) => return Ok(kinds),
        unpacked => unpacked?,
    };
    // A database that can't be read is no better than any other.
    if let Ok(then) = Connection::open(folder.0.join(DATABASE)).and_then(|it| Progress::of(&it)) {
        ensure!(
            then.is_behind(live)?,
            "it holds messages or work that this home lacks, so the home is new, or its database is an older \
             one. `rockpool restore` brings them back, into an empty home"
        );
    }
    Ok(kinds)
}

/// How far a database has come. In one that goes on, none of these goes back.
struct Progress {
    /// The last number that each table gave out.
    numbers: BTreeMap<String, i64>,
    /// The newest message's number, and when it came.
    newest: Option<(i64, i64)>,
    pruned: i64,
}

impl Progress {
    fn of(database: &Connection) -> rusqlite::Result<Self> {
        let numbers = "SELECT name, seq FROM sqlite_sequence
                       WHERE name IN ('messages', 'turns', 'tasks', 'memories', 'sop_runs')";
        let newest = "SELECT seq, received_at FROM messages ORDER BY seq DESC LIMIT 1";
        Ok(Self {
            numbers: database
                .prepare(numbers)?
                .query_map((), |row| row.try_into())?
                .collect::<Result<_, _>>()?,
            newest: database.query_row(newest, (), |row| row.try_into()).optional()?,
            pruned: database.query_row("SELECT count(*) FROM pruned", (), |row| row.get(0))?,
        })
    }

    /// Whether `live` is this database, as it was or as it went on.
    fn is_behind(&self, live: &Connection) -> Result<bool> {
        let now = Self::of(live)?;
        let is_further =
            self.numbers.iter().all(|(table, last)| now.numbers.get(table).unwrap_or(&0) >= last);
        let Some((seq, received_at)) = self.newest else { return Ok(is_further) };
        // Another database may have given out as many numbers, for other messages.
        let sql = "SELECT received_at = ? FROM messages WHERE seq = ?";
        let is_same = live.query_row(sql, (received_at, seq), |row| row.get(0)).optional()?;
        Ok(is_further && is_same.unwrap_or(now.pruned > self.pruned))
    }
}
