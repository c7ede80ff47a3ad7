//! What pruning leaves of the chain.

use super::*;

/// Turns 2 and 3 are two runs of one procedure, 4 is another's, and 5 is a model's within that.
const TURNS: &str = "INSERT INTO turns (id, grp, chat, after, through, state, started_at, job, parent)
    SELECT column1, 'main', 'terminal:main', -1, -1, 'answered', 0, column2, column3 FROM (VALUES
        (2, 'procedure heat (run 1)', NULL), (3, 'procedure heat (run 2)', NULL),
        (4, 'procedure leak (run 3)', NULL), (5, 'procedure leak (run 3)', 4))";
/// Room for two receipts with no arguments.
const TWO: Kept = Kept { routine_bytes: 1100, since: None };

impl Rig {
    /// With a receipt under each of these turns.
    fn of_turns(turns: &[i64]) -> Self {
        let rig = Self::new(0);
        rig.sql(TURNS);
        turns.iter().for_each(|turn| rig.call(*turn));
        rig.chain.anchor(&rig.store).unwrap();
        rig
    }

    fn call(&self, turn: i64) {
        let (group, outcome, executor, input) = (&GroupId::main(), Outcome::Ok, Executor::Host, &json!({}));
        let entry =
            Entry { sandbox: "s", group, turn, tool: "t", input, result: "", outcome, executor, grounds: "" };
        self.store.write(|tx| self.chain.sign(tx, &entry)).unwrap();
    }

    /// Returns the entries that are left.
    fn prune(&self, kept: Kept) -> Vec<i64> {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(self.chain.prune(&self.store, kept)).unwrap();
        self.store.read(|tx| tx.all("SELECT seq FROM receipts ORDER BY seq", (), |row| row.get(0))).unwrap()
    }
}

fn all_but_the_head() -> Kept {
    Kept { since: Some(i64::MAX), ..TWO }
}

#[test]
fn a_busy_procedure_pushes_out_only_its_own_receipts() {
    let rig = Rig::of_turns(&[2, 2, 1, 2, 4, 5, 5, 5, 3, 3, 3, 3]);
    assert_eq!(rig.prune(TWO), [3, 5, 6, 7, 8, 11, 12]);
    (0..200).for_each(|_| rig.call(3));
    assert_eq!(rig.prune(TWO), [3, 5, 6, 7, 8, 211, 212]);
    let found = verify(&rig.home, &rig.store).unwrap();
    assert_eq!((found.pruned, found.oldest, found.unanchored, found.faults), (205, Some(3), 0, 0));

    rig.store.write(|tx| erase(tx, &rig.home, &[3, 211])).unwrap();
    assert_eq!(rig.fault(), "");
    assert_eq!((rig.prune(all_but_the_head()), rig.fault()), (vec![212], String::new()));
    rig.turn();
    assert_eq!(rig.fault(), "");
}

#[test]
fn nobody_else_can_prune() {
    for (change, fault) in [
        ("DELETE FROM receipts WHERE seq = 3", "1: it was removed, with all up to entry 3"),
        ("DELETE FROM receipts WHERE seq = 5", "4: it was removed, with all up to entry 5"),
        ("DELETE FROM receipts WHERE seq >= 8", "7: it was removed, with all up to entry 9"),
        ("UPDATE receipts SET pruned = '' WHERE seq = 3", "1: it was removed, with all up to entry 2"),
        ("UPDATE receipts SET pruned = '2' || substr(pruned, 2) WHERE seq = 3", "1: it was removed"),
        ("UPDATE receipts SET pruned = replace(pruned, '1:3:', '1:0:') WHERE seq = 5", "4: it was removed"),
        ("UPDATE receipts SET outcome = 'failed' WHERE seq = 5", "5: it was edited"),
    ] {
        let rig = Rig::of_turns(&[2, 2, 1, 2, 1, 1, 2, 2, 2]);
        assert_eq!(rig.prune(TWO), [3, 5, 6, 8, 9]);
        rig.sql(change);
        assert!(rig.fault().starts_with(fault), "{change}: {}", rig.fault());
    }
    // The seal of the real start, moved to a later one.
    let rig = Rig::of_turns(&[2, 1, 1, 2, 2]);
    rig.prune(TWO);
    rig.sql("UPDATE receipts SET pruned = (SELECT pruned FROM receipts WHERE seq = 2) WHERE seq = 3");
    rig.sql("DELETE FROM receipts WHERE seq = 2");
    assert_eq!(rig.fault(), "1: it was removed, with all up to entry 2");
}

#[test]
fn pruning_heals_no_fault() {
    for change in [
        "DELETE FROM receipts WHERE seq = 1",
        "DELETE FROM receipts WHERE seq = 4",
        "DELETE FROM receipts WHERE seq > 6",
        "UPDATE receipts SET tool = 'other' WHERE seq = 4",
        "UPDATE receipts SET mac = CAST(x'ff' AS TEXT) WHERE seq = 4",
        "UPDATE receipts SET pruned = '1:2:a:b' WHERE seq = 4",
        "UPDATE receipts SET routine = 'procedure heat' WHERE seq = 2",
    ] {
        let rig = Rig::of_turns(&[2, 1, 2, 2, 2, 2, 2, 2]);
        rig.sql(change);
        let fault = rig.fault();
        rig.prune(TWO);
        assert!(rig.prune(all_but_the_head()).len() < 6, "{change}: what is sound goes all the same");
        assert!(!fault.is_empty() && rig.fault() == fault, "{change}: {fault}, then {}", rig.fault());
    }

    let mut rig = Rig::of_turns(&[2, 2, 2, 2]);
    fs::remove_file(rig.home.data("receipts.head")).unwrap();
    rig.restart();
    assert_eq!(rig.prune(all_but_the_head()).len(), 4);
    (0..3).for_each(|_| rig.turn());
    assert_eq!(rig.prune(all_but_the_head()), [4, 5, 7]);
    assert!(rig.fault().starts_with("5: the chain's head was lost"));
}

#[test]
fn what_is_young_or_under_way_stays() {
    let rig = Rig::of_turns(&[1, 4, 1]);
    rig.sql("UPDATE turns SET state = 'open' WHERE id = 4");
    std::thread::sleep(std::time::Duration::from_millis(2));
    let since = Some(now());
    (0..2).for_each(|_| rig.turn());
    assert_eq!((rig.prune(Kept { since, ..TWO }), rig.fault()), (vec![2, 4, 5], String::new()));
}
