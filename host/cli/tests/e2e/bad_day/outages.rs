//! The provider or the engine is away for a while, or the daemon dies in the middle of a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use axum::Router;
use rockpool_testkit::{FAMILY, Gate, OWNER, Reply, Request, Server, World, eventually, says};
use serde_json::{Value, json};

use crate::long_conversations::wants_summary;
use crate::sandboxes::place::{Place, Sandboxed};
use crate::tasks::{let_pass, log, task};
use crate::{ask, running, running_with, stopped};

/// A provider that fails until it is told to recover.
#[derive(Clone, Default)]
struct Provider {
    down: Arc<AtomicBool>,
    refused: Arc<AtomicUsize>,
}

impl Provider {
    fn down(world: &World, status: u16, mut then: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let provider = Self::default();
        provider.down.store(true, SeqCst);
        let Self { down, refused } = provider.clone();
        world.model.answers(move |request| {
            if !down.load(SeqCst) {
                return then(request);
            }
            refused.fetch_add(1, SeqCst);
            Reply::error(status, "Overloaded").header("retry-after-ms", "1")
        });
        provider
    }

    /// The proxy asks four times in each try, and six tries used to be all that a message got.
    fn recover_after_tries(&self, tries: usize) {
        eventually("the failed tries", || self.refused.load(SeqCst) >= 4 * tries);
        self.down.store(false, SeqCst);
    }
}

/// Counts the orders that reach it. With `hangs`, it never says how they went.
fn shop(hangs: bool) -> (Server, Arc<AtomicUsize>) {
    let orders = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&orders);
    let order = move || async move {
        counted.fetch_add(1, SeqCst);
        if hangs {
            std::future::pending::<()>().await;
        }
        "ordered"
    };
    (Server::start(0, Router::new().fallback(order)), orders)
}

/// In a real sandbox, since only there does a program's request pass the proxy.
fn near(shop: &Server) -> (Sandboxed, Reply) {
    let reachable = format!("private_hosts = ['{}']", shop.address);
    let world =
        Place::user("bubblewrap").running(&[("limits", "retry_ms = 10"), ("groups.family", &reachable)]);
    (world, Reply::shell(&format!("curl -s --noproxy '' -d pizza http://{}/", shop.address)))
}

/// A model that orders unless its history shows that it has.
fn orders_once(order: Reply) -> impl FnMut(&Request) -> Reply {
    move |request| if request.mentions("ordered") { Reply::text("It is on its way.") } else { order.clone() }
}

fn receipts(world: &World) -> Vec<String> {
    let all: Vec<Value> = serde_json::from_str(&world.succeeds(&["receipts", "list", "--json"])).unwrap();
    all.iter()
        .map(|it| format!("{} {}", it["tool"].as_str().unwrap(), it["outcome"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_daily_task_waits_out_an_overload_and_runs_once() {
    let mut world = stopped();
    task(&world, &["add", "Remind Mai of her medicine", "--group", "family", "--every", "24h"]);
    let_pass(&world, 1, 24);
    let provider = Provider::down(&world, 529, |_| Reply::text("Medicine, Mai."));
    world.start();
    provider.recover_after_tries(1);

    assert_eq!(log(&world, "1", 1)[0]["outcome"], "ran");
    assert_eq!(world.telegram.texts(FAMILY), ["Medicine, Mai."]);
    assert!(world.telegram.texts(OWNER).is_empty());
}

#[test]
fn a_message_outlasts_any_outage_with_one_early_notice() {
    for status in [429, 500, 529] {
        let world = running_with("limits", "retry_ms = 10");
        let provider = Provider::down(&world, status, |_| Reply::text("Seven."));
        world.telegram.post(says(FAMILY, "@Rocky when is dinner?"));
        world.telegram.wait_for_text(FAMILY, "can't answer right now");
        assert_eq!(world.status()["faults"][0]["source"], "provider");
        world.telegram.wait_for_text(OWNER, "Overloaded");
        provider.recover_after_tries(16);
        world.settle();

        assert_eq!(world.telegram.texts(FAMILY)[1..], ["Seven."]);
        assert_eq!((world.telegram.texts(OWNER).len(), &world.status()["faults"]), (1, &json!([])));
        assert!(ask(&world, FAMILY, "@Rocky thanks").mentions("when is dinner?"));
    }
}

#[test]
fn a_summary_that_the_provider_could_not_make_is_made_later() {
    let world = running_with("providers.main", "context_window = 8000");
    let down = Arc::new(AtomicBool::new(true));
    let is_down = Arc::clone(&down);
    world.model.answers(move |request| match wants_summary(request) {
        true if is_down.load(SeqCst) => Reply::error(529, "Overloaded").header("retry-after-ms", "1"),
        true => Reply::text(if request.mentions("4711") { "The gate's code is 4711." } else { "We talked." }),
        false => Reply::text("Noted."),
    });
    ask(&world, OWNER, "the gate's code is 4711");
    while ask(&world, OWNER, &"tide ".repeat(400)).mentions("4711") {}
    down.store(false, SeqCst);

    assert!(ask(&world, OWNER, "what was the code?").mentions("The gate's code is 4711."));
    world.model.take_requests();
    ask(&world, OWNER, "thanks");
    assert_eq!(world.model.requests().len(), 1, "the summary was made again");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_order_is_placed_once_although_an_outage_and_another_message_follow() {
    let (shop, orders) = shop(false);
    let (world, order) = near(&shop);
    let provider = Provider::down(&world, 529, orders_once(order.clone()));
    world.model.will([order]);
    world.telegram.post(says(FAMILY, "@Rocky get us a pizza"));
    eventually("the outage", || provider.refused.load(SeqCst) > 0);
    world.telegram.post(says(FAMILY, "@Rocky well?"));
    provider.recover_after_tries(8);
    world.settle();

    assert_eq!(orders.load(SeqCst), 1);
    assert_eq!(world.telegram.texts(FAMILY)[1..], ["It is on its way."]);
    assert_eq!(receipts(&world), ["network ok", "shell ok"]);
}

#[test]
fn the_last_try_forgets_no_finished_call_and_the_agent_is_told_of_it_afterwards() {
    let world = running_with("limits", "retry_ms = 1");
    let gate = Gate::default();
    world.model.will([Reply::shell("echo milk >> list"), Reply::error(400, "no").held(&gate)]);
    world.model.answers(|request| match request.mentions("add milk") {
        true if request.mentions("echo milk") => Reply::error(400, "no"),
        true => Reply::shell("echo milk >> list"),
        false => Reply::text("Hello."),
    });
    world.telegram.post(says(FAMILY, "@Rocky add milk"));
    world.model.wait_for_request(2);
    world.telegram.post(says(FAMILY, "@Rocky hello"));
    world.telegram.wait_until_confirmed();
    gate.open();
    world.settle();

    assert_eq!(world.read("groups/family/list").unwrap(), "milk\n");
    assert!(world.model.requests().pop().unwrap().mentions("echo milk"));
    assert!(world.telegram.texts(OWNER)[0].contains("add milk"));
}

#[test]
fn a_turn_that_has_spoken_goes_on_after_a_crash_and_repeats_nothing() {
    let mut world = running();
    world.model.will([
        Reply::tool("send_message", json!({"text": "On it."})),
        Reply::text("Lost").held(&Gate::default()),
    ]);
    world.telegram.post(says(FAMILY, "@Rocky plan the week"));
    world.model.wait_for_request(2);
    world.wait_for_status("the send", |status| status["outbox"]["sent"] == 1);
    world.kill();
    // As if it had died before it could save the call's result.
    let transcript =
        std::fs::read_dir(world.home().join("data/state/family")).unwrap().next().unwrap().unwrap().path();
    let saved = std::fs::read_to_string(&transcript).unwrap();
    std::fs::write(&transcript, saved.trim_end().rsplit_once('\n').unwrap().0.to_owned() + "\n").unwrap();
    world.start();
    world.settle();

    assert_eq!(world.telegram.texts(FAMILY), ["On it.", "OK"]);
    assert!(world.model.wait_for_request(3).tool_results()[0].starts_with("Queued"));
}

#[test]
fn a_command_that_the_daemon_died_in_has_a_receipt_of_unknown_outcome() {
    let mut world = running();
    world.model.will([Reply::shell("touch begun; sleep 600")]);
    world.telegram.post(says(FAMILY, "@Rocky work"));
    eventually("the command", || world.read("groups/family/begun").is_some());
    world.kill();
    world.start();
    world.settle();

    assert_eq!(
        (receipts(&world), world.telegram.texts(FAMILY)),
        (vec!["shell unknown".into()], vec!["OK".into()])
    );
    world.succeeds(&["receipts", "verify"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_order_whose_outcome_is_unknown_is_not_placed_again_and_the_owner_learns_what_was_asked() {
    let (shop, orders) = shop(true);
    let (mut world, order) = near(&shop);
    world.model.answers(orders_once(order));
    world.telegram.post(says(FAMILY, "@Rocky get us a pizza"));
    eventually("the order", || orders.load(SeqCst) == 1);
    world.kill();
    world.start();
    eventually("a notice or a repeat", || orders.load(SeqCst) > 1 || !world.telegram.texts(OWNER).is_empty());

    assert_eq!(orders.load(SeqCst), 1);
    assert!(world.telegram.texts(OWNER)[0].contains("get us a pizza"));
    world.telegram.wait_for_text(FAMILY, "cut short");
    assert_eq!(receipts(&world), ["network ok", "shell unknown"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_held_task_says_so_and_goes_on_from_its_check_and_calls_across_a_restart() {
    let (shop, orders) = shop(false);
    let (mut world, order) = near(&shop);
    let provider = Provider::down(&world, 503, orders_once(order.clone()));
    world.model.will([order]);
    task(
        &world,
        &[
            "add",
            "Friday's pizza",
            "--group",
            "family",
            "--at",
            "in 1s",
            "--check",
            "echo x | tee -a checked",
        ],
    );
    assert!(world.telegram.wait_for_text(FAMILY, "held up").text.contains("Friday's pizza"));
    world.telegram.wait_for_text(OWNER, "Overloaded");
    world.stop();
    provider.recover_after_tries(0);
    world.start();

    assert_eq!(log(&world, "1", 1)[0]["outcome"], "ran");
    assert_eq!(world.telegram.texts(FAMILY)[1..], ["It is on its way."]);
    assert_eq!((orders.load(SeqCst), world.read("groups/family/checked").unwrap().as_str()), (1, "x\n"));
    assert_eq!(std::fs::read_dir(world.home().join("data/state/family")).unwrap().count(), 0);
}

#[test]
fn a_task_waits_until_its_sandbox_can_be_started() {
    let world = running_with("limits", "retry_ms = 10");
    world.write("data/state/family", "a file, where a folder belongs");
    task(&world, &["add", "Put the bins out", "--group", "family", "--at", "in 1s"]);
    world.telegram.wait_for_text(OWNER, "data/state/family");
    std::fs::remove_file(world.home().join("data/state/family")).unwrap();

    assert_eq!(log(&world, "1", 1)[0]["outcome"], "ran");
    assert_eq!(world.telegram.texts(FAMILY)[1..], ["OK"]);
}

#[test]
fn the_terminal_waits_out_a_short_outage_and_gives_up_on_a_long_one() {
    let world = running_with("limits", "retry_ms = 300");
    world.model.will(vec![Reply::error(529, "Overloaded").header("retry-after-ms", "1"); 4]);
    assert_eq!(world.succeeds(&["chat", "-m", "hello"]), "OK\n");

    Provider::down(&world, 529, |_| Reply::text("OK"));
    assert!(world.fails(&["chat", "-m", "again"]).contains("kept until"));
}

#[test]
fn a_task_that_must_not_be_late_is_given_up_and_reported_but_not_paused() {
    let mut world = running_with("tasks", "pause_after_failures = 1");
    world.model.will([Reply::text("never").held(&Gate::default())]);
    task(&world, &["add", "Open the blinds", "--group", "family", "--every", "1h", "--missed", "skip"]);
    let_pass(&world, 1, 1);
    world.model.wait_for_request(1);
    world.stop();
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    database.execute("UPDATE task_runs SET due_at = due_at - 600000", ()).unwrap();
    world.start();

    assert!(world.telegram.wait_for_text(OWNER, "too late").text.contains("Open the blinds"));
    assert_eq!(
        (&log(&world, "1", 1)[0]["outcome"], &task(&world, &["show", "1"])["state"]),
        (&json!("skipped"), &json!("active"))
    );
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn a_parked_turn_that_has_spoken_is_not_begun_again_by_its_renamed_group() {
    let world = running_with("limits", "retry_ms = 10");
    let provider = Provider::down(&world, 529, |_| Reply::text("OK"));
    world.model.will([Reply::tool("send_message", json!({"text": "On it."}))]);
    world.telegram.post(says(FAMILY, "@Rocky plan the week"));
    world.telegram.wait_for_text(FAMILY, "can't answer right now");
    world.write("config.toml", world.read("config.toml").unwrap().replace("groups.family", "groups.home"));

    assert!(world.telegram.wait_for_text(OWNER, "went to the group home").text.contains("plan the week"));
    provider.recover_after_tries(0);
    world.settle();
    assert!(world.telegram.texts(FAMILY).pop().unwrap().contains("cut short"));
}
