//! One turn's dealings with the host. Every call goes the same way: policy, approval, the work, a receipt.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail, ensure};
use rockpool_ipc::{Call, Request, Response};
use rockpool_proxy::Session;
use serde_json::Value;

use crate::call_record::OpenCalls;
use crate::host::Host;
use crate::live::Berth;
use crate::policy::{Policy, Risk, Verdict};
use crate::receipts::{Executor, Outcome};
use crate::store::{Queued, Turn};
use crate::{
    Activity, ChatId, ConfigChange, Found, GroupId, Home, HostTool, OutgoingFile, OutgoingKind, Place,
    Settings, Store, approvals, editors, lock,
};

/// The longest text that an agent can send to a chat at once.
pub(crate) const MAX_TEXT_BYTES: usize = 128 * 1024;
const MAX_MESSAGES: u32 = 50;
/// What policy calls a connection through the proxy.
pub(crate) const NETWORK: &str = "network";
/// And the use of a named credential.
pub(crate) const CREDENTIAL: &str = "credential";

/// Who is asking. It comes from the mailbox or link that a request arrived on, never from the request.
pub struct Caller {
    pub(crate) host: Arc<Host>,
    pub(crate) turn: Turn,
    pub(crate) berth: Arc<Berth>,
    /// Held while an owner is asked, so that a turn shows one prompt at a time.
    /// It remembers each outcome about the network, as one command may connect many times.
    pub(crate) asking: tokio::sync::Mutex<HashMap<String, Result<(), String>>>,
    pub(crate) open_calls: Mutex<OpenCalls>,
    /// The hosts that its programs have written to.
    pub(crate) written_to: Mutex<HashSet<String>>,
    /// The tools that need not ask, as an owner has approved this very call.
    pub(crate) consented: Vec<String>,
}

/// Something that policy decides on.
pub(crate) struct Action<'a> {
    pub tool: &'a str,
    pub risk: Risk,
    pub scope: String,
    pub input: &'a Value,
}

impl Caller {
    pub(crate) fn new(host: &Arc<Host>, turn: Turn, berth: &Arc<Berth>) -> Self {
        let (host, berth) = (Arc::clone(host), Arc::clone(berth));
        Self {
            host,
            turn,
            berth,
            asking: Default::default(),
            open_calls: Mutex::default(),
            written_to: Mutex::default(),
            consented: Vec::new(),
        }
    }

    pub fn group(&self) -> &GroupId {
        &self.turn.group
    }

    pub fn chat(&self) -> &ChatId {
        &self.turn.chat
    }

    pub fn home(&self) -> &Home {
        &self.host.home
    }

    pub fn store(&self) -> &Store {
        &self.host.store
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.host.settings()
    }

    /// The way to the web, under this group's rules.
    pub fn session(&self) -> &Session {
        &self.berth.session
    }

    /// A tool's own state, which lasts as long as the sandbox.
    pub fn kept<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut kept = lock(&self.berth.kept);
        kept.iter().find_map(|it| Arc::clone(it).downcast().ok()).unwrap_or_else(|| {
            let fresh = Arc::new(T::default());
            kept.push(Arc::<T>::clone(&fresh));
            fresh
        })
    }

    /// Whether no owner could approve this.
    pub fn refuses(&self, tool: &str, risk: Risk) -> bool {
        matches!(self.policy().decide(tool, risk), Verdict::Refuse(_))
    }

    pub fn change_config(&self, change: &ConfigChange) -> Result<()> {
        self.host.change_config(change)
    }

    /// Applies `forbidden_paths` to a path in the sandbox.
    pub fn may_read(&self, path: &std::path::Path) -> Result<()> {
        let input = serde_json::json!({"path": path});
        self.policy().check_inside("file_read", &input, &self.berth.plan).map_err(|refusal| anyhow!(refusal))
    }

    pub(crate) fn say(&self, chat: &ChatId, markdown: &str, file: Option<&OutgoingFile>) -> Result<()> {
        let turn = &self.turn;
        ensure!(!markdown.is_empty() || file.is_some(), "the text is empty");
        ensure!(markdown.len() <= MAX_TEXT_BYTES, "the text is over {MAX_TEXT_BYTES} bytes; send less");
        lock(&self.open_calls).touched = true;
        self.host.commit(|tx| {
            ensure!(
                tx.messages_of(turn.id)? < MAX_MESSAGES,
                "one turn may send {MAX_MESSAGES} messages; put the rest in your final answer"
            );
            ensure!(tx.begin_effect(turn, true)?, "the turn is over");
            let language = self.settings().language_in(chat);
            let markdown = &crate::receipts::mark_forged(tx, &turn.group, language, markdown)?;
            let thread = turn.thread.as_deref().filter(|_| *chat == turn.chat);
            self.host.enqueue(
                tx,
                &Queued {
                    turn: Some(turn.id),
                    file,
                    ..Queued::new(OutgoingKind::Message, (chat, thread), markdown)
                },
            )
        })
    }

    pub(crate) fn is_asking(&self) -> bool {
        self.asking.try_lock().is_err()
    }

    /// A job shows nothing, as it may have nothing to say.
    pub(crate) fn show(&self, activity: &Activity) {
        if let (Some(channel), None) = (self.host.channels.get(self.turn.chat.channel()), &self.turn.job) {
            channel.show(
                &Place { chat: self.turn.chat.on_platform().into(), thread: self.turn.thread.clone() },
                activity,
            );
        }
    }

    /// Read afresh for each call, so that a tightened rule binds a turn that is under way.
    pub(crate) fn policy(&self) -> Policy {
        self.host.settings().policy(&self.turn.group, self.turn.chat.channel())
    }

    pub(crate) async fn answer(self: Arc<Self>, Request { id, call_id, call }: Request) -> Result<Response> {
        lock(&self.open_calls).agent_resumes |= call_id.is_some();
        let (name, input, executor, outcome, content) = match call {
            Call::Tool { name, input } => match self.find(&name, &input).await {
                Ok((tool, input)) => {
                    let (outcome, content) = self.run_here(&*tool, &input).await;
                    (tool.name().into(), input, Executor::Host, outcome, content)
                }
                Err(refusal) => (name, input, Executor::Host, Outcome::Refused, format!("{refusal:#}")),
            },
            Call::Check { name, input } => match self.check(&name, &input).await {
                Ok(()) => {
                    self.begin_call(name, input, Executor::Runner)?;
                    return Ok(Response { id, ok: true, content: String::new(), receipt: None });
                }
                Err(refusal) => (name, input, Executor::Host, Outcome::Refused, format!("{refusal:#}")),
            },
            Call::Report { name, input, ok, result } => {
                (name, input, Executor::Runner, if ok { Outcome::Ok } else { Outcome::Failed }, result)
            }
        };
        let receipt = Some(
            self.sign_when_able(call_id.as_deref(), (&name, &input, executor), outcome, &content).await?,
        );
        Ok(match executor {
            Executor::Host => Response { id, ok: outcome == Outcome::Ok, content, receipt },
            Executor::Runner => Response { id, ok: true, content: String::new(), receipt },
        })
    }

    pub(crate) async fn find(&self, name: &str, input: &Value) -> Result<Found> {
        let settings = self.settings();
        let tools: Vec<_> =
            settings.tools.iter().filter(|it| editors::offers(self.chat().channel(), it.as_ref())).collect();
        if let Some(tool) =
            tools.iter().copied().find(|it| it.name() == name && it.spec(self.group()).is_some())
        {
            return Ok((Arc::clone(tool), input.clone()));
        }
        for tool in tools {
            if let Some(found) = tool.find(self, name, input).await? {
                return Ok(found);
            }
        }
        bail!("refused: this group has no such tool")
    }

    async fn run_here(&self, tool: &dyn HostTool, input: &Value) -> (Outcome, String) {
        match self.allow(tool, input).await {
            Ok(pinned) => self.run_allowed(tool, input, pinned).await,
            Err(refusal) => (Outcome::Refused, format!("{refusal:#}")),
        }
    }

    /// Returns the input to run the tool with.
    pub(crate) async fn allow(&self, tool: &dyn HostTool, input: &Value) -> Result<Value> {
        let pinned = tool.pin(self, input).await?;
        let (risk, scope) = tool.assess(self, &pinned)?;
        self.permit(&Action { tool: tool.name(), risk, scope, input: &pinned }).await.map(|()| pinned)
    }

    pub(crate) async fn run_allowed(
        &self,
        tool: &dyn HostTool,
        input: &Value,
        pinned: Value,
    ) -> (Outcome, String) {
        let run = async {
            self.begin_call(tool.name().into(), input.clone(), Executor::Host)?;
            tool.run(self, pinned).await
        };
        match run.await {
            Ok(content) => (Outcome::Ok, content),
            Err(error) => (Outcome::Failed, format!("{error:#}")),
        }
    }

    /// Whether the runner may run a tool of its own. Only an honest runner asks.
    pub(crate) async fn check(&self, name: &str, input: &Value) -> Result<()> {
        ensure!(
            name != NETWORK
                && name.len() <= 128
                && name.bytes().all(|it| it.is_ascii_graphic() && it != b'`'),
            "refused: that is no tool's name"
        );
        self.prohibition(name, input)?;
        self.permit(&Action { tool: name, risk: Policy::risk_inside(name), scope: String::new(), input })
            .await
    }

    /// Fails if no owner could approve this call of one of the runner's own tools.
    pub(crate) fn prohibition(&self, name: &str, input: &Value) -> Result<()> {
        let policy = self.policy();
        policy.check_inside(name, input, &self.berth.plan).map_err(|refusal| anyhow!(refusal))?;
        match policy.decide(name, Policy::risk_inside(name)) {
            Verdict::Refuse(why) => bail!(why),
            _ => Ok(()),
        }
    }

    pub(crate) async fn permit(&self, action: &Action<'_>) -> Result<()> {
        match self.policy().decide(action.tool, action.risk) {
            Verdict::Allow => Ok(()),
            Verdict::Refuse(why) => bail!(why),
            Verdict::Ask { needs_code: false, .. } if self.consented.iter().any(|it| it == action.tool) => {
                Ok(())
            }
            Verdict::Ask { rule, needs_code } => {
                let mut decided = self.asking.lock().await;
                if action.tool != NETWORK {
                    return approvals::ask(self, action, &rule, needs_code).await;
                }
                if let Some(outcome) = decided.get(&action.scope) {
                    return outcome.clone().map_err(|refusal| anyhow!(refusal));
                }
                let outcome = approvals::ask(self, action, &rule, needs_code).await;
                let outcome = outcome.map_err(|refusal| format!("{refusal:#}"));
                decided.insert(action.scope.clone(), outcome.clone());
                outcome.map_err(|refusal| anyhow!(refusal))
            }
        }
    }
}
