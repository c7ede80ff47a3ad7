//! Answering what an agent asks of the host.

use std::sync::Arc;

use anyhow::{Result, bail};
use rockpool_ipc::{Call, Request, Response, ToolSpec};
use rockpool_proxy::Network;
use serde_json::Value;

use super::{Action, Called, Found, HostTool, Permit, RunContext, ToolCall, on_demand};
use crate::policy::Verdict;
use crate::types::{Executor, Outcome};
use crate::{editors, lock};

impl RunContext {
    pub(crate) async fn answer(self: Arc<Self>, Request { id, call_id, call }: Request) -> Result<Response> {
        lock(&self.open_calls).agent_resumes |= call_id.is_some();
        let (call_id, go_on) =
            (call_id.as_deref(), Response { id, ok: true, content: String::new(), receipt: None });
        let call = match call {
            Call::Tool { name, input } if name == on_demand::CALL => match self.unwrap_call(&input) {
                Ok((name, input)) => Call::Tool { name, input },
                Err(why) => return Ok(Response { ok: false, content: format!("{why:#}"), ..go_on }),
            },
            call => call,
        };
        let called = match call {
            Call::Listen => return Ok(go_on),
            Call::Tool { name, input } if name == on_demand::HELP => {
                let help = self.tool_help(&input);
                let ok = help.is_ok();
                return Ok(Response { ok, content: help.unwrap_or_else(|why| format!("{why:#}")), ..go_on });
            }
            Call::Tool { name, input } => match self.find(&name, &input).await {
                Ok((tool, input)) => {
                    match async { self.authorize(Action::on_host(&self, &*tool, &input).await?).await }.await
                    {
                        Ok(permit) => self.run_tool(call_id, &*tool, permit).await?,
                        Err(refusal) => self.refuse(call_id, tool.name(), &input, refusal).await?,
                    }
                }
                Err(refusal) => self.refuse(call_id, &name, &input, refusal).await?,
            },
            // Only an honest runner asks. Its report finishes the permit.
            Call::Check { name, input } => {
                match async { self.authorize(Action::in_sandbox(&name, &input)?).await }.await {
                    Ok(_permit) => return Ok(go_on),
                    Err(refusal) => self.refuse(call_id, &name, &input, refusal).await?,
                }
            }
            Call::Report { name, input, ok, result } => {
                let call = ToolCall { tool: name, input, executor: Executor::Runner };
                let called = self
                    .record(call_id, call, if ok { Outcome::Ok } else { Outcome::Failed }, result)
                    .await?;
                return Ok(Response { receipt: Some(called.receipt), ..go_on });
            }
        };
        Ok(Response {
            ok: called.outcome == Outcome::Ok,
            content: called.content,
            receipt: Some(called.receipt),
            ..go_on
        })
    }

    /// The host's tools that this run's channel may have.
    fn tools(&self) -> Vec<Arc<dyn HostTool>> {
        let mut tools = self.core.tools.all();
        tools.retain(|it| editors::offers(self.chat().channel(), it.name()));
        tools
    }

    /// Those of them that its group has, and that policy does not rule out.
    pub(crate) fn offered(&self) -> Vec<(Arc<dyn HostTool>, ToolSpec)> {
        let (settings, policy) = (self.settings(), self.policy());
        let offline = settings.group(self.group()).is_some_and(|it| matches!(it.network, Network::None));
        let usable = self.tools().into_iter().filter(|tool| {
            let refused = matches!(policy.decide(tool.name(), tool.least_risk()), Verdict::Refuse(_));
            !(refused || offline && tool.needs_network()) && self.step_allows(tool.name())
        });
        usable.filter_map(|tool| tool.spec(self.group()).map(|spec| (tool, spec))).collect()
    }

    pub(crate) async fn find(&self, name: &str, input: &Value) -> Result<Found> {
        let tools = self.tools();
        if let Some(tool) = tools.iter().find(|it| it.name() == name && it.spec(self.group()).is_some()) {
            return Ok((Arc::clone(tool), input.clone()));
        }
        for tool in tools {
            if let Some(found) = tool.find(self, name, input).await? {
                return Ok(found);
            }
        }
        bail!("refused: this group has no such tool")
    }

    pub(crate) async fn run_tool(
        &self,
        call_id: Option<&str>,
        tool: &dyn HostTool,
        Permit(action): Permit,
    ) -> Result<Called> {
        let (outcome, content) = match tool.run(self, action.input).await {
            Ok(content) => (Outcome::Ok, content),
            Err(error) => (Outcome::Failed, format!("{error:#}")),
        };
        self.record(call_id, action.call, outcome, content).await
    }
}
