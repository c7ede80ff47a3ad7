//! The chain, against a real database.

mod pruning;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::{Language, Store, store};

struct Rig {
    _folder: tempfile::TempDir,
    home: Home,
    store: Store,
    chain: Receipts,
}

impl Rig {
    /// With `count` receipts, all covered by the head.
    fn new(count: usize) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::open(folder.path()).unwrap();
        let tables = [
            store::SCHEMA,
            store::TRUST_SCHEMA,
            store::JOB_TURNS_SCHEMA,
            store::GROWTH_SCHEMA,
            store::RUNS_SCHEMA,
        ];
        let store =
            Store::open(&home.data("db"), &[&tables.concat(), SCHEMA, GROUNDS_SCHEMA, PRUNING_SCHEMA])
                .unwrap();
        let rig = Self { _folder: folder, chain: Receipts::new(&home), home, store };
        (0..count).for_each(|_| rig.turn());
        rig
    }

    fn sign(&self, tool: &str, input: &Value) -> Result<String> {
        self.store.write(|tx| self.sign_in(tx, tool, input))
    }

    fn sign_in(&self, tx: &Tx, tool: &str, input: &Value) -> Result<String> {
        let (group, outcome, executor) = (&GroupId::main(), Outcome::Ok, Executor::Runner);
        self.chain.sign(
            tx,
            &Entry { sandbox: "s", group, turn: 1, tool, input, result: "", outcome, executor, grounds: "" },
        )
    }

    fn turn(&self) {
        self.sign("shell", &json!({})).unwrap();
        self.chain.anchor(&self.store).unwrap();
    }

    fn restart(&mut self) {
        self.chain = Receipts::new(&self.home);
    }

    fn sql(&self, sql: &str) {
        self.store.write(|tx| tx.run(sql, [])).unwrap();
    }

    /// The first fault, as "seq: problem".
    fn fault(&self) -> String {
        let fault = verify(&self.home, &self.store).unwrap().first_fault;
        fault.map(|it| format!("{}: {}", it.seq.unwrap_or(0), it.problem)).unwrap_or_default()
    }
}

#[test]
fn rfc_4231s_vectors_pass() {
    let long = b"This is a test using a larger than block-size key and a larger than block-size data. \
                 The key needs to be hashed before being used by the HMAC algorithm.";
    let cases: [(Vec<u8>, &[u8], &str); 7] = [
        (vec![0x0b; 20], b"Hi There", "b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7"),
        (
            b"Jefe".into(),
            b"what do ya want for nothing?",
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
        ),
        (vec![0xaa; 20], &[0xdd; 50], "773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe"),
        ((1..=25).collect(), &[0xcd; 50], "82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b"),
        // The RFC gives only this one's first half.
        (vec![0x0c; 20], b"Test With Truncation", "a3b6167473100ee06e0c796c2955552b"),
        (
            vec![0xaa; 131],
            b"Test Using Larger Than Block-Size Key - Hash Key First",
            "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
        ),
        (vec![0xaa; 131], long, "9b09ffa71b942fcb27635fbcd5b0e944bfdc63644f0713938a7f51535c3a35e2"),
    ];
    for (key, message, expected) in cases {
        let mac = hex::encode(Key::new(key).hmac(message).unwrap());
        assert_eq!(prefix(&mac, expected.len()), expected);
    }
}

#[test]
fn an_edit_to_any_column_is_named() {
    let sql = "SELECT name FROM pragma_table_info('receipts') WHERE name != 'seq'";
    let columns: Vec<String> = Rig::new(0).store.read(|tx| tx.all(sql, [], |row| row.get(0))).unwrap();
    let edits = columns.iter().map(|column| format!("{column} = {column} || '1'"));
    let odd = ["input = NULL", "tool = CAST(x'ff' AS TEXT)", "tool = 'shello', outcome = 'k'"];
    for edit in edits.chain(odd.map(String::from)) {
        let rig = Rig::new(3);
        assert_eq!(rig.fault(), "");
        rig.sql(&format!("UPDATE receipts SET {edit} WHERE seq = 2"));
        assert!(rig.fault().starts_with("2: "), "{edit}");
    }
}

#[test]
fn only_the_host_can_erase_an_input_and_erasing_hides_no_edit() {
    let erased = |before: &str, after: &str| {
        let rig = Rig::new(3);
        rig.sql(&format!("UPDATE receipts SET {before} WHERE seq = 2"));
        rig.store.write(|tx| erase(tx, &rig.home, &[2, 2])).unwrap();
        rig.sql(&format!("UPDATE receipts SET {after}"));
        (rig.store.read(|tx| list(tx, None, 2)).unwrap().remove(0), rig.fault())
    };
    let (left, fault) = erased("v = v", "v = v");
    assert_eq!((left.input, left.salt.as_str(), fault.as_str()), (None, "", ""));
    assert!(erased("outcome = 'failed'", "v = v").1.starts_with("2: "));
    for edit in [
        "outcome = 'failed'",
        "input = '{}'",
        "input_sha256 = ''",
        "id = 'rcpt-0'",
        "input_sha256 = '1:' || input_sha256",
    ] {
        assert!(erased("v = v", &format!("{edit} WHERE seq = 2")).1.starts_with("2: "), "{edit}");
    }
    let borrowed = "input = NULL, result_sha256 = '', input_sha256 = (SELECT input_sha256 FROM receipts WHERE seq = 2) WHERE seq = 1";
    assert!(erased("v = v", borrowed).1.starts_with("1: "));
}

#[test]
fn going_on_after_a_cut_does_not_heal_it() {
    for (kept, restarts) in [(2, false), (2, true), (0, true)] {
        let mut rig = Rig::new(4);
        rig.sql(&format!("DELETE FROM receipts WHERE seq > {kept}"));
        let cut = format!("{}: it was removed, with all up to entry 4", kept + 1);
        assert_eq!(rig.fault(), cut);
        if restarts {
            rig.restart();
        }
        (0..5).for_each(|_| rig.turn());
        assert_eq!(rig.fault(), cut);
    }
}

#[test]
fn a_lost_or_rewound_head_is_reported_for_good() {
    for rewinds in [false, true] {
        let mut rig = Rig::new(3);
        let path = rig.home.data("receipts.head");
        rig.sql("DELETE FROM receipts WHERE seq = 3");
        let mut head: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        (head["seq"], head["mac"]) = (2.into(), rig.store.read(row::last).unwrap().mac.into());
        if rewinds { fs::write(&path, head.to_string()) } else { fs::remove_file(&path) }.unwrap();
        assert!(rig.fault().contains("missing or altered"));
        rig.restart();
        rig.turn();
        assert!(rig.fault().starts_with("3: the chain's head was lost"));
    }
}

#[test]
fn the_key_is_private_and_a_missing_one_is_not_replaced() {
    let mut rig = Rig::new(1);
    let path = rig.home.root().join("secrets/receipts.key");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    fs::remove_file(&path).unwrap();
    rig.restart();
    assert!(rig.sign("shell", &json!({})).unwrap_err().to_string().contains("restore it"));
    assert!(rig.fault().contains("receipts.key is missing") && !path.exists());
}

#[test]
fn a_crash_or_a_rollback_leaves_the_head_behind_and_never_ahead() {
    let mut rig = Rig::new(1);
    rig.sign("shell", &json!({})).unwrap();
    rig.restart();
    let rolled_back = |tx: &Tx| rig.sign_in(tx, "shell", &json!({})).and(tx.run("not sql", []));
    rig.store.write(rolled_back).unwrap_err();
    rig.chain.anchor(&rig.store).unwrap();
    let found = verify(&rig.home, &rig.store).unwrap();
    assert_eq!((found.receipts, found.unanchored, found.faults), (2, 1, 0));
}

#[test]
fn what_one_turn_can_store_is_bounded() {
    let rig = Rig::new(0);
    rig.sign(&"n".repeat(9000), &json!("x".repeat(MAX_INPUT_BYTES))).unwrap();
    for _ in 0..9 {
        rig.sign("shell", &json!("x".repeat(MAX_INPUT_BYTES - 2))).unwrap();
    }
    let rows = rig.store.read(|tx| list(tx, None, 10)).unwrap();
    let kept: Vec<_> = rows.iter().filter(|row| row.input.is_some()).map(|row| row.seq).collect();
    assert_eq!((kept, rows[0].tool.len()), ((2..=9).collect(), MAX_TOOL_BYTES));
    let more = (0..MAX_TURN_RECEIPTS).take_while(|_| rig.sign("shell", &json!({})).is_ok()).count();
    assert_eq!((more as i64 + 10, rig.fault()), (MAX_TURN_RECEIPTS, String::new()));
}

#[test]
fn only_ids_issued_to_the_group_pass_unmarked() {
    let rig = Rig::new(0);
    let id = rig.sign("a`\n- b", &json!({})).unwrap();
    let mark = |group: &str, text: &str| {
        rig.store
            .read(|tx| Ok(mark_forged(tx, &group.parse().unwrap(), Language::English, text)?.into_owned()))
            .unwrap()
    };
    let honest = format!("İ `{id}`, {}, rcpt-to", id.to_uppercase());
    assert_eq!(mark("main", &honest), honest);
    assert_eq!(mark("family", &id), format!("{id} (no such receipt was issued)"));
    assert_eq!(mark("main", &format!("İ rcpt-12345é {id}0.")).matches("no such receipt").count(), 2);

    let footer = |turn| rig.store.read(|tx| footer(tx, turn, Language::English)).unwrap();
    assert_eq!(footer(1), format!("\n\nReceipts:\n- `a??-?b` ok, as the sandbox reports: {id}"));
    assert_eq!(footer(2), "");
}

#[test]
fn a_replys_footer_lists_20_receipts() {
    let rig = Rig::new(20);
    let footer = || rig.store.read(|tx| footer(tx, 1, Language::English)).unwrap();
    let full = footer();
    rig.turn();
    assert_eq!((full.matches("rcpt-").count(), footer()), (20, format!("{full}\n- and 1 more")));
}
