//! Limits on names.

use super::Network;
use crate::limits::edge::{command, holds};

#[test]
fn an_irc_channel_or_account_has_a_name_of_up_to_64_bytes() {
    let [longest, past] = [64, 65].map(|bytes| format!("{:z<bytes$}", "#"));
    let chats = format!("chats = ['irc:{longest}', 'irc:{past}']");
    let mut network = Network::running("", &[("groups.family", &chats)]);
    network.wait_for_log(&format!("joined {longest}"));
    network.wait_for_fault(&past);
    network.world.stop();
    assert_eq!(network.irc.count(&format!("JOIN {past}")), 0);

    holds(64, "`account`: write the account's name", |n| {
        network.configure("channels.irc", &format!("password = 'a-password'\naccount = '{}'", "z".repeat(n)));
        command(&network, &["config", "check"])
    });
}
