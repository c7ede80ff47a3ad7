//! The files in `runners/<group>`: telling that they changed, and copying them.

use std::fs::{self, File, Metadata, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::EXECUTABLE;

const MAX_FILES: usize = 20_000;
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Crate,
    /// An executable that was built elsewhere.
    Dropped,
    /// Files for the program that the config names.
    Program,
}

#[derive(Clone)]
pub struct Source {
    pub kind: Kind,
    /// Changes whenever a file may have.
    pub stamp: String,
    root: PathBuf,
    /// Relative to the root. A folder comes before what it holds.
    entries: Vec<(PathBuf, Metadata)>,
}

impl Source {
    pub fn scan(root: &Path, has_command: bool) -> Result<Self> {
        let (kind, mut entries) = match fs::metadata(root.join(EXECUTABLE)) {
            _ if has_command => (Kind::Program, walk(root, Kind::Program)?),
            Ok(file) if file.is_file() => (Kind::Dropped, vec![(EXECUTABLE.into(), file)]),
            _ if root.join("Cargo.toml").exists() => (Kind::Crate, walk(root, Kind::Crate)?),
            _ => bail!(
                "{} holds neither a Cargo.toml nor an executable named `{EXECUTABLE}`; add one, set the group's \
                 `agent` in config.toml, or remove the folder",
                root.display()
            ),
        };
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        let bytes: u64 = entries.iter().filter(|(_, it)| it.is_file()).map(|(_, it)| it.len()).sum();
        ensure!(bytes <= MAX_BYTES, "{} holds over {} MiB; move some out", root.display(), MAX_BYTES >> 20);
        let mut stamp = Sha256::new_with_prefix([kind as u8]);
        for (path, it) in &entries {
            add(&mut stamp, path.as_os_str().as_encoded_bytes());
            // An editor's swap file changes its folder's times.
            if !it.is_dir() {
                let facts = (it.ino(), it.len(), it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
                add(&mut stamp, format!("{facts:?}").as_bytes());
            }
        }
        Ok(Self { kind, stamp: finish(stamp), root: root.into(), entries })
    }

    /// Fills an empty folder, and returns the hash of what it put there.
    ///
    /// Cargo goes by times. So a file has the time of its twin in `earlier`, or else is new, whatever the original's.
    pub fn copy(&self, to: &Path, earlier: Option<&Path>) -> Result<String> {
        let mut hash = Sha256::new_with_prefix([self.kind as u8]);
        for (path, found) in &self.entries {
            let (from, to) = (self.root.join(path), to.join(path));
            let runs = found.is_dir() || found.mode() & 0o100 != 0 || self.kind == Kind::Dropped;
            let mode = Permissions::from_mode(if runs { 0o755 } else { 0o644 });
            let copy = || -> std::io::Result<(u8, Vec<u8>)> {
                if found.is_dir() {
                    fs::create_dir(&to).and_then(|()| fs::set_permissions(&to, mode))?;
                    return Ok((b'd', Vec::new()));
                } else if found.is_symlink() {
                    let target = fs::read_link(&from)?;
                    symlink(&target, &to)?;
                    return Ok((b'l', target.into_os_string().into_encoded_bytes()));
                }
                let (bytes, mut file) = (fs::read(&from)?, File::create_new(&to)?);
                file.write_all(&bytes).and_then(|()| file.set_permissions(mode))?;
                match earlier.map(|folder| folder.join(path)) {
                    Some(twin) if fs::read(&twin).is_ok_and(|old| old == bytes) => {
                        file.set_modified(twin.metadata()?.modified()?)?;
                    }
                    _ => {}
                }
                Ok((if runs { b'x' } else { b'f' }, bytes))
            };
            let (sort, bytes) = copy().with_context(|| format!("cannot copy {}", from.display()))?;
            [&[sort], path.as_os_str().as_encoded_bytes(), &bytes].iter().for_each(|it| add(&mut hash, it));
        }
        Ok(finish(hash))
    }

    /// The hash of the files in a copy that decide which crates it needs.
    pub fn manifests(&self, copy: &Path) -> Result<String> {
        let mut hash = Sha256::new();
        for (path, _) in self.entries.iter().filter(|(path, it)| it.is_file() && path.ends_with("Cargo.toml"))
        {
            add(&mut hash, &fs::read(copy.join(path))?);
        }
        add(&mut hash, &fs::read(copy.join("Cargo.lock")).unwrap_or_default());
        Ok(finish(hash))
    }
}

fn walk(root: &Path, kind: Kind) -> Result<Vec<(PathBuf, Metadata)>> {
    let (mut entries, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        let cannot_read = || format!("cannot read {}", root.join(&folder).display());
        for entry in fs::read_dir(root.join(&folder)).with_context(cannot_read)? {
            let entry = entry.with_context(cannot_read)?;
            let (name, path) = (entry.file_name(), folder.join(entry.file_name()));
            let name = name.to_string_lossy();
            // Editors' leavings, and whatever would configure cargo or rustup.
            let aside =
                name.starts_with(['.', '#']) || name.ends_with('~') || name.starts_with("rust-toolchain");
            if name == ".git" || path == Path::new("target") || kind == Kind::Crate && aside {
                continue;
            }
            let found = entry.metadata().with_context(cannot_read)?;
            // Cargo would follow a link on the host. A program's links are followed in its sandbox.
            ensure!(
                found.is_file() || found.is_dir() || found.is_symlink() && kind == Kind::Program,
                "{} is a link or a special file; put a copy in its place",
                entry.path().display()
            );
            ensure!(
                entries.len() < MAX_FILES,
                "{} holds over {MAX_FILES} files; move some out",
                root.display()
            );
            folders.extend(found.is_dir().then(|| path.clone()));
            entries.push((path, found));
        }
    }
    Ok(entries)
}

fn add(hash: &mut Sha256, bytes: &[u8]) {
    hash.update((bytes.len() as u64).to_le_bytes());
    hash.update(bytes);
}

fn finish(hash: Sha256) -> String {
    hex::encode(&hash.finalize()[..16])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_folder_takes_256_mib_and_20_000_files() {
        let folder = tempfile::tempdir().unwrap();
        let create = |n: u32| File::create(folder.path().join(n.to_string())).unwrap();
        let refusal = || Source::scan(folder.path(), true).err().map(|error| error.to_string());
        create(0).set_len((256 << 20) + 1).unwrap();
        assert!(refusal().unwrap().ends_with("over 256 MiB; move some out"));
        create(0).set_len(256 << 20).unwrap();
        (1..20_000).for_each(|n| drop(create(n)));
        assert_eq!(refusal(), None);
        create(20_000);
        assert!(refusal().unwrap().ends_with("over 20000 files; move some out"));
    }
}
