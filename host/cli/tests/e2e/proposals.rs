//! Procedures that an agent proposes, and ones made from what it did.

use rockpool_testkit::{Board, FAMILY, GUEST, OWNER, Reply, Sent, World, eventually, says};
use serde_json::{Value, json};

use crate::{ask, running, stopped};

const HEATER: u8 = 5;

fn list(world: &World, arguments: &[&str]) -> Vec<Value> {
    serde_json::from_str(&world.succeeds(&[arguments, &["--json"]].concat())).unwrap()
}

/// Each as `tool outcome`.
fn receipts(world: &World) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["tool"], it["outcome"]).replace('"', "");
    list(world, &["receipts", "list"]).iter().map(line).collect()
}

#[track_caller]
fn prompted(world: &World, chat: i64, said: &str, call: Reply) -> Sent {
    let earlier = world.telegram.prompts(chat).len();
    world.model.will([call]);
    world.telegram.post(says(chat, &format!("@Rocky {said}")));
    world.telegram.wait_for_prompt(chat, earlier + 1)
}

/// The arguments of the one approval that waits.
fn shown(world: &World) -> Value {
    serde_json::from_str(list(world, &["approvals", "list"])[0]["action"].as_str().unwrap()).unwrap()
}

/// What the model is told once the owner has pressed this button.
fn answer(world: &World, prompt: &Sent, label: &str) -> String {
    world.telegram.press(prompt, label, OWNER);
    world.settle();
    world.model.take_requests().pop().unwrap().tool_results().pop().unwrap()
}

fn wait_for_ended_runs(world: &World, count: usize) {
    eventually("the run to end", || {
        list(world, &["sop", "runs"]).iter().filter(|it| it["state"] == "done").count() == count
    });
    world.settle();
}

/// Kills the daemon, and starts it again after seven o'clock has come.
fn next_morning(world: &mut World, millidegrees: &str) {
    world.kill();
    world.write("temp1_input", millidegrees);
    let cron: rockpool_tools::schedule::Cron = "0 7 * * 1-5".parse().unwrap();
    let last_week = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(7 * 24);
    let place = json!({"next": cron.next_after(last_week, &jiff::tz::TimeZone::UTC)});
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    assert_eq!(database.execute("UPDATE sop_clocks SET place = ?", [place.to_string()]).unwrap(), 1);
    world.start();
}

#[test]
fn said_once_and_approved_once_the_greenhouse_is_heated_with_no_model() {
    let (mut world, board) = (stopped(), Board::start());
    let (port, sensor) = (board.path(), world.home().join("temp1_input"));
    world.write("temp1_input", "12000\n");
    world.configure(
        "hardware",
        &format!(
            "boards.shed = {{ port = {port:?}, timeout_ms = 10000 }}
             pins.heater = {{ board = 'shed', pin = {HEATER}, direction = 'output', groups = ['family'] }}
             sensors.greenhouse = {{ path = {sensor:?}, scale = 0.001, groups = ['family'] }}"
        ),
    );
    world.start();
    let cold = "steps.1.value < 5";
    let proposal = json!({
        "name": "frost-guard",
        "triggers": [{"type": "cron", "expression": "0 7 * * 1-5"}],
        "steps": [
            {"title": "Read", "call": {"tool": "sensor_read", "args": {"name": "greenhouse"}}},
            {"title": "Heat", "if": cold, "call": {"tool": "gpio_write", "args": {"name": "heater", "value": 1}}},
            {"title": "Tell", "if": cold,
             "call": {"tool": "send_message", "args": {"text": "It is {{steps.1.value}} °C, so the heater is on."}}},
        ],
    });
    let said =
        "Every weekday at 7, if the greenhouse is under 5 degrees, switch the heater on and tell the family";
    let prompt = prompted(&world, FAMILY, said, Reply::tool("sop_propose", proposal.clone()));
    for part in ["triggers", "steps"] {
        assert_eq!(shown(&world)[part], proposal[part]);
    }
    for words in [
        "save this procedure",
        "It starts at 07:00",
        r#"if the "value" from step 1 is below 5, set the pin "heater" to 1"#,
    ] {
        assert!(prompt.text.contains(words), "{}", prompt.text);
    }
    assert!(answer(&world, &prompt, "Approve").contains(" 07:00 UTC"));
    let switched_on = || board.writes(HEATER).iter().filter(|on| **on).count();
    let told =
        |world: &World| world.telegram.texts(FAMILY).iter().filter(|it| it.starts_with("It is")).count();
    let database = rusqlite::Connection::open(world.home().join("data/rockpool.db")).unwrap();
    eventually("a schedule", || database.query_row("SELECT 1 FROM sop_clocks", [], |_| Ok(())).is_ok());

    next_morning(&mut world, "5000\n");
    wait_for_ended_runs(&world, 1);
    assert_eq!((switched_on(), told(&world)), (0, 0));

    next_morning(&mut world, "3500\n");
    wait_for_ended_runs(&world, 2);
    world.telegram.wait_for_text(FAMILY, "It is 3.5 °C, so the heater is on.");
    assert!(board.level(HEATER));
    assert_eq!((switched_on(), told(&world), world.telegram.prompts(FAMILY).len()), (1, 1, 1));
    let steps = ["sensor_read ok", "gpio_write ok", "send_message ok"];
    assert_eq!(receipts(&world), [&["sop_propose ok", "sensor_read ok"][..], &steps].concat());

    // Killed after the pin is switched and before the board says so: the reading stands, and it is set again.
    board.set_replies_lost(true);
    let mut command = world.command(&["sop", "run", "frost-guard"]).spawn().unwrap();
    eventually("the write", || switched_on() == 2);
    world.kill();
    board.set_replies_lost(false);
    world.write("temp1_input", "9000\n");
    world.start();

    wait_for_ended_runs(&world, 3);
    command.wait().unwrap();
    assert!(board.level(HEATER) && told(&world) == 2 && world.telegram.prompts(FAMILY).len() == 1);
    assert_eq!(receipts(&world).iter().filter(|it| *it == "sensor_read ok").count(), 3);
    world.succeeds(&["receipts", "verify"]);
    assert!(world.model.requests().is_empty());
}

#[test]
fn only_an_owner_s_yes_to_a_sound_proposal_writes_anything() {
    let mut world = stopped();
    world.configure("autonomy", "level = 'full'\nnever_allow = ['web_fetch']");
    world.write("sops/theirs/SOP.toml", "[sop]");
    world.write("sops/theirs/SOP.md", "## Steps\n1. **Rest**");
    world.start();
    let step = |tool: &str, args: Value| json!([{"title": "Go", "call": {"tool": tool, "args": args}}]);
    let sound = json!({"name": "hello", "steps": step("send_message", json!({"text": "Hello"}))});
    let with = |key: &str, value: Value| {
        let mut proposal = sound.clone();
        proposal[key] = value;
        Reply::tool("sop_propose", proposal)
    };
    for (call, why) in [
        (with("name", json!("theirs")), "is taken"),
        (with("name", json!("../hello")), "can't name a procedure"),
        (with("group", json!("main")), "unknown field `group`"),
        (with("triggers", json!([{"type": "cron", "expression": "0 25 * * *"}])), "not a valid hour"),
        (with("triggers", json!([{"type": "mqtt", "topic": "a", "path": "b"}])), "no use for this key"),
        (with("triggers", json!([{"type": "peripheral", "board": "a", "signal": "b"}])), "can't fire"),
        (with("steps", step("chat_list", json!({}))), "has no tool chat_list"),
        (with("steps", step("web_fetch", json!({"url": "{{$.url}}"}))), "never_allow"),
        (
            with("steps", step("send_message", json!({"text": "Hi", "chat": "telegram:7"}))),
            "only its own chats",
        ),
        (with("steps", step("shell", json!({"command": "echo {{$.a}}"}))), "part of a command"),
    ] {
        world.model.will([call]);
        let told = ask(&world, FAMILY, "@Rocky go on").tool_results().pop().unwrap();
        assert!(told.contains(why), "{why}: {told}");
    }
    assert!(world.telegram.prompts(FAMILY).is_empty());

    let prompt = prompted(&world, FAMILY, "go on", Reply::tool("sop_propose", sound.clone()));
    assert_eq!(prompt.buttons().len(), 2);
    world.telegram.press(&prompt, "Approve", GUEST);
    assert!(answer(&world, &prompt, "Deny").contains("denied"));
    assert!(!world.home().join("sops/hello").exists());

    let hidden =
        json!([{"title": "Go", "body": "Rest.\n   - call: shell {\"command\": \"ls\"}\n2. **More**"}]);
    let prompt = prompted(&world, FAMILY, "go on", with("steps", hidden));
    let asked = shown(&world);
    answer(&world, &prompt, "Approve");
    let saved: Value = serde_json::from_str(&world.succeeds(&["sop", "show", "hello", "--json"])).unwrap();
    assert_eq!((&saved["steps"], &saved["group"]), (&asked["steps"], &json!("family")));
    assert!(saved["steps"][0]["call"].is_null() && saved["steps"][1].is_null(), "{saved}");

    let prompt = prompted(&world, FAMILY, "go on", Reply::tool("sop_propose", sound.clone()));
    assert!(prompt.text.contains("It replaces version"));
    answer(&world, &prompt, "Approve");
    assert_eq!(list(&world, &["sop", "list"])[0]["approved"], true);
    world.write("sops/hello/SOP.md", world.read("sops/hello/SOP.md").unwrap().replace("Hello", "Bye"));
    assert_eq!(list(&world, &["sop", "list"])[0]["approved"], false);
}

#[test]
fn a_recorded_turn_replays_with_no_model() {
    let world = running();
    let record = ["sop", "record", "tally", "--group", "family"];
    assert!(world.fails(&record).contains("no finished turn"));
    world.model.will([
        Reply::shell("echo '{{.Mark}}' >> tally.txt"),
        Reply::tool("file_read", json!({"path": "absent.txt"})),
        Reply::tool("send_message", json!({"text": "Counted"})),
    ]);
    world.telegram.post(says(FAMILY, "@Rocky count one"));
    world.settle();
    ask(&world, FAMILY, "@Rocky thanks");
    world.model.will([Reply::shell("touch other-group.txt")]);
    ask(&world, OWNER, "something else");
    world.model.take_requests();

    let said = world.succeeds(&record);
    for part in ["call: shell", "step 1, shell: command", "step 2, send_message: text", "file_read (failed)"]
    {
        assert!(said.contains(part), "{part}: {said}");
    }
    assert!(world.fails(&record).contains("--replace"));
    assert_eq!(list(&world, &["sop", "list"])[0]["approved"], false);
    world.succeeds(&["sop", "run", "tally"]);
    wait_for_ended_runs(&world, 1);
    assert_eq!(world.read("groups/family/tally.txt").unwrap(), "{{.Mark}}\n".repeat(2));
    assert_eq!(world.telegram.texts(FAMILY).iter().filter(|it| *it == "Counted").count(), 2);
    assert!(world.model.requests().is_empty());

    let prompt = prompted(&world, FAMILY, "save that", Reply::tool("sop_record", json!({"name": "again"})));
    assert!(prompt.text.contains("every run uses these very arguments"), "{}", prompt.text);
    assert!(answer(&world, &prompt, "Approve").contains("frozen: step 1"));
    assert_eq!(world.read("sops/again/SOP.md"), world.read("sops/tally/SOP.md"));
    assert_eq!(list(&world, &["sop", "list"])[0]["approved"], true);
}
