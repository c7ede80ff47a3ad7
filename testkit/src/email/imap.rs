//! As much IMAP as reading one folder takes.

use std::io::{self, BufRead};
use std::time::Duration;

use super::{ADDRESS, PASSWORD, State, Wire};
use crate::server::Watched;

pub(super) fn serve(state: &Watched<State>, wire: &mut Wire) -> io::Result<()> {
    wire.say("* OK ready")?;
    // Like a real server, it shows a connection only the mails that it has announced there.
    let (mut logged_in, mut announced) = (false, None);
    loop {
        let line = wire.line()?;
        let (tag, command) = line.split_once(' ').unwrap_or_default();
        let words: Vec<_> = command.split(' ').collect();
        let verdict = match (words.as_slice(), &mut announced) {
            (["LOGIN", ..], _) => {
                state.change(|state| state.logins += 1);
                logged_in = command.eq_ignore_ascii_case(&format!("LOGIN {ADDRESS:?} {PASSWORD:?}"));
                if logged_in { "OK in" } else { "NO [AUTHENTICATIONFAILED] wrong" }
            }
            (["EXAMINE", "\"INBOX\""], announced) if logged_in => {
                announce(state, wire, announced.insert(0))?;
                let validity = state.read().renumberings + 1;
                wire.say(format!("* OK [UIDVALIDITY {validity}] valid"))?;
                "OK [READ-ONLY] open"
            }
            (["EXAMINE", ..], _) => "NO no such folder",
            (["UID", "FETCH", uids, "(UID", "RFC822.SIZE", "INTERNALDATE)"], Some(announced)) => {
                list(state, wire, uids, *announced)?;
                announce(state, wire, announced)?;
                "OK listed"
            }
            (["UID", "FETCH", uid, "(UID", item], Some(_)) => read(state, wire, uid, item)?,
            (["IDLE"], Some(announced)) => idle(state, wire, announced)?,
            (["LOGOUT"], _) => "OK bye",
            _ => "BAD unknown",
        };
        wire.say(format!("{tag} {verdict}"))?;
    }
}

fn announce(state: &Watched<State>, wire: &mut Wire, announced: &mut usize) -> io::Result<()> {
    let count = state.read().mails.len();
    if std::mem::replace(announced, count) == count { Ok(()) } else { wire.say(format!("* {count} EXISTS")) }
}

fn list(state: &Watched<State>, wire: &mut Wire, uids: &str, last: usize) -> io::Result<()> {
    let first = uids.strip_suffix(":*").map(|first| first.parse().unwrap());
    state.change(|state| state.passed = first.unwrap_or(state.passed));
    for uid in first.unwrap_or(last).min(last).max(1)..=last {
        let (year, size) = state.read().mails.get(uid - 1).map(|(year, mail)| (*year, mail.len())).unwrap();
        let date = format!(" 3-May-{year} 10:00:00 +0200");
        wire.say(format!("* {uid} FETCH (UID {uid} RFC822.SIZE {size} INTERNALDATE \"{date}\")"))?;
    }
    Ok(())
}

fn read(state: &Watched<State>, wire: &mut Wire, uid: &str, item: &str) -> io::Result<&'static str> {
    let range = item.strip_prefix("BODY.PEEK[]<").and_then(|it| it.strip_suffix(">)")?.split_once('.'));
    let Some((start, length)) = range.filter(|(_, length)| *length != "0") else { return Ok("BAD range") };
    if state.change(|state| std::mem::take(&mut state.refuse_read)) {
        return Ok("NO [UNAVAILABLE] try later");
    }
    let mail = state.read().mails[uid.parse::<usize>().unwrap() - 1].1.clone();
    let rest = &mail[start.parse().unwrap()..];
    let bytes = &rest[..rest.len().min(length.parse().unwrap())];
    wire.say(format!("* {uid} FETCH (UID {uid} BODY[]<{start}> {{{}}}", bytes.len()))?;
    wire.say([bytes, b")"].concat()).map(|()| "OK read")
}

fn idle(state: &Watched<State>, wire: &mut Wire, announced: &mut usize) -> io::Result<&'static str> {
    wire.say("+ idling")?;
    wire.0.get_ref().set_read_timeout(Some(Duration::from_millis(20)))?;
    while wire.0.fill_buf().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        announce(state, wire, announced)?;
    }
    wire.0.get_ref().set_read_timeout(None)?;
    Ok(if wire.line()? == "DONE" { "OK done" } else { "BAD expected DONE" })
}
