//! A real Synapse on loopback that talks to no other server, and people who use it.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};

use rockpool_testkit::eventually;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sandboxes::place::{from_ci, succeeds};

pub struct Synapse {
    pub url: String,
    folder: TempDir,
    process: Option<Child>,
}

pub struct Person {
    url: String,
    pub token: String,
}

impl Synapse {
    pub fn start() -> Self {
        // An address of its own, so that no other test takes the port while it is down.
        let host = format!("127.78.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
        let port = TcpListener::bind((&*host, 0)).unwrap().local_addr().unwrap().port();
        let plenty = json!({ "per_second": 1000, "burst_count": 1000 });
        let config = json!({
            "server_name": "test",
            "listeners": [{ "type": "http", "port": port, "bind_addresses": [host], "resources": [{ "names": ["client"] }] }],
            "database": { "name": "sqlite3", "args": { "database": "synapse.db" } },
            "signing_key_path": "signing.key",
            "macaroon_secret_key": "pebble",
            "report_stats": false,
            "federation_domain_whitelist": [],
            "trusted_key_servers": [],
            "enable_registration": true,
            "enable_registration_without_verification": true,
            "bcrypt_rounds": 4,
            "max_upload_size": "1M",
            "rc_message": plenty,
            "rc_registration": plenty,
            "rc_room_creation": plenty,
            "rc_invites": { "per_user": plenty },
        });
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("synapse.yaml"), config.to_string()).unwrap();
        fs::write(folder.path().join("signing.key"), format!("ed25519 a_test {}", "A".repeat(43))).unwrap();
        let mut synapse = Self { url: format!("http://{host}:{port}"), folder, process: None };
        synapse.resume();
        synapse
    }

    pub fn resume(&mut self) {
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-m", "synapse.app.homeserver", "-c", "synapse.yaml"]).current_dir(&self.folder);
        command.env("PYTHONPATH", format!("{}/matrix", from_ci("ROCKPOOL_TEST_PYTHON")));
        let log = File::create(self.folder.path().join("log")).unwrap();
        let process = self.process.insert(command.stderr(log).spawn().unwrap());
        eventually("Synapse to serve", || {
            assert!(process.try_wait().unwrap().is_none(), "Synapse exited");
            curl(&format!("{}/health", self.url)).output().unwrap().stdout == b"OK"
        });
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }

    pub fn register(&self, name: &str) -> Person {
        let mut person = Person { url: self.url.clone(), token: String::new() };
        let request =
            json!({ "username": name, "password": "marmalade", "auth": { "type": "m.login.dummy" } });
        person.token = text(&person.call("POST", "register", &request)["access_token"]);
        person
    }
}

impl Drop for Synapse {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of Synapse's log ---\n{}",
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}

impl Person {
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        let mut curl = self.curl(&format!("client/v3/{path}"));
        if method != "GET" {
            curl.args(["-X", method, "--json", &body.to_string()]);
        }
        let answer: Value = serde_json::from_slice(&curl.output().unwrap().stdout).unwrap();
        assert!(answer["errcode"].is_null(), "{method} {path}: {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null)
    }

    pub fn create_room(&self, request: &Value) -> String {
        text(&self.call("POST", "createRoom", request)["room_id"])
    }

    /// Waits for an invitation, and returns its room.
    pub fn accept_invitation(&self) -> String {
        let (mut room, mut since) = (None, String::new());
        eventually("an invitation", || {
            let batch = self.get(&format!("sync?timeout=1000{since}"));
            since = format!("&since={}", text(&batch["next_batch"]));
            room = batch["rooms"]["invite"].as_object().and_then(|rooms| rooms.keys().next().cloned());
            room.is_some()
        });
        let room = room.unwrap();
        self.call("POST", &format!("rooms/{room}/join"), &json!({}));
        room
    }

    pub fn wait_for_membership(&self, room: &str, user: &str, membership: &str) {
        let path = format!("rooms/{room}/state/m.room.member/{user}");
        eventually(membership, || self.get(&path)["membership"] == membership);
    }

    /// Returns the event's id.
    pub fn send(&self, room: &str, kind: &str, content: &Value) -> String {
        text(
            &self.call("PUT", &format!("rooms/{room}/send/{kind}/{}", fastrand::u64(..)), content)["event_id"],
        )
    }

    pub fn say(&self, room: &str, words: &str) -> String {
        self.send(room, "m.room.message", &json!({ "msgtype": "m.text", "body": words }))
    }

    /// That user's messages, oldest first.
    pub fn messages(&self, room: &str, user: &str) -> Vec<Value> {
        let mut events = self.get(&format!("rooms/{room}/messages?dir=f&limit=500"))["chunk"].take();
        let events = events.as_array_mut().unwrap().drain(..);
        events.filter(|it| it["sender"] == user && it["type"] == "m.room.message").collect()
    }

    pub fn upload(&self, bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        let mut curl = self.curl("media/v3/upload");
        let output = curl.args(["--data-binary", &format!("@{}", file.path().display())]).output().unwrap();
        text(&serde_json::from_slice::<Value>(&output.stdout).unwrap()["content_uri"])
    }

    pub fn download(&self, address: &str) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = address.replace("mxc://", "client/v1/media/download/");
        succeeds(self.curl(&path).arg("--fail").arg("-o").arg(file.path()));
        fs::read(file).unwrap()
    }

    fn curl(&self, path: &str) -> Command {
        let mut curl = curl(&format!("{}/_matrix/{path}", self.url));
        if !self.token.is_empty() {
            curl.args(["--oauth2-bearer", &self.token]);
        }
        curl
    }
}

fn curl(url: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--noproxy", "*", "--max-time", "120", url]);
    curl
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
