//! A provider's outage goes unnoticed, and a request's needs choose its model.

use std::time::Duration;

use rockpool_testkit::{Dialect, FAMILY, Model, OWNER, PIXEL, Reply, World, says};

use crate::{ask, stopped};

/// Adds the provider `spare`, on a server of its own and in the other dialect.
fn with_spare(table: &str, toml: &str) -> (World, Model) {
    let (mut world, spare) = (stopped(), Model::start());
    let url = spare.url(Dialect::OpenAi);
    world.configure("providers.spare", &format!("kind = 'openai'\nmodel = 'spare'\nbase_url = '{url}'"));
    world.configure("providers.spare", "api_key = '${MODEL_KEY}'\nimages = true");
    world.configure(table, toml);
    spare.answers(|_| Reply::text("Spare."));
    (world, spare)
}

fn with_fallback() -> (World, Model) {
    let (mut world, spare) = with_spare("assistant", "fallback = ['spare']");
    world.start();
    (world, spare)
}

#[test]
fn an_outage_is_answered_by_the_fallback_and_the_failing_provider_rests() {
    let (world, spare) = with_fallback();
    world.model.answers(|_| Reply::error(529, "Overloaded"));
    ask(&world, FAMILY, "@Rocky one");
    let tries = world.model.requests().len();
    ask(&world, FAMILY, "@Rocky two");
    assert_eq!(world.telegram.texts(FAMILY), ["Spare.", "Spare."]);
    assert_eq!((tries, world.model.requests().len()), (2, 2));
    assert!(world.telegram.texts(OWNER).is_empty() && spare.violations().is_empty());
}

#[test]
fn a_long_wait_is_not_sat_out_when_there_is_a_fallback() {
    let (world, _spare) = with_fallback();
    world.model.answers(|_| Reply::error(429, "Slow down").header("retry-after", "60"));
    ask(&world, FAMILY, "@Rocky hello");
    assert_eq!((world.telegram.texts(FAMILY), world.model.requests().len()), (vec!["Spare.".into()], 1));
}

#[test]
fn the_owner_hears_once_of_a_bad_key_that_the_fallback_hides() {
    let (mut world, _spare) = with_fallback();
    world.model.answers(|_| Reply::error(401, "invalid x-api-key"));
    ask(&world, FAMILY, "@Rocky one");
    world.telegram.wait_for_text(OWNER, "providers.main.api_key");
    world.restart();
    ask(&world, FAMILY, "@Rocky two");
    assert_eq!((world.telegram.texts(FAMILY).len(), world.telegram.texts(OWNER).len()), (2, 1));
}

#[test]
fn a_failure_in_mid_stream_repeats_no_tool_and_duplicates_no_text() {
    let (world, spare) = with_fallback();
    let broken = Reply::text("The answer is").slow(Duration::from_millis(20)).cut_off();
    world.model.will([Reply::shell("echo ran >> log"), broken]);
    ask(&world, FAMILY, "@Rocky go");
    assert_eq!(world.telegram.texts(FAMILY), ["Spare."]);
    assert_eq!(world.read("groups/family/log").unwrap(), "ran\n");
    let asked = spare.wait_for_request(1);
    assert!(
        asked.tool_results().len() == 1 && !asked.mentions("The answer is") && spare.violations().is_empty()
    );
}

#[test]
fn a_request_that_is_itself_at_fault_goes_to_no_fallback() {
    let (world, spare) = with_fallback();
    world.model.answers(|_| Reply::error(400, "messages: malformed"));
    world.telegram.post(says(FAMILY, "@Rocky hello"));
    world.wait_for_log("is failed");
    assert!(spare.requests().is_empty());
}

#[test]
fn a_photo_goes_to_the_vision_route_and_text_does_not() {
    let (mut world, spare) = with_spare("routes", "vision = 'spare'");
    world.configure("providers.main", "images = false");
    world.start();
    ask(&world, FAMILY, "@Rocky hello");
    assert!(spare.requests().is_empty());
    world.telegram.post(says(FAMILY, "@Rocky look").photo(PIXEL));
    assert!(spare.wait_for_request(1).mentions("data:image/"));
}

#[test]
fn a_summary_goes_to_the_cheap_route() {
    let (mut world, spare) = with_spare("routes", "cheap = 'spare'");
    world.start();
    for text in ["@Rocky the gate code is 4711", "@Rocky two", "@Rocky three"] {
        ask(&world, FAMILY, text);
    }
    ask(&world, FAMILY, "/compact");
    assert!(spare.requests().is_empty());
    assert!(ask(&world, FAMILY, "@Rocky four").mentions("Spare."));
    assert!(spare.wait_for_request(1).mentions("4711"));
}

#[test]
#[ignore = "needs bubblewrap and curl"]
fn a_program_in_the_sandbox_reaches_the_reasoning_route_by_name_or_by_thinking() {
    let (mut world, spare) = with_spare("routes", "reasoning = 'spare'");
    world.configure("sandbox", "backend = 'bubblewrap'");
    world.start();
    let call = |fields: &str| {
        let body =
            format!(r#"{{{fields},"max_tokens":2000,"messages":[{{"role":"user","content":"hard"}}]}}"#);
        format!("curl -s $ANTHROPIC_BASE_URL/v1/messages -d '{body}'; ")
    };
    let thinking = r#""model":"x","thinking":{"type":"enabled","budget_tokens":1024}"#;
    world
        .model
        .will([Reply::shell(&[r#""model":"reasoning""#, thinking, r#""model":"spare""#].map(call).concat())]);
    let results = ask(&world, FAMILY, "@Rocky think").tool_results();
    assert_eq!((results[0].matches("Spare.").count(), spare.requests().len()), (2, 2), "{results:?}");
}

#[test]
fn a_fallback_or_route_must_name_a_provider() {
    for (table, toml) in [("assistant", "fallback = ['spar']"), ("routes", "cheap = 'spar'")] {
        let error = with_spare(table, toml).0.fails(&["config", "check"]);
        assert!(error.contains("there is no [providers.spar]; did you mean `spare`?"), "{error}");
    }
}
