//! A step's call: its tool, its arguments, what it acts on, and how long it takes.

use anyhow::{Result, anyhow, ensure};
use jiff::SignedDuration;
use rockpool_ipc::arguments::coerce;
use serde_json::{Value, json};

use super::fields::Payloads;
use super::{Checker, near};
use crate::schedule::Length;
use crate::sop::definition::{Definition, Step, StepCall, Takes};
use crate::sop::world::{Scope, World};
use crate::sources::covers;

const FOR_DEVICES: [&str; 5] = ["chart", "device_history", "device_set", "homeassistant_call", "sensor_read"];

impl Checker<'_> {
    pub(super) fn call(&self, it: &Definition, step: &Step, payloads: &mut Payloads) -> Vec<Result<()>> {
        let Some(call) = &step.call else { return Vec::new() };
        let takes = match it.tool(&call.tool, self.home, self.settings, self.tools) {
            Ok(Some(takes)) => takes,
            Ok(None) => return Vec::new(),
            // A group has these tools only once it has a device for them, which is then the thing to say.
            Err(error) => {
                let name = fixed(call, "name").filter(|_| FOR_DEVICES.contains(&call.tool.as_str()));
                let device = name.and_then(|name| self.devices.get(&it.group, name.as_str()?).err());
                return vec![Err(device.unwrap_or(error))];
            }
        };
        let mut faults: Vec<_> = takes.lacking(call).map(Err).collect();
        faults.extend(call.args.keys().map(|key| argument(call, key, &takes)));
        let text = |key| fixed(call, key).and_then(|it| it.as_str().map(String::from));
        let name = text("name").unwrap_or_default();
        match call.tool.as_str() {
            "mqtt_publish" => faults
                .extend(call.args.get("topic").and_then(Value::as_str).map(|topic| self.topic(it, topic))),
            "shell" => faults.extend(text("command").map(|command| self.sleeps(step, &command))),
            "chart" | "device_history" => {
                let names = fixed(call, "name").map(|it| it.as_array().cloned().unwrap_or(vec![it]));
                for name in names.iter().flatten().filter_map(Value::as_str).filter(|it| !it.contains('*')) {
                    faults.push(self.devices.get(&it.group, name).map(drop));
                    faults.extend(text("field").map(|field| payloads.of_device(name, &field)));
                }
            }
            _ if name.is_empty() => {}
            "sensor_read" => faults.push(self.devices.get(&it.group, &name).map(drop)),
            "device_set" => faults.push(self.output(it, &name, fixed(call, "state"))),
            "gpio_write" if faults.iter().all(Result::is_ok) => {
                faults.push(self.output(it, &name, fixed(call, "value")))
            }
            "homeassistant_call" => faults.push(self.output(it, &name, None)),
            _ => {}
        }
        faults
    }

    /// A state that is filled in later can only be checked then.
    fn output(&self, it: &Definition, name: &str, state: Option<Value>) -> Result<()> {
        match state {
            Some(state) => self.devices.switchable(&it.group, name, &state).map(drop),
            None if self.devices.get(&it.group, name)?.described.may_switch(&it.group) => Ok(()),
            // With no right to switch it, the state plays no part.
            None => self.devices.switchable(&it.group, name, &Value::Null).map(drop),
        }
    }

    fn topic(&self, it: &Definition, topic: &str) -> Result<()> {
        let allowed = self.rules.publish.get(it.group.as_str()).map_or(&[][..], Vec::as_slice);
        ensure!(
            topic.contains("{{") || rumqttc::valid_topic(topic) && !topic.is_empty(),
            "{topic:?} is not one topic; write it with no + or #"
        );
        ensure!(
            allowed.iter().any(|filter| may_cover(filter, topic)),
            "the topic {topic:?} is not allowed: mqtt.publish.{} in config.toml allows only {allowed:?}. Use one of \
             those, or device_set for a device",
            it.group
        );
        Ok(())
    }

    fn sleeps(&self, step: &Step, command: &str) -> Result<()> {
        let most = SignedDuration::from_secs(self.settings.limits.tool_seconds.get().into());
        let (limit, rule) = match step.timeout {
            Some(Length(own)) if own < most => (own, "its `timeout`"),
            _ => (most, "limits.tool_seconds"),
        };
        let slept = seconds_slept(command);
        // Someone who says what follows a timeout expects one.
        ensure!(
            slept < limit.as_secs_f64() || step.on_timeout.is_some(),
            "the command sleeps for {slept} s, and {rule} ends it after {} s. Take the sleep out and add a step with \
             `wait: {slept}s`, which holds no sandbox and survives a restart",
            limit.as_secs()
        );
        Ok(())
    }
}

/// The argument, if it is the same in every run.
fn fixed(call: &StepCall, key: &str) -> Option<Value> {
    let alone = StepCall {
        tool: call.tool.clone(),
        args: [(key.into(), call.args.get(key)?.clone())].into_iter().collect(),
    };
    alone.names().ok().filter(|it| it.is_empty())?;
    Some(
        alone.input(Scope { payload: &Value::Null, outputs: &[], world: &World::default() }).ok()?[key]
            .take(),
    )
}

fn argument(call: &StepCall, key: &str, Takes { schema, loose }: &Takes) -> Result<()> {
    let known: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|it| it.0.as_str()).collect();
    ensure!(
        known.contains(&key),
        "{} has no argument `{key}`; {}",
        call.tool,
        near(key, known.iter().copied()).unwrap_or_else(|| format!("it takes [{}]", known.join(", ")))
    );
    let written = &call.args[key];
    // Text around a template makes text, whatever is filled in.
    let is_text = written.as_str().is_some_and(|it| !it.starts_with("{{") && !it.starts_with(['{', '[']));
    let is_scalar =
        ["integer", "number", "boolean"].iter().any(|it| schema["properties"][key]["type"] == *it);
    let has_letters = written
        .as_str()
        .and_then(|it| it.split("{{").next())
        .is_some_and(|it| it.contains(char::is_alphabetic));
    let value = fixed(call, key).or_else(|| (is_text && is_scalar && has_letters).then(|| written.clone()));
    let Some(value) = value.filter(|_| !loose.iter().any(|it| it == key)) else { return Ok(()) };
    let coerced = coerce(schema, &json!({key: value}), &[]);
    coerced
        .map(drop)
        .map_err(|error| anyhow!("for {}, {}", call.tool, error.to_string().trim_start_matches("not run: ")))
}

/// Whether the filter allows some topic that the template may come to. A value may fill any number of levels.
fn may_cover<'a>(filter: &'a str, topic: &'a str) -> bool {
    let (Some((before, _)), Some((_, after))) = (topic.split_once("{{"), topic.rsplit_once("}}")) else {
        return covers(filter, topic);
    };
    let levels = |text: &'a str| Vec::from_iter(text.split('/'));
    let backwards = |text: &'a str| Vec::from_iter(text.rsplit('/'));
    (filter.ends_with('#') || levels(before).len() + levels(after).len() - 1 <= levels(filter).len())
        && begins(&levels(filter), &levels(before), |level, part| level.starts_with(part))
        && begins(&backwards(filter), &backwards(after), |level, part| level.ends_with(part))
}

/// The last of `written` is only a part of its level.
fn begins(filter: &[&str], written: &[&str], is_part: fn(&str, &str) -> bool) -> bool {
    for (place, text) in written.iter().enumerate() {
        match filter.get(place) {
            Some(&"#") => return true,
            Some(&"+") => {}
            Some(level) if level == text || place + 1 == written.len() && is_part(level, text) => {}
            _ => return false,
        }
    }
    true
}

/// The longest plain `sleep` that the command waits for.
fn seconds_slept(command: &str) -> f64 {
    let seconds = |word: &str| {
        let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
        let with_unit = units.iter().find_map(|(unit, size)| Some((word.strip_suffix(*unit)?, *size)));
        let (number, size) = with_unit.unwrap_or((word, 1.0));
        Some(number.parse::<f64>().ok()? * size)
    };
    let command = command.replace("&&", ";");
    let simple =
        command.split([';', '\n', '|', '(', ')']).filter(|it| !it.contains('&') && !command.contains(") &"));
    let slept = simple.filter_map(|simple| {
        let mut words = simple.split_whitespace().skip_while(|it| ["do", "then", "else", "{"].contains(it));
        words.next().filter(|it| it.rsplit('/').next() == Some("sleep"))?;
        Some(words.map_while(seconds).sum::<f64>())
    });
    // Of several, only one may be reached.
    slept.fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templated_topic_is_refused_only_if_no_value_could_make_it_allowed() {
        for (filter, topic, may) in [
            ("lights/+/set", "lights/{{$.room}}/set", true),
            ("lights/+/set", "{{trigger.topic}}/set", true),
            ("lights/hall/set", "lights/h{{$.rest}}", true),
            ("lights/#", "lights/{{$.a}}/x/{{$.b}}/y", true),
            ("lights/+/set", "locks/{{$.room}}/set", false),
            ("lights/+/set", "lights/{{$.room}}/get", false),
            ("lights/+/set", "lights/a/{{$.room}}/set", false),
            ("lights/#", "lock{{$.a}}", false),
        ] {
            assert_eq!(may_cover(filter, topic), may, "{filter} {topic}");
        }
    }

    #[test]
    fn only_a_sleep_that_is_waited_for_counts() {
        for (command, seconds) in [
            ("echo a && sleep 600; echo b", 600.0),
            ("if true; then /bin/sleep 1h 5m; fi", 3900.0),
            ("sleep 600 & echo sleep 700", 0.0),
            ("(sleep 600; ls) &", 0.0),
            ("sleep $X", 0.0),
        ] {
            assert_eq!(seconds_slept(command), seconds, "{command}");
        }
    }
}
