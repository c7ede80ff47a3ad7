//! Each kind of channel, from `onboard` to `doctor`.

use rockpool_testkit::{self as kit, World};

/// Gives the secrets wrongly and then rightly, and checks that `main` ends up with the owner's `chat`.
fn onboards(kind: &str, keys: &[(&str, &str)], secrets: &[&str], owner: &str, chat: &str) -> World {
    let world = crate::stopped();
    let mut config: toml::Table = world.read("config.toml").unwrap().parse().unwrap();
    config.retain(|key, _| key != "channels" && key != "groups");
    world.write("config.toml", config.to_string());
    let run = |suffix: &str| {
        let mut line = ["onboard", "--channel", kind, "--owner", owner].map(String::from).to_vec();
        line.extend(keys.iter().map(|(key, value)| format!("--channel-set={key}={value}")));
        for (nth, secret) in secrets.iter().enumerate() {
            world.write(&format!("secret{nth}"), format!("{secret}{suffix}\r\n"));
            line.push(format!("--token-file={}/secret{nth}", world.home().display()));
        }
        world.run(&line.iter().map(String::as_str).collect::<Vec<_>>())
    };
    // A webhook's token is whatever its owner chooses.
    if kind != "webhook" {
        let wrong = run("0");
        assert!(wrong.stderr.contains("error: channel: "), "{wrong:?}");
        assert!(!world.read("config.toml").unwrap().contains(kind));
    }
    let right = run("");
    assert!(right.stdout.contains("Rockpool works"), "{right:?}");

    let config = world.read("config.toml").unwrap();
    assert!(secrets.iter().all(|secret| !config.contains(secret)), "{config}");
    let config: toml::Table = config.parse().unwrap();
    assert_eq!(config["groups"]["main"]["chats"][0].as_str(), Some(format!("{kind}:{chat}").as_str()));
    world.succeeds(&["config", "check"]);
    world
}

fn doctor_passes(world: &World, kind: &str) {
    let found: serde_json::Value = serde_json::from_str(&world.run(&["doctor", "--json"]).stdout).unwrap();
    let check = found.as_array().unwrap().iter().find(|it| it["check"] == format!("channel {kind}"));
    assert_eq!(check.unwrap()["state"], "ok", "{found}");
}

#[cfg(feature = "discord")]
#[test]
fn discord() {
    let server = kit::discord::Discord::start();
    let world = onboards("discord", &[("base_url", &server.url())], &[kit::discord::TOKEN], "1001", "@1001");
    doctor_passes(&world, "discord");
}

#[cfg(feature = "slack")]
#[test]
fn slack() {
    let server = kit::slack::Slack::start(&crate::slack::scopes());
    let tokens = [kit::slack::BOT_TOKEN, kit::slack::APP_TOKEN];
    doctor_passes(&onboards("slack", &[("base_url", &server.url())], &tokens, "UANN", "UANN"), "slack");
}

#[cfg(feature = "matrix")]
#[test]
fn matrix() {
    use kit::matrix::{ANN, Homeserver, TOKEN};
    let server = Homeserver::start();
    doctor_passes(&onboards("matrix", &[("homeserver", &server.url())], &[TOKEN], ANN, ANN), "matrix");
}

#[cfg(feature = "email")]
#[test]
fn email() {
    let server = kit::email::Provider::start();
    let config: toml::Table = server.config().parse().unwrap();
    let keys = ["address", "imap", "smtp", "authserv_id"].map(|key| (key, config[key].as_str().unwrap()));
    let world = onboards("email", &keys, &[kit::email::PASSWORD], "Ann@home.test", "ann@home.test");
    doctor_passes(&world, "email");
}

#[cfg(feature = "irc")]
#[test]
fn irc() {
    let server = kit::irc::Irc::start("sasl");
    let keys = [("server", &*server.url()), ("nick", "rocky")];
    doctor_passes(&onboards("irc", &keys, &[kit::irc::PASSWORD], "olive", "olive"), "irc");
}

#[test]
fn webhook() {
    let mut world = onboards("webhook", &[], &["0123456789abcdef0123456789abcdef"], "me", "me");
    let config = world.read("config.toml").unwrap();
    assert!(config.contains("bind = \"127.0.0.1:8080\""), "{config}");
    world.write("config.toml", config.replace(":8080", ":0"));
    doctor_passes(&world, "webhook");
    world.start();

    let said = world.fails(&["onboard", "--channel", "webhook", "--channel-set", "signing_secret=x"]);
    assert!(said.contains("no flag takes a secret"), "{said}");
}
