//! What an owner, or an agent that proposes a procedure, writes.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rockpool_tools::schedule::Cron;
use rockpool_tools::sop::definition::{Condition, Definition, Files, Step, StepCall, literal, template};
use rockpool_tools::sop::variables;
use rockpool_tools::sop::world::{Scope, World};
use serde_json::{Map, json};

use crate::{Target, dice, has_exact_numbers};

fn in_scope<T>(read: impl FnOnce(Scope) -> T) -> T {
    let payload = json!({"a": [1, {"b": "{{$.n}}"}], "n": -2.5, "on": true, "value": "7"});
    let http = "HTTP 200 OK\nData\n<web-0>\nlink: a\n\n{\"status\": [1]}\n</web-0>";
    let outputs = [Some(r#"{"a": 1}"#.into()), None, Some("text\n".into()), Some(http.into())];
    let mut world = World::default();
    world.topic = Some("a/b".into());
    world.variables.insert("n".into(), json!(1));
    read(Scope { payload: &payload, outputs: &outputs, world: &world })
}

/// An input is SOP.md, or SOP.toml and SOP.md with `===` between them.
pub const PROCEDURE: Target = Target {
    name: "procedure",
    check: procedure,
    seeds: &[
        "[sop]\ngroup = 'main'\nchat = 'telegram:1'\nmode = 'Step by step'\nmax_concurrent = 2\n\
         [[triggers]]\ntype = 'mqtt'\ntopic = 'a/+/#'\ncondition = '> 1'\n[[triggers]]\ntype = 'webhook'\npath = 'a/b'\n\
         [[triggers]]\ntype = 'peripheral'\nboard = 'a'\nsignal = 'b'\n===# Steps\n1. A",
        "## Steps\n1. **A** — b\n   - tools: `a`, b\n   - kind: checkpoint\n   ```\n   2. c\n   ```\n<!--\n-->\n\
         2) __B__: c\n   - requires_confirmation: yes\n   - if: steps.1.a < $.n or $.on == 'a'\n",
        "## Steps\n1. A\n- call: shell {\"command\": \"a {{{{\",\n\"env\": {\"A\": \"{{$.a.0}}\"}}\n\
         2. B\n- call: `a` {\"b\": [\"{{ steps.1 }}\", 0.1, 1e-7]}\n",
        "## Steps\n1. A\n- wait_for: vars.n > 1\n- timeout: 5m\n- on_timeout: goto:2\n- set: {\"n\": \"{{$.n * 2}}\"}\n\
         2. B\n- acknowledge: {{trigger.topic}}\n- escalate: A, B\n## On failure\n1. C\n- wait: 1s\n- next: end\n",
    ],
};

/// An error names its file. What was read keeps its digest when stored, and does the same when written out.
fn procedure(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (manifest, steps) = text.split_once("===").unwrap_or(("[sop]", &text));
    let files = Files { manifest: manifest.into(), steps: steps.into() };
    let read = match files.parse("a") {
        Ok(read) if has_exact_numbers(&read) => read,
        Ok(_) => return,
        Err(error) => {
            assert!(error.to_string().starts_with("SOP."), "{error:#}");
            return drop(files.quote(error));
        }
    };
    assert_eq!(Definition::from_stored(&read.to_stored()).unwrap().digest(), read.digest());
    for (_, step) in read.all_steps() {
        in_scope(|scope| drop(variables::fill(&step.set, scope)));
        in_scope(|scope| drop(step.condition.as_ref().map(|it| it.holds(scope))));
        in_scope(|scope| drop(step.call.as_ref().map(|it| it.input(scope))));
    }
    // Writing tidies what is only prose.
    let acts = |it: Definition| {
        let bare = |step| Step { title: String::new(), body: String::new(), tools: Vec::new(), ..step };
        let all = |steps: Vec<Step>| steps.into_iter().map(bare).collect();
        Definition { steps: all(it.steps), on_failure: all(it.on_failure), ..it }
    };
    let written = Files::of(&read).unwrap();
    // A long one may outgrow the limit of a file.
    if input.len() < 4096 {
        assert_eq!(acts(written.parse("a").unwrap()), acts(read), "{written}");
    }
}

pub const CONDITION: Target = Target {
    name: "condition",
    check: condition,
    seeds: &[
        "$.a[1].b == “a” AND steps.1.a >= -2e3 || != on && steps.3 < 'u' or $.n > $.value",
        "a {{ $.a.1 }} {{{{ {{steps.3}}",
        "not (1 < -$.n ** 2 // vars.n <= 9) or $['a'][-1].b | default('a') ~ 1.5 in ['a', null] and steps.4.body is defined",
        "{{ max($.n/2, $.value | float(0)) | round(1) if $.on else trigger.topic.split('/')[vars.n] | replace('b', 'cc') }}",
        "now.time >= '6:30' and now.weekday in ('Sat', 'sun') and age('a') > 1 and devices[trigger.device].b == on",
    ],
};

/// The same text as a condition and as a template.
fn condition(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Ok(condition) = text.parse::<Condition>() {
        in_scope(|scope| condition.holds(scope)).ok();
        assert_eq!(condition.to_string().parse::<Condition>().unwrap(), condition);
    }
    in_scope(|scope| template::fill_text(&text, scope));
    let call = |value| StepCall { tool: "a".into(), args: Map::from_iter([("a".into(), value)]) };
    in_scope(|scope| call(json!(text)).input(scope)).ok();
    let quoted = call(literal(&json!(text)).unwrap());
    assert_eq!(in_scope(|scope| quoted.input(scope)).unwrap(), json!({"a": text}));
}

pub const CRON: Target = Target {
    name: "cron",
    check: cron,
    seeds: &["30 2 * * *", "0 */15 1-3,22 ? JAN-oct sun#2", "5/7 * L * 5L", "0 0 15W 2 +1", "@daily"],
};

/// Around a change of the clocks, each time is later than the last, and is found from just before it too.
fn cron(input: &[u8]) {
    let Ok(cron) = String::from_utf8_lossy(input).parse::<Cron>() else { return };
    assert_eq!(cron.to_string().parse::<Cron>().unwrap(), cron);
    let (zone, mut dice) = (TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), dice(input));
    let change: Timestamp = dice.choice(["2027-03-28T01:00Z", "2027-10-31T01:00Z"]).unwrap().parse().unwrap();
    let mut at = change + SignedDuration::from_secs(dice.i64(-7200..3600));
    for _ in 0..3 {
        let next = cron.next_after(at, &zone).unwrap();
        assert!(next > at, "{next} after {at}");
        assert_eq!(cron.next_after(next - SignedDuration::from_secs(1), &zone), Some(next), "after {at}");
        at = next;
    }
}
