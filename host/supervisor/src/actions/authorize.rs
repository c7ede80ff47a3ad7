//! The one way from wanting to do something to being allowed to.

use anyhow::{Result, anyhow, bail, ensure};
use rockpool_ipc::arguments::coerce;
use serde_json::{Value, json};

use super::approvals::Answerer;
use super::{HostTool, RunContext, ToolCall, approvals};
use crate::policy::{CREDENTIAL, NETWORK, Policy, Risk, Verdict};
use crate::store::OnAlways;
use crate::types::{Doubt, Executor};
use crate::{GroupRole, lock};

/// Something that policy decides on.
#[derive(Clone)]
pub(crate) struct Action {
    pub call: ToolCall,
    pub risk: Risk,
    /// What an owner's "always" would cover.
    pub scope: String,
    /// The input as an owner is shown it, and as the tool gets it.
    pub input: Value,
    /// Set if its run has read outside content, and may not do this unasked.
    pub(super) doubt: Option<Doubt>,
    /// Set once an owner has approved it, to whether that took a one-time code.
    approved: Option<bool>,
}

/// Proof that an action is allowed, and is on record as begun. One that is never finished gets a receipt that says
/// `unknown`.
#[must_use]
pub(crate) struct Permit(pub(super) Action);

impl Action {
    pub(super) fn new(call: ToolCall, risk: Risk, scope: String) -> Self {
        Self { input: call.input.clone(), call, risk, scope, doubt: None, approved: None }
    }

    pub(super) fn doubted(self, doubt: Doubt) -> Self {
        Self { doubt: Some(doubt), ..self }
    }

    /// A call of one of the runner's own tools.
    pub fn in_sandbox(name: &str, input: &Value) -> Result<Self> {
        let is_plain = name.len() <= 128 && name.bytes().all(|it| it.is_ascii_graphic() && it != b'`');
        ensure!(is_plain && name != NETWORK, "refused: that is no tool's name");
        Ok(Self::new(ToolCall::new(name, input, Executor::Runner), Policy::risk_inside(name), String::new()))
    }

    /// The same for a call that the agent has yet to see. What policy reads of it is coerced here, so that the agent
    /// runs what was judged.
    pub fn for_sandbox(name: &str, input: &Value) -> Result<Self> {
        let judged = match name {
            "shell" => json!({"properties": {"command": {"type": "string"}}}),
            _ if name.starts_with("file_") => json!({"properties": {"path": {"type": "string"}}}),
            _ => Value::Null,
        };
        ensure!(input.is_object(), "not run: the arguments must be a JSON object");
        Self::in_sandbox(name, &coerce(&judged, input, &[])?)
    }

    pub async fn on_host(run: &RunContext, tool: &dyn HostTool, input: &Value) -> Result<Self> {
        let schema = tool.spec(run.group()).map(|it| it.input_schema).unwrap_or_default();
        let input = &coerce(&schema, input, tool.loose())?;
        let pinned = tool.pin(run, input).await?;
        let (risk, scope) = tool.assess(run, &pinned)?;
        let doubt = run.doubt_call(tool, tool.bearing(run, &pinned)).await?;
        Ok(Self {
            input: pinned,
            doubt,
            ..Self::new(ToolCall::new(tool.name(), input, Executor::Host), risk, scope)
        })
    }
}

impl RunContext {
    /// The error of a refusal is worded for the model.
    pub(crate) async fn authorize(&self, mut action: Action) -> Result<Permit> {
        self.approve(&mut action).await?;
        self.checkpoint_for(&mut action).await?;
        self.begin_call(&action.call)?;
        Ok(Permit(action))
    }

    /// The half of [`Self::authorize`] that may wait for an owner. One who has answered is not asked again.
    pub(crate) async fn approve(&self, action: &mut Action) -> Result<()> {
        let tool = &action.call.tool;
        ensure!(self.step_allows(tool), "refused: this step's allow-tools or deny-tools rules out {tool}");
        if action.call.executor == Executor::Runner {
            self.note_sandbox_call(&action.call.tool).await?;
        }
        // The rules may be tightened during any wait, so they have the last word.
        loop {
            self.check_membership()?;
            let (policy, tool) = (self.policy(), action.call.tool.as_str());
            if action.call.executor == Executor::Runner {
                policy
                    .check_inside(tool, &action.input, &self.spec.plan)
                    .map_err(|refusal| anyhow!(refusal))?;
            }
            let approved = action.approved.or(self.consented.iter().any(|it| it == tool).then_some(false));
            match policy.decide(tool, action.risk) {
                Verdict::Allow => {
                    let doubt = action.doubt.filter(|_| approved.is_none() && !policy.waives(tool));
                    // Also with no doubt, as that is how an older task shows what it needs.
                    let is_needed = action.call.executor == Executor::Host
                        && !matches!(doubt, Some(Doubt::Steers | Doubt::Removes))
                        && self.has_always_needed(tool, &action.scope)?;
                    let Some(doubt) = doubt else { return Ok(()) };
                    if !is_needed {
                        self.ask(action, &doubt.rule(), self.answerer(action)?).await?;
                    }
                    action.approved = Some(false);
                }
                Verdict::Refuse(why) => bail!(why),
                Verdict::Ask { needs_code, .. }
                    if approved.is_some_and(|with_code| with_code || !needs_code) =>
                {
                    return Ok(());
                }
                Verdict::Ask { rule, needs_code } => {
                    self.ask(
                        action,
                        &rule,
                        if needs_code { Answerer::OwnerWithCode } else { Answerer::Owner },
                    )
                    .await?;
                    action.approved = Some(needs_code);
                }
            }
        }
    }

    /// A step of a procedure may list the tools that it can use, or can't.
    pub(crate) fn step_allows(&self, tool: &str) -> bool {
        let Some((allowed, denied)) = self.turn.tool_limits.as_deref() else { return true };
        let lists = |tools: &Vec<String>| tools.iter().any(|it| it.eq_ignore_ascii_case(tool));
        // These are what a tool that is allowed may need.
        let is_means = [NETWORK, CREDENTIAL, super::on_demand::HELP].contains(&tool);
        (is_means || allowed.as_ref().is_none_or(lists)) && !lists(denied)
    }

    /// A member can have the run show them all that it can read, so they may let that go elsewhere. What acts in an
    /// owner's name stays an owner's to allow.
    fn answerer(&self, action: &Action) -> Result<Answerer> {
        let is_members = action.risk != Risk::Medium
            && self.author()?.is_some_and(|it| it.role == GroupRole::Member)
            && !self.settings().takes_requests(self.chat().channel());
        Ok(if is_members { Answerer::Asker } else { Answerer::Owner })
    }

    async fn ask(&self, action: &Action, rule: &str, answerer: Answerer) -> Result<()> {
        let mut decided = self.asking.lock().await;
        let key = format!("{} {}", action.call.tool, action.scope);
        let outcome = match decided.get(&key) {
            Some(outcome) => outcome.clone(),
            None => {
                approvals::ask(self, action, rule, answerer).await.map_err(|refusal| format!("{refusal:#}"))
            }
        };
        // A no holds for the rest of the run. So does a yes to a host, but not a yes to what was shown.
        let is_to_a_host = !matches!(action.doubt, Some(Doubt::Composed | Doubt::TooMany));
        if action.call.tool == NETWORK && (is_to_a_host || outcome.is_err()) {
            decided.insert(key, outcome.clone());
        }
        outcome.map_err(|refusal| anyhow!(refusal))?;
        let mut told = lock(&self.told);
        match action.doubt {
            Some(Doubt::TooMany) => (told.whole_reads, told.typed_requests) = (0, 0),
            Some(Doubt::Removes) => told.removals = 0,
            _ => {}
        }
        Ok(())
    }

    /// Returns once an owner has allowed `action` this once. No level, rule or grant stands in for the answer.
    pub async fn confirm(&self, action: &str, shown: &Value) -> Result<()> {
        self.ask_owner(action, shown, OnAlways::Refuse).await.map(drop)
    }

    /// Returns whether the answer was "always".
    pub(crate) async fn ask_owner(&self, action: &str, shown: &Value, on_always: OnAlways) -> Result<bool> {
        let _one_at_a_time = self.asking.lock().await;
        let action = Action::new(ToolCall::new(action, shown, Executor::Host), Risk::Medium, String::new());
        approvals::confirm(self, &action, on_always).await
    }
}
