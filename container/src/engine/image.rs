//! The two images that Rockpool makes: the empty one for a first run, and the full one of `Dockerfile.agent`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::body_full;
use bollard::query_parameters::{BuildImageOptions, CreateImageOptions};
use futures_util::TryStreamExt;
use tar::{Builder, EntryType, Header};

use super::Engine;
use crate::{Error, blocking, fingerprint};

pub const BUILT: &str = "rockpool-agent";
const DOCKERFILE: &str = include_str!("../../../Dockerfile.agent");
const IGNORED: &str = include_str!("../../../.dockerignore");

#[derive(Clone, Debug, Default)]
pub struct BuildOptions {
    /// Build arguments of `Dockerfile.agent`: `BASE_IMAGE`, `PACKAGES` and `RUST_IMAGE`.
    pub args: Vec<(String, String)>,
    /// A checkout of Rockpool from which to build a Linux runner into the image. A macOS host needs this.
    pub source: Option<PathBuf>,
}

impl Engine {
    pub async fn build(
        &self,
        progress: &mut (dyn FnMut(&str) + Send),
        options: &BuildOptions,
    ) -> Result<String, Error> {
        if options.source.is_none() && !cfg!(target_os = "linux") {
            let why = "its image must hold a Linux runner; build it from a checkout of Rockpool";
            return Err(Error::Unavailable(self.api.backend, why.into()));
        }
        let name = self.config.image.clone().unwrap_or(BUILT.into());
        let stage = if options.source.is_some() { "with-runner" } else { "tools" };
        self.build_stage(stage, &name, options, "build the image", progress).await?;
        Ok(name)
    }

    /// Builds one stage of `Dockerfile.agent` as the image `name`. An error says that `action` failed.
    pub(super) async fn build_stage(
        &self,
        stage: &str,
        name: &str,
        options: &BuildOptions,
        action: &'static str,
        progress: &mut (dyn FnMut(&str) + Send),
    ) -> Result<(), Error> {
        let request = BuildImageOptions {
            dockerfile: "Dockerfile".into(),
            t: Some(name.into()),
            target: stage.into(),
            buildargs: Some(options.args.iter().cloned().collect()),
            rm: true,
            forcerm: true,
            ..Default::default()
        };
        let source = options.source.clone();
        let context = blocking(move || {
            context(source.as_deref()).map_err(Error::io("pack", source.clone().unwrap_or_default()))
        });
        let context = body_full(context.await?.into());
        let docker = self.api.docker.clone().with_timeout(Duration::from_secs(3600));
        let mut events = docker.build_image(request, None, Some(context));
        while let Some(event) = events.try_next().await.map_err(self.api.failed(action))? {
            let text = event.stream.or(event.status).unwrap_or_default();
            text.lines().filter(|line| !line.trim().is_empty()).for_each(&mut *progress);
        }
        Ok(())
    }

    /// Named for its content, which depends on how the host lays out its system folders.
    pub(super) fn empty_image(&self) -> String {
        format!("localhost/rockpool-empty:{}", fingerprint(format!("1 {:?}", self.system.links)))
    }

    pub(super) async fn import_empty_image(&self) -> Result<(), Error> {
        let pack = || {
            let mut tar = Builder::new(Vec::new());
            tar.append_data(&mut header(EntryType::Directory, 0), "etc", io::empty())?;
            for (path, target) in &self.system.links {
                tar.append_link(&mut header(EntryType::Symlink, 0), path.trim_start_matches('/'), target)?;
            }
            tar.into_inner()
        };
        let root = body_full(pack().map_err(Error::io("pack the links in", "/"))?.into());
        // Podman ignores `tag`, so the tag is part of `repo`.
        let options = CreateImageOptions {
            from_src: Some("-".into()),
            repo: Some(self.empty_image()),
            ..Default::default()
        };
        let events = self.api.docker.create_image(Some(options), Some(root), None);
        events.try_for_each(|_| async { Ok(()) }).await.map_err(self.api.failed("import the empty image"))
    }
}

fn context(source: Option<&Path>) -> io::Result<Vec<u8>> {
    let mut tar = Builder::new(Vec::new());
    tar.follow_symlinks(false);
    if let Some(checkout) = source {
        add_folder(&mut tar, checkout, Path::new(""))?;
    }
    tar.append_data(&mut header(EntryType::Regular, DOCKERFILE.len()), "Dockerfile", DOCKERFILE.as_bytes())?;
    tar.into_inner()
}

/// Each line of `.dockerignore` is read as a plain path from the checkout's top.
fn add_folder(tar: &mut Builder<Vec<u8>>, checkout: &Path, folder: &Path) -> io::Result<()> {
    for entry in checkout.join(folder).read_dir()? {
        let entry = entry?;
        let name = folder.join(entry.file_name());
        if IGNORED.lines().any(|ignored| name.as_path() == Path::new(ignored)) {
            continue;
        }
        tar.append_path_with_name(entry.path(), &name)?;
        if entry.file_type()?.is_dir() {
            add_folder(tar, checkout, &name)?;
        }
    }
    Ok(())
}

pub(super) fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(0o755);
    header
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_dockerignore_lists_is_left_out_at_any_depth() {
        let checkout = tempfile::tempdir().unwrap();
        for folder in ["target", "firmware/target", "firmware/src"] {
            std::fs::create_dir_all(checkout.path().join(folder)).unwrap();
            std::fs::write(checkout.path().join(folder).join("file"), "").unwrap();
        }
        let packed = context(Some(checkout.path())).unwrap();
        let mut archive = tar::Archive::new(packed.as_slice());
        let mut names = Vec::new();
        for entry in archive.entries().unwrap() {
            let entry = entry.unwrap();
            names.push(entry.path().unwrap().into_owned());
        }
        assert_eq!(names, ["firmware", "firmware/src", "firmware/src/file", "Dockerfile"].map(PathBuf::from));
    }
}
