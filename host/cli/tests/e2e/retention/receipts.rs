//! Receipts: a routine's are bounded, the others are kept, and the chain verifies all along.

use rockpool_testkit::{FAMILY, Install, Reply, World, eventually};
use serde_json::{Value, json};

use super::database;
use crate::backup::{elsewhere, target};
use crate::soak::clock::Clock;
use crate::{ask, running, stopped};

/// Runs a procedure whose every step leaves a receipt that counts as 526 bytes and twice `padding`.
fn run(world: &World, name: &str, steps: usize, padding: usize) {
    let call = json!({"query": "heat", "note": "{{$.pad}}{{$.pad}}"});
    let steps: String =
        (1..=steps).map(|it| format!("{it}. **Look**\n   - call: memory_search {call}\n")).collect();
    world.write(&format!("sops/{name}/SOP.md"), format!("## Steps\n{steps}"));
    world
        .write(&format!("sops/{name}/SOP.toml"), "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'");
    world.succeeds(&["sop", "run", name, "--payload", &json!({"pad": " ".repeat(padding)}).to_string()]);
}

fn work_in_a_chat(world: &World) {
    world
        .model
        .will([Reply::tool("memory_store", json!({"key": "bird", "content": "The bird is a pelican"}))]);
    ask(world, FAMILY, "@Rocky remember the bird");
}

fn verified(install: &Install) -> Value {
    serde_json::from_str(&install.succeeds(&["receipts", "verify", "--json"])).unwrap()
}

/// The routine of each receipt that is kept.
fn routines(world: &World) -> Vec<String> {
    super::column(world, "SELECT routine FROM receipts ORDER BY seq")
}

#[test]
fn a_busy_procedure_loses_its_oldest_receipts_with_no_setting_and_nothing_else_does() {
    let mut world = running();
    run(&world, "thermostat", 1, 0);
    work_in_a_chat(&world);
    run(&world, "valve", 1, 0);
    // Of these 32, 26 fit in 5 MiB. The running daemon does not wait for its next pass.
    (0..4).for_each(|_| run(&world, "thermostat", 8, 100_000));
    eventually("a pass", || verified(&world)["pruned"] != 0);
    world.restart();
    eventually("the rest to be pruned", || verified(&world)["pruned"] == 7);
    assert_eq!(routines(&world)[..3], ["", "procedure valve", "procedure thermostat"]);
    assert_eq!(
        world.succeeds(&["receipts", "verify"]),
        "Receipts: 28. Faults: 0.\nRetention has pruned 7 more. The oldest kept is entry 2.\n"
    );

    world.succeeds(&["memory", "forget", "bird", "--group", "family"]);
    assert!(!world.succeeds(&["receipts", "list", "--json", "-n", "99"]).contains("pelican"));
    let ((backup, _folder), copy) = (target(), elsewhere(&world));
    world.succeeds(&["backup", &backup]);
    assert!(copy.succeeds(&["restore", &backup]).contains("receipts verify."));
    assert_eq!(verified(&copy), verified(&world));

    world.stop();
    database(&world).execute_batch("DELETE FROM receipts WHERE seq = 2").unwrap();
    let fault = world.fails(&["receipts", "verify"]);
    assert!(fault.contains("first bad entry is 1: it was removed, with all up to entry 2"), "{fault}");

    // Starting afresh, as the manual says.
    database(&world).execute_batch("DELETE FROM receipts").unwrap();
    for file in ["data/receipts.head", "secrets/receipts.key"] {
        std::fs::remove_file(world.home().join(file)).unwrap();
    }
    run(&world, "valve", 1, 0);
    assert_eq!(world.succeeds(&["receipts", "verify"]), "Receipts: 1. Faults: 0.\n");
}

#[test]
fn a_daemon_that_is_killed_while_it_prunes_leaves_a_chain_that_verifies() {
    let mut world = stopped();
    (0..2).for_each(|_| run(&world, "meter", 100, 4500));
    world.configure("retention", "routine_mb = 1");
    let source = include_str!("../../../../supervisor/src/store/receipts/prune.rs");
    let line = source.lines().position(|it| it.contains("store.write(")).unwrap() + 1;
    let mut pruned = Vec::new();
    for step in ["before", "after"] {
        let point = format!("1 host/supervisor/src/store/receipts/prune.rs:{line} {step} commit");
        world.env.insert("ROCKPOOL_CRASH_AT".into(), point);
        world.try_start();
        eventually("the daemon to die", || world.exited().is_some());
        pruned.push(verified(&world)["pruned"].as_u64().unwrap());
    }
    assert!(pruned[0] == 0 && (1..80).contains(&pruned[1]), "{pruned:?}");
    world.env.remove("ROCKPOOL_CRASH_AT");
    world.start();
    world.wait_for_log("retention: pruned");
    assert_eq!(verified(&world)["receipts"], (1 << 20) / 9526);
}

#[test]
fn the_head_covers_a_chats_calls_at_once_and_a_routines_by_the_time_that_the_daemon_stops() {
    let mut world = running();
    run(&world, "lamp", 1, 0);
    eventually("the first to be covered", || verified(&world)["unanchored"] == 0);
    run(&world, "lamp", 1, 0);
    assert_eq!(verified(&world)["unanchored"], 1);
    work_in_a_chat(&world);
    assert_eq!(verified(&world)["unanchored"], 0);
    run(&world, "lamp", 1, 0);
    world.stop();
    assert_eq!(world.succeeds(&["receipts", "verify"]), "Receipts: 4. Faults: 0.\n");
}

#[test]
#[ignore = "needs libfaketime"]
fn a_chats_receipts_go_by_age_only_when_asked() {
    let mut world = stopped();
    let clock = Clock::of(&mut world);
    for days in [-400, -40, -20, 0] {
        clock.set(days * 86_400);
        world.start();
        work_in_a_chat(&world);
        world.stop();
    }
    assert_eq!(verified(&world)["receipts"], 4);
    world.configure("retention", "receipt_days = 30");
    world.start();
    world.wait_for_log("retention: pruned 2 receipts");
    assert_eq!(verified(&world)["oldest"], 3);
    world.stop();
}
