//! A real ngIRCd on loopback, between a person and a Docker sandbox.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};

use rockpool_testkit::{Gate, PATIENCE, Reply, eventually};
use tempfile::TempDir;

use crate::sandboxes::place::{Place, succeeds};

#[test]
#[ignore = "needs root, Docker and ngIRCd"]
fn a_message_reaches_a_sandbox_and_is_answered_once_before_and_after_the_server_restarts() {
    let mut server = Ngircd::start();
    let world = Place::root("docker").running(&[
        ("channels.irc", &server.keys()),
        ("groups.main", "chats = ['irc:olive']"),
        ("groups.family", "chats = ['irc:#Family']"),
    ]);
    let joined = |times| eventually("the JOIN", || world.log().matches("joined #family").count() == times);
    let count = || Reply::shell("echo >> runs; echo run=$(wc -l < runs) uid=$(id -u)");
    let last_result = || world.model.requests().pop().unwrap().tool_results().concat();
    let (gate, long) = (Gate::default(), "tiếng😀".repeat(60));
    joined(1);
    let (_services, mut liv) = server.owner();

    world.model.will([count(), Reply::text(&long)]);
    liv.send("PRIVMSG #family :rocky: one");
    assert_eq!([liv.said(), liv.said(), liv.said()].concat(), long);
    assert!(last_result().contains("run=1 uid=65532"), "{}", last_result());

    // This reply is made while the server is down.
    world.model.will([Reply::text("private").held(&gate)]);
    liv.send("PRIVMSG rocky :two");
    world.model.wait_for_request(3);
    server.kill();
    world.wait_for_status("the outage", |status| status["faults"].to_string().contains("channel irc"));
    gate.open();
    world.wait_for_status("the reply to wait", |status| status["outbox"]["pending"] == 1);
    server.resume();
    let mut stranger = server.person("olive");
    joined(2);
    world.wait_for_log("olive is not on IRC");

    let (_services, mut liv) = server.owner();
    liv.send("PRIVMSG #family :I am back");
    assert_eq!(liv.said(), "private");
    world.model.will([count(), Reply::text("again")]);
    liv.send("PRIVMSG #family :rocky: three");
    assert_eq!(liv.said(), "again");
    assert!(last_result().contains("run=2 uid=65532"), "{}", last_result());

    world.settle();
    assert_eq!(world.model.requests().len(), 5);
    for person in [&mut liv, &mut stranger] {
        let rest = person.catch_up();
        assert!(!rest.contains("PRIVMSG"), "{rest}");
    }
}

#[test]
#[ignore = "needs ngIRCd"]
fn doctor_refuses_an_unknown_certificate_and_a_server_without_sasl() {
    let (server, other, mut world) = (Ngircd::start(), Ngircd::start(), crate::stopped());
    let wrong_ca = format!("ca_file = '{}/cert.pem'", other.folder.path().display());
    for (keys, finding) in [
        (&*server.keys(), "let the assistant in as rocky"),
        ("password = 'not-to-be-sent'", "offers no SASL"),
        (&wrong_ca, "no TLS with"),
    ] {
        world.configure("channels.irc", keys);
        let report = world.run(&["doctor"]).stdout;
        assert!(report.contains(finding), "{report}");
    }
}

struct Ngircd {
    /// On an address of its own, so that no other test takes the ports while it is down.
    plain: SocketAddr,
    tls: SocketAddr,
    folder: TempDir,
    process: Option<Child>,
}

impl Ngircd {
    fn start() -> Self {
        let host = format!("127.78.{}.{}", fastrand::u8(..), fastrand::u8(1..255));
        let [plain, tls] =
            [(); 2].map(|()| TcpListener::bind((&*host, 0)).unwrap()).map(|it| it.local_addr().unwrap());
        let folder = tempfile::tempdir().unwrap();
        let certify = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
             -subj /CN=irc -addext subjectAltName=IP:{host} -addext basicConstraints=CA:FALSE"
        );
        succeeds(Command::new("openssl").args(certify.split_whitespace()).current_dir(&folder));
        let (path, ports) = (folder.path().display(), [plain.port(), tls.port()]);
        let config = format!(
            "[Global]\nName = irc.test\nInfo = test\nListen = {host}\nPorts = {}\nMotdPhrase = hello\n\
             [Limits]\nMaxConnectionsIP = 0\nMaxPenaltyTime = 0\n\
             [Options]\nDNS = no\nIdent = no\nPAM = no\nIncludeDir = {path}/none\n\
             [SSL]\nCertFile = {path}/cert.pem\nKeyFile = {path}/key.pem\nPorts = {}\n\
             [Server]\nName = services.test\nMyPassword = link\nPeerPassword = link\n",
            ports[0], ports[1]
        );
        fs::create_dir(folder.path().join("none")).unwrap();
        fs::write(folder.path().join("ngircd.conf"), config).unwrap();
        let mut server = Self { plain, tls, folder, process: None };
        server.resume();
        server
    }

    fn resume(&mut self) {
        let log = File::create(self.folder.path().join("log")).unwrap();
        let mut command = Command::new("/usr/sbin/ngircd");
        command.args(["--nodaemon", "--passive", "--config"]).arg(self.folder.path().join("ngircd.conf"));
        self.process = Some(command.stdout(log).spawn().unwrap());
        eventually("ngIRCd to listen", || self.log().matches("Now listening").count() == 2);
    }

    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    fn keys(&self) -> String {
        let (address, folder) = (self.tls, self.folder.path().display());
        format!(
            "server = 'ircs://{address}'\nca_file = '{folder}/cert.pem'\nnick = 'rocky'\nowners = ['olive']"
        )
    }

    fn connect(&self, lines: &[&str], welcome: &str) -> Peer {
        let stream = TcpStream::connect(self.plain).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut peer = Peer(BufReader::new(stream));
        lines.iter().for_each(|line| peer.send(line));
        peer.until(welcome);
        peer
    }

    fn person(&self, nick: &str) -> Peer {
        self.connect(&[&format!("NICK {nick}"), "USER u 0 * :Someone"], " 376 ")
    }

    /// ngIRCd learns of accounts from a linked server, as which services connect. The test is that server.
    fn owner(&self) -> (Peer, Peer) {
        let mut liv = self.person("liv");
        let hello = ["PASS link 0210-IRC+ test|1:CLM P", "SERVER services.test 1 :Services"];
        let mut services = self.connect(&hello, "SERVER irc.test");
        services.send(":services.test 376 irc.test :End of MOTD");
        services.send(":services.test METADATA liv accountname :olive");
        eventually("the account", || {
            liv.send("WHOIS liv");
            liv.until(" 318 ").contains(" 330 ")
        });
        liv.send("JOIN #family");
        liv.until(" 366 ");
        (services, liv)
    }
}

impl Drop for Ngircd {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("--- ngIRCd's log ---\n{}", self.log());
        }
    }
}

struct Peer(BufReader<TcpStream>);

impl Peer {
    fn send(&mut self, line: &str) {
        self.0.get_mut().write_all(format!("{line}\r\n").as_bytes()).unwrap();
    }

    /// All lines up to the first that holds `text`.
    fn until(&mut self, text: &str) -> String {
        let mut lines = String::new();
        while !lines.contains(text) {
            assert!(self.0.read_line(&mut lines).is_ok_and(|read| read > 0), "no {text:?} in {lines}");
        }
        lines
    }

    fn said(&mut self) -> String {
        self.until(" PRIVMSG ").lines().last().unwrap().split_once(" :").unwrap().1.into()
    }

    fn catch_up(&mut self) -> String {
        self.send("PING :done");
        self.until(" PONG ")
    }
}
