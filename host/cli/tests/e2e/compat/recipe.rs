//! Writes a fixture: a home that is used, killed with work waiting, and packed.

use std::fs::{self, File};
use std::path::Path;

use flate2::write::GzEncoder;
use rockpool_testkit::{API_KEY, FAMILY, Fault, GUEST, Gate, OWNER, PIXEL, Reply, World, eventually, says};
use serde_json::{Map, Value, json};

use super::stage::Stage;
use super::{CLUB, PASSPHRASE, WORK, Way, fixtures, names, opens, printed, runs_its_own_agent};
use crate::secrets::{App, set};
use crate::{ROCKPOOL, ask};

/// Their output does not depend on the date.
const LISTINGS: [&str; 16] = [
    "approvals list",
    "grants list",
    "group list",
    "memory export --history",
    "outbox list",
    "receipts list -n 1000",
    "receipts verify",
    "secret list",
    "skill list",
    "sop list",
    "sop runs --steps",
    "task list --all",
    "task runs",
    "token list",
    "usage --since 2020-01-01",
    "why -n 1000",
];
/// Caches and logs, which name this machine's paths.
const LEFT_OUT: [&str; 3] = ["data/sandbox", "data/runners", "data/rockpool.log"];

/// Without `ROCKPOOL_FIXTURE`, the fixture is opened and thrown away, so that the recipe stays in working order.
#[test]
#[ignore = "needs bubblewrap"]
fn this_version_writes_a_fixture_that_it_opens() {
    let kept = fixtures().join(env!("CARGO_PKG_VERSION"));
    let how = std::env::var("ROCKPOOL_FIXTURE").ok();
    assert!(
        !kept.exists() || how.as_deref().is_none_or(|it| it == "replace"),
        "{kept:?} exists. Raise the version, or if this one was never released, run `just fixture replace`"
    );
    let new = tempfile::tempdir().unwrap();
    write(new.path());
    opens(new.path(), Way::InPlace);
    if how.is_some() {
        fs::create_dir_all(&kept).unwrap();
        for file in fs::read_dir(new.path()).unwrap().flatten() {
            fs::write(kept.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
        }
    }
}

fn write(to: &Path) {
    let mut stage = Stage::new(ROCKPOOL.as_ref(), "bubblewrap");
    let token = set_up(&stage.world);
    stage.world.start();
    stage.wait_until_connected();
    let world = &mut stage.world;
    let answered = finish_work(world);
    runs_its_own_agent(world);
    leave_work(world);
    world.kill();

    let listings = LISTINGS.into_iter().map(|it| (it.into(), printed(world, it)));
    let record = json!({
        "listings": Map::from_iter(listings), "token": token, "answered": answered, "names": names(world)
    });
    fs::write(to.join("record.json"), format!("{record:#}\n")).unwrap();
    let mut tar = tar::Builder::new(Vec::new());
    pack(&mut tar, world.home(), "".as_ref());
    let tar = tar.into_inner().unwrap();
    let all = format!("{record}{}", String::from_utf8_lossy(&tar));
    for path in [world.home(), Path::new(ROCKPOOL).parent().unwrap()] {
        assert!(!all.contains(path.to_str().unwrap()), "the fixture names {path:?}");
    }
    let mut gzip = GzEncoder::new(File::create(to.join("home.tgz")).unwrap(), flate2::Compression::best());
    std::io::copy(&mut &*tar, &mut gzip).and_then(|_| gzip.finish()).unwrap();
    world.succeeds(&["backup", to.join("backup.tgz").to_str().unwrap()]);
    world.env.insert("ROCKPOOL_PASSPHRASE".into(), PASSPHRASE.into());
    world.succeeds(&["backup", to.join("backup.enc").to_str().unwrap()]);
}

/// Returns an API token.
fn set_up(world: &World) -> String {
    world.write("config.toml", include_str!("config.toml"));
    world.write("runners/lab/agent", include_str!("agent.sh"));
    world.write(
        "skills/global/tides/SKILL.md",
        "---\nname: tides\ndescription: Reads tide tables\n---\nLow first.\n",
    );
    let say = |text| format!("call: send_message {}", json!({ "text": text }));
    let shell = r#"call: shell {"command": "true"}"#;
    for (name, group, steps) in [
        (
            "frost",
            "family",
            [&*say("It is {{$.temp}}"), "kind: checkpoint", &say("Heating at {{$.temp}}")].to_vec(),
        ),
        ("probe", "lab", [shell].to_vec()),
    ] {
        let head = format!("[sop]\ngroup = '{group}'\nexecution_mode = 'deterministic'\n");
        let triggers = format!("[[triggers]]\ntype = 'webhook'\npath = '/sop/{name}'\n");
        let steps = (1..).zip(steps).map(|(number, it)| format!("{number}. **Step**\n   - {it}\n"));
        world.write(&format!("sops/{name}/SOP.toml"), head + &triggers);
        world.write(&format!("sops/{name}/SOP.md"), format!("## Steps\n{}", String::from_iter(steps)));
        world.succeeds(&["sop", "approve", name]);
    }
    assert!(set(world, "model", API_KEY).status.success());
    App::enrolled(world);
    world.succeeds(&["group", "build", "lab"]);
    world.succeeds(&["task", "add", "Open the time capsule", "--at", "2999-01-01 12:00"]);
    world.succeeds(&["task", "add", "Never needed", "--cron", "0 7 * * *", "--check", "true"]);
    world.succeeds(&["task", "add", "On hold", "--every", "2h"]);
    world.succeeds(&["task", "pause", "3"]);
    world.succeeds(&["token", "create", "fixture"]).trim().into()
}

/// Returns a message that was answered.
fn finish_work(world: &World) -> Value {
    let remember = |content| Reply::tool("memory_store", json!({ "key": "milk", "content": content }));
    world.model.will([
        remember("Mai drinks soy milk"),
        remember("Mai drinks oat milk"),
        Reply::text("Noted."),
    ]);
    ask(world, FAMILY, "@Rocky the gate code is pelican");
    ask(world, FAMILY, "/compact");
    world.model.will([
        Reply::text("They spoke of a gate."),
        Reply::shell("echo soup > menu"),
        Reply::text("Soup."),
    ]);
    world.telegram.post(says(FAMILY, "the tide is out").from(GUEST, "Gus"));
    let answered = world.telegram.post(says(FAMILY, "@Rocky what is for dinner?").photo(PIXEL));
    world.succeeds(&["approvals", "always", &world.wait_for_approval()]);
    world.telegram.wait_for_text(FAMILY, "Soup.");

    world.succeeds(&["task", "add", "Water the plants", "--at", "in 2s"]);
    world.telegram.wait_for_text(OWNER, "OK");
    eventually("the task to end", || printed(world, "task runs 4")[0]["outcome"] == "ran");
    world.settle();
    answered
}

fn leave_work(world: &World) {
    // A procedure that waits at its checkpoint.
    let caller = crate::api::client::Api::new(world, "sensor", "sop");
    assert_eq!(caller.raw("POST /sop/frost", r#"{"temp": 3}"#).0, 202);
    world.telegram.wait_for_prompt(FAMILY, 2);

    // A turn that waits for an owner.
    world.model.will([Reply::shell("echo once >> ran")]);
    world.telegram.post(says(WORK, "@Rocky run it"));
    world.telegram.wait_for_prompt(WORK, 1);

    // A turn that waits for the model after a tool call, and a message behind it.
    let asked = world.model.requests().len();
    world.model.will([Reply::shell("echo once >> ran"), Reply::text("Never sent.").held(&Gate::default())]);
    world.telegram.post(says(FAMILY, "@Rocky lay the table"));
    world.model.wait_for_request(asked + 2);
    world.telegram.post(says(FAMILY, "@Rocky and light a candle"));
    world.telegram.wait_until_confirmed();

    // A file and a reply that the platform has put off.
    world.telegram.fail("sendDocument", [Fault::RetryAfter(3000)]);
    let send = Reply::tool("send_file", json!({ "path": "minutes.txt", "caption": "Minutes" }));
    world.model.will([Reply::shell("echo agreed > minutes.txt"), send, Reply::text("Those were **all**.")]);
    world.telegram.post(says(CLUB, "@Rocky send the minutes"));
    world.telegram.wait_for_call("sendDocument", 1);
    world.wait_for_status("both to wait", |it| it["outbox"]["pending"] == 2 && it["outbox"]["sending"] == 0);
}

/// Keeps modes, and no owner or time.
fn pack(tar: &mut tar::Builder<Vec<u8>>, home: &Path, folder: &Path) {
    let mut entries: Vec<_> = fs::read_dir(home.join(folder)).unwrap().flatten().collect();
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (path, about) = (folder.join(entry.file_name()), entry.metadata().unwrap());
        if LEFT_OUT.iter().any(|it| path.starts_with(it)) || !(about.is_dir() || about.is_file()) {
            continue;
        }
        let content = if about.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(&about, tar::HeaderMode::Deterministic);
        header.set_mode(std::os::unix::fs::MetadataExt::mode(&about) & 0o777);
        tar.append_data(&mut header, &path, &*content).unwrap();
        if about.is_dir() {
            pack(tar, home, &path);
        }
    }
}
