//! The tool `skill_install`. The agent can change its folder at any time, so an approval names the content.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{Bearing, GroupId, HostTool, RunContext};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::{Bundle, Shelf};
use crate::spec;

#[derive(Default)]
pub(super) struct Install {
    /// Held while a skill is in memory, so that many calls at once can't fill it.
    busy: tokio::sync::Mutex<()>,
}

#[async_trait]
impl HostTool for Install {
    fn name(&self) -> &'static str {
        "skill_install"
    }

    /// A private chat has its shared group's skills, so one that it installed would be everyone's.
    fn on_demand(&self) -> bool {
        true
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "Install a folder with a SKILL.md as a skill.";
        (!group.is_private()).then(|| spec::strings(self.name(), description, &["path"]))
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    async fn pin(&self, context: &RunContext, input: &Value) -> Result<Value> {
        let _busy = self.busy.lock().await;
        let bundle = read(context, input).await?;
        Ok(json!({
            "path": input["path"],
            "name": bundle.manifest.name,
            "description": shorten(&bundle.manifest.description, 1024),
            "replaces": Shelf::of(context.home(), Some(context.group())).has(&bundle.manifest.name),
            "files": bundle.listing(),
            "sha256": bundle.digest(),
        }))
    }

    fn assess(&self, _: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let text = |key| input.get(key).and_then(Value::as_str).unwrap_or_default();
        Ok((Risk::Medium, format!("{} {}", text("name"), text("sha256"))))
    }

    fn bearing(&self, _: &RunContext, _: &Value) -> Bearing {
        Bearing::Steers
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let _busy = self.busy.lock().await;
        let bundle = read(context, &input).await?;
        let (name, digest) = (&bundle.manifest.name, bundle.digest());
        ensure!(
            input["sha256"] == digest,
            "the folder changed after the request was made, so nothing was installed; ask again"
        );
        let done = format!("Installed {name} (sha256 {digest}). It can be used from the next turn on.");
        let shelf = Shelf::of(context.home(), Some(context.group()));
        context.touch_outside()?;
        spawn_blocking(move || shelf.add(&bundle)).await?.map(|()| done)
    }
}

async fn read(context: &RunContext, input: &Value) -> Result<Bundle> {
    let path = input["path"].as_str().context("give the folder's `path`")?;
    ensure!(path.len() <= 1024, "the path is over 1024 bytes; move the folder higher up");
    let base = context.home().groups().join(context.group().as_str());
    // The workspace is somewhere else where there is no mount namespace.
    let spelled = path.split_once("/workspace/group/").filter(|_| path.starts_with('/'));
    let within = Path::new(spelled.map(|it| it.1).or(path.strip_prefix("~/")).unwrap_or(path));
    let within = within.strip_prefix(&base).unwrap_or(within).to_owned();
    let seen = Path::new("/workspace/group").join(&within);
    context.may_read(&seen)?;
    let bundle = spawn_blocking(move || Bundle::read(&base, &within)).await?;
    let bundle = bundle.with_context(|| format!("cannot install {path:?}"))?;
    bundle.paths().try_for_each(|file| context.may_read(&seen.join(file)))?;
    Ok(bundle)
}
