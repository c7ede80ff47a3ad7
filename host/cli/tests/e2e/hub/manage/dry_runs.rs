//! Last week's history, put to a procedure.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::super::charts::remember;
use super::{has, house, write};

#[test]
fn a_week_is_replayed_with_holds_variables_and_branches_and_no_effect() {
    let (mut world, board) = house();
    world.configure("assistant", "latitude = 0.0\nlongitude = 0.0");
    world.succeeds(&["sop", "list"]);
    let start = Timestamp::from_second((Timestamp::now().as_second() / 3600 - 200) * 3600).unwrap();
    // Cold before the week, for six minutes, twice for long, and once while it was unavailable.
    let readings = [
        (0.0, 1),
        (1.0, 20),
        (50.0, 4),
        (50.1, 20),
        (60.0, 4),
        (61.0, 3),
        (62.0, 21),
        (90.0, 2),
        (91.0, 20),
        (120.0, 4),
    ];
    let states = readings.map(|(hour, value)| (hour, json!({"value": value})));
    let outage = [(120.05, Value::Null), (130.0, json!({"value": 19}))];
    remember(&world, "hardware/lounge", start.as_millisecond(), states.into_iter().chain(outage));
    let dry_run = |name: &str, manifest: &str, steps: &[&str]| {
        write(&world, name, manifest, steps);
        let tried: Value =
            serde_json::from_str(&world.succeeds(&["sop", "dry-run", name, "--json"])).unwrap();
        (tried["fired"].clone(), tried["firings"].clone(), world.succeeds(&["sop", "dry-run", name]))
    };
    let (lounge, say) =
        ("[[triggers]]\ntype = 'device'\nname = 'lounge'", r#"call: send_message {"text": "Cold"}"#);

    let (_, firings, said) =
        dry_run("held", &format!("{lounge}\ncondition = '$.value < 5'\nfor = '10m'"), &[say]);
    let after = |minutes| json!({"at": start + jiff::SignedDuration::from_mins(minutes), "device": "lounge"});
    assert_eq!(firings, json!([after(60 * 60 + 10), after(90 * 60 + 10)]));
    has(
        &said,
        &["Last week this would have fired 2 times: ", "Unavailable, or silent past its max_age: \"lounge\""],
    );
    assert_eq!(dry_run("edge", &format!("{lounge}\ncondition = '$.value < 5'\nedge = true"), &[say]).0, 4);
    let (fired, _, said) =
        dry_run("cooling", &format!("cooldown_secs = 86400\n{lounge}\ncondition = '$.value < 5'"), &[say]);
    assert_eq!(fired, 3);
    has(&said, &["2 events would have been passed over"]);

    let put_off = format!("cooldown_secs = 39600\n{lounge}\ncondition = '$.value < 5'\nedge = true");
    let firings = dry_run("put-off", &put_off, &["wait: 30m"]).1;
    assert_eq!(firings, json!([50 * 60, 61 * 60 + 30, 90 * 60, 120 * 60].map(after)));

    let warmed = format!("{lounge}\nafter = '$.value < 5'\ncondition = '$.value > 10'\nfor = '30m'");
    assert_eq!(dry_run("warmed", &warmed, &[say]).0, 4);
    // Only the clock makes this true, and it was so already as the week began.
    let silent = format!("{lounge}\ncondition = 'age(\"lounge\") > 25 * 3600'\nedge = true");
    let hours = [87, 116, 155].map(|hour| after(hour * 60 + 1));
    assert_eq!(dry_run("silent", &silent, &[say]).1, json!(hours));

    let heat = "if: $.value < 5 and not (vars.on | default(false))\nset: {\"on\": true}\ncall: device_set {\"name\": \"heater\", \"state\": 1}";
    let steps = [
        heat,
        "if: $.value > 20\nset: {\"on\": false}",
        "call: shell {\"command\": \"date\"}",
        "if: steps.3 == 1\nwait: 1m",
    ];
    let told = [
        "fired 9 times, lastly",
        "Step 1, \"Step 1\", would have run 2 times.",
        "Step 2, \"Step 2\", would have run once.",
        "From step 4 on",
    ];
    has(&dry_run("band", lounge, &steps).2, &told);

    let branch = ["if: $.absent > 1\nwait: 1s\non_failure: goto:3", say, say];
    let said = dry_run("branch", lounge, &branch).2;
    assert!(
        said.contains("2\", would never have run") && !said.contains("Step 3") && !said.contains("failed"),
        "{said}"
    );
    let timer = format!("admission_policy = 'restart'\n{lounge}");
    has(&dry_run("timer", &timer, &["wait: 2h", say]).2, &["From step 1 on"]);
    let circles = "[[triggers]]\ntype = 'cron'\nexpression = '* * * * *'";
    let (_, firings, said) = dry_run("circles", circles, &["wait: 1s\nnext: 1"]);
    has(&said, &["From step 1 on", "The rest of the week is too much"]);
    assert_eq!(firings.as_array().unwrap().len(), 100);

    let daily = "[[triggers]]\ntype = 'cron'\nexpression = '0 7 * * *'\n[[triggers]]\ntype = 'webhook'\npath = 'bell'";
    has(
        &dry_run("daily", daily, &[say]).2,
        &["fired 7 times", "No history is kept for \"webhook /sop/bell\""],
    );
    let dusk = format!("{daily}\n[[triggers]]\ntype = 'sun'\nevent = 'sunset'\noffset = '-15m'");
    let at_dusk = format!("if: trigger.type == 'sun' and $.event == 'sunset'\n{say}");
    let told = dry_run("dusk", &dusk, &[&at_dusk]).2;
    has(&told, &["fired 14 times", "would have run 7 times"]);
    let (fired, _, said) = dry_run("blind", "[[triggers]]\ntype = 'device'\nname = 'safe'", &[say]);
    assert!(fired.is_null() && said.contains("There is no history to try this on"), "{said}");
    write(&world, "hasty", "[[triggers]]\ntype = 'cron'\nexpression = '* * * * * *'", &[say]);
    has(
        &world.succeeds(&["sop", "dry-run", "hasty"]),
        &["fired 50000 times", "The rest of the week is too much"],
    );

    assert!(board.writes(5).is_empty() && world.telegram.sent(rockpool_testkit::FAMILY).is_empty());
    has(&world.succeeds(&["sop", "runs"]), &["Nothing has run yet"]);
    assert!(!world.succeeds(&["sop", "explain", "band"]).contains("The variable"));
}

#[test]
fn only_so_many_devices_are_replayed() {
    let (mut world, _board) = house();
    let sensor = |number| {
        format!("s{number} = {{ path = {:?}, groups = ['family'] }}\n", world.home().join("reading"))
    };
    let sensors: String = (0..201).map(sensor).collect();
    world.configure("hardware.sensors", &sensors);
    write(&world, "all", "[[triggers]]\ntype = 'device'\nname = 's*'", &["wait: 1s"]);
    has(&world.succeeds(&["sop", "dry-run", "all"]), &["Only 200 of its 201 devices"]);
}
