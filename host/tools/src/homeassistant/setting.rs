//! `device_set` for an entity: from a plain state to the service that brings it about.

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::HomeAssistant;
use super::state::domain;
use crate::devices::{Described, Driver};
use crate::payload::as_text;

const ON: &[&str] = &["on", "true", "1"];
const OFF: &[&str] = &["off", "false", "0"];

/// The words for each state, the usual one first, and its service.
fn services(domain: &str) -> &'static [(&'static [&'static str], &'static str)] {
    const OPEN: &[&str] = &["open", "on", "true", "1"];
    const CLOSED: &[&str] = &["closed", "close", "off", "false", "0"];
    match domain {
        "automation" | "climate" | "fan" | "group" | "humidifier" | "input_boolean" | "light"
        | "media_player" | "remote" | "script" | "siren" | "switch" | "water_heater" => {
            &[(ON, "turn_on"), (OFF, "turn_off")]
        }
        "scene" => &[(ON, "turn_on")],
        "button" | "input_button" => &[(&["press", "on"], "press")],
        "cover" => &[(OPEN, "open_cover"), (CLOSED, "close_cover")],
        "valve" => &[(OPEN, "open_valve"), (CLOSED, "close_valve")],
        // "On" could mean either.
        "lock" => &[(&["locked", "lock"], "lock"), (&["unlocked", "unlock"], "unlock")],
        _ => &[],
    }
}

/// What an entity of the domain can be set to, in words.
pub fn choices(domain: &str) -> Option<String> {
    match (domain, services(domain)) {
        ("number" | "input_number", _) => Some("a number".into()),
        ("select" | "input_select", _) => Some("one of its options".into()),
        (_, []) => None,
        (_, all) => Some(Vec::from_iter(all.iter().map(|(words, _)| format!("{:?}", words[0]))).join(" or ")),
    }
}

pub fn safe(domain: &str) -> Option<&'static str> {
    match domain {
        "valve" => Some("closed"),
        _ => services(domain).iter().any(|it| it.1 == "turn_off").then_some("off"),
    }
}

/// The service, and its data.
fn call_for(id: &str, state: &Value) -> Result<(String, Value)> {
    let state = state.as_object().filter(|it| it.len() == 1).and_then(|it| it.get("state")).unwrap_or(state);
    let (domain, text) = (domain(id), as_text(state));
    let word = text.trim().to_lowercase();
    let found = match domain {
        "number" | "input_number" => {
            word.parse::<serde_json::Number>().ok().map(|it| ("set_value", json!({"value": it})))
        }
        "select" | "input_select" if !state.is_object() => Some(("select_option", json!({"option": text}))),
        _ => services(domain).iter().find(|it| it.0.contains(&word.as_str())).map(|it| (it.1, json!({}))),
    };
    let (service, data) = found.with_context(|| match choices(domain) {
        Some(choices) => {
            format!("refused: {id} can be set to {choices}; for anything else, use homeassistant_call")
        }
        None => format!("refused: {id} has no state to set; if it has services, use homeassistant_call"),
    })?;
    Ok((format!("{}.{service}", if domain == "group" { "homeassistant" } else { domain }), data))
}

#[async_trait]
impl Driver for HomeAssistant {
    fn check(&self, device: &Described, state: &Value) -> Result<()> {
        call_for(&device.name, state).map(drop)
    }

    /// A daemon that has just started knows the state once it has connected.
    async fn read(&self, _: &Described) -> Result<Option<Value>> {
        self.link().await.ok();
        Ok(None)
    }

    async fn set(&self, device: &Described, state: &Value) -> Result<String> {
        let (service, data) = call_for(&device.name, state)?;
        self.link().await?.call(&service, Some(&device.name), data, false).await?;
        Ok(format!("Home Assistant ran {service} on {}.", device.name))
    }
}
