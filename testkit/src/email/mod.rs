//! A stand-in mail provider: one mailbox over IMAP, and SMTP that keeps what it is given. Neither has TLS.

mod imap;
mod smtp;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

pub use smtp::{Fault, Sent};

use crate::server::Watched;

pub const ADDRESS: &str = "rocky@pool.test";
pub const PASSWORD: &str = "kelp \"forest\" 4711";
pub const AUTHSERV_ID: &str = "mx.pool.test";

/// A mail to the assistant, as its server files it after a pass. `rest` is more header lines, an empty line and the body.
pub fn proven(from: &str, rest: &str) -> String {
    let domain = from.rsplit('@').next().unwrap().trim_end_matches('>');
    let results =
        format!("Authentication-Results: {AUTHSERV_ID};\n dmarc=pass (p=reject) header.from={domain}");
    format!("{results}\n{}", unproven(from, rest))
}

pub fn unproven(from: &str, rest: &str) -> String {
    let id = format!("Message-ID: <{}@sender.test>\n", fastrand::u64(..));
    let id = if rest.contains("Message-ID") { "" } else { &id };
    format!("From: {from}\nTo: Rocky <{ADDRESS}>\n{id}{rest}")
}

pub struct Provider {
    state: Arc<Watched<State>>,
    addresses: [SocketAddr; 2],
}

#[derive(Default)]
struct State {
    /// Each with the year of its arrival. The UID is the place, from 1.
    mails: Vec<(u32, Vec<u8>)>,
    renumberings: u32,
    /// The client has asked for what follows this UID.
    passed: usize,
    refuse_read: bool,
    refuse_smtp_login: bool,
    logins: usize,
    sent: Vec<Sent>,
    faults: VecDeque<Fault>,
    offline: bool,
    closed: bool,
    connections: Vec<TcpStream>,
}

impl Provider {
    pub fn start() -> Self {
        let state = Arc::<Watched<State>>::default();
        Self { addresses: [listen(&state, imap::serve), listen(&state, smtp::serve)], state }
    }

    /// The channel's keys, but for `owners`.
    pub fn config(&self) -> String {
        let [imap, smtp] = self.addresses;
        format!(
            "address = '{ADDRESS}'\npassword = '{PASSWORD}'\nauthserv_id = '{AUTHSERV_ID}'\n\
             imap = 'imap://{imap}'\nsmtp = 'smtp://{smtp}'"
        )
    }

    /// Its lines end in `\n`, which become CRLF.
    pub fn deliver(&self, mail: impl AsRef<[u8]>) {
        self.file(2999, mail.as_ref());
    }

    pub fn deliver_long_ago(&self, mail: &str) {
        self.file(2001, mail.as_bytes());
    }

    fn file(&self, year: u32, mail: &[u8]) {
        let mail = mail.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]);
        self.state.change(|state| state.mails.push((year, mail)));
    }

    /// Gives the folder a new UIDVALIDITY and other UIDs, as restoring it from a backup does.
    pub fn renumber(&self) {
        self.state.change(|state| {
            state.mails.reverse();
            state.renumberings += 1;
            state.passed = 0;
        });
    }

    pub fn refuse_next_read(&self) {
        self.state.change(|state| state.refuse_read = true);
    }

    pub fn refuse_next_smtp_login(&self) {
        self.state.change(|state| state.refuse_smtp_login = true);
    }

    pub fn fail_next_send(&self, fault: Fault) {
        self.state.change(|state| state.faults.push_back(fault));
    }

    /// While offline, every connection is cut.
    pub fn set_offline(&self, offline: bool) {
        self.state.change(|state| {
            state.offline = offline;
            for connection in state.connections.iter().filter(|_| offline) {
                connection.shutdown(Shutdown::Both).ok();
            }
        });
    }

    /// How often a password was offered, to either server.
    pub fn logins(&self) -> usize {
        self.state.read().logins
    }

    pub fn sent(&self) -> Vec<Sent> {
        self.state.read().sent.clone()
    }

    /// Counted from 1.
    #[track_caller]
    pub fn wait_for_sent(&self, nth: usize) -> Sent {
        self.state.wait("a mail to be sent", |state| state.sent.get(nth - 1).cloned())
    }

    /// Waits until the client has looked for mail past all that there is.
    #[track_caller]
    pub fn wait_until_read(&self) {
        self.state.wait("the mailbox to be read", |state| (state.passed > state.mails.len()).then_some(()));
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        self.set_offline(true);
        self.state.change(|state| state.closed = true);
        // Wakes the listeners.
        self.addresses.iter().for_each(|address| drop(TcpStream::connect(address)));
    }
}

fn listen(
    state: &Arc<Watched<State>>,
    serve: fn(&Watched<State>, &mut Wire) -> io::Result<()>,
) -> SocketAddr {
    let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), state.clone());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten().take_while(|_| !state.read().closed) {
            stream.set_nodelay(true).ok();
            let online = state.change(|state| {
                state.connections.extend((!state.offline).then(|| stream.try_clone().unwrap()));
                !state.offline
            });
            if online {
                let (state, mut wire) = (state.clone(), Wire(BufReader::new(stream)));
                std::thread::spawn(move || {
                    serve(&state, &mut wire).ok();
                    wire.0.get_ref().shutdown(Shutdown::Both).ok();
                });
            }
        }
    });
    address
}

struct Wire(BufReader<TcpStream>);

impl Wire {
    /// Anything but a line that ends in CRLF ends the connection.
    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        line.strip_suffix("\r\n").map(String::from).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn say(&mut self, line: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(&[line.as_ref(), b"\r\n"].concat())
    }
}
