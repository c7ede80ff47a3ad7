//! A submission server that wants a login and takes only short ASCII lines.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{ADDRESS, PASSWORD, State, Wire};
use crate::server::Watched;

pub enum Fault {
    /// Answers the mail with this line, and does not keep it.
    Answer(&'static str),
    /// Keeps the mail, and hangs up.
    DropAfterAccept,
}

#[derive(Clone, Debug)]
pub struct Sent {
    /// From the envelope.
    pub to: Vec<String>,
    pub raw: String,
}

impl Sent {
    /// Unfolded, and empty if there is none.
    pub fn header(&self, name: &str) -> String {
        let head = self.raw.split("\r\n\r\n").next().unwrap().replace("\r\n ", " ");
        head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default().into()
    }

    /// The parts of a mail with a file.
    pub fn parts(&self) -> Vec<Self> {
        let kind = self.header("Content-Type");
        let boundary = format!("--{}", kind.split('"').nth(1).expect(&kind));
        let parts = self.raw.split(&boundary).skip(1).filter_map(|part| part.strip_prefix("\r\n"));
        parts.map(|raw| Self { to: Vec::new(), raw: raw.into() }).collect()
    }

    pub fn body(&self) -> Vec<u8> {
        let (_, body) = self.raw.split_once("\r\n\r\n").unwrap();
        match self.header("Content-Transfer-Encoding").as_str() {
            "base64" => BASE64_STANDARD.decode(body.replace("\r\n", "")).unwrap(),
            "quoted-printable" => {
                let joined = body.replace("=\r\n", "");
                let mut runs = joined.split('=');
                let start = runs.next().unwrap().bytes();
                let escaped = runs.map(|run| run.split_at(2));
                start
                    .chain(
                        escaped.flat_map(|(code, rest)| [hex::decode(code).unwrap(), rest.into()].concat()),
                    )
                    .collect()
            }
            _ => body.into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8(self.body()).unwrap().replace("\r\n", "\n").trim_end().into()
    }
}

pub(super) fn serve(state: &Watched<State>, wire: &mut Wire) -> io::Result<()> {
    wire.say("220 ready")?;
    let login = format!("AUTH PLAIN {}", BASE64_STANDARD.encode(format!("\0{ADDRESS}\0{PASSWORD}")));
    let (mut logged_in, mut from_us, mut to) = (false, false, Vec::new());
    loop {
        let line = wire.line()?;
        let answer = match line.split(' ').next().unwrap() {
            "EHLO" => "250-hello\r\n250 AUTH PLAIN",
            "AUTH" => {
                state.change(|state| state.logins += 1);
                logged_in =
                    line == login && !state.change(|state| std::mem::take(&mut state.refuse_smtp_login));
                if logged_in { "235 in" } else { "535 wrong" }
            }
            "MAIL" if logged_in && line == format!("MAIL FROM:<{ADDRESS}>") => {
                from_us = true;
                "250 go on"
            }
            "RCPT" if from_us => {
                to.extend(line.split(['<', '>']).nth(1).map(String::from));
                "250 go on"
            }
            "DATA" if !to.is_empty() => {
                let mail = Sent { to: std::mem::take(&mut to), raw: data(wire)? };
                match state.change(|state| state.faults.pop_front()) {
                    Some(Fault::Answer(answer)) => answer,
                    _ if !mail.raw.is_ascii() || mail.raw.lines().any(|line| line.len() > 998) => {
                        "554 malformed"
                    }
                    fault => {
                        state.change(|state| state.sent.push(mail));
                        if fault.is_some() {
                            return Ok(());
                        }
                        "250 taken"
                    }
                }
            }
            "QUIT" => return wire.say("221 bye"),
            _ => "503 not now",
        };
        wire.say(answer)?;
    }
}

fn data(wire: &mut Wire) -> io::Result<String> {
    wire.say("354 go on")?;
    let mut raw = String::new();
    loop {
        match wire.line()?.as_str() {
            "." => return Ok(raw),
            line => raw.extend([line.strip_prefix('.').unwrap_or(line), "\r\n"]),
        }
    }
}
