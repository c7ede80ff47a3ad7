//! Which backend to use, and the record that keeps `auto` from quietly dropping to a weaker one.

use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engine::Engine;
use crate::plan::Home;
use crate::process::Processes;
use crate::{Backend, Config, Error, Sandbox};

const BEST_FIRST: [Backend; 4] = [Backend::Docker, Backend::Podman, Backend::Bubblewrap, Backend::Landlock];

#[derive(Deserialize, Serialize)]
struct Record {
    v: u32,
    backend: Backend,
}

pub async fn choose(config: &Config, home: &Home) -> Result<Box<dyn Sandbox>, Error> {
    let sandbox = match config.backend {
        Backend::Auto => first_that_works(config, home).await?,
        named => open(named, config, home).await.map_err(|why| Error::Unavailable(named, why))?,
    };
    match sandbox.backend() {
        Backend::None => {
            tracing::warn!("sandbox: none. Agents can read and change all that you can, keys too")
        }
        backend => tracing::info!("sandbox: {backend}"),
    }
    if config.image.is_some() && sandbox.engine().is_none() {
        tracing::warn!(
            "`image` under [sandbox] needs Docker or Podman; using this machine's programs instead"
        );
    }
    Ok(sandbox)
}

async fn first_that_works(config: &Config, home: &Home) -> Result<Box<dyn Sandbox>, Error> {
    let path = home.work.join("backend.json");
    let used = recall(&path).map_err(Error::io("read (delete it to choose a sandbox afresh)", &path))?;
    let mut reasons = Vec::new();
    for backend in BEST_FIRST {
        if let Some(used) = used.filter(|used| strength(backend) < strength(*used)) {
            return Err(Error::WouldWeaken { used, weaker: backend, reasons: reasons.join("\n") });
        }
        match open(backend, config, home).await {
            Ok(sandbox) => {
                if used != Some(sandbox.backend()) {
                    remember(home, &path, sandbox.backend()).map_err(Error::io("write", &path))?;
                }
                return Ok(sandbox);
            }
            Err(why) => reasons.push(format!("  {backend}: {why}")),
        }
    }
    Err(Error::NoBackend(reasons.join("\n")))
}

async fn open(backend: Backend, config: &Config, home: &Home) -> Result<Box<dyn Sandbox>, String> {
    Ok(match backend {
        Backend::Docker | Backend::Podman => Box::new(Engine::open(backend, config, home).await?),
        _ => Box::new(Processes::open(backend, config, home).await?),
    })
}

fn strength(backend: Backend) -> u8 {
    match backend {
        Backend::Docker | Backend::Podman => 3,
        Backend::Bubblewrap => 2,
        Backend::Landlock => 1,
        Backend::Auto | Backend::None => 0,
    }
}

fn recall(path: &Path) -> io::Result<Option<Backend>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        json => match serde_json::from_slice(&json?)? {
            Record { v: 1, backend } => Ok(Some(backend)),
            _ => Err(io::Error::other("a newer Rockpool wrote it")),
        },
    }
}

fn remember(home: &Home, path: &Path, backend: Backend) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(&home.work)?;
    file.write_all(&serde_json::to_vec(&Record { v: 1, backend })?)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
