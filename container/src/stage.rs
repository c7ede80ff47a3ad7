//! A copy of the runner, with its loader and libraries, in a folder that can be mounted into any image.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use crate::plan::{Bind, Home, Label};
use crate::{Error, fingerprint};

const INSIDE: &str = "/rockpool";
const PROGRAM: &str = "rockpool-runner";
/// Named for the runner, because a process that a loader starts goes by the loader's name.
const LOADER: &str = "lib/rockpool-runner";

pub struct Staged(PathBuf);

impl Staged {
    /// Costs two `stat`s unless the runner has changed.
    pub fn of(runner: &Path, home: &Home) -> Result<Self, Error> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        let file = fs::metadata(runner).map_err(|error| Error::Runner(runner.into(), error))?;
        let stamp = format!("1 {} {} {} {}", file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        let copies = home.work.join("runner");
        let staged = Self(copies.join(fingerprint(stamp)));
        let _turn = rockpool_ipc::lock(&ONE_AT_A_TIME);
        if !staged.program().exists() {
            stage(runner, &copies, &staged.0).map_err(Error::io("copy the runner to", &staged.0))?;
        }
        Ok(staged)
    }

    /// Where the host sees the copy.
    pub fn program(&self) -> PathBuf {
        self.0.join(PROGRAM)
    }

    pub fn bind(&self) -> Bind {
        Bind { source: self.0.clone(), target: INSIDE.into(), writable: false, label: Label::Shared }
    }

    /// The command inside a sandbox. The host's own system folders need no help to load it.
    pub fn command(&self, host_system: bool) -> Vec<String> {
        let program = format!("{INSIDE}/{PROGRAM}");
        if host_system || !self.0.join(LOADER).exists() {
            return vec![program];
        }
        vec![format!("{INSIDE}/{LOADER}"), "--library-path".into(), format!("{INSIDE}/lib"), program]
    }
}

fn stage(runner: &Path, copies: &Path, to: &Path) -> io::Result<()> {
    // A running sandbox has its files open already, so older copies can go.
    if copies.exists() {
        fs::remove_dir_all(copies)?;
    }
    let unfinished = copies.join("unfinished");
    fs::create_dir_all(unfinished.join("lib"))?;
    let open_up = |name: &str| fs::set_permissions(unfinished.join(name), Permissions::from_mode(0o755));
    let copy = |from: &Path, name: &str| {
        fs::copy(from, unfinished.join(name))?;
        open_up(name)?;
        fs::File::open(unfinished.join(name))?.sync_data()
    };
    open_up(".")?;
    open_up("lib")?;
    copy(runner, PROGRAM)?;
    if cfg!(target_os = "linux") {
        // For a static program or a script, `ldd` lists no path.
        let listing =
            Command::new("/usr/bin/env").env_clear().arg("ldd").arg(unfinished.join(PROGRAM)).output()?;
        for (name, path) in String::from_utf8_lossy(&listing.stdout).lines().filter_map(dependency) {
            copy(path.as_ref(), &name)?;
        }
    }
    fs::rename(&unfinished, to)
}

/// Reads one line of `ldd`: the name to stage a file under, and its path.
fn dependency(line: &str) -> Option<(String, &str)> {
    let (line, _address) = line.trim().rsplit_once(" (")?;
    let (name, path) = line.split_once(" => ").unwrap_or((line, line));
    let name = if name.starts_with('/') { LOADER.into() } else { format!("lib/{name}") };
    path.starts_with('/').then_some((name, path))
}
