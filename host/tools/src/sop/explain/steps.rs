//! A step in plain sentences.

use serde_json::{Map, Value};

use super::words::{condition, length, listed, quoted, times};
use crate::sop::definition::{Mode, Next, Port, Route, Step, StepCall};

/// What a call does, with `{key}` for its arguments. Any other tool or argument is shown as it is.
const DEEDS: [(&str, &str); 13] = [
    ("chart", "send a chart of {name}"),
    ("device_history", "look up the history of {name}"),
    ("device_set", "set {name} to {state}"),
    ("file_write", "write {content} to the file {path}"),
    ("gpio_pulse", "switch the pin {name} on for {ms} ms"),
    ("gpio_read", "read the pin {name}"),
    ("gpio_write", "set the pin {name} to {value}"),
    ("homeassistant_call", "have Home Assistant do {service} on {name}"),
    ("http_request", "send a request to {url}"),
    ("mqtt_publish", "publish {payload} to the MQTT topic {topic}"),
    ("send_message", "send the message {text}"),
    ("sensor_read", "read {name}"),
    ("shell", "run the command {command}"),
];

pub(super) fn step(number: u32, step: &Step, mode: Mode) -> String {
    // Every field is named, so that none can be approved unseen.
    let Step {
        title,
        body,
        tools,
        requires_confirmation,
        checkpoint,
        condition: only_if,
        call,
        wait,
        wait_for,
        acknowledge,
        escalate,
        set,
        timeout,
        retry,
        on_failure,
        on_timeout,
        next,
        when,
        switch,
        terminal,
        depends_on,
        allow_tools,
        deny_tools,
        agent,
        unsupported,
    } = step;
    let all = |names: &[String], joint| listed(names.iter().map(|it| quoted(it.as_str())), joint);
    let some = |names: &[String], joint| (!names.is_empty()).then(|| all(names, joint));
    let assign = |(name, value): (&String, &Value)| {
        format!("set the variable {} to {}", quoted(name.as_str()), quoted(value.clone()))
    };
    let deeds = [
        (*checkpoint || *requires_confirmation).then(|| "ask an owner whether to go on".into()),
        (step.needs_model() && mode != Mode::Deterministic)
            .then(|| "have the model do as this step says".into()),
        call.as_ref().map(deed),
        wait.map(|it| format!("wait {}", length(it))),
        wait_for.as_ref().map(|it| format!("wait until {}", condition(it))),
        acknowledge.as_deref().map(|it| format!("say {} and wait for a member to answer", quoted(it))),
    ];
    let mut deeds: Vec<_> = deeds.into_iter().flatten().chain(set.iter().map(assign)).collect();
    let (leads_on, guard) = (!step.is_routed(), step.guard(number));
    deeds.extend(next.or(terminal.then_some(Next::End)).filter(|_| leads_on).map(going));
    let only_if: String = only_if.iter().chain(guard).map(|it| format!("if {}, ", condition(it))).collect();

    let port = |Port { name, when, goto }: &Port| {
        let when = when.as_ref().map(|it| format!(" if {}", condition(it))).unwrap_or_default();
        format!("to step {goto} ({}){when}", quoted(name.as_str()))
    };
    let branch = (!leads_on).then(|| {
        let ports: Vec<_> = switch.iter().map(port).collect();
        let way = match ports.is_empty() {
            true => next.map_or("go on".into(), going),
            false => format!("go {}, or else end", ports.join(", or else ")),
        };
        let otherwise = if *terminal { "end" } else { "go on" };
        match when {
            Some(when) => format!("Afterwards, if {}, {way}; otherwise {otherwise}.", condition(when)),
            None => format!("Afterwards {way}."),
        }
    });
    let needed = listed(depends_on.iter().map(u32::to_string), "and");
    let more = [
        (!body.is_empty()).then(|| format!("Its text is {}.", quoted(body.as_str()))),
        timeout.map(|it| match acknowledge {
            Some(_) => format!("People have {} to answer.", length(it)),
            None => format!("It may take {}.", length(it)),
        }),
        some(escalate, "and then").map(|who| format!("With no answer, tell {who}.")),
        (acknowledge.is_some() && on_timeout.is_none()).then(|| "All are reminded until one answers.".into()),
        (*retry > 0).then(|| format!("If it fails, {}.", route(Route::Retry(*retry)))),
        on_timeout.map(|it| format!("If time runs out, {}.", route(it))),
        on_failure.map(|it| format!("If it {}fails, {}.", if *retry > 0 { "still " } else { "" }, route(it))),
        branch,
        when.as_ref()
            .filter(|_| leads_on && guard.is_none())
            .map(|it| format!("It makes no difference whether {}.", condition(it))),
        (!needed.is_empty()).then(|| format!("The run ends before it unless step {needed} was done.")),
        some(tools, "and").map(|it| format!("It suggests the tools {it}.")),
        allow_tools.as_ref().map(|it| format!("It may use only these tools: [{}].", all(it, "and"))),
        some(deny_tools, "or").map(|it| format!("It may not use {it}.")),
        agent.as_deref().map(|it| format!("It is for the agent {}.", quoted(it))),
        some(unsupported, "and").map(|it| format!("Rockpool can't obey {it}.")),
    ];
    let first = format!("{number}. {}: {only_if}{}.", quoted(title.as_str()), deeds.join(", then "));
    more.into_iter().flatten().fold(first, |all, it| format!("{all} {it}"))
}

fn going(next: Next) -> String {
    match next {
        Next::Step(step) => format!("go to step {step}"),
        Next::End => "end".into(),
    }
}

fn route(route: Route) -> String {
    match route {
        Route::Fail => "the run fails".into(),
        Route::Retry(count) => format!("try again, at most {}", times(count as usize)),
        Route::Goto(step) => going(Next::Step(step)),
        Route::Continue => "go on".into(),
        Route::End => "end".into(),
    }
}

fn deed(StepCall { tool, args }: &StepCall) -> String {
    let mut left = args.clone();
    let worded = DEEDS.iter().find(|it| it.0 == tool).and_then(|it| fill(it.1, &mut left));
    let (deed, left) = match worded {
        Some(deed) => (deed, &left),
        None => (format!("use the tool {}", quoted(tool.as_str())), args),
    };
    let pair =
        |(key, value): (&String, &Value)| format!("{} as {}", quoted(key.as_str()), quoted(value.clone()));
    if left.is_empty() { deed } else { format!("{deed}, with {}", listed(left.iter().map(pair), "and")) }
}

/// Takes the arguments that the sentence names. Nothing, if one is missing.
fn fill(sentence: &str, arguments: &mut Map<String, Value>) -> Option<String> {
    let piece = |(place, piece): (usize, &str)| match place % 2 {
        0 => Some(piece.into()),
        _ => arguments.shift_remove(piece).map(quoted),
    };
    sentence.split(['{', '}']).enumerate().map(piece).collect()
}
