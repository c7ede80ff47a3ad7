//! How the stand-in answers each line.

use std::net::Shutdown;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{ACCOUNT, Client, Fault, PASSWORD, State, fold, send};

impl State {
    pub(super) fn take(&mut self, id: usize, bytes: &[u8]) {
        let Some((stream, mut client)) = self.clients.remove(&id) else { return };
        let whole = String::from_utf8_lossy(bytes);
        let line = whole.strip_suffix('\r').unwrap_or(&whole);
        if bytes.len() > 511 || str::from_utf8(bytes).is_err() || line.contains(char::is_control) {
            self.violations.push(format!("malformed: {line:?}"));
        }
        self.lines.push(line.into());
        let (head, last) = line.split_once(" :").map_or((line, None), |(head, last)| (head, Some(last)));
        let words: Vec<_> = head.split(' ').chain(last).collect();
        let answers = if client.ignored { Some(Vec::new()) } else { self.answer(&mut client, &words) };
        let Some(answers) = answers else { return drop(stream.shutdown(Shutdown::Both)) };
        for answer in answers.into_iter().chain(client.welcome()) {
            send(&stream, answer.as_bytes());
        }
        self.clients.insert(id, (stream, client));
    }

    /// Nothing, to hang up.
    fn answer(&mut self, client: &mut Client, words: &[&str]) -> Option<Vec<String>> {
        let me = if client.nick.is_empty() { "*".into() } else { client.nick.clone() };
        let reply = |code: u16, rest: &str| format!(":irc.test {code:03} {me} {rest}");
        // As long a user and host as servers show.
        let source = format!(":{me}!~rockpool12@{}", "h".repeat(64));
        Some(match *words {
            ["CAP", "LS", "302"] => {
                client.negotiating = true;
                let (first, rest) = self.caps.split_once(' ').unwrap_or((&self.caps, ""));
                vec![format!(":irc.test CAP * LS * :{first}"), format!(":irc.test CAP * LS :{rest}")]
            }
            ["CAP", "REQ", caps] => {
                let offered = |cap| self.caps.split([' ', '=']).any(|it| it == cap);
                if !caps.split(' ').all(offered) {
                    return Some(vec![format!(":irc.test CAP {me} NAK :{caps}")]);
                }
                client.caps = caps.split(' ').map(Into::into).collect();
                vec![format!(":irc.test CAP {me} ACK :{caps}")]
            }
            ["CAP", "END"] => {
                client.negotiating = false;
                Vec::new()
            }
            ["AUTHENTICATE", "PLAIN"] if client.caps.contains(&"sasl".into()) => {
                vec!["AUTHENTICATE +".into()]
            }
            ["AUTHENTICATE", chunk] if client.caps.contains(&"sasl".into()) && chunk.len() <= 400 => {
                client.sasl += if chunk == "+" { "" } else { chunk };
                match STANDARD.decode(&client.sasl) {
                    _ if chunk.len() == 400 => Vec::new(),
                    Ok(plain) if plain == format!("\0{ACCOUNT}\0{PASSWORD}").as_bytes() => {
                        vec![reply(903, ":SASL authentication successful")]
                    }
                    _ => vec![reply(904, ":SASL authentication failed")],
                }
            }
            ["NICK", nick] => {
                let others = self.clients.values().map(|it| fold(&it.1.nick));
                if others.chain(self.people.keys().cloned()).any(|it| it == fold(nick)) {
                    return Some(vec![reply(433, &format!("{nick} :Nickname is already in use"))]);
                }
                client.nick = nick.into();
                client.welcomed.then(|| format!("{source} NICK :{nick}")).into_iter().collect()
            }
            ["USER", _, _, _, _] => {
                client.has_user = true;
                Vec::new()
            }
            ["QUIT"] => return None,
            ["PONG", _] => Vec::new(),
            _ if !client.welcomed => {
                self.violations.push(format!("before the welcome: {words:?}"));
                vec![reply(451, ":You have not registered")]
            }
            ["PING", token] => vec![format!(":irc.test PONG irc.test :{token}")],
            ["MODE", _, "+B"] => vec![format!(":{me} MODE {me} :+B")],
            ["JOIN", channel] if self.closed_channels.contains(&fold(channel)) => {
                vec![reply(473, &format!("{channel} :Cannot join channel (+i)"))]
            }
            ["JOIN", channel] => {
                client.channels.insert(fold(channel));
                vec![format!("{source} JOIN :{channel}"), reply(366, &format!("{channel} :End of NAMES"))]
            }
            ["PART", channel] => {
                client.channels.remove(&fold(channel));
                vec![format!("{source} PART {channel}")]
            }
            ["WHOIS", nick] if self.limited_whois > 0 => {
                self.limited_whois -= 1;
                vec![reply(263, "WHOIS :Please wait a while"), reply(318, &format!("{nick} :End of WHOIS"))]
            }
            ["WHOIS", nick] => {
                let mut lines = std::mem::take(&mut self.before_whois);
                match self.people.get(&fold(nick)) {
                    Some(person) => {
                        lines.push(reply(311, &format!("{nick} u {} * :Someone", person.host)));
                        let account = person.account.iter();
                        lines.extend(account.map(|it| reply(330, &format!("{nick} {it} :is logged in as"))));
                    }
                    None => lines.push(reply(401, &format!("{nick} :No such nick"))),
                }
                lines.push(reply(318, &format!("{nick} :End of WHOIS")));
                lines
            }
            [verb @ ("PRIVMSG" | "NOTICE"), target, text] => {
                if format!("{source} {verb} {target} :{text}\r\n").len() > 512 {
                    self.violations.push(format!("too long to pass on: {text}"));
                }
                let known =
                    client.channels.contains(&fold(target)) || self.people.contains_key(&fold(target));
                let fault = self.faults.pop_front();
                let refusal = match fault {
                    Some(Fault::Refuse(code)) => code,
                    _ if text.is_empty() => 412,
                    _ if !known && target.starts_with('#') => 404,
                    _ if !known => 401,
                    _ => {
                        self.delivered.push((fold(target), text.into()));
                        return fault.is_none().then(Vec::new);
                    }
                };
                vec![reply(refusal, &format!("{target} :Cannot send"))]
            }
            _ => {
                self.violations.push(format!("unknown: {words:?}"));
                vec![reply(421, ":Unknown command")]
            }
        })
    }
}

impl Client {
    /// What is sent once the client has said enough about itself.
    fn welcome(&mut self) -> Vec<String> {
        if self.welcomed || self.ignored || self.negotiating || !self.has_user || self.nick.is_empty() {
            return Vec::new();
        }
        self.welcomed = true;
        let lines =
            [("001", ":Welcome"), ("005", "CASEMAPPING=rfc1459 BOT=B :are supported"), ("422", ":No MOTD")];
        lines.map(|(code, rest)| format!(":irc.test {code} {} {rest}", self.nick)).into()
    }
}
