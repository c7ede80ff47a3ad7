//! The images that jobs run in.

use super::{BuildOptions, Engine, status};
use crate::plan::Launch;
use crate::{Error, JobSystem};

const BUILDER: &str = "localhost/rockpool-builder";

impl Engine {
    pub(super) async fn create_job(&self, launch: &Launch, system: JobSystem) -> Result<String, Error> {
        let on_host = system == JobSystem::Host;
        let image = if on_host { self.empty_image() } else { BUILDER.into() };
        if on_host && self.lacks(&image).await {
            self.import_empty_image().await?;
        }
        let created = self.create_from(&image, on_host, &launch.group, Some(launch)).await?;
        created.ok_or(Error::NoImage(self.api.backend, image))
    }

    pub async fn make_builder(&self, progress: &mut (dyn FnMut(&str) + Send)) -> Result<(), Error> {
        if !self.lacks(BUILDER).await {
            return Ok(());
        }
        // Engines also build the stages that come before it.
        let options = BuildOptions { args: vec![("PACKAGES".into(), String::new())], source: None };
        self.build_stage("builder", BUILDER, &options, "build Rust's image", progress).await
    }

    async fn lacks(&self, image: &str) -> bool {
        status(&self.api.docker.inspect_image(image).await) == Some(404)
    }
}
