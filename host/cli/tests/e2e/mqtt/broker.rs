//! A real Mosquitto on loopback, which asks for a login and also speaks TLS.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rockpool_testkit::eventually;
use tempfile::TempDir;

pub const PASSWORD: &str = "marmalade-otter-4711";

pub struct Broker {
    /// An address of its own, so that no other test takes the port while it is down.
    host: String,
    ports: [u16; 2],
    folder: TempDir,
    process: Option<Child>,
}

impl Broker {
    pub fn start() -> Self {
        let host = format!("127.77.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
        let ports = [(); 2].map(|()| TcpListener::bind((&*host, 0)).unwrap());
        let ports = ports.map(|it| it.local_addr().unwrap().port());
        let mut broker = Self { host, ports, folder: tempfile::tempdir().unwrap(), process: None };
        let (host, [plain, tls]) = (&broker.host, ports);
        broker.run(&format!("mosquitto_passwd -b -c passwords hub {PASSWORD}"));
        broker.run(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
             -subj /CN=broker -addext subjectAltName=IP:{host} -addext basicConstraints=CA:FALSE"
        ));
        let config = format!(
            "user root\nlog_type all\npassword_file passwords\nlistener {plain} {host}\n\
             listener {tls} {host}\ncertfile cert.pem\nkeyfile key.pem\n"
        );
        fs::write(broker.file("mosquitto.conf"), config).unwrap();
        broker.resume();
        broker
    }

    /// It comes back knowing nothing.
    pub fn resume(&mut self) {
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = Command::new("mosquitto");
        command.env("PATH", path).args(["-c", "mosquitto.conf"]).current_dir(&self.folder);
        self.process = Some(command.stderr(File::create(self.file("log")).unwrap()).spawn().unwrap());
        self.wait_for(" running", 1);
    }

    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The keys of `[mqtt]`.
    pub fn config(&self) -> String {
        format!("url = 'mqtt://{}:{}'\nusername = 'hub'\npassword = '{PASSWORD}'", self.host, self.ports[0])
    }

    pub fn tls_url(&self) -> String {
        format!("url = 'mqtts://{}:{}'", self.host, self.ports[1])
    }

    pub fn publish(&self, topic_and_flags: &str, payload: impl AsRef<[u8]>) {
        fs::write(self.file("payload"), payload).unwrap();
        self.run_client("mosquitto_pub", &format!("-q 1 -f payload -t {topic_and_flags}"));
    }

    pub fn retained(&self, topic: &str) -> String {
        self.run_client("mosquitto_sub", &format!("-C 1 -W 60 -N -t {topic}"))
    }

    /// How often the log has `text`, since the broker last started.
    pub fn count(&self, text: &str) -> usize {
        fs::read_to_string(self.file("log")).unwrap().matches(text).count()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str, times: usize) {
        eventually(&format!("{text:?} in the broker's log"), || self.count(text) >= times);
    }

    pub fn client(&self) -> Client {
        Client { host: self.host.clone(), port: self.ports[0] }
    }

    fn run_client(&self, program: &str, arguments: &str) -> String {
        self.run(&format!("{program} -h {} -p {} -u hub -P {PASSWORD} {arguments}", self.host, self.ports[0]))
    }

    fn run(&self, line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().collect();
        let output = Command::new(words[0]).args(&words[1..]).current_dir(&self.folder).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

/// Mosquitto's own clients, for any thread and any topic.
pub struct Client {
    host: String,
    port: u16,
}

impl Client {
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", &self.host, "-p", &self.port.to_string(), "-u", "hub", "-P", PASSWORD]);
        command
    }

    /// With QoS 1.
    pub fn send(&self, topic: &str, payload: impl AsRef<[u8]>, retain: bool) {
        let (mut command, payload) = (self.command("mosquitto_pub"), payload.as_ref());
        command.args(["-q", "1", "-t", topic, if payload.is_empty() { "-n" } else { "-s" }]);
        let mut child = command.args(retain.then_some("-r")).stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(payload).unwrap();
        assert!(child.wait().unwrap().success(), "cannot publish to {topic}");
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!(
                "--- the broker's log ---\n{}",
                fs::read_to_string(self.file("log")).unwrap_or_default()
            );
        }
    }
}
