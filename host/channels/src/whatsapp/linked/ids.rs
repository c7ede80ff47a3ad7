//! Ids. A person is their phone number's digits, or `N@lid` while that is unknown; a group is `N@g.us`.

use sha2::{Digest, Sha256};
use whatsapp_rust::Jid;

/// How the ids of a linked device's messages begin.
const PREFIX: &str = "3EB0";
const BODY_DIGITS: usize = 10;

/// The digits of an international number, however it was typed.
pub fn phone_number(typed: &str) -> Option<String> {
    let typed = typed.trim().trim_end_matches("@s.whatsapp.net").replace("(0)", "");
    // A number copied from a phone's contacts comes with direction marks and typographic dashes.
    let filler = |c: char| {
        c.is_whitespace()
            || "+-.()/".contains(c)
            || matches!(c, '\u{200e}'..='\u{2015}' | '\u{202a}'..='\u{202e}')
    };
    let digits: String = typed.chars().filter(|c| !filler(*c)).collect();
    let digits = digits.strip_prefix("00").unwrap_or(&digits);
    let valid = (7..=15).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
    (valid && !digits.starts_with('0')).then(|| digits.into())
}

/// Where a chat's messages go. Lists, statuses and channels are no chats of ours.
pub fn address(chat: &str) -> Option<Jid> {
    match chat.split_once('@') {
        None => phone_number(chat).filter(|digits| digits == chat).map(Jid::pn),
        Some((user, "lid")) => Some(Jid::lid(user)),
        Some((user, "g.us")) => Some(Jid::group(user)),
        Some(_) => None,
    }
}

/// The same for every try at a send. It ends in a checksum, so that it is known as ours with nothing stored.
pub fn message_id(key: &str) -> String {
    let body = digest(key, BODY_DIGITS);
    format!("{PREFIX}{body}{}", checksum(&body))
}

pub fn is_ours(id: &str) -> bool {
    let parts = id.strip_prefix(PREFIX).and_then(|rest| rest.split_at_checked(BODY_DIGITS));
    parts.is_some_and(|(body, sum)| sum == checksum(body))
}

fn checksum(body: &str) -> String {
    digest(&format!("rockpool {body}"), 8)
}

fn digest(text: &str, digits: usize) -> String {
    hex::encode_upper(Sha256::digest(text)).chars().take(digits).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_however_it_is_typed() {
        for typed in [
            "+44 7700 900001",
            "0044 (0) 7700-900.001",
            "447700900001@s.whatsapp.net",
            "\u{202a}+44\u{a0}7700\u{2011}900001\u{202c}",
        ] {
            assert_eq!(phone_number(typed).as_deref(), Some("447700900001"), "{typed}");
        }
        for typed in ["07700 900001", "447700900001@lid", "Mai", "", "+1234567890123456"] {
            assert_eq!(phone_number(typed), None, "{typed}");
        }
    }

    #[test]
    fn our_ids_are_stable_and_told_from_other_linked_devices() {
        // Messages that older versions sent are still quoted, so the scheme must not change.
        assert_eq!(message_id("1.2"), "3EB077AC319BFEBD4F2E43");
        assert!(is_ours(&message_id("7.9")));
        assert!(!is_ours("3EB0C127D7BACC83D6A1B2") && !is_ours("3EB0") && !is_ours("3EB0€€€€€€"));
    }
}
