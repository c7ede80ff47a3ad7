//! Sandboxes: Docker, Podman, bubblewrap and Landlock.
//!
//! [`Sandboxes`] checks a [`Plan`], prepares its folders and hands it to the chosen backend. It knows nothing
//! of chats or models: the runner's stdin and stdout come back as an opaque [`Link`].

mod choice;
mod config;
mod dockerfile;
mod engine;
mod env;
mod error;
mod extra;
mod image;
mod job;
mod owner;
mod plan;
mod process;
mod stage;
mod stderr;
mod system;
mod tree;

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OnceCell;

pub use config::{Backend, Config, machine_memory};
pub use engine::BuildOptions;
pub use env::check_env;
pub use error::Error;
pub use extra::{ExtraMount, check_extra};
pub use image::Image;
pub use job::{Job, JobSystem};
pub use plan::{Mount, Plan, scratch_folder};
pub use tree::remove_tree;

use engine::Engine;
use plan::{Home, Launch};

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// The runner's stdout and stdin. It closes when the runner dies, and dropping it tells the runner to exit.
pub type Link = Box<dyn Duplex>;

pub struct Sandboxes {
    config: Config,
    home: PathBuf,
    runner: PathBuf,
    chosen: OnceCell<(Home, Box<dyn Sandbox>)>,
    live: Live,
}

impl Sandboxes {
    /// Does no I/O. `runner` is the installed `rockpool-runner`.
    pub fn new(config: Config, home: &Path, runner: &Path) -> Self {
        Self {
            config,
            home: home.into(),
            runner: runner.into(),
            chosen: OnceCell::new(),
            live: Live { groups: Arc::default(), jobs: home.join(job::LOCKS) },
        }
    }

    /// Chooses on first use. A failure is not remembered, so an engine that starts later is found.
    pub async fn backend(&self) -> Result<Backend, Error> {
        Ok(self.chosen().await?.1.backend())
    }

    /// As [`Self::backend`], but it chooses nothing.
    pub fn chosen_backend(&self) -> Option<Backend> {
        self.chosen.get().map(|(_, sandbox)| sandbox.backend())
    }

    /// Whether the group's sandbox is starting, running or stopping.
    pub fn is_live(&self, group: &str) -> bool {
        self.live.groups().contains(group)
    }

    /// Starts the runner, once no earlier sandbox of the group lives. Fails while the group has a [`Running`].
    pub async fn start(&self, plan: &Plan) -> Result<(Running, Link), Error> {
        let (home, sandbox) = self.chosen().await?;
        let claim = self.live.claim(&plan.group)?;
        let image =
            self.image_name(&plan.image, &mut |line| tracing::info!(group = plan.group, "{line}")).await?;
        let (plan, home, runner) = (plan.clone(), home.clone(), self.runner.clone());
        let backend = sandbox.backend();
        let mut launch = blocking(move || Launch::prepare(plan, &home, &runner, backend)).await?;
        launch.image = image;
        let (instance, link) = sandbox.start(&launch).await?;
        Ok((Running { instance, _claim: claim }, link))
    }

    /// Removes this home's sandboxes that no [`Running`] stands for, and counts them.
    pub async fn reap(&self) -> Result<usize, Error> {
        self.chosen().await?.1.reap(&self.live).await
    }

    /// Builds `Dockerfile.agent`, passing on each line of the engine's output, and returns the image's name.
    pub async fn build_image(
        &self,
        progress: &mut (dyn FnMut(&str) + Send),
        options: &BuildOptions,
    ) -> Result<String, Error> {
        self.engine().await?.build(progress, options).await
    }

    /// For benchmarks: the engine's bare create and start of the image that [`Self::start`] uses.
    pub async fn floor(&self) -> Result<Duration, Error> {
        let _claim = self.live.claim(engine::FLOOR)?;
        self.engine().await?.floor().await
    }

    async fn engine(&self) -> Result<&Engine, Error> {
        let sandbox = &self.chosen().await?.1;
        sandbox.engine().ok_or(Error::NeedsEngine(sandbox.backend()))
    }

    async fn chosen(&self) -> Result<&(Home, Box<dyn Sandbox>), Error> {
        let choose = || async {
            let home = Home::open(&self.home)?;
            let sandbox = choice::choose(&self.config, &home).await?;
            Ok((home, sandbox))
        };
        self.chosen.get_or_try_init(choose).await
    }
}

/// A started sandbox. Dropping it lets the sandbox go without confirming that it went.
pub struct Running {
    instance: Box<dyn Instance>,
    _claim: Claim,
}

impl Running {
    /// Kills whatever still lives, and confirms that every process is gone.
    pub async fn stop(self) -> Result<Exit, Error> {
        self.instance.stop().await
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It was stopped, or ended with status 0.
    Stopped,
    OutOfMemory,
    /// `stderr` holds the runner's last lines. Death by a signal is 128 plus its number.
    Died {
        status: i64,
        stderr: String,
    },
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => write!(f, "the sandbox was stopped"),
            Self::OutOfMemory => {
                write!(f, "the sandbox ran out of memory; raise `memory_mb` under [sandbox]")
            }
            Self::Died { status, stderr } if stderr.is_empty() => {
                write!(f, "the runner exited with status {status}")
            }
            Self::Died { status, stderr } => write!(f, "the runner exited with status {status}: {stderr}"),
        }
    }
}

#[async_trait]
trait Sandbox: Send + Sync {
    fn backend(&self) -> Backend;
    async fn start(&self, launch: &Launch) -> Result<(Box<dyn Instance>, Link), Error>;
    async fn reap(&self, live: &Live) -> Result<usize, Error>;
    fn engine(&self) -> Option<&Engine> {
        None
    }
}

#[async_trait]
trait Instance: Send + Sync {
    async fn stop(self: Box<Self>) -> Result<Exit, Error>;
}

/// The groups whose sandbox is starting, running or stopping. The lock is never held across an await.
#[derive(Clone)]
struct Live {
    groups: Arc<Mutex<HashSet<String>>>,
    /// Where the jobs of other processes show.
    jobs: PathBuf,
}

struct Claim(Live, String);

impl Live {
    fn groups(&self) -> MutexGuard<'_, HashSet<String>> {
        rockpool_ipc::lock(&self.groups)
    }

    fn contains(&self, group: &str) -> bool {
        self.groups().contains(group) || job::is_held(&self.jobs, group)
    }

    fn claim(&self, group: &str) -> Result<Claim, Error> {
        let new = self.groups().insert(group.into());
        new.then(|| Claim(self.clone(), group.into())).ok_or_else(|| Error::AlreadyLive(group.into()))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.groups().remove(&self.1);
    }
}

/// Keeps work on large folders off the daemon's only thread.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await?
}

/// A short name for `bytes` that stays the same across releases.
fn fingerprint(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    hex::encode(&sha2::Sha256::digest(bytes)[..6])
}
