//! Docker and Podman, through the API that they share.

mod container;
mod discover;
mod group_image;
mod image;
mod job;
mod spec;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bollard::Docker;
use bollard::errors::Error as ApiError;
use bollard::query_parameters::{CreateContainerOptions, ListContainersOptions, RemoveContainerOptions};
use serde::Serialize;
use serde_json::Value;

pub use image::BuildOptions;

use crate::plan::{Home, Launch};
use crate::system::System;
use crate::{Backend, Config, Error, Instance, Link, Live, Sandbox, fingerprint};
use container::Container;
use discover::Traits;

const HOME_LABEL: &str = "rockpool.home";
const GROUP_LABEL: &str = "rockpool.group";
/// Stands in for a group while the floor is measured. No real group's name starts with a dot.
pub const FLOOR: &str = ".floor";

pub struct Engine {
    api: Api,
    traits: Traits,
    config: Config,
    system: System,
    /// Tells this home's containers from those of another install.
    label: String,
}

#[async_trait]
impl Sandbox for Engine {
    fn backend(&self) -> Backend {
        self.api.backend
    }

    async fn start(&self, launch: &Launch) -> Result<(Box<dyn Instance>, Link), Error> {
        let id = match &launch.job {
            Some(job) => self.create_job(launch, job.system).await?,
            None => self.create(&launch.group, Some(launch)).await?,
        };
        rockpool_ipc::crash::point("after create");
        match Container::start(self, &id, &launch.group).await {
            Ok((container, link)) => Ok((Box::new(container), link)),
            Err(error) => {
                // If this fails too, the next start or reap removes it.
                let _ = self.api.remove(&id).await;
                Err(error)
            }
        }
    }

    async fn reap(&self, live: &Live) -> Result<usize, Error> {
        let mut outcomes = Vec::new();
        // Claims are read after the list: a start claims its group before it creates anything.
        for (id, group) in self.containers().await? {
            if !live.contains(&group) {
                outcomes.push(self.api.remove(&id).await);
            }
        }
        outcomes.into_iter().try_fold(0, |count, outcome| outcome.map(|()| count + 1))
    }

    fn engine(&self) -> Option<&Engine> {
        Some(self)
    }
}

impl Engine {
    pub async fn open(wanted: Backend, config: &Config, home: &Home) -> Result<Self, String> {
        let (api, traits) = discover::find(wanted).await?;
        let label = fingerprint(home.root.as_os_str().as_encoded_bytes());
        Ok(Self { api, traits, config: config.clone(), system: System::of_host(home), label })
    }

    pub async fn floor(&self) -> Result<Duration, Error> {
        let began = Instant::now();
        let id = self.create(FLOOR, None).await?;
        let started = self.api.docker.start_container(&id, None).await;
        let took = began.elapsed();
        self.api.remove(&id).await?;
        started.map(|()| took).map_err(self.api.failed("start a container"))
    }

    /// Creates a container from the group's image, or else the configured one, or else the built one, or else the empty one.
    async fn create(&self, group: &str, launch: Option<&Launch>) -> Result<String, Error> {
        if let Some(own) = launch.and_then(|it| it.image.as_ref()) {
            let id = self.create_from(own, false, group, launch).await?;
            return id.ok_or_else(|| Error::NoGroupImage(self.api.backend, own.clone()));
        }
        let named = self.config.image.as_deref().unwrap_or(image::BUILT);
        if let Some(id) = self.create_from(named, false, group, launch).await? {
            return Ok(id);
        }
        if self.config.image.is_some() || !cfg!(target_os = "linux") {
            return Err(Error::NoImage(self.api.backend, named.into()));
        }
        let empty = self.empty_image();
        if let Some(id) = self.create_from(&empty, true, group, launch).await? {
            return Ok(id);
        }
        self.import_empty_image().await?;
        self.create_from(&empty, true, group, launch).await?.ok_or(Error::NoImage(self.api.backend, empty))
    }

    /// `None` when the engine lacks the image.
    ///
    /// A group's container always has the same name. So the engine itself refuses a second one, and the usual
    /// start need not ask whether an earlier one is left.
    async fn create_from(
        &self,
        image: &str,
        host_system: bool,
        group: &str,
        launch: Option<&Launch>,
    ) -> Result<Option<String>, Error> {
        let spec = self.spec(image, host_system, group, launch)?;
        let name = Some(format!("rockpool-{}-{group}", self.label));
        let options = CreateContainerOptions { name, ..Default::default() };
        let create = || self.api.docker.create_container(Some(options.clone()), spec.clone());
        let mut created = create().await;
        // Docker reports a name in use as 409, Podman as 500.
        if matches!(status(&created), Some(409 | 500)) {
            for (id, _) in self.containers().await?.iter().filter(|(_, owner)| owner == group) {
                self.api.remove(id).await?;
            }
            created = create().await;
        }
        if status(&created) == Some(404) {
            return Ok(None);
        }
        Ok(Some(created.map_err(self.api.failed("create a container"))?.id))
    }

    /// The id and group of each container with this home's label.
    async fn containers(&self) -> Result<Vec<(String, String)>, Error> {
        let filters = HashMap::from([("label".into(), vec![format!("{HOME_LABEL}={}", self.label)])]);
        let options = ListContainersOptions { all: true, filters: Some(filters), ..Default::default() };
        let list = self.api.docker.list_containers(Some(options)).await;
        let list = untyped(list).map_err(self.api.failed("list containers"))?;
        let entry = |found: &Value| {
            Some((found["Id"].as_str()?.into(), found["Labels"][GROUP_LABEL].as_str()?.into()))
        };
        Ok(list.as_array().into_iter().flatten().filter_map(entry).collect())
    }
}

#[derive(Clone)]
struct Api {
    docker: Docker,
    backend: Backend,
}

impl Api {
    /// Kills and removes a container. The engine answers only once its processes are gone.
    async fn remove(&self, id: &str) -> Result<(), Error> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let deadline = Instant::now() + Duration::from_secs(10);
        loop {
            let removed = self.docker.remove_container(id, Some(options.clone())).await;
            match status(&removed) {
                Some(404) => return Ok(()),
                // It is exiting, or being removed by someone else, at this moment.
                Some(409 | 500) if Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                _ => return removed.map_err(self.failed("remove a container")),
            }
        }
    }

    fn failed(&self, action: &'static str) -> impl Fn(ApiError) -> Error + use<> {
        let backend = self.backend;
        move |error| {
            let help = match error {
                ApiError::DockerResponseServerError { .. } | ApiError::DockerStreamError { .. } => {
                    "mend what the engine reports, or choose another `backend` or `image` under [sandbox]"
                }
                _ => discover::how_to_start(backend),
            };
            Error::Engine { backend, action, cause: root_cause(&error), help }
        }
    }
}

/// Podman has states that Docker's schema lacks, such as `stopped`, and one of them fails a whole typed answer.
fn untyped(answer: Result<impl Serialize, ApiError>) -> Result<Value, ApiError> {
    match answer {
        Err(ApiError::JsonDataError { contents, .. }) => Ok(serde_json::from_str(&contents)?),
        answer => Ok(serde_json::to_value(answer?)?),
    }
}

fn status<T>(result: &Result<T, ApiError>) -> Option<u16> {
    match result {
        Err(ApiError::DockerResponseServerError { status_code, .. }) => Some(*status_code),
        _ => None,
    }
}

/// "Connection refused", rather than the layers of HTTP client around it.
fn root_cause(error: &ApiError) -> String {
    match error {
        ApiError::DockerResponseServerError { message, .. } => message.trim().into(),
        ApiError::DockerStreamError { error } => error.trim().into(),
        _ => std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
            .last()
            .map_or_else(String::new, ToString::to_string),
    }
}
