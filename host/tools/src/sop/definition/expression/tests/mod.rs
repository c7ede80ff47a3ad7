//! Conditions and templates, by example.

mod released;

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::devices::{Described, Devices, Origin, SensorFailed};
use crate::sop::definition::{Condition, StepCall, literal, template};
use crate::sop::world::{Scope, World};

/// A Saturday evening in summer, at 22:30 in London.
fn in_scope<T>(read: impl FnOnce(Scope) -> T) -> T {
    let (devices, now) = (Devices::default(), "2027-07-03T21:30Z".parse::<Timestamp>().unwrap());
    let described = |(name, group): (&str, &str)| Described {
        see: vec![group.into()],
        max_age: Some(Duration::from_secs(3600)),
        ..Described::new(name, Origin::Mqtt)
    };
    let all = [("Living room", "family"), ("lamp", "family"), ("attic", "family"), ("safe", "main")];
    devices.declare(Origin::Mqtt, all.map(described).into());
    let mut world = World::in_london(&devices, now);
    world.replay(
        "Living room",
        json!({"temperature": 21.0, "battery": null}),
        now - SignedDuration::from_mins(2),
    );
    world.replay("lamp", json!({"state": "OFF", "value": 1}), now);
    world.replay("attic", json!({"temperature": 3}), now - SignedDuration::from_hours(2));
    world.replay("safe", json!({"open": true}), now);
    (world.topic, world.device) = (Some("home/hall/leak".into()), Some("lamp".into()));
    world.variables = json!({"n": 2, "wake": "6:30", "mode": "wide open"}).as_object().unwrap().clone();
    let payload = json!({"temp": 4, "text": "10", "state": "wide open", "on": true, "list": [1, {"a": 2}], "value": 1,
        "battery": null, "PM2.5": 12, "v": 1.0, "power": 1500, "action": "none", "say": "\"{{steps.3}}\"", "up": "../a"});
    let http =
        format!("HTTP 404 Not Found\n{}", rockpool_ipc::web::frame("\n{\"status\": 200, \"x\": [7]}", ""));
    let outputs =
        [Some(r#"{"value": 3.5}"#.into()), None, Some("12\n".into()), Some(http), Some("a".repeat(900_000))];
    read(Scope { payload: &payload, outputs: &outputs, world: &world })
}

fn holds(condition: &str) -> Result<bool> {
    let condition: Condition = condition.parse()?;
    in_scope(|scope| condition.holds(scope))
}

fn input(args: Value) -> Result<Value> {
    let call = StepCall { tool: "tool".into(), args: args.as_object().unwrap().clone() };
    call.names()?;
    in_scope(|scope| call.input(scope))
}

/// Each is said with its cause.
fn all_fail<T: std::fmt::Debug>(cases: &[(&str, &str)], attempt: impl Fn(&str) -> Result<T>) {
    let said = |text| attempt(text).map_or_else(|error| format!("{error:#}"), |it| format!("gave {it:?}"));
    let wrong: Vec<_> =
        cases.iter().map(|it| (it.0, it.1, said(it.0))).filter(|it| !it.2.contains(it.1)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn what_people_write_holds_and_its_negation_does_not() {
    let all = r#"$.temp < 5 ; $.text > 9 ; > 0 ; $.state == wide open ; steps.3 == 12 ; $.on ; $.on == True ;
        $.absent == 1 || steps.1.value < $.temp ; $.absent + 1 > 2 or $.temp == 4 ; !($.temp > 5) && $.on ;
        $.battery == null ; $.absent is none ; $.temp is defined ; $.temp != None ; $.action == none ; $.action != null ;
        $.battery | default(100) > 20 ; $.battery | float | round(1) | default(0) == 0 ; $.state | float(7) == 7 ;
        steps.2.x | default(true) ; $["PM2.5"] == 12 ; $.list[-1].a == 2 ; $.list[vars.n - 2] == 1 ; "temp" in $ ;
        $.text * 2 == 20 ; 0.1 + 0.2 == 0.3 ; $.power/1000 > 1.4 ; ($.temp - 6) | abs == 2 ; -$.temp < 0 ; 3 < $.temp < 5 ;
        2 + 3 * 2 ** 2 == 14 ; max($.temp, $.text) == 10 ; 5 > $.temp ; $.text in [5, 10] ; $.battery in [0, null] ;
        $.state not in ("shut", "ajar") ; "wide" in $.state ; $.state.startswith("wide") ; $.state == vars.mode ;
        $.action != step.completed ; $.action != device.status.changed ;
        devices["living ROOM"].temperature > 20 ; not devices.lamp.state ; devices.lamp.state == OFF ;
        devices.lamp.value == true ; devices[trigger.device].state | lower == "off" ; age("Living room") == 120 ;
        age(devices.attic) > 3600 ; not available("attic") ; devices.attic.temperature < 5 or $.on ;
        not available("attic") or devices.attic.temperature < 5 ; devices["Living room"].battery == null ;
        now.time >= "22:00" ; now.time > "6:30" ; now.time > vars.wake ; "22:00" <= now.time < 23:00 ; now.hour == 22 ;
        now.time == "22:30:00" ; now.weekday in ["sat", "Sunday"] ; now.weekday > "Fri" ; now.weekday == Saturday ;
        now.date >= "2027-07-01" ; not sun.up ; trigger.topic.split("/")[1] == "hall" ; vars.told == null ;
        steps.4.status == 404 ; steps.4.body.status == 200 ; steps.4.x.0 == 7 ; error is not defined"#;
    let all = all.split(';').map(str::trim);
    let outcomes = all.map(|it| (it, holds(it), holds(&format!("not ({it})"))));
    let wrong: Vec<_> = outcomes.filter(|it| !matches!(it, (_, Ok(true), Ok(false)))).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(holds("{{ $.temp < 5 }}").unwrap());
}

#[test]
fn a_mistake_is_refused_with_its_fix_when_it_is_read() {
    let (deep, long) = (format!("{}1{} > 0", "(".repeat(11), ")".repeat(11)), "1 + ".repeat(300));
    let cases = [
        ("$.temp < 4,5", "not a number"),
        ("$.temp == 4°C", "not a number"),
        ("$.temp < NaN", "`NaN` names no value"),
        ("$.temp = 4", "compare with =="),
        ("$.temp < 5 and", "a value is missing at the end"),
        ("($.temp < 5", "`)` is missing"),
        ("temp < 5", "write $.key for the payload"),
        ("device.lamp.state == 'ON'", "did you mean `devices`?"),
        ("$.temp == var.limit", "write vars"),
        ("$.temp == step.1.value", "write steps"),
        ("$.temp == device.Hall.temperature", "write devices"),
        ("states('lamp') == 'on'", "write devices["),
        ("now().hour > 5", "write now.time"),
        ("now.tim > '6:00'", "has only now.time"),
        ("trigger.payload.a > 1", "the payload is $"),
        ("$.temp | rund(1) > 1", "use round"),
        ("$.temp | replace('a') > 1", "needs 2"),
        ("now.time > 22", "not a time of day"),
        ("now.time < '25:00'", "not a time of day"),
        ("now.weekday < 5", "not a weekday"),
        ("now.month == 'July'", "not a number"),
        ("age('lamp') > '10m'", "not a number"),
        ("$.state == 'ajar' or 'on'", "compare each value"),
        ("$.on ? 1 : 0", "a if test else b"),
        ("$.temp if $.on", "needs an `else`"),
        ("'a' * 10**9", "not a number"),
        ("range(10**9) | length > 0", "`range` names no value"),
        (&deep, "may nest 10 deep"),
        (&long, "may have 1024 bytes"),
    ];
    all_fail(&cases, str::parse::<Condition>);
}

#[test]
fn a_value_that_is_missing_or_of_another_shape_is_named() {
    let cases = [
        ("$.absent != 1", "no value at $.absent: the payload has temp, text, state"),
        ("not $.absent", "no value at $.absent"),
        ("$.absent == 1 or $.temp == 5", "no value at $.absent"),
        ("$.battery < 20", "it is null"),
        ("$.temp-1 > 0", "put spaces around the -"),
        ("$.list.5 > 0", "$.list is a list of 2"),
        ("$.state < 5", "can't be compared"),
        ("$.state", "neither true nor false"),
        ("$.state + 1 > 0", "to join text, use ~"),
        ("$.list * 1000000000 == 1", "is not a number"),
        ("1 / ($.temp - 4) > 0", "unable to calculate 1 / 0"),
        ("10.0 ** 400 > 0", "too large"),
        ("steps.2 == 1", "step 2 did not run"),
        ("steps.4.y == 1", "the answer was HTTP 404: there is no value at steps.4.y"),
        ("vars.told == true", "`| default(…)`"),
        ("devices.lamp == 'ON'", "is several values"),
        ("devices.lamp.brightness > 1", "devices.lamp has state, value"),
    ];
    all_fail(&cases, holds);
    let unseen = format!("{:#}", holds("devices.safe.open | default(true)").unwrap_err());
    assert_eq!(
        unseen.replace("safe", "sack"),
        format!("{:#}", holds("devices.sack.open | default(true)").unwrap_err())
    );
}

#[test]
fn nothing_hides_a_failed_sensor_but_an_or_that_holds() {
    for condition in [
        "devices.attic.temperature < 5",
        "not (devices.attic.temperature + 1) | round > 5",
        "devices.attic.temperature | default(0) < 5",
        "devices.attic.temperature | float(0) < 5",
        "devices.attic.temperature == null",
        "devices.attic.temperature < 5 or $.absent > 1",
    ] {
        let error = holds(condition).unwrap_err();
        assert_eq!(
            error.downcast_ref::<SensorFailed>().map(|it| it.name.as_str()),
            Some("attic"),
            "{condition}"
        );
    }
    assert!(input(json!({"text": "a {{devices.attic.temperature}}"})).unwrap_err().is::<SensorFailed>());
}

#[test]
fn work_and_memory_are_bounded() {
    let doubling = format!("$.state{} == 1", " | replace('e', 'eeeeeeee')".repeat(30));
    let many = format!("[{}] | length > 0", ["steps.5"; 100].join(","));
    all_fail(&[(&doubling, "too much work or memory"), (&many, "over 8 MiB")], holds);
    let twice = input(json!({"text": "{{steps.5}}{{steps.5}}"})).unwrap_err();
    assert!(format!("{twice:#}").contains("over 1 MiB"));
    // The longest and the deepest that are allowed fit a thread's stack.
    let deepest =
        (0..10).fold("1".to_owned(), |inside, _| format!("0 < 1 + '0' ~ 1 * ({inside}) | int < 9 and true"));
    assert!(holds(&deepest).unwrap());
    assert!(holds(&format!("{}1>0", "1+".repeat(510))).unwrap());
    assert!(holds(&format!("1{}>0", "|abs".repeat(255))).unwrap());
}

#[test]
fn a_template_gives_data_of_the_right_type_and_is_filled_once() {
    let args = json!({"value": "{{ $.value }}", "text": "{{steps.3}}", "env": {"N": "{{vars.n+1}}"}, "half": "{{$.temp / 2}}",
        "all": ["{{steps.1.value}}° {{$.say}}", "{{ $.say ~ '' }}", "{{$.battery | default(null)}}", "{{$.temp > 1}}"]});
    let filled = json!({"value": 1, "text": "12", "env": {"N": "3"}, "half": 2,
        "all": ["3.5° \"{{steps.3}}\"", "\"{{steps.3}}\"", null, true]});
    assert_eq!(input(args).unwrap(), filled);
    let braces = json!({"command": "echo {{.Name}} {{{ {{{{$.n}}"});
    assert_eq!(input(literal(&braces).unwrap()).unwrap(), braces);
    for (template, text) in [
        ("{{21.1 + 0.2}} {{10 / 2}} {{(21.3 - 21.1) * 10}} {{21.04 | round(1)}}", "21.3 5 2 21"),
        (
            "{{$.v}} {{devices['Living room'].temperature}} {{$.power/1000}} {{(2 / 3) | round(2)}}",
            "1.0 21 1.5 0.67",
        ),
        (
            "{{'cold' if $.temp < 5 else 'warm' if $.absent else 'hot'}} {{$.name or 'someone'}}",
            "cold someone",
        ),
        ("{{$.on ~ ' ' ~ 3 / 1}} {{$.list}} {{[1.0, 'a'] | join(', ')}}", r#"true 3 [1,{"a":2}] 1, a"#),
        ("{{$.battery}}, {{$.battery | round}} %", "unknown, unknown %"),
        (
            "{{now.weekday}} {{now.date}} {{now.time}} {{trigger.device | title}}",
            "Saturday 2027-07-03 22:30 Lamp",
        ),
    ] {
        assert_eq!(input(json!({"text": template})).unwrap()["text"], text);
    }
    let cases = [
        (r#"{"text": "{{$.absent}}"}"#, "no value at $.absent"),
        (r#"{"state": "{{$.battery}}"}"#, "is null"),
    ];
    all_fail(&cases, |args| input(serde_json::from_str(args)?));
    let alarm = in_scope(|scope| template::fill_text("Water at {{trigger.device}}, {{$.depth}} cm", scope));
    assert_eq!(alarm, "Water at lamp, unknown cm");
}

#[test]
fn a_value_stays_in_its_place_in_an_address_a_path_or_a_topic() {
    let args = json!({"url": "http://h/{{$.up | upper}}?q={{$.state ~ '&'}}", "topic": "copy/{{trigger.topic}}/{{$.temp}}"});
    let filled = json!({"url": "http://h/..%2FA?q=wide%20open%26", "topic": "copy/home/hall/leak/4"});
    assert_eq!(input(args).unwrap(), filled);
    let cases = [
        (r#"{"path": "logs/{{$.up | lower}}"}"#, "must be one name"),
        (r#"{"topic": "home/{{$.up}}/set"}"#, "must be one level"),
        (r#"{"url": "{{ 'http://h/' ~ $.up }}"}"#, "outside the braces"),
        (r#"{"path": "{{ ['logs', $.up] | join('/') }}"}"#, "outside the braces"),
    ];
    all_fail(&cases, |args| input(serde_json::from_str(args)?));
}

#[test]
fn a_condition_tells_what_it_names_and_what_it_ranks() {
    let text =
        "$.t < devices.a.limit + vars.gap and ($.b | default(0)) == steps.2.x or age('c') > 5 and sun.up";
    let condition: Condition = text.parse().unwrap();
    let (names, ranked) = (condition.names(), condition.ranked());
    assert_eq!(
        json!([names.devices, names.fields, names.variables, names.steps]),
        json!([["a", "c"], ["t"], ["gap"], [2]])
    );
    assert_eq!(
        json!([ranked.device_fields, ranked.steps, ranked.payload]),
        json!([[["a", "limit"]], [], true])
    );
    assert!(names.sun && names.clock && !names.error && !ranked.sun);
}

#[test]
fn what_comes_from_a_device_whose_name_is_worked_out_can_be_told() {
    let call =
        json!({"env": {"A": "{{$.state}}: {{devices[trigger.device].state}}", "B": "{{devices[$.up].x}}"}});
    assert_eq!(in_scope(|scope| template::of_unnamed_devices(&call, scope)), ["OFF"]);
}
