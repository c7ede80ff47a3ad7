//! Building what a group's next sandbox needs, which can take minutes, and telling people about it.

use anyhow::{Context, Result, bail};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::host::Host;
use crate::notice::{self, Notice};
use crate::runners::{Agent, Outcome, Runner};
use crate::{ChatId, GroupId};

/// A build's output is a sandbox's, and could fill the log.
const LOGGED_LINES: usize = 500;

pub(crate) struct Outfit<'a> {
    pub host: &'a Host,
    pub group: &'a GroupId,
    /// The one that waits.
    pub chat: &'a ChatId,
    /// Rung at an emergency stop too.
    pub bell: &'a Notify,
    /// Whether the chat knows that it has to wait.
    pub told: bool,
}

impl Outfit<'_> {
    pub fn runner(&self) -> Runner {
        let config = self.host.settings().group(self.group).cloned().unwrap_or_default();
        Runner::of(&self.host.home, self.group, &config)
    }

    pub async fn build(&mut self) -> Result<Outcome> {
        let (host, bell, runner) = (self.host, self.bell, self.runner());
        let (cancel, mut progress) = (host.closing.child_token(), self.progress());
        tokio::select! {
            built = runner.build(&host.sandboxes, &mut progress, &cancel) => built,
            never = cancel_at_stop(host, bell, &cancel) => match never {},
        }
    }

    pub async fn image(&mut self, plan: &rockpool_container::Plan) -> Result<()> {
        let (host, bell) = (self.host, self.bell);
        let (cancel, mut progress) = (host.closing.child_token(), self.progress());
        tokio::select! {
            made = cancel.run_until_cancelled(host.sandboxes.prepare_image(&plan.image, &mut progress)) => {
                made.context("the image's build was cancelled")??;
                Ok(())
            }
            never = cancel_at_stop(host, bell, &cancel) => match never {},
        }
    }

    /// The agent to run. The owner hears once of each failure, and `status` shows it while it lasts.
    pub async fn accept(&self, Outcome { agent, failure }: Outcome) -> Result<Option<Agent>> {
        let (host, group) = (self.host, self.group);
        let source = format!("runner {group}");
        let known = host.store.read(|tx| tx.faults())?.into_iter().find(|it| it.source == source);
        if known.map(|it| it.detail) != failure {
            host.health(&source, failure.clone());
            if let Some(output) = &failure {
                let notice = Notice::BuildFailed { group, output, has_earlier: agent.is_some() };
                host.commit(|tx| match host.settings().is_console(self.chat) {
                    true => notice::say(host, tx, (self.chat, None), &notice),
                    false => notice::to_owner(host, tx, &notice),
                })?;
            }
        }
        // The stock agent may have tools that the owner meant to take away.
        if agent.is_none() && failure.is_some() {
            bail!(
                "the group {group} has no working agent; mend runners/{group} (`rockpool group build {group}` shows \
                 what is wrong), or go back to the stock agent with `rockpool group reset {group}`"
            );
        }
        if agent.is_some() {
            host.sandboxes.check_custom_agents().await?;
        }
        Ok(agent)
    }

    fn progress(&mut self) -> impl FnMut(&str) + Send {
        let (host, group, chat, told, mut lines) = (self.host, self.group, self.chat, &mut self.told, 0);
        move |line| {
            if !std::mem::replace(told, true)
                && let Err(error) = host.commit(|tx| notice::say(host, tx, (chat, None), &Notice::Building))
            {
                tracing::error!("{error:#}");
            }
            lines += 1;
            if let Some(line) = logged(lines, line) {
                tracing::info!("group {group}: build: {line}");
            }
        }
    }
}

/// What the log gets for the line with this number, counted from 1.
fn logged(number: usize, line: &str) -> Option<String> {
    match number.saturating_sub(LOGGED_LINES) {
        0 => Some(line.trim_end().replace(char::is_control, " ")),
        1 => Some(format!(
            "lines past {LOGGED_LINES} are not logged; if it fails, `rockpool group build` shows all"
        )),
        _ => None,
    }
}

async fn cancel_at_stop(host: &Host, bell: &Notify, cancel: &CancellationToken) -> std::convert::Infallible {
    while !host.is_stopped() {
        bell.notified().await;
    }
    cancel.cancel();
    std::future::pending().await
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_log_takes_500_lines_of_a_build_and_says_so_once() {
        let [last, next, later] = [500, 501, 502].map(|number| super::logged(number, "Compiling\n"));
        assert_eq!((last.as_deref(), later), (Some("Compiling"), None));
        assert!(next.unwrap().starts_with("lines past 500 are not logged"));
    }
}
