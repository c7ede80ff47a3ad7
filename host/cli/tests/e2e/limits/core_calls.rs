//! Limits on an agent's calls: what policy reads, what an owner is asked, and what a runner may post.

use std::os::unix::fs::symlink;

use rockpool_testkit::{OWNER, Reply, World, says};
use serde_json::{Value, json};

use super::core_chats::{database, roomy};
use crate::hostile::puppet::Puppet;

/// The result of a command. An owner denies it, if it is `asked` about.
fn result(world: &World, command: &str, asked: bool) -> String {
    let earlier = world.model.requests().len();
    world.model.will([Reply::shell(command)]);
    world.telegram.post(says(OWNER, "go"));
    if asked {
        world.succeeds(&["approvals", "deny", &world.wait_for_approval()]);
    }
    let result = world.model.wait_for_request(earlier + 2).tool_results().concat();
    world.settle();
    result
}

#[test]
fn a_command_that_a_rule_must_read_is_refused_just_past_each_limit() {
    type Make = fn(usize) -> String;
    let cases: [(usize, Make, _); _] = [
        (64 << 10, |n| "#".repeat(n), "over 64 KiB"),
        (1024, |n| format!("#{}", "|".repeat(n)), "over 1,024 `|` signs"),
        // The script, a command, its name and that word take the rest of the 200.
        (197, |n| format!("{}true{}", "( ".repeat(n), " )".repeat(n)), "over 200 levels"),
        (12, |n| "env ".repeat(n) + "true", "over 200 levels"),
        (256, |n| format!("true {}", "/z".repeat(n)), "over 256 names"),
        (40, |n| format!("true link{n}"), "over 40 links"),
    ];
    let mut world = roomy();
    world.configure("autonomy", "forbidden_paths = ['private']");
    world.write("groups/main/link0", "");
    for n in 1..=41 {
        symlink(format!("link{}", n - 1), world.home().join(format!("groups/main/link{n}"))).unwrap();
    }
    world.start();
    for (limit, make, words) in cases {
        assert_eq!(result(&world, &make(limit), false), "(no output)", "{words}");
        let refusal = result(&world, &make(limit + 1), false);
        assert!(refusal.contains(words) && refusal.contains("Write it more plainly"), "{words}: {refusal}");
    }
}

#[test]
fn an_owner_is_asked_about_16_kib_at_most_and_60_times_an_hour() {
    let mut world = roomy();
    world.configure("autonomy", "always_ask = ['shell']");
    world.start();
    let sql = "INSERT INTO approvals (token, grp, chat, tool, scope, action, digest, needs_code, state, asked_at, expires_at)
               VALUES (?, 'main', 'telegram:1', '', '', '', '', 0, 'denied', unixepoch() * 1000, 0)";
    (0..59).for_each(|n| assert_eq!(database(&world).execute(sql, [n.to_string()]), Ok(1)));
    // The JSON around the command takes 19 bytes.
    for (bytes, asked, words) in [
        ((16 << 10) - 18, false, "over 16384 bytes is too much to approve; do less"),
        ((16 << 10) - 19, true, "an owner denied it"),
        (1, false, "60 approvals within an hour; try later"),
    ] {
        let result = result(&world, &"z".repeat(bytes), asked);
        assert!(result.contains(words), "{words}: {result}");
    }
}

#[test]
fn a_runner_is_stopped_just_past_each_limit() {
    type Make = fn(usize) -> String;
    let cases: [(usize, Make, _); _] = [
        (128, |n| format!("request {} none 0", "z".repeat(n)), "id of over 128 bytes"),
        (
            20,
            |n| format!(r#"for n in $(seq {n}); do put messages '"type":"junk"'; done"#),
            "over 20 bad IPC files",
        ),
        (
            16,
            |n| format!(r#"for n in $(seq {n}); do request $n send_message '{{"text":"z"}}'; done"#),
            "over 16 requests open",
        ),
    ];
    let puppet = Puppet::start("none", &[("groups.family.autonomy", "always_ask = ['send_message']")]);
    for (limit, make, words) in cases {
        puppet.turn();
        puppet.does(&format!("{}; taken requests", make(limit)));
        puppet.replies("");
        assert!(!puppet.log().contains(words), "{words}");
        puppet.is_stopped_for(&make(limit + 1), words);
    }
}

#[test]
fn a_runners_tool_names_unreported_calls_and_stderr_are_bounded() {
    let puppet = Puppet::start("none", &[]);
    puppet.turn();
    let allowed = |id: u32, bytes: usize| {
        let fields = format!(r#""id":"{id}","type":"check","name":"{}","input":{id}"#, "z".repeat(bytes));
        puppet.gets(&format!("put requests '{fields}'; response {id}"))["ok"] == true
    };
    let unknown = || {
        let receipts: Vec<Value> =
            serde_json::from_str(&puppet.succeeds(&["receipts", "list", "--json"])).unwrap();
        receipts.iter().filter(|it| it["outcome"] == "unknown").count()
    };
    assert!(!allowed(0, 129) && (1..=8).all(|id| allowed(id, 128)));
    assert_eq!((unknown(), allowed(9, 128), unknown()), (0, true, 1));

    puppet.does(&format!("{{ echo {}; seq -f 'line %g.' 2 61; }} >&4", "Z".repeat(401)));
    puppet.wait_for_log("the runner prints too much");
    let log = puppet.log();
    assert!(log.contains("line 60.") && !log.contains("line 61."), "{log}");
    assert!(log.contains(&"Z".repeat(400)) && !log.contains(&"Z".repeat(401)), "{log}");
}

#[test]
fn a_procedures_step_is_refused_past_511_kib_or_64_kib_to_approve() {
    let world = roomy();
    let run = |content: &str, more: &str| {
        let input = json!({"path": "a", "content": content});
        world.write("sops/p/SOP.md", format!("## Steps\n1. **Work**\n   - call: file_write {input}\n{more}"));
        world.run(&["sop", "run", "p", "--payload", &json!({"a": "z".repeat(100_000)}).to_string()])
    };
    let manifest = "[sop]\ngroup = 'family'\nexecution_mode = 'deterministic'\n[[triggers]]\ntype = 'manual'";
    world.write("sops/p/SOP.toml", manifest);
    // The JSON around the content takes 25 bytes.
    let filled = |bytes: usize| "{{$.a}}".repeat(5) + &"z".repeat(bytes - 500_025);
    assert!(run(&filled(511 << 10), "").status.success());
    assert!(run(&filled((511 << 10) + 1), "").stderr.contains("over 523264 bytes; do it in smaller pieces"));
    // An owner is shown each of these as six bytes.
    let unseen = run(&"\u{200b}".repeat(11_000), "   - requires_confirmation: true");
    assert!(unseen.stderr.contains("over 65536 bytes is too much to approve"), "{unseen:?}");
}
