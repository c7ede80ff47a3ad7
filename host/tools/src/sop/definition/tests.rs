use super::*;

fn outputs() -> [Option<String>; 3] {
    [Some(r#"{"value": 3.5}"#.into()), None, Some("12\n".into())]
}

#[test]
fn a_condition_holds_fails_or_says_why_it_cannot_tell() {
    let payload =
        json!({"temp": 4, "text": "10", "state": "wide open", "on": true, "list": [1, {"a": 2}], "value": 1});
    for (condition, expected) in [
        ("$.temp < 5", "true"),
        ("$.temp>=4.5", "false"),
        ("$.text > 9", "true"),
        ("> 0", "true"),
        ("$.state == wide open", "true"),
        ("$.state != 'a and b' AND $.on == \"true\"", "true"),
        ("$.on == true && $.on == 1 && $.state != 0", "true"),
        ("$.list[1].a == 2 and $.list.0 == 2", "false"),
        ("$.temp == 4 or $.temp == 5 and $.on == false", "true"),
        ("$.absent == 1 || steps.1.value < $.temp", "true"),
        ("steps.3 == 12", "true"),
        ("$.absent != 1", "no value at $.absent"),
        ("$.state < 5", "can't be compared"),
        ("steps.2 == 1", "step 2 did not run"),
        ("$.temp < 4,5", "not a number"),
        ("$.temp < NaN", "not a number"),
        ("$.temp == 4°C", "not a number"),
        ("$.temp = 4", "compare with"),
        ("$.temp < 5 and", "compare with"),
        ("temp < 5", "names no value"),
        ("($.temp < 5)", "names no value"),
    ] {
        let holds = condition
            .parse()
            .and_then(|it: Condition| it.holds(Scope { payload: &payload, outputs: &outputs() }));
        let said = holds.map_or_else(|error| format!("! {error:#}"), |it| it.to_string());
        assert!(
            said.contains(expected) && said.starts_with('!') == expected.contains(' '),
            "{condition}: {said}"
        );
    }
}

#[test]
fn a_template_gives_data_of_the_right_type_and_is_filled_once() {
    let payload = json!({"n": 1, "say": "\"{{steps.3}}\""});
    let input = |args: Value| {
        let call = StepCall { tool: "tool".into(), args: args.as_object().unwrap().clone() };
        call.input(Scope { payload: &payload, outputs: &outputs() })
    };
    let args = json!({"value": "{{ $.n }}", "text": "{{steps.3}}", "env": {"N": "{{$.n}}"}, "all": ["{{steps.1.value}}° {{$.say}}"]});
    let filled = json!({"value": 1, "text": "12", "env": {"N": "1"}, "all": ["3.5° \"{{steps.3}}\""]});
    assert_eq!(input(args).unwrap(), filled);
    let braces = json!({"command": "echo {{.Name}} {{{ {{{{$.n}}"});
    assert_eq!(input(literal(&braces).unwrap()).unwrap(), braces);
    assert!(format!("{:#}", input(json!({"text": "a {{$.b}}"})).unwrap_err()).contains("no value at $.b"));
}

#[test]
fn topic_filters_match_as_a_broker_would() {
    for (filter, topic, expected) in [
        ("a/+/c", "a/b/c", true),
        ("a/+/c", "a//c", true),
        ("a/+", "a/b/c", false),
        ("a/+", "a", false),
        ("a/#", "a", true),
        ("a/#", "ab/c", false),
        ("#", "$SYS/load", false),
        ("$SYS/#", "$SYS/load", true),
    ] {
        assert_eq!(crate::sources::covers(filter, topic), expected, "{filter} {topic}");
    }
}

/// Approvals and unfinished runs outlive an upgrade only while these two forms stay as they are.
#[test]
fn the_stored_form_and_the_digest_do_not_change() {
    let stored = r#"{"v":1,"definition":{"name":"a","group":"main","mode":"supervised","max_concurrent":1,"triggers":[{"type":"cron","expression":"0 7 * * *","condition":"> 0"}],"steps":[{"title":"T","if":"$.a < 1","call":{"tool":"shell","args":{"command":"ls"}}}]}}"#;
    let definition = Definition::from_stored(stored).unwrap();
    assert_eq!(definition.to_stored(), stored);
    assert_eq!(Files::of(&definition).unwrap().parse("a").unwrap(), definition);
    assert_eq!(definition.digest(), "519fe5b881e220b22a9eff98785949f4afffd2bb23c762fc31d8ddad54655fcd");
}

#[test]
fn a_title_of_only_stars_is_written_so_that_it_can_be_read() {
    let read = Files { manifest: "[sop]".into(), steps: "## Steps\n1. **\n".into() }.parse("a").unwrap();
    assert_eq!(Files::of(&read).unwrap().parse("a").unwrap().steps[0].title, "Step");
}

#[test]
fn a_procedure_with_no_name_of_its_own_does_not_answer_to_an_empty_one() {
    assert_eq!(manifest::own_name("[sop]"), None);
    assert_eq!(manifest::own_name("[sop]\nname = \"Frost\"").as_deref(), Some("Frost"));
}
