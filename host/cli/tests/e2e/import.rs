//! `rockpool import nanoclaw`

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rockpool_testkit::{FAMILY, Install, OWNER, Reply, World, says};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::{ROCKPOOL, ask, stopped};

const CLUB: i64 = -1004005;

const OLD: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE registered_groups (jid TEXT PRIMARY KEY, name TEXT, folder TEXT, trigger_pattern TEXT);
    CREATE TABLE scheduled_tasks (id TEXT, group_folder TEXT, chat_jid TEXT, prompt TEXT, schedule_type TEXT,
                                  schedule_value TEXT, next_run TEXT, status TEXT);
    CREATE TABLE messages (id TEXT, chat_jid TEXT, sender TEXT, sender_name TEXT, content TEXT, timestamp TEXT);
    INSERT INTO registered_groups VALUES
        ('tg:1001', 'Me', 'main', '@Andy'), ('tg:-1004005', 'Books', 'Book Club', '^@Andy\\b'),
        ('120363@g.us', 'Family', 'family', '@Andy'), ('dc:77', 'Games', 'games', '@Bot'),
        ('tg:5', 'Sly', '../store', '@Andy');
    INSERT INTO scheduled_tasks VALUES
        ('t1', 'Book Club', 'tg:-1004005', 'Pick a book', 'cron', '0 9 1 1 *', NULL, 'active'),
        ('t2', 'main', 'tg:1001', 'Water', 'interval', '86400000', '2099-01-01T06:30:00.000Z', 'paused'),
        ('t3', 'main', 'tg:1001', 'Dentist', 'once', '2099-03-05T15:00:00', NULL, 'active'),
        ('t4', 'family', '120363@g.us', 'Bins', 'cron', '0 7 1 1 *', NULL, 'active'),
        ('past', 'main', 'tg:1001', 'Gone', 'once', '2020-01-01T10:00:00', NULL, 'active'),
        ('odd', 'main', 'tg:1001', 'Odd', 'interval', 'often', NULL, 'active'),
        ('over', 'main', 'tg:1001', 'Over', 'once', '2020-01-01T10:00:00', NULL, 'completed');
    INSERT INTO messages VALUES
        ('1', 'tg:-1004005', '2002', 'Gus', '@Andy order the marmalade', '2026-01-02T03:04:05.000Z'),
        ('2', 'tg:-1004005', '2002', 'Gus', 'Undated', 'someday'),
        ('1', 'tg:1001', '1001', 'Olive', 'Hello', '2026-01-02T03:04:05.000Z'),
        ('A1', '120363@g.us', '447700900001@s.whatsapp.net', 'Mai', 'Dinner?', '2026-01-02T03:04:05.000Z');";

const NEW: &str = "
    ALTER TABLE registered_groups ADD COLUMN container_config TEXT;
    ALTER TABLE registered_groups ADD COLUMN requires_trigger INTEGER DEFAULT 1;
    ALTER TABLE registered_groups ADD COLUMN is_main INTEGER DEFAULT 0;
    ALTER TABLE scheduled_tasks ADD COLUMN context_mode TEXT DEFAULT 'isolated';
    ALTER TABLE scheduled_tasks ADD COLUMN script TEXT;
    ALTER TABLE messages ADD COLUMN is_from_me INTEGER;
    ALTER TABLE messages ADD COLUMN is_bot_message INTEGER DEFAULT 0;
    UPDATE registered_groups SET is_main = 1, folder = 'telegram_main' WHERE folder = 'main';
    UPDATE scheduled_tasks SET group_folder = 'telegram_main' WHERE group_folder = 'main';
    UPDATE registered_groups SET requires_trigger = 0 WHERE name = 'Books';
    UPDATE scheduled_tasks SET context_mode = 'group', script = 'echo ''hi''' WHERE id = 't1';";

/// A checkout, which is also the user's home folder. Its database stays open, so its rows are only in the WAL.
pub fn nanoclaw(world: &mut World, new: bool) -> (Install, Connection) {
    let source = Install::new(ROCKPOOL);
    let main = if new { "telegram_main" } else { "main" };
    source.write(".env", "\u{feff}TZ=\"Asia/Ho_Chi_Minh\"\r\nANTHROPIC_API_KEY=never-imported\r\n");
    source.write(&format!("groups/{main}/CLAUDE.md"), "Call me Captain.");
    source.write("groups/global/CLAUDE.md", "Use metric units.");
    source.write("groups/Book Club/CLAUDE.md", "No spoilers.");
    source.write("groups/Book Club/lists/2026.md", "Middlemarch");
    source.write("groups/Book Club/logs/container-1.log", "");
    source.write("groups/games/notes.md", "Theirs");
    source.write("groups/stray/CLAUDE.md", "");
    symlink("../../.env", source.home().join("groups/games/CLAUDE.md")).unwrap();
    source.write("store/messages.db", "");
    let database = Connection::open(source.home().join("store/messages.db")).unwrap();
    database.execute_batch(&[OLD, if new { NEW } else { "" }].concat()).unwrap();
    world.env.insert("HOME".into(), source.home().display().to_string());
    (source, database)
}

pub fn import(world: &World, source: &Install, flags: &[&str]) -> String {
    world.succeeds(&[&["import", "nanoclaw", source.home().to_str().unwrap()], flags].concat())
}

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    fs::read_dir(folder).unwrap().flat_map(|it| read(it.unwrap().path())).collect()
}

fn json_of(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&world.succeeds(&[arguments, &["--json"]].concat())).unwrap()
}

fn groups(world: &World) -> Value {
    let config: toml::Table = world.read("config.toml").unwrap().parse().unwrap();
    serde_json::to_value(&config["groups"]).unwrap()
}

#[track_caller]
fn assert_says(report: &str, phrases: &[&str]) {
    phrases.iter().for_each(|it| assert!(report.contains(it), "{it:?} is not in:\n{report}"));
}

#[test]
fn an_install_with_old_columns_or_new_has_its_groups_instructions_and_tasks_and_answers_its_next_message() {
    for new in [false, true] {
        let mut world = stopped();
        let (source, _open) = nanoclaw(&mut world, new);
        world.write("config.toml", format!("# Mine.\n{}", world.read("config.toml").unwrap()));
        world.write("groups/global/AGENTS.md", "Be brief.");
        world.write("groups/games/notes.md", "Mine");
        let before = [source.home(), world.home()].map(contents);

        let rehearsal = import(&world, &source, &["--dry-run"]);
        assert!([source.home(), world.home()].map(contents) == before);
        let report = import(&world, &source, &[]);
        assert!(contents(source.home()) == before[0]);
        let items = |text: &str| text.lines().filter(|it| it.starts_with(' ')).collect::<String>();
        assert_eq!(items(&rehearsal), items(&report));
        assert_says(&report, &["whatsapp link", "no [channels.discord]", "\"Sly\"", "\"@Bot\"", "\"stray\""]);
        assert_says(&report, &["already past", "\"often\"", "\"someday\"", "\"notes.md\"", "it is a link"]);

        world.succeeds(&["config", "check"]);
        assert!(world.read("config.toml").unwrap().starts_with("# Mine.\n"));
        let expected = json!({
            "main": {"chats": ["telegram:1001"], "trigger": "always"},
            "family": {"chats": ["telegram:-1002003"]},
            "book-club": {"chats": ["telegram:-1004005"], "trigger": if new { "always" } else { "mention" }},
            "family-2": {"trigger": "mention"},
            "games": {"trigger": "mention"},
        });
        assert_eq!(groups(&world), expected);
        let files = ["main/AGENTS.md", "book-club/lists/2026.md", "games/notes.md", "games/CLAUDE.md"];
        let files = files.map(|it| world.read(&format!("groups/{it}")).unwrap_or_default());
        assert_eq!(files, ["Call me Captain.", "Middlemarch", "Mine", ""]);
        let tasks = json_of(&world, &["task", "list"]);
        let column = |name| tasks.as_array().unwrap().iter().map(|it| it[name].clone()).collect::<Vec<_>>();
        assert_eq!(column("group"), ["book-club", "main", "main", "family-2"]);
        assert_eq!(column("state"), ["active", "paused", "active", "paused"]);
        assert_eq!(column("next")[1..3], ["2099-01-01T06:30:00Z", "2099-03-05T08:00:00Z"]);
        assert_eq!(
            (&tasks[0]["zone"], &tasks[1]["every_seconds"]),
            (&json!("Asia/Ho_Chi_Minh"), &json!(86400))
        );
        assert_eq!(tasks[0]["context"], if new { "chat" } else { "fresh" });
        assert_eq!(tasks[0]["check"].as_str(), new.then_some(r"bash -c 'echo '\''hi'\'''"));

        world.start();
        world.settle();
        assert!(world.model.requests().is_empty());
        world.model.will([Reply::tool("history_search", json!({"query": "order"})), Reply::text("Found.")]);
        let searched = ask(&world, CLUB, "@Andy what did Gus want?");
        assert!(searched.tool_results()[0].contains("marmalade"));
        let first = world.model.wait_for_request(1);
        assert!(!first.mentions("marmalade"));
        assert_says(&first.system, &["No spoilers.", "Use metric units.", "Be brief."]);
        assert_eq!(world.telegram.texts(CLUB), ["Found."]);
    }
}

#[test]
fn a_later_import_completes_the_first_and_undoes_nothing_of_the_owners() {
    let mut world = stopped();
    let (source, database) = nanoclaw(&mut world, true);
    import(&world, &source, &[]);
    world.succeeds(&["task", "cancel", "1"]);
    world.write("groups/main/AGENTS.md", "Edited since.");
    fs::remove_dir_all(world.home().join("groups/book-club/lists")).unwrap();
    let before = [world.read("config.toml"), Some(world.succeeds(&["task", "list"]))];
    assert_says(&import(&world, &source, &[]), &["nothing new"]);
    assert_eq!([world.read("config.toml"), Some(world.succeeds(&["task", "list"]))], before);
    assert!(
        world.read("groups/main/CLAUDE.md").is_none()
            && !world.home().join("groups/book-club/lists").exists()
    );

    world
        .write("config.toml", world.read("config.toml").unwrap() + "\n[channels.phone]\nkind = 'whatsapp'\n");
    database.execute("UPDATE scheduled_tasks SET schedule_value = '3600000' WHERE id = 'odd'", ()).unwrap();
    assert_says(&import(&world, &source, &[]), &["family-2: 1 old message", "every 1h"]);
    assert_eq!(groups(&world)["family-2"]["chats"], json!(["phone:120363@g.us"]));
    let bins = json_of(&world, &["task", "show", "4"]);
    assert_eq!([&bins["state"], &bins["chat"]], ["active", "phone:120363@g.us"]);
    let messages = &world.status()["messages"];
    assert_eq!([&messages["stored"], &messages["due"]], [3, 0]);
}

#[test]
#[cfg(feature = "discord")]
fn discord_chats_come_with_their_history_and_tasks_and_are_answered() {
    let mut bot = crate::discord::Bot::stopped();
    let (source, database) = nanoclaw(&mut bot.world, true);
    // NanoClaw knows direct messages by their channel's id, and not by the person's.
    let rows = "
        INSERT INTO registered_groups (jid, name, folder, requires_trigger) VALUES ('dc:78', 'Olive', 'olive', 0);
        INSERT INTO messages VALUES ('9', 'dc:77', '2002', 'Gus', 'Chess?', '2026-01-02T03:04:05.000Z', 0, 0);
        INSERT INTO scheduled_tasks VALUES
            ('t5', 'games', 'dc:77', 'Deal', 'cron', '0 9 1 1 *', NULL, 'active', 'isolated', NULL);";
    database.execute_batch(rows).unwrap();
    bot.discord.add_channel(json!({"id": "77", "type": 0, "name": "games"}));
    bot.discord.add_channel(json!({"id": "78", "type": 1}));
    bot.discord.say("77", "@Andy NanoClaw has answered this");

    assert_says(&import(&bot.world, &source, &[]), &["games: the chat discord:77", "games: 1 old message"]);
    let tasks = json_of(&bot.world, &["task", "list"]);
    let deal = tasks.as_array().unwrap().iter().find(|it| it["group"] == "games").unwrap();
    assert_eq!([&deal["state"], &deal["chat"]], ["active", "discord:77"]);

    bot.world.start();
    bot.rest();
    assert!(bot.world.model.requests().is_empty());
    bot.discord.say("77", "@Andy whose move?");
    bot.discord.say("78", "hello");
    bot.rest();
    assert_eq!([bot.discord.texts("77"), bot.discord.texts("78")], [["OK"], ["OK"]]);
}

#[test]
fn mounts_and_senders_get_no_more_than_both_programs_allow() {
    let mut world = stopped();
    world.configure("channels.telegram", "owners = []");
    world.configure("sandbox", "backend = 'docker'");
    let (source, database) = nanoclaw(&mut world, true);
    ["shared/books/a", "shared/.ssh/a", "unlisted/a"].iter().for_each(|it| source.write(it, ""));
    let roots =
        json!({"allowedRoots": [{"path": "~/shared", "allowReadWrite": true}], "nonMainReadOnly": true});
    source.write(".config/nanoclaw/mount-allowlist.json", roots.to_string());
    let senders = json!({"default": {"allow": "*"}, "chats": {"tg:-1004005": {"allow": ["3003"]}}});
    source.write(".config/nanoclaw/sender-allowlist.json", senders.to_string());
    let mounts = ["~/shared/books", "~/shared/.ssh", "~/unlisted", "~/shared/gone"];
    let config = json!({"additionalMounts": mounts.map(|it| json!({"hostPath": it, "readonly": false})), "timeout": 1});
    let sql = "UPDATE registered_groups SET container_config = iif(name = 'Books', ?, '{')";
    database.execute(sql, [config.to_string()]).unwrap();

    let report = import(&world, &source, &[]);
    assert_says(&report, &["mount \"~/shared/.ssh\"", "did not allow", "no such folder", "\"timeout\""]);
    assert_says(
        &report,
        &["container_config can't be read", "the owner telegram:1001", "not among its allowed"],
    );
    world.succeeds(&["config", "check"]);
    let club = &groups(&world)["book-club"];
    assert_eq!(club["mounts"], json!([{"path": "~/shared/books", "name": "books", "writable": false}]));
    assert_eq!(club["allowed_senders"], json!(["3003"]));
    assert!(
        world
            .fails(&["import", "nanoclaw", source.home().join("groups").to_str().unwrap()])
            .contains("there is no")
    );
}

#[test]
fn a_running_daemon_answers_the_next_message_and_none_of_the_old() {
    let mut world = stopped();
    let (source, database) = nanoclaw(&mut world, false);
    database.execute("UPDATE messages SET chat_jid = 'tg:' || ?1 WHERE sender = '2002'", [FAMILY]).unwrap();
    database
        .execute("UPDATE registered_groups SET jid = 'tg:' || ?1 WHERE name = 'Books'", [FAMILY])
        .unwrap();
    world.start();
    assert_says(&import(&world, &source, &[]), &["group family: 1 old message"]);
    world.wait_for_log("config.toml was read again");
    world.model.answers(|_| Reply::text("Aye."));
    assert!(ask(&world, OWNER, "ahoy").system.contains("Call me Captain."));
    world.telegram.post(says(FAMILY, "no mention"));
    let request = ask(&world, FAMILY, "@Andy hello");
    assert!(request.mentions("no mention") && !request.mentions("marmalade"));
    assert_eq!(world.model.requests().len(), 2);
}

#[test]
fn a_group_or_chat_that_the_owner_removed_stays_out_of_a_later_import() {
    let mut world = stopped();
    let (source, _open) = nanoclaw(&mut world, true);
    import(&world, &source, &[]);
    let mut config: toml::Table = world.read("config.toml").unwrap().parse().unwrap();
    config["groups"].as_table_mut().unwrap().remove("games");
    config["groups"]["book-club"].as_table_mut().unwrap().remove("chats");
    world.write("config.toml", config.to_string());
    let before = groups(&world);
    assert_says(&import(&world, &source, &[]), &["games: you removed", "book-club: you removed"]);
    assert_eq!(groups(&world), before);
}
