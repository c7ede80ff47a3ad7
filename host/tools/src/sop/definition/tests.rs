use super::*;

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
