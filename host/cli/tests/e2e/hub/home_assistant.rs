//! Home Assistant's entities and services, against a stand-in. `just home-assistant` tries the real one.

use rockpool_testkit::{FAMILY, HomeAssistant, OWNER, Reply, World, says};
use serde_json::{Value, json};

use crate::gateway::approved;
use crate::stopped;

const CONNECTED: &str = "homeassistant: connected";

/// Not yet started. `grants` are more keys of `[homeassistant]`.
pub fn world(home: &HomeAssistant, grants: &str) -> World {
    let mut world = stopped();
    world.configure("homeassistant", &format!("{}\n{grants}", home.config()));
    world
}

#[track_caller]
pub fn start(world: &mut World) {
    let earlier = world.log().matches(CONNECTED).count();
    world.start();
    rockpool_testkit::eventually("a connection", || world.log().matches(CONNECTED).count() > earlier);
}

fn reply(tool: &str, input: Value) -> Reply {
    match tool {
        "sensor_read" | "device_list" => Reply::tool(tool, input),
        _ => Reply::tool("tool_call", json!({"tool": tool, "arguments": input})),
    }
}

/// Has the model make the calls in one turn, and returns what it was told of each.
#[track_caller]
pub fn results(world: &World, chat: i64, calls: &[(&str, Value)]) -> Vec<String> {
    let (earlier, done) = (world.model.tool_uses().len(), format!("Done {}", world.model.requests().len()));
    world
        .model
        .will(calls.iter().map(|(tool, input)| reply(tool, input.clone())).chain([Reply::text(&done)]));
    world.telegram.post(says(chat, "@rocky_bot go"));
    world.telegram.wait_for_text(chat, &done);
    world.settle();
    world.model.tool_uses().split_off(earlier).into_iter().map(|it| it.result.unwrap()).collect()
}

#[test]
fn a_group_reads_only_its_own_entities_among_thousands_and_no_token_reaches_the_model() {
    let home = HomeAssistant::start();
    (0..3000).for_each(|number| home.set(&format!("sensor.noise_{number}"), "1"));
    let thermometer = json!({"friendly_name": "Wohnzimmer", "unit_of_measurement": "°C", "device_class": "temperature",
        "entity_id": ["sensor.noise_1"], "forecast": vec![12345; 200]});
    home.put("sensor.living_room", "21.5", thermometer);
    let camera = json!({
        "access_token": "c4m3r4",
        "entity_picture": "/api/camera_proxy/camera.porch?token=c4m3r4",
        "source": {"stream": "rtsp://admin:c4m3r4@porch/live", "still": "/media/porch.jpg?authSig=c4m3r4"},
        "brand": "Acme",
    });
    home.put("camera.porch", "idle", camera);
    for (id, state) in [("sensor.shed", "unavailable"), ("sensor.new", "unknown"), ("person.anna", "home")] {
        home.set(id, state);
    }
    let mut world = world(&home, "see.family = ['Sensor.Living_*', 'sensor.shed', 'sensor.new', 'camera.*']");
    start(&mut world);

    let names = ["sensor.living_room", "camera.porch", "sensor.shed", "sensor.new", "person.anna"];
    let mut calls = Vec::from(names.map(|name| ("sensor_read", json!({"name": name}))));
    calls.push(("device_list", json!({})));
    let told = results(&world, FAMILY, &calls);

    let parts = [
        r#""state":21.5,"unit":"°C""#,
        "rtsp://porch/live",
        "can't reach it",
        "no value",
        "has no device",
        "Wohnzimmer",
    ];
    for (told, part) in told.iter().zip(parts) {
        assert!(told.contains(part), "{part} is not in {told}");
    }
    let request = world.model.requests().pop().unwrap();
    for hidden in ["c4m3r4", HomeAssistant::TOKEN, "noise_", "12345,", "homeassistant_call"] {
        assert!(!request.mentions(hidden), "{hidden}");
    }
    assert!(!world.log().contains(HomeAssistant::TOKEN));
    assert!(!results(&world, OWNER, &calls[..1])[0].contains("21.5"));

    // A right is withdrawn even while Home Assistant is away.
    world.stop();
    let folder = tempfile::tempdir().unwrap();
    let (backup, mut content) = (folder.path().join("backup.tar.gz"), Vec::new());
    world.succeeds(&["backup", &backup.display().to_string()]);
    std::io::copy(&mut flate2::read::GzDecoder::new(std::fs::File::open(backup).unwrap()), &mut content)
        .unwrap();
    let content = String::from_utf8_lossy(&content);
    assert!(
        content.contains("Wohnzimmer")
            && !content.contains(HomeAssistant::TOKEN)
            && !content.contains("c4m3r4")
    );
    drop(home);
    world.configure("homeassistant", "see.family = ['camera.*']");
    world.start();
    world.wait_for_log("no connection to Home Assistant");
    let told = results(&world, FAMILY, &calls[..2]);
    assert!(told[0].contains("has no device") && told[1].contains("is not connected"), "{told:?}");
}

#[test]
fn a_service_asks_an_owner_and_reaches_nothing_that_the_group_was_not_given() {
    let home = HomeAssistant::start();
    let ids = "light.hall light.bedroom lock.door valve.mains media_player.kitchen camera.nursery camera.porch scene.dinner";
    ids.split(' ').chain(["calendar.family", "script.tea"]).for_each(|id| home.set(id, "off"));
    home.set("light.shed", "unavailable");
    home.put("calendar.family", "off", json!({"description": "x".repeat(40_000)}));
    let mut world = world(
        &home,
        "see.family = ['*']\nservices.family = ['notify.mobile_app_*', 'lock.unlock']\n\
         switch.family = ['light.hall', 'light.shed', 'valve.*', 'media_player.*', 'camera.porch', 'scene.*', 'calendar.*', 'script.tea']",
    );
    start(&mut world);
    let call = |service: &str, name: &str, data: Value| {
        ("homeassistant_call", json!({"service": service, "name": name, "data": data}))
    };

    let nursery = json!({"media": {"media_content_id": "media-source://camera/Camera.Nursery"}});
    let (refused, reasons): (Vec<_>, Vec<_>) = [
        (call("light.turn_on", "light.bedroom", json!({})), "may not switch light.bedroom"),
        (call("light.turn_on", "all", json!({})), "one entity's id"),
        (call("valve.close_valve", "valve.mains,lock.door", json!({})), "one entity's id"),
        (call("light.turn_on", "light.hall", json!({"area_id": "upstairs"})), "may not have area_id"),
        (call("light.turn_on", "light.hall", json!({"entity_id": "all"})), "may not have entity_id"),
        (call("homeassistant.restart", "light.hall", json!({})), "homeassistant.services.family"),
        (call("script.open_up", "script.tea", json!({})), "homeassistant.services.family"),
        (call("shell_command.backup", "", json!({})), "homeassistant.services.family"),
        (call("scene.apply", "scene.dinner", json!({"entities": {}})), "does not keep to one entity"),
        (call("camera.snapshot", "camera.porch", json!({"filename": "www/a.jpg"})), "by `filename`"),
        (
            call("media_player.join", "media_player.kitchen", json!({"group_members": "all"})),
            "takes only the ids",
        ),
        (call("media_player.play_media", "media_player.kitchen", nursery), "names camera.nursery"),
        (call("lock.unlock", "", json!({})), "needs an entity"),
        (call("notify.mobile_app_anna", "", json!({"message": HomeAssistant::TOKEN})), "holds a secret"),
        (call("notify.mobile_app_anna", "", json!({"message": "x".repeat(17_000)})), "send less"),
        (call("light.dim", "light.hall", json!({})), "light has: turn_on, turn_off"),
        (call("light.turn_on", "light.shed", json!({})), "can't reach light.shed"),
        (("device_set", json!({"name": "lock.door", "state": "unlocked"})), "can only read"),
        (("device_set", json!({"name": "light.hall", "state": "dim"})), "\"on\" or \"off\""),
    ]
    .into_iter()
    .unzip();
    // A turn stops after many failures in a row.
    for (calls, reasons) in refused.chunks(6).zip(reasons.chunks(6)) {
        for (told, reason) in results(&world, FAMILY, calls).iter().zip(reasons) {
            assert!(told.contains(reason), "{reason} is not in {told}");
        }
    }
    assert!(home.calls().is_empty() && world.telegram.prompts(FAMILY).is_empty());

    let allowed = [
        call("turn_on", "Light.Hall", json!({"brightness_pct": 40})),
        ("device_set", json!({"name": "valve.mains", "state": {"state": "OFF"}})),
        call("notify.mobile_app_anna", "", json!({"message": "Dinner"})),
        call("calendar.get_events", "calendar.family", json!({})),
    ];
    let told = std::thread::scope(|scope| {
        let turn = scope.spawn(|| results(&world, FAMILY, &allowed));
        for done in 0..allowed.len() {
            let prompt = world.telegram.wait_for_prompt(FAMILY, done + 1);
            assert_eq!(home.calls().len(), done);
            world.succeeds(&["approvals", "approve", &prompt.token()]);
        }
        turn.join().unwrap()
    });
    let expected = json!([
        ["light.turn_on", {"brightness_pct": 40, "entity_id": "light.hall"}],
        ["valve.close_valve", {"entity_id": "valve.mains"}],
        ["notify.mobile_app_anna", {"message": "Dinner"}],
        ["calendar.get_events", {"entity_id": "calendar.family"}],
    ]);
    assert_eq!(json!(home.calls()), expected);
    assert!(told[3].contains("Dentist") && told[3].len() < 33_000, "{told:?}");
}

#[test]
fn each_change_starts_one_run_whichever_side_was_away_and_a_restart_starts_none() {
    const DOOR: &str = "binary_sensor.door";
    let mut home = HomeAssistant::start();
    home.put(DOOR, "on", json!({"access_token": "first"}));
    home.set("sensor.mark", "0");
    let mut world = world(&home, "see.family = ['*']");
    start(&mut world);
    let echo = r#"call: send_message {"text": "{{trigger.device}} {{$.state}}"}"#;
    approved(&world, "echo", &format!("type = 'device'\nname = ['{DOOR}', 'sensor.mark']"), &[echo]);
    world.restart();
    // A later change shows that all before it have been dealt with.
    let mut marks = 0;
    let mut door_so_far = |home: &HomeAssistant, world: &World| {
        marks += 1;
        home.set("sensor.mark", &marks.to_string());
        world.telegram.wait_for_text(FAMILY, &format!("sensor.mark {marks}"));
        world.settle();
        let texts = world.telegram.texts(FAMILY);
        Vec::from_iter(texts.iter().filter_map(|it| it.strip_prefix(DOOR))).concat()
    };
    assert_eq!(door_so_far(&home, &world), "");

    home.put(DOOR, "on", json!({"access_token": "second"}));
    ["unavailable", "unknown", "on", "off"].into_iter().for_each(|state| home.set(DOOR, state));
    assert_eq!(door_so_far(&home, &world), " off");

    home.stop();
    world.wait_for_status("the outage", |it| it["faults"].to_string().contains("Home Assistant"));
    home.set(DOOR, "on");
    let asked = home.count("get_config");
    home.boot();
    home.wait_for("get_config", asked + 1);
    home.put(DOOR, "off", json!({"battery": 90}));
    home.finish_booting();
    assert_eq!(door_so_far(&home, &world), " off");
    home.put(DOOR, "off", json!({"battery": 90, "firmware": "loaded late"}));
    assert_eq!(door_so_far(&home, &world), " off");

    world.kill();
    home.set(DOOR, "on");
    start(&mut world);
    assert_eq!(door_so_far(&home, &world), " off on");
    world.kill();
    start(&mut world);
    assert_eq!(door_so_far(&home, &world), " off on");

    // A chat with no daemon stores the new state, and leaves its run to the next daemon.
    world.stop();
    home.set(DOOR, "off");
    let (gate, fetched) = (rockpool_testkit::Gate::default(), home.count("get_states"));
    world.model.will([Reply::text("Hello").held(&gate)]);
    std::thread::scope(|scope| {
        scope.spawn(|| world.succeeds(&["chat", "--message", "Hi"]));
        home.wait_for("get_states", fetched + 1);
        gate.open();
    });
    start(&mut world);
    assert_eq!(door_so_far(&home, &world), " off on off");
}

#[test]
fn after_a_kill_a_chatty_sensor_fires_no_second_time_and_its_old_state_is_not_given_as_new() {
    let mut home = HomeAssistant::start();
    home.set("sensor.power", "10");
    home.set("sensor.mark", "1");
    let mut world = world(&home, "see.family = ['*']");
    start(&mut world);
    let trigger = "type = 'device'\nname = 'sensor.*'\ncondition = '$.state > 2000'";
    approved(&world, "peak", trigger, &[r#"call: send_message {"text": "Peak {{$.state}}"}"#]);
    world.stop();
    start(&mut world);
    // So many that the table no longer saves each.
    (11..60).chain([2400]).for_each(|watts| home.set("sensor.power", &watts.to_string()));
    world.telegram.wait_for_text(FAMILY, "Peak 2400");
    world.settle();
    world.kill();
    start(&mut world);
    home.set("sensor.mark", "9000");
    world.telegram.wait_for_text(FAMILY, "Peak 9000");
    world.settle();
    assert_eq!(world.telegram.texts(FAMILY), ["Peak 2400", "Peak 9000"]);

    // What answers now takes the connection, and says nothing.
    world.kill();
    home.stop();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.configure("homeassistant", &format!("url = 'http://{}'", silent.local_addr().unwrap()));
    world.start();
    let shown: Value =
        serde_json::from_str(&world.succeeds(&["device", "show", "sensor.mark", "--json"])).unwrap();
    assert!(shown["available"] == false && shown["history"]["unavailable_at"].is_array(), "{shown}");
}

#[test]
fn a_long_list_is_cut_and_a_message_that_is_too_big_is_named() {
    let home = HomeAssistant::start();
    (0..1000).for_each(|number| home.set(&format!("sensor.number_{number}"), "1"));
    let mut world = world(&home, "see.family = ['*']");
    start(&mut world);
    let told = results(&world, FAMILY, &[("device_list", json!({}))]).remove(0);
    assert!(told.len() < 20_000 && told.contains("Give a `query`") && told.contains(" more."), "{told}");
    home.put("sensor.huge", "1", json!({"text": "x".repeat(33 << 20)}));
    world.wait_for_log("over 32 MiB at once");
}

#[test]
fn a_wrong_token_is_tried_once_and_the_doctor_says_what_to_mend() {
    let home = HomeAssistant::start();
    home.set("light.hall", "on");
    let mut world = world(&home, "see.family = ['light.*', 'lihgt.hall']");
    world.configure("homeassistant", "token = 'not-the-token'");
    world.start();
    world.wait_for_status("the fault", |it| it["faults"].to_string().contains("long-lived access token"));
    world.model.answers(|_| Reply::text("OK"));
    assert!(world.run(&["doctor"]).stdout.contains("refused the token (Invalid access token"));
    assert_eq!(home.count("auth"), 2);

    world.configure("homeassistant", &home.config());
    world.wait_for_log(CONNECTED);
    let report = world.run(&["doctor"]).stdout;
    assert!(
        report.contains("groups have 1 of its 1 entities") && report.contains("matches lihgt.hall"),
        "{report}"
    );

    world.stop();
    for (mistake, named) in [
        ("see = { famly = ['*'] }", "homeassistant.see.famly: there is no such group"),
        ("see = { family = ['Hall light'] }", "write ids"),
        ("url = 'homeassistant.local:8123'", "write http://HOST:8123"),
    ] {
        world.configure("homeassistant", mistake);
        let error = world.fails(&["run"]);
        assert!(error.contains(named), "{error}");
    }
}
