//! Building a crate. Its dependencies are fetched first, which runs none of its code; all else is in a sandbox.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rockpool_container::{Job, JobSystem, Sandboxes, remove_tree};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::source::{MAX_BYTES, Source};
use super::transcript::Transcript;
use super::{EXECUTABLE, Made, Progress, Runner, cannot_write, mount};

pub const CANCELLED: &str = "the build was cancelled";
const TOO_SLOW: &str = "the build took over an hour; run `rockpool group build <group>` to go on with it";
/// Enough for a first build on a small board.
const TIME_LIMIT: Duration = Duration::from_secs(3600);
/// All that cargo and rustup get of an environment that may hold keys. A final `_` makes a prefix.
const KEPT_ENV: [&str; 8] =
    ["HOME", "PATH", "CARGO_", "RUSTUP_", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

const PRELUDE: &str = "
export PATH=/workspace/toolchain/bin:/usr/local/cargo/bin:$PATH CARGO_HOME=/tmp/cargo
cd /workspace/source";
const FETCH: &str = "
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
cargo vendor /workspace/group/crates >/workspace/group/config.toml";
/// With `--target`, the flag spares build scripts and macros, which can't be static.
const COMPILE: &str = r#"
rm -rf "$HOME/agent"
target=$(rustc -vV | sed -n 's/^host: //p')
RUSTFLAGS=-Ctarget-feature=+crt-static cargo build --release --offline --locked --bin agent \
    --target "$target" --target-dir "$HOME/target" --config /workspace/vendor/config.toml \
    --config 'source.vendored-sources.directory="/workspace/vendor/crates"'
cp "$HOME/target/$target/release/agent" "$HOME/agent""#;

struct Build<'a> {
    runner: &'a Runner,
    sandboxes: &'a Sandboxes,
    /// Without one, the builder image stands in.
    toolchain: Option<PathBuf>,
    cancel: CancellationToken,
}

/// Leaves in `source` the one that it tried, which has the updated lock file.
pub async fn build(
    runner: &Runner,
    source: &mut Source,
    sandboxes: &Sandboxes,
    progress: Progress<'_>,
    cancel: &CancellationToken,
) -> Result<Made> {
    let build = Build { runner, sandboxes, toolchain: toolchain().await, cancel: cancel.child_token() };
    let mut transcript = Transcript::default();
    let mut both = |line: &str| {
        transcript.push(line);
        progress(line);
    };
    let made = within(TIME_LIMIT, &build.cancel, build.run(source, &mut both)).await?;
    ensure!(matches!(made, Some(Ok(_))) || !cancel.is_cancelled(), CANCELLED);
    Ok(made.unwrap_or_else(|| Err(transcript.finish())))
}

/// Cancels the work at the limit, and lets it clear up. `None` if it failed in time.
async fn within(
    limit: Duration,
    cancel: &CancellationToken,
    work: impl Future<Output = Result<Option<String>>>,
) -> Result<Option<Made>> {
    let clock = async {
        tokio::time::sleep(limit).await;
        cancel.cancel();
        std::future::pending().await
    };
    let hash = tokio::select! { hash = work => hash?, never = clock => never };
    Ok(hash.map(Ok).or_else(|| cancel.is_cancelled().then(|| Err(TOO_SLOW.into()))))
}

impl Build<'_> {
    /// The result's hash, or `None` when the output says what went wrong.
    async fn run(&self, source: &mut Source, progress: Progress<'_>) -> Result<Option<String>> {
        let cache = &self.runner.cache;
        let hash = loop {
            let scanned = source.clone();
            let (hash, manifests) = self.runner.blocking(move |runner| copy(runner, &scanned)).await?;
            if self.runner.result(&hash).exists() {
                return Ok(Some(hash));
            } else if fs::read_to_string(cache.join("vendor/for")).is_ok_and(|it| it == manifests) {
                break hash;
            } else if !self.fetch(progress).await? {
                return Ok(None);
            }
            let scanned = source.clone();
            *source = self.runner.blocking(move |runner| fetched(runner, &scanned)).await?;
        };
        let work = cache.join("work");
        fs::create_dir_all(&work).with_context(|| cannot_write(&work))?;
        let mut mounts = vec![mount("group", &work, true)];
        mounts.extend(["source", "vendor"].map(|name| mount(name, &cache.join(name), false)));
        mounts.extend(self.toolchain.iter().map(|folder| mount("toolchain", folder, false)));
        let system = if self.toolchain.is_some() { JobSystem::Host } else { JobSystem::Builder };
        let job =
            Job { name: self.runner.group.to_string(), script: [PRELUDE, COMPILE].concat(), mounts, system };
        if !self.sandboxes.run_job(job, progress, &self.cancel).await? {
            return Ok(None);
        }
        let kept = hash.clone();
        let taken = self.runner.blocking(move |runner| take(runner, &work.join(EXECUTABLE), &kept)).await?;
        if !taken {
            let most = MAX_BYTES >> 20;
            progress(&format!(
                "error: the build left no regular file of up to {most} MiB; make the agent smaller"
            ));
        }
        Ok(taken.then_some(hash))
    }

    /// Fills `vendor/`, and brings the copy's lock file up to date.
    async fn fetch(&self, progress: Progress<'_>) -> Result<bool> {
        let vendor = self.runner.blocking(|runner| runner.fresh("vendor")).await?;
        let copy = self.runner.cache.join("source");
        let Some(toolchain) = &self.toolchain else {
            let mounts = vec![mount("group", &vendor, true), mount("source", &copy, true)];
            let (name, script) = (self.runner.group.to_string(), [PRELUDE, FETCH].concat());
            let job = Job { name, script, mounts, system: JobSystem::BuilderOnline };
            return Ok(self.sandboxes.run_job(job, progress, &self.cancel).await?);
        };
        progress("Fetching the crates that it depends on");
        let mut cargo = command(&toolchain.join("bin/cargo"));
        cargo.env("RUSTC", toolchain.join("bin/rustc")).env("CARGO_TERM_COLOR", "never");
        cargo.args(["vendor", "--respect-source-config", "--manifest-path"]);
        cargo.arg(copy.join("Cargo.toml")).arg(vendor.join("crates"));
        cargo.stdout(File::create(vendor.join("config.toml"))?).stderr(Stdio::piped());
        // The owner is to mend the original, not the copy. Cargo names paths from `/`, where it runs.
        let [ours, theirs] = [&copy, &self.runner.source].map(|path| path.display().to_string());
        let [ours, theirs] = [&ours, &theirs].map(|path| path.trim_start_matches('/'));
        let run = async {
            let mut child = cargo.spawn()?;
            let mut lines = BufReader::new(child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?).lines();
            while let Some(line) = lines.next_line().await? {
                // The rest is a line for each crate, and advice that is not for the owner.
                if !["Vendoring", "To use vendored", "There is no dep"]
                    .iter()
                    .any(|it| line.trim().starts_with(it))
                {
                    progress(&line.replace(ours, theirs));
                }
            }
            child.wait().await
        };
        let status = self.cancel.run_until_cancelled(run).await.transpose().context("cannot run cargo")?;
        Ok(status.is_some_and(|status| status.success()))
    }
}

/// Replaces `source/`. Returns the hashes of all of it and of its manifests.
fn copy(runner: &Runner, source: &Source) -> Result<(String, String)> {
    let (new, copy) = (runner.fresh("unfinished")?, runner.cache.join("source"));
    let hash = source.copy(&new, Some(&copy))?;
    remove_tree(&copy).and_then(|()| fs::rename(&new, &copy)).with_context(|| cannot_write(&copy))?;
    Ok((hash, source.manifests(&copy)?))
}

/// Notes what was fetched, gives the owner the lock file, and returns their source as it then is.
fn fetched(runner: &Runner, source: &Source) -> Result<Source> {
    let (copy, theirs) = (runner.cache.join("source"), runner.source.join("Cargo.lock"));
    let lock = fs::read(copy.join("Cargo.lock"))
        .context("cargo wrote no Cargo.lock; add a `[workspace]` line to the runner's Cargo.toml")?;
    if fs::read(&theirs).ok().as_ref() != Some(&lock) {
        let new = runner.source.join(".Cargo.lock.new");
        fs::write(&new, lock)
            .and_then(|()| fs::rename(&new, &theirs))
            .with_context(|| cannot_write(&theirs))?;
    }
    fs::write(runner.cache.join("vendor/for"), source.manifests(&copy)?)?;
    runner.scan()
}

/// Makes a result of what the build left, which is hostile, if that is a regular file of a fair size.
fn take(runner: &Runner, output: &Path, hash: &str) -> Result<bool> {
    let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(output);
    let fair = |file: &File| file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
    let Some(output) = opened.ok().filter(fair) else { return Ok(false) };
    let folder = runner.fresh("unfinished")?;
    let mut file = File::create(folder.join(EXECUTABLE))?;
    io::copy(&mut output.take(MAX_BYTES), &mut file).with_context(|| cannot_write(&folder))?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    file.sync_data()?;
    runner.keep(&folder, hash).map(|()| true)
}

/// The host's Rust, if a sandbox can build with it.
async fn toolchain() -> Option<PathBuf> {
    if !cfg!(target_os = "linux") || !Path::new("/usr/bin/cc").exists() {
        return None;
    }
    // A service's PATH seldom has rustup's folder.
    let homes =
        [std::env::var_os("CARGO_HOME").map(PathBuf::from), std::env::home_dir().map(|it| it.join(".cargo"))];
    for rustc in
        std::iter::once("rustc".into()).chain(homes.into_iter().flatten().map(|it| it.join("bin/rustc")))
    {
        let Ok(output) = command(&rustc).args(["--print", "sysroot"]).output().await else { continue };
        let sysroot = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
        if output.status.success() && sysroot.join("bin/cargo").is_file() {
            return Some(sysroot);
        }
    }
    None
}

/// Cargo and rustup take settings, which can name programs, from the folder that they start in.
fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)));
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    command
}

fn is_kept(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    KEPT_ENV.into_iter().any(|kept| if kept.ends_with('_') { name.starts_with(kept) } else { name == kept })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{GroupConfig, GroupId, Home};

    #[test]
    fn a_built_agent_over_256_mib_is_not_kept() {
        let folder = tempfile::tempdir().unwrap();
        let runner =
            Runner::of(&Home::open(folder.path()).unwrap(), &GroupId::main(), &GroupConfig::default());
        fs::create_dir_all(runner.cache.join("results")).unwrap();
        let output = folder.path().join("output");
        for (bytes, kept) in [((256 << 20) + 1, false), (1, true)] {
            File::create(&output).unwrap().set_len(bytes).unwrap();
            assert_eq!(take(&runner, &output, "hash").unwrap(), kept);
            assert_eq!(runner.result("hash").exists(), kept);
        }
    }

    #[tokio::test]
    async fn a_build_is_cancelled_at_its_time_and_says_how_to_go_on() {
        let cancel = CancellationToken::new();
        assert_eq!(within(TIME_LIMIT, &cancel, async { Ok(None) }).await.unwrap(), None);
        let endless = async {
            cancel.cancelled().await;
            Ok(None)
        };
        assert_eq!(within(Duration::ZERO, &cancel, endless).await.unwrap(), Some(Err(TOO_SLOW.into())));
    }

    #[test]
    fn cargo_gets_no_variable_that_merely_starts_like_a_kept_one() {
        let names = ["HOME", "CARGO_HOME", "https_proxy", "HOMEBREW_GITHUB_API_TOKEN", "PATH_TO_KEY"];
        assert_eq!(names.map(is_kept), [true, true, true, false, false]);
    }
}
