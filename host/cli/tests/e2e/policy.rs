//! Autonomy levels and rules, as the model and the owner meet them.

use rockpool_testkit::{FAMILY, OWNER, Reply, Request, World, eventually};
use serde_json::{Value, json};

use crate::{ask, running, running_with, stopped};

/// Has the model make one call in a turn of `chat`, and returns what it is told.
#[track_caller]
fn call(world: &World, chat: i64, reply: Reply) -> String {
    world.model.will([reply, Reply::text("Done.")]);
    ask(world, chat, "@Rocky go").tool_results().pop().unwrap()
}

fn offers(request: &Request, tool: &str) -> bool {
    request.body["tools"].as_array().unwrap().iter().any(|it| it["name"] == tool)
}

#[test]
fn a_default_install_does_ordinary_work_without_asking() {
    let world = running();
    let script = "ls nothing 2>/dev/null\necho 'https://example.com/?a=1&b=2' 'select 1; select 2' draft";
    let edit = json!({"path": "run.sh", "old_text": "draft", "new_text": "final"});
    call(&world, FAMILY, Reply::tool("file_write", json!({"path": "run.sh", "content": script})));
    call(&world, FAMILY, Reply::tool("file_edit", edit));
    let command = "ls 2>/dev/null; echo 'https://example.com' 'a;b'; chmod +x run.sh && ./run.sh";
    assert!(call(&world, FAMILY, Reply::shell(command)).contains("select 2 final"));
    assert_eq!(world.telegram.texts(FAMILY), ["Done."; 3]);
    assert!(world.telegram.texts(OWNER).is_empty());
}

#[test]
fn a_forbidden_command_does_not_run_and_the_refusal_names_the_rule() {
    let mut world = stopped();
    world.configure("channels.telegram.autonomy", "forbidden_commands = ['touch']");
    world.configure("groups.family.autonomy", "level = 'yolo'");
    world.start();
    let told = call(&world, FAMILY, Reply::shell("echo a | xargs sh -c 'touch made'"));
    assert!(told.contains("forbidden_commands in [channels.telegram.autonomy]"), "{told}");
    assert!(told.contains("remove that entry") && world.read("groups/family/made").is_none());
    assert!(world.model.wait_for_request(1).body["system"].to_string().contains("are refused: touch"));

    world.model.will([Reply::shell("touch made"), Reply::text("Done.")]);
    world.succeeds(&["chat", "--group", "family", "-m", "from another channel"]);
    assert!(world.read("groups/family/made").is_some());
}

#[test]
fn a_loosened_rule_holds_in_chat_and_terminal_without_a_restart() {
    let mut world = running_with("autonomy", "allowed_commands = ['ls']");
    let told = call(&world, FAMILY, Reply::shell("touch a"));
    assert!(told.contains("allowed_commands in [autonomy]"), "{told}");

    world.configure("groups.family.autonomy", "allowed_commands = ['ls', 'touch']");
    eventually("the new rule holds", || !call(&world, FAMILY, Reply::shell("touch a")).contains("refused"));
    world.model.will([Reply::shell("touch b"), Reply::text("Done.")]);
    world.succeeds(&["chat", "--group", "family", "-m", "go"]);
    assert!(world.read("groups/family/a").and(world.read("groups/family/b")).is_some());
    assert!(world.model.requests().pop().unwrap().body["system"].to_string().contains("allowed: ls, touch"));
    assert!(call(&world, OWNER, Reply::shell("touch a")).contains("refused"));
}

#[test]
fn a_forbidden_path_is_refused_through_a_link() {
    let world = running_with("groups.family.autonomy", "forbidden_paths = ['~/private']");
    world.write("groups/family/private/diary", "dear diary");
    world.write("groups/family/public", "hello all");
    std::os::unix::fs::symlink("private", world.home().join("groups/family/door")).unwrap();
    for reply in [Reply::tool("file_read", json!({"path": "door/diary"})), Reply::shell("cd door; cat diary")]
    {
        let told = call(&world, FAMILY, reply);
        assert!(told.contains("forbidden_paths in [groups.family.autonomy]"), "{told}");
    }
    assert!(call(&world, FAMILY, Reply::shell("cat public")).contains("hello all"));
}

#[test]
fn a_tool_that_can_never_run_is_not_offered_and_does_not_run() {
    let world = running_with("groups.family.autonomy", "level = 'read_only'\nnever_allow = ['sh*']");
    call(&world, FAMILY, Reply::shell("touch a"));
    call(&world, FAMILY, Reply::tool("file_write", json!({"path": "a", "content": ""})));
    assert!(world.read("groups/family/a").is_none());
    let tools = ["shell", "file_write", "file_read"];
    assert_eq!(tools.map(|it| offers(&world.model.wait_for_request(1), it)), [false, false, true]);
    assert!(offers(&ask(&world, OWNER, "hello"), "shell"));
}

#[test]
fn the_policy_command_shows_each_rules_table_and_needs_no_secrets() {
    let mut world = stopped();
    world.env.remove("MODEL_KEY");
    world.env.remove("TELEGRAM_BOT_TOKEN");
    world.configure("autonomy", "never_allow = ['web_*']");
    world.configure("channels.telegram.autonomy", "level = 'Full'");
    world.configure("groups.family", "network = ['example.com']\nautonomy.level = 'yolo'");

    let shown = world.succeeds(&["policy", "--group", "main", "--channel", "telegram", "--json"]);
    let rules = &serde_json::from_str::<Value>(&shown).unwrap()[0]["rules"];
    assert_eq!(rules[0], json!({"key": "level", "value": "full", "from": "[channels.telegram.autonomy]"}));
    assert_eq!(rules[1], json!({"key": "never_allow", "value": "web_*", "from": "[autonomy]"}));
    let family = world.succeeds(&["policy", "--group", "family"]);
    assert!(family.contains("!!! YOLO") && family.contains("example.com"), "{family}");
    assert!(world.fails(&["policy", "--group", "famly"]).contains("family"));
}

#[test]
fn a_mistake_in_a_table_is_named() {
    for (toml, named) in [
        ("level = 'ful'", "full"),
        ("never_alow = []", "never_allow"),
        ("forbidden_paths = [' ']", "is empty"),
    ] {
        let mut world = stopped();
        world.configure("channels.telegram.autonomy", toml);
        let error = world.fails(&["policy"]);
        assert!(error.contains(named) && error.contains("channels.telegram"), "{error}");
    }
}

#[test]
fn a_rule_that_can_match_no_tool_is_an_error_that_suggests_the_name() {
    for (table, rule, fix) in [
        ("autonomy", "never_allow = ['bash']", "did you mean `shell`"),
        ("autonomy", "never_allow = ['Bash(rm:*)']", "did you mean `shell`"),
        ("autonomy", "require_code = ['resume', 'gpio_wirte']", "did you mean `gpio_write`"),
        ("autonomy", "never_allow = ['notes__*']", "matches no tool"),
        ("groups.family.autonomy", "always_ask = ['write_file']", "did you mean `file_write`"),
        ("groups.family.autonomy", "require_code = ['resume']", "move it to [autonomy]"),
        ("channels.telegram.autonomy", "auto_approve = ['shel']", "did you mean `shell`"),
    ] {
        let mut world = stopped();
        world.configure(table, rule);
        let error = world.fails(&["config", "check"]);
        assert!(error.contains(&format!("{table}.")) && error.contains(fix), "{rule}: {error}");
        assert!(world.fails(&["chat", "-m", "hello"]).contains(fix));
    }
}

#[test]
fn a_rule_may_name_any_tool_on_offer_one_that_is_not_set_up_yet_or_an_own_agents() {
    let mut world = crate::running();
    let offered = ask(&world, OWNER, "hello").tools;
    world.configure("autonomy", &format!("always_ask = {offered:?}\nnever_allow = ['gpio_*', 'web_search']"));
    world.configure("groups.family", "agent = ['my-agent']\nautonomy.never_allow = ['bash']");
    world.succeeds(&["config", "check"]);
}
