//! Policy on what a sandbox does through the proxy, whether by a tool or by any program that it runs.

use anyhow::Result;
use async_trait::async_trait;
use rockpool_proxy::{Gate, Passage};
use serde_json::json;

use crate::caller::{Action, CREDENTIAL, NETWORK};
use crate::policy::Risk;
use crate::receipts::{Executor, Outcome};
use crate::{Caller, lock};

/// How many hosts get a receipt of their own in one turn.
const MAX_NAMED_HOSTS: usize = 100;

#[async_trait]
impl Gate for Caller {
    async fn permit(&self, passage: &Passage) -> Result<(), String> {
        let (tool, risk, scope, input) = match passage {
            Passage::Leaving { to } => return self.record_leaving(to).map_err(|error| format!("{error:#}")),
            Passage::UnlistedHost { host, port } => {
                (NETWORK, Risk::Unlisted, format!("{host}:{port}"), json!({"host": host, "port": port}))
            }
            Passage::Web { writes } => {
                let risk = if *writes { Risk::Low } else { Risk::Read };
                (NETWORK, risk, "the web".into(), json!({"until": "this turn ends"}))
            }
            Passage::Credential { name, writes, request } => {
                (CREDENTIAL, if *writes { Risk::Medium } else { Risk::Read }, name.clone(), request.clone())
            }
        };
        let mut decision = Caller::permit(self, &Action { tool, risk, scope, input: &input }).await;
        if risk == Risk::Medium {
            let (outcome, result) = match &decision {
                Ok(()) => (Outcome::Ok, "passed on".into()),
                Err(refusal) => (Outcome::Refused, format!("{refusal:#}")),
            };
            let signed = self.sign(tool, &input, Executor::Host, outcome, &result);
            decision = decision.and(signed.map(drop)).and_then(|()| self.touch_outside());
        }
        decision.map_err(|refusal| format!("{refusal:#}"))
    }
}

impl Caller {
    /// One command may connect many times, so each host gets one receipt in a turn.
    fn record_leaving(&self, to: &str) -> Result<()> {
        let to = if lock(&self.written_to).len() < MAX_NAMED_HOSTS { to } else { "further hosts" };
        if !lock(&self.written_to).contains(to) {
            self.sign(NETWORK, &json!({"to": to}), Executor::Host, Outcome::Ok, "passed on")?;
            lock(&self.written_to).insert(to.into());
        }
        self.touch_outside()
    }
}
