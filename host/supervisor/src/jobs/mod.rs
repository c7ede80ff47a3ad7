//! Runs that no chat's conversation holds: tasks, procedures, asides and background jobs. They lease sandboxes, pass
//! policy and fail as a chat's turn does.

pub mod acknowledging;
mod asking;
mod call;
mod env;
mod personal;
mod stored;
mod telling;
mod tools;
mod waiting;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use self::call::Step;
pub use self::personal::PersonalWork;
pub use self::tools::tools;
use self::waiting::Waiting;
pub use crate::actions::Called;
pub use crate::actions::approvals::Unanswered;
use crate::actions::{Core, OpenRun};
use crate::failure::Failure;
use crate::host::{Host, Voice};
use crate::notice::{self, Notice};
pub use crate::run::Prompt;
use crate::sandbox::{Need, Priority, SandboxSpec};
use crate::store::{Purpose, Turn, TurnState, Tx};
use crate::{ChatId, GroupId, Home, HostTool, Maker, RunContext, Settings, Store, estop};

const STOPPED: &str = "the emergency stop is on; run `rockpool resume`";

/// The handle on the supervisor for whatever starts such work.
#[derive(Clone)]
pub struct Jobs(pub(crate) Core);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxState {
    Off,
    Idle,
    Busy,
}

/// Whose work it is, and where it speaks.
#[derive(Clone, Debug)]
pub struct Origin {
    pub group: GroupId,
    /// With none, or one that the group no longer has: its first chat, or else its terminal.
    pub chat: Option<ChatId>,
    pub thread: Option<String>,
    /// Names it to people and to the model, as in "task 3" or "procedure frost".
    pub label: String,
    /// It may be an alarm's, and so may have the sandbox that is kept free for those.
    pub urgent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    /// Policy decides, and may ask an owner.
    ByPolicy,
    /// An owner has approved this very call. Prohibitions and `require_code` still hold.
    Given,
}

/// One run. Dropping it ends whatever it is doing. It waits out an outage of the provider, the engine or the disk.
///
/// At shutdown its work ends and its methods never return, so that a run is left as a crash would leave it.
pub struct Job {
    core: Core,
    turn: Turn,
    priority: Priority,
    due: Option<Due>,
    /// Goes above its replies.
    heading: Option<String>,
}

pub struct Due {
    /// What people are told that the work is, if it is held up.
    pub what: String,
    /// Its time, as its replies give it once it is late.
    pub at: String,
    pub late_after: Timestamp,
    /// Whether it is given up rather than done late.
    pub expires: bool,
}

impl Due {
    pub fn has_expired(&self) -> bool {
        self.expires && Timestamp::now() > self.late_after
    }
}

/// Ends work that [`Due::expires`]. It holds the cause.
#[derive(Debug, thiserror::Error)]
#[error("it was held up until it was too late: {0}")]
pub struct TooLate(pub String);

impl Jobs {
    pub fn home(&self) -> &Home {
        &self.0.host.home
    }

    pub fn store(&self) -> &Store {
        &self.0.host.store
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.0.host.settings()
    }

    /// The host's tools, under the config in force.
    pub fn tools(&self) -> Vec<Arc<dyn HostTool>> {
        self.0.tools.all()
    }

    /// Changes when the config does.
    pub fn reconfigured(&self) -> watch::Receiver<Arc<Settings>> {
        self.0.host.settings.subscribe()
    }

    /// Changes after each commit, when a command has woken the daemon, and every two seconds.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.host.changed.subscribe()
    }

    /// The emergency stop.
    pub fn is_stopped(&self) -> bool {
        // The scheduler may not have seen yet what ended a job.
        self.store()
            .read(estop::is_stopped)
            .unwrap_or_else(|_| self.0.host.is_stopped() || estop::is_halted(self.home()))
    }

    /// Writes, and has the supervisor act on what was written.
    #[track_caller]
    pub fn commit<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.host.commit(work)
    }

    pub fn voice<'a>(&'a self, tx: &'a Tx<'a>) -> Voice<'a> {
        Voice { host: &self.0.host, tx }
    }

    /// The configured channels that this daemon does not serve.
    pub fn channels_off(&self) -> Vec<String> {
        self.settings()
            .channels
            .keys()
            .filter(|it| !self.0.host.channels.contains_key(*it))
            .cloned()
            .collect()
    }

    /// Records whether something works, for the log and `status`.
    pub fn health(&self, source: &str, problem: Option<String>) {
        self.0.host.health(source, problem);
    }

    /// Tells the owner of something that only they can mend.
    pub fn alert(&self, tx: &Tx, cause: &str) -> Result<()> {
        notice::to_owner(&self.0.host, tx, &Notice::Attention { cause })
    }

    /// How many messages a job's turn has queued. Each is sent once, whatever becomes of the job.
    pub fn messages_of(&self, tx: &Tx, turn: i64) -> Result<u32> {
        tx.messages_of(turn)
    }

    /// Has the sandbox started for a job that is about to begin.
    pub fn expect(&self, origin: &Origin) {
        if let Ok(chat) = self.chat_of(origin) {
            self.0.pool.start_ahead(origin.group.clone(), chat);
        }
    }

    /// Its own while the group still serves that, or else the group's first, or the terminal's.
    fn chat_of(&self, Origin { group, chat, .. }: &Origin) -> Result<ChatId> {
        let settings = self.settings();
        let config = settings
            .group(group)
            .with_context(|| format!("there is no group {group}; see `rockpool group list`"))?;
        let own = chat.clone().filter(|chat| settings.reaches(group, chat));
        let first = config.chats.iter().find(|chat| settings.serves(group, chat)).or(config.chats.first());
        let chat = own.or(first.cloned()).or(settings.console_of(group));
        chat.with_context(|| format!("the group {group} has no chat; add one under [groups.{group}]"))
    }

    /// Fails during the emergency stop, and for a group that is gone.
    pub fn begin(&self, origin: &Origin) -> Result<Job> {
        let (group, chat) = (&origin.group, self.chat_of(origin)?);
        // A request's thread ends with its answer.
        let lasts = origin.chat.as_ref() == Some(&chat) && !self.settings().takes_requests(chat.channel());
        let thread = origin.thread.clone().filter(|_| lasts);
        let priority = if origin.urgent { Priority::Procedure } else { Priority::Ordinary };
        self.open((group, &chat), thread, (Purpose::Automation, origin.label.clone()), priority)
    }

    fn open(
        &self,
        key: (&GroupId, &ChatId),
        thread: Option<String>,
        (purpose, label): (Purpose, String),
        priority: Priority,
    ) -> Result<Job> {
        let turn = self.store().write(|tx| {
            ensure!(!tx.is_stopped()?, STOPPED);
            tx.open_job(key, thread, (purpose, Some(label)), None)
        })?;
        Ok(Job { core: self.0.clone(), turn, priority, due: None, heading: None })
    }

    /// The sandboxes' backend, once one is found to work.
    pub fn backend(&self) -> Option<String> {
        self.0.pool.sandboxes.chosen_backend().map(|it| it.to_string())
    }

    pub fn sandbox_state(&self, group: &GroupId) -> Result<SandboxState> {
        if !self.0.pool.sandboxes.is_live(group.as_str()) {
            return Ok(SandboxState::Off);
        }
        let busy = self.store().read(|tx| tx.open_turns())?.iter().any(|turn| turn.group == *group);
        Ok(if busy { SandboxState::Busy } else { SandboxState::Idle })
    }
}

impl Job {
    /// The turn that its receipts and messages are recorded under.
    pub fn turn(&self) -> i64 {
        self.turn.id
    }

    /// Gives it the standing of whoever set it up. With nobody's, it has an owner's.
    pub fn set_maker(&mut self, maker: Option<Maker>) {
        self.turn.maker = maker;
    }

    /// Says what was written for it, against which its actions are held once it has read outside content.
    pub fn set_brief(&mut self, brief: crate::Brief) {
        self.turn.brief = Some(Arc::new(brief));
    }

    /// Its calls and its agent's may use only the tools in `allowed`, if that is given, and none in `denied`.
    pub fn limit_tools(&mut self, allowed: Option<Vec<String>>, denied: Vec<String>) {
        self.turn.tool_limits =
            (allowed.is_some() || !denied.is_empty()).then(|| Arc::new((allowed, denied)));
    }

    /// Says what the work is, and when it should have been done.
    pub fn set_due(&mut self, due: Due) {
        self.due = Some(due);
    }

    /// Runs one of the host's tools or the agent's own, with no model, and signs its receipt. `starting` is
    /// called once the call is allowed and before it has any effect. After an error that came before it, nothing ran.
    ///
    /// `shell` also takes `env`, an object of strings, for data that must never be shell text.
    pub async fn call(
        &self,
        tool: &str,
        input: &Value,
        consent: Consent,
        starting: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<Called> {
        self.while_open(Step { job: self, tool, input, consent, starting }.run()).await
    }

    /// Returns once the disk has room, and says whether it was full. If so, that may be why a call failed.
    pub async fn wait_for_room(&self) -> Result<bool> {
        let (home, mut waiting, mut was_full) = (&self.core.host.home, Waiting::new(self), false);
        while home.is_full() {
            was_full = true;
            self.while_open(waiting.after(&Failure::disk_full(home))).await?;
        }
        Ok(was_full)
    }

    /// For work that needs no running sandbox.
    fn open_run(&self, consented: Vec<String>) -> Result<OpenRun> {
        let spec = SandboxSpec::unstarted(&self.core.pool, &self.turn.group, self.turn.chat.channel())?;
        Ok(OpenRun::begin(&self.core, self.turn.clone(), &spec, consented))
    }

    fn need(&self) -> Need {
        let Turn { group, chat, .. } = self.turn.clone();
        Need { group, chat, priority: self.priority, converses: false, tell_of_build: false }
    }

    fn check_open(&self) -> Result<()> {
        let group = &self.turn.group;
        ensure!(self.core.host.settings().group(group).is_some(), "the group {group} was removed");
        let is_ours =
            self.turn.purpose.job_id().is_none() || self.core.host.settings().serves(group, &self.turn.chat);
        ensure!(is_ours, "the group {group} no longer serves its chat");
        ensure!(!self.core.host.is_stopped(), STOPPED);
        self.core.host.store.read(|tx| match tx.is_open(&self.turn)? {
            true => Ok(()),
            false if estop::is_stopped(tx)? => bail!(STOPPED),
            false => bail!("it was ended by an emergency stop, or because its chat moved"),
        })
    }

    async fn while_open<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut changes = self.core.host.changed.subscribe();
        let watched = async {
            let mut work = Box::pin(work);
            loop {
                self.check_open()?;
                tokio::select! {
                    biased;
                    result = &mut work => return result,
                    changed = changes.changed() => changed?,
                }
            }
        };
        match self.core.host.closing.run_until_cancelled(watched).await {
            Some(result) if result.is_ok() || !self.core.host.closing.is_cancelled() => result,
            _ => std::future::pending().await,
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let turn = self.turn.clone();
        write_when_able(&self.core.host, move |tx| {
            tx.close_turn(&turn, TurnState::Answered, turn.through, None).map(drop)
        });
    }
}

/// For what can't wait, or fail: on a full disk, nothing else would write it before the next start.
#[track_caller]
fn write_when_able(host: &Host, work: impl Fn(&Tx) -> Result<()> + Send + 'static) {
    let store = host.store.clone();
    let Err(refusal) = store.write(&work) else { return };
    tracing::error!("{refusal:#}");
    let mut changes = host.changed.subscribe();
    tokio::spawn(async move { while changes.changed().await.is_ok() && store.write(&work).is_err() {} });
}

impl RunContext {
    pub fn jobs(&self) -> Jobs {
        Jobs(self.core.clone())
    }
}
