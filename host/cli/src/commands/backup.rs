//! `rockpool backup`

pub mod archive;
pub mod passphrase;
mod scrub;
pub mod seal;

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;

use self::archive::{FOLDERS, Manifest, Packer};
use self::passphrase::Source;
use self::seal::Sealer;
use crate::install::{Install, wait_for_lock};
use crate::screen::plain;
use crate::secrets::{SecretStore, read};
use crate::snapshot::{self, HEAD, Scratch};
use crate::tree::{self, Node};

const RECEIPTS_KEY: &str = "secrets/receipts.key";
/// What the home holds besides [`FOLDERS`], and that needs no mention.
const KNOWN: &[&str] = &["config.toml", "data", "models", "secrets"];
const MAX_WARNINGS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. An earlier backup of that name is replaced
    file: PathBuf,
    /// Ask for a passphrase, encrypt the backup with it, and include the secrets
    #[arg(long, conflicts_with = "passphrase_file")]
    passphrase: bool,
    #[command(flatten)]
    source: Source,
}

pub fn run(install: &Install, args: &Args) -> Result<()> {
    let (root, file) = (install.home.root(), &args.file);
    ensure!(install.home.config().exists(), "there is no install in {}; set ROCKPOOL_HOME", root.display());
    let folder = destination(root, file)?;
    let passphrase = if args.passphrase { Some(passphrase::choose()?) } else { args.source.given()? };
    // Backups take turns, as they share a scratch folder.
    let _lock = wait_for_lock(&install.home, "backup.lock")?;

    let write = || -> Result<usize> {
        let mut partial = tempfile::Builder::new().prefix(".rockpool-partial-").tempfile_in(&folder)?;
        let mut out = BufWriter::new(partial.as_file_mut());
        let files = match &passphrase {
            None => pack(install, &mut out, false)?,
            Some(passphrase) => {
                let mut sealer = Sealer::new(&mut out, passphrase)?;
                let files = pack(install, &mut sealer, true)?;
                sealer.finish().map(|()| files)?
            }
        };
        out.into_inner().map_err(|it| it.into_error())?.sync_all()?;
        partial.persist(file)?;
        // Not every file system can sync a folder.
        File::open(&folder).and_then(|it| it.sync_all()).ok();
        Ok(files)
    };
    let files = write().with_context(|| format!("no backup was written to {}", file.display()))?;
    let megabytes = file.metadata()?.len() as f64 / 1e6;
    println!("Wrote {}: {files} files, {megabytes:.1} MB.", file.display());
    match passphrase {
        Some(_) => println!("It is encrypted and holds the secrets. Only its passphrase opens it."),
        None => println!("It is not encrypted, so keys and logins are left out; --passphrase includes them."),
    }
    Ok(())
}

/// The folder that the backup goes in.
fn destination(home: &Path, file: &Path) -> Result<PathBuf> {
    let shown = file.display();
    ensure!(!file.is_dir(), "{shown} is a folder; name a file in it");
    let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    let folder = folder.canonicalize().with_context(|| format!("cannot open the folder of {shown}"))?;
    ensure!(
        !folder.starts_with(home),
        "{shown} is inside the home, and would be lost with it; put it elsewhere"
    );
    let replaceable = |it: fs::Metadata| it.is_file() && (it.len() == 0 || archive::is_backup(file));
    ensure!(
        file.symlink_metadata().ok().is_none_or(replaceable),
        "{shown} exists and is no backup; choose another name"
    );
    Ok(folder)
}

/// Returns how many files it took.
fn pack(install: &Install, out: &mut dyn Write, with_secrets: bool) -> Result<usize> {
    let home = &install.home;
    let (config, needs) = scrub::config(home, with_secrets)?;
    let scratch = Scratch::new(home.data("backup.tmp"))?;
    let database = scratch.0.join("rockpool.db");
    let receipts = take_database(install, &database)?;

    let mut packer = Packer::new(out, &Manifest::new(needs))?;
    packer.bytes("config.toml".as_ref(), &config)?;
    for (path, bytes) in receipts {
        packer.bytes(path.as_ref(), &bytes)?;
    }
    if with_secrets {
        // The store and its key belong together.
        let _lock = SecretStore::lock(home)?;
        add_secrets(&mut packer, home.root(), "secrets".as_ref(), &scratch.0)?;
    }
    if let Some(bytes) = read(&home.data("sandbox/backend.json"))? {
        packer.bytes("data/sandbox/backend.json".as_ref(), &bytes)?;
    }
    add_folders(&mut packer, home.root())?;
    skip_used_numbers(&install.database(), &database)?;
    packer.file("data/rockpool.db".as_ref(), &File::open(&database)?)?;
    packer.finish()
}

/// Copies the database, and returns the files that its receipts verify against.
fn take_database(install: &Install, copy: &Path) -> Result<Vec<(&'static str, Vec<u8>)>> {
    if !install.database().exists() {
        install.store()?;
    }
    let (head_path, key_path) = (install.home.data(HEAD), install.home.root().join(RECEIPTS_KEY));
    // The head may lag behind the database and must never lead it, so it is read first.
    let mut head = read(&head_path)?;
    snapshot::database(&install.database(), copy)?;
    if head.is_none() && head_path.exists() {
        // The chain began meanwhile.
        head = read(&head_path)?;
        fs::remove_file(copy)?;
        snapshot::database(&install.database(), copy)?;
    }
    let files = [("data/receipts.head", head), (RECEIPTS_KEY, read(&key_path)?)];
    Ok(files.into_iter().filter_map(|(path, bytes)| Some((path, bytes?))).collect())
}

/// Transcripts and media were read after the database, and may name messages and turns that it lacks.
/// Were those numbers given out again, an agent would take a new message for one that it had read.
fn skip_used_numbers(live: &Path, copy: &Path) -> Result<()> {
    let (live, copy) = (Connection::open(live)?, Connection::open(copy)?);
    let mut used =
        live.prepare("SELECT name, seq FROM sqlite_sequence WHERE name IN ('messages', 'turns')")?;
    for row in used.query_map((), |row| <(String, i64)>::try_from(row))? {
        let (table, last) = row?;
        copy.execute("DELETE FROM sqlite_sequence WHERE name = ?", [&table])?;
        copy.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, last))?;
    }
    Ok(())
}

/// No sandbox writes here, so links are the owner's and are followed.
fn add_secrets(packer: &mut Packer, home: &Path, path: &Path, scratch: &Path) -> Result<()> {
    let (full, name) = (home.join(path), path.to_string_lossy());
    let passing = ["/lock", "-wal", "-shm", "-journal"].iter().any(|end| name.ends_with(end));
    if full.is_dir() {
        for entry in fs::read_dir(&full)? {
            add_secrets(packer, home, &path.join(entry?.file_name()), scratch)?;
        }
    } else if name.ends_with(".db") {
        let copy = scratch.join("login.db");
        snapshot::database(&full, &copy)?;
        packer.file(path, &File::open(&copy)?)?;
        fs::remove_file(copy)?;
    } else if full.is_file()
        && !passing
        && name != RECEIPTS_KEY
        && let Some(bytes) = read(&full)?
    {
        packer.bytes(path, &bytes)?;
    }
    Ok(())
}

fn add_folders(packer: &mut Packer, home: &Path) -> Result<()> {
    let mut warnings = 0;
    let mut warn = |path: &Path, what: &str| {
        warnings += 1;
        if warnings <= MAX_WARNINGS {
            eprintln!("warning: {}", plain(&format!("{path:?} {what}")));
        }
    };
    for entry in fs::read_dir(home)? {
        let name = entry?.file_name();
        if !KNOWN.iter().chain(FOLDERS).any(|it| name == *it) {
            warn(name.as_ref(), "is left out: it is no part of an install");
        }
    }
    for top in FOLDERS.iter().map(Path::new) {
        let folder = match File::open(home.join(top)) {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            opened => opened.with_context(|| format!("cannot read {}; check its owner", top.display()))?,
        };
        packer.folder(top, &folder.metadata()?)?;
        tree::walk(&folder, top, &mut |path, node| {
            let is_build = top == "runners" && path.iter().count() == 3 && path.ends_with("target");
            match node {
                Node::Folder(..) if is_build => return Ok(false),
                Node::Folder(_, about) => packer.folder(path, about)?,
                Node::File(file, _) => {
                    if !packer.file(path, file)? {
                        warn(path, "changed while it was read, so its copy may be torn");
                    }
                }
                Node::Link(target) => {
                    if path.parent() == Some(top) {
                        warn(path, "is a link, and what it leads to is left out");
                    }
                    packer.link(path, target)?;
                }
                Node::Unfit(why) => warn(path, &format!("is left out: {why}")),
            }
            Ok(true)
        })?;
    }
    if warnings > MAX_WARNINGS {
        eprintln!("warning: and {} more such files", warnings - MAX_WARNINGS);
    }
    Ok(())
}
