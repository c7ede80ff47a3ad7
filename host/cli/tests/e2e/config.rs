//! Each setting is obeyed, each mistake is named, and the commands change only what they should.

use rockpool_testkit::{API_KEY, BOT_TOKEN, Dialect, FAMILY, GUEST, Gate, OWNER, Reply, says};
use serde_json::{Value, json};

use crate::{ask, running, running_with, stopped};

#[test]
fn a_mistake_names_the_file_the_key_and_the_fix() {
    for (table, toml, expected) in [
        ("assistant", "nmae = 'Sam'", "did you mean `name`"),
        ("assistant", "timezone = 'Mars/Base'", "assistant.timezone"),
        ("assistant", "provider = 'mian'", "did you mean `main`"),
        ("limits", "steps = 0", "limits.steps"),
        ("budget", "daily_usd = '5'", "expected a number"),
        ("channels.telegram", "owners = ['']", "platform id"),
        ("sandbox", "backend = 'dokcer'", "did you mean `docker`"),
        ("providers.main", "api_key = '${NOT_SET}'", "NOT_SET is not set"),
        ("channels.telegram", "onwers = []", "did you mean `owners`"),
        ("groups.family", "trigger = 'allways'", "did you mean `always`"),
        ("groups.family", "see_groups = true", "only main"),
        ("groups.club", "chats = ['telegram:1001']", "a chat belongs to one group"),
        ("groups.global", "", "global"),
        ("channels", "telegram = '${TELEGRAM_BOT_TOKEN}'", "channels.telegram"),
        ("providers.main", "max_tokens = '${MODEL_KEY}'", "providers.main.max_tokens"),
    ] {
        let mut world = stopped();
        world.configure(table, toml);
        for command in [&["config", "check"][..], &["run"]] {
            let error = world.fails(command);
            assert!(error.contains("config.toml") && error.contains(expected), "{toml}: {error}");
            assert!(!error.contains(API_KEY) && !error.contains(BOT_TOKEN), "{error}");
        }
    }
}

#[test]
fn what_pasting_leaves_in_a_toml_file_is_named() {
    let world = stopped();
    world.write("sops/pasted/SOP.md", "## Steps\n\n1. **Greet** Say hello\n");
    let pasted =
        [("```toml", "```"), ("name\u{a0}= 'x'", "no-break"), ("name = “x”", "curly"), ("[mine]", "already")];
    for (line, cause) in pasted {
        for (file, command) in
            [("sops/pasted/SOP.toml", &["sop", "show", "pasted"][..]), ("config.toml", &["config", "check"])]
        {
            let good = world.read(file).unwrap_or_default();
            world.write(file, format!("[mine]\n{line}\n"));
            let error = world.fails(command);
            assert!(error.contains(&format!("{file}, line 2")) && error.contains(cause), "{error}");
            world.write(file, good);
        }
    }
}

#[test]
fn a_file_saved_on_windows_is_read_and_edited() {
    let mut world = stopped();
    let text = format!("\u{feff}# Mine\n{}", world.read("config.toml").unwrap());
    world.write("config.toml", text.replace('\n', "\r\n"));
    world.succeeds(&["group", "add", "club", "telegram:-77"]);
    world.succeeds(&["config", "check"]);
    world.start();
    assert!(ask(&world, -77, "@Rocky hello").prompt().contains("hello"));
}

#[test]
fn a_bad_file_leaves_the_last_good_settings_in_force() {
    let world = running();
    let good = world.read("config.toml").unwrap();
    world.write("config.toml", "[assistant");
    world.wait_for_log("the last good settings stay");
    assert_eq!(world.status()["faults"][0]["source"], "config");
    ask(&world, FAMILY, "@Rocky hello");

    world.write("config.toml", good.replace("Rocky", "Sam"));
    world.wait_for_status("the fault to clear", |status| status["faults"] == json!([]));
    assert!(ask(&world, FAMILY, "@Sam hello").system.contains("Sam"));
}

#[test]
fn the_name_triggers_in_any_script_but_not_inside_another_word() {
    for (name, calls, other) in [
        ("小助", "@小助你好", "小助"),
        ("Bé Na", "@be\u{301} na ơi", "@Bé Nam"),
        ("C++", "@c++?", "@CCC"),
        ("Sam", "@sam", "@Samantha"),
    ] {
        let world = running_with("assistant", &format!("name = '{name}'"));
        world.telegram.post(says(FAMILY, other));
        ask(&world, FAMILY, calls);
        assert!(world.succeeds(&["why", "1"]).contains("no trigger"), "{other}");
    }
}

#[test]
fn times_are_told_in_the_configured_zone() {
    let world = running_with("assistant", "timezone = 'Asia/Tokyo'");
    world.telegram.post(says(OWNER, "hello").with("date", 1_700_000_000));
    let prompt = world.model.wait_for_request(1).prompt();
    assert!(prompt.contains("07:13") && prompt.contains("Asia/Tokyo"), "{prompt}");
}

#[test]
fn the_chosen_provider_answers_however_its_address_ends() {
    let mut world = stopped();
    let root = world.model.url(Dialect::Anthropic);
    world.configure("assistant", "provider = 'other'");
    world.configure("providers.other", "model = 'second'\napi_key = '${MODEL_KEY}'");
    for (kind, end) in [("anthropic", "/"), ("anthropic", "/v1"), ("openai", "/v1/"), ("ollama", "/v1")] {
        world.configure("providers.other", &format!("kind = '{kind}'\nbase_url = '{root}{end}'"));
        assert_eq!(world.succeeds(&["chat", "-m", "hello"]), "OK\n");
        assert_eq!(world.model.requests().pop().unwrap().body["model"], "second");
    }
}

#[test]
fn a_groups_trigger_overrides_the_default() {
    let mut world = stopped();
    world.configure("groups.family", "trigger = 'always'");
    world.configure("groups.main", "trigger = 'mention'");
    world.start();
    world.telegram.post(says(OWNER, "to myself"));
    ask(&world, FAMILY, "no mention");
    assert_eq!(world.model.requests().len(), 1);
}

#[test]
fn main_loses_sight_of_other_groups_as_soon_as_that_is_set() {
    let mut world = running();
    world.write("groups/family/note", "pancakes");
    let look = || Reply::shell("cat \"$ROCKPOOL_WORKSPACE/groups/family/note\"");
    world.model.will([look(), Reply::text("OK"), look()]);
    assert!(ask(&world, OWNER, "look").tool_results()[0].contains("pancakes"));
    world.configure("groups.main", "see_groups = false");
    world.wait_for_log("was read again");
    assert!(!ask(&world, OWNER, "look").tool_results()[0].contains("pancakes"));
}

#[test]
fn a_channel_may_have_any_name_and_has_its_own_owners() {
    let mut world = stopped();
    world.configure("channels.telegram", &format!("kind = 'telegram'\nowners = [{GUEST}]"));
    let text = world.read("config.toml").unwrap();
    world
        .write("config.toml", text.replace("channels.telegram", "channels.bot").replace("telegram:", "bot:"));
    world.start();
    world.telegram.post(says(OWNER, "from the former owner"));
    world.telegram.post(says(OWNER, "from the new one").from(GUEST, "Gus"));
    let request = world.model.wait_for_request(1);
    assert!(request.mentions("the new one") && !request.mentions("former"));
}

#[test]
fn steps_bound_a_turn() {
    let world = running_with("limits", "steps = 3");
    world.model.answers(|_| Reply::shell("true"));
    ask(&world, OWNER, "loop");
    assert_eq!(world.model.requests().len(), 3);
}

#[test]
fn tool_seconds_bound_a_command() {
    let world = running_with("limits", "tool_seconds = 1");
    world.model.will([Reply::shell("echo begun; sleep 200; echo ended")]);
    let result = ask(&world, OWNER, "wait").tool_results().remove(0);
    assert!(result.contains("begun") && !result.contains("ended"), "{result}");
}

#[test]
fn turn_seconds_bound_a_try() {
    let world = running_with("limits", "turn_seconds = 2\nretry_ms = 1");
    world.model.will([Reply::text("Late.").held(&Gate::default())]);
    ask(&world, OWNER, "wait");
    world.wait_for_log("raise limits.turn_seconds");
    assert_eq!(world.telegram.texts(OWNER), ["OK"]);
}

#[test]
fn a_group_is_added_and_removed_while_the_daemon_runs() {
    let world = running();
    world.write("config.toml", format!("# Mine\n{}", world.read("config.toml").unwrap()));
    world.wait_for_log("was read again");
    world.telegram.post(says(-77, "@Rocky too early"));
    world.settle();
    assert!(world.succeeds(&["why"]).contains("rockpool group add NAME telegram:-77"));

    world.succeeds(&["group", "add", "club", "telegram:-77"]);
    rockpool_testkit::eventually("the reload", || world.log().matches("was read again").count() == 2);
    assert!(!ask(&world, -77, "@Rocky hello").mentions("too early"));
    let groups: Value = serde_json::from_str(&world.succeeds(&["group", "list", "--json"])).unwrap();
    assert_eq!(groups[0], json!({ "name": "club", "chats": ["telegram:-77"] }));
    assert!(world.succeeds(&["why", "--chat", "telegram:-77", "-n", "1", "--json"]).contains("answered"));

    assert!(world.fails(&["group", "add", "other", "telegram:-77"]).contains("one group"));
    assert!(world.fails(&["group", "add", "../up"]).contains("../up"));
    assert!(world.fails(&["group", "remove", "main"]).contains("always exists"));
    world.succeeds(&["group", "remove", "club"]);
    assert!(!world.succeeds(&["group", "list"]).contains("club"));
    assert!(world.read("groups/club/AGENTS.md").is_some());
    let text = world.read("config.toml").unwrap();
    assert!(text.starts_with("# Mine") && text.contains("${MODEL_KEY}"), "{text}");
}

#[test]
fn commands_show_times_in_the_assistants_zone() {
    let world = crate::running_with("assistant", "timezone = 'Asia/Kathmandu'");
    crate::ask(&world, OWNER, "hello");
    let fates: serde_json::Value = serde_json::from_str(&world.succeeds(&["why", "--json"])).unwrap();
    let received: jiff::Timestamp = fates[0]["received_at"].as_str().unwrap().parse().unwrap();
    let there = received.to_zoned_datetime(jiff::tz::TimeZone::get("Asia/Kathmandu").unwrap());
    assert!(world.succeeds(&["why"]).contains(&there.strftime("%H:%M:%S").to_string()));
}
