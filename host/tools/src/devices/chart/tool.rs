//! `chart`

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use rockpool_ipc::ToolSpec;
use rockpool_supervisor::policy::Risk;
use rockpool_supervisor::{GroupId, HostTool, RunContext, SourceKind};
use serde_json::{Value, json};

use super::shape::Shape;
use super::{Chart, Request, check_count};
use crate::devices::plain::{has_free_text, is_plain_name};
use crate::devices::{Device, Devices, matches};

pub(crate) struct ChartTool(pub Devices);

impl ChartTool {
    fn parse(&self, group: &GroupId, input: &Value) -> Result<(Vec<Device>, Request)> {
        const NAME: &str = "`name` is a device's name, or a list of them";
        let mut rest = input.as_object().cloned().unwrap_or_default();
        let names: Vec<String> = match rest.remove("name").context(NAME)? {
            Value::String(text) => serde_json::from_str(&text).unwrap_or(vec![text]),
            list => serde_json::from_value(list).ok().context(NAME)?,
        };
        check_count(names.len())?;
        let mut shown: Vec<Device> = Vec::new();
        for name in &names {
            let mut found = if name.contains('*') { self.0.visible(group) } else { Vec::new() };
            found.retain(|it| matches(name, &it.described.name));
            if found.is_empty() {
                found.push(self.0.get(group, name)?);
            }
            found.retain(|it| shown.iter().all(|other| other.described.name != it.described.name));
            shown.extend(found);
            check_count(shown.len())?;
        }
        Ok((shown, serde_json::from_value(rest.into())?))
    }
}

#[async_trait]
impl HostTool for ChartTool {
    fn name(&self) -> &'static str {
        "chart"
    }

    fn spec(&self, group: &GroupId) -> Option<ToolSpec> {
        let description = "Send a picture of devices' history. It goes to this chat, with a caption that gives each \
            one's low, high or total. A measurement is a line, on and off are steps, and a meter that counts up, such \
            as energy, is bars of what it gained. Example: {\"name\": \"washer\", \"field\": \"energy\", \"since\": \"7d\"}";
        let text = |about: &str| json!({"type": "string", "description": about});
        let properties = json!({
            "name": {
                "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
                "description": "A device, or up to 6. A name may hold *.",
            },
            "field": text("A key of the device's state, as device_list shows it. Left out, it is the main one."),
            "since": text("Such as \"24h\" (the default), \"7d\", \"yesterday\" or \"2027-03-05\"."),
            "until": text("In the same forms. Left out, it is now."),
            "kind": {"type": "string", "enum": ["line", "steps", "bars"], "description": "Only to overrule the choice."},
            "per": {"type": "string", "enum": ["hour", "day", "month"], "description": "What one of a meter's bars covers."},
            "title": text("A heading, in the chat's language."),
        });
        self.0
            .any(|it| it.may_see(group))
            .then(|| ToolSpec::new(self.name(), description, properties, &["name"]))
    }

    fn on_demand(&self) -> bool {
        true
    }

    fn loose(&self) -> &[&str] {
        &["name"]
    }

    fn least_risk(&self) -> Risk {
        Risk::Low
    }

    fn assess(&self, context: &RunContext, input: &Value) -> Result<(Risk, String)> {
        self.parse(context.group(), input).map(|_| (Risk::Low, String::new()))
    }

    async fn run(&self, context: &RunContext, input: Value) -> Result<String> {
        let ((shown, request), settings) = (self.parse(context.group(), &input)?, context.settings());
        let now = Timestamp::now().to_zoned_datetime(settings.timezone.clone());
        let (devices, store, listed) = (self.0.clone(), context.store().clone(), shown.clone());
        let draw = move || {
            let chart = Chart::read(&store, &devices, &listed, &request, &now)?;
            chart.png().map(|png| (chart, png))
        };
        let (chart, png) = tokio::task::spawn_blocking(draw).await??;
        let caption = chart.caption();
        // No later check can read a picture.
        ensure!(
            [&chart.title, &caption].into_iter().all(|it| settings.leaks.redact(it) == it.as_str()),
            "refused: the chart would show a secret"
        );
        for (series, Device { described, .. }) in chart.series.iter().zip(&shown) {
            let is_prose = matches!(&series.shape, Shape::Steps { levels, .. } if has_free_text(described, &json!({&series.scale: levels})));
            if is_prose || !is_plain_name(&series.label) || !is_plain_name(&series.unit) {
                context.expose(SourceKind::Service.named(described.origin.to_string()))?;
            }
        }
        context.send_made("chart.png", png, &as_markdown(&caption)).await?;
        Ok(format!("The chart was sent, with this caption:\n{caption}"))
    }
}

/// Names and states stay text. An underscore within a word, as in an id, marks nothing.
fn as_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if "\\`*~[]<>|".contains(letter) || letter == '_' && !escaped.ends_with(char::is_alphanumeric) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
