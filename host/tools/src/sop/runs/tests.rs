use rockpool_supervisor::{Store, store};

use super::super::definition::Files;
use super::super::{QUEUE_SCHEMA, SCHEMA};
use super::*;
use crate::sop::triggers::repeats;

fn new_store() -> Store {
    let schemas = [
        store::SCHEMA,
        store::TRUST_SCHEMA,
        rockpool_supervisor::receipts::SCHEMA,
        store::CHAT_LIFE_SCHEMA,
        store::JOB_TURNS_SCHEMA,
        SCHEMA,
        QUEUE_SCHEMA,
        include_str!("../sql/makers.sql"),
        trace::SCHEMA,
        acknowledging::SCHEMA,
    ];
    Store::open(":memory:".as_ref(), &schemas).unwrap()
}

#[test]
fn the_log_keeps_5000_runs_in_all() {
    let it = Files { manifest: "[sop]".into(), steps: "## Steps\n1. **A**".into() }.parse("p").unwrap();
    let check = |tx: &Tx| {
        let sql = "INSERT INTO sop_runs (procedure, grp, cause, state, started_at, ended_at)
                   VALUES (?, 'main', 'owner', 'done', 0, 1 << 60)";
        (1..5000).try_for_each(|n| tx.run(sql, [format!("p{n}")]).map(drop))?;
        for oldest in [1, 2] {
            end(tx, add(tx, &it, &Cause::manual("owner"), "{}", true)?, State::Done, None)?;
            assert_eq!(tx.value::<u32>("SELECT count(*) FROM sop_runs", ())?, 5000);
            assert_eq!(tx.value::<u32>("SELECT min(id) FROM sop_runs", ())?, oldest);
        }
        Ok(())
    };
    new_store().write(check).unwrap();
}

#[test]
fn the_log_and_the_webhook_ids_stay_bounded() {
    let store = new_store();
    let it = Files { manifest: "[sop]".into(), steps: "## Steps\n1. **A**".into() }.parse("p").unwrap();
    let long = "é".repeat(5000);
    let step = StepRow { state: StepState::Done, output: Some(long.clone()), ..StepRow::new(1, "A") };
    let check = |tx: &Tx| {
        let waiting = add(tx, &it, &Cause::manual("owner"), "{}", true)?;
        for _ in 0..120 {
            let id = add(tx, &it, &Cause::manual("owner"), &Value::from(long.as_str()).to_string(), true)?;
            trace::put(tx, id, 0, &step)?;
            end(tx, id, State::Done, None)?;
            (0..3).try_for_each(|_| add_skip(tx, &it, "cron", "busy"))?;
        }
        let runs = list(tx, None, 1000)?;
        assert_eq!((runs.len(), runs[0].id, runs[200].times), (201, waiting, 3));
        assert_eq!(runs[199].steps[0].output.as_ref().unwrap().chars().count(), 4001);
        assert_eq!(tx.value::<u32>("SELECT count(*) FROM sop_steps", ())?, 100);

        for id in 0..=10_000 {
            assert!(repeats::first_delivery(tx, "/sop/a", &id.to_string())?);
        }
        assert!(!repeats::first_delivery(tx, "/sop/a/", "1")?);
        assert!(repeats::first_delivery(tx, "/sop/a", "0")? && repeats::first_delivery(tx, "/sop/b", "9")?);
        Ok(())
    };
    store.write(check).unwrap();
}

#[test]
fn runs_go_after_90_days_but_for_each_procedures_last() {
    let it = Files { manifest: "[sop]".into(), steps: "## Steps\n1. **A**".into() }.parse("p").unwrap();
    let check = |tx: &Tx| {
        let sql = "INSERT INTO sop_runs (procedure, grp, cause, state, started_at, ended_at)
                   VALUES (?, 'main', 'owner', 'done', 0, ?)";
        for (name, days) in [("yearly", 400), ("yearly", 91), ("p", 91), ("p", 89)] {
            tx.run(sql, (name, now() - days * 86_400_000))?;
        }
        end(tx, add(tx, &it, &Cause::manual("owner"), "{}", true)?, State::Done, None)?;
        assert_eq!(Vec::from_iter(list(tx, None, 9)?.iter().map(|it| it.id)), [2, 4, 5]);
        Ok(())
    };
    new_store().write(check).unwrap();
}
