//! What is left of a home's sandboxes.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::World;

/// A killed daemon's sandboxes end a moment after it does.
const GRACE: Duration = Duration::from_secs(5);
/// One that a killed engine forgot waits 30 s for a host first.
const ENGINE_GRACE: Duration = Duration::from_secs(35);

pub fn find(world: &World) -> Vec<String> {
    let deadline = Instant::now() + if world.backend() == "docker" { ENGINE_GRACE } else { GRACE };
    loop {
        let found = [processes(world), containers(world)].concat();
        if found.is_empty() || Instant::now() > deadline {
            return found;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// On every backend, a sandbox's working directory is its group's folder.
fn processes(world: &World) -> Vec<String> {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let entries = |path: &Path| path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let folders: Vec<_> = entries(&world.home().join("groups")).filter_map(|it| identity(&it)).collect();
    entries(Path::new("/proc"))
        .filter(|process| identity(&process.join("cwd")).is_some_and(|it| folders.contains(&it)))
        .map(|it| format!("{}: {}", it.display(), fs::read_to_string(it.join("comm")).unwrap_or_default()))
        .collect()
}

/// Running or not.
fn containers(world: &World) -> Vec<String> {
    if world.backend() != "docker" {
        return Vec::new();
    }
    let list = "ps --all --no-trunc --filter label=rockpool.home --format {{.Names}},{{.State}},{{.Mounts}}";
    let output = Command::new("docker").args(list.split(' ')).envs(&world.env).output().unwrap();
    assert!(output.status.success(), "cannot list the containers: {output:?}");
    let home = format!("{}/", world.home().display());
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter(|it| it.contains(&home))
        .map(String::from)
        .collect()
}
