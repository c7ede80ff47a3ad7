//! What one receipt costs, with its commit, and what the head costs at the end of a turn.

use std::time::Instant;

use rockpool_supervisor::receipts::{self, Entry, Executor, Outcome, Receipts};
use rockpool_supervisor::{GroupId, Home, Store, store};

use crate::report::{amount, percentile_ms};

const TURNS: i64 = 100;
const CALLS: usize = 50;

pub fn run() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let home = Home::open(folder.path()).unwrap();
    let turns = [store::SCHEMA, store::TRUST_SCHEMA, store::JOB_TURNS_SCHEMA, store::RUNS_SCHEMA].concat();
    let tables = [&turns, receipts::SCHEMA, receipts::GROUNDS_SCHEMA, receipts::PRUNING_SCHEMA];
    let store = Store::open(&home.data("rockpool.db"), &tables).unwrap();
    let (chain, group) = (Receipts::new(&home), &GroupId::try_from("family".to_owned()).unwrap());
    let (input, result) = (&serde_json::json!({"command": "x".repeat(200)}), &"y".repeat(4000));
    let (outcome, executor) = (Outcome::Ok, Executor::Runner);

    let (mut signs, mut anchors) = (Vec::new(), Vec::new());
    for turn in 0..TURNS {
        let entry =
            Entry { sandbox: "s", group, turn, tool: "shell", input, result, outcome, executor, grounds: "" };
        for _ in 0..CALLS {
            let began = Instant::now();
            store.write(|tx| chain.sign(tx, &entry)).unwrap();
            signs.push(began.elapsed());
        }
        let began = Instant::now();
        chain.anchor(&store).unwrap();
        anchors.push(began.elapsed());
    }
    let found = receipts::verify(&home, &store).unwrap();
    assert_eq!((found.receipts, found.faults), (signs.len() as u64, 0));
    amount("Receipt, median", percentile_ms(&signs, 50), 1.0, "ms");
    amount("Receipt, p99", percentile_ms(&signs, 99), 1.0, "ms");
    println!("| Chain's head, once a turn, median | {:.2} ms | | | |", percentile_ms(&anchors, 50));
}
