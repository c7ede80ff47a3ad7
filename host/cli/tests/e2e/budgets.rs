//! No bug can run up a bill. The scripted model reports 100 tokens in and 10 out for each answer.

use rockpool_testkit::{FAMILY, Gate, OWNER, Reply, World, says};
use serde_json::Value;

use crate::{ask, stopped};

/// Each answer costs one dollar.
fn priced(table: &str, budget: &str) -> World {
    let mut world = stopped();
    world.configure("providers.main", "price = { input = 0, output = 100000 }");
    // Limits of its own take the place of its share, so it can reach the global ones.
    world.configure("groups.family.budget", "daily_usd = inf\nmonthly_usd = inf");
    world.configure(table, budget);
    world.start();
    world
}

fn told(world: &World, chat: i64, words: &str) -> usize {
    world.telegram.texts(chat).iter().filter(|text| text.contains(words)).count()
}

/// Calls a tool for ever, never twice alike.
fn runs_away(world: &World) {
    let mut step = 0;
    world.model.answers(move |_| {
        step += 1;
        Reply::shell(&format!("echo {step}"))
    });
}

#[test]
fn the_daily_budget_warns_once_parks_outlasts_a_restart_and_can_be_raised() {
    let mut world = priced("budget", "daily_usd = 5");
    for _ in 0..4 {
        assert_eq!(told(&world, OWNER, "Spending"), 0);
        ask(&world, FAMILY, "@Rocky hello");
    }
    world.telegram.wait_for_text(OWNER, "80 % of budget.daily_usd = 5");
    world.restart();
    ask(&world, FAMILY, "@Rocky the last");

    world.telegram.post(says(FAMILY, "@Rocky one too many"));
    world.telegram.wait_for_text(OWNER, "exceed the budget (budget.daily_usd = 5)");
    world.telegram.wait_for_text(FAMILY, "can't answer right now");
    assert_eq!(world.status()["faults"][0]["source"], "budget");
    assert_eq!(world.model.requests().len(), 5);
    assert_eq!(told(&world, OWNER, "Spending"), 1);

    world.configure("budget", "daily_usd = inf");
    assert!(world.model.wait_for_request(6).mentions("one too many"));
}

#[test]
fn the_monthly_budget_parks_the_turn_after_it_is_spent() {
    let world = priced("budget", "monthly_usd = 1");
    ask(&world, FAMILY, "@Rocky hello");
    world.telegram.post(says(FAMILY, "@Rocky more"));
    world.telegram.wait_for_text(OWNER, "exceed the budget (budget.monthly_usd = 1)");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_groups_own_budget_stops_only_that_group_and_the_owner_hears_once() {
    let world = priced("groups.family.budget", "monthly_usd = 1");
    ask(&world, FAMILY, "@Rocky hello");
    world.telegram.post(says(FAMILY, "@Rocky more"));
    world.telegram.wait_for_text(OWNER, "exceed the budget (groups.family.budget.monthly_usd = 1)");

    world.model.will([Reply::text("Still here.")]);
    world.telegram.post(says(OWNER, "hello"));
    world.telegram.wait_for_text(OWNER, "Still here.");
    world.telegram.post(says(FAMILY, "@Rocky and more"));
    rockpool_testkit::eventually("the new message to be parked too", || {
        let fates: Value = serde_json::from_str(&world.succeeds(&["why", "-n", "1", "--json"])).unwrap();
        fates[0]["text"] == "@Rocky and more" && fates[0]["fate"] == "parked"
    });
    world.wait_for_status("the outbox to empty", |it| {
        it["outbox"]["pending"] == 0 && it["outbox"]["sending"] == 0
    });
    assert_eq!((told(&world, OWNER, "exceed"), world.model.requests().len()), (1, 2));
}

#[test]
fn by_default_a_runaway_turn_stops_at_five_dollars_and_says_so() {
    let world = priced("budget", "");
    runs_away(&world);
    ask(&world, FAMILY, "@Rocky go");
    assert_eq!((told(&world, FAMILY, "spending limit for one turn"), world.model.requests().len()), (1, 5));

    world.model.answers(|_| Reply::text("Next."));
    ask(&world, FAMILY, "@Rocky hello");
    assert_eq!(told(&world, FAMILY, "Next."), 1);
}

#[test]
fn a_groups_limit_on_a_turn_replaces_the_global_one() {
    let world = priced("groups.family.budget", "turn_usd = 4");
    runs_away(&world);
    ask(&world, FAMILY, "@Rocky go");
    assert_eq!(world.model.requests().len(), 4);
}

#[test]
fn a_model_with_no_price_is_limited_in_tokens() {
    for key in ["turn_tokens", "daily_tokens", "monthly_tokens"] {
        let mut world = stopped();
        world.configure("budget", &format!("{key} = 100"));
        world.start();
        let error = world.fails(&["chat", "-m", "hello"]);
        assert!(error.contains(&format!("budget.{key} = 100")), "{error}");
        assert!(world.model.requests().is_empty());
    }
}

#[test]
fn requests_at_once_cannot_share_the_last_dollar() {
    let (world, gate) = (priced("budget", "daily_usd = 1"), Gate::default());
    world.model.will([Reply::text("First.").held(&gate)]);
    world.telegram.post(says(FAMILY, "@Rocky hello"));
    world.model.wait_for_request(1);
    world.telegram.post(says(OWNER, "hello"));
    // Typing shows only once a turn has been waiting for a while.
    rockpool_testkit::eventually("the second turn to be waiting", || {
        world.telegram.calls("sendChatAction").iter().any(|call| call.body["chat_id"] == OWNER)
    });
    gate.open();
    world.telegram.wait_for_text(OWNER, "exceed the budget");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn usage_prints_a_table_with_the_daemon_stopped() {
    let mut world = priced("budget", "");
    ask(&world, FAMILY, "@Rocky hello");
    ask(&world, OWNER, "hello");
    world.stop();
    let table = world.succeeds(&["usage", "--since", "2020-01-01"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().skip(1).collect()).collect();
    assert_eq!(rows[1], ["family", "scripted", "1", "100", "0", "10", "$1.0000"], "{table}");
    assert_eq!(rows[3], ["2", "200", "0", "20", "$2.0000"], "{table}");
    let lines: Value =
        serde_json::from_str(&world.succeeds(&["usage", "--group", "main", "--json"])).unwrap();
    assert_eq!((&lines[0]["group"], &lines[0]["cost"], lines.get(1)), (&"main".into(), &1.0.into(), None));
}

#[test]
fn a_negative_budget_is_refused() {
    let mut world = stopped();
    world.configure("budget", "daily_usd = -1");
    assert!(world.fails(&["config", "check"]).contains("budget.daily_usd: write a number of 0 or more"));
}
