//! Mosquitto on loopback with its default settings, and just enough of a client to add no delay of its own.

use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rockpool_testkit::{PATIENCE, eventually};

const CONNECT: u8 = 0x10;
const PUBLISH: u8 = 0x30;
const SUBSCRIBE: u8 = 0x82;
const PING: u8 = 0xc0;

pub struct Broker {
    port: u16,
    process: Child,
}

impl Broker {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // With no config it listens only on loopback, and asks for no login.
        let mut command = Command::new("mosquitto");
        command.env("PATH", format!("{}:/usr/sbin", std::env::var("PATH").unwrap()));
        command.args(["-p", &port.to_string()]).stdout(Stdio::null()).stderr(Stdio::null());
        let broker = Self { port, process: command.spawn().expect("install mosquitto") };
        eventually("Mosquitto to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        broker
    }

    /// The key of `[mqtt]`.
    pub fn url(&self) -> String {
        format!("url = 'mqtt://127.0.0.1:{}'", self.port)
    }

    pub fn client(&self) -> Client {
        let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut client = Client(BufReader::new(stream));
        // MQTT 3.1.1, a clean session, no keep-alive and no id.
        client.ask(CONNECT, &[&text("MQTT"), &[4, 2, 0, 0], &text("")]);
        client
    }

    /// A client that gets what `filter` matches, with QoS 0.
    pub fn listener(&self, filter: &str) -> Client {
        let mut client = self.client();
        client.ask(SUBSCRIBE, &[&[0, 1], &text(filter), &[0]]);
        client
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    /// With QoS 1, it waits for the broker's word.
    pub fn publish(&mut self, topic: &str, payload: &str, qos: u8) {
        match qos {
            0 => self.send(PUBLISH, &[&text(topic), payload.as_bytes()]),
            _ => self.ask(PUBLISH | 2, &[&text(topic), &[0, 1], payload.as_bytes()]),
        }
    }

    pub fn retain(&mut self, topic: &str, payload: &str) {
        self.ask(PUBLISH | 3, &[&text(topic), &[0, 1], payload.as_bytes()]);
    }

    /// Returns once the broker has passed on all that this client published.
    pub fn flush(&mut self) {
        self.ask(PING, &[]);
    }

    /// The next message's payload.
    #[track_caller]
    pub fn receive(&mut self) -> String {
        self.receive_within(PATIENCE).expect("no message came")
    }

    pub fn receive_within(&mut self, patience: Duration) -> Option<String> {
        let body = self.packet(patience)?;
        let topic = usize::from(u16::from_be_bytes([body[0], body[1]]));
        Some(String::from_utf8_lossy(&body[2 + topic..]).into())
    }

    fn ask(&mut self, kind: u8, parts: &[&[u8]]) {
        self.send(kind, parts);
        self.packet(PATIENCE).expect("the broker did not answer");
    }

    fn send(&mut self, kind: u8, parts: &[&[u8]]) {
        let (body, mut packet) = (parts.concat(), vec![kind]);
        let mut length = body.len();
        while length > 127 {
            packet.push(length as u8 | 128);
            length >>= 7;
        }
        packet.push(length as u8);
        self.0.get_mut().write_all(&[packet, body].concat()).unwrap();
    }

    /// The next packet's body, unless none comes in time or the broker is gone.
    fn packet(&mut self, patience: Duration) -> Option<Vec<u8>> {
        self.0.get_ref().set_read_timeout(Some(patience)).unwrap();
        let mut byte = [0];
        match self.0.read_exact(&mut byte) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::UnexpectedEof) => {
                return None;
            }
            read => read.unwrap(),
        }
        let mut length = 0;
        for shift in [0, 7, 14, 21] {
            self.0.read_exact(&mut byte).unwrap();
            length |= usize::from(byte[0] & 127) << shift;
            if byte[0] < 128 {
                break;
            }
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        Some(body)
    }
}

fn text(text: &str) -> Vec<u8> {
    [&u16::try_from(text.len()).unwrap().to_be_bytes(), text.as_bytes()].concat()
}
