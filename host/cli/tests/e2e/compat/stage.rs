//! The stand-ins that a fixture's config names.

use std::net::TcpListener;
use std::path::Path;

use axum::{Json, Router, routing};
use rockpool_testkit::discord::{self, Discord};
use rockpool_testkit::email::{Provider, proven};
use rockpool_testkit::irc::Irc;
use rockpool_testkit::matrix::{self, Homeserver};
use rockpool_testkit::slack::{self, Slack};
use rockpool_testkit::{Dialect, Server, Settings, World};
use serde_json::{Value, json};

const ROOM: &str = "!away:test";

pub struct Stage {
    pub world: World,
    mail: Provider,
    matrix: Homeserver,
    slack: Slack,
    discord: Discord,
    _others: (Irc, Server, TcpListener),
}

impl Stage {
    /// The home is empty. The platforms hold what was said before the fixture's first start.
    pub fn new(binary: &Path, backend: &str) -> Self {
        let mut world = World::new(binary, Settings::default());
        std::fs::remove_file(world.home().join("config.toml")).unwrap();
        let (mail, matrix, discord) = (Provider::start(), Homeserver::start(), Discord::start());
        let (slack, irc) = (Slack::start(&crate::slack::scopes()), Irc::start(Irc::MODERN));
        let other = Server::start(0, Router::new().route("/embeddings", routing::post(embed)));
        // It never answers.
        let broker = TcpListener::bind("127.0.0.1:0").unwrap();
        let variables = [
            ("BACKEND", backend.into()),
            ("MODEL_URL", world.model.url(Dialect::Anthropic)),
            ("TELEGRAM_URL", world.telegram.url()),
            ("DISCORD_URL", discord.url()),
            ("DISCORD_TOKEN", discord::TOKEN.into()),
            ("IRC_URL", irc.url()),
            ("MATRIX_URL", matrix.url()),
            ("MATRIX_TOKEN", matrix::TOKEN.into()),
            ("SLACK_URL", slack.url()),
            ("SLACK_BOT_TOKEN", slack::BOT_TOKEN.into()),
            ("SLACK_APP_TOKEN", slack::APP_TOKEN.into()),
            ("MQTT_URL", format!("mqtt://{}", broker.local_addr().unwrap())),
            ("OTHER_URL", format!("http://{}", other.address)),
        ];
        world.env.extend(variables.map(|(name, value)| (name.into(), value)));
        for (key, value) in mail.config().parse::<toml::Table>().unwrap() {
            world.env.insert(format!("EMAIL_{}", key.to_uppercase()), value.as_str().unwrap().into());
        }
        mail.deliver_long_ago(&proven("ann@home.test", "Subject: Old\n\nFrom before\n"));
        matrix.set_member(ROOM, matrix::BOT, matrix::BOT, json!({ "membership": "join" }));
        matrix.say(ROOM, matrix::ANN, "From before");
        Self { world, mail, matrix, slack, discord, _others: (irc, other, broker) }
    }

    /// Only a daemon that has kept its place finds these.
    pub fn say_while_away(&self, second: u64) {
        self.mail.deliver(proven("ann@home.test", "Subject: New\n\nMeanwhile\n"));
        self.matrix.say(ROOM, matrix::ANN, "Meanwhile");
        self.slack.record(
            json!({ "user": "UANN", "channel": "CAWAY", "text": "Meanwhile", "ts": format!("{second}.000000") }),
        );
    }

    /// By mail, on Matrix and on Slack.
    pub fn replies(&self) -> [Vec<String>; 3] {
        let mails = self.mail.sent().iter().map(|it| it.text()).collect();
        [mails, self.matrix.texts(ROOM), self.slack.texts("CAWAY")]
    }

    pub fn wait_until_connected(&self) {
        self.mail.wait_until_read();
        self.matrix.wait_until_read();
        self.slack.wait_until_heard();
        self.discord.wait_until_heard();
    }
}

async fn embed(Json(request): Json<Value>) -> Json<Value> {
    let count = request["input"].as_array().unwrap().len();
    let data: Vec<_> = (0..count).map(|index| json!({ "index": index, "embedding": [1.0, 0.0] })).collect();
    Json(json!({ "data": data }))
}
