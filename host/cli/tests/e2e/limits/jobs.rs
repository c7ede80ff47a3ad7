//! What a procedure's step gives to the agent or to an owner, and takes back.

use std::process::Stdio;

use rockpool_testkit::{Reply, World};
use serde_json::json;

use super::edge::{command, holds, unhindered};
use crate::gateway::approved;
use crate::hostile::puppet::Puppet;

/// The approved procedure `p`, whose steps are the model's.
fn for_the_model(world: &World, description: &str, steps: &str) {
    let head = format!("[sop]\ndescription = '{description}'\nexecution_mode = 'auto'");
    world.write("sops/p/SOP.toml", format!("{head}\n[[triggers]]\ntype = 'manual'"));
    world.write("sops/p/SOP.md", format!("## Steps\n{steps}"));
    world.succeeds(&["sop", "approve", "p"]);
}

#[test]
fn a_jobs_prompt_is_refused_past_128_kib() {
    let world = unhindered(&[]);
    let text = "z".repeat(60_000);
    for_the_model(&world, &text, &format!("1. **A**\n   {text}\n"));
    let run = |bytes: usize| {
        command(&world, &["sop", "run", "p", "--payload", &json!({"a": "z".repeat(bytes)}).to_string()])
    };
    run(0).unwrap();
    let framed = world.model.wait_for_request(1).prompt();
    let framed = framed.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"");
    let (start, end) = ("Carry out step", "</untrusted_data>");
    let least = framed.find(end).unwrap() + end.len() - framed.find(start).unwrap();
    holds(128 << 10, "the prompt is over 131072 bytes; put the material in a file", |n| run(n - least));
}

#[test]
fn outputs_in_a_prompt_and_data_in_a_question_are_cut() {
    let world = unhindered(&[]);
    for_the_model(&world, "Sums", "1. **A**\n2. **B**\n3. **C**\n   - requires_confirmation: true\n");
    for past in [0, 1] {
        let text = |letter: &str, bytes: usize| letter.repeat(bytes + past);
        let is_kept = |shown: &str, kept: String| shown.contains(&format!("{kept}{}", ["\"", "…"][past]));
        // Two outputs share the 16 KiB.
        world.model.will([text("X", 8 << 10), text("Y", 1000), "[SILENT]".into()].map(Reply::text));
        // The JSON around it takes 8 bytes.
        let payload = json!({"a": text("Z", 992)}).to_string();
        let mut run = world.command(&["sop", "run", "p", "--payload", &payload]);
        let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

        let token = world.wait_for_approval();
        let sql = "SELECT action FROM approvals WHERE state = 'pending'";
        let asked: String = super::core_chats::database(&world).query_row(sql, (), |row| row.get(0)).unwrap();
        assert!(is_kept(&asked, format!("\"{}", "Y".repeat(1000))), "{asked}");
        assert_eq!(
            (asked.contains(&text("Z", 992)), asked.matches('…').count()),
            (true, 2 * past),
            "{asked}"
        );
        world.succeeds(&["approvals", "approve", &token]);
        assert!(run.wait().unwrap().success());
        let prompt = world.model.requests().pop().unwrap().prompt().replace("&quot;", "\"");
        assert!(is_kept(&prompt, format!("\"{}", "X".repeat(8 << 10))), "{prompt}");
    }
}

#[test]
fn an_agent_may_write_1000_items_for_one_call() {
    let puppet = Puppet::start("none", &[]);
    approved(&puppet, "p", "type = 'manual'", &[r#"call: shell {"command": "true"}"#]);
    let will_write = |n: usize| {
        puppet.begins(&format!(
            r#"until item=$(grep -ls '"type":"run"' "$ipc"/input/*); do sleep 0.02; done
            attempt=$(sed 's/.*"attempt":"\([^"]*\)".*/\1/' "$item")
            rm "$item"
            for n in $(seq 2 {n}); do
                printf '{{"v":1,"attempt":"%s","type":"reply","text":"","through":0}}' "$attempt" >"$n.item.json"
            done
            mv ./*.item.json "$ipc/messages"
            taken messages
            put messages '"type":"result","ok":true,"content":"done"'"#
        ));
    };
    will_write(1000);
    puppet.succeeds(&["sop", "run", "p"]);

    will_write(1001);
    let mut run = puppet.command(&["sop", "run", "p"]);
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    puppet.wait_for_log("over 1000 items for one call; have it write only");
    // The call may have had its effect, so it is an owner's to repeat.
    puppet.succeeds(&["approvals", "deny", &puppet.wait_for_approval()]);
    assert!(!run.wait().unwrap().success());
}
