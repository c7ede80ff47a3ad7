//! The one judge of a run with faults in it. It compares what the stand-ins saw with the database and the home.
//!
//! ```no_run
//! use rockpool_testkit::{FAMILY, Settings, World, history, says};
//!
//! let mut world = World::new("target/debug/rockpool", Settings::default());
//! world.model.answers(history::answer);
//! world.start();
//! world.telegram.post(says(FAMILY, "@Rocky #m1"));
//! // Faults go here. Then end them, and let the daemon finish.
//! world.settle();
//! world.stop();
//! assert_eq!(history::check(&world, &[]), []);
//! ```
//!
//! - Give each message a mark, `#m` and a number that rises. Post only to registered chats, and prune nothing.
//! - End every turn with [`answer`], which names the marks that the model was asked. Errors and tool calls may come first.
//! - Give each effect a name of its own. Hand over what an outside server recorded, or have a shell append it as
//!   a line to `effects` in its group's folder.

mod chats;
mod strays;

use std::collections::HashSet;

use rusqlite::{Connection, OpenFlags, Row};

use crate::{Block, Reply, Request, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// An acknowledged message is stored and dealt with, and what did not reach its chat was reported.
    Fate,
    /// No reply or effect happens twice.
    Once,
    /// A chat's messages are stored, and its replies shown, in order.
    Order,
    /// No process or container outlives the daemon.
    Stray,
    Database,
    Receipts,
}

/// A rule that was broken, and how.
pub type Breach = (Rule, String);

/// Every breach in the history of a world whose daemon has settled and stopped.
pub fn check(world: &World, outside_effects: &[String]) -> Vec<Breach> {
    let mut found: Vec<Breach> = strays::find(world).into_iter().map(|it| (Rule::Stray, it)).collect();
    let folders = world.home().join("groups").read_dir().into_iter().flatten().flatten();
    let files: String = folders.flat_map(|it| std::fs::read_to_string(it.path().join("effects"))).collect();
    let mut seen = HashSet::new();
    for effect in files.lines().chain(outside_effects.iter().map(String::as_str)) {
        if !seen.insert(effect) {
            found.push((Rule::Once, format!("the effect {effect:?} happened again")));
        }
    }
    match read_database(world) {
        Ok(breaches) => found.extend(breaches),
        Err(error) => found.push((Rule::Database, error.to_string())),
    }
    let receipts = world.run(&["receipts", "verify"]);
    if !receipts.status.success() {
        found.push((Rule::Receipts, receipts.stderr));
    }
    found
}

/// The end of a turn: `Re` and the marks that came since the model last ended one.
pub fn answer(request: &Request) -> Reply {
    Reply::text(naming(&asked(request)))
}

/// The text of an answer to these marks.
pub fn naming(marks: &[u64]) -> String {
    marks.iter().fold("Re".to_owned(), |text, mark| format!("{text} #m{mark}"))
}

/// The numbers of the marks that the model has yet to answer.
pub fn asked(request: &Request) -> Vec<u64> {
    let calls = |blocks: &[Block]| blocks.iter().any(|block| matches!(block, Block::Call { .. }));
    let ended = request.turns.iter().rposition(|turn| !turn.from_user && !calls(&turn.blocks));
    let since = request.turns.iter().skip(ended.map_or(0, |index| index + 1)).filter(|turn| turn.from_user);
    let texts = since.flat_map(|turn| &turn.blocks).filter_map(|block| match block {
        Block::Text(text) => Some(text),
        _ => None,
    });
    let mut seen = HashSet::new();
    // The note about a refused send quotes the reply.
    let lines = texts.flat_map(|text| text.lines()).filter(|line| !line.contains("was not delivered"));
    lines.flat_map(marks).filter(|mark| seen.insert(*mark)).collect()
}

fn marks(text: &str) -> impl Iterator<Item = u64> {
    text.split("#m").skip(1).filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

fn read_database(world: &World) -> rusqlite::Result<Vec<Breach>> {
    const UNFINISHED: &str = "
        SELECT 'turn ' || id FROM turns WHERE state = 'open'
        UNION ALL SELECT 'task run ' || id FROM task_runs WHERE outcome = 'running'
        UNION ALL SELECT 'procedure run ' || id FROM sop_runs WHERE ended_at IS NULL";
    let path = world.home().join("data/rockpool.db");
    let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    let damage: Vec<String> = rows(&db, "PRAGMA integrity_check", |row| row.get(0))?;
    if damage != ["ok"] {
        return Ok(vec![(Rule::Database, damage.join("; "))]);
    }
    let mut found = chats::check(&world.telegram, &db)?;
    let unfinished: Vec<String> = rows(&db, UNFINISHED, |row| row.get(0))?;
    found.extend(unfinished.iter().map(|what| (Rule::Fate, format!("{what} never ended"))));
    Ok(found)
}

fn rows<T>(
    db: &Connection,
    sql: &str,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare(sql)?.query_map((), read)?.collect()
}
