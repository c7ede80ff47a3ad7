//! A small IRCv3 server with one real client, and people whom the test plays.

mod commands;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;

use crate::server::Watched;

pub const ACCOUNT: &str = "rocky";
pub const PASSWORD: &str = "pebble-and-kelp-4711";

/// Dropping it fails the test if the client sent what a real server would cut short or hang up on.
pub struct Irc {
    address: SocketAddr,
    state: Arc<Watched<State>>,
}

/// What befalls the client's next message.
pub enum Fault {
    /// It is answered with this number, and not delivered.
    Refuse(u16),
    HangUpAfterDelivery,
}

#[derive(Clone)]
struct Person {
    host: String,
    account: Option<String>,
}

#[derive(Default)]
struct Client {
    nick: String,
    caps: Vec<String>,
    negotiating: bool,
    has_user: bool,
    welcomed: bool,
    sasl: String,
    channels: BTreeSet<String>,
    /// Its lines get no answer.
    ignored: bool,
}

#[derive(Default)]
struct State {
    caps: String,
    clients: BTreeMap<usize, (TcpStream, Client)>,
    people: BTreeMap<String, Person>,
    closed_channels: BTreeSet<String>,
    offline: bool,
    stopped: bool,
    faults: VecDeque<Fault>,
    /// Sent before the answer to the next WHOIS.
    before_whois: Vec<String>,
    limited_whois: usize,
    lines: Vec<String>,
    delivered: Vec<(String, String)>,
    violations: Vec<String>,
    ids: usize,
}

impl Irc {
    pub const MODERN: &str = "account-tag batch message-tags sasl=PLAIN";

    /// `caps` are the capabilities that it offers. Its case mapping is `rfc1459`.
    pub fn start(caps: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let irc = Self { address: listener.local_addr().unwrap(), state: Arc::default() };
        irc.state.change(|state| state.caps = caps.into());
        let state = irc.state.clone();
        std::thread::spawn(move || {
            let streams = listener.incoming().flatten().take_while(|_| !state.read().stopped);
            for (id, stream) in streams.enumerate().filter(|_| !state.read().offline) {
                let state = state.clone();
                std::thread::spawn(move || serve(&state, id, stream));
            }
        });
        irc
    }

    pub fn url(&self) -> String {
        format!("irc://{}", self.address)
    }

    /// Someone takes this nick, from a host of their own. The client is not told.
    pub fn arrive(&self, nick: &str, account: Option<&str>) {
        self.state.change(|state| {
            let host = format!("{}.example", account.unwrap_or("guest"));
            state.people.insert(fold(nick), Person { host, account: account.map(Into::into) });
        });
    }

    /// Sends the client a command from this person, and returns the whole line.
    pub fn act(&self, nick: &str, command: &str) -> String {
        let line = self.state.change(|state| {
            state.ids += 1;
            let Person { host, account } = &state.people[&fold(nick)];
            let has = |cap: &str| state.clients.values().any(|it| it.1.caps.iter().any(|it| it == cap));
            let id = has("message-tags").then(|| format!("msgid=m{}", state.ids));
            let account = account.as_ref().filter(|_| has("account-tag")).map(|it| format!("account={it}"));
            let tags = id.into_iter().chain(account).collect::<Vec<_>>().join(";");
            let tags = if tags.is_empty() { tags } else { format!("@{tags} ") };
            format!("{tags}:{nick}!u@{host} {command}")
        });
        self.raw(&line);
        line
    }

    pub fn say(&self, nick: &str, target: &str, text: &str) -> String {
        self.act(nick, &format!("PRIVMSG {target} :{text}"))
    }

    pub fn quit(&self, nick: &str) {
        self.act(nick, "QUIT :bye");
        self.state.change(|state| state.people.remove(&fold(nick)));
    }

    pub fn kick(&self, nick: &str, channel: &str, whom: &str) {
        self.state.change(|state| {
            for (_, client) in state.clients.values_mut() {
                client.channels.remove(&fold(channel));
            }
        });
        self.act(nick, &format!("KICK {channel} {whom} :out"));
    }

    pub fn raw(&self, line: impl AsRef<[u8]>) {
        for (stream, _) in self.state.read().clients.values().filter(|it| it.1.welcomed) {
            send(stream, line.as_ref());
        }
    }

    pub fn before_next_whois(&self, line: &str) {
        self.state.change(|state| state.before_whois.push(line.into()));
    }

    pub fn rate_limit_next_whois(&self) {
        self.state.change(|state| state.limited_whois += 1);
    }

    pub fn set_invite_only(&self, channel: &str, closed: bool) {
        self.state.change(|state| match closed {
            true => state.closed_channels.insert(fold(channel)),
            false => state.closed_channels.remove(&fold(channel)),
        });
    }

    pub fn fail(&self, fault: Fault) {
        self.state.change(|state| state.faults.push_back(fault));
    }

    /// While offline it hangs up on everyone.
    pub fn set_offline(&self, offline: bool) {
        self.state.change(|state| {
            state.offline = offline;
            if offline {
                state.hang_up();
            }
        });
    }

    /// The open connections stay open, and nothing more comes down them.
    pub fn fall_silent(&self) {
        self.state.change(|state| {
            for (_, client) in state.clients.values_mut() {
                (client.ignored, client.welcomed) = (true, false);
            }
        });
    }

    /// What was delivered to a nick or a channel.
    pub fn texts(&self, target: &str) -> Vec<String> {
        let state = self.state.read();
        state.delivered.iter().filter(|it| it.0 == fold(target)).map(|it| it.1.clone()).collect()
    }

    #[track_caller]
    pub fn wait_for_texts(&self, target: &str, count: usize) -> Vec<String> {
        self.state.wait(&format!("{count} lines for {target}"), |state| {
            (state.delivered.iter().filter(|it| it.0 == fold(target)).count() >= count).then_some(())
        });
        self.texts(target)
    }

    /// How many of the client's lines began so.
    pub fn count(&self, start: &str) -> usize {
        self.state.read().count(start)
    }

    #[track_caller]
    pub fn wait_for(&self, start: &str, times: usize) {
        self.state.wait(&format!("{start:?} {times} times"), |it| (it.count(start) >= times).then_some(()));
    }

    /// Waits until the client has been welcomed, and has read all that was sent to it.
    #[track_caller]
    pub fn sync(&self) {
        loop {
            let id = self.state.wait("a client", |state| {
                state.clients.iter().find(|(_, it)| it.1.welcomed).map(|(id, _)| *id)
            });
            let token = fastrand::u64(..);
            self.raw(format!("PING :{token}."));
            let answered = self.state.wait("a PONG", |state| {
                let answered = state.count(&format!("PONG :{token}.")) > 0;
                (answered || !state.clients.contains_key(&id)).then_some(answered)
            });
            if answered {
                return;
            }
        }
    }
}

impl State {
    fn count(&self, start: &str) -> usize {
        self.lines.iter().filter(|line| line.starts_with(start)).count()
    }

    fn hang_up(&mut self) {
        for (stream, _) in std::mem::take(&mut self.clients).into_values() {
            stream.shutdown(Shutdown::Both).ok();
        }
    }
}

impl Drop for Irc {
    fn drop(&mut self) {
        self.state.change(|state| {
            state.stopped = true;
            state.hang_up();
        });
        // Wakes the listener.
        TcpStream::connect(self.address).ok();
        let state = self.state.read();
        if std::thread::panicking() {
            eprintln!("--- lines sent to IRC ---\n{}", state.lines.join("\n"));
        } else {
            assert!(state.violations.is_empty(), "the daemon sent bad lines: {:#?}", state.violations);
        }
    }
}

fn serve(state: &Watched<State>, id: usize, stream: TcpStream) {
    stream.set_nodelay(true).ok();
    state.change(|state| state.clients.insert(id, (stream.try_clone().unwrap(), Client::default())));
    for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
        state.change(|state| state.take(id, &line));
    }
    state.change(|state| state.clients.remove(&id));
}

fn send(mut stream: &TcpStream, line: &[u8]) {
    stream.write_all(&[line, b"\r\n"].concat()).ok();
}

fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('[', "{").replace(']', "}").replace('\\', "|").replace('^', "~")
}
