//! `homeassistant_call`

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use rockpool_ipc::ToolSpec;
use rockpool_ipc::text::shorten;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{Bearing, GroupId, HostTool, RunContext, SourceKind};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::HomeAssistant;
use super::link::Link;
use super::reach::Call;
use super::state::{domain, strip_secrets};

const MAX_RESPONSE_BYTES: usize = 32 << 10;

/// It goes by the config in force, so a right that is withdrawn while an owner is asked is gone.
pub struct CallTool(pub HomeAssistant);

impl CallTool {
    fn parse(&self, context: &RunContext, input: &Value) -> Result<Call> {
        let call = Call::parse(input, &self.0.config(), context.group())?;
        let text = input.to_string();
        ensure!(context.settings().leaks.redact(&text) == text, "refused: the call holds a secret");
        Ok(call)
    }

    /// Returns the call, whether its service gives a response, and the connection that it was checked against.
    async fn check(&self, context: &RunContext, input: &Value) -> Result<(Call, bool, Arc<Link>)> {
        self.parse(context, input)?;
        let link = self.0.link().await?;
        let all: HashMap<String, Box<RawValue>> = link.ask(json!({"type": "get_services"})).await?;
        let call = self.parse(context, input)?;
        let services = all.get(domain(&call.service)).map(|it| serde_json::from_str(it.get())).transpose()?;
        let service = call.described(services)?;
        call.check(&service, &link.reachable(), &self.0.config(), context.group())?;
        call.name.iter().try_for_each(|id| link.check_reachable(id))?;
        Ok((call, service.get("response").is_some(), link))
    }
}

#[async_trait]
impl HostTool for CallTool {
    fn name(&self) -> &'static str {
        "homeassistant_call"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let config = self.0.config();
        let (entities, services) = (config.switch.of(group), config.services.of(group));
        let mut description = String::from(
            "Call a Home Assistant service. It acts on the one entity in `name`, by a service of that entity's domain. \
             Example: {\"service\": \"light.turn_on\", \"name\": \"light.kitchen\", \"data\": {\"brightness_pct\": 40}}. \
             For plain on and off, device_set is enough.",
        );
        if !services.is_empty() {
            description +=
                &format!(" Also allowed, with no `name` if they take no entity: {}", services.join(", "));
        }
        let properties = json!({
            "service": {"type": "string", "description": "DOMAIN.SERVICE"},
            "name": {"type": "string", "description": "An entity's id, as device_list shows it."},
            "data": {"type": "object", "description": "The service's fields, with no entity_id, area_id or device_id."},
        });
        let required = &["service", "name"][..if services.is_empty() { 2 } else { 1 }];
        (!entities.is_empty() || !services.is_empty())
            .then(|| ToolSpec::new(self.name(), &description, properties, required))
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn least_risk(&self) -> Risk {
        Risk::Medium
    }

    /// No owner is asked about a call that would be refused.
    async fn pin(&self, context: &RunContext, input: &Value) -> Result<Value> {
        self.check(context, input).await.map(|_| input.clone())
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        let Call { service, name, .. } = self.parse(context, input)?;
        Ok((Risk::Medium, name.map_or(service.clone(), |name| format!("{service} on {name}"))))
    }

    fn bearing(&self, _context: &RunContext, input: &Value) -> Bearing {
        Bearing::Sends(input.clone())
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let (Call { service, name, data }, responds, link) = self.check(context, &input).await?;
        context.touch_outside()?;
        let mut response = link.call(&service, name.as_deref(), data.into(), responds).await?;
        if response.as_object().is_none_or(|it| it.is_empty()) {
            return Ok(format!(
                "Home Assistant ran {service}{}.",
                name.map(|it| format!(" on {it}")).unwrap_or_default()
            ));
        }
        // Anybody can send an invitation to a calendar.
        context.expose(SourceKind::Service.named("Home Assistant"))?;
        strip_secrets(&mut response);
        Ok(shorten(&response.to_string(), MAX_RESPONSE_BYTES).into())
    }
}
