//! Recognising what is meant for the host rather than for the agent.

use crate::approvals::{self, Answer};
use crate::host::ReminderCommand;

#[derive(Debug, PartialEq)]
pub(crate) enum Command {
    Everyday(Everyday),
    Pair { code: String },
    Link { code: String },
    Register { name: Option<String> },
    Estop,
    Resume { code: Option<String> },
    Answer { token: String, answer: Answer, code: Option<String> },
}

/// What any allowed sender may send.
#[derive(Debug, PartialEq)]
pub(crate) enum Everyday {
    Help,
    Status,
    Stop,
    Jobs,
    CancelJob(i64),
    Reminders(ReminderCommand),
    /// With a name, or an action and a name.
    Procedures(Vec<String>),
    /// With no numbers, all that the chat was asked to.
    Acknowledge(Vec<i64>),
    /// With `own`, it is for the sender's own last run.
    Undo {
        own: bool,
    },
    New,
    Compact,
    Usage,
    Model(Option<String>),
    Why,
    LinkCode,
}

/// Whether the host would carry this out, in a chat where all is addressed to the assistant of this name.
pub fn is_command(text: &str, name: &str) -> bool {
    parse(text, name, true).is_some()
}

/// `addressed` says whether the platform found us mentioned, which tells `/cmd@us` from `/cmd@another_bot`.
pub(crate) fn parse(text: &str, name: &str, addressed: bool) -> Option<Command> {
    // The longest command is far shorter, even with a mention before it.
    let text = Some(text).filter(|text| text.len() <= 300)?.trim().to_lowercase();
    let after_name =
        text.strip_prefix(&format!("@{}", name.to_lowercase())).filter(|rest| rest.starts_with(' '));
    let words = after_name.unwrap_or(&text).split_whitespace();
    let mut words = words.filter(|word| !(addressed && word.starts_with('@')));
    let first = words.next()?;
    let first = first.split_once('@').filter(|_| addressed).map_or(first, |(command, _)| command);
    let rest: Vec<_> = words.collect();
    // Authenticator apps show a code in two halves.
    let joined = |words: &[&str]| Some(words.concat()).filter(|it| !it.is_empty());
    let number = |word: &str| word.trim_start_matches('#').parse().ok();
    let reminders = |command| Command::Everyday(Everyday::Reminders(command));
    Some(match (first, rest.as_slice()) {
        // With more words these are talk, as in "/new idea" or "/why not". Only stopping errs the other way.
        ("/help", []) | ("/start", [] | [_]) => Command::Everyday(Everyday::Help),
        ("/status", []) => Command::Everyday(Everyday::Status),
        ("/stop", _) => Command::Everyday(Everyday::Stop),
        ("/jobs", [] | ["cancel" | "stop"]) => Command::Everyday(Everyday::Jobs),
        ("/jobs", ["cancel" | "stop", id]) => Command::Everyday(Everyday::CancelJob(number(id)?)),
        ("/reminders", [] | ["cancel"]) => reminders(ReminderCommand::List),
        ("/reminders", ["cancel", id]) => reminders(ReminderCommand::Cancel(number(id)?)),
        ("/ack", []) => Command::Everyday(Everyday::Acknowledge(Vec::new())),
        ("/ack", [id]) => Command::Everyday(Everyday::Acknowledge(vec![number(id)?])),
        ("/procedures", words @ ([] | [_] | ["pause" | "resume" | "cancel", _])) => {
            Command::Everyday(Everyday::Procedures(words.iter().map(|it| (*it).into()).collect()))
        }
        ("/done", []) => reminders(ReminderCommand::Done(None)),
        ("/done", [id]) => reminders(ReminderCommand::Done(Some(number(id)?))),
        ("/snooze", words) if words.is_empty() || words.concat().contains(|c: char| c.is_ascii_digit()) => {
            reminders(ReminderCommand::Snooze(words.join(" ")))
        }
        ("/undo", own @ ([] | ["mine"])) => Command::Everyday(Everyday::Undo { own: !own.is_empty() }),
        ("/new", []) => Command::Everyday(Everyday::New),
        ("/compact", []) => Command::Everyday(Everyday::Compact),
        ("/usage", []) => Command::Everyday(Everyday::Usage),
        ("/model", name @ ([] | [_])) => Command::Everyday(Everyday::Model(joined(name))),
        ("/why", []) => Command::Everyday(Everyday::Why),
        ("/link", []) => Command::Everyday(Everyday::LinkCode),
        ("/link", [code]) if code.bytes().all(|it| it.is_ascii_alphanumeric()) => {
            Command::Link { code: (*code).into() }
        }
        ("/pair", code) => Command::Pair { code: joined(code)? },
        ("/register", name) => Command::Register { name: Some(name.join("-")).filter(|it| !it.is_empty()) },
        ("/estop", _) => Command::Estop,
        ("/resume", code) => Command::Resume { code: joined(code) },
        (token, [word, code @ ..])
            if approvals::is_token(token) && code.concat().bytes().all(|it| it.is_ascii_digit()) =>
        {
            let answer = match word.trim_end_matches(['.', '!']) {
                "approve" => Answer::Approve,
                "deny" => Answer::Deny,
                "always" => Answer::Always,
                _ => return None,
            };
            Command::Answer { token: token.into(), answer, code: joined(code) }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_found_as_people_type_them() {
        for (text, addressed) in
            [("/estop", false), (" /Estop now", false), ("/estop@rocky_bot", true), ("@bé na /estop", false)]
        {
            assert_eq!(parse(text, "Bé Na", addressed), Some(Command::Estop), "{text}");
        }
        let answer =
            Command::Answer { token: "ab3k9x".into(), answer: Answer::Approve, code: Some("123456".into()) };
        assert_eq!(parse("@rocky_bot Ab3k9x approve 123 456", "Rocky", true), Some(answer));
    }

    #[test]
    fn every_command_in_the_menu_is_one_and_with_more_words_is_talk() {
        for (name, _) in crate::menu(crate::Language::English) {
            let command = parse(&format!("/{name}@rocky_bot"), "Rocky", true);
            assert!(matches!(command, Some(Command::Everyday(_))), "{name}");
            assert_eq!(parse(&format!("/{name} @rocky_bot"), "Rocky", true), command);
            assert_eq!(parse(&format!("/{name} is a word"), "Rocky", false).is_some(), name == "stop");
        }
    }

    #[test]
    fn ordinary_talk_is_no_command() {
        for text in ["/estop@other_bot", "what does /estop do?", "/etc is full", "banker approve my loan", ""]
        {
            assert_eq!(parse(text, "Rocky", false), None, "{text}");
        }
    }
}
