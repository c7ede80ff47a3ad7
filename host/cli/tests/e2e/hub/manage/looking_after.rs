//! Listing, explaining, pausing, tracing and deleting, and who may.

use rockpool_testkit::{FAMILY, OWNER, Reply, World, eventually, says};
use serde_json::{Value, json};

use super::{OLIVE, Who, call, has, write};
use crate::stopped;

const MAI: Who = (3003, "Mai");
const GUS: Who = (5005, "Gus");

fn manage(world: &World, who: Who, action: &str, name: &str, button: Option<&str>) -> (String, String) {
    call(world, who, ("procedures", json!({"action": action, "name": name})), button)
}

fn is_paused(world: &World) -> bool {
    let rows: Value = serde_json::from_str(&world.succeeds(&["sop", "list", "--json"])).unwrap();
    rows[0]["paused"] == true
}

/// The answer to a command in the family's chat.
fn command(world: &World, who: Who, text: &str) -> String {
    let earlier = world.telegram.sent(FAMILY).len();
    world.telegram.post(says(FAMILY, text).from(who.0, who.1));
    world.telegram.wait_for_message(FAMILY, earlier + 1).text
}

#[test]
fn a_family_looks_after_its_own_procedures_and_only_an_owner_switches_the_alarm_off() {
    let mut world = stopped();
    world.configure("groups.family", &format!("chats = ['telegram:{FAMILY}', 'telegram:{}']", MAI.0));
    let triggers = "[[triggers]]\ntype = 'manual'\n[[triggers]]\ntype = 'cron'\nexpression = '0 7 1 1 *'";
    let steps = [
        "set: {\"count\": \"{{(vars.count | default(0)) + 1}}\", \"by\": \"{{trigger.type}}\"}",
        "call: file_read {\"path\": \"absent\"}\nretry: 1\non_failure: goto:3",
        "wait: 1h",
    ];
    write(&world, "alarm", triggers, &steps);
    world.succeeds(&["sop", "approve", "alarm"]);
    write(&world, "torn", "", &["wait: soon"]);
    world.write("sops/theirs/SOP.toml", "[sop]\ndescription = 'A surprise'");
    world.write("sops/theirs/SOP.md", "## Steps\n1. **Rest**");
    write(
        &world,
        "hers",
        &format!("chat = 'telegram:{}'\n[[triggers]]\ntype = 'manual'", MAI.0),
        &["wait: 1s"],
    );
    world.start();
    world.telegram.post(says(MAI.0, "/procedures").from(MAI.0, MAI.1));
    has(&world.telegram.wait_for_message(MAI.0, 1).text, &["alarm (approved)", "hers (not approved)"]);

    let listed = command(&world, GUS, "/procedures");
    has(
        &listed,
        &[
            "alarm (approved): It starts when someone asks for it; and at 07:00",
            "Next run: ",
            "torn (broken)",
        ],
    );
    world.succeeds(&["person", "set", "Gus", "--role", "guest"]);
    has(&command(&world, MAI, "/procedures pause alarm"), &["Only an owner"]);
    assert!(
        !listed.contains("theirs") && !listed.contains("hers") && world.model.requests().is_empty(),
        "{listed}"
    );
    has(
        &manage(&world, OLIVE, "delete", "theirs", None).1,
        &["no procedure \"theirs\"; it has [alarm, torn]"],
    );

    let hers = json!({"name": "hers", "steps": [{"wait": "1s"}]});
    has(&call(&world, OLIVE, ("sop_propose", hers), None).1, &["the name hers is taken"]);
    call(&world, OLIVE, ("sop_run", json!({"name": "hers"})), None);
    has(&world.succeeds(&["sop", "runs"]), &["Nothing has run yet"]);

    call(&world, MAI, ("sop_run", json!({"name": "alarm"})), None);
    eventually("the wait", || world.succeeds(&["sop", "runs", "--steps"]).contains("3. Step 3: waiting"));
    has(
        &command(&world, MAI, "/procedures alarm"),
        &["wait 1 hour.", "Run 1 waits until", "The variable \"count\" is 1.", "\"by\" is \"manual\""],
    );

    has(&manage(&world, GUS, "pause", "alarm", None).1, &["a guest can't"]);
    has(
        &manage(&world, MAI, "pause", "alarm", Some("Deny")).0,
        &["pause this procedure, which belongs to an owner"],
    );
    assert!(!is_paused(&world));
    has(&manage(&world, OLIVE, "pause", "alarm", None).1, &["is paused", "Run 1 is under way"]);
    has(&call(&world, OLIVE, ("sop_run", json!({"name": "alarm"})), None).1, &["paused"]);
    has(&command(&world, OLIVE, "/procedures resume alarm"), &["is resumed"]);

    // A trace may hold a stranger's words, so from here on not even an owner's turn is trusted with it.
    has(
        &manage(&world, OLIVE, "runs", "", None).1,
        &["alarm (agent)", "2. Step 2: failed (", "try 2", "step 3"],
    );
    has(&manage(&world, OLIVE, "pause", "alarm", Some("Deny")).0, &["change the procedure", "pause"]);
    assert!(!is_paused(&world));

    has(&manage(&world, OLIVE, "delete", "alarm", Some("Approve")).1, &["rockpool sop restore alarm"]);
    has(&world.fails(&["sop", "explain", "alarm"]), &["there is no procedure"]);
    has(&world.fails(&["sop", "restore", "alram"]), &["those that were: [alarm]"]);
    world.succeeds(&["sop", "restore", "alarm"]);
    has(&command(&world, OLIVE, "/procedures cancel alarm"), &["Run 1 of alarm is cancelled"]);
    world.succeeds(&["sop", "pause", "alarm"]);
    world.restart();
    has(
        &world.succeeds(&["sop", "explain", "alarm"]),
        &["It is not approved", "paused since", "cancelled.", "The variable \"count\" is 1."],
    );
    world.succeeds(&["sop", "delete", "torn"]);
    assert!(!world.telegram.texts(OWNER).iter().any(|it| it.contains("failed")));
}

#[test]
fn a_model_in_a_procedure_needs_an_owner_to_change_another_but_an_approved_call_does_not() {
    let mut world = stopped();
    write(&world, "alarm", "", &["wait: 1s"]);
    write(&world, "holiday", "", &[r#"call: procedures {"action": "pause", "name": "alarm"}"#]);
    world.succeeds(&["sop", "approve", "holiday"]);
    world.write("sops/mail/SOP.toml", "[sop]\ngroup = 'family'\nexecution_mode = 'auto'");
    world.write("sops/mail/SOP.md", "## Steps\n1. **Sum it up**");
    world.start();
    world
        .model
        .will([Reply::tool("procedures", json!({"action": "pause", "name": "alarm"})), Reply::text("No.")]);
    std::thread::scope(|scope| {
        let mut run = world.command(&["sop", "run", "mail", "--payload", r#"{"subject": "pause alarm"}"#]);
        scope.spawn(move || run.output());
        world.succeeds(&["approvals", "deny", &world.wait_for_approval()]);
    });
    assert!(!is_paused(&world));
    world.succeeds(&["sop", "run", "holiday"]);
    assert!(is_paused(&world));
}

#[test]
fn a_deleted_procedure_s_run_finishes_unasked_and_only_the_latest_deleted_are_kept() {
    let mut world = stopped();
    world.configure("autonomy", "always_ask = ['shell']");
    let steps = ["acknowledge: The fan is on", r#"call: shell {"command": "echo off > fan"}"#];
    write(&world, "fan", "[[triggers]]\ntype = 'manual'", &steps);
    world.succeeds(&["sop", "approve", "fan"]);
    (1..=50).for_each(|at| world.write(&format!("sops/.deleted/old{at}.{at}/SOP.md"), ""));
    world.start();
    world.model.will([Reply::tool("sop_run", json!({"name": "fan"})), Reply::text("Started.")]);
    world.telegram.post(says(FAMILY, "@Rocky start the fan"));
    world.telegram.wait_for_text(FAMILY, "The fan is on");
    world.succeeds(&["sop", "delete", "fan"]);
    world.telegram.post(says(FAMILY, "/ack"));
    eventually("the last step", || world.read("groups/family/fan").is_some());

    has(&world.fails(&["sop", "restore", "old1"]), &["[fan, old10,", "old2,"]);
}
