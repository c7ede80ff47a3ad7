//! Nicks, accounts and channels: which is which, and when two are the same.

use rockpool_supervisor::Inbox;

pub const LONGEST_NICK: usize = 32;
pub const LONGEST_TARGET: usize = 64;

/// Which characters the server takes for capitals.
#[derive(Clone, Copy, Default)]
pub enum Casing {
    Ascii,
    /// Also `[\]`, for `{|}`.
    Strict,
    /// Also `^`, for `~`.
    #[default]
    Rfc1459,
}

impl Casing {
    /// An unknown mapping gets the narrowest, which can never take two people for one.
    pub fn named(name: &str) -> Self {
        match name {
            "rfc1459" => Self::Rfc1459,
            "strict-rfc1459" | "rfc1459-strict" => Self::Strict,
            _ => Self::Ascii,
        }
    }

    pub fn fold(self, name: &str) -> String {
        let last = match self {
            Self::Ascii => b'Z',
            Self::Strict => b']',
            Self::Rfc1459 => b'^',
        };
        let lower = |c: char| u8::try_from(c).ok().filter(|it| (b'A'..=last).contains(it)).map(|it| it + 32);
        name.chars().map(|c| lower(c).map_or(c, char::from)).collect()
    }

    pub fn same(self, one: &str, other: &str) -> bool {
        self.fold(one) == self.fold(other)
    }

    /// The name as the config spells it, since the supervisor compares ids exactly.
    pub fn find(self, name: &str, listed: &[String]) -> Option<String> {
        listed.iter().find(|it| self.same(it, name)).cloned()
    }
}

/// The ids that the config holds for this channel.
pub struct Listed {
    pub owners: Vec<String>,
    pub senders: Vec<String>,
    pub chats: Vec<String>,
}

impl Listed {
    pub fn now(inbox: &Inbox) -> Self {
        let (settings, channel) = (inbox.settings(), inbox.channel());
        let in_full = format!("{channel}:");
        let senders = settings.groups.values().flat_map(|group| group.allowed_senders.iter().flatten());
        Self {
            owners: settings.owners_on(channel),
            senders: senders.map(|it| it.trim().trim_start_matches(&in_full).trim().into()).collect(),
            chats: settings.chats_on(channel),
        }
    }
}

pub fn in_nick(c: char) -> bool {
    c.is_alphanumeric() || "-_[]{}\\|^`".contains(c)
}

pub fn is_nick(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c != '-' && !c.is_ascii_digit());
    starts_well && name.len() <= LONGEST_NICK && name.chars().all(in_nick)
}

pub fn is_channel(name: &str) -> bool {
    name.starts_with(['#', '&']) && is_word(name)
}

/// It has no `!`, which the id of everyone without an account has.
pub fn is_account(name: &str) -> bool {
    is_word(name) && !name.starts_with(['#', '&', ':', '*']) && !name.contains('!')
}

fn is_word(name: &str) -> bool {
    (1..=LONGEST_TARGET).contains(&name.len()) && !name.contains(|c: char| c.is_control() || " ,".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mapping_folds_its_own_characters() {
        let folded =
            ["ascii", "strict-rfc1459", "rfc1459", "rfc8265"].map(|it| Casing::named(it).fold("A[\\]^_É"));
        assert_eq!(folded, ["a[\\]^_É", "a{|}^_É", "a{|}~_É", "a[\\]^_É"]);
    }
}
