//! From a component of Home Assistant's MQTT discovery to a device.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rockpool_ipc::text::shorten;
use serde_json::{Value, json};

use super::announcement::Component;
use super::commands::{Accepts, Commands, Control, Target};
use super::template;
use super::wiring::{Found, Mode, Presence, Read, Source, Wiring, check_topic};
use crate::devices::MAX_SILENCE;

const MAX_PRESENCE_TOPICS: usize = 8;
const MAIN_COMMAND: (&str, &str) = ("command_topic", "command_template");
const MAIN_STATE: (&str, &str) = ("state_topic", "value_template");

/// `None` for a kind of entity that has nothing to read or set, such as a camera.
pub(super) fn device(topic: &str, it: &Component) -> Result<Option<Found>> {
    let mut entity = Entity { it, wiring: Wiring::default(), controls: Vec::new(), notes: Vec::new() };
    entity.wire_platform();
    entity.wire_presence();
    let Entity { mut wiring, controls, mut notes, .. } = entity;
    if !controls.is_empty() {
        wiring.commands = Commands::Separate { controls };
    }
    if wiring.reads.is_empty() && wiring.commands == Commands::None
        || it.get("enabled_by_default") == Some(&json!(false))
    {
        return Ok(None);
    }
    ensure!(wiring.presence.len() <= MAX_PRESENCE_TOPICS, "it has too many availability topics");
    for topic in wiring.heard_topics().chain(wiring.commands.topics()) {
        check_topic(topic).with_context(|| format!("\"{topic:.80}\""))?;
    }
    let device = it.parts("device").next();
    let of_device = |key| device.as_ref().and_then(|it| it.text(key));
    let (appliance, name) = names(it, of_device("name"));
    // Else it could pass for one of Home Assistant's own entities.
    let is_entity_id = name.chars().all(|it| it.is_ascii_alphanumeric() || "._".contains(it))
        && name.split_once('.').is_some_and(|(domain, _)| !domain.contains(|it: char| it.is_ascii_digit()));
    let name = if is_entity_id { name.replace('.', " ") } else { name };
    let unit = it.text("unit_of_measurement");
    let kind =
        [it.text("device_class"), Some(it.platform.clone()), of_device("manufacturer"), of_device("model")];
    let mut about = vec![shorten(&Vec::from_iter(kind.into_iter().flatten()).join(" "), 100).into_owned()];
    let reports = wiring.reads.iter().filter_map(|read| {
        let meanings: Vec<_> = read.words.iter().map(|it| it.1.as_str()).collect();
        let values = if meanings.is_empty() { unit.clone().unwrap_or_default() } else { meanings.join("|") };
        Some(format!("{} {values:.80}", read.field.as_ref()?).trim_end().to_owned())
    });
    let sets =
        wiring.commands.controls().into_iter().map(|it| format!("{} {}", it.field, it.accepts.shown()));
    for (verb, fields) in [("Reports", Vec::from_iter(reports)), ("Set", Vec::from_iter(sets))] {
        about.extend((!fields.is_empty()).then(|| format!("{verb}: {}", fields.join(", "))));
    }
    about.append(&mut notes);
    // All but a sensor may speak only when they change, and then their last will is what tells of their end.
    let speaks_unasked =
        it.platform == "sensor" || wiring.presence.is_empty() && it.platform == "binary_sensor";
    let expiry =
        it.number("expire_after").filter(|it| *it >= 1.).and_then(|it| Duration::try_from_secs_f64(it).ok());
    Ok(Some(Found {
        source: Source::Discovery { topic: topic.into(), appliance },
        name,
        about: about.join(". ") + ".",
        units: BTreeMap::from_iter(unit.map(|it| ("value".into(), it))),
        max_age: expiry.or((speaks_unasked && wiring.momentary.is_none()).then_some(MAX_SILENCE)),
        safe: wiring.commands.off(),
        wiring,
    }))
}

/// Of the whole appliance, and of this part, which always starts with the former.
fn names(it: &Component, appliance: Option<String>) -> (String, String) {
    let own = match (it.get("name"), it.text("subtype")) {
        // It is the appliance's main part.
        (Some(Value::Null), _) if appliance.is_some() => String::new(),
        (None, Some(subtype)) => format!("{subtype} {}", it.text("type").unwrap_or_default()),
        _ => it
            .text("name")
            .or(it.text("device_class").filter(|_| appliance.is_some()))
            .unwrap_or(it.id.clone()),
    };
    match appliance {
        Some(appliance) if own.starts_with(&appliance) => (appliance, own.trim().into()),
        Some(appliance) => (appliance.clone(), format!("{appliance} {own}").trim().into()),
        None => (own.clone(), own.trim().into()),
    }
}

struct Entity<'a> {
    it: &'a Component,
    wiring: Wiring,
    controls: Vec<(Control, Target)>,
    /// What we could not follow.
    notes: Vec<String>,
}

impl Entity<'_> {
    fn wire_platform(&mut self) {
        let it = self.it;
        let range = |low, min, high, max| Accepts::range(it.number(low).or(min), it.number(high).or(max));
        let percent = || Accepts::range(Some(0.), Some(100.));
        let levels = || Accepts::range(Some(0.), it.number("brightness_scale").or(Some(255.)));
        match (it.platform.as_str(), it.text("schema").as_deref()) {
            ("light", Some("json")) => {
                self.wiring.reads.extend(it.topic("state_topic").map(|topic| Read::whole(&topic)));
                let mut controls =
                    vec![Control::new("state", Accepts::one_of(["ON", "OFF"].map(Value::from)))];
                controls.push(Control::new("brightness", levels()));
                let rest = ["color_temp", "color", "effect", "transition"];
                controls.extend(rest.map(|field| Control::new(field, Accepts::Anything)));
                if let Some(topic) = it.topic("command_topic") {
                    self.wiring.commands = Commands::Object { topic, controls };
                }
            }
            ("light", Some("template")) => {
                let words = ["ON", "OFF"].map(|word| (word.to_lowercase(), word.into()));
                self.read("state", ("state_topic", "state_template"), words.into());
                let word = |(word, key): (&str, &str)| {
                    Some((word.into(), template::Input::new("", None).render(&it.text(key)?).ok()??.into()))
                };
                let words = [("ON", "command_on_template"), ("OFF", "command_off_template")];
                self.set("state", MAIN_COMMAND, Accepts::Words(words.into_iter().filter_map(word).collect()));
            }
            ("binary_sensor" | "switch" | "light" | "fan" | "siren" | "humidifier", _) => {
                self.wire_on_and_off();
                self.read("brightness", ("brightness_state_topic", "brightness_value_template"), Vec::new());
                self.set("brightness", ("brightness_command_topic", "brightness_command_template"), levels());
            }
            ("lock", _) => {
                let states = ["locked", "unlocked", "locking", "unlocking", "jammed"];
                self.read("state", MAIN_STATE, self.states(&states, str::to_uppercase));
                self.set("state", MAIN_COMMAND, self.payloads(&["lock", "unlock"]));
            }
            ("valve", _) if it.get("reports_position") == Some(&json!(true)) => {
                self.read("position", MAIN_STATE, Vec::new());
                self.set("position", MAIN_COMMAND, Accepts::range(None, None));
            }
            ("cover" | "valve", _) => {
                let states = ["open", "closed", "opening", "closing", "stopped"];
                self.read("state", MAIN_STATE, self.states(&states, str::to_owned));
                let has_stop = it.platform == "cover" || it.text("payload_stop").is_some();
                let words: &[_] = if has_stop { &["open", "close", "stop"] } else { &["open", "close"] };
                self.set("state", MAIN_COMMAND, self.payloads(words));
                self.read("position", ("position_topic", "position_template"), Vec::new());
                self.set("position", ("set_position_topic", "set_position_template"), percent());
            }
            ("climate" | "water_heater", _) => {
                self.read("mode", ("mode_state_topic", "mode_state_template"), Vec::new());
                let modes = it.list("modes").map_or(Accepts::Anything, Accepts::one_of);
                self.set("mode", ("mode_command_topic", "mode_command_template"), modes);
                self.read(
                    "temperature",
                    ("temperature_state_topic", "temperature_state_template"),
                    Vec::new(),
                );
                let command = ("temperature_command_topic", "temperature_command_template");
                self.set("temperature", command, range("min_temp", None, "max_temp", None));
                let current = ("current_temperature_topic", "current_temperature_template");
                self.read("current_temperature", current, Vec::new());
            }
            ("event" | "device_automation", _) => {
                let only = it.text("payload").map(|word| (word.clone(), word));
                let topic = if it.platform == "event" { "state_topic" } else { "topic" };
                self.read("value", (topic, "value_template"), only.into_iter().collect());
                self.wiring.momentary = Some(("value".into(), Value::Null));
            }
            ("button", _) => self.set("value", MAIN_COMMAND, self.payloads(&["press"])),
            (platform, _) => {
                self.read("value", MAIN_STATE, Vec::new());
                match platform {
                    "number" => self.set("value", MAIN_COMMAND, range("min", Some(0.), "max", Some(100.))),
                    "select" => self.set(
                        "value",
                        MAIN_COMMAND,
                        Accepts::one_of(it.list("options").unwrap_or_default()),
                    ),
                    "text" => self.set("value", MAIN_COMMAND, Accepts::Anything),
                    _ => {}
                }
            }
        }
    }

    fn wire_on_and_off(&mut self) {
        let it = self.it;
        let word = |word: &str| {
            let said = it.text(&format!("state_{word}")).or(it.text(&format!("payload_{word}")));
            (said.unwrap_or(word.to_uppercase()), word.to_uppercase())
        };
        let template =
            if it.get("state_value_template").is_some() { "state_value_template" } else { "value_template" };
        self.read("state", ("state_topic", template), vec![word("on"), word("off")]);
        match it.platform.as_str() {
            // It never says that it is off again.
            "binary_sensor" if it.get("off_delay").is_some() => {
                self.wiring.momentary = Some(("state".into(), json!("OFF")));
            }
            "binary_sensor" => {}
            _ => self.set("state", MAIN_COMMAND, self.payloads(&["on", "off"])),
        }
        if let (Some((_, target)), "siren") = (self.controls.first_mut(), it.platform.as_str()) {
            target.template.get_or_insert_with(|| r#"{"state": {{ value | tojson }}}"#.into());
        }
    }

    /// What the device says for each of `states`.
    fn states(&self, states: &[&str], default: fn(&str) -> String) -> Vec<(String, String)> {
        let said = |state: &str| self.it.text(&format!("state_{state}")).unwrap_or_else(|| default(state));
        states.iter().map(|state| (said(state), default(state))).collect()
    }

    /// What is sent for each of `words`. A null takes the word away.
    fn payloads(&self, words: &[&str]) -> Accepts {
        let word = |word: &&str| {
            let (key, word) = (format!("payload_{word}"), word.to_uppercase());
            let sent = if self.it.get(&key).is_some() { self.it.text(&key)? } else { word.clone() };
            Some((word, sent.into()))
        };
        Accepts::Words(words.iter().filter_map(word).collect())
    }

    fn read(&mut self, field: &str, (topic, template): (&str, &str), words: Vec<(String, String)>) {
        if let Some(topic) = self.it.topic(topic) {
            let read = match self.template(self.it, template, "so its state is the raw payload") {
                Some(template) => Read { topic, field: Some(field.into()), template, words },
                None => Read::whole(&topic),
            };
            self.wiring.reads.push(read);
        }
    }

    fn set(&mut self, field: &str, (topic, template): (&str, &str), accepts: Accepts) {
        if let Some(topic) = self.it.topic(topic)
            && let Some(template) = self.template(self.it, template, "so that can't be set")
        {
            let retain = self.it.get("retain") == Some(&json!(true));
            self.controls.push((Control::new(field, accepts), Target { topic, template, retain }));
        }
    }

    /// The outer `None` is for one that we can't follow.
    fn template(&mut self, of: &Component, key: &str, then: &str) -> Option<Option<String>> {
        let source = of.text(key);
        if let Err(why) = source.as_deref().map_or(Ok(()), template::check) {
            self.notes.push(format!("Its {key} can't be followed ({why}), {then}"));
            return None;
        }
        Some(source)
    }

    fn wire_presence(&mut self) {
        let it = self.it;
        let listed: Vec<_> = it.parts("availability").take(MAX_PRESENCE_TOPICS + 1).collect();
        let listed = listed.iter().map(|part| (part, "topic", "value_template"));
        for (part, topic, template) in listed.chain([(it, "availability_topic", "availability_template")]) {
            let word = |key, default: &str| part.text(key).unwrap_or(default.into());
            if let Some(topic) = part.topic(topic)
                && let Some(template) = self.template(part, template, "so it counts as available")
            {
                let words = (word("payload_available", "online"), word("payload_not_available", "offline"));
                self.wiring.presence.push(Presence { topic, template, words: Some(words), is_bridge: false });
            }
        }
        self.wiring.presence_mode = match it.text("availability_mode").as_deref() {
            Some("all") => Mode::All,
            Some("any") => Mode::Any,
            _ => Mode::Latest,
        };
    }
}
