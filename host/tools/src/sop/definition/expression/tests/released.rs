//! Conditions that use only comparisons, `and` and `or`, against the rules that those have always had.

use std::cmp::Ordering;

use serde_json::{Value, json};

use crate::payload::as_text;
use crate::sop::definition::Condition;
use crate::sop::world::{Scope, World};

/// How each place is written, and where it is in the payload.
const PLACES: [(&str, &str); 9] = [
    ("$.a", "/a"),
    ("$['b']", "/b"),
    ("$.co2-level", "/co2-level"),
    ("$.list.0", "/list/0"),
    ("$.list[1].é", "/list/1/é"),
    ("$.in/out", "/in~1out"),
    ("$.a:b", "/a:b"),
    ("$.absent", "/absent"),
    ("", "/value"),
];
const NUMBERS: [&str; 8] = ["0", "1", "5", "-2.5", "+5", "05", "1e1", ".5"];
const QUOTED: [&str; 7] = ["\"5\"", "'on'", "“wide open”", "‘a and b’", "\"true\"", "'C:\\n'", "''"];
const UNQUOTED: [&str; 9] =
    ["on", "wide open", "true", "false", "error", "now", "not in", "light.hall", "o'clock"];

fn number(value: &Value) -> Option<f64> {
    let of_text = || value.as_str()?.trim().parse().ok();
    value.as_bool().map(f64::from).or(value.as_f64()).or_else(of_text)
}

/// None where it is an error.
fn expected(left: Option<&Value>, sign: &str, right: Option<Value>) -> Option<bool> {
    let (left, ranks) = (left?, !["==", "!="].contains(&sign));
    let order = match right? {
        Value::String(right) => (left.is_string() || !ranks).then(|| as_text(left).cmp(&right)),
        right => number(left).and_then(|it| it.partial_cmp(&right.as_f64()?)),
    };
    let is = |wanted: Ordering| order == Some(wanted);
    match sign {
        "!=" => Some(!is(Ordering::Equal)),
        _ if ranks && order.is_none() => None,
        _ => Some(
            sign.contains('=') && is(Ordering::Equal)
                || sign.contains('<') && is(Ordering::Less)
                || sign.contains('>') && is(Ordering::Greater),
        ),
    }
}

fn comparison(dice: &mut fastrand::Rng, payload: &Value) -> (String, Option<bool>) {
    let at = |pointer| payload.pointer(pointer).filter(|it| !it.is_null() || pointer == "/value");
    let (left, pointer) = dice.choice(PLACES).unwrap();
    let sign = dice.choice(["==", "!=", "<", "<=", ">", ">="]).unwrap();
    let (right, value) = match dice.u8(..if ["==", "!="].contains(&sign) { 4 } else { 3 }) {
        0 => dice.choice(NUMBERS).map(|it| (it, Some(json!(it.parse::<f64>().unwrap())))),
        1 => {
            dice.choice(QUOTED).map(|it| (it, Some(json!(it.trim_matches(['"', '\'', '“', '”', '‘', '’'])))))
        }
        2 => dice.choice(&PLACES[..8]).map(|(written, pointer)| {
            (*written, at(pointer).map(|it| number(it).map_or_else(|| json!(as_text(it)), Value::from)))
        }),
        _ => dice.choice(UNQUOTED).map(|it| (it, Some(json!(it)))),
    }
    .unwrap();
    let space = dice.choice(["", " "]).unwrap();
    ([left, sign, right].join(space), expected(at(pointer), sign, value))
}

#[test]
fn they_mean_what_they_did_alone_and_inside_a_larger_expression() {
    let values = json!([0, 1, 5, 5.0, -2.5, "5", " 10 ", "9", "on", "wide open", "error", "true", "", true, false,
        null, [1], {"b": 1, "a": 2}, "a and b", "C:\\n", "light.hall"]);
    let (mut dice, world, mut seen) = (fastrand::Rng::with_seed(21), World::default(), [0; 3]);
    for _ in 0..1500 {
        let mut any = || dice.choice(values.as_array().unwrap()).unwrap();
        let payload = json!({"a": any(), "b": any(), "co2-level": any(), "list": [any(), {"é": any()}],
            "in/out": any(), "a:b": any(), "value": any()});
        let (mut text, mut alternatives) = (String::new(), vec![Some(true)]);
        for index in 0..dice.usize(1..5) {
            let joint =
                if index == 0 { "" } else { dice.choice([" and ", " AND ", "&&", " or ", " || "]).unwrap() };
            if joint.contains(['o', '|']) {
                alternatives.push(Some(true));
            }
            let (written, holds) = comparison(&mut dice, &payload);
            text += &format!("{joint}{written}");
            // `and` stops at the first that does not hold, and `or` passes over an error if another holds.
            if let Some(last @ Some(true)) = alternatives.last_mut() {
                *last = holds;
            }
        }
        let holds = alternatives.contains(&Some(true));
        let outcome = (holds || !alternatives.contains(&None)).then_some(holds);
        seen[outcome.map_or(2, usize::from)] += 1;
        for text in
            [text.clone(), format!("not (not ({text})) and 1 + 1 == 2"), format!("(1 if {text} else 0) > 0")]
        {
            let condition: Condition = text.parse().unwrap();
            let scope = Scope { payload: &payload, outputs: &[], world: &world };
            assert_eq!(condition.holds(scope).ok(), outcome, "{text} of {payload}");
        }
    }
    assert!(seen.iter().all(|it| *it > 200), "{seen:?}");
}
