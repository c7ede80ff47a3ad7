//! Whether this machine has room for the model.

use std::path::Path;

use anyhow::{Result, bail};

const MIB: u64 = 1 << 20;
/// The weights, a second copy that candle rearranges for some processors, and the caches.
const NEEDED: u64 = 1280 * MIB;

/// Fails if Linux reports too little memory, free on the machine or allowed to this process's cgroup.
/// Other systems are not checked.
pub fn check_memory() -> Result<()> {
    check(Path::new("/"))
}

fn check(root: &Path) -> Result<()> {
    let needed = NEEDED / MIB;
    let limits = [
        (cgroup_limit(root), "this container or service is limited to", "raise the limit"),
        (available(root), "this machine has only", "close other programs"),
    ];
    for (bytes, cause, fix) in limits {
        if let Some(bytes) = bytes.filter(|&bytes| bytes < NEEDED) {
            bail!(
                "the starter model needs {needed} MiB of free memory, but {cause} {} MiB\n\
                 help: {fix}, or use a hosted model: set ANTHROPIC_API_KEY and name it in config.toml",
                bytes / MIB
            );
        }
    }
    Ok(())
}

fn available(root: &Path) -> Option<u64> {
    let info = std::fs::read_to_string(root.join("proc/meminfo")).ok()?;
    let line = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// The lowest limit on this process's cgroup and those above it, in either version of cgroups.
fn cgroup_limit(root: &Path) -> Option<u64> {
    let groups = std::fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group| std::fs::read_to_string(root.join(mount).join(group).join(file)).ok();
        Path::new(group).ancestors().filter_map(|group| read(group)?.trim().parse().ok()).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    fn verdict(files: &[(&str, &str)]) -> String {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        super::check(root.path()).map_or_else(|error| error.to_string(), |()| "fits".into())
    }

    #[test]
    fn a_small_machine_is_refused() {
        assert!(verdict(&[("proc/meminfo", "MemAvailable:   524288 kB\n")]).contains("only 512 MiB"));
        assert_eq!(verdict(&[("proc/meminfo", "MemAvailable:  2097152 kB\n")]), "fits");
        assert_eq!(verdict(&[]), "fits");
    }

    #[test]
    fn a_limit_on_any_enclosing_cgroup_is_refused() {
        let own = [("proc/self/cgroup", "0::/a/b\n"), ("sys/fs/cgroup/a/b/memory.max", "max\n")];
        assert_eq!(verdict(&own), "fits");
        let above = [own[0], own[1], ("sys/fs/cgroup/a/memory.max", "268435456\n")];
        assert!(verdict(&above).contains("limited to 256 MiB"));
        let version_1 = [
            ("proc/self/cgroup", "5:cpu:/x\n4:memory:/docker/x\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n"),
        ];
        assert!(verdict(&version_1).contains("limited to 256 MiB"));
    }
}
