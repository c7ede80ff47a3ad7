//! Folders as ZeroClaw writes them.

use rockpool_testkit::{FAMILY, Reply, World};
use serde_json::json;

use super::{last, trace};
use crate::{running, stopped};

const HEAD: &str = "[sop]\nname = 'Triage'\ndescription = 'Sorts reports'\nversion = '0.1.0'\npriority = 'normal'
execution_mode = 'auto'\ncooldown_secs = 0\nmax_concurrent = 1\ndeterministic = false\nadmission_policy = 'hold'
max_pending_approvals = 2\nagent = 'family'\n";

fn folder(world: &World, toml: &str, steps: &str) {
    world.write("sops/triage/SOP.toml", format!("{HEAD}{toml}"));
    world.write("sops/triage/SOP.md", format!("# Triage\n\n## Steps\n\n{steps}"));
}

#[test]
fn its_routes_contracts_and_limits_on_tools_are_obeyed() {
    let world = running();
    let steps = r#"1. **Sort** - Say how bad it is.
   - output: {"type":"object","required":["level"]}
   - on_failure: retry:1
   - switch: grave>$.steps.1.level > 2>3; other>>2
2. **File** - Note it.
   - terminal: true
3. **Look** - Look into it.
   - depends_on: 1
   - allow-tools: fs
   - deny-tools: write_file
4. **Wake** - Wake everybody.
   - when: $.steps.1.level > 8
5. **Report** - Say what you found.
   - mode: auto
"#;
    folder(&world, "[[triggers]]\ntype = 'manual'\n[[positions]]\nstep = 1\nx = 1.0\ny = 2.0", steps);
    world.model.will([
        Reply::text("Quite bad"),
        Reply::text("```json\n{\"level\": 3}\n```"),
        Reply::tool("send_message", json!({"text": "Sneaked"})),
        Reply::tool("shell", json!({"command": "touch sneaked"})),
        Reply::text("A loose wire"),
        Reply::text("It is a wire"),
    ]);
    world.succeeds(&["sop", "run", "Triage"]);
    let run = last(&world, "triage");
    assert_eq!(trace(&run), ["1 failed", "1 done", "3 done", "4 skipped", "5 done"]);
    let requests = world.model.take_requests();
    let offered = |request: usize, tool: &str| requests[request].tools.contains(&tool.into());
    assert!(
        offered(2, "file_read") && !offered(2, "file_write") && !offered(2, "shell") && offered(5, "shell")
    );
    assert!(requests[3].mentions("send_message") && world.read("groups/family/sneaked").is_none());
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["It is a wire"], "`agent` names the group");
}

#[test]
fn steps_may_be_tables_and_what_cannot_be_obeyed_is_named() {
    let world = stopped();
    let tables = "[[steps]]\nnumber = 1\ntitle = 'Look'\nbody = 'Look around'\nsuggested_tools = []
requires_confirmation = true\nkind = 'execute'\n[steps.routing]\nnext = 2\n[steps.on_failure.retry]\nmax = 2
[[steps]]\nnumber = 2\ntitle = 'Tell'\nbody = 'Say so'\n[steps.scope]\ndeny = ['shell']";
    world.write("sops/triage/SOP.toml", format!("{HEAD}{tables}"));
    let shown = world.succeeds(&["sop", "show", "triage"]);
    for bullet in ["requires_confirmation: true", "on_failure: retry:2", "next: 2", "deny-tools: shell"] {
        assert!(shown.contains(bullet), "{shown}");
    }

    for (toml, bullet, cause) in [
        ("", "policy: treasury", "`policy: treasury`"),
        (
            "",
            "kind: capability\n   - capability: git.status\n   - with: {\"a\": 1}",
            "capability: git.status",
        ),
        ("", "agent: auditor", "`agent: auditor`"),
        ("", "when: the moon is full", "when: the moon is full"),
        ("[decision]\nmodel = 'small'", "tools: shell", "[decision]"),
        ("enabled = false", "tools: shell", "enabled = false"),
    ] {
        folder(&world, toml, &format!("1. **Pay** - Pay it.\n   - {bullet}\n"));
        assert!(
            world.succeeds(&["sop", "list", "--json"]).contains("Sorts reports"),
            "{bullet} does not load"
        );
        let said = world.fails(&["sop", "run", "triage"]);
        assert!(said.contains(cause), "{said}");
    }
    assert!(world.model.requests().is_empty());
}
