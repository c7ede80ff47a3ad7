//! A running sandbox: what it can see, its link to the proxy, and its mailboxes.

use anyhow::Result;
use rockpool_container::{Exit, Mount, Plan, Running};
use rockpool_proxy::Session;
use tokio_util::task::AbortOnDropHandle;

use crate::GroupId;
use crate::host::Host;
use crate::mailboxes::Mailboxes;

pub(crate) struct Live {
    pub mail: Mailboxes,
    session: Session,
    running: Running,
    pub link: Link,
    sees_groups: bool,
}

/// The task that serves the sandbox's link.
pub(crate) struct Link {
    serving: AbortOnDropHandle<String>,
    ended: Option<String>,
}

impl Link {
    /// Returns why the link closed, after which the sandbox is of no more use.
    pub async fn closed(&mut self) -> String {
        if let Some(why) = &self.ended {
            return why.clone();
        }
        let why = (&mut self.serving).await.unwrap_or_else(|error| error.to_string());
        self.ended.insert(why).clone()
    }
}

impl Live {
    pub async fn start(host: &Host, group: &GroupId, session: Session) -> Result<Self> {
        let mail = Mailboxes::fresh(host, group)?;
        let sees_groups = sees_groups(host, group);
        let (running, link) = host.sandboxes.start(&plan(host, group)?).await?;
        let serving = session.clone().serve(link);
        let serving = AbortOnDropHandle::new(tokio::spawn(async {
            serving.await.map_or_else(|error| error.to_string(), |()| "the sandbox closed its link".into())
        }));
        Ok(Self { mail, session, running, link: Link { serving, ended: None }, sees_groups })
    }

    /// Whether it has died, or has mounts that the settings no longer give it.
    pub fn is_stale(&self, host: &Host, group: &GroupId) -> bool {
        self.link.serving.is_finished() || self.sees_groups != sees_groups(host, group)
    }

    pub fn session(&self) -> Session {
        self.session.clone()
    }

    pub async fn stop(self) -> Result<Exit> {
        self.session.end_turn();
        Ok(self.running.stop().await?)
    }
}

/// What a group can see is what it may do.
fn plan(host: &Host, group: &GroupId) -> Result<Plan> {
    let mount = |name: &str, source, writable, shared| Mount { source, name: name.into(), writable, shared };
    let home = &host.home;
    let mut mounts = vec![
        // Shared, because `main` mounts it too.
        mount("group", home.group(group)?, true, true),
        mount("global", home.global()?, false, true),
        mount("ipc", home.group_data("ipc", group)?, true, false),
        mount("state", home.group_data("state", group)?, true, false),
    ];
    if sees_groups(host, group) {
        mounts.push(mount("groups", home.groups(), false, true));
    }
    Ok(Plan { group: group.to_string(), mounts, env: Vec::new() })
}

fn sees_groups(host: &Host, group: &GroupId) -> bool {
    group.is_main() && host.settings().groups.get(group).is_some_and(|it| it.see_groups != Some(false))
}
