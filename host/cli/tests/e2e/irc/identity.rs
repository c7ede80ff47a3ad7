//! Who counts as whom, on servers that tag messages with accounts and on those that must be asked.

use rockpool_testkit::irc::Irc;
use rockpool_testkit::{Gate, Reply};

use super::Network;

const BOTH: [&str; 2] = [Irc::MODERN, ""];

impl Network {
    /// Whether the host takes what was just said in #family, `!usage`, for an owner's.
    fn shows_usage(&self, say: impl FnOnce(&Irc) -> String) -> bool {
        let earlier = self.irc.texts("#family").len();
        say(&self.irc);
        self.irc.wait_for_texts("#family", earlier + 1);
        self.world.settle();
        !self.irc.texts("#family")[earlier].contains("owner")
    }

    fn is_owner(&self, nick: &str) -> bool {
        self.shows_usage(|irc| irc.say(nick, "#family", "!usage"))
    }
}

#[test]
fn an_owner_is_an_account_whatever_the_nick() {
    for caps in BOTH {
        let owners = "owners = ['olive', 'gus', 'gus!u@guest.example']";
        let network = Network::running(caps, &[("channels.irc", owners)]);
        assert!(network.is_owner("liv"));
        assert!(!network.is_owner("gus"));
        network.wait_for_fault("is no account's name");

        for (nick, account, owner) in
            [("liv", None, false), ("olive", Some("mallory"), false), ("other", Some("OLIVE"), true)]
        {
            network.irc.arrive(nick, account);
            assert_eq!(network.is_owner(nick), owner, "{nick} with {caps:?}");
        }
    }
}

#[test]
fn whois_does_not_vouch_for_the_nicks_last_holder() {
    let network = Network::running("", &[]);
    let from = |host: &str| {
        let line = format!(":liv!u@{host} PRIVMSG #family :!usage");
        network.shows_usage(|irc| {
            irc.raw(&line);
            line
        })
    };
    assert!(from("olive.example"));
    assert!(!from("guest.example"));

    network.irc.before_next_whois(":liv!u@olive.example NICK :gone");
    assert!(!from("olive.example"));
}

#[test]
fn a_private_reply_waits_for_its_account_and_never_goes_to_who_took_the_nick() {
    for caps in BOTH {
        let (network, gate) = (Network::running(caps, &[]), Gate::default());
        network.model.will([Reply::text("private").held(&gate)]);
        network.irc.say("liv", "rocky", "tell me");
        network.model.wait_for_request(1);
        network.irc.arrive("liv", Some("mallory"));
        network.irc.arrive("olive", None);
        gate.open();
        network.wait_for_log("olive is not on IRC");

        network.irc.arrive("back", Some("olive"));
        network.irc.say("back", "#family", "hello all");
        assert_eq!(network.irc.wait_for_texts("back", 1), ["private"]);
        assert_eq!(network.irc.count("PRIVMSG"), 1);
    }
}

#[test]
fn a_rate_limited_whois_is_asked_again_for_a_message_and_for_a_reply() {
    let (network, gate) = (Network::running("", &[]), Gate::default());
    network.model.will([Reply::text("private").held(&gate)]);
    network.irc.rate_limit_next_whois();
    network.irc.say("liv", "rocky", "tell me");
    network.model.wait_for_request(1);

    network.irc.rate_limit_next_whois();
    gate.open();
    assert_eq!(network.irc.wait_for_texts("liv", 1), ["private"]);
    assert_eq!((network.irc.count("WHOIS liv"), network.irc.count("WHOIS")), (4, 4));
}

#[test]
fn a_private_reply_follows_a_change_of_nick() {
    let (network, gate) = (Network::running(Irc::MODERN, &[]), Gate::default());
    network.model.will([Reply::text("private").held(&gate)]);
    network.irc.say("liv", "rocky", "tell me");
    network.irc.act("liv", "NICK :away");
    network.irc.arrive("away", Some("olive"));
    network.irc.arrive("liv", None);
    network.irc.sync();
    gate.open();
    assert_eq!(network.irc.wait_for_texts("away", 1), ["private"]);
}

#[test]
fn ids_in_the_config_match_in_the_servers_case_mapping() {
    let network = Network::running(
        Irc::MODERN,
        &[
            ("channels.irc", "owners = ['Ol[ive]']"),
            ("groups.main", "chats = ['irc:OL{IVE}']"),
            ("groups.family", "chats = ['irc:#Fam[ily]']\nallowed_senders = ['irc:ANN']"),
        ],
    );
    network.irc.arrive("liv", Some("ol{ive]"));
    network.irc.arrive("annie", Some("Ann"));
    network.irc.say("liv", "ROCKY", "hello");
    network.irc.say("gus", "#fam{ily}", "rocky: unheard");
    network.irc.say("annie", "#FAM{ILY}", "rocky: hello");

    assert_eq!(network.irc.wait_for_texts("liv", 1), ["OK"]);
    assert_eq!(network.irc.wait_for_texts("#fam{ily}", 1), ["OK"]);
    assert!(network.model.requests().iter().all(|request| !request.mentions("unheard")));
}

#[test]
fn pairing_takes_an_account() {
    let network = Network::running("", &[("channels.irc", "owners = []"), ("groups.main", "chats = []")]);
    let shown = network.succeeds(&["pair"]);
    let code = shown.split("/pair ").nth(1).unwrap().split(|c: char| !c.is_alphanumeric()).next().unwrap();
    network.irc.say("gus", "#family", &format!("rocky: !pair {code}"));
    assert!(network.irc.wait_for_texts("gus", 1)[0].contains("Log in"));

    network.irc.say("liv", "rocky", &format!("!pair {code}"));
    assert!(network.irc.wait_for_texts("liv", 1)[0].contains("Send !register"));
    let config = network.read("config.toml").unwrap();
    assert!(config.contains("irc:olive") && !config.contains("gus"), "{config}");
}
