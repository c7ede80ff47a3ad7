//! A database that is empty or damaged, and the backups that must outlast it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rockpool_testkit::{FAMILY, Install, OWNER, Reply, World, eventually, says};
use rusqlite::Connection;
use rustix::process::{Pid, Signal, kill_process};

use crate::api::client::Api;
use crate::backup::{elsewhere, target, unzipped};
use crate::doctor::doctor;
use crate::sandboxes::place::succeeds;
use crate::{ask, running, running_with, secrets, stopped};

fn database(install: &Install) -> PathBuf {
    install.home().join("data/rockpool.db")
}

/// A stopped install that has answered a message with a tool.
fn used() -> World {
    let mut world = running();
    world.model.will([Reply::shell("echo quince >list"), Reply::text("Listed.")]);
    ask(&world, FAMILY, "@Rocky put quince on the list");
    world.stop();
    world
}

fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect()
}

/// Where `restore` put the damaged database.
fn set_aside(world: &World) -> PathBuf {
    let data = world.home().join("data");
    data.join(names(&data).into_iter().find(|it| it.starts_with("damaged-")).unwrap())
}

fn zero_page_of(path: &Path, table: &str) {
    let sql = "SELECT (rootpage - 1) * 4096 FROM sqlite_schema WHERE name = ?";
    let offset: u32 = Connection::open(path).unwrap().query_row(sql, [table], |row| row.get(0)).unwrap();
    File::options().write(true).open(path).unwrap().write_all_at(&[0; 4096], offset.into()).unwrap();
}

fn cut_to(path: &Path, bytes: u64) {
    File::options().write(true).open(path).unwrap().set_len(bytes).unwrap();
}

/// The daemon, `backup` and `doctor` all name the remedy, and the remedy works.
fn is_refused_until_restored(damage: impl Fn(&Path)) {
    let (mut world, (file, _folder)) = (used(), target());
    world.succeeds(&["backup", &file]);
    world.start();
    world.model.will([Reply::shell("echo medlar >>list"), Reply::text("Listed too.")]);
    ask(&world, FAMILY, "@Rocky and medlar");
    world.stop();
    Connection::open(database(&world)).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    damage(&database(&world));
    let (good, damaged) = (fs::read(&file).unwrap(), fs::read(database(&world)).ok());

    assert!(!world.try_start(), "it served");
    assert!(!world.exited().unwrap().success());
    assert!(world.log().contains("`rockpool restore FILE`"));
    assert!(world.fails(&["backup", &file]).contains("`rockpool restore FILE`"));
    assert!(fs::read(&file).unwrap() == good);
    doctor(&world).has("failed database", "`rockpool restore FILE`");

    world.succeeds(&["restore", &file]);
    assert!(fs::read(set_aside(&world).join("rockpool.db")).ok() == damaged);
    assert_eq!(world.read("groups/family/list").unwrap(), "quince\nmedlar\n");
    assert!(world.succeeds(&["why"]).contains("quince"));
    world.start();
    world.model.will([Reply::shell("true"), Reply::text("Plums, then.")]);
    world.telegram.post(says(FAMILY, "@Rocky and plums"));
    assert_eq!(world.telegram.wait_for_texts(FAMILY, 3)[2], "Plums, then.");
    world.settle();
    world.succeeds(&["receipts", "verify"]);
    world.succeeds(&["backup", &file]);
}

#[test]
fn an_empty_database_is_refused_until_it_is_restored() {
    is_refused_until_restored(|path| cut_to(path, 0));
}

#[test]
fn a_missing_database_is_refused_until_it_is_restored() {
    is_refused_until_restored(|path| fs::remove_file(path).unwrap());
}

#[test]
fn a_database_that_is_cut_short_is_refused_until_it_is_restored() {
    is_refused_until_restored(|path| cut_to(path, path.metadata().unwrap().len() / 2));
}

#[test]
fn a_database_with_a_zeroed_page_is_refused_until_it_is_restored() {
    is_refused_until_restored(|path| zero_page_of(path, "memories"));
}

#[test]
fn a_large_database_is_checked_at_the_start_once_a_daemon_has_met_damage() {
    let mut world = used();
    let grow = "INSERT INTO meta VALUES ('filler', zeroblob(33 << 20))";
    Connection::open(database(&world)).unwrap().execute_batch(grow).unwrap();
    world.write("data/damaged", "");
    world.start();
    assert!(world.read("data/damaged").is_none());
    world.stop();
    zero_page_of(&database(&world), "memories");
    world.write("data/damaged", "");
    assert!(!world.try_start() && world.log().contains("`rockpool restore FILE`"));
}

#[test]
fn with_no_backup_a_home_starts_afresh_and_keeps_its_files() {
    let mut world = used();
    assert!(world.fails(&["restore", "--afresh"]).contains("nothing is wrong"));
    // As a home that an earlier version wrote.
    fs::remove_file(world.home().join("data/database-made")).unwrap();
    cut_to(&database(&world), 0);
    assert!(world.fails(&["status"]).contains("`rockpool restore --afresh`"));

    world.succeeds(&["restore", "--afresh"]);
    assert!(set_aside(&world).join("state/family").is_dir());
    world.start();
    world.model.will([Reply::shell("cat list")]);
    assert!(ask(&world, FAMILY, "@Rocky what is on the list?").tool_results()[0].contains("quince"));
    world.succeeds(&["receipts", "verify"]);
}

#[test]
fn an_empty_database_is_new_only_in_a_home_that_never_had_one() {
    let world = stopped();
    world.write("data/rockpool.db", "");
    world.succeeds(&["task", "add", "Water the plants", "--every", "10h"]);
    cut_to(&database(&world), 0);
    assert!(world.fails(&["task", "list"]).contains("is empty"));
}

#[test]
fn no_backup_is_replaced_by_a_worse_one() {
    let (mut world, (file, folder)) = (used(), target());
    let older = folder.path().join("older").display().to_string();
    world.succeeds(&["backup", &older]);
    world.start();
    ask(&world, OWNER, "only in the newer one");
    world.stop();
    world.succeeds(&["backup", &file]);
    let stays = |install: &Install, why: &str| {
        let good = fs::read(&file).unwrap();
        let error = install.fails(&["backup", &file]);
        assert!(error.contains(why) && error.contains("Choose another name"), "{error}");
        assert!(fs::read(&file).unwrap() == good);
    };

    stays(&stopped(), "this home lacks");
    let mut gone_back = elsewhere(&world);
    gone_back.succeeds(&["restore", &older]);
    stays(&gone_back, "an older one");
    gone_back.start();
    for count in 2..=3 {
        world.telegram.post(says(OWNER, "as many messages, but others"));
        world.telegram.wait_for_message(OWNER, count);
    }
    gone_back.stop();
    stays(&gone_back, "an older one");

    fs::remove_file(world.home().join("groups/family/list")).unwrap();
    stays(&world, "files of the groups");
    world.write("groups/family/list", "plums");

    assert!(secrets::set(&world, "github", "stored-value\n").status.success());
    world.env.insert("ROCKPOOL_PASSPHRASE".into(), "right".into());
    world.succeeds(&["backup", &file]);
    world.succeeds(&["backup", &file]);
    world.write("secrets/store", "damaged");
    stays(&world, "secret store");
    fs::remove_file(world.home().join("secrets/store")).unwrap();
    stays(&world, "the secret store, which this home lacks");
    world.env.insert("ROCKPOOL_PASSPHRASE".into(), "wrong".into());
    stays(&world, "passphrase is wrong");
    world.env.remove("ROCKPOOL_PASSPHRASE");
    stays(&world, "it holds the keys");

    cut_to(older.as_ref(), 2000);
    world.succeeds(&["backup", &older]);
    assert_eq!(names(folder.path()).len(), 2);
}

#[test]
fn an_interrupted_backup_leaves_nothing_behind() {
    let (world, (file, folder)) = (stopped(), target());
    world.succeeds(&["backup", &file]);
    let (good, data) = (fs::read(&file).unwrap(), world.home().join("data"));
    let is_tidy = || !names(&data).iter().any(|it| it.contains("partial") || it.ends_with(".tmp"));
    // A warning shows that it has begun to write, and holes take long to pack.
    world.write("stray", "");
    fs::create_dir_all(world.home().join("groups/main")).unwrap();
    File::create(world.home().join("groups/main/holes")).unwrap().set_len(1 << 30).unwrap();
    // SIGINT ends it as SIGTERM does, but is ignored by tests that a shell runs in the background.
    for signal in [Signal::TERM, Signal::KILL] {
        let mut backup = world.command(&["backup", &file]).stderr(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(backup.stderr.as_mut().unwrap(), &mut [0]).unwrap();
        kill_process(Pid::from_child(&backup), signal).unwrap();
        assert!(!backup.wait().unwrap().success());
        eventually("its files to go", || is_tidy() && names(folder.path()) == ["backup"]);
        assert!(fs::read(&file).unwrap() == good);
    }

    // What a power cut leaves goes with the next backup.
    fs::create_dir(folder.path().join(".rockpool-partial-old")).unwrap();
    File::create(folder.path().join(".rockpool-partial-old/backup")).unwrap().write_all(b"half").unwrap();
    fs::remove_file(world.home().join("groups/main/holes")).unwrap();
    world.succeeds(&["backup", &file]);
    assert!(is_tidy() && names(folder.path()) == ["backup"]);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_home_whose_disk_is_full_or_read_only_is_backed_up_to_another() {
    struct Mounted(PathBuf);
    impl Drop for Mounted {
        fn drop(&mut self) {
            Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
        }
    }
    let (mut world, (file, folder)) = (stopped(), target());
    let (config, disk) = (world.read("config.toml").unwrap(), Mounted(world.home().into()));
    let mount = |options: &str| {
        succeeds(Command::new("mount").args(["-t", "tmpfs", "-o", options, "home"]).arg(&disk.0))
    };
    mount("size=256m,mode=700");
    world.write("config.toml", config);
    world.start();
    ask(&world, FAMILY, "@Rocky remember the quince");
    let backs_up = |world: &World| {
        if let Ok(mut filler) = File::options().append(true).create(true).open(disk.0.join("data/filler")) {
            std::io::copy(&mut std::io::repeat(0), &mut filler).unwrap_err();
        }
        world.succeeds(&["backup", &file]);
        assert_eq!(names(folder.path()), ["backup"]);
        let restored = elsewhere(world);
        restored.succeeds(&["restore", &file]);
        assert!(restored.succeeds(&["why"]).contains("quince") && restored.read("data/filler").is_none());
    };
    backs_up(&world);
    // The message is now only in SQLite's log, and there is no room for that log's index.
    world.kill();
    fs::remove_file(disk.0.join("data/rockpool.db-shm")).unwrap();
    world.env.insert("ROCKPOOL_PASSPHRASE".into(), "words".into());
    backs_up(&world);
    eventually("the sandbox to end", || {
        Command::new("mount").args(["-o", "remount,ro"]).arg(&disk.0).status().unwrap().success()
    });
    backs_up(&world);
}

#[test]
fn a_backup_leaves_out_whatever_the_editor_hides() {
    let (world, (file, _folder)) = (running_with("gateway", "bind = '127.0.0.1:0'"), target());
    let api = Api::new(&world, "phone", "full");
    let more = r#"
[mcp.query]
url = "https://mcp.example.org/mcp?serviceApiKey=canary-1"
[mcp.path]
url = "https://mcp.example.org/s/canary2Zk81hQw73LmP0aXv/mcp"
[mcp.partly]
url = "https://${MCP_HOST}/mcp?sig=canary-3"
[mcp.local]
command = ["server", "--api-key", "canary-4", "--token=canary-5", "-H", "X-Api-Key: canary-6", "--folder", "kept-1"]
env = { TRACKER_TOKEN = "canary-7", DATABASE = "postgres://me:canary-8@db/x", COLOUR = "kept-2" }
[mcp.plain]
url = "https://mcp.example.org/kept-3?version=2&key=${MCP_HOST}"
[groups.shed.env]
WIFI_PASSWORD = "canary-9" # or try https://me:canary-10@example.org
"#;
    world.write("config.toml", world.read("config.toml").unwrap() + more);
    world.succeeds(&["backup", &file]);
    let packed = String::from_utf8_lossy(&unzipped(&file)).into_owned();
    for text in [packed.as_str(), api.get("/api/config")["text"].as_str().unwrap()] {
        assert_eq!(text.lines().find(|it| it.contains("canary")), None);
        assert!(["kept-1", "kept-2", "kept-3"].iter().all(|it| text.contains(it)));
    }

    // Doing as `restore` says gives a config that works.
    let mut restored = elsewhere(&world);
    let report = restored.succeeds(&["restore", &file]);
    assert!(
        report.contains("secret set mcp.query.url") && report.contains("GROUPS_SHED_ENV_WIFI_PASSWORD"),
        "{report}"
    );
    for name in report.lines().filter_map(|it| it.strip_prefix("  rockpool secret set ")) {
        let mut set = restored.command(&["secret", "set", name]).stdin(Stdio::piped()).spawn().unwrap();
        set.stdin.take().unwrap().write_all(b"https://mcp.example.org/mcp?serviceApiKey=new").unwrap();
        assert!(set.wait().unwrap().success());
    }
    let variables = report.split_once("in the environment: ").unwrap().1.split_once('.').unwrap().0;
    for name in variables.split(", ") {
        restored.env.entry(name.into()).or_insert("again".into());
    }
    restored.succeeds(&["config", "check"]);
}

#[test]
fn a_restore_revives_no_token_grant_or_approval_that_was_revoked() {
    let (mut world, (file, _folder)) = (running_with("gateway", "bind = '127.0.0.1:0'"), target());
    world.succeeds(&["token", "create", "lost-phone"]);
    let allow = "INSERT INTO grants VALUES (1, 'family', 'shell', '', 'owner', 0, NULL);
                 INSERT INTO sop_approvals VALUES ('heat', 'digest')";
    Connection::open(database(&world)).unwrap().execute_batch(allow).unwrap();
    world.succeeds(&["backup", &file]);
    world.succeeds(&["token", "revoke", "lost-phone"]);
    world.stop();
    let allowed = |install: &Install| {
        let lists = install.succeeds(&["token", "list"]) + &install.succeeds(&["grants", "list"]);
        [
            lists.contains("lost-phone"),
            lists.contains("shell"),
            install.run(&["sop", "revoke", "heat"]).status.success(),
        ]
    };

    let mut restored = elsewhere(&world);
    assert!(restored.succeeds(&["restore", &file]).contains("rockpool token create lost-phone --scope full"));
    assert_eq!(allowed(&restored), [false; 3]);
    restored.start();
    let told = world.telegram.wait_for_text(OWNER, "lost-phone").text;
    assert!(told.contains("shell") && told.contains("sop approve heat"), "{told}");

    let vouched = elsewhere(&world);
    vouched.succeeds(&["restore", &file, "--keep-access"]);
    assert_eq!(allowed(&vouched), [true; 3]);
}

#[test]
fn doctor_names_a_head_that_is_lost_or_ahead_of_the_database() {
    let world = used();
    let (path, head) = (world.home().join("data/receipts.head"), world.read("data/receipts.head").unwrap());
    fs::remove_file(&path).unwrap();
    doctor(&world).has("failed receipts", "copy data/receipts.head from a backup");
    fs::write(&path, head).unwrap();
    Connection::open(database(&world)).unwrap().execute_batch("DELETE FROM receipts").unwrap();
    doctor(&world)
        .has("failed receipts", "ahead of the database")
        .has("failed receipts", "`rockpool restore`");
}
